//! What becomes of a pass on files that have changed: it is void, and the gate is entered again.

use std::sync::Arc;

use countersign_contract::{Cause, Finding, Judgement, Route, Topic, Verdict};
use countersign_graph::{Exit, Subject};

use crate::files::list_paths;
use crate::transition::Conclusion;
use crate::{Event, FileChange, RunState, VerdictRecord, VerdictSource};

impl RunState {
    /// Turns a pass into a finding against the evidence. `files` are those that changed after the
    /// checks. If there are none, the checks or the starting point did.
    pub(super) fn void_verdict(
        &self,
        subject: Subject,
        mut verdict: Verdict,
        files: Vec<String>,
    ) -> Event {
        let detail = if files.is_empty() {
            "The checks were redefined after they ran, or the starting point has moved, so they must run again.".to_owned()
        } else {
            format!(
                "These files changed after the checks, so the work must meet its gate again as it now is: {}.",
                list_paths(&files)
            )
        };
        verdict.rulings.clear();
        let step = self.step_id(subject);
        let about = step.as_ref().map_or(Topic::Regression.as_str(), |id| id.as_str());
        verdict.findings = vec![Finding::new(about, Cause::Evidence, detail)];
        Event::Verdict(Arc::new(VerdictRecord {
            subject,
            step,
            verdict,
            route: Route::Evidence,
            source: VerdictSource::Void,
            files,
        }))
    }

    /// Voids the last review if the files are no longer the ones that it passed.
    pub(super) fn void_if_stale(&self, unrecorded: &[FileChange]) -> Option<Conclusion> {
        let review = self.ledger.last_review()?;
        let drift = self.ledger.drift_since_verified(unrecorded);
        if drift.is_empty() && !self.ledger.checks_outdated {
            return None;
        }
        let mut verdict = review.verdict.clone();
        verdict.summary = format!("The last review's pass is void. It said: {}", verdict.summary);
        Some(Conclusion::exit([self.void_verdict(Subject::Final, verdict, drift)], Exit::Stale))
    }

    /// Leaves a review that has not begun, if any pass would be void.
    pub(crate) fn void_before_review(
        &self,
        subject: Subject,
        unrecorded: &[FileChange],
    ) -> Option<Conclusion> {
        let drift = self.ledger.drift_at_gate(self.is_at_last_gate(), unrecorded);
        if drift.is_empty() {
            return None;
        }
        let verdict = Verdict::new(Judgement::Repair, "Files changed before the review began.", []);
        Some(Conclusion::exit([self.void_verdict(subject, verdict, drift)], Exit::Stale))
    }

    /// A void pass gives an executor nothing to mend, so the run passes through the repair that its
    /// flow leads to. The flow's budgets are spent all the same, which keeps the loop bounded.
    pub(super) fn reenter_gate(&self) -> Option<Conclusion> {
        let ledger = &self.ledger;
        let is_void = ledger.gate.open_verdict.as_ref()?.source == VerdictSource::Void;
        let has_evidence = ledger.current_step().is_none_or(|step| step.evidence.is_some());
        let is_of_work = self.node().subject() != Some(Subject::Plan);
        // A directive that is already open stays so, since someone may be answering it.
        let has_just_arrived = self.arrived_in == self.revision;
        if is_void && has_evidence && is_of_work && has_just_arrived {
            return Some(Conclusion::exit([Event::GateReentered], Exit::Evidence));
        }
        None
    }
}
