//! What the checks showed of the tests: at the start, and against the start.

use countersign_contract::{CheckName, ExceptionKind, Revision};
use countersign_machine::{
    Baseline, CheckComparison, CheckOutcome, Entry, Exception, OnOldCode, RunState, Sample,
    TestCounts, TestReport,
};

use super::found_by;
use crate::phrase::{self, count};
use crate::room::Room;
use crate::safe::plain;

/// "12 tests passed, 1 failed, 2 skipped".
pub fn counts(counts: TestCounts) -> String {
    let mut parts = vec![format!("{} passed", count(counts.passed, "test", "tests"))];
    for (number, what) in [(counts.failed, "failed"), (counts.skipped, "skipped")] {
        if number > 0 {
            parts.push(format!("{number} {what}"));
        }
    }
    if counts.broken > 0 {
        parts.push(format!("{} did not run", count(counts.broken, "file", "files")));
    }
    parts.join(", ")
}

/// How a check ended on the starting files: "failed (11 tests passed, 1 failed)".
pub(crate) fn baseline(baseline: &Baseline) -> String {
    let ending = match baseline.outcome {
        CheckOutcome::Passed if baseline.failing.is_empty() => "passed",
        CheckOutcome::Passed | CheckOutcome::Failed => "failed",
        CheckOutcome::TimedOut => "timed out",
        CheckOutcome::CannotStart => "could not start",
    };
    match baseline.counts {
        Some(tests) => format!("{ending} ({})", counts(tests)),
        None => ending.to_owned(),
    }
}

/// The last line that a check printed, if it could not start on the starting files.
pub(crate) fn why_it_did_not_start(baseline: &Baseline) -> Option<String> {
    if baseline.outcome != CheckOutcome::CannotStart {
        return None;
    }
    let output = tail(&baseline.excerpt);
    Some(output.lines().last()?.trim_end_matches('.').to_owned())
}

/// The last few lines of a check's output, which is where a runner sums up.
pub(crate) fn tail(output: &str) -> String {
    const LINES: usize = 6;
    const BYTES: usize = 480;
    let output = plain(output);
    let written = output.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let mut lines: Vec<&str> = written.rev().take(LINES).collect();
    lines.reverse();
    let text = lines.join("\n");
    match text.len().checked_sub(BYTES) {
        None | Some(0) => text,
        Some(excess) => format!("…{}", &text[text.ceil_char_boundary(excess)..]),
    }
}

/// The run's tests in a line for each fact: the baselines, and how the work compares with them.
pub fn account(state: &RunState) -> Vec<String> {
    let ledger = state.ledger();
    let mut lines = Vec::new();
    for (name, taken) in ledger.baselines() {
        let mut line = format!("On the starting files, `{name}` {}", baseline(taken));
        if !taken.failing.is_empty() {
            line = format!("{line}: {}", first_few(&taken.failing));
        } else if let Some(why) = why_it_did_not_start(taken) {
            line = format!("{line}: {why}");
        }
        lines.push(line + ".");
    }
    let report = ledger.test_report();
    if let Some(report) = report {
        let exceptions = state.exceptions();
        let found: Vec<&Exception> = exceptions.iter().map(|status| &*status.found).collect();
        lines.extend(comparison(report, &found));
    }
    let has_exam = ledger.exam().is_some_and(|exam| !exam.files.is_empty());
    if has_exam && report.is_none_or(|report| report.exam.is_none()) {
        lines.push("The exam has not run on the work as it is.".to_owned());
    }
    lines
}

/// The [`comparison`] of a `report` that the change `revision` recorded.
pub(crate) fn comparison_at(
    report: &TestReport,
    history: &[Entry],
    revision: Revision,
) -> Vec<String> {
    let mut found = Vec::new();
    if report.checks.values().any(|check| check.replayed) {
        found.extend(found_by(history, revision));
    }
    comparison(report, &found)
}

/// How the work at a gate compares with the start, in a line for each fact. `found` is the
/// exceptions that the same gate found.
pub(crate) fn comparison(report: &TestReport, found: &[&Exception]) -> Vec<String> {
    let mut lines = Vec::new();
    if !report.changed_tests.is_empty() {
        let files = first_few(&report.changed_tests);
        lines.push(format!("Tests or their set-up changed: {files}."));
    } else if !report.checks.is_empty() {
        lines.push("No test changed, and no test set-up.".to_owned());
    }
    for (name, check) in &report.checks {
        lines.extend(of_check(name, check, found));
    }
    match report.exam {
        None => {}
        Some(tests) if tests == TestCounts::default() => lines.push(
            "The exam ran with no test results, so the exit status alone judged it.".to_owned(),
        ),
        Some(tests) => lines.push(format!("In the exam, {}.", counts(tests))),
    }
    lines
}

fn of_check(name: &CheckName, check: &CheckComparison, found: &[&Exception]) -> Vec<String> {
    let mut lines = Vec::new();
    if !check.failing.is_empty() {
        lines.push(format!("New failures in `{name}`: {}.", first_few(&check.failing)));
    }
    if !check.fixed.is_empty() {
        let fixed = first_few(&check.fixed);
        lines.push(format!("Failing at the start, and passing now: {fixed}."));
    }
    if check.replayed {
        let is_against = |one: &&&Exception| {
            one.kind == ExceptionKind::TestChanged && one.check.as_ref() == Some(name)
        };
        let ids = found.iter().filter(is_against).map(|one| format!("`{}`", one.id));
        let outcome = match phrase::joined(ids, ", ") {
            none if none.is_empty() => "whatever passed at the start still does".to_owned(),
            ids => format!("not all of them pass (see {ids})"),
        };
        lines.push(format!("`{name}` was replayed with the tests as they were: {outcome}."));
    }
    if !check.added.is_empty() {
        let number = count(check.added.len(), "new test", "new tests");
        lines.push(format!("`{name}` has {number}: {}.", first_few(&check.added)));
    }
    if let Some(old_code) = &check.on_old_code {
        lines.push(on_old_code(name, old_code, check.added.len()));
    }
    lines
}

fn on_old_code(name: &CheckName, old_code: &OnOldCode, added: usize) -> String {
    match old_code {
        OnOldCode::Unknown { reason } => format!(
            "Whether the new tests fail on the starting code is not known: {}.",
            reason.trim_end_matches('.')
        ),
        OnOldCode::Counted { by_assertion: 0, by_error: 0, .. } => {
            "No new test fails on the starting code, so none shows the change.".to_owned()
        }
        // No new test fails there, so what does is a starting test in its new form.
        OnOldCode::Counted { not_failing, .. } if *not_failing == added => {
            format!("With the changes to its existing tests, `{name}` fails on the starting code.")
        }
        OnOldCode::Counted { by_assertion, by_error, not_failing } => format!(
            "New tests that fail on the starting code: {} of {} ({by_assertion} by assertion, {by_error} by error).",
            by_assertion + by_error,
            by_assertion + by_error + not_failing,
        ),
    }
}

/// The first few of `sample`, and how many more there are.
fn first_few(sample: &Sample) -> String {
    const MOST_NAMED: usize = 5;
    let named = sample.first.iter().take(MOST_NAMED);
    let first: Vec<String> = named.map(|line| Room(300).text(line).into_owned()).collect();
    Sample { more: sample.len() - first.len(), first }.joined()
}
