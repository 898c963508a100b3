//! What a launched agent is doing now. It is kept in a small file beside the run, and never in its record.

use camino::Utf8Path;
use countersign_contract::{Role, Timestamp, Usage};
use countersign_machine::Ticket;
use countersign_text::Storage;
use countersign_text::safe::line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, Run};

/// A call on a launched agent that is under way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LiveCall {
    /// The agent, by its own role.
    pub agent: Role,
    /// The directive that it is answering.
    pub ticket: Ticket,
    /// When it was launched.
    pub started_at: Timestamp,
    /// What it last did or said, in its own words, on one line that is safe for a terminal. It may be empty.
    pub doing: String,
    /// What it has reported of this call so far. The run's `spent` does not include that yet.
    pub usage: Usage,
}

/// Following an agent's work.
impl Run {
    /// The call that a driver on this machine is making on a launched agent, whichever process that is.
    /// Only a store in a folder has a place for it. On any store, the driver itself gives
    /// [`DriveEvent::Working`](super::DriveEvent::Working).
    pub fn live_call(&self) -> Result<Option<LiveCall>> {
        let Some(folder) = self.own_folder() else { return Ok(None) };
        let note = self.engine.host().pages.read_live_note(folder).unwrap_or_default();
        let Ok(mut call) = serde_json::from_slice::<LiveCall>(&note) else { return Ok(None) };
        // A driver that was killed has left its file behind.
        let is_under_way = self.with_state(|state| {
            state.ticket() == call.ticket && state.live_claim(&self.observe(state)).is_some()
        })?;
        call.doing = line(&call.doing).into_owned();
        Ok(if is_under_way { Some(call) } else { None })
    }

    pub(super) fn set_live_call(&self, call: Option<&LiveCall>) {
        let Some(folder) = self.own_folder() else { return };
        let note = call.and_then(|call| serde_json::to_vec(call).ok());
        if let Err(error) = self.engine.host().pages.set_live_note(folder, note.as_deref()) {
            tracing::debug!(run = %self.id(), %error, "what the agent is doing was not saved");
        }
    }

    fn own_folder(&self) -> Option<&Utf8Path> {
        match &*self.open.storage {
            Storage::Folder { workspace, .. } => Some(workspace),
            _ => None,
        }
    }
}
