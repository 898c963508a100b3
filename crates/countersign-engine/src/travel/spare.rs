//! Whether a worktree of a run that has been on several machines can be removed.

use super::{FolderNote, contents_on_record};
use crate::commit::Loaded;
use crate::host::checkouts::OwnWorktree;
use crate::host::work::PathState;
use crate::worktree::{below, is_made_by_a_check};
use crate::{Run, WorktreeState};

impl Run {
    /// The state of an ended run's worktree, with what only that has in `unsaved`. It is `None` where
    /// the usual rule applies, that whatever no branch has is unsaved.
    pub(crate) fn standing_of_worktree(
        &self,
        worktree: &OwnWorktree,
        unsaved: &mut Vec<String>,
    ) -> Option<WorktreeState> {
        let standing = self.with_loaded(|loaded| {
            if loaded.has_left_its_checkout_unlanded() {
                return Ok(Some(WorktreeState::Unlanded));
            }
            let (state, itinerary) = (&loaded.state, &loaded.itinerary);
            let is_in_a_checkout =
                state.worktree().is_none() && itinerary.left_first_folder_at().is_none();
            // A run that began in a checkout has only worktrees that were made from its record.
            let is_one_of_several = itinerary.has_several_folders() || state.worktree().is_none();
            if !is_one_of_several || !(is_in_a_checkout || state.landing().is_some()) {
                return Ok(None);
            }
            let Some(beyond) = self.beyond_the_record(loaded, worktree) else { return Ok(None) };
            *unsaved = beyond;
            Ok(Some(if unsaved.is_empty() { WorktreeState::Spare } else { WorktreeState::Unsaved }))
        });
        standing.ok().flatten()
    }

    /// What the worktree has that the run never did. This clone may lack the commit that the run
    /// landed with, so the files are compared with the record.
    fn beyond_the_record(
        &self,
        loaded: &mut Loaded,
        worktree: &OwnWorktree,
    ) -> Option<Vec<String>> {
        let start = self.starting_files(loaded).ok()??;
        let state = &loaded.state;
        let checkout = self.engine.checkout_around(&worktree.top)?;
        let note = FolderNote::read(&*checkout, state)?;
        let is_the_runs = loaded.state.worktree().is_some_and(|it| it.branch == worktree.branch)
            || super::local_branch(self.id().as_str()) == worktree.branch;
        if !is_the_runs {
            return None;
        }
        let root = below(&worktree.top, &note.folder);
        let folder = self.engine.open_work_folder(&root).ok()?;
        let (on_record, outputs) =
            (contents_on_record(state), state.config().outputs_and_reports());
        let mut unsaved = checkout.unsaved("HEAD").ok()?;
        unsaved.retain(|path| {
            let place = worktree.top.join(path);
            let Ok(path) = place.strip_prefix(&root).map(|it| it.as_str()) else { return true };
            if is_made_by_a_check(state, &outputs, path) {
                return false;
            }
            let Ok(PathState::File(digest)) = folder.inspect(path) else { return true };
            !on_record.contains(&(path, digest)) && start.files.get(path) != Some(&digest)
        });
        Some(unsaved)
    }
}
