//! Which of this machine's folders a run is bound to.
//!
//! A user's checkout is the run's folder only until another changes the files or takes over work
//! that is under way in it. It is never written to from the record: the run goes on in a worktree.

use camino::Utf8PathBuf;
use countersign_contract::{ErrorCode, NextAction};
use countersign_machine::{FilesSeen, RunState};

use super::{FolderNote, branch_of};
use crate::commit::{Loaded, labels};
use crate::host::checkouts::OwnWorktree;
use crate::lookup::Binding;
use crate::{Engine, Error, Result};

impl Loaded {
    /// Whether other runs do work in the run's folder that its own record lacks: its parent, its
    /// children, or those that it depends on.
    pub(super) fn is_tied_to_its_folder(&self) -> bool {
        let (state, ledger) = (&self.state, self.state.ledger());
        let has_children = !ledger.children().is_empty();
        if state.pins().jobs.is_some() {
            // Once its items have all landed, it records the merged files.
            state.awaits_items() || (!has_children && state.ending().is_none())
        } else if state.worktree().is_some() {
            has_children
        } else if self.itinerary.left_first_folder_at().is_some() {
            false
        } else {
            let has_dependencies = ledger.pending_dependencies().next().is_some();
            state.pins().parent.is_some() || has_children || has_dependencies
        }
    }

    /// Refuses to go by the files of a folder that is behind the record, or is not the run's at all.
    pub(crate) fn require_folder(&self) -> Result<()> {
        if !self.binding.is_away() {
            return Ok(());
        }
        if self.is_tied_to_its_folder() && self.state.worktree().is_none() {
            return Err(tied_to_its_folder(&self.state));
        }
        let message = "no folder on this machine has the run's files as they were last recorded";
        let hint = "In a clone of the project, the engine can make one from the record.";
        Err(Error::new(ErrorCode::Unavailable, message, hint)
            .with_next_action(NextAction::Advance(self.state.id().clone())))
    }

    /// Whether the run is complete, and its work is neither in the checkout that it started in nor on a branch.
    pub(crate) fn has_left_its_checkout_unlanded(&self) -> bool {
        let state = &self.state;
        self.itinerary.left_first_folder_at().is_some()
            && state.ending().is_some_and(|ending| ending.is_complete())
            && state.landing().is_none()
            && !state.ledger().changes_of_run(&FilesSeen::default()).is_empty()
    }
}

pub(super) fn tied_to_its_folder(state: &RunState) -> Error {
    let folder = state.pins_at_start().work_folder.clone().unwrap_or_default();
    let message =
        format!("the run shares `{folder}` with its parent, its children or its dependencies");
    Error::new(
        ErrorCode::Unavailable,
        message,
        "Go on with it on the machine that has that folder.",
    )
}

/// Whether the run's work is on a branch, so that it needs no worktree any more.
fn is_done_with_worktrees(state: &RunState) -> bool {
    let Some(landing) = state.landing() else { return false };
    state.ending().is_some()
        && !state.landing_state().merge_is_unchecked
        && (landing.stopped_at.is_none() || state.worktree().is_some())
}

impl Engine {
    /// Binds a run whose folders have ids. It reads a few small files, and starts no process.
    pub(crate) fn bind_by_notes(&self, loaded: &mut Loaded) {
        let (folder, binding, note) = self.choose_folder(loaded);
        loaded.state.bind_to_work_folder(folder);
        let mut all = labels::fixed(&loaded.state, self.place_of(&loaded.state));
        // The run is still found from the folder that it started in.
        if let Some(first) = loaded.state.pins_at_start().work_folder.as_deref().map(labels::folder)
            && !all.contains(&first)
        {
            all.push(first);
        }
        all.extend(note.as_ref().map(|note| labels::folder_id(&note.id)));
        (loaded.binding, loaded.note, loaded.fixed_labels) = (binding, note, all);
    }

    fn choose_folder(&self, loaded: &Loaded) -> (Utf8PathBuf, Binding, Option<FolderNote>) {
        let (state, itinerary) = (&loaded.state, &loaded.itinerary);
        let is_done = is_done_with_worktrees(state);
        let checkout = self.first_checkout(loaded);
        if let Some((folder, note)) = checkout.clone()
            && itinerary.left_first_folder_at().is_none()
        {
            return (folder, Binding::Same, Some(note));
        }
        match self.noted_worktree(loaded) {
            // The work of a run that began in a checkout is back in one once it has landed.
            Some(_) if is_done && state.worktree().is_none() => {}
            Some((folder, note)) if itinerary.is_up_to_date(&note) => {
                return (folder, Binding::Same, Some(note));
            }
            Some((folder, note)) if !is_done => return (folder, Binding::Behind, Some(note)),
            _ => {}
        }
        if is_done {
            let stand_in = checkout.map(|(folder, _)| folder).or(self.worktree_landed_in(state));
            if let Some(folder) = stand_in.or(self.work_folder().map(Utf8PathBuf::from)) {
                return (folder, Binding::StandIn, None);
            }
        }
        let recorded = match state.worktree() {
            Some(worktree) => Some(worktree.folder.clone()),
            None => state.pins_at_start().work_folder.clone(),
        };
        (recorded.unwrap_or_default(), Binding::Absent, None)
    }

    /// The user's checkout that a run with no worktree of its own started in, if this machine has it.
    fn first_checkout(&self, loaded: &Loaded) -> Option<(Utf8PathBuf, FolderNote)> {
        let state = &loaded.state;
        if state.worktree().is_some() {
            return None;
        }
        let places = [state.pins_at_start().work_folder.as_deref(), self.work_folder()];
        let mut noted = places.into_iter().flatten().filter_map(|it| self.noted_folder(it, state));
        noted.find(|(_, note)| loaded.itinerary.is_first_folder(note))
    }

    /// The run's worktree on this machine, if it has ever had the run's files.
    fn noted_worktree(&self, loaded: &Loaded) -> Option<(Utf8PathBuf, FolderNote)> {
        let state = &loaded.state;
        self.noted_folder(&self.local_worktree(loaded)?.top, state)
    }

    /// The run's worktree at the path on record or, failing that, in this engine's clone.
    pub(super) fn local_worktree(&self, loaded: &Loaded) -> Option<OwnWorktree> {
        let branch = branch_of(&loaded.state);
        if let Some(recorded) = loaded.state.worktree()
            && let Some(worktree) = self.worktree_around(&recorded.folder)
            && worktree.branch == branch
        {
            return Some(worktree);
        }
        if loaded.is_tied_to_its_folder() {
            return None;
        }
        self.home_checkout()?.worktrees().into_iter().find(|worktree| worktree.branch == branch)
    }
}
