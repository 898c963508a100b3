//! What each worktree holds, and removing those in which nothing would be lost.

use std::time::Duration;

use camino::Utf8PathBuf;
use countersign_contract::{Globs, RunId, words};
use countersign_machine::{ByProductKind, FilesSeen, RunState};
use countersign_store::{LIVE, Listing};
use serde::Serialize;

use super::{below, cannot};
use crate::commit::labels;
use crate::host::checkouts::{Checkout, OwnWorktree, WorktreeStage};
use crate::{Engine, Filter, Result, StopSignal, travel};

/// A worktree that was made for a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorktreeStatus {
    /// Its top folder.
    pub folder: Utf8PathBuf,
    /// Its branch.
    pub branch: String,
    /// The number that its commands get as `COUNTERSIGN_WORKTREE`.
    pub number: u32,
    /// The latest run that works in it, if one does.
    pub run: Option<RunId>,
    /// Whether it can go.
    pub state: WorktreeState,
    /// For [`WorktreeState::Unsaved`]: what only the worktree has.
    pub unsaved: Vec<String>,
}

words! {
    /// Whether a worktree can be removed, and if not, why.
    #[non_exhaustive]
    pub enum WorktreeState {
        /// A run is live in it, or the caller is in it.
        InUse = "in_use",
        /// Its run is complete, and has work that has not landed.
        Unlanded = "unlanded",
        /// It has files or commits that no branch has.
        Unsaved = "unsaved",
        /// Nothing would be lost with it.
        Spare = "spare",
    }
}

/// Whether the run has verified work in a worktree of its own, which no branch has yet.
pub(crate) fn awaits_landing(state: &RunState) -> bool {
    state.worktree().is_some()
        && state.ending().is_some_and(|ending| ending.is_complete())
        && state.landing().is_none()
        && !state.ledger().changes_of_run(&FilesSeen::default()).is_empty()
}

impl Engine {
    /// The worktrees that were made for runs in this engine's repository, and what each holds.
    pub fn worktrees(&self) -> Result<Vec<WorktreeStatus>> {
        Ok(self.survey_worktrees()?.into_iter().map(|(_, status)| status).collect())
    }

    /// The worktrees in which nothing would be lost, and that nobody has made or set up within `age`.
    pub fn prunable_worktrees(&self, age: Duration) -> Result<Vec<WorktreeStatus>> {
        let mut all = self.survey_worktrees()?;
        all.retain(|(worktree, status)| is_prunable(worktree, status, age));
        Ok(all.into_iter().map(|(_, status)| status).collect())
    }

    /// Removes the worktrees that [`prunable_worktrees`](Self::prunable_worktrees) lists, and returns
    /// them. A branch goes with its worktree only if another branch has all of its commits.
    pub fn prune_worktrees(&self, age: Duration) -> Result<Vec<WorktreeStatus>> {
        let Some(home) = self.home_checkout() else { return Ok(Vec::new()) };
        let (failed, at_once) = (cannot("remove a worktree"), StopSignal::new());
        at_once.stop();
        let mut removed = Vec::new();
        for worktree in home.worktrees() {
            // A start holds this turn until its run is stored.
            let name = format!("worktree {}", worktree.top.file_name().unwrap_or_default());
            let Some(_turn) = home.take_turn(&name, &at_once).map_err(&failed)? else { continue };
            let status = self.status_of(&*home, &worktree, &self.all_listings()?)?;
            if self.is_visible(&status) && is_prunable(&worktree, &status, age) {
                home.remove_worktree(&worktree).map_err(&failed)?;
                removed.push(status);
            }
        }
        Ok(removed)
    }

    fn survey_worktrees(&self) -> Result<Vec<(OwnWorktree, WorktreeStatus)>> {
        let Some(home) = self.home_checkout() else { return Ok(Vec::new()) };
        let worktrees = home.worktrees();
        let listings = if worktrees.is_empty() { Vec::new() } else { self.all_listings()? };
        let mut all = Vec::new();
        for worktree in worktrees {
            let status = self.status_of(&*home, &worktree, &listings)?;
            if self.is_visible(&status) {
                all.push((worktree, status));
            }
        }
        Ok(all)
    }

    /// The runs of every owner, since anyone's run keeps a worktree.
    pub(crate) fn all_listings(&self) -> Result<Vec<(RunId, Listing)>> {
        Self { owner: None, ..self.clone() }.listings(&Filter::all(), None)
    }

    fn is_visible(&self, status: &WorktreeStatus) -> bool {
        let is_owners = |run: &RunId| self.handle(run).with_state(|_| ()).is_ok();
        self.owner.is_none() || status.run.as_ref().is_some_and(is_owners)
    }

    pub(crate) fn status_of(
        &self,
        home: &dyn Checkout,
        worktree: &OwnWorktree,
        listings: &[(RunId, Listing)],
    ) -> Result<WorktreeStatus> {
        let mut status = WorktreeStatus {
            folder: worktree.top.clone(),
            branch: worktree.branch.clone(),
            number: worktree.number,
            run: None,
            state: WorktreeState::Spare,
            unsaved: Vec::new(),
        };
        let path = self.work_folder().and_then(|folder| folder.strip_prefix(home.top()).ok());
        let folder = below(&worktree.top, path.map_or("", |path| path.as_str()));
        let own_labels = [labels::worktree(&worktree.branch), labels::folder(&folder)];
        let is_in_it = |(id, listing): &&(RunId, Listing)| {
            own_labels.iter().any(|it| listing.labels.contains(it))
                || travel::local_branch(id.as_str()) == worktree.branch
        };
        let runs: Vec<_> = listings.iter().filter(is_in_it).collect();
        status.run = runs.first().map(|(id, _)| id.clone());
        if worktree.stage == WorktreeStage::Removing {
            return Ok(status);
        }
        let is_live = runs.iter().any(|(_, it)| it.labels.iter().any(|label| label == LIVE));
        if is_live || self.work_folder().is_some_and(|here| here.starts_with(&worktree.top)) {
            return Ok(WorktreeStatus { state: WorktreeState::InUse, ..status });
        }
        let everyone = Self { owner: None, ..self.clone() };
        let read = |run| everyone.handle(run).with_state(RunState::clone).ok();
        let state = status.run.as_ref().and_then(read);
        if state.as_ref().is_some_and(awaits_landing) {
            return Ok(WorktreeStatus { state: WorktreeState::Unlanded, ..status });
        }
        if let Some(run) = &status.run
            && let Some(state) =
                everyone.handle(run).standing_of_worktree(worktree, &mut status.unsaved)
        {
            return Ok(WorktreeStatus { state, ..status });
        }
        if worktree.stage != WorktreeStage::Empty {
            status.unsaved = self.unsaved_in(worktree, state.as_ref());
        }
        if !status.unsaved.is_empty() {
            status.state = WorktreeState::Unsaved;
        }
        Ok(status)
    }

    /// A worktree that cannot be read may hold anything, so that is an item too.
    fn unsaved_in(&self, worktree: &OwnWorktree, state: Option<&RunState>) -> Vec<String> {
        let Some(checkout) = self.checkout_around(&worktree.top) else {
            return vec!["(git cannot open it)".to_owned()];
        };
        let commit = state.and_then(RunState::landing).map_or("HEAD", |landing| &landing.commit);
        let mut unsaved =
            checkout.unsaved(commit).unwrap_or_else(|error| vec![format!("({error})")]);
        if let Some(state) = state
            && let Some(folder) = state.worktree().map(|own| &own.folder)
        {
            let outputs = state.config().outputs_and_reports();
            unsaved.retain(|path| {
                let place = worktree.top.join(path);
                let Ok(path) = place.strip_prefix(folder).map(|it| it.as_str()) else {
                    return true;
                };
                !is_made_by_a_check(state, &outputs, path)
            });
        }
        unsaved
    }
}

/// Whether the file is a check's output, which running the check again would bring back.
pub(crate) fn is_made_by_a_check(state: &RunState, outputs: &Globs, path: &str) -> bool {
    let by_product = state.ledger().by_products().get(path);
    outputs.matches(path) || by_product.is_some_and(|it| it.kind == ByProductKind::Check)
}

fn is_prunable(worktree: &OwnWorktree, status: &WorktreeStatus, age: Duration) -> bool {
    let is_old = worktree.age >= age || worktree.stage == WorktreeStage::Removing;
    status.state == WorktreeState::Spare && is_old
}
