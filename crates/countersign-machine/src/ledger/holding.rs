//! What still holds after the contract was amended or a step was reopened, and so is not asked for again.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;

use countersign_contract::StepId;
use countersign_graph::{Shape, Subject};

use super::record::add_name;
use super::{Ledger, Owed};
use crate::files::is_within;

impl Ledger {
    /// Makes the plan one for the amended contract, less the steps that are `dropped`.
    pub(super) fn keep_plan(&mut self, dropped: &[StepId]) {
        self.plan.contract_version = self.contract_version;
        self.plan.holds = true;
        let dropped: HashSet<&StepId> = dropped.iter().collect();
        let drops_the_open_step =
            self.current_step().is_some_and(|open| dropped.contains(&open.step.id));
        self.drop_steps(&dropped);
        self.find_where_criteria_fall_due();
        if self.gate.subject == Some(Subject::Plan) {
            return;
        }

        let findings_are_moot = self.findings_are_about_removed_criteria();
        let was_at_its_gate = self.gate.owed == Owed::Gate || findings_are_moot;
        if drops_the_open_step || findings_are_moot {
            self.gate = self.next_gate();
        }
        for (at, record) in self.steps.iter_mut().enumerate().skip(self.cursor) {
            if at == self.cursor && !drops_the_open_step && was_at_its_gate {
                record.meets_gate_again = record.evidence.is_some();
            }
            // A reworded criterion has lost its evidence, so its step needs the executor again.
            let mut due = record.due.iter().filter_map(|id| self.criterion_index.get(id));
            record.meets_gate_again &= due.all(|index| self.criteria[*index].evidence.is_some());
            record.earlier_review = None;
        }
        if drops_the_open_step && self.current_step().is_none() {
            self.result.round += 1;
        }
    }

    /// Whatever a dropped step changed is still in the files, so its authors pass to the open step.
    fn drop_steps(&mut self, dropped: &HashSet<&StepId>) {
        let mut authors = Vec::new();
        for mut record in self.steps.split_off(self.cursor) {
            if dropped.contains(&record.step.id) {
                authors.extend(take(&mut record.authors));
            } else {
                self.steps.push(record);
            }
        }
        if let Some(open) = self.steps.get_mut(self.cursor) {
            for name in &authors {
                add_name(&mut open.authors, name);
            }
        }
        self.plan.steps = self.steps.iter().map(|record| record.step.clone()).collect();
    }

    fn findings_are_about_removed_criteria(&self) -> bool {
        let Some(contract) = &self.contract else { return false };
        let mut findings = self.open_findings().peekable();
        findings.peek().is_some() && findings.all(|finding| contract.has_retired(&finding.about))
    }

    /// Whether the review that the current step passed before an earlier one was reopened still
    /// holds: no finding is about the step, nothing that it builds on was done again, and its own
    /// files are untouched. A final review must follow, which judges how the steps fit together.
    pub(crate) fn earlier_review_holds(&self, shape: Shape) -> bool {
        let Some(record) = self.current_step() else { return false };
        let (Some(_), Some(accepted_at)) = (&record.earlier_review, record.accepted_at) else {
            return false;
        };
        let has_unjudged_changes = !self.files.since(self.accepted_at, &[]).is_empty();
        let builds_on_new_work = self.steps[..self.cursor].iter().any(|earlier| {
            earlier.accepted_at > Some(accepted_at)
                && record.step.depends_on.contains(&earlier.step.id)
        });
        if !shape.final_review || has_unjudged_changes || builds_on_new_work {
            return false;
        }
        let mut own = BTreeSet::new();
        for (from, to) in &record.spans {
            own.extend(self.files.between(*from, *to).into_iter().map(|change| change.path));
        }
        !self.files.after(accepted_at).iter().any(|change| {
            own.contains(&change.path)
                || record.named_artifacts().any(|artifact| is_within(&change.path, artifact))
        })
    }

    /// Passes the current step on its earlier review.
    pub(super) fn keep_review(&mut self, shape: Shape) {
        let open = self.steps.get_mut(self.cursor);
        match open.and_then(|record| record.earlier_review.take()) {
            Some(review) => self.note_verdict(review, shape),
            None => self.illegal_move = true,
        }
    }
}
