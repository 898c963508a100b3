//! What must be in place before the first step: the baselines, and an examiner's exam.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::CheckName;
use countersign_graph::{Activity, Exit};

use super::Baseline;
use crate::transition::Conclusion;
use crate::{Event, Observed, RunState, Waiting};

impl RunState {
    /// The checks that the contract or a step requires, and that have not run on the starting files.
    pub fn baselines_owed(&self) -> BTreeSet<CheckName> {
        let ledger = &self.ledger;
        let Some(contract) = ledger.contract().filter(|_| self.sees_the_start()) else {
            return BTreeSet::new();
        };
        let of_steps = ledger.steps.iter().flat_map(|record| &record.step.checks);
        let required = contract.checks().iter().chain(of_steps);
        let owed = required
            .filter(|name| self.is_compared(name) && !ledger.baselines().contains_key(*name));
        owed.cloned().collect()
    }

    /// Whether no executor has taken a directive yet, so that a baseline can still be taken ahead of one.
    pub fn is_before_the_work(&self) -> bool {
        !self.ledger.judging.work_has_begun && self.require_live().is_ok()
    }

    /// What holds the run at its node for the sake of judging the work, if anything does.
    pub(crate) fn hold_for_judging(&self) -> Option<Waiting> {
        let book = &self.ledger.judging;
        if book.awaits_ruling {
            return Some(Waiting::Ruling);
        }
        if book.work_has_begun || !self.sees_the_start() {
            return None;
        }
        let node = self.node();
        // A detached job is at work already. Its baselines are taken at the gate, in a copy.
        let is_work = matches!(node.activity(), Activity::Execute | Activity::Control);
        if !is_work || node.handles(Exit::Lost) {
            None
        } else if !self.baselines_owed().is_empty() {
            Some(Waiting::Baseline)
        } else if self.pins.asks_examiner && book.exam.is_none() {
            Some(Waiting::Exam)
        } else {
            None
        }
    }

    /// Records those of `baselines` that are still owed. Another process may have been quicker.
    pub(crate) fn take_baselines(
        &self,
        baselines: Vec<Baseline>,
        observed: &Observed,
    ) -> Conclusion {
        let owed = self.baselines_owed();
        // What was pulled is recorded first, and takes the earlier baselines with it.
        let has_pulled = observed.files.as_ref().is_some_and(|files| files.pulled.is_some());
        let mut facts = Vec::new();
        for baseline in baselines {
            if (has_pulled || owed.contains(&baseline.check)) && self.require_live().is_ok() {
                facts.push(Event::Baseline(Arc::new(baseline)));
            }
        }
        Conclusion::stay(facts)
    }
}
