//! Whatever a reader must know before trusting the outcome.

use std::collections::{BTreeSet, HashMap};

use countersign_contract::{Contract, Independence, Route};
use countersign_graph::{Activity, Subject};
use countersign_machine::{
    ChangedFile, Config, Entry, Event, FileStatus, FilesVersion, ItemState, RunState, VerdictSource,
};

use crate::phrase::{self, joined};

/// One kind of thing to disclose, in text that is not yet escaped.
pub struct Disclosure {
    /// Its heading.
    pub title: &'static str,
    /// Each thing of this kind.
    pub items: Vec<String>,
}

/// The kinds that the run has any of.
pub fn disclosures(state: &RunState) -> Vec<Disclosure> {
    let ledger = state.ledger();
    let evidence = || {
        ledger
            .steps()
            .iter()
            .filter_map(|record| record.evidence.as_ref())
            .chain(ledger.final_evidence())
    };
    let files = changed_files(state);
    let files_where = |keep: fn(&ChangedFile) -> bool| {
        files
            .iter()
            .filter(|file| keep(file))
            .map(|file| format!("`{}`: {}", file.path, file.status))
            .collect()
    };
    let all: [(_, Vec<String>); 14] = [
        ("Changes to the terms", changed_terms(state)),
        (
            "Decisions at limits and blocks",
            told(state, |entry| match &entry.event {
                Event::Decision(decision) if decision.activity == Activity::Decide => {
                    Some(phrase::decision_on(decision, Some(&phrase::subject(&entry.place))))
                }
                _ => None,
            }),
        ),
        (
            "Skipped steps",
            ledger
                .steps()
                .iter()
                .filter_map(|record| {
                    Some(format!("`{}`: {}", record.step.id, record.skipped.as_ref()?))
                })
                .collect(),
        ),
        (
            "Limitations that executors declared",
            evidence()
                .flat_map(|hand_in| {
                    hand_in.evidence.limitations.iter().map(|text| {
                        format!("{}: {text}", phrase::capital(&phrase::subject(&hand_in.place)))
                    })
                })
                .collect(),
        ),
        (
            "Not checked",
            ledger
                .evidence_items()
                .iter()
                .filter_map(|(name, state)| match state {
                    ItemState::Skipped(impact) => Some(format!("{name}: {impact}")),
                    ItemState::Shown(_) => None,
                })
                .collect(),
        ),
        (
            "Evidence for this kind of work, as executors claim",
            ledger
                .evidence_items()
                .iter()
                .filter_map(|(name, state)| match state {
                    ItemState::Shown(evidence) => Some(format!("{name}: {evidence}")),
                    ItemState::Skipped(_) => None,
                })
                .collect(),
        ),
        ("Changes outside the scope", files_where(|file| file.out_of_scope)),
        (
            "New files under a protected pattern",
            files_where(|file| file.protected && file.status == FileStatus::Added),
        ),
        (
            "Checks that passed only on a rerun",
            ledger
                .checks()
                .iter()
                .filter(|(_, check)| check.passed_on_rerun)
                .map(|(name, _)| format!("`{name}` failed, then passed with nothing changed"))
                .collect(),
        ),
        ("Follow-ups by a different reviewer", changed_reviewers(state)),
        (
            "Approvals",
            told(state, |entry| match &entry.event {
                Event::Decision(decision) if decision.relayed => Some(format!(
                    "{}, so the user's part is only its claim",
                    phrase::decision(decision)
                )),
                Event::Decision(decision) if decision.activity == Activity::Approve => {
                    let subject = match entry.place.subject {
                        Some(Subject::Plan) => format!("plan {}", entry.place.plan),
                        Some(Subject::Final) => "the result".to_owned(),
                        _ => "a checkpoint".to_owned(),
                    };
                    Some(phrase::decision_on(decision, Some(&subject)))
                }
                _ => None,
            }),
        ),
        ("Work from other runs", other_runs(state)),
        (
            "Rechecks",
            state
                .history()
                .iter()
                .filter_map(|entry| match entry.event {
                    Event::Rechecked { renewed } => Some(format!(
                        "The files had changed by {}, and the evidence was {}renewed",
                        entry.at,
                        if renewed { "" } else { "not " }
                    )),
                    _ => None,
                })
                .collect(),
        ),
        (
            "Acceptance",
            ledger
                .acceptance()
                .iter()
                .map(|accepted| {
                    let reason = accepted
                        .reason
                        .as_ref()
                        .map_or(String::new(), |reason| format!(": {reason}"));
                    format!(
                        "Accepted for handoff by {} at {}{reason}",
                        phrase::reviewer(accepted.by.as_ref()),
                        accepted.at
                    )
                })
                .collect(),
        ),
    ];
    all.into_iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(title, items)| Disclosure { title, items })
        .collect()
}

/// The files that the run itself changed. What a recheck found later is not its work.
pub(super) fn changed_files(state: &RunState) -> Vec<ChangedFile> {
    let ledger = state.ledger();
    let end = state.history().iter().rfind(|entry| matches!(entry.event, Event::Ended(_)));
    let until = end.map_or(ledger.files().version(), |end| end.files.1);
    ledger
        .contract()
        .map(|contract| ledger.changed_files((FilesVersion::default(), until), contract))
        .unwrap_or_default()
}

/// The weakest grade among the passes that the run rests on, with what it means.
pub fn independence(state: &RunState) -> &'static str {
    let ledger = state.ledger();
    let of_work = ledger
        .steps()
        .iter()
        .filter_map(|record| record.review.as_ref())
        .chain(ledger.last_review());
    let since_plan = state.history().iter().filter(|entry| {
        entry.place.plan == ledger.plan_version() && entry.place.subject != Some(Subject::Step)
    });
    let others = since_plan.filter(
        |entry| matches!(&entry.event, Event::Verdict(ruling) if ruling.route == Route::Pass),
    );
    let reviewers = of_work
        .filter_map(|review| review.by.as_ref())
        .chain(others.filter_map(|entry| entry.by.as_ref()));
    match reviewers.map(|by| by.independence()).min() {
        None => "no review has passed",
        Some(Independence::Declared) => "declared (at its weakest, a reviewer only named itself)",
        Some(Independence::Launched) => {
            "launched (the engine called each reviewer itself, or had its credential)"
        }
        Some(Independence::Authenticated) => "authenticated (a credential named each reviewer)",
    }
}

/// "Who did what", for the entries that `what` has words for.
fn told<'a>(state: &'a RunState, mut what: impl FnMut(&'a Entry) -> Option<String>) -> Vec<String> {
    let lines = state
        .history()
        .iter()
        .filter_map(|entry| Some(format!("{} {}", phrase::who(entry.by.as_ref()), what(entry)?)));
    lines.collect()
}

fn changed_terms(state: &RunState) -> Vec<String> {
    let (mut contract, mut config, mut mode) = (None, &state.pins().config, None);
    told(state, |entry| match &entry.event {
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

fn contract_difference(old: &Contract, new: &Contract) -> String {
    let mut before: HashMap<_, _> = old.criteria().iter().map(|one| (&one.id, &one.text)).collect();
    let mut changes: Vec<String> =
        new.criteria()
            .iter()
            .filter_map(|one| match before.remove(&one.id) {
                None => Some(format!("added `{}`", one.id)),
                Some(text) => (*text != one.text)
                    .then(|| format!("reworded `{}`, which was \"{text}\"", one.id)),
            })
            .collect();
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
        ("agents", old.agents != new.agents),
        ("budgets", old.budgets != new.budgets),
        ("limits", old.limits != new.limits),
        ("notify", old.notify != new.notify),
    ]);
    joined(checks.map(|name| format!("changed the check `{name}`")).chain(rest), "; ")
}

fn changed_reviewers(state: &RunState) -> Vec<String> {
    let mut objectors = HashMap::new();
    told(state, |entry| {
        let (Event::Verdict(ruling), Some(by)) = (&entry.event, &entry.by) else { return None };
        let gate =
            (ruling.source == VerdictSource::Reviewer).then_some((ruling.subject, &ruling.step))?;
        let earlier = match ruling.route {
            Route::Pass => objectors.remove(&gate),
            _ => objectors.insert(gate, by.name()),
        };
        let earlier = earlier.filter(|earlier| *earlier != by.name())?;
        Some(format!(
            "judged {} ({}) after {earlier} had not passed it",
            phrase::subject(&entry.place),
            phrase::ruling(ruling)
        ))
    })
}

fn other_runs(state: &RunState) -> Vec<String> {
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
        Event::Linked(child) => {
            Some(format!("Has the child `{}`, whose outcome is its own", child.run))
        }
        _ => None,
    });
    lines.collect()
}
