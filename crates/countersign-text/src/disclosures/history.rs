//! What a reader must know of how a run went: its terms, decisions, declared gaps and reviews.

use std::collections::{BTreeSet, HashMap, HashSet};

use countersign_contract::{Contract, Route};
use countersign_graph::{Activity, Flow, Subject};
use countersign_machine::{Config, Entry, Event, ItemState, RecordFormat, RunState, VerdictSource};
use serde_json::{Value, json};

use crate::phrase::{self, joined};

pub(super) fn older_format(state: &RunState) -> Vec<String> {
    if state.starting_format() != RecordFormat::FIRST {
        return Vec::new();
    }
    let detail = "The run started under release 0.1.0, which kept no contents of files and ran no baseline of the checks. Its diffs may lack the old side, and its checks were not compared with the start.";
    vec![detail.to_owned()]
}

/// The name is enough to go by, since no run starts with another flow under a built-in one's.
pub(super) fn custom_flow(state: &RunState) -> Vec<String> {
    let name = state.flow().name();
    if Flow::BUILT_IN.contains(&name) {
        return Vec::new();
    }
    vec![format!(
        "The flow `{name}` is not built in. Whoever wrote it chose its gates, and what its reviewers are told."
    )]
}

pub(super) fn decisions(state: &RunState) -> Vec<String> {
    who_did_what(state, |entry| match &entry.event {
        Event::Decision(decision) if decision.activity == Activity::Decide => {
            Some(phrase::decision_on(decision, Some(&phrase::subject(&entry.place))))
        }
        _ => None,
    })
}

pub(super) fn skipped_steps(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for record in state.ledger().steps() {
        if let Some(reason) = &record.skipped {
            lines.push(format!("`{}`: {reason}", record.step.id));
        }
    }
    lines
}

pub(super) fn limitations(state: &RunState) -> Vec<String> {
    let ledger = state.ledger();
    let of_steps = ledger.steps().iter().filter_map(|record| record.evidence.as_ref());
    let mut lines = Vec::new();
    for hand_in in of_steps.chain(ledger.final_evidence()) {
        for limitation in &hand_in.evidence.limitations {
            let subject = phrase::capital(&phrase::subject(&hand_in.place));
            lines.push(format!("{subject}: {limitation}"));
        }
    }
    lines
}

pub(super) fn skipped_items(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, item) in state.ledger().evidence_items().iter() {
        if let ItemState::Skipped(impact) = item {
            lines.push(format!("{name}: {impact}"));
        }
    }
    lines
}

pub(super) fn shown_items(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, item) in state.ledger().evidence_items().iter() {
        if let ItemState::Shown(evidence) = item {
            lines.push(format!("{name}: {evidence}"));
        }
    }
    lines
}

pub(super) fn passed_on_rerun(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, check) in state.ledger().checks().iter() {
        if check.passed_on_rerun {
            lines.push(format!("`{name}` failed, then passed with nothing changed"));
        }
    }
    lines
}

pub(super) fn approvals(state: &RunState) -> Vec<String> {
    who_did_what(state, |entry| match &entry.event {
        Event::Decision(decision) if decision.relayed => {
            Some(format!("{}, so the user's part is only its claim", phrase::decision(decision)))
        }
        Event::Decision(decision) if decision.activity == Activity::Approve => {
            let subject = match entry.place.subject {
                Some(Subject::Plan) => format!("plan {}", entry.place.plan),
                Some(Subject::Final) => "the result".to_owned(),
                _ => "a checkpoint".to_owned(),
            };
            Some(phrase::decision_on(decision, Some(&subject)))
        }
        _ => None,
    })
}

pub(super) fn refused_recheck(state: &RunState) -> Vec<String> {
    let Some(refusal) = state.ledger().refused_recheck() else { return Vec::new() };
    let by = refusal.by.as_ref().map_or("the engine", |actor| actor.name().as_str());
    let opening = format!("The files changed after the end, and {by} found");
    let verdict = &refusal.verdict;
    if verdict.findings.is_empty() {
        return vec![format!("{opening}: {}", verdict.summary)];
    }
    let findings = verdict.findings.iter();
    findings.map(|one| format!("{opening}, about `{}`: {}", one.about, one.detail)).collect()
}

pub(super) fn rechecks(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in state.history() {
        if let Event::Rechecked { renewed } = entry.event {
            let result = if renewed { "renewed" } else { "not renewed" };
            lines.push(format!(
                "The files had changed by {}, and the evidence was {result}",
                entry.at
            ));
        }
    }
    lines
}

pub(super) fn acceptance(state: &RunState) -> Vec<String> {
    let Some(accepted) = state.ledger().acceptance() else { return Vec::new() };
    let by = phrase::reviewer(accepted.by.as_ref());
    let reason = phrase::after_colon(accepted.reason.as_ref());
    vec![format!("Accepted for handoff by {by} at {}{reason}", accepted.at)]
}

/// A line for each entry that `action` has words for, beginning with who did it.
fn who_did_what<'a>(
    state: &'a RunState,
    mut action: impl FnMut(&'a Entry) -> Option<String>,
) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in state.history() {
        if let Some(action) = action(entry) {
            lines.push(format!("{} {action}", phrase::who(entry.by.as_ref())));
        }
    }
    lines
}

pub(super) fn changed_terms(state: &RunState) -> Vec<String> {
    // The terms so far. The first contract and the first mode change nothing, so they give no line.
    let mut contract = None;
    let mut config = &state.pins().config;
    let mut mode = None;
    who_did_what(state, |entry| match &entry.event {
        Event::Contract { contract: new, reason } => {
            let old = contract.replace(new)?;
            Some(format!(
                "amended the contract ({}): {}",
                contract_difference(old, new),
                reason.as_deref().unwrap_or_default()
            ))
        }
        Event::Repinned { config: new, reason } => {
            let old = std::mem::replace(&mut config, new);
            Some(format!(
                "pinned the configuration again ({}): {reason}",
                config_difference(old, new)
            ))
        }
        Event::Mode(new) => {
            mode.replace(new).map(|old| format!("changed the mode from {old} to {new}"))
        }
        _ => None,
    })
}

fn differing<const N: usize>(fields: [(&str, bool); N]) -> impl Iterator<Item = String> {
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| format!("changed `{name}`"))
}

/// What an amendment changed, and each item that it took out of a list. A list is replaced whole,
/// so a user can drop one without meaning to.
pub(crate) fn amendment(old: &Contract, new: &Contract) -> String {
    let mut text = contract_difference(old, new);
    let (old, new) = (json!(old), json!(new));
    for field in [
        "constraints",
        "scope",
        "artifacts",
        "checks",
        "protected",
        "authority",
        "blocked_when",
        "depends_on",
    ] {
        let kept: HashSet<&Value> = new[field].as_array().into_iter().flatten().collect();
        for item in old[field].as_array().into_iter().flatten() {
            if !kept.contains(item) {
                text.push_str(&format!("; removed {item} from `{field}`"));
            }
        }
    }
    text
}

fn contract_difference(old: &Contract, new: &Contract) -> String {
    let mut before: HashMap<_, _> = old.criteria().iter().map(|one| (&one.id, &one.text)).collect();
    let mut changes = Vec::new();
    for criterion in new.criteria() {
        let id = &criterion.id;
        match before.remove(id) {
            None => changes.push(format!("added `{id}`")),
            Some(text) if *text != criterion.text => {
                changes.push(format!("reworded `{id}`, which was \"{text}\""))
            }
            Some(_) => {}
        }
    }
    let removed = old.criteria().iter().filter(|one| before.contains_key(&one.id));
    changes.extend(removed.map(|one| format!("removed `{}`, which was \"{}\"", one.id, one.text)));
    changes.extend(differing([
        ("goal", old.goal() != new.goal()),
        ("constraints", old.constraints() != new.constraints()),
        ("scope", old.scope() != new.scope()),
        ("artifacts", old.artifacts() != new.artifacts()),
        ("checks", old.checks() != new.checks()),
        ("protected", old.protected() != new.protected()),
        ("authority", old.authority() != new.authority()),
        ("blocked_when", old.blocked_when() != new.blocked_when()),
        ("depends_on", old.depends_on() != new.depends_on()),
        ("risk", old.risk() != new.risk()),
        ("kind", old.kind() != new.kind()),
    ]));
    if changes.is_empty() { "reordered the criteria".to_owned() } else { changes.join("; ") }
}

fn config_difference(old: &Config, new: &Config) -> String {
    let names: BTreeSet<_> = old.checks.keys().chain(new.checks.keys()).collect();
    let checks = names.into_iter().filter(|name| old.checks.get(*name) != new.checks.get(*name));
    let rest = differing([
        ("mode", old.mode != new.mode),
        ("protected", old.protected != new.protected),
        ("authority", old.authority != new.authority),
        ("ignore", old.ignore != new.ignore),
        ("tests", old.tests != new.tests),
        ("exceptions", old.exceptions != new.exceptions),
        ("agents", old.agents != new.agents),
        ("spend", old.spend != new.spend),
        ("worktree", old.worktree != new.worktree),
        ("budgets", old.budgets != new.budgets),
        ("limits", old.limits != new.limits),
        ("notify", old.notify != new.notify),
    ]);
    let mut changes: Vec<String> =
        checks.map(|name| format!("changed the check `{name}`")).chain(rest).collect();
    if old.agents.examiner.is_none() && new.agents.examiner.is_some() {
        changes.push("named an examiner, which only a new run calls".to_owned());
    }
    changes.join("; ")
}

/// Verdicts given by someone other than the reviewer who last refused to pass the same gate.
pub(super) fn changed_reviewers(state: &RunState) -> Vec<String> {
    let mut objectors = HashMap::new();
    who_did_what(state, |entry| {
        let (Event::Verdict(record), Some(by)) = (&entry.event, &entry.by) else { return None };
        if record.source != VerdictSource::Reviewer {
            return None;
        }
        let gate = (record.subject, &record.step);
        let earlier = match record.route {
            Route::Pass => objectors.remove(&gate),
            _ => objectors.insert(gate, by.name()),
        }?;
        if earlier == by.name() {
            return None;
        }
        Some(format!(
            "judged {} ({}) after {earlier} had not passed it",
            phrase::subject(&entry.place),
            phrase::verdict(record)
        ))
    })
}

pub(super) fn other_runs(state: &RunState) -> Vec<String> {
    let lines = state.history().iter().filter_map(|entry| match &entry.event {
        Event::Inherited(inheritance) if inheritance.steps.is_empty() => {
            Some(format!("Continues `{}`, which had no accepted step", inheritance.from))
        }
        Event::Inherited(inheritance) => {
            let steps = joined(
                inheritance.steps.iter().map(|inherited| format!("`{}`", inherited.step.id)),
                ", ",
            );
            Some(format!(
                "Continues `{}`, and inherits its accepted steps {steps}",
                inheritance.from
            ))
        }
        Event::Handover(handover) => {
            Some(format!("Builds on `{}`: {}", handover.run, handover.goal))
        }
        Event::Linked(child) if child.item.is_none() => {
            Some(format!("Has the child `{}`, whose outcome is its own", child.run))
        }
        _ => None,
    });
    lines.collect()
}
