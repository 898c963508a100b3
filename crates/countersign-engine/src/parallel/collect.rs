//! Taking what the items have landed into their parent.

use countersign_machine::{Command, RunState};

use crate::commit::Intent;
use crate::family::{Damaged, children_of};
use crate::files::Need;
use crate::host::checkouts::{Checkout, WorktreeStage};
use crate::land::{hindered, lists_dependencies};
use crate::worktree::{RunTrees, cannot};
use crate::{Result, Run, StopSignal};

impl Run {
    /// Brings the files of the parent's worktree up to its branch, and its record up to its children.
    pub(super) fn catch_up_with_items(&self, checkout: &dyn Checkout) -> Result<()> {
        let children = self.engine.read_children(self.with_state(children_of)?, Damaged::IsOver)?;
        self.commit(|loaded| {
            let mut observed = self.observe(&loaded.state);
            observed.children.clone_from(&children.reports);
            Ok(Intent::apply(Command::NoteChildren, observed))
        })?;
        self.update_worktree(checkout, &StopSignal::new())
    }

    /// Items land by moving the branch alone, since nobody needs its files until they all have.
    fn update_worktree(&self, checkout: &dyn Checkout, stop: &StopSignal) -> Result<()> {
        let Some(own) = self.with_state(|state| state.worktree().cloned())? else { return Ok(()) };
        let failed = cannot("update the run's worktree");
        let turn = checkout.take_turn(&format!("branch {}", own.branch), stop).map_err(&failed)?;
        let Some(_turn) = turn else { return Ok(()) };
        match checkout.finish_move(&own.branch).map_err(&failed)? {
            Some(obstacle) => Err(hindered(&obstacle).with_hint(
                "The items' work is safe on the branch. Take those changes out of the worktree, and go on with the run.",
            )),
            None => Ok(()),
        }
    }

    /// Leaves the worktree of a run that is about to be cancelled with what its items have landed.
    /// If an item is landing just now, its driver does that instead.
    pub(crate) fn update_worktree_quietly(&self) {
        let folder = self.with_state(|state| match state.worktree() {
            Some(own) if state.awaits_items() => Some(own.folder.clone()),
            _ => None,
        });
        let (Ok(Some(folder)), false) = (folder, self.is_away()) else { return };
        let at_once = StopSignal::new();
        at_once.stop();
        if let Some(checkout) = self.engine.checkout_around(&folder)
            && let Err(error) = self.update_worktree(&*checkout, &at_once)
        {
            tracing::warn!(run = %self.id(), %error, "the worktree lags behind its branch");
        }
    }

    /// Records the merged files, which lets the run go on to its last gate.
    pub(super) fn collect_items(&self, checkout: &dyn Checkout) -> Result<()> {
        if !self.with_state(RunState::awaits_items)? {
            return Ok(());
        }
        let (failed, start) = (cannot("read the repository"), RunTrees::of(self)?.start_commit);
        let changed = checkout.changed_paths(&start, "HEAD").map_err(&failed)?;
        if changed.iter().any(|path| lists_dependencies(path)) {
            // The setup runs again before the checks do.
            checkout.set_stage(WorktreeStage::Filled).map_err(&failed)?;
        }
        self.command_on_files(Command::CollectItems, Need::Required).map(drop)
    }
}
