//! Landing a complete run: what the record allows, and how a faulty merge sends the run back to work.
//!
//! A merge is judged at a gate like a recheck's. If that has nothing against it, the review still
//! holds. Otherwise the run is reopened, and leaves its end as it would if its files had gone stale,
//! so the flow's own repair, review and budgets apply.

mod facts;
mod gate;

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, NextAction, Refusal};

pub use self::facts::{Landing, LandingStep, TargetMerge, Worktree, WorktreeSpec};
use crate::files::list_paths;
use crate::moves::out_of_turn;
use crate::transition::Conclusion;
use crate::{Entry, Event, FilesVersion, Observed, RunState};

/// How far a run's landing has come.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LandingState {
    /// The worktrees that the run was moved to, each with the files that it had verified by then.
    pub relocations: Vec<(Worktree, FilesVersion)>,
    /// A merge that was announced, and may be half written.
    pub merging: Option<TargetMerge>,
    /// Each merge that was written, with the files as it left them.
    pub merges: Vec<(TargetMerge, FilesVersion)>,
    /// The latest merge was clean, and has yet to pass its gate.
    pub merge_is_unchecked: bool,
    /// A move of a branch that was announced, and may have been made.
    pub moving: Option<Landing>,
    /// The latest landing, with the verified files that it was for.
    pub landed: Option<(Landing, FilesVersion)>,
}

impl From<LandingStep> for Event {
    fn from(step: LandingStep) -> Self {
        Self::Landing(Arc::new(step))
    }
}

impl RunState {
    /// How far its landing has come.
    pub fn landing_state(&self) -> &LandingState {
        &self.landing
    }

    /// Where its work went, if it has landed.
    pub fn landing(&self) -> Option<&Landing> {
        self.landing.landed.as_ref().map(|(landing, _)| landing)
    }

    /// The worktree that the engine made for it, if it has one. That may be gone by now.
    pub fn worktree(&self) -> Option<&Worktree> {
        match self.landing.relocations.last() {
            Some((worktree, _)) => Some(worktree),
            None => self.pins.start_notes.worktree.as_ref(),
        }
    }

    /// The files that a landing goes on from: the verified ones, or a clean merge of those.
    pub fn files_to_land(&self) -> FilesVersion {
        match self.landing.merges.last() {
            Some((_, merged)) if self.landing.merge_is_unchecked => *merged,
            _ => self.ledger.verified_at(),
        }
    }

    /// Refuses a landing on `into` that `actor` may not make now. `None` is the engine, which lands
    /// only a child, on the branch that the child started from.
    pub fn check_may_land(&self, actor: Option<&Actor>, into: &str) -> Result<(), Refusal> {
        let hint = "Ask the user to land it.";
        let own_target = self.worktree().and_then(|worktree| worktree.target.as_deref());
        match actor {
            Some(actor) => self.require_user(actor, "land a run", hint)?,
            None if self.pins.parent.is_some() && own_target == Some(into) => {}
            None => {
                let message = "the engine lands only a child run, on its parent's branch";
                return Err(Refusal::new(ErrorCode::WrongRole, message, hint));
            }
        }
        let run = self.id().clone();
        match &self.ending {
            None => Err(out_of_turn(
                "only a run that has ended `complete` can land, and this one is still live",
                "Finish it first.",
            )
            .with_next_action(NextAction::Resume(run, None))),
            Some(ending) if !ending.is_complete() => Err(Refusal::new(
                ErrorCode::Ended,
                format!("the run ended `{}`, so its work is not verified", ending.outcome),
                "Continue it until it is complete.",
            )
            .with_next_action(NextAction::Continue(run))),
            Some(_) if self.recheck.is_some() && !self.landing.merge_is_unchecked => {
                Err(out_of_turn("the run is being rechecked", "Finish the recheck first.")
                    .with_next_action(NextAction::Resume(run, None)))
            }
            Some(_) => Ok(()),
        }
    }

    /// Refuses to go on from files that are not the verified ones, but for the `excepted` paths.
    pub fn require_files_to_land(
        &self,
        observed: &Observed,
        excepted: &BTreeSet<&String>,
    ) -> Result<(), Refusal> {
        let changes = self.require_observed_files(observed)?;
        let drift = self.ledger.files.since(self.files_to_land(), changes);
        let paths = drift.iter().map(|change| &change.path);
        let paths: Vec<&String> = paths.filter(|path| !excepted.contains(path)).collect();
        if paths.is_empty() {
            return Ok(());
        }
        Err(Refusal::new(
            ErrorCode::Stale,
            format!("{} changed after the result was verified", list_paths(paths)),
            "Nothing has landed. Take that change back, or renew the evidence and land again.",
        )
        .with_next_action(NextAction::Recheck(self.id().clone())))
    }

    pub(crate) fn take_landing_step(
        &self,
        actor: Option<&Actor>,
        step: LandingStep,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
        let unannounced =
            || Err(out_of_turn("this step of the landing is out of order", "Land the run again."));
        match &step {
            LandingStep::Relocated(worktree) => {
                self.check_may_land(actor, worktree.target.as_deref().unwrap_or_default())?;
            }
            LandingStep::Merging(merge) => {
                self.check_may_land(actor, &merge.branch)?;
                self.require_files_to_land(observed, &BTreeSet::new())?;
                if !merge.conflicts.is_empty() {
                    self.require_a_way_back(merge)?;
                }
            }
            LandingStep::Merged(merge) => {
                self.check_may_land(actor, &merge.branch)?;
                if self.landing.merging.as_ref() != Some(merge) {
                    return unannounced();
                }
                let adopted = observed.files.iter().flat_map(|files| files.newly_adopted());
                let merged = adopted.map(|file| &file.path).chain(&merge.conflicts).collect();
                self.require_files_to_land(observed, &merged)?;
                if !merge.conflicts.is_empty() {
                    return Ok(self.reopen_for_conflicts(merge));
                }
            }
            LandingStep::Moving(landing) => {
                self.check_may_land(actor, &landing.into)?;
                if self.landing.merge_is_unchecked || self.landing.merging.is_some() {
                    return unannounced();
                }
            }
            LandingStep::Landed(landing) => {
                self.check_may_land(actor, &landing.into)?;
                if self.landing.moving.as_ref() != Some(landing) {
                    return unannounced();
                }
            }
            LandingStep::Reopened => return unannounced(),
        }
        Ok(Conclusion::stay([step.into()]))
    }

    /// Keeps what an event says of the landing.
    pub(crate) fn note_landing(&mut self, entry: &Entry) {
        let landing = &mut self.landing;
        let step = match &entry.event {
            Event::Landing(step) => &**step,
            // A recheck judges the files as they are, whatever a merge has done to them.
            Event::Rechecking { .. } | Event::Rechecked { renewed: true } => {
                landing.merging = None;
                landing.merge_is_unchecked = false;
                return;
            }
            _ => return,
        };
        match step {
            LandingStep::Relocated(worktree) => {
                landing.relocations.push((worktree.clone(), self.ledger.verified_at()));
            }
            LandingStep::Merging(merge) => {
                landing.moving = None;
                landing.merging = Some(merge.clone());
            }
            LandingStep::Merged(merge) => {
                landing.merging = None;
                landing.merges.push((merge.clone(), self.ledger.files.version()));
                landing.merge_is_unchecked = true;
                self.recheck = Some(countersign_graph::Activity::Check);
            }
            LandingStep::Reopened => {
                landing.merge_is_unchecked = false;
                landing.landed = None;
                self.recheck = None;
                self.ending = None;
                self.ledger.take_back_the_end();
            }
            LandingStep::Moving(moving) => landing.moving = Some(moving.clone()),
            LandingStep::Landed(landed) => {
                landing.moving = None;
                landing.landed = Some((landed.clone(), self.ledger.verified_at()));
            }
        }
    }
}
