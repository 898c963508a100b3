//! What the next plan, evidence, gate or review must cover.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{ActorName, CheckName, CriterionId, Step, StepId};
use countersign_graph::{Shape, Subject};
use foldhash::HashSet;

use super::{CriterionRecord, Ledger, StepRecord};

impl Ledger {
    /// The criteria that the next evidence needs a row for: the step's own, and those that findings put in doubt.
    pub(crate) fn due_now(&self) -> Vec<CriterionId> {
        let mut due = self.current_step().map(|step| step.due.clone()).unwrap_or_default();
        let doubted = self.open_findings().filter_map(|finding| self.criterion(&finding.about));
        let doubted = doubted
            .filter(|criterion| criterion.due_at != Some(self.cursor) && self.is_due(criterion));
        due.extend(doubted.map(|criterion| criterion.id.clone()).collect::<BTreeSet<_>>());
        due
    }

    /// The criteria that a new plan's steps must cover.
    pub(crate) fn owed_criteria(&self) -> Vec<CriterionId> {
        let doubted: HashSet<&str> = self.open_findings().map(|finding| &*finding.about).collect();
        let is_settled =
            |criterion: &CriterionRecord| match criterion.due_at.filter(|at| *at < self.cursor) {
                Some(at) if self.steps[at].skipped.is_some() => true,
                Some(_) => criterion.is_up_for_review() && !doubted.contains(criterion.id.as_str()),
                None => false,
            };
        self.criteria
            .iter()
            .filter(|criterion| !is_settled(criterion))
            .map(|criterion| criterion.id.clone())
            .collect()
    }

    /// The steps with checks or artifacts that a gate examines: the current one, or all at the last gate.
    fn steps_at_gate(&self, is_last_gate: bool) -> impl Iterator<Item = &Step> {
        let reached = &self.steps[..self.steps.len().min(self.cursor + 1)];
        let lost_its_purpose = |step: &Step| {
            !step.covers.is_empty()
                && step.covers.iter().all(|id| self.criterion(id.as_str()).is_none())
        };
        let examined =
            if is_last_gate { reached } else { reached.get(self.cursor..).unwrap_or_default() };
        examined
            .iter()
            .filter(|record| record.skipped.is_none())
            .map(|record| &*record.step)
            .filter(|step| !step.checks.is_empty() || !step.artifacts.is_empty())
            .filter(move |step| !lost_its_purpose(step))
    }

    /// The checks that a gate needs, each with the first step that named it.
    pub(crate) fn checks_at_gate(
        &self,
        is_last_gate: bool,
    ) -> BTreeMap<&CheckName, Option<&StepId>> {
        let mut needed = BTreeMap::new();
        for step in self.steps_at_gate(is_last_gate) {
            for name in &step.checks {
                needed.entry(name).or_insert(Some(&step.id));
            }
        }
        if is_last_gate && let Some(contract) = &self.contract {
            for name in contract.checks() {
                needed.entry(name).or_insert(None);
            }
        }
        needed
    }

    /// The artifacts that a gate was promised, each with the first step that promised it.
    pub(crate) fn artifacts_at_gate(
        &self,
        is_last_gate: bool,
    ) -> BTreeMap<&String, Option<&StepId>> {
        let mut owed = BTreeMap::new();
        for step in self.steps_at_gate(is_last_gate) {
            for path in &step.artifacts {
                owed.entry(path).or_insert(Some(&step.id));
            }
        }
        if is_last_gate && let Some(contract) = &self.contract {
            for path in contract.artifacts() {
                owed.entry(path).or_insert(None);
            }
        }
        owed
    }

    /// Those who may not review `subject`.
    pub(crate) fn authors(&self, subject: Subject, shape: Shape) -> &[ActorName] {
        match (subject, self.current_step()) {
            (Subject::Plan, _) => &self.plan.authors,
            (Subject::Step, Some(step)) if !self.is_last_gate(subject, shape) => &step.authors,
            _ => &self.result_authors,
        }
    }

    /// The step that the open findings send the run back to: the earliest that they concern, or else the last.
    pub(crate) fn step_to_reopen(&self) -> Option<&StepRecord> {
        let about: HashSet<&str> = self
            .gate
            .open_verdict
            .iter()
            .flat_map(|open| &open.verdict.findings)
            .map(|finding| &*finding.about)
            .collect();
        let is_concerned = |record: &&StepRecord| {
            about.contains(record.step.id.as_str())
                || record.due.iter().any(|id| about.contains(id.as_str()))
        };
        let finished = &self.steps[..self.cursor];
        let mut accepted = finished.iter().filter(|record| record.skipped.is_none());
        accepted.clone().find(is_concerned).or(accepted.next_back()).or(finished.first())
    }
}
