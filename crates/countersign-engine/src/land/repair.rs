//! Seeing a landing through the repairs that its merge needs.

use countersign_contract::Actor;
use countersign_machine::{Event, LandingStep, RunState};
use countersign_text::{DisclosureKind, disclosures};

use super::{LandOptions, LandOutcome, LandReport};
use crate::{Result, Run};

/// Whether a landing has ever sent the run back to work.
pub(crate) fn was_returned(state: &RunState) -> bool {
    state.history().iter().any(|entry| match &entry.event {
        Event::Landing(step) => **step == LandingStep::Reopened,
        _ => false,
    })
}

/// The kind of each disclosure that weakens the result.
fn headline(state: &RunState) -> Vec<DisclosureKind> {
    disclosures(state).iter().map(|one| one.kind).filter(|kind| kind.is_headline()).collect()
}

/// Whether `now` has more disclosures of some kind than `before`.
fn is_weaker(now: &[DisclosureKind], before: &[DisclosureKind]) -> bool {
    let count = |all: &[DisclosureKind], kind| all.iter().filter(|one| *one == kind).count();
    now.iter().any(|kind| count(now, kind) > count(before, kind))
}

impl Run {
    /// Like [`land`](Self::land), but whenever the merge goes back to the run, it calls `drive` to have
    /// the repair made and reviewed, and then lands again. The flow's budgets bound how often.
    ///
    /// If `drive` leaves the run short of `complete`, the outcome is [`LandOutcome::Returned`], and a
    /// repeat goes on with the repair. Work that a repair has weakened is not landed unseen: see
    /// [`LandOutcome::Weakened`].
    pub fn land_with_repairs(
        &self,
        user: &Actor,
        options: &LandOptions,
        mut drive: impl FnMut(&Run) -> Result<()>,
    ) -> Result<LandReport> {
        let (is_in_repair, disclosed) = self.with_loaded(|loaded| {
            let state = &loaded.state;
            self.check_revision(state)?;
            state.require_user(user, "land a run", "Ask the user to land it.")?;
            Ok((state.ending().is_none() && was_returned(state), headline(state)))
        })?;
        let run = self.unconditional();
        let mut report = if is_in_repair {
            run.unlanded(LandOutcome::Returned)?
        } else {
            self.land(user, options)?
        };
        while report.outcome == LandOutcome::Returned && report.view.directive.is_some() {
            drive(&run)?;
            let view = run.view()?;
            if run.stop.is_stopped() {
                return run.unlanded(LandOutcome::Stopped);
            } else if !view.is_complete() || view.directive.is_some() {
                return run.unlanded(LandOutcome::Returned);
            } else if is_weaker(&run.with_state(headline)?, &disclosed) {
                return run.unlanded(LandOutcome::Weakened);
            }
            report = run.land(user, options)?;
        }
        Ok(report)
    }

    fn unlanded(&self, outcome: LandOutcome) -> Result<LandReport> {
        Ok(LandReport { outcome, view: self.view()?, kept_worktree: None, pull_request: None })
    }
}
