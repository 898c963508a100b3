//! Records in a few words, the same wherever they are shown. Nothing here escapes or cuts.

use std::borrow::Cow;
use std::fmt::Display;

use countersign_budget::Counter;
use countersign_contract::{Actor, Route, Status, StepId};
use countersign_graph::Subject;
use countersign_machine::{
    ChangeSource, ChangedFile, CheckOutcome, CheckRecord, Decision, IgnoredFiles, Pins, Place,
    SetbackKind, StartNotes, Unresolved, VerdictRecord, VerdictSource,
};

use crate::paths::in_a_sentence;

/// "1 step", "3 steps".
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// The `items` as text, with `between` between them.
pub fn joined(items: impl IntoIterator<Item = impl Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// The first few of `items`, and how many more there are.
pub(crate) fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    const MOST_NAMED: usize = 5;
    let count = items.len();
    let mut parts: Vec<String> = items.take(MOST_NAMED).collect();
    if count > MOST_NAMED {
        parts.push(format!("{} more", count - MOST_NAMED));
    }
    parts.join(", ")
}

/// ": the reason", or nothing if there is none.
pub(crate) fn after_colon(reason: Option<impl Display>) -> String {
    match reason {
        Some(reason) => format!(": {reason}"),
        None => String::new(),
    }
}

/// Who did something: "coder", "ada (user)", or "the engine" for nobody.
pub fn who(by: Option<&Actor>) -> String {
    match by {
        None => "the engine".to_owned(),
        Some(user) if user.is_user() => format!("{} (user)", user.name()),
        Some(agent) => agent.name().to_string(),
    }
}

/// A reviewer, with how their independence is known.
pub fn reviewer(by: Option<&Actor>) -> String {
    match by {
        None => who(by),
        Some(by) => format!(
            "{} ({}{})",
            by.name(),
            if by.is_user() { "user, " } else { "" },
            by.independence()
        ),
    }
}

/// What a record is about: "the plan", "step s1", "the result".
pub(crate) fn subject(place: &Place) -> String {
    match (place.subject, &place.step) {
        (Some(Subject::Plan), _) => "the plan".to_owned(),
        (_, Some(step)) => format!("step {step}"),
        _ => "the result".to_owned(),
    }
}

pub(crate) fn status(status: Status) -> &'static str {
    match status {
        Status::Blocked => "blocked",
        Status::Rejected => "rejected",
        Status::InProgress => "in progress",
        Status::ReadyForVerification => "ready for verification",
        Status::PartiallyVerified => "partially verified",
        Status::Verified => "verified",
        Status::AcceptedForHandoff => "accepted",
    }
}

/// Where a verdict sent the work: "passed", "sent back for repair".
pub fn verdict(record: &VerdictRecord) -> &'static str {
    match (record.source, record.route) {
        (VerdictSource::Void, _) => "pass made void",
        (VerdictSource::Rejection, _) => "rejected",
        (_, Route::Pass) => "passed",
        (_, Route::Repair) => "sent back for repair",
        (_, Route::Evidence) => "sent back for evidence",
        (_, Route::Replan) => "sent back for a new plan",
        (_, Route::Blocked) => "found blocked",
    }
}

/// What an agent did in place of handing in work: "reported blocked".
pub fn setback(kind: SetbackKind) -> &'static str {
    match kind {
        SetbackKind::Blocked => "reported blocked",
        SetbackKind::Reassess => "asked for a reassessment",
        SetbackKind::Disputed => "disputed the verdict",
        SetbackKind::Jump => "jumped to replanning",
        SetbackKind::Failed => "gave up",
        SetbackKind::FailedAttempt => "reported a failed attempt",
        SetbackKind::Lost => "found the job lost",
    }
}

pub(crate) fn decision(decision: &Decision) -> String {
    decision_on(decision, None)
}

/// "chose `retry` on step s1: the reason".
pub(crate) fn decision_on(decision: &Decision, subject: Option<&str>) -> String {
    let subject = subject.map_or(String::new(), |subject| format!(" on {subject}"));
    let verb = if decision.relayed { "relayed the user's" } else { "chose" };
    let reason = after_colon(decision.reason.as_ref());
    format!("{verb} `{}`{subject}{reason}", decision.choice)
}

/// "passed in 1.2 s (12 tests passed)", "failed with exit status 101 in 40 ms".
pub(crate) fn check(check: &CheckRecord) -> String {
    match check.counts {
        Some(counts) => format!("{} ({})", ending_of(check), crate::judging::counts(counts)),
        None => ending_of(check),
    }
}

fn ending_of(check: &CheckRecord) -> String {
    let time = duration(check.millis);
    match (check.reused, check.outcome, check.exit_status) {
        (Some(revision), ..) if check.fails_as_at_start => {
            format!("failed as at the start, at revision {revision}, on the same inputs")
        }
        _ if check.fails_as_at_start => format!("failed as at the start, in {time}"),
        (None, CheckOutcome::Failed, Some(0)) => {
            format!("failed in {time}, though its exit status was 0")
        }
        (Some(revision), ..) => format!("passed at revision {revision}, on the same inputs"),
        (_, CheckOutcome::Passed, _) => format!("passed in {time}"),
        (_, CheckOutcome::Failed, Some(status)) => {
            format!("failed with exit status {status} in {time}")
        }
        (_, CheckOutcome::Failed, None) => format!("failed in {time}"),
        (_, CheckOutcome::TimedOut, _) => format!("timed out after {time}"),
        (_, CheckOutcome::CannotStart, _) => "could not start".to_owned(),
    }
}

/// "40 ms", "1.2 s", "3 min 5 s".
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis} ms"),
        1..60 => format!("{seconds}.{} s", millis % 1000 / 100),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How a file changed, with what a reviewer should know of it.
pub(crate) fn change(file: &ChangedFile) -> String {
    let scope = if file.out_of_scope { ", outside the scope" } else { "" };
    let protected = if file.protected { ", under a protected pattern" } else { "" };
    match file.source {
        ChangeSource::Executor => format!("{}{scope}{protected}", file.status),
        other => format!("{} {}{scope}{protected}", file.status, other.phrase()),
    }
}

/// What has happened among the ignored files, in a line for each way.
pub(crate) fn ignored_files(ignored: &IgnoredFiles) -> Vec<String> {
    let mut lines = Vec::new();
    for (what, paths) in [("Appeared", &ignored.appeared), ("Edited", &ignored.edited)] {
        if !paths.is_empty() {
            lines.push(format!("{what} among the ignored files: {}", in_a_sentence(paths)));
        }
    }
    lines
}

pub(crate) fn undone_step(step: &StepId, files: &[String]) -> String {
    format!(
        "Step `{step}` was accepted, but its change to {} has since been undone.",
        in_a_sentence(files)
    )
}

/// What a reader should know of the files that a run started from, in a line each.
pub(crate) fn start_notes(notes: &StartNotes) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(base) = &notes.base {
        lines.push(format!(
            "The run starts from the merge base with `{base}`, so what the branch had already changed is part of its work."
        ));
    }
    if let Some(run) = &notes.left_by {
        lines.push(format!(
            "The run `{run}` ended short, and changes that it left are still here. They are checked and reviewed with this run's work, by the tests as they were before them, unless a user adopts them."
        ));
    }
    if !notes.uncommitted.is_empty() {
        let more = match notes.more_uncommitted {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        lines.push(format!(
            "Uncommitted changes at the start, which are not the run's work: {}{more}",
            in_a_sentence(&notes.uncommitted)
        ));
    }
    if !notes.unmatched.is_empty() {
        let patterns = some_of(notes.unmatched.iter().map(|pattern| format!("`{pattern}`")));
        lines.push(format!("Patterns that matched no file at the start: {patterns}"));
    }
    if !notes.protected_in_plan.is_empty() {
        lines.push(format!(
            "Protected files that the supplied plan names, and that no step may change without a user's grant: {}",
            in_a_sentence(&notes.protected_in_plan)
        ));
    }
    lines
}

/// Something that a run still owes, with its kind and id.
pub fn unresolved(one: &Unresolved) -> String {
    format!("{} `{}`: {}", capital(one.kind.as_str()), one.id, one.detail)
}

/// What a counter counts, as one and as many.
pub fn budget(counter: Counter) -> (&'static str, &'static str) {
    match counter {
        Counter::PlanRounds => ("plan review round", "plan review rounds"),
        Counter::FinalRounds => ("final review round", "final review rounds"),
        Counter::Retries => ("result repair", "result repairs"),
        Counter::EvidenceRepairs => ("evidence repair", "evidence repairs"),
        Counter::Replans => ("replan", "replans"),
        Counter::Extensions => ("extension", "extensions"),
    }
}

/// `text` with its first letter in upper case.
pub fn capital(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// `text` without the path of the work folder, which differs between machines and may name a person.
pub fn relative<'a>(text: &'a str, pins: &Pins) -> Cow<'a, str> {
    let folder = match &pins.work_folder {
        // The root folder's path is in every path, so it is left alone.
        Some(folder) if folder.parent().is_some() && text.contains(folder.as_str()) => {
            folder.as_str()
        }
        _ => return text.into(),
    };
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    let (mut shorter, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(folder) {
        let end = at + folder.len();
        if !text[..at].ends_with(is_in_name) && !text[end..].starts_with(is_in_name) {
            shorter.extend([&text[copied..at], "."]);
            copied = end;
        }
    }
    (shorter + &text[copied..]).into()
}
