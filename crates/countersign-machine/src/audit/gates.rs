//! Checks, reviews, approvals and acceptances: who gave each, and on what.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;

use countersign_contract::{
    ActorName, CheckName, Digest, Independence, Judgement, Mode, Revision, Risk, Role, Route, Step,
};
use countersign_graph::{Activity, Shape, Subject};

use super::files::is_among;
use super::steps::Progress;
use super::{Auditor, Promise};
use crate::{CheckOutcome, CheckRecord, Decision, VerdictRecord, VerdictSource};

/// The checks, reviews and approvals that stand.
#[derive(Default)]
pub(super) struct GatesPassed<'a> {
    /// The modes that have been in force under this plan.
    pub modes: BTreeSet<Mode>,
    plan_reviewed: bool,
    plan_approved: bool,
    /// The checks whose latest run showed no new failure, with that run's revision, inputs and outcome.
    passes: HashMap<&'a CheckName, (Revision, Option<Digest>, CheckOutcome)>,
    /// The checks that passed in the change in hand.
    pub passed_now: HashSet<&'a CheckName>,
    /// The checks that passed at the last gate, while that stands.
    pub last_gate: Option<HashSet<&'a CheckName>>,
    /// Who passed the whole result, while that stands.
    pub reviewer: Option<&'a ActorName>,
    pub approved: bool,
    pub accepted: bool,
    /// A summary was given since the last evidence.
    pub has_summary: bool,
    /// The latest verdict went against the whole result.
    pub result_is_faulted: bool,
    /// The latest finding was that a pass is void.
    pass_was_void: bool,
}

impl GatesPassed<'_> {
    /// Takes back every gate that the whole result had passed.
    pub fn reset_result(&mut self) {
        self.last_gate = None;
        self.reviewer = None;
        self.approved = false;
        self.accepted = false;
        self.result_is_faulted = false;
    }

    pub fn begin_plan(&mut self, mode: Option<Mode>) {
        self.reset_result();
        self.plan_reviewed = false;
        self.plan_approved = false;
        self.modes = mode.into_iter().collect();
    }

    pub fn forget_checks(&mut self, is_redefined: impl Fn(&CheckName) -> bool) {
        self.passes.retain(|name, _| !is_redefined(name));
        if let Some(passed) = &mut self.last_gate {
            passed.retain(|name| !is_redefined(name));
        }
    }
}

impl<'a> Auditor<'a> {
    /// A gate is owed if every mode that was in force under this plan has it.
    pub(super) fn is_owed(&self, gate: fn(Shape) -> bool) -> bool {
        self.gates.modes.iter().all(|mode| gate(self.pins.flow.shape(*mode)))
    }

    /// What the plan lacks for work under it to count.
    pub(super) fn plan_lacks(&self) -> Option<&'static str> {
        if !self.work.is_planned {
            Some("a plan for the current contract")
        } else if !self.gates.plan_reviewed && self.is_owed(|shape| shape.plan_review) {
            Some("a review of the plan")
        } else if !self.gates.plan_approved && self.is_owed(|shape| shape.plan_approval) {
            Some("the user's approval of the plan")
        } else {
            None
        }
    }

    fn judges_the_whole(&self, subject: Subject) -> bool {
        match subject {
            Subject::Plan => false,
            Subject::Step if self.shape().reviews_only_step_once && self.work.steps.len() == 1 => {
                true
            }
            Subject::Step => self.work.is_at_last_step() && !self.shape().final_review,
            Subject::Final => true,
        }
    }

    pub(super) fn note_check(&mut self, check: &'a CheckRecord) {
        let (name, gates) = (&check.name, &mut self.gates);
        self.judging.excused_now.remove(name);
        if check.outcome != CheckOutcome::Passed {
            if !check.fails_as_at_start {
                gates.passes.remove(name);
                gates.passed_now.remove(name);
                return;
            }
            self.judging.excused_now.insert(name);
        }
        gates.passed_now.insert(name);
        let Some(from) = check.reused else {
            gates.passes.insert(name, (self.revision, check.inputs, check.outcome));
            return;
        };
        let original = (from, check.inputs, check.outcome);
        if check.inputs.is_none() || gates.passes.get(name) != Some(&original) {
            let detail =
                format!("the check `{name}` reuses a pass that it did not have on these inputs");
            self.breach(Promise::BoundToContent, detail);
        }
    }

    pub(super) fn clear(&mut self, subject: Subject) {
        if let Some(path) = self.tampered_file() {
            let detail = format!("a gate is cleared while the protected file `{path}` is changed");
            self.breach(Promise::BoundToContent, detail);
        }
        self.check_excuses();
        let passed = take(&mut self.gates.passed_now);
        if subject == Subject::Step
            && let Some(state) = self.work.current_mut()
        {
            let step = state.step;
            if state.progress >= Progress::HandedIn {
                state.progress = Progress::Checked;
            }
            if let Some(name) = self.checks_of(step).find(|name| !passed.contains(name)) {
                let detail =
                    format!("the step `{}` is cleared without the check `{name}`", step.id);
                self.breach(Promise::ComputedOutcome, detail);
            }
        }
        if self.judges_the_whole(subject) {
            self.check_comparisons(&passed);
            self.gates.last_gate = Some(passed);
        }
        self.files.bind();
    }

    /// A step's checks that exist, unless every criterion that it covers was removed.
    pub(super) fn checks_of(
        &self,
        step: &'a Step,
    ) -> impl Iterator<Item = &'a CheckName> + use<'a> {
        let has_a_purpose = step.covers.is_empty()
            || step.covers.iter().any(|id| self.work.criteria.contains_key(id));
        let config = self.config;
        step.checks.iter().filter(move |name| has_a_purpose && config.checks.contains_key(*name))
    }

    pub(super) fn note_verdict(&mut self, record: &'a VerdictRecord) {
        let subject = record.subject;
        if record.source == VerdictSource::Reviewer {
            self.check_reviewer(record);
            if !record.verdict.rulings.is_empty() {
                self.forbid_author_as_user("rules on an exception as a user");
            }
            self.rule(&record.verdict.rulings);
        }
        if record.route == Route::Pass {
            return self.pass(subject);
        }
        if record.route != Route::Blocked {
            self.gates.pass_was_void = record.source == VerdictSource::Void;
        }
        // A reviewer who could not judge has found nothing against the checks or the evidence.
        let keeps_checks =
            record.route == Route::Blocked && record.source == VerdictSource::Reviewer;
        if subject == Subject::Plan {
            self.gates.plan_reviewed = false;
            self.gates.plan_approved = false;
            return;
        }
        if let Some(state) = self.work.current_mut() {
            state.progress = state.progress.min(match record.route {
                Route::Blocked if keeps_checks => Progress::Checked,
                // A dispute takes the same evidence back to its gate.
                _ => Progress::HandedIn,
            });
        }
        let last_gate = self.gates.last_gate.take();
        self.gates.reset_result();
        if keeps_checks {
            self.gates.last_gate = last_gate;
        }
        self.gates.result_is_faulted = self.work.current().is_none();
    }

    /// Only a void pass lets work go back to its gate with nobody having answered the findings.
    pub(super) fn reenter_gate(&mut self) {
        if !self.gates.pass_was_void {
            self.breach(Promise::PinnedFlow, "the work returns to its gate with no repair");
        }
        self.gates.reset_result();
    }

    pub(super) fn check_reviewer(&mut self, record: &VerdictRecord) {
        let says_pass =
            record.verdict.verdict == Judgement::Pass && record.verdict.findings.is_empty();
        if record.route == Route::Pass && !says_pass {
            self.breach(Promise::ComputedOutcome, "a verdict that is no pass is taken for one");
        }
        let Some(by) = self.by else {
            return self.breach(Promise::IndependentReview, "a verdict names no reviewer");
        };
        let risk = self.contract.map(|contract| contract.risk());
        let must_be_known = risk == Some(Risk::Critical) || self.config.agents.reviewer.is_some();
        if must_be_known && by.independence() == Independence::Declared {
            self.forbid_author_as_user("reviews as a user");
        }
        let authors = match (record.subject, self.work.current()) {
            (Subject::Plan, _) => &self.work.plan_authors,
            (subject, Some(state)) if !self.judges_the_whole(subject) => &state.authors,
            _ => &self.work.result_authors,
        };
        let is_checked_and_low = risk == Some(Risk::Low)
            && self.contract.is_some_and(|contract| !contract.checks().is_empty());
        let fault = if authors.contains(by.name()) {
            "is an author of what they review"
        } else if must_be_known && !by.is_user() && by.independence() == Independence::Declared {
            "merely names itself, which is not enough to review this run"
        } else if by.may_act_as(Role::Reviewer)
            || (is_checked_and_low && by.may_act_as(Role::Coordinator))
        {
            return;
        } else {
            "reviews without that role"
        };
        self.breach(Promise::IndependentReview, format!("`{}` {fault}", by.name()));
    }

    fn pass(&mut self, subject: Subject) {
        if subject == Subject::Plan {
            self.gates.plan_reviewed = true;
            return;
        }
        let is_whole = self.judges_the_whole(subject);
        let stale = match self.work.current() {
            Some(state) if !is_whole => {
                let reported = state.evidence.iter().flat_map(|evidence| &evidence.artifacts);
                let promised = state.step.artifacts.iter().map(String::as_str);
                let named = promised.chain(reported.map(|artifact| artifact.name())).collect();
                self.files.stale_for_step(|path| is_among(path, &named))
            }
            _ => self.files.since_checked.first(),
        };
        if let Some(path) = stale {
            let detail = format!("a review passes although `{path}` changed after the checks");
            self.breach(Promise::BoundToContent, detail);
        }
        if let Some(state) = self.work.current_mut()
            && subject == Subject::Step
            && state.progress == Progress::Checked
        {
            state.progress = Progress::Reviewed;
        }
        self.gates.result_is_faulted = false;
        if is_whole && self.gates.last_gate.is_some() {
            if take(&mut self.files.since_verified).first().is_some() {
                self.gates.approved = false;
                self.gates.accepted = false;
            }
            self.gates.reviewer = self.by.map(|by| by.name());
        }
    }

    pub(super) fn decide(&mut self, decision: &Decision) {
        let node = self.node();
        let assents = matches!(&*decision.choice, "approve" | "accept");
        match (decision.activity, node.activity()) {
            (Activity::Approve, Activity::Control) if decision.relayed => {}
            (Activity::Approve, _) => self.require_user("gives an approval or refuses it"),
            (Activity::Accept, _) => self.check_acceptor(),
            _ if self.mode == Some(Mode::Autonomous) => {
                self.forbid_author_as_user("decides as a user");
            }
            _ => self.require_user("decides in interactive mode"),
        }
        let stands = assents && self.gates.reviewer.is_some();
        match (node.activity(), node.subject()) {
            (Activity::Approve, Some(Subject::Plan)) => self.gates.plan_approved = assents,
            (Activity::Approve, _) => self.gates.approved = stands,
            (Activity::Accept, _) => self.gates.accepted = stands,
            _ => {}
        }
    }

    pub(super) fn require_outsider(&mut self, does: &str) {
        if self.by.is_none_or(|by| self.work.result_authors.contains(by.name())) {
            let detail = format!("{} {does}, and is not independent of the work", self.who());
            self.breach(Promise::IndependentReview, detail);
        }
    }

    pub(super) fn check_acceptor(&mut self) {
        self.require_outsider("decides on the handoff");
        let Some(by) = self.by else { return };
        let is_critical = self.contract.is_some_and(|contract| contract.risk() == Risk::Critical);
        if !by.may_act_as(Role::Coordinator) {
            let detail = format!("`{}` decides on the handoff without that role", by.name());
            self.breach(Promise::IndependentReview, detail);
        } else if is_critical && self.gates.reviewer == Some(by.name()) {
            let detail = format!("`{}` both reviews and accepts critical work", by.name());
            self.breach(Promise::IndependentReview, detail);
        }
    }
}
