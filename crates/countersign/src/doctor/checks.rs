//! What a check's run on the files as they are says of the check.

use super::{Diagnosis, Part};
use crate::checks::{CheckOutcome, CheckResult};

const MOST_FAILURES_NAMED: usize = 5;

pub(super) fn none_is_set() -> Diagnosis {
    Diagnosis::warning(
        Part::Configuration,
        "no check is set, so only reviews would judge the work",
        "Put your test command under [checks.tests].",
    )
}

pub(super) fn diagnose(results: &[CheckResult]) -> Vec<Diagnosis> {
    let has_results = results.iter().any(|result| result.now.tests.is_some());
    let has_named_tests = results.iter().any(is_named_for_tests);
    let diagnose = |result| {
        // A linter has no results to give, but some check of the project should.
        let should_have_results = is_named_for_tests(result) || !(has_results || has_named_tests);
        diagnose_one(result, should_have_results)
    };
    results.iter().map(diagnose).collect()
}

fn is_named_for_tests(result: &CheckResult) -> bool {
    result.name.as_str().to_lowercase().contains("test")
}

fn diagnose_one(result: &CheckResult, should_have_results: bool) -> Diagnosis {
    let (part, now) = (Part::Check(result.name.clone()), &result.now);
    let fault =
        |found: &str, mend: &str| Diagnosis::fault(part.clone(), found, mend).quoting(&now.output);
    match (now.outcome, &now.tests) {
        (CheckOutcome::CannotStart, _) => {
            fault("it cannot start", "Install what it needs, or mend its `run`.")
        }
        (CheckOutcome::TimedOut, _) => fault(
            "it did not finish in time",
            "Raise its `timeout`, and see that it neither watches for changes nor waits for input.",
        ),
        (_, Some(tests)) if tests.passed + tests.failed + tests.errors + tests.broken == 0 => {
            fault(
                "it runs no test",
                "Point its `run` at the tests, and see that they are not all skipped.",
            )
        }
        (CheckOutcome::Passed, Some(tests)) => {
            let plural = if tests.passed == 1 { "" } else { "s" };
            Diagnosis::ok(part, format!("it passes, with {} test{plural}", tests.passed))
        }
        (CheckOutcome::Passed, None) if should_have_results => Diagnosis::warning(
            part,
            "it passes, but gives no result for each test, so a test that is dropped or skipped would go unseen",
            "If it runs tests, have it write JUnit XML, and name that file in its `results`.",
        ),
        (CheckOutcome::Passed, None) => Diagnosis::ok(part, "it passes"),
        (_, Some(_)) if !result.failing.is_empty() => {
            let failures = result.failing.iter().take(MOST_FAILURES_NAMED);
            let mend =
                "Mend that first, or make it the task. Any other run needs an exception for it.";
            let details = failures.map(ToString::to_string).collect();
            Diagnosis { details, ..fault("it fails already", mend) }
        }
        _ => fault(
            "it fails already, with no results by which to tell old faults from new ones",
            "Make it pass, or take it out. Until then it holds up every run.",
        ),
    }
}
