//! Removing old runs.

use std::collections::HashSet;
use std::time::Duration;

use countersign_contract::{ErrorCode, RunId};
use countersign_machine::{Event, RunState};
use countersign_store::LIVE;

use super::{Filter, is_damaged};
use crate::family::children_of;
use crate::{Engine, Result};

impl Engine {
    /// The ended runs that have not changed for `age`, less those that a live run names as its parent,
    /// child, dependency or predecessor.
    pub fn prunable(&self, age: Duration) -> Result<Vec<RunId>> {
        let needed = self.runs_still_needed()?;
        let now = self.parts().clock.now();
        let is_old =
            |state: &RunState| state.awaited().is_none() && now.since(state.updated_at()) >= age;
        let mut prunable = Vec::new();
        for (id, _) in self.listings(&Filter::all(), None)? {
            if !needed.contains(&id) && self.handle(&id).with_state(is_old).unwrap_or(false) {
                prunable.push(id);
            }
        }
        Ok(prunable)
    }

    /// Removes the runs that [`prunable`](Self::prunable) lists, with their pages and kept contents, and returns their ids.
    /// It also frees the build caches that no scratch copy has used for `age`.
    pub fn prune(&self, age: Duration) -> Result<Vec<RunId>> {
        let runs = self.prunable(age)?;
        for id in &runs {
            // If the folder has gone, so has the repository that kept its commits.
            if let Ok(Ok(Some(folder))) =
                self.handle(id).with_state(|state| self.work_folder_of(state))
                && let Err(error) = folder.release_commits(id.as_str())
            {
                tracing::warn!(run = %id, %error, "git still keeps the commits that the run started from");
            }
            self.store().remove(id.as_str())?;
            self.handle(id).open.forget();
            self.secrets().forget(id);
            self.remove_separate_pages(id)?;
        }
        if let Err(error) = self.host().scratch.prune(age) {
            tracing::warn!(%error, "the build caches of scratch copies are still there");
        }
        Ok(runs)
    }

    /// The live and the damaged runs of every owner, and the runs that they name.
    fn runs_still_needed(&self) -> Result<HashSet<RunId>> {
        let everyone = Self { owner: None, ..self.clone() };
        let mut needed = HashSet::new();
        for (id, listing) in everyone.listings(&Filter::all(), None)? {
            if !is_damaged(&listing) && !listing.labels.iter().any(|label| label == LIVE) {
                continue;
            }
            match everyone.handle(&id).with_state(runs_named_by) {
                Ok(named) => needed.extend(named),
                Err(error) if error.code() == ErrorCode::Io => return Err(error),
                // A damaged run cannot say whom it names.
                Err(_) => {}
            }
            needed.insert(id);
        }
        Ok(needed)
    }
}

fn runs_named_by(state: &RunState) -> Vec<RunId> {
    let mut named = children_of(state);
    if let Some(parent) = &state.pins().parent {
        named.extend([parent.run.clone(), parent.root.clone()]);
    }
    if let Some(contract) = state.ledger().contract() {
        named.extend_from_slice(contract.depends_on());
    }
    for entry in state.history() {
        if let Event::Inherited(inherited) = &entry.event {
            named.push(inherited.from.clone());
        }
    }
    named
}
