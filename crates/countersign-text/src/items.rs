//! What became of the items that a run gave to child runs.

use std::collections::BTreeMap;

use countersign_contract::StepId;
use countersign_machine::{ChildReport, ItemEnd, ItemRecord, ItemStanding, RunState};

use crate::markdown::Markdown;
use crate::{DisclosureKind, phrase, spending};

/// What became of an item, to follow its id.
pub fn standing(standing: &ItemStanding, has_started: bool) -> String {
    match standing {
        ItemStanding::Ticked => "is ticked in the plan, so no run worked on it".to_owned(),
        ItemStanding::WaitsFor(other) => format!("waits for `{other}`"),
        ItemStanding::Open if has_started => "has started, and has not landed".to_owned(),
        ItemStanding::Open => "has not started".to_owned(),
        ItemStanding::Settled(record) => end(record),
        ItemStanding::HeldBackBy(other) => format!("was held back, because `{other}` failed"),
    }
}

pub(crate) fn end(record: &ItemRecord) -> String {
    match &record.end {
        ItemEnd::Landed { commit, .. } => format!("landed at {commit:.10}"),
        ItemEnd::Failed { reason } => format!("failed: {reason}"),
    }
}

/// What the executor of each item that has landed said of it, in the plan's order, if any has.
pub(crate) fn summaries(state: &RunState) -> Option<String> {
    let mut lines = Vec::new();
    for item in state.items() {
        if let ItemStanding::Settled(record) = &item.standing
            && let ItemEnd::Landed { summary, .. } = &record.end
        {
            lines.push(format!("{}: {}", record.step, summary.trim().trim_end_matches('.')));
        }
    }
    if lines.is_empty() { None } else { Some(lines.join(". ") + ".") }
}

/// A report on a child, as a line of the log.
pub(crate) fn report(ChildReport { run, authors, outcome, .. }: &ChildReport) -> String {
    let mut text = match outcome {
        Some(outcome) => format!("the child {run} has ended {outcome}"),
        None => format!("the child {run} is live"),
    };
    if !authors.is_empty() {
        text.push_str(&format!("; its authors are {}", phrase::joined(authors, ", ")));
    }
    text
}

/// The disclosures of this kind that the landed items bring with their work. Items that disclose
/// the same share a line.
pub(crate) fn disclosures(state: &RunState, kind: DisclosureKind) -> Vec<String> {
    let mut items_by_detail: BTreeMap<&str, Vec<&StepId>> = BTreeMap::new();
    for record in state.ledger().item_records().values().filter(|record| record.has_landed()) {
        for one in record.disclosures.iter().filter(|one| one.kind == kind.as_str()) {
            items_by_detail.entry(&one.detail).or_default().push(&record.step);
        }
    }
    let mut lines = Vec::new();
    for (detail, items) in items_by_detail {
        let noun = if items.len() == 1 { "item" } else { "items" };
        let names = phrase::some_of(items.iter().map(|id| format!("`{id}`")));
        lines.push(format!("In the {noun} {names}: {detail}"));
    }
    lines
}

/// A section that accounts for each item, with its run, its cost and its disclosures.
pub fn write_items(page: &mut Markdown, state: &RunState) {
    let items = state.items();
    if items.is_empty() {
        return;
    }
    page.heading(2, "Items");
    if let Some(worktree) = state.worktree() {
        page.paragraph(&format!("Those that landed went to the branch `{}`.", worktree.branch));
    }
    page.start_list();
    for item in items {
        let words = standing(&item.standing, item.run.is_some());
        page.item(0, &format!("`{}` {words}", item.step.id));
        let Some(run) = &item.run else { continue };
        let spent = state.ledger().report_on(run).and_then(|it| spending::totals(&it.spent));
        page.item(1, &format!("Run `{run}`{}", phrase::after_colon(spent)));
        if let ItemStanding::Settled(record) = &item.standing {
            if let ItemEnd::Landed { summary, .. } = &record.end {
                page.item(1, &format!("Its executor's own summary: {summary}"));
            }
            for one in &record.disclosures {
                let kind = DisclosureKind::ALL.iter().find(|kind| kind.as_str() == one.kind);
                let title = kind.map_or(one.kind.as_str(), |kind| kind.title());
                page.item(1, &format!("{title}: {}", one.detail));
            }
        }
    }
}
