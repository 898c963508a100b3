//! Making a worktree from a run's record: when its own was deleted, or when it never had one.

use camino::Utf8Path;
use countersign_contract::{Actor, ErrorCode};
use countersign_machine::{Command, FilesVersion, LandingStep, RunState, Worktree};

use super::{BRANCH_PREFIX, RunTrees, below, cannot};
use crate::commit::{Intent, labels};
use crate::files::Contents;
use crate::host::checkouts::{Checkout, WorktreeStage};
use crate::{Error, Result, Run};

/// Worktrees.
impl Run {
    /// Makes the run's worktree again if it was deleted, with the files as they were last recorded,
    /// and finishes a setup that was cut short. Going on with a run, or landing it, does this by itself.
    ///
    /// It does nothing for a run that has no worktree, or that has landed.
    pub fn restore_worktree(&self) -> Result<()> {
        let unlanded = |state: &RunState| match state.landing() {
            Some(landing) if landing.stopped_at.is_none() => None,
            _ => state.worktree().cloned(),
        };
        let Some(worktree) = self.with_state(unlanded)? else { return Ok(()) };
        if self.travels()? {
            return self.catch_up_worktree();
        }
        let stage = || self.engine.worktree_around(&worktree.folder).map(|it| it.stage);
        if stage() == Some(WorktreeStage::Ready) {
            return Ok(());
        }
        let trees = RunTrees::of(self)?;
        let home = self.checkout_with(&trees.start_commit)?;
        let turn = home.take_turn(&format!("worktree of {}", self.id()), &self.stop);
        let Some(_turn) = turn.map_err(cannot("restore the worktree"))? else { return Ok(()) };
        self.make_from_record(&trees, &*home, &worktree, trees.state.ledger().files().version())?;
        self.open.forget();
        Ok(())
    }

    /// Restores the worktree of a run that someone or something is about to work on.
    pub(crate) fn restore_worktree_if_awaited(&self) -> Result<()> {
        let is_due = |state: &RunState| {
            // The recheck of a run that has landed is made wherever its work now is.
            let needs_it = state.landing().is_none() || state.landing_state().merge_is_unchecked;
            state.worktree().is_some()
                && needs_it
                && state.awaited().is_some()
                && state.cancelling().is_none()
        };
        // A run that can be elsewhere is brought here only for a move that is made here.
        if self.with_state(is_due)? && !self.travels()? { self.restore_worktree() } else { Ok(()) }
    }

    /// Moves a complete run to a new worktree that has its verified files. Its folder stays as it is.
    pub(crate) fn relocate(
        &self,
        trees: &RunTrees,
        by: Option<&Actor>,
        target: &str,
    ) -> Result<()> {
        let state = &trees.state;
        let home = self.checkout_with(&trees.start_commit)?;
        let name = match state.landing_state().relocations.len() {
            0 => self.id().to_string(),
            earlier => format!("{}-{}", self.id(), earlier + 1),
        };
        let top = home.place_for_worktree(state.config().worktree.folder.as_deref(), &name);
        let worktree = Worktree {
            folder: below(&top.map_err(cannot("make a worktree"))?, &trees.git.folder),
            branch: format!("{BRANCH_PREFIX}{name}"),
            target: Some(target.to_owned()),
        };
        self.make_from_record(trees, &*home, &worktree, state.files_to_land())?;
        self.note_new_worktree(trees, &worktree)?;
        let relocated = self.commit(|loaded| {
            // The record's labels name the folder that the run works in from here on.
            loaded.state.bind_to_work_folder(worktree.folder.clone());
            let place = self.engine.place_of(&loaded.state);
            loaded.fixed_labels = labels::fixed_in(&loaded.state, place, Some(&worktree));
            let step = LandingStep::Relocated(worktree.clone());
            Ok(Intent::apply(
                Command::Land { actor: by.cloned(), step },
                self.observe(&loaded.state),
            ))
        });
        self.open.forget();
        relocated.map(drop)
    }

    /// A checkout of the run's repository, for when its own folder may be gone.
    pub(crate) fn checkout_with(&self, commit: &str) -> Result<Box<dyn Checkout>> {
        let own = self.with_state(|state| state.pins().work_folder.clone())?;
        let own = own.and_then(|folder| self.engine.checkout_around(&folder));
        for checkout in [self.engine.home_checkout(), own].into_iter().flatten() {
            if checkout.commit_of(commit).map_err(cannot("read the repository"))?.is_some() {
                return Ok(checkout);
            }
        }
        let message =
            format!("no checkout here has the commit {commit:.10}, which the run started from");
        Err(Error::new(
            ErrorCode::Unavailable,
            message,
            "Go to a checkout of the run's repository.",
        ))
    }

    /// Brings `worktree` to be ready, with the files of `version`, from whatever stage it is at.
    pub(crate) fn make_from_record(
        &self,
        trees: &RunTrees,
        home: &dyn Checkout,
        worktree: &Worktree,
        version: FilesVersion,
    ) -> Result<()> {
        let failed = cannot("make the run's worktree");
        let depth = Utf8Path::new(&trees.git.folder).components().count();
        let top = worktree.folder.ancestors().nth(depth).unwrap_or(&worktree.folder);
        if let Some(half_removed) = home.worktrees().iter().find(|it| it.top == top)
            && half_removed.stage == WorktreeStage::Removing
        {
            home.remove_worktree(half_removed).map_err(&failed)?;
        }
        let (commit, _) = trees.commit_under(version);
        let first_head = trees.git.head.as_deref().unwrap_or(commit);
        home.add_worktree(top, &worktree.branch, first_head).map_err(&failed)?;
        let checkout = self.engine.require_checkout(top)?;
        let stage = self.engine.worktree_around(top).map(|it| it.stage);
        if stage == Some(WorktreeStage::Empty) {
            let start = trees.starting_tree(&*checkout, version)?;
            let mut files = trees.with_changes(&*checkout, &start, &trees.work(version))?;
            let head = checkout.commit_of("HEAD").map_err(&failed)?.unwrap_or_default();
            if trees.state.ending().is_none() && !trees.state.ledger().children().is_empty() {
                // Children may have landed on the branch since the files were last recorded.
                let merged =
                    checkout.merge(&start, &files, &checkout.tree_of(&head).map_err(&failed)?);
                files = merged.map_err(&failed)?.tree;
            }
            checkout.fill(&files, home.top()).map_err(&failed)?;
            let has_merged = !trees.state.landing_state().merges.is_empty();
            checkout.rest_on(if has_merged { commit } else { &head }).map_err(&failed)?;
            self.restore_ignored_files(&trees.state, &worktree.folder, version)?;
            checkout.set_stage(WorktreeStage::Filled).map_err(&failed)?;
        }
        if stage != Some(WorktreeStage::Ready) {
            // A user who mends a failing setup does so in the configuration as it is now.
            let config = self.engine.config().ok().filter(|it| it.worktree.setup.is_some());
            let config = config.as_ref().unwrap_or(trees.state.config());
            self.engine.set_up(&worktree.folder, &config.worktree, &self.stop)?;
        }
        Ok(())
    }

    /// Writes the ignored files that the run watches, as far as their contents can be had.
    fn restore_ignored_files(
        &self,
        state: &RunState,
        folder: &Utf8Path,
        version: FilesVersion,
    ) -> Result<()> {
        let start = self.with_loaded(|loaded| self.starting_files(loaded))?.unwrap_or_default();
        let mut files = start.files.clone();
        files.retain(|path, _| start.ignored.contains(path));
        for change in state.ledger().files().between(FilesVersion::default(), version) {
            match change.after {
                Some(digest) if change.ignored => _ = files.insert(change.path, digest),
                _ => _ = files.remove(&change.path),
            }
        }
        let wanted: Vec<_> = files.iter().map(|(path, digest)| (path.as_str(), *digest)).collect();
        let contents = Contents::of(&self.engine, state).find(&wanted);
        let folder = self.engine.open_work_folder(folder)?;
        for (path, digest) in wanted {
            if let Some(content) = contents.get(&digest) {
                let written = folder.replace(path, None, Some(content));
                written.map_err(|error| Error::io(format_args!("restore `{path}`"), &error))?;
            }
        }
        Ok(())
    }
}
