//! What each hand-in changed.

use std::sync::Arc;

use countersign_contract::{Actor, Revision, StepId, Timestamp};
use countersign_machine::{Event, FilesVersion, HandInSource};
use countersign_text::{Diff, FileContents};

use super::Contents;
use crate::{Result, Run};

/// Work that an executor handed in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attempt {
    /// The change that recorded it.
    pub revision: Revision,
    /// When.
    pub at: Timestamp,
    /// Who handed it in.
    pub by: Option<Actor>,
    /// Its step, or `None` for a repair at the final gate.
    pub step: Option<StepId>,
    /// The executor's own summary of it.
    pub summary: String,
    /// What changed since the attempt before it, or since the start.
    pub diff: Diff,
}

/// Attempts.
impl Run {
    /// Every attempt, in order. It writes nothing, and reads no file until a diff is asked for.
    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        self.with_state(|state| {
            let ledger = state.ledger();
            let contents: Arc<dyn FileContents> = match state.pins().work_folder {
                Some(_) => Arc::new(Contents::of(&self.engine, state)),
                None => Arc::new(ledger.inline_artifacts().clone()),
            };
            let mut attempts = Vec::new();
            let mut before = FilesVersion::default();
            for entry in state.history() {
                let Event::Evidence(hand_in) = &entry.event else { continue };
                if hand_in.source != HandInSource::Executor {
                    continue;
                }
                let (_, after) = entry.files;
                let files = ledger.describe(ledger.files().work_between(before, after));
                attempts.push(Attempt {
                    revision: entry.revision,
                    at: entry.at,
                    by: entry.by.clone(),
                    step: hand_in.step.clone(),
                    summary: hand_in.evidence.summary.clone(),
                    diff: Diff::new(files, contents.clone()),
                });
                before = after;
            }
            attempts
        })
    }
}
