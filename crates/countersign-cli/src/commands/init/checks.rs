//! The project's checks: trying them, telling of them, and writing them down.

use std::fmt::Write as _;
use std::time::{Duration, Instant};

use countersign::detect::{self, CheckKind, Detection, SuggestedCheck, Trial};
use countersign::{StopSignal, Utf8Path};
use serde_json::json;

use super::array;
use crate::output::{line, note};

const TIME_FOR_ONE_TRIAL: Duration = Duration::from_secs(60);
/// No trial starts after this.
const TIME_FOR_ALL_TRIALS: Duration = Duration::from_secs(120);
/// Paths and tools' words come from the project, so each is cut to one line of this many characters.
const MOST_CHARS: usize = 400;
const MOST_FOUND: usize = 8;

/// Runs each linter once, and leaves out those that fail already.
pub fn try_linters(detection: &mut Detection, folder: &Utf8Path, stop: &StopSignal) {
    let start = Instant::now();
    detection.settle_linters(|check| {
        if stop.is_stopped() || start.elapsed() > TIME_FOR_ALL_TRIALS {
            return Trial::NotTried;
        }
        note(format_args!("> trying {}", line(&check.run, MOST_CHARS)));
        detect::try_check(check, folder, TIME_FOR_ONE_TRIAL, stop).unwrap_or_else(|error| {
            note(format_args!("  It could not be tried: {}", line(&error.to_string(), MOST_CHARS)));
            Trial::NotTried
        })
    });
}

/// What was found, what was written and what was left out, as indented lines.
pub fn summary(detection: &Detection) -> String {
    let mut text = String::new();
    for found in detection.found.iter().take(MOST_FOUND) {
        _ = writeln!(text, "  found {}", line(found, MOST_CHARS));
    }
    if detection.found.len() > MOST_FOUND {
        _ = writeln!(text, "  and {} more", detection.found.len() - MOST_FOUND);
    }
    for check in &detection.checks {
        _ = writeln!(text, "  check `{}`: {}", check.name, line(&check.run, MOST_CHARS));
        for warning in &check.warnings {
            _ = writeln!(text, "    ! {}", line(warning, MOST_CHARS));
        }
    }
    for left_out in &detection.left_out {
        _ = writeln!(
            text,
            "  left out {}: {}",
            line(&left_out.what, MOST_CHARS),
            line(&left_out.reason, MOST_CHARS)
        );
    }
    if detection.left_out.iter().any(|left_out| left_out.check.is_some()) {
        text.push_str(
            "  Commands that were left out are in the file. Take the # off one once it passes.\n",
        );
    }
    if detection.checks.is_empty() {
        text.push_str(
            "  No check was found. Add your test command, or only reviews will judge the work.\n",
        );
    } else if !has_tests(detection) {
        text.push_str("  No check runs tests. Add your test command, or only reviews will judge what the work does.\n");
    }
    text
}

pub fn has_tests(detection: &Detection) -> bool {
    detection.checks.iter().any(|check| check.kind == CheckKind::Tests)
}

/// The tables of `countersign.toml` for the checks, and as comments for those that were left out.
pub fn tables(detection: &Detection) -> String {
    let mut text = String::new();
    let mut offered = detection.left_out.iter().filter_map(|left_out| left_out.check.as_ref());
    if !has_tests(detection) && offered.all(|check| check.kind != CheckKind::Tests) {
        text.push_str("# [checks.tests]\n# run = \"./run-tests.sh\"\n# timeout = \"10m\"\n\n");
    }
    for check in &detection.checks {
        text += &table(check, "");
    }
    for left_out in &detection.left_out {
        if let Some(check) = &left_out.check {
            _ = writeln!(text, "# Left out, since {}.", line(&left_out.reason, MOST_CHARS));
            text += &table(check, "# ");
        }
    }
    text
}

fn table(check: &SuggestedCheck, off: &str) -> String {
    let mut text = format!("{off}[checks.{}]\n{off}run = {}\n", check.name, json!(check.run));
    if !check.outputs.is_empty() {
        _ = writeln!(text, "{off}outputs = {}", array(&check.outputs));
    }
    text + &format!("{off}timeout = \"{}m\"\n\n", check.timeout_minutes)
}
