//! What follows from a user's change of the terms: whether the plan still holds, and what a new
//! configuration changes in the contract.

use std::collections::{BTreeSet, HashSet};

use countersign_contract::{
    Contract, ContractDraft, CriterionId, Refusal, Route, Step, StepId, Writer,
};
use countersign_graph::{Activity, Exit, Interrupt, Node, PlanSource, Subject};

use crate::moves::out_of_turn;
use crate::transition::{Conclusion, NextMove};
use crate::{Config, Event, RunState, StepRecord};

impl RunState {
    /// Makes `contract` the run's own. Its plan is kept if it still meets it.
    pub(crate) fn amend_to(&self, contract: Contract, reason: &str) -> Result<Conclusion, Refusal> {
        self.require_no_item_under_way()?;
        let node = self.node();
        let is_at_intake = node.activity() == Activity::Intake;
        let edge = self.open_edge(node.interrupts(Interrupt::Amend), true).ok();
        if edge.is_none() && !is_at_intake {
            return Err(out_of_turn(
                format!("this flow takes no amendment in the stage `{}`", node.stage().id),
                "Cancel the run, and start another.",
            ));
        }
        let leaves =
            if is_at_intake { NextMove::Stay } else { NextMove::Interrupt(Interrupt::Amend) };
        let can_keep_plan = match edge {
            Some(edge) if !is_at_intake => self.can_keep_plan_on_the_way_to(edge.to),
            _ => {
                self.ledger.plan.supplied
                    && self.flow().nodes().any(|node| node.handles(Exit::Unchanged))
            }
        };
        let mut dropped = self.steps_to_drop_under(&contract);
        // From intake a supplied plan goes straight to its first step, so it must still have one.
        let unfinished = self.ledger.steps.len() - self.ledger.cursor;
        if is_at_intake && dropped.as_ref().is_some_and(|steps| steps.len() == unfinished) {
            dropped = None;
        }
        let (true, Some(dropped)) = (can_keep_plan, dropped) else {
            return Ok(Conclusion {
                facts: self.contract_facts(contract, Some(reason)),
                next: leaves,
            });
        };
        let facts = vec![
            Event::Contract { contract: contract.into(), reason: Some(reason.into()) },
            Event::PlanHolds { dropped },
        ];
        // Whoever is judging or mending the plan goes on with that, under the new contract.
        let next = if self.is_at_the_plans_gate() { NextMove::Stay } else { leaves };
        Ok(Conclusion { facts, next })
    }

    fn is_at_the_plans_gate(&self) -> bool {
        let node = self.node();
        node.subject() == Some(Subject::Plan)
            && matches!(node.activity(), Activity::Review | Activity::Approve | Activity::Repair)
    }

    /// Whether a plan that still holds can leave this node. An edge back to planning could go round
    /// without end, so there the planner is asked.
    pub(crate) fn can_pass_a_kept_plan_on(&self) -> bool {
        let node = self.node();
        node.handles(Exit::Unchanged)
            && node.edges_for(Exit::Unchanged).all(|edge| edge.to.activity() != Activity::Plan)
    }

    /// Whether the flow can go on from `next` with the same plan, and no new one was owed anyway.
    fn can_keep_plan_on_the_way_to(&self, next: Node<'_>) -> bool {
        let ledger = &self.ledger;
        if self.flow().spec().plan == PlanSource::None {
            return next.activity() == Activity::Execute;
        }
        if !next.handles(Exit::Unchanged) {
            return false;
        }
        if self.is_at_the_plans_gate() {
            return true;
        }
        let is_being_replaced = self.node().subject() == Some(Subject::Plan) && !ledger.plan.holds;
        let is_faulted = ledger.open_verdicts().any(|open| open.route == Route::Replan);
        !is_being_replaced && !is_faulted && ledger.plan_fault(self.flow()).is_none()
    }

    /// The unfinished steps that `contract` has no use for, if the rest of the plan meets it.
    fn steps_to_drop_under(&self, contract: &Contract) -> Option<Vec<StepId>> {
        let ledger = &self.ledger;
        let before = ledger.contract()?;
        if !ledger.is_plan_current()
            || !ledger.skipped.is_empty()
            || before.goal() != contract.goal()
        {
            return None;
        }
        let active: HashSet<&CriterionId> = contract.criteria().iter().map(|one| &one.id).collect();
        let has_a_purpose = |record: &&StepRecord| {
            let covers = &record.step.covers;
            covers.is_empty() || covers.iter().any(|id| active.contains(id))
        };
        let (kept, dropped): (Vec<_>, Vec<_>) =
            ledger.steps[ledger.cursor..].iter().partition(has_a_purpose);
        let dropped_ids: HashSet<&StepId> = dropped.iter().map(|record| &record.step.id).collect();

        // With no final review, only a step's gate can judge the amended contract.
        if kept.is_empty() && (!self.shape().final_review || self.is_at_the_plans_gate()) {
            return None;
        }
        let mut covered: HashSet<&CriterionId> = HashSet::new();
        for record in kept {
            let builds_on_a_dropped_step =
                record.step.depends_on.iter().any(|id| dropped_ids.contains(id));
            if builds_on_a_dropped_step || is_ruled_out(&record.step, before, contract) {
                return None;
            }
            covered.extend(&record.step.covers);
        }
        let mut achieved = HashSet::new();
        for (criterion, record) in before.criteria().iter().zip(ledger.criteria()) {
            if record.due_at.is_some_and(|at| at < ledger.cursor) {
                achieved.insert((&criterion.id, &criterion.text));
            }
        }
        for criterion in contract.criteria() {
            if !covered.contains(&criterion.id)
                && !achieved.contains(&(&criterion.id, &criterion.text))
            {
                return None;
            }
        }
        Some(dropped.iter().map(|record| record.step.id.clone()).collect())
    }

    /// The contract with what `config` changes in the checks, the protection and the authority, if
    /// that is anything. What the contract itself added or left out stays so.
    pub(crate) fn contract_under(&self, config: &Config) -> Result<Option<Contract>, Refusal> {
        let Some(contract) = self.ledger.contract() else { return Ok(None) };
        let old = &self.config;
        let mut defaults = self.defaults_under(config);
        let checks = follow_change(contract.checks(), old.checks.keys(), config.checks.keys());
        let protected =
            follow_change(contract.protected().patterns(), &old.protected, &config.protected);
        let authority =
            follow_change(contract.authority(), &self.defaults().authority, &defaults.authority);
        let draft =
            ContractDraft::default().checks(checks).protected(protected).authority(authority);
        defaults.protected.clear();
        let amended = self
            .settle_contract(draft, defaults, Writer::Owner)
            .map_err(|problems| problems.refuse("the contract under this configuration"))?;
        Ok(if amended == **contract { None } else { Some(amended) })
    }
}

/// Whether `step` needs authority that `contract` lacks, or promises a file that it newly protects.
fn is_ruled_out(step: &Step, before: &Contract, contract: &Contract) -> bool {
    let is_newly_protected =
        |path: &String| contract.protected().matches(path) && !before.protected().matches(path);
    step.needs.iter().any(|need| !contract.authority().contains(need))
        || step.artifacts.iter().any(is_newly_protected)
}

/// `items`, less what went from `old` to `new`, and with what came.
fn follow_change<'a, T: Ord + Clone + 'a>(
    items: impl IntoIterator<Item = &'a T>,
    old: impl IntoIterator<Item = &'a T>,
    new: impl IntoIterator<Item = &'a T>,
) -> Vec<T> {
    let old: BTreeSet<&T> = old.into_iter().collect();
    let new: BTreeSet<&T> = new.into_iter().collect();
    let mut items: Vec<&T> = items.into_iter().collect();
    items.retain(|item| new.contains(item) || !old.contains(item));
    for added in new.difference(&old) {
        if !items.contains(added) {
            items.push(added);
        }
    }
    items.into_iter().cloned().collect()
}
