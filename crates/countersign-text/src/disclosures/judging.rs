//! What a reader must know of how far the tests vouch for a run.

use countersign_contract::RowResult;
use countersign_machine::{CheckOutcome, ExceptionState, OnOldCode, RunState};
use countersign_suite::is_linter;

use crate::{judging, phrase};

pub(super) fn granted_exceptions(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for status in judging::exceptions(state) {
        if status.state == ExceptionState::Granted {
            lines.push(format!(
                "`{}` ({}): {}",
                status.id,
                status.kind,
                judging::exception(&status)
            ));
        }
    }
    lines
}

pub(super) fn untested_change(state: &RunState) -> Vec<String> {
    let Some(report) = state.ledger().test_report() else { return Vec::new() };
    if !report.is_untested_change() {
        return Vec::new();
    }
    let mut on_old_code = report.checks.values().filter_map(|check| check.on_old_code.as_ref());
    let detail = if on_old_code.any(|fare| matches!(fare, OnOldCode::Unknown { .. })) {
        "Code changed, and it is not known whether the new tests fail on the starting code."
    } else if report.checks.is_empty() {
        "Code changed, and no check was compared with the starting code."
    } else {
        "Code changed, and no test or check that failed on the starting code now passes."
    };
    vec![detail.to_owned()]
}

pub(super) fn no_results(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, check) in state.ledger().checks() {
        let latest = &check.latest;
        let is_a_command = latest.exit_status.is_some();
        if state.sees_the_start()
            && is_a_command
            && latest.has_no_new_failure()
            && latest.counts.is_none()
            && !is_linter(name.as_str(), &state.config().command_of(name).unwrap_or_default())
        {
            lines.push(format!("`{name}` reports no tests, so only its exit status was judged."));
        }
    }
    lines
}

pub(super) fn no_baseline(state: &RunState) -> Vec<String> {
    // A run with no work folder has no starting files, and an older record says so itself.
    if !state.sees_the_start() {
        return Vec::new();
    }
    let (ledger, mut lines) = (state.ledger(), Vec::new());
    for name in ledger.checks().keys() {
        let outcome = ledger.baselines().get(name).map(|taken| taken.outcome);
        if !state.is_compared(name) {
            lines.push(format!(
                "`{name}` has no baseline, so it would not show that a test was weakened or removed."
            ));
        } else if outcome == Some(CheckOutcome::CannotStart) {
            lines.push(format!(
                "`{name}` could not start on the starting files, so what passed there is not known."
            ));
        }
    }
    lines
}

pub(super) fn reviewer_only(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for record in state.ledger().criteria() {
        if let (Some(row), Some(review)) = (record.row(), &record.verified)
            && row.result == RowResult::Unchecked
        {
            let reviewer = phrase::who(review.by.as_ref());
            lines.push(format!(
                "The executor did not check `{}`, and {reviewer} verified it.",
                record.id
            ));
        }
    }
    lines
}

pub(super) fn no_exam(state: &RunState) -> Vec<String> {
    match state.ledger().exam() {
        Some(exam) if exam.files.is_empty() => vec![format!(
            "{} wrote no test{}",
            phrase::who(exam.by.as_ref()),
            phrase::after_colon(exam.reason.as_ref())
        )],
        _ => Vec::new(),
    }
}
