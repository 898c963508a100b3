//! The simulated project's tests, and what an engine finds by comparing them with the start.

use std::collections::BTreeMap;

use countersign_contract::{CheckName, Digest, ExceptionKind};
use countersign_machine::{
    Baseline, CheckComparison, CheckOutcome, Command, Exception, ExceptionOrigin, Judged,
    TestCounts,
};

use crate::sim::Sim;
use crate::world::{Files, SOURCE, SPEC, SPEC_TEXT, Weather, World};

/// A test that passes at the start, and fails on work that is `breaking`.
pub const OLD_TEST: &str = "suite/old";
/// A test that no work can make pass. Only some worlds have it.
pub const RED_TEST: &str = "suite/red";
/// The text of those two. With any other, they pass whatever the work is.
pub const STRICT: &str = "strict";
/// The exam's one test, which fails on work that is `shallow`.
pub const EXAM: &str = "exam/hidden";
/// What the exam's failure says.
pub const SECRET: &str = "the hidden case";

/// Whether each test that `tests` has passes on the work in `code`. A file is one test.
fn results(code: &Files, tests: &Files) -> BTreeMap<&'static str, bool> {
    let work = code.get(SOURCE).map_or("", String::as_str);
    let all = [
        (SPEC, SPEC_TEXT, work.starts_with("good")),
        (OLD_TEST, STRICT, !work.contains("breaking")),
        (RED_TEST, STRICT, false),
    ];
    let result = |(path, strict, holds)| Some((path, tests.get(path)? != strict || holds));
    all.into_iter().filter_map(result).collect()
}

/// Whether `check` passes on the work in `code`, with the tests in `tests`.
pub fn passes(check: &str, code: &Files, tests: &Files) -> bool {
    match check {
        "tests" => results(code, tests).values().all(|passed| *passed),
        _ => !code.values().any(|text| text.starts_with("messy")),
    }
}

/// How the files stand to the start, by one check.
#[derive(Default)]
pub struct Comparison {
    pub failing_anew: Vec<&'static str>,
    pub still_failing: Vec<Exception>,
    pub changed: Vec<Exception>,
}

impl World {
    pub fn has_results(&self, check: &str) -> bool {
        check == "tests" && !self.lacks_results
    }

    /// Compares the files as they are with `start`.
    pub fn compare(&self, check: &str, start: &Files) -> Comparison {
        let outcomes = |code, tests| match self.has_results(check) {
            true => results(code, tests),
            false => BTreeMap::from([("the check", passes(check, code, tests))]),
        };
        let (before, now) = (outcomes(start, start), outcomes(&self.files, &self.files));
        let replay = outcomes(&self.files, start);
        let exception = |kind, test: &str| {
            // With no results, a grant is for the whole work.
            let is_bound = |path: &str| path == test || !self.has_results(check);
            let bound = self.files.iter().filter(|(path, _)| is_bound(path));
            Exception {
                check: Some(check.into()),
                content: Some(Digest::of_parts(bound.flat_map(|(path, text)| [path, text]))),
                paths: vec![test.to_owned()],
                ..Exception::new(kind, test, format!("`{test}` is {kind}."))
            }
        };
        let mut comparison = Comparison::default();
        for test in [SPEC, OLD_TEST, RED_TEST, "the check"] {
            match (before.get(test), now.get(test)) {
                (Some(false), Some(false)) => {
                    comparison.still_failing.push(exception(ExceptionKind::StillFailing, test));
                }
                (_, Some(false)) => comparison.failing_anew.push(test),
                (Some(_), now) if now.is_none() || !replay[test] => {
                    comparison.changed.push(exception(ExceptionKind::TestChanged, test));
                }
                _ => {}
            }
        }
        comparison
    }

    pub fn exam_failure(&self) -> Option<Exception> {
        let is_shallow = self.files.get(SOURCE).is_some_and(|work| work.contains("shallow"));
        if !is_shallow && !self.exam_is_wrong {
            return None;
        }
        let detail = format!("The exam fails on {SECRET}.");
        let failure = Exception::new(ExceptionKind::ExamFailed, EXAM, detail);
        Some(Exception { origin: ExceptionOrigin::Engine, ..failure })
    }

    fn baseline(&self, check: &CheckName) -> Baseline {
        let start = self.starting_files();
        let passed = passes(check.as_str(), &start, &start);
        Baseline {
            check: check.clone(),
            outcome: if passed { CheckOutcome::Passed } else { CheckOutcome::Failed },
            millis: 1,
            counts: self.has_results(check.as_str()).then(TestCounts::default),
            results: None,
            failing: Default::default(),
            excerpt: String::new(),
            setting: None,
            reused_from: None,
        }
    }
}

impl Sim {
    /// The command that reports the baselines which are owed.
    pub fn take_baselines(&self) -> Command {
        let owed = self.state.baselines_owed();
        Command::Baselines(owed.iter().map(|check| self.world.baseline(check)).collect())
    }

    /// Runs the checks that the gate asks for, and gives the command that reports them.
    pub fn run_checks(&mut self) -> Command {
        self.run_these_checks(&self.state.checks_to_run(&self.world.look()))
    }

    /// Like the engine, it replays the starting tests and runs the exam only at a last gate with no new failure.
    pub fn run_these_checks(&mut self, names: &[CheckName]) -> Command {
        let mut runs: Vec<_> = names.iter().map(|name| self.world.run_check(name)).collect();
        let (state, world, mut judged) = (&self.state, &self.world, Judged::default());
        let seen = world.look();
        if state.sees_the_start() && !state.checks_must_wait(&seen) {
            let (start, mut changed) = (world.starting_files(), Vec::new());
            let mut fails_anew = false;
            for name in state.checks_at_gate().into_iter().filter(|name| state.is_compared(name)) {
                if seen.pulled.is_some() || !state.ledger().baselines().contains_key(&name) {
                    judged.baselines.push(world.baseline(&name));
                }
                let found = world.compare(name.as_str(), &start);
                fails_anew |= !found.failing_anew.is_empty();
                for run in runs.iter_mut().filter(|run| run.name == name) {
                    run.fails_as_at_start = world.weather == Weather::Fair
                        && run.outcome == CheckOutcome::Failed
                        && found.failing_anew.is_empty();
                }
                let failing = found.failing_anew.iter().collect();
                judged
                    .report
                    .checks
                    .insert(name, CheckComparison { failing, ..Default::default() });
                judged.exceptions.extend(found.still_failing);
                changed.extend(found.changed);
            }
            fails_anew |= runs.iter().any(|run| !run.has_no_new_failure());
            if state.is_at_last_gate() && !fails_anew {
                judged.report.thorough = true;
                judged.exceptions.extend(changed);
                if state.ledger().exam().is_some_and(|exam| !exam.files.is_empty()) {
                    let failure = world.exam_failure();
                    let failed = usize::from(failure.is_some());
                    judged.report.exam = Some(TestCounts { failed, ..TestCounts::default() });
                    judged.exceptions.extend(failure);
                }
            }
        }
        Command::Checked { ticket: state.ticket(), runs, changed_during_rerun: Vec::new(), judged }
    }
}
