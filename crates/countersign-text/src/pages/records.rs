//! Each kind of record as Markdown, for both layouts.

use std::fmt::Display;

use countersign_contract::{Actor, Contract, Digest, Revision, Step, Timestamp};
use countersign_graph::Subject;
use countersign_machine::{
    ChangeSource, CheckOutcome, Entry, Event, FileChange, HandIn, HandInSource, Place, RepairNote,
    RunState, VerdictRecord,
};

use super::Edition;
use crate::markdown::Markdown;
use crate::safe::plain;
use crate::{judging, paths, phrase};

/// "step s1, attempt 2", "the plan, version 1".
pub(super) fn attempt(place: &Place) -> String {
    let (unit, number) = match (place.subject, &place.step) {
        (Some(Subject::Plan), _) => ("version", place.plan),
        (_, Some(_)) => ("attempt", place.attempt),
        _ => ("round", place.attempt),
    };
    let subject = phrase::subject(place);
    if number == 0 { subject } else { format!("{subject}, {unit} {number}") }
}

pub(super) fn provenance(
    page: &mut Markdown,
    by: Option<&Actor>,
    at: Timestamp,
    revision: Revision,
) {
    page.paragraph(&format!("By {} at {at}, revision {revision}.", phrase::who(by)));
}

fn names(page: &mut Markdown, label: &str, names: impl IntoIterator<Item = impl Display>) {
    let names = phrase::joined(names.into_iter().map(|name| format!("`{name}`")), ", ");
    if !names.is_empty() {
        page.item(0, &format!("{label}: {names}"));
    }
}

pub(super) fn contract(page: &mut Markdown, contract: &Contract) {
    page.heading(2, "Goal");
    page.quote(contract.goal());
    page.section(
        2,
        "Criteria",
        contract.criteria().iter().map(|one| format!("`{}`: {}", one.id, one.text)),
    );
    page.section(2, "Constraints", contract.constraints());
    page.section(2, "Counts as blocked", contract.blocked_when());
    page.heading(2, "Terms");
    page.start_list();
    names(page, "Scope", contract.scope().patterns());
    names(page, "Protected", contract.protected().patterns());
    names(page, "Artifacts", contract.artifacts());
    names(page, "Checks", contract.checks());
    names(page, "Depends on", contract.depends_on());
    names(page, "Kind", contract.kind());
    names(page, "Risk", [contract.risk()]);
    names(page, "Authority", contract.authority());
    if contract.authority().is_empty() {
        page.item(0, "Authority: none");
    }
}

pub(super) fn step(page: &mut Markdown, step: &Step, standing: &str, edition: Edition) {
    page.heading(2, &format!("Step {}{standing}", step.id));
    page.quote(&step.action);
    page.start_list();
    page.item(0, &format!("Expected: {}", step.expected));
    if let Some(text) = &step.purpose {
        page.item(0, &format!("Purpose: {text}"));
    }
    if let (Some(text), Edition::First) = (&step.context, edition) {
        page.item(0, &format!("Context: {text}"));
    }
    names(page, "Covers", &step.covers);
    names(page, "Depends on", &step.depends_on);
    names(page, "Checks", &step.checks);
    names(page, "Artifacts", &step.artifacts);
    names(page, "Needs", &step.needs);
    // An item of a list is one line, which would spoil any code.
    if let (Some(text), Edition::Current) = (&step.context, edition) {
        page.heading(3, "Context");
        page.block(text);
    }
}

/// What the supplied plan says of the whole task, if anything.
pub(super) fn plan_background(page: &mut Markdown, state: &RunState) {
    if let Some(text) = &state.pins().plan_details.background {
        page.heading(2, "Background");
        page.block(text);
    }
}

pub(super) fn repair_note(page: &mut Markdown, level: usize, note: &RepairNote) {
    let fields = [
        ("Reproduced", Some(&note.reproduced)),
        ("Approach", note.approach.as_ref()),
        ("Changed outside the files", note.outside_change.as_ref()),
    ];
    let lines = fields.into_iter().filter_map(|(label, text)| Some(format!("{label}: {}", text?)));
    page.section(level, "The repair, in its author's words", lines);
}

pub(super) fn evidence(page: &mut Markdown, level: usize, hand_in: &HandIn) {
    let evidence = &hand_in.evidence;
    page.paragraph(match hand_in.source {
        HandInSource::Executor => "What follows is the executor's claim.",
        HandInSource::Child => "What follows is the claim of the executor in the child run that landed the step.",
        HandInSource::Ticked => "What follows is the claim of a tick in the supplied plan.",
        HandInSource::Carried => "What follows is the executor's earlier claim, which meets its gate again because an earlier step was reopened.",
    });
    page.quote(&evidence.summary);
    page.section(
        level,
        "Criteria",
        evidence
            .criteria
            .iter()
            .map(|row| format!("`{}`, claimed {}: {}", row.id, row.result, row.evidence)),
    );
    page.section(
        level,
        "Commands",
        evidence.commands.iter().map(|run| format!("`{}`: {}", run.command, run.result)),
    );
    page.section(level, "Observed", &evidence.behaviour);
    page.section(
        level,
        "Shown",
        evidence.shown.iter().map(|one| format!("`{}`: {}", one.item, one.evidence)),
    );
    page.section(
        level,
        "Skipped",
        evidence.skipped.iter().map(|one| format!("{}: {}", one.check, one.impact)),
    );
    page.section(level, "Limitations", &evidence.limitations);
    let requests = evidence.exceptions.iter().map(|one| format!("`{}`: {}", one.about, one.reason));
    page.section(level, "Exceptions asked for", requests);
    page.section(level, "To reproduce", &evidence.reproduce);
    let files = hand_in.digests.iter().map(|(name, digest)| (&**name, *digest));
    let inline = evidence.inline_artifacts().map(|(name, text)| (name, Digest::of(text)));
    page.section(
        level,
        "Artifacts, with the digests that the engine took",
        files.chain(inline).map(|(name, digest)| format!("`{name}`: {digest}")),
    );
    for (name, text) in evidence.inline_artifacts() {
        page.heading(level, &format!("Artifact `{name}`"));
        page.block(text);
    }
}

pub(super) fn changes(
    page: &mut Markdown,
    changes: &[FileChange],
    contract: Option<&Contract>,
    edition: Edition,
) {
    let files = changes.iter().map(|change| (change.path.as_str(), change));
    let lines = paths::lines(files, edition.bytes_for_files(), |change| {
        let is_outside = change.source.is_own()
            && contract.is_some_and(|contract| !contract.is_in_scope(&change.path));
        let scope = if is_outside { ", outside the scope" } else { "" };
        match change.source {
            ChangeSource::Executor => format!("{}{scope}", change.status()),
            other => format!("{} {}{scope}", change.status(), other.phrase()),
        }
    });
    page.section(2, "Files changed, as the engine saw", lines);
}

pub(super) fn verdict(
    page: &mut Markdown,
    level: usize,
    by: Option<&Actor>,
    record: &VerdictRecord,
) {
    let verdict = &record.verdict;
    page.lead(phrase::capital(phrase::verdict(record)), &format!("by {}.", phrase::reviewer(by)));
    page.quote(&verdict.summary);
    page.section(
        level,
        "Findings",
        verdict
            .findings
            .iter()
            .map(|one| format!("About `{}` (cause: {}): {}", one.about, one.cause, one.detail)),
    );
    page.section(level, "Notes, which block nothing", &verdict.notes);
}

/// What led to the verdict at `at`, since the work last came to its gate: checks, tests and rulings.
pub(super) fn gate(
    page: &mut Markdown,
    level: usize,
    state: &RunState,
    at: usize,
    edition: Edition,
) {
    let history = state.history();
    let visit = visit_to_gate(history, at);
    page.section(level, "Rulings", rulings(visit, history));
    let mut checks = Vec::new();
    let mut facts = Vec::new();
    for entry in visit {
        match &entry.event {
            Event::Check(check) => checks.push(check),
            Event::Judged(report) if !report.checks.is_empty() || report.exam.is_some() => {
                facts = judging::comparison_at(report, history, entry.revision);
            }
            _ => {}
        }
    }
    let lines = checks.iter().map(|check| format!("`{}` {}", check.name, phrase::check(check)));
    page.section(level, "Checks that the engine ran", lines);
    page.section(level, "The tests, against the start", facts);
    for check in checks.iter().filter(|check| !check.excerpt.trim().is_empty()) {
        if check.outcome != CheckOutcome::Passed {
            page.heading(level, &format!("Output of `{}`", check.name));
            page.block(&plain(&check.excerpt));
        } else if edition == Edition::Current && check.reused.is_none() {
            page.heading(level, &format!("End of the output of `{}`", check.name));
            page.block(&judging::tail(&check.excerpt));
        }
    }
}

/// The entries from when the work last came to its gate, up to and with the one at `at`.
fn visit_to_gate(history: &[Entry], at: usize) -> &[Entry] {
    let is_recheck = matches!(history[at].event, Event::Rechecked { .. });
    let is_before_it = |entry: &Entry| match entry.event {
        // A recheck's own review comes between its checks and its end.
        Event::Verdict(_) => !is_recheck,
        Event::Evidence(_)
        | Event::Planned(_)
        | Event::StepAccepted(_)
        | Event::Rechecking { .. } => true,
        _ => false,
    };
    let first = history[..at].iter().rposition(is_before_it).map_or(0, |before| before + 1);
    &history[first..=at]
}

fn rulings(visit: &[Entry], history: &[Entry]) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in visit {
        let given = match &entry.event {
            Event::Ruled(given) => &given[..],
            Event::Verdict(record) => &record.verdict.rulings,
            _ => continue,
        };
        for ruling in given {
            let ruling = judging::ruling(ruling, judging::found_by(history, entry.revision));
            lines.push(format!("{} {ruling}", phrase::who(entry.by.as_ref())));
        }
    }
    lines
}
