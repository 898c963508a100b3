//! Removing old runs.

use std::collections::HashSet;
use std::time::Duration;

use countersign_contract::{ErrorCode, RunId};
use countersign_machine::{Event, RunState};

use super::{Filter, is_damaged, is_live};
use crate::commit::Loaded;
use crate::family::children_of;
use crate::worktree::awaits_landing;
use crate::{Engine, Result, WorktreeState};

impl Engine {
    /// The ended runs that have not changed for `age`, less those that a live run names as its parent,
    /// child, dependency or predecessor, and those with a worktree that holds work which has not landed.
    pub fn prunable(&self, age: Duration) -> Result<Vec<RunId>> {
        let mut needed = self.runs_still_needed()?;
        let kept = self.worktrees()?.into_iter().filter(|it| it.state != WorktreeState::Spare);
        needed.extend(kept.filter_map(|worktree| worktree.run));
        let now = self.parts().clock.now();
        let is_old = |loaded: &mut Loaded| {
            let state = &loaded.state;
            // If its worktree was deleted, the record is all that is left of its work.
            Ok(state.awaited().is_none()
                && !awaits_landing(state)
                && !loaded.has_left_its_checkout_unlanded()
                && now.since(state.updated_at()) >= age)
        };
        let mut prunable = Vec::new();
        for (id, _) in self.listings(&Filter::all(), None)? {
            if !needed.contains(&id) && self.handle(&id).with_loaded(is_old).unwrap_or(false) {
                prunable.push(id);
            }
        }
        Ok(prunable)
    }

    /// Removes the runs that [`prunable`](Self::prunable) lists, with their pages and kept contents, and returns their ids.
    /// It also frees the build caches that no scratch copy has used for `age`.
    pub fn prune(&self, age: Duration) -> Result<Vec<RunId>> {
        let runs = self.prunable(age)?;
        self.forget_origins(&self.all_listings()?, &runs);
        for id in &runs {
            // If the folder has gone, it may have been a worktree of the engine's own repository.
            let own = self.handle(id).with_state(|state| state.pins().work_folder.clone());
            if let Ok(Some(own)) = own
                && let Some(folder) = [Some(own.as_path()), self.work_folder()]
                    .into_iter()
                    .flatten()
                    .find_map(|path| self.open_work_folder(path).ok())
                && let Err(error) = folder.release_commits(id.as_str())
            {
                tracing::warn!(run = %id, %error, "git still keeps the commits that the run started from");
            }
            _ = self.handle(id).with_state(|state| self.remove_first_note(state));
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
            if !is_damaged(&listing) && !is_live(&listing) {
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
