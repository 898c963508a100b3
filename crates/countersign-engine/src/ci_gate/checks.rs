//! The checks that the gate runs itself, judged with the exceptions that the runs were granted.

use std::sync::Arc;

use countersign_contract::ExceptionKind;
use countersign_machine::{CheckOutcome, Exception};
use countersign_text::judging;

use super::GateReport;
use crate::checks::for_the_record;
use crate::{CheckResult, Checkup, NeededException};

/// What is wrong with `checkup`, a line for each.
pub(super) fn faults(checkup: &Checkup, grants: &[Arc<Exception>]) -> Vec<String> {
    let mut faults = Vec::new();
    for check in &checkup.checks {
        let failed_on_the_base = checkup.exceptions.iter().any(|needed| {
            needed.kind == ExceptionKind::StillFailing && needed.check.as_ref() == Some(&check.name)
        });
        for finding in &check.failing {
            let what = NeededException::name_of(&finding.subject, &check.name);
            faults.push(format!("`{what}` fails. {}", finding.message).trim_end().to_owned());
        }
        let has_passed = check.now.outcome == CheckOutcome::Passed;
        if !has_passed && check.failing.is_empty() && !failed_on_the_base {
            faults.push(format!("the check `{}` {}", check.name, ending(check)));
        }
    }
    // What is about files alone was ruled on in the runs that account for those files.
    for needed in checkup.exceptions.iter().filter(|needed| needed.check.is_some()) {
        if !grants.iter().any(|grant| covers(grant, needed)) {
            faults.push(format!("{}, and no run was granted that", needed.detail));
        }
    }
    faults
}

/// A run has one exception for each test or, where they are many, for each file or the whole check.
fn covers(grant: &Exception, needed: &NeededException) -> bool {
    let Some(check) = &needed.check else { return false };
    let is_about_it = grant.about == needed.about
        || Some(&grant.about) == needed.file.as_ref()
        || grant.about == format!("the check `{check}`");
    grant.kind == needed.kind && grant.check == needed.check && is_about_it
}

fn ending(check: &CheckResult) -> &'static str {
    match check.now.outcome {
        CheckOutcome::Passed => "passed",
        CheckOutcome::Failed => "failed",
        CheckOutcome::TimedOut => "timed out",
        CheckOutcome::CannotStart => "could not start",
    }
}

impl GateReport {
    /// A line for each check that the gate ran.
    pub fn checks_in_words(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for check in self.checkup.iter().flat_map(|checkup| &checkup.checks) {
            let command = check.command.as_deref().unwrap_or("code");
            let mut line = format!("{}: `{command}` {}", check.name, ending(check));
            if let Some(tests) = check.now.tests {
                line = format!("{line} ({})", judging::counts(for_the_record(tests)));
            }
            lines.push(line);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use ExceptionKind::{StillFailing, TestChanged};

    use super::*;
    use crate::{OneRun, Terms};

    /// The exception that the test `a.py::one` of `check` would need.
    fn needed(kind: ExceptionKind, check: &str) -> NeededException {
        NeededException {
            kind,
            check: Some(check.into()),
            about: "a.py::one".into(),
            file: Some("a.py".into()),
            detail: "It needs an exception".into(),
            message: String::new(),
            changes: Vec::new(),
        }
    }

    fn grant(kind: ExceptionKind, check: &str, about: &str) -> Arc<Exception> {
        Arc::new(Exception { check: Some(check.into()), ..Exception::new(kind, about, "") })
    }

    /// The check `tests` has ended so, and no test fails anew.
    fn checkup(outcome: CheckOutcome, needed: NeededException) -> Checkup {
        let check = CheckResult {
            name: "tests".into(),
            command: None,
            now: OneRun { outcome, exit_status: None, millis: 0, tests: None, output: "".into() },
            baseline: None,
            replay: None,
            failing: Vec::new(),
            fixed: Vec::new(),
            added: Vec::new(),
            old_code: None,
        };
        let (checks, exceptions) = (vec![check], vec![needed]);
        Checkup { passed: false, terms: Terms::Base, base: None, checks, exceptions }
    }

    #[test]
    fn a_grant_counts_for_its_own_kind_check_and_tests_alone() {
        let checkup = checkup(CheckOutcome::Passed, needed(TestChanged, "tests"));
        for about in ["a.py::one", "a.py", "the check `tests`"] {
            assert_eq!(faults(&checkup, &[grant(TestChanged, "tests", about)]), [""; 0]);
        }
        for other in [
            grant(TestChanged, "tests", "a.py::two"),
            grant(TestChanged, "slow", "a.py::one"),
            grant(StillFailing, "tests", "a.py::one"),
        ] {
            let expected = ["It needs an exception, and no run was granted that"];
            assert_eq!(faults(&checkup, &[other]), expected);
        }
    }

    #[test]
    fn only_its_own_old_failure_excuses_a_check_that_does_not_pass() {
        let faults_with = |kind, check| {
            let checkup = checkup(CheckOutcome::Failed, needed(kind, check));
            faults(&checkup, &[grant(kind, check, "a.py")])
        };
        assert_eq!(faults_with(StillFailing, "tests"), [""; 0]);
        assert_eq!(faults_with(StillFailing, "slow"), ["the check `tests` failed"]);
        assert_eq!(faults_with(TestChanged, "tests"), ["the check `tests` failed"]);
    }
}
