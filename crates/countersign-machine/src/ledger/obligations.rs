//! The ledger's veto: what `complete` needs, and what each activity needs before it can begin.

use countersign_contract::{Mode, RowResult, RunId, Status};
use countersign_graph::{Activity, Flow, Shape, Subject};

use super::{Ledger, Owed};
use crate::{CheckOutcome, Config, Obligation, Unresolved};

impl Ledger {
    /// Whether every mode that was in force under this plan has the gate. A user who turns
    /// interactive mode on later is not owed an approval that the run has already passed.
    fn asks_for(&self, flow: &Flow, gate: fn(Shape) -> bool) -> bool {
        Mode::ALL
            .iter()
            .filter(|mode| self.plan.modes[**mode as usize])
            .all(|mode| gate(flow.shape(*mode)))
    }

    /// Why work may not start under the current plan, if it may not.
    fn plan_fault(&self, flow: &Flow) -> Option<(Obligation, &'static str)> {
        if !self.is_plan_current() {
            Some((Obligation::Plan, "there is no plan for the current contract"))
        } else if !self.plan.reviewed && self.asks_for(flow, |shape| shape.plan_review) {
            Some((Obligation::Review, "the plan has not passed its review"))
        } else if !self.plan.approved && self.asks_for(flow, |shape| shape.plan_approval) {
            Some((Obligation::Approval, "the user has not approved the plan"))
        } else {
            None
        }
    }

    /// Why the run cannot take up this activity, if it cannot. A sound flow never meets this.
    pub(crate) fn bars(
        &self,
        activity: Activity,
        subject: Option<Subject>,
        flow: &Flow,
    ) -> Option<&'static str> {
        let step = self.current_step();
        let fault = |holds: bool, otherwise: &'static str| (!holds).then_some(otherwise);
        match (activity, subject) {
            (Activity::Plan | Activity::Decide | Activity::Resume | Activity::Deliver, _)
            | (_, None) => None,
            (_, Some(Subject::Plan)) => {
                fault(self.is_plan_current(), "there is no plan for the current contract")
            }
            _ if self.plan_fault(flow).is_some() => self.plan_fault(flow).map(|(_, why)| why),
            (_, Some(Subject::Step)) if step.is_none() => Some("no step is left"),
            (_, Some(Subject::Final)) if step.is_some() => Some("a step is not finished"),
            (Activity::Check, Some(Subject::Step)) => fault(
                step.is_some_and(|step| step.evidence.is_some()) && self.gate.owed == Owed::Gate,
                "the step has no new evidence",
            ),
            (Activity::Review, _) => fault(
                self.gate.cleared && self.gate.subject == subject,
                "the checks have not passed",
            ),
            (Activity::Approve | Activity::Accept, _) => {
                fault(self.whole.review.is_some(), "the result has not passed its review")
            }
            _ => None,
        }
    }

    /// Everything that stands between the run and `complete`. The files' freshness is judged apart.
    pub(crate) fn unresolved(
        &self,
        flow: &Flow,
        config: &Config,
        live_children: &[RunId],
    ) -> Vec<Unresolved> {
        let mut owed = Vec::new();
        let mut add = |kind, id: &str, detail: String| {
            owed.push(Unresolved { kind, id: id.to_owned(), detail })
        };
        let Some(contract) = &self.contract else {
            add(Obligation::Contract, "contract", "the contract was never settled".to_owned());
            return owed;
        };
        for (criterion, record) in contract.criteria().iter().zip(&self.criteria) {
            let state = match record.row().map(|row| row.result) {
                Some(RowResult::Met) if record.verified.is_some() => continue,
                Some(RowResult::Met) => "claimed, but not verified",
                Some(RowResult::Unmet) => "reported unmet",
                Some(RowResult::Unchecked) => "reported unchecked",
                None => "no evidence",
            };
            add(
                Obligation::Criterion,
                criterion.id.as_str(),
                format!("{} ({state})", criterion.text),
            );
        }
        for record in self.steps.iter().filter(|record| record.status != Status::AcceptedForHandoff)
        {
            let state = match &record.skipped {
                Some(reason) => format!("skipped: {reason}"),
                None if record.attempts == 0 && record.status == Status::InProgress => {
                    "no evidence".to_owned()
                }
                None => record.status.to_string(),
            };
            add(
                Obligation::Step,
                record.step.id.as_str(),
                format!("{} ({state})", record.step.action),
            );
        }
        for finding in self.open_findings() {
            add(Obligation::Finding, &finding.about, finding.detail.clone());
        }
        for name in
            self.checks_at_gate(true).into_keys().filter(|name| config.checks.contains_key(*name))
        {
            let state = match self.checks.get(name).map(|check| check.latest.outcome) {
                Some(CheckOutcome::Passed) if self.whole.cleared => continue,
                Some(CheckOutcome::Passed) | None => "has not passed at the last gate",
                Some(CheckOutcome::Failed) => "failed",
                Some(CheckOutcome::TimedOut) => "timed out",
                Some(CheckOutcome::CannotStart) => "could not start",
            };
            add(Obligation::Check, name.as_str(), format!("the check {state}"));
        }
        if let Some((kind, why)) = self.plan_fault(flow) {
            add(kind, "plan", why.to_owned());
        }
        let reviewer = self.whole.review.as_ref().and_then(|review| review.by.as_ref());
        if !self.whole.cleared
            || reviewer.is_none_or(|reviewer| self.workers.contains(reviewer.name()))
        {
            add(
                Obligation::Review,
                "final",
                "no independent review has passed the whole result".to_owned(),
            );
        }
        if !self.whole.approved && self.asks_for(flow, |shape| shape.result_approval) {
            add(Obligation::Approval, "final", "the user has not approved the result".to_owned());
        }
        if self.whole.acceptance.is_none() && self.asks_for(flow, |shape| shape.acceptance) {
            add(
                Obligation::Approval,
                "handoff",
                "the coordinator has not accepted the result".to_owned(),
            );
        }
        for run in self.pending_dependencies() {
            let state = self
                .failed_dependencies
                .get(run)
                .map_or("was not accepted for handoff".to_owned(), |outcome| {
                    format!("ended `{outcome}`")
                });
            add(Obligation::Run, run.as_str(), format!("the dependency {state}"));
        }
        for run in live_children {
            add(Obligation::Run, run.as_str(), "the child has not ended".to_owned());
        }
        if self.illegal_move {
            add(
                Obligation::Review,
                "flow",
                "the flow moved work past a gate out of order".to_owned(),
            );
        }
        owed
    }
}
