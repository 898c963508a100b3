//! Landing a complete run on a branch.
//!
//! Each round reads the record and the target afresh, and takes the next step that is due, so a repeat
//! finishes whatever a crash left. A branch moves only to a tree that is the run's verified one. If
//! the merge gives another, that is first written to the run's worktree and judged at a gate.

mod commit;
mod merge;
mod options;
mod repair;

use std::cell::Cell;

use countersign_contract::{Actor, ErrorCode, NextAction};
use countersign_machine::{Command, Landing, LandingStep, RunState};
use countersign_report::ReportFormat;
use countersign_text::paths::in_a_sentence;

pub(crate) use self::merge::lists_dependencies;
pub use self::options::{LandOptions, LandOutcome, LandReport, PullRequest};
pub(crate) use self::repair::was_returned;
use crate::host::checkouts::{Checkout, Obstacle};
use crate::worktree::{RunTrees, cannot};
use crate::{Error, Result, Run, WorktreeState, WorktreeStatus};

/// How often a landing starts over because someone else has moved the target.
const MOST_ATTEMPTS: usize = 5;

/// Landing.
impl Run {
    /// Commits exactly the verified files, merges them with the target as it is now, runs the last
    /// gate's checks on the result unless that is the verified tree, and only then moves the branch.
    /// Only a user may. It never pushes.
    ///
    /// A conflict or a failing check reopens the run: see [`LandOutcome::Returned`]. Landings on one
    /// branch wait for each other, across threads and processes. After an error or a crash, repeat
    /// the call: it finishes the landing, and never lands twice.
    pub fn land(&self, user: &Actor, options: &LandOptions) -> Result<LandReport> {
        self.land_as(Some(user), options, || {})
    }

    /// The branch that [`land`](Self::land) would move now, if no other were named. It writes nothing.
    pub fn landing_branch(&self) -> Result<String> {
        self.with_state(|state| self.target_for(state, &LandOptions::new()))?
    }

    /// Lands a child run on the branch of its parent's worktree, which needs no user. It is
    /// otherwise like [`land`](Self::land).
    pub fn land_in_parent(&self, options: &LandOptions) -> Result<LandReport> {
        self.land_in_parent_and_then(options, || {})
    }

    /// The same, and calls `once_landed` as soon as the branch has moved, ahead of the tidying.
    pub(crate) fn land_in_parent_and_then(
        &self,
        options: &LandOptions,
        once_landed: impl FnOnce(),
    ) -> Result<LandReport> {
        let mut branch = None;
        if let Some(parent) = &self.pins_and_start()?.0.parent {
            let own = |state: &RunState| match state.ending() {
                None => state.worktree().map(|worktree| worktree.branch.clone()),
                Some(_) => None,
            };
            branch = self.engine.handle(&parent.run).with_state(own)?;
        }
        let landed = self.with_state(|state| state.landing().map(|it| it.into.clone()))?;
        match branch.or(landed) {
            Some(branch) if options.into.as_ref().is_none_or(|into| *into == branch) => {
                self.land_as(None, &options.clone().into_branch(branch), once_landed)
            }
            _ => Err(Error::new(
                ErrorCode::WrongRole,
                "the engine lands only a child run, on the branch of its live parent's worktree",
                "Ask the user to land it.",
            )),
        }
    }

    fn land_as(
        &self,
        by: Option<&Actor>,
        options: &LandOptions,
        once_landed: impl FnOnce(),
    ) -> Result<LandReport> {
        let _span = tracing::info_span!("land", run = %self.id()).entered();
        self.unbind_if_folder_is_gone()?;
        self.with_loaded(|loaded| self.check_revision(&loaded.state))?;
        let run = &self.unconditional();
        if run.with_state(|state| state.ending().is_some_and(|ending| ending.is_complete()))? {
            run.bring_files_here()?;
        }
        let trees = RunTrees::of(run)?;
        let home = run.checkout_with(&trees.start_commit)?;
        let into = run.target_for(&trees.state, options)?;
        trees.state.check_may_land(by, &into)?;
        let lander = Lander { run, by, options, into, home, has_identity: Cell::new(false) };

        let mut turns = Vec::new();
        for name in [format!("landing of {}", run.id()), format!("branch {}", lander.into)] {
            match lander.home.take_turn(&name, &run.stop).map_err(cannot("wait for a turn"))? {
                Some(turn) => turns.push(turn),
                None => return lander.report(LandOutcome::Stopped),
            }
        }
        let had_landed = run.with_state(|state| lander.has_landed(state))??;
        let outcome = lander.go_on().map_err(|error| lander.explain(error))?;
        // The next landing on the branch need not wait for the tidying.
        turns.pop();
        if outcome == LandOutcome::Landed {
            once_landed();
        }
        let mut report = lander.report(outcome)?;
        report.view.replayed = had_landed;
        Ok(report)
    }

    fn target_for(&self, state: &RunState, options: &LandOptions) -> Result<String> {
        let landing = state.landing_state();
        let begun = landing.moving.as_ref().or(state.landing()).map(|it| it.into.clone());
        let mut into = options.into.clone().or(begun);
        match (state.worktree(), &state.pins().work_folder) {
            _ if into.is_some() => {}
            (Some(worktree), _) => into = worktree.target.clone(),
            (None, Some(folder)) => {
                let failed = cannot("read the repository");
                into = self.engine.require_checkout(folder)?.current_branch().map_err(&failed)?;
                if into == Some(crate::travel::branch_of(state)) {
                    // The run came here from another machine, so the branch is the one that the user is on.
                    let home = self.engine.home_checkout();
                    let users =
                        home.map(|home| home.current_branch()).transpose().map_err(&failed)?;
                    into = users.flatten().filter(|branch| Some(branch) != into.as_ref());
                }
            }
            (None, None) => {}
        }
        into.ok_or_else(|| {
            let message = "the run was not made from a local branch, so it has none to land on";
            Error::new(ErrorCode::InvalidInput, message, "Name the branch to land on.")
        })
    }
}

/// One call to land a run.
struct Lander<'a> {
    run: &'a Run,
    /// `None` is the engine.
    by: Option<&'a Actor>,
    options: &'a LandOptions,
    into: String,
    /// Any checkout of the repository, for what needs no files.
    home: Box<dyn Checkout>,
    /// Git was found to know whose name to put on the commit.
    has_identity: Cell<bool>,
}

impl Lander<'_> {
    fn go_on(&self) -> Result<LandOutcome> {
        self.finish_announced_move()?;
        self.bring_checkouts_along(&self.into)?;
        let mut targets_seen = Vec::new();
        loop {
            let trees = RunTrees::of(self.run)?;
            let state = &trees.state;
            if self.has_landed(state)? {
                return Ok(LandOutcome::Landed);
            } else if state.ending().is_none_or(|ending| !ending.is_complete()) {
                return Ok(LandOutcome::Returned);
            } else if self.run.stop.is_stopped() {
                return Ok(LandOutcome::Stopped);
            }
            state.check_may_land(self.by, &self.into)?;
            let tip = self.tip_of_target(state)?;
            if targets_seen.last() != Some(&tip) {
                targets_seen.push(tip.clone());
            }
            if targets_seen.len() > MOST_ATTEMPTS {
                let message = format!("`{}` keeps moving while the merge is checked", self.into);
                let hint = "Land again when nobody is committing to it.";
                return Err(Error::new(ErrorCode::RevisionConflict, message, hint));
            }
            self.take_next_step(&trees, &tip)?;
        }
    }

    fn take_next_step(&self, trees: &RunTrees, tip: &str) -> Result<()> {
        let (state, landing) = (&trees.state, trees.state.landing_state());
        if self.needs_worktree_restored(state) {
            return self.run.restore_worktree();
        }
        if let Some(announced) = &landing.merging {
            let merge = self.merge_with(trees, &announced.commit)?;
            return self.write_merge(trees, announced, &merge);
        }
        if state.awaited().is_some() {
            return self.pass_gate();
        }
        if !self.has_identity.get()
            && !self.home.has_identity().map_err(cannot("read git's settings"))?
        {
            let message = "git does not know whose name to put on the commit";
            let hint = "Set `user.name` and `user.email` with `git config`, and land again.";
            return Err(Error::new(ErrorCode::Unavailable, message, hint));
        }
        self.has_identity.set(true);
        if state.worktree().is_some() {
            self.require_verified_files()?;
        }
        let merge = self.merge_with(trees, tip)?;
        if !landing.merge_is_unchecked && (merge.is_verified() || merge.adds_nothing()) {
            self.commit_and_move(trees, tip, &merge)
        } else if merge::must_leave_its_folder(state) {
            self.run.relocate(trees, self.by, &self.into)
        } else {
            self.begin_merge(trees, tip, &merge)
        }
    }

    fn needs_worktree_restored(&self, state: &RunState) -> bool {
        use crate::host::checkouts::WorktreeStage::Ready;
        let Some(worktree) = state.worktree() else { return false };
        // On another machine than the one that made it, the worktree has another path.
        let folder = state.pins().work_folder.as_deref().unwrap_or(&worktree.folder);
        let here = self.run.engine.worktree_around(folder);
        !here.is_some_and(|it| it.branch == worktree.branch && it.stage == Ready)
            || self.run.is_away()
    }

    /// Whether there is nothing left to do but to tidy up.
    fn has_landed(&self, state: &RunState) -> Result<bool> {
        let Some((landing, version)) = &state.landing_state().landed else { return Ok(false) };
        if landing.stopped_at.is_some() {
            let is_the_same = landing.into == self.into && *version == state.files_to_land();
            return Ok(self.options.is_branch_only
                && is_the_same
                && self.is_on_its_branch(landing)?);
        }
        if landing.into != self.into || self.options.is_branch_only {
            let hint = "A run lands once. Use git to take that commit to another branch.";
            return Err(Error::new(ErrorCode::Ended, format!("the run has {landing}"), hint));
        }
        Ok(true)
    }

    fn is_on_its_branch(&self, landing: &Landing) -> Result<bool> {
        let failed = cannot("read the repository");
        let Some(tip) = self.home.branch_tip(landing.branch()).map_err(&failed)? else {
            return Ok(false);
        };
        // Git may have collected a commit that no branch was ever moved to.
        Ok(self.home.commit_of(&landing.commit).map_err(&failed)?.is_some()
            && self.contains(&tip, &landing.commit)?)
    }

    fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        let shared =
            self.home.merge_base(commit, ancestor).map_err(cannot("read the repository"))?;
        Ok(shared.as_deref() == Some(ancestor))
    }

    fn tip_of_target(&self, state: &RunState) -> Result<String> {
        let into = &self.into;
        if state.worktree().is_some_and(|worktree| worktree.branch == *into) {
            let message = format!("`{into}` is the run's own branch");
            return Err(Error::new(
                ErrorCode::InvalidInput,
                message,
                "Name the branch to land on.",
            ));
        }
        self.home.branch_tip(into).map_err(cannot("read the repository"))?.ok_or_else(|| {
            let message = format!("there is no local branch {into:?}");
            Error::new(ErrorCode::NotFound, message, "Name one that exists, or make it first.")
        })
    }

    /// Records a move that was announced and made, if the record does not say so yet.
    fn finish_announced_move(&self) -> Result<()> {
        if let Some(landing) = self.run.with_state(|state| state.landing_state().moving.clone())?
            && self.is_on_its_branch(&landing)?
        {
            self.record(LandingStep::Landed(landing))?;
        }
        Ok(())
    }

    fn bring_checkouts_along(&self, branch: &str) -> Result<()> {
        if self.options.leaves_checkouts && branch == self.into {
            return Ok(());
        }
        match self.home.finish_move(branch).map_err(cannot("update the branch's checkout"))? {
            Some(obstacle) => Err(hindered(&obstacle)),
            None => Ok(()),
        }
    }

    fn record(&self, step: LandingStep) -> Result<()> {
        self.run.command(Command::Land { actor: self.by.cloned(), step }).map(drop)
    }

    /// Adds to an error whether the branch has moved, which is the first thing that a user must know.
    fn explain(&self, error: Error) -> Error {
        let latest =
            |state: &RunState| state.landing_state().moving.clone().or(state.landing().cloned());
        let moved = match self.run.with_state(latest) {
            Ok(Some(landing)) if landing.stopped_at.is_none() || self.options.is_branch_only => {
                if self.is_on_its_branch(&landing).unwrap_or(false) {
                    Some(landing)
                } else {
                    None
                }
            }
            _ => None,
        };
        let standing = match moved {
            Some(landing) => format!("The work is {landing}, and a repeat finishes the rest."),
            None => format!("`{}` has not moved.", self.into),
        };
        let hint = format!("{standing} {}", error.hint());
        let error = error.with_hint(hint);
        match error.next_action() {
            Some(_) => error,
            None => error.with_next_action(NextAction::Land(self.run.id().clone())),
        }
    }

    fn report(&self, outcome: LandOutcome) -> Result<LandReport> {
        let (mut kept_worktree, mut pull_request) = (None, None);
        if outcome == LandOutcome::Landed {
            kept_worktree = self.tidy_up().map_err(|error| self.explain(error))?;
            if self.options.is_branch_only {
                let title = self.run.with_state(|state| commit::subject(state, self.options))?;
                pull_request =
                    Some(PullRequest { title, body: self.run.report(ReportFormat::Markdown)? });
            }
        }
        Ok(LandReport { outcome, view: self.run.view()?, kept_worktree, pull_request })
    }

    /// Removes the run's worktree, unless it is wanted or something would be lost with it.
    fn tidy_up(&self) -> Result<Option<WorktreeStatus>> {
        let (own, landing) =
            self.run.with_state(|state| (state.worktree().cloned(), state.landing().cloned()))?;
        let (Some(own), Some(landing)) = (own, landing) else { return Ok(None) };
        self.bring_checkouts_along(&own.branch)?;
        let worktrees = self.home.worktrees();
        let Some(worktree) = worktrees.iter().find(|it| it.branch == own.branch) else {
            return Ok(None);
        };
        let (engine, failed) = (&self.run.engine, cannot("remove the run's worktree"));
        let status = engine.status_of(&*self.home, worktree, &engine.all_listings()?)?;
        // A pull request may yet be changed, and that is done in the worktree.
        let is_wanted = self.options.keeps_worktree || self.options.is_branch_only;
        if is_wanted || status.state != WorktreeState::Spare {
            if let Some(checkout) = engine.checkout_around(&worktree.top)
                && !self.options.is_branch_only
                && let Some(head) = checkout.commit_of("HEAD").map_err(&failed)?
                && head != landing.commit
                && self.contains(&landing.commit, &head)?
            {
                // From here on, `git status` there shows only what has not landed.
                checkout.rest_on(&landing.commit).map_err(&failed)?;
            }
            return Ok(Some(status));
        }
        self.home.remove_worktree(worktree).map_err(&failed)?;
        self.run.open.forget();
        Ok(None)
    }
}

pub(crate) fn hindered(obstacle: &Obstacle) -> Error {
    match obstacle {
        Obstacle::Changes { checkout, paths } => Error::new(
            ErrorCode::Stale,
            format!(
                "`{checkout}` has uncommitted changes that clash with the landing, in {}",
                in_a_sentence(paths)
            ),
            "They are as they were. Commit or stash them, and land again.",
        ),
        Obstacle::Staged { checkout, paths } => Error::new(
            ErrorCode::Stale,
            format!(
                "`{checkout}` has a staged version of {} that clashes with the landing",
                in_a_sentence(paths)
            ),
            "The files themselves do not clash. Unless you need what is staged, drop it with \
             `git restore --staged FILE`, and land again.",
        ),
        Obstacle::Busy { checkout, doing } => Error::new(
            ErrorCode::Claimed,
            format!("in `{checkout}`, git is in the middle of {doing}"),
            "Finish or abort that, and land again.",
        ),
    }
}
