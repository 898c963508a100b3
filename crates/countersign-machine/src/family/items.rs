//! A run whose steps are done by child runs.
//!
//! It waits at its first step until each item has landed, failed or been held back. The engine then
//! *collects* them: it records the merged files, and every step goes through the flow with its
//! child's evidence, or as blocked.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{Evidence, Refusal, RowResult, StepId};
use countersign_graph::{Activity, Exit, Subject};

use super::{ItemEnd, ItemRecord, ItemStanding};
use crate::activity::setback;
use crate::moves::out_of_turn;
use crate::transition::Conclusion;
use crate::{
    Event, FilesSeen, HandIn, HandInSource, Observed, RunState, SetbackKind, StepRecord, Waiting,
};

impl RunState {
    /// Whether the run is held at its node until its items are collected.
    pub(crate) fn is_held_for_items(&self) -> bool {
        self.pins.jobs.is_some()
            && self.ledger.family.collected_plan.is_none()
            && self.node().activity() == Activity::Execute
    }

    /// Whether the next move is to start, land or collect its items.
    pub fn awaits_items(&self) -> bool {
        self.awaited().is_some_and(|awaited| awaited.waiting == Some(Waiting::Items))
    }

    /// Refuses a change of the contract or the plan while children work to the old ones.
    pub(crate) fn require_no_item_under_way(&self) -> Result<(), Refusal> {
        if self.is_held_for_items() && !self.ledger.family.item_runs.is_empty() {
            return Err(out_of_turn(
                "child runs are at work on the plan's items, so its terms cannot change now",
                "Amend one of those runs. Or cancel this one and continue it, which keeps what has landed.",
            ));
        }
        Ok(())
    }

    pub(crate) fn settle_item(&self, record: ItemRecord) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        let family = &self.ledger.family;
        if family.item_records.contains_key(&record.step) {
            return Ok(Conclusion::stay([]));
        }
        if !self.is_held_for_items() || family.item_runs.get(&record.step) != Some(&record.run) {
            let message = format!("`{}` is not the run of an open item", record.run);
            return Err(out_of_turn(message, "Read the run again."));
        }
        Ok(Conclusion::stay([Event::Item(Arc::new(record))]))
    }

    pub(crate) fn collect_items(&self, observed: &Observed) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_observed_files(observed)?;
        if !self.awaits_items() || !self.items().iter().all(|item| item.standing.is_final()) {
            return Err(out_of_turn("the items are not ready to be collected", "Finish them."));
        }
        Ok(Conclusion::stay([Event::ItemsCollected]))
    }

    /// The current step, if it is one of the items that were collected.
    fn current_item(&self) -> Option<&StepRecord> {
        let record = self.ledger.current_step()?;
        if self.ledger.family.collected_plan == Some(record.plan) { Some(record) } else { None }
    }

    /// Hands in what a child has landed for the current step, or says why there is nothing.
    pub(crate) fn hand_in_item(&self) -> Option<Conclusion> {
        let (record, family) = (self.current_item()?, &self.ledger.family);
        let id = &record.step.id;
        if record.evidence.is_some() || record.ticked || family.failures_reported.contains(id) {
            return None;
        }
        let blocked = |why| Conclusion::exit([setback(SetbackKind::Blocked, why)], Exit::Blocked);
        let Some(item) = family.item_records.get(id) else {
            return Some(blocked(format!(
                "it comes after `{}`, which failed",
                self.holder_of(id)?
            )));
        };
        let (summary, claim) = match &item.end {
            ItemEnd::Landed { summary, claim, .. } => (summary, claim),
            ItemEnd::Failed { reason } => return Some(blocked(reason.clone())),
        };
        let mut evidence = Evidence::new(summary);
        for criterion in &record.due {
            evidence = if criterion.as_str() == id.as_str() {
                evidence.row(criterion.clone(), &claim.evidence, claim.result)
            } else {
                let why = "Each item was verified by itself, and none for this criterion.";
                evidence.row(criterion.clone(), why, RowResult::Unchecked)
            };
        }
        let hand_in = HandIn {
            step: Some(id.clone()),
            evidence,
            digests: BTreeMap::new(),
            repair: None,
            source: HandInSource::Child,
        };
        Some(Conclusion::exit([Event::Evidence(Arc::new(hand_in))], Exit::Done))
    }

    /// The failed item that holds this one back.
    fn holder_of(&self, id: &StepId) -> Option<StepId> {
        match self.items().into_iter().find(|item| item.step.id == *id)?.standing {
            ItemStanding::HeldBackBy(failed) => Some(failed),
            _ => None,
        }
    }

    /// Decides a gate at which the engine would find nothing new about the collected items.
    pub(crate) fn check_items_unprompted(&self) -> Option<Conclusion> {
        let ledger = &self.ledger;
        ledger.family.collected_plan?;
        if self.node().subject() == Some(Subject::Final) {
            if ledger.skipped.len() < ledger.steps.len() {
                return None;
            }
            // With every step skipped there is no result, and no call could change the outcome.
            let (outcome, reason) = (self.fallback_outcome(), self.first_skip_reason()?);
            return Some(Conclusion::stay(self.end_short(outcome, &reason, &Observed::default())));
        }
        let record = self.current_item()?;
        let is_unexamined = record.attempts == 1
            && record.evidence.as_ref()?.source != HandInSource::Executor
            && self.arrived_in == self.revision;
        // The last gate examines the same files, so an item's own matters only if it names more.
        let has_nothing_of_its_own = !self.is_at_last_gate()
            && record.step.checks.is_empty()
            && record.step.artifacts.is_empty()
            && ledger.protected_changes(&FilesSeen::default()).is_empty();
        if is_unexamined && has_nothing_of_its_own {
            return Some(Conclusion::exit([Event::Cleared(Subject::Step)], Exit::Pass));
        }
        None
    }
}
