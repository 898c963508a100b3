//! The ledger's veto: what `complete` needs, and what each activity needs before it can begin.

use countersign_contract::{Contract, Mode, RowResult, RunId, Status};
use countersign_graph::{Activity, Flow, Shape, Subject};

use super::{Ledger, Owed};
use crate::{CheckOutcome, Config, ExceptionState, Obligation, Unresolved};

impl Ledger {
    /// Whether every mode that was in force under this plan has the gate. A user who turns
    /// interactive mode on later is not owed an approval that the run has already passed.
    fn requires_gate(&self, flow: &Flow, gate: fn(Shape) -> bool) -> bool {
        Mode::ALL
            .iter()
            .filter(|mode| self.plan.modes[**mode as usize])
            .all(|mode| gate(flow.shape(*mode)))
    }

    /// Why work may not start under the current plan, if it may not.
    pub(crate) fn plan_fault(&self, flow: &Flow) -> Option<(Obligation, &'static str)> {
        if !self.is_plan_current() {
            Some((Obligation::Plan, "there is no plan for the current contract"))
        } else if !self.plan.reviewed && self.requires_gate(flow, |shape| shape.plan_review) {
            Some((Obligation::Review, "the plan has not passed its review"))
        } else if !self.plan.approved && self.requires_gate(flow, |shape| shape.plan_approval) {
            Some((Obligation::Approval, "the user has not approved the plan"))
        } else {
            None
        }
    }

    /// Why the run cannot take up this activity, if it cannot. A sound flow never meets this.
    pub(crate) fn veto_reason(
        &self,
        activity: Activity,
        subject: Option<Subject>,
        flow: &Flow,
    ) -> Option<&'static str> {
        let subject = subject?;
        if matches!(
            activity,
            Activity::Plan | Activity::Decide | Activity::Resume | Activity::Deliver
        ) {
            return None;
        }
        if subject == Subject::Plan && self.is_plan_current() {
            return None;
        }
        if let Some((_, why)) = self.plan_fault(flow) {
            return Some(why);
        }
        let step = self.current_step();
        let has_new_evidence =
            step.is_some_and(|step| step.evidence.is_some()) && self.gate.owed == Owed::Gate;
        let is_cleared = self.gate.cleared && self.gate.subject == Some(subject);
        match (activity, subject) {
            (_, Subject::Step) if step.is_none() => Some("no step is left"),
            (_, Subject::Final) if step.is_some() => Some("a step is not finished"),
            (Activity::Check, Subject::Step) if !has_new_evidence => {
                Some("the step has no new evidence")
            }
            (Activity::Review, _) if !is_cleared => Some("the checks have not passed"),
            (Activity::Approve | Activity::Accept, _) if self.result.review.is_none() => {
                Some("the result has not passed its review")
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
        let Some(contract) = &self.contract else {
            return vec![unmet(Obligation::Contract, "contract", "the contract was never settled")];
        };
        let mut owed = Vec::new();
        self.add_unverified_criteria(contract, &mut owed);
        self.add_unaccepted_steps(&mut owed);
        for finding in self.open_findings() {
            owed.push(unmet(Obligation::Finding, &finding.about, &finding.detail));
        }
        self.add_unpassed_checks(config, &mut owed);
        for status in self.exceptions(config) {
            if status.state != ExceptionState::Granted {
                let detail = format!("{} Nobody has granted that.", status.detail);
                owed.push(unmet(Obligation::Exception, &status.id, detail));
            }
        }
        self.add_missing_reviews_and_approvals(flow, &mut owed);
        self.add_awaited_runs(live_children, &mut owed);
        if self.illegal_move {
            owed.push(unmet(
                Obligation::Review,
                "flow",
                "the flow moved work past a gate out of order",
            ));
        }
        owed
    }

    fn add_unverified_criteria(&self, contract: &Contract, owed: &mut Vec<Unresolved>) {
        for (criterion, record) in contract.criteria().iter().zip(&self.criteria) {
            let state = match record.row().map(|row| row.result) {
                Some(RowResult::Met | RowResult::Unchecked) if record.verified.is_some() => {
                    continue;
                }
                Some(RowResult::Met) => "claimed, but not verified",
                Some(RowResult::Unmet) => "reported unmet",
                Some(RowResult::Unchecked) => "reported unchecked",
                None => "no evidence",
            };
            let detail = format!("{} ({state})", criterion.text);
            owed.push(unmet(Obligation::Criterion, criterion.id.as_str(), detail));
        }
    }

    fn add_unaccepted_steps(&self, owed: &mut Vec<Unresolved>) {
        for record in &self.steps {
            if record.status == Status::AcceptedForHandoff {
                continue;
            }
            let state = match &record.skipped {
                Some(reason) => format!("skipped: {reason}"),
                None if record.attempts == 0 && record.status == Status::InProgress => {
                    "no evidence".to_owned()
                }
                None => record.status.to_string(),
            };
            let detail = format!("{} ({state})", record.step.action);
            owed.push(unmet(Obligation::Step, record.step.id.as_str(), detail));
        }
    }

    fn add_unpassed_checks(&self, config: &Config, owed: &mut Vec<Unresolved>) {
        for name in self.checks_at_gate(true).into_keys() {
            if !config.checks.contains_key(name) {
                continue;
            }
            let latest = self.checks.get(name).map(|check| &check.latest);
            if self.result.cleared && latest.is_some_and(|run| run.has_no_new_failure()) {
                continue;
            }
            let state = match latest.map(|run| run.outcome) {
                Some(CheckOutcome::Passed) => {
                    "passed when it last ran, but the work has not passed the last gate as a whole"
                }
                None => "has not passed at the last gate",
                Some(CheckOutcome::Failed) => "failed",
                Some(CheckOutcome::TimedOut) => "timed out",
                Some(CheckOutcome::CannotStart) => "could not start",
            };
            owed.push(unmet(Obligation::Check, name.as_str(), format!("the check {state}")));
        }
    }

    fn add_missing_reviews_and_approvals(&self, flow: &Flow, owed: &mut Vec<Unresolved>) {
        if let Some((kind, why)) = self.plan_fault(flow) {
            owed.push(unmet(kind, "plan", why));
        }
        let reviewer = self.result.review.as_ref().and_then(|review| review.by.as_ref());
        let is_independent =
            reviewer.is_some_and(|reviewer| !self.result_authors.contains(reviewer.name()));
        if !self.result.cleared || !is_independent {
            let detail = "no independent review has passed the whole result";
            owed.push(unmet(Obligation::Review, "final", detail));
        }
        if !self.result.approved && self.requires_gate(flow, |shape| shape.result_approval) {
            owed.push(unmet(Obligation::Approval, "final", "the user has not approved the result"));
        }
        if self.result.acceptance.is_none() && self.requires_gate(flow, |shape| shape.acceptance) {
            let detail = "the coordinator has not accepted the result";
            owed.push(unmet(Obligation::Approval, "handoff", detail));
        }
    }

    fn add_awaited_runs(&self, live_children: &[RunId], owed: &mut Vec<Unresolved>) {
        for run in self.pending_dependencies() {
            let detail = match self.failed_dependencies.get(run) {
                Some(outcome) => format!("the dependency ended `{outcome}`"),
                None => "the dependency was not accepted for handoff".to_owned(),
            };
            owed.push(unmet(Obligation::Run, run.as_str(), detail));
        }
        for run in live_children {
            owed.push(unmet(Obligation::Run, run.as_str(), "the child has not ended"));
        }
    }
}

fn unmet(kind: Obligation, id: &str, detail: impl Into<String>) -> Unresolved {
    Unresolved { kind, id: id.to_owned(), detail: detail.into() }
}
