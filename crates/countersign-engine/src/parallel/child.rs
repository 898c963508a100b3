//! What an item's child is started with, and what its parent records of it.

use countersign_contract::{
    Contract, ContractDraft, Evidence, PlanDetails, Row, RowResult, Step, StepId,
};
use countersign_graph::Flow;
use countersign_machine::{
    Event, ExceptionState, ItemDisclosure, ItemEnd, ItemGrant, ItemRecord, RunState,
};
use countersign_text::DisclosureKind;
use countersign_text::phrase::relative;

use crate::checks::head_and_tail;
use crate::land::was_returned;
use crate::{Result, Run, StartOptions, StopSignal, WorktreeOptions};

/// The parent's record has the beginning and the end of a longer text. The child's has all of it.
const MOST_TEXT_BYTES: usize = 2000;

/// The item of its parent's plan that a run is started for.
#[derive(Debug, Clone)]
pub(crate) struct ItemOfPlan {
    pub step: StepId,
    /// All the text that belongs to it, as its background.
    pub details: PlanDetails,
}

/// Starts the run of an item in a worktree of the parent's branch. A repeat finds the same run.
pub(super) fn start(parent: &Run, step: &Step, stop: &StopSignal) -> Result<Run> {
    let (contract, mut options) = parent.with_state(|state| {
        let contract = state.ledger().contract();
        let mut details = PlanDetails::default();
        details.background = contract.map(|it| background(step, it, &state.pins().plan_details));
        let options = StartOptions {
            mode: state.mode(),
            item: Some(ItemOfPlan { step: step.id.clone(), details }),
            ..StartOptions::new()
        };
        (contract.map(|contract| contract_for(step, contract)).unwrap_or_default(), options)
    })?;
    options = options.parent(parent.id()).key(format!("item {}", step.id));
    options = options.worktree(WorktreeOptions::new().stopping_on(stop));
    parent.engine.start_deferring_checks(Flow::fix(), contract, options)
}

/// The item, under its parent's terms. The parent's criteria wait for the merged whole.
fn contract_for(step: &Step, parents: &Contract) -> ContractDraft {
    let mut checks = parents.checks().clone();
    checks.extend(step.checks.iter().cloned());
    let mut contract = ContractDraft::new(format!("{}: {}", step.id, step.action))
        .criterion(&step.expected)
        .constraints(parents.constraints())
        .scope(parents.scope().patterns())
        .artifacts(&step.artifacts)
        .checks(checks)
        .authority(parents.authority().iter().copied());
    contract.blocked_when = Some(parents.blocked_when().to_vec());
    contract
}

/// The item's own text comes first, since a directive that is too long loses its end.
fn background(step: &Step, parents: &Contract, plan: &PlanDetails) -> String {
    let mut paragraphs = vec![format!(
        "The task is the item {} of a plan with this goal: {}\nOther runs do the other items, so leave those alone, and leave the plan's file as it is.",
        step.id,
        parents.goal()
    )];
    paragraphs.extend(step.purpose.as_ref().map(|purpose| format!("Its purpose: {purpose}")));
    paragraphs.extend(step.context.clone());
    for criterion in parents.criteria() {
        if step.covers.contains(&criterion.id) && criterion.text != step.expected {
            paragraphs.push(format!(
                "With all its items done, the plan must meet this: {}",
                criterion.text
            ));
        }
    }
    paragraphs.extend(plan.background.as_ref().map(|text| format!("Of the whole plan:\n\n{text}")));
    paragraphs.join("\n\n")
}

fn brief(text: &str, child: &RunState) -> String {
    head_and_tail(&relative(text, child.pins()), MOST_TEXT_BYTES)
}

/// What the parent needs of a child that has landed.
pub(super) fn landed(child: &RunState) -> ItemEnd {
    let mut grants = Vec::new();
    for status in child.exceptions() {
        if let (ExceptionState::Granted, Some(ruling)) = (status.state, status.ruling) {
            let (by, reason) = (ruling.by, brief(&ruling.reason, child));
            grants.push(ItemGrant { exception: (*status.found).clone(), by, reason });
        }
    }
    let mut claim = match child.ledger().criteria().first().and_then(|criterion| criterion.row()) {
        Some(row) => row.clone(),
        None => unchecked(),
    };
    claim.evidence = brief(&claim.evidence, child);
    ItemEnd::Landed {
        commit: child.landing().map(|landing| landing.commit.clone()).unwrap_or_default(),
        summary: brief(&summary_of(child), child),
        claim,
        grants,
    }
}

/// What the executor said of the item. The repair of a merge tells only of the merge, so it comes second.
fn summary_of(child: &RunState) -> String {
    let latest = child.summary().unwrap_or("Its run gave no summary.");
    let mut when_first_complete = latest;
    for entry in child.history() {
        match &entry.event {
            Event::Evidence(hand_in) => when_first_complete = &hand_in.evidence.summary,
            Event::Ended(_) => break,
            _ => {}
        }
    }
    if when_first_complete == latest || !was_returned(child) {
        return latest.to_owned();
    }
    format!("{when_first_complete} (To merge it: {latest})")
}

fn unchecked() -> Row {
    let evidence =
        Evidence::new("").row("c1", "Its run has no report on it.", RowResult::Unchecked);
    evidence.criteria[0].clone()
}

/// Whether the child's disclosures of this kind only say that it was merged with its siblings' work,
/// as almost every item is.
fn is_only_of_merges(kind: DisclosureKind, child: &RunState) -> bool {
    let merges = &child.landing_state().merges;
    match kind {
        DisclosureKind::Adopted => child.ledger().adoptions().iter().all(|adoption| {
            merges.iter().any(|(merge, _)| adoption.upstream.as_ref() == Some(&merge.commit))
        }),
        DisclosureKind::Recheck => {
            !child.history().iter().any(|entry| matches!(entry.event, Event::Rechecking { .. }))
        }
        _ => false,
    }
}

pub(super) fn record(child: &RunState, step: &StepId, mut end: ItemEnd) -> ItemRecord {
    if let ItemEnd::Failed { reason } = &mut end {
        *reason = brief(reason, child);
    }
    let mut disclosures = Vec::new();
    for one in countersign_text::disclosures(child) {
        if is_only_of_merges(one.kind, child) {
            continue;
        }
        let (kind, detail) = (one.kind.to_string(), brief(&one.detail, child));
        disclosures.push(ItemDisclosure { kind, detail });
    }
    let millis = child.updated_at().since(child.started_at()).as_millis() as u64;
    ItemRecord { step: step.clone(), run: child.id().clone(), end, millis, disclosures }
}
