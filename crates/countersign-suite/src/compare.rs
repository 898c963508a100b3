//! What became of the starting tests.

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::matching::{Likeness, pair};
use crate::{Outcome, Reading, Results, Test, TestId};

/// One run of a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckRun {
    /// Whether the command exited with 0 in time.
    pub exited_ok: bool,
    /// What it said about its tests.
    pub reading: Reading,
}

impl CheckRun {
    /// Whether the run passed, taken by itself.
    pub fn passed(&self) -> bool {
        match &self.reading {
            Reading::Absent => self.exited_ok,
            Reading::Unreadable { .. } => false,
            Reading::Results(results) => self.exited_ok && !results.has_failure(),
        }
    }

    fn tests(&self) -> Vec<Test<'_>> {
        self.reading.results().into_iter().flat_map(Results::tests).collect()
    }

    /// Whether the run failed before it could say how the tests of `suite` fare.
    fn failed_before(&self, suite: &str) -> bool {
        match self.reading.results() {
            Some(results) => results.build_failure.is_some() || results.is_broken(suite),
            None => !self.passed(),
        }
    }

    /// Everything that fails, taken by itself. The exit status counts only when nothing else explains it.
    fn failures(&self) -> Vec<Finding> {
        let mut failures = Vec::new();
        match &self.reading {
            Reading::Absent => {}
            Reading::Unreadable { reason } => {
                failures.push(Finding::new(Subject::Check, Problem::Unreadable, reason));
            }
            Reading::Results(results) => {
                if let Some(message) = results.build_failure() {
                    failures.push(Finding::new(Subject::Check, Problem::Broken, message));
                }
                for (suite, message) in results.broken() {
                    failures.push(Finding::new(
                        Subject::Suite(suite.into()),
                        Problem::Broken,
                        message,
                    ));
                }
                let failed = results.tests().filter(|test| test.outcome.is_failure());
                failures.extend(failed.map(|test| Finding::of_test(&test)));
            }
        }
        if failures.is_empty() && !self.exited_ok {
            failures.push(Finding::new(Subject::Check, Problem::ExitStatus, ""));
        }
        failures
    }
}

/// What a finding is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The check as a whole.
    Check,
    /// A file or a package of tests.
    Suite(String),
    /// One test.
    Test(TestId),
}

/// What is wrong with a [`Subject`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Problem {
    /// An assertion fails.
    Fails,
    /// It fails in another way.
    Errors,
    /// It no longer runs.
    Missing,
    /// It is now skipped, or expected to fail.
    Skipped,
    /// It cannot be collected, compiled or run to its end.
    Broken,
    /// There are no results, though the baseline had them.
    NoReport,
    /// The results cannot be believed.
    Unreadable,
    /// The command fails, and no test's result says why.
    ExitStatus,
}

/// One thing that is wrong. It displays as a sentence without its full stop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// What it is about.
    pub subject: Subject,
    /// What is wrong.
    pub problem: Problem,
    /// The runner's words. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Finding {
    fn new(subject: Subject, problem: Problem, message: &str) -> Self {
        Self { subject, problem, message: message.to_owned() }
    }

    /// The finding for a test that did not pass.
    fn of_test(test: &Test) -> Self {
        let problem = match test.outcome {
            Outcome::Failed => Problem::Fails,
            Outcome::Error => Problem::Errors,
            _ => Problem::Skipped,
        };
        Self::new(Subject::Test(test.id()), problem, test.message)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Check => f.write_str("the check")?,
            Subject::Suite(suite) => f.write_str(suite)?,
            Subject::Test(id) => id.fmt(f)?,
        }
        f.write_str(match self.problem {
            Problem::Fails => " fails",
            Problem::Errors => " ends in an error",
            Problem::Missing => " no longer runs",
            Problem::Skipped => " is now skipped or expected to fail",
            Problem::Broken => " cannot be built or run",
            Problem::NoReport => " reports no test results, though it did at the start",
            Problem::Unreadable => " has no readable results",
            Problem::ExitStatus => " exits with a failure",
        })?;
        if !self.message.is_empty() {
            write!(f, ": {}", self.message)?;
        }
        Ok(())
    }
}

/// The runs of one check that are to be compared.
#[derive(Debug, Clone, Copy)]
pub struct Runs<'a> {
    baseline: &'a CheckRun,
    now: &'a CheckRun,
    replay: Option<&'a CheckRun>,
    judges_exit_status: bool,
    control: Option<&'a CheckRun>,
}

/// What [`Runs::compare`] found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Comparison {
    /// What fails on the files as they now are, and did not at the start.
    pub failing: Vec<Finding>,
    /// What failed at the start, and still does on the files as they now are.
    pub still_failing: Vec<Finding>,
    /// Starting tests that do not pass in their starting form or no longer run, beyond those above.
    pub changed: Vec<Finding>,
    /// What went wrong in the replay, but also does in an unedited copy. The copy is at fault, and so
    /// nothing is known of these tests in their starting form.
    pub unjudged: Vec<Finding>,
    /// What failed at the start, and now passes in its starting form.
    pub fixed: Vec<Subject>,
    /// Tests that are new. One that only moved is not.
    pub added: Vec<TestId>,
}

impl Comparison {
    /// Whether the check passes, and every starting test is known to pass in its starting form.
    pub fn is_clean(&self) -> bool {
        [&self.failing, &self.still_failing, &self.changed, &self.unjudged]
            .iter()
            .all(|findings| findings.is_empty())
    }
}

impl<'a> Runs<'a> {
    /// A run on the starting files, and one on the files as they now are.
    pub fn new(baseline: &'a CheckRun, now: &'a CheckRun) -> Self {
        Self { baseline, now, replay: None, judges_exit_status: true, control: None }
    }

    /// Adds the run in a scratch copy with the edits of a [`Replay`](crate::Replay), and that replay's
    /// [`judges_exit_status`](crate::Replay::judges_exit_status).
    pub fn replay(self, run: &'a CheckRun, judges_exit_status: bool) -> Self {
        Self { replay: Some(run), judges_exit_status, ..self }
    }

    /// Adds a run in a scratch copy with no edits, which tells a copy that cannot run from a test that
    /// fails. It is only worth its time when a replay has left something in [`Comparison::changed`].
    pub fn control(self, run: &'a CheckRun) -> Self {
        Self { control: Some(run), ..self }
    }

    /// Compares the runs, in time that is linear in the number of tests.
    pub fn compare(&self) -> Comparison {
        let mut comparison = Comparison::default();
        self.judge_now(&mut comparison);
        if self.now.reading.results().is_none() && !comparison.is_clean() {
            return comparison;
        }

        let judged = self.replay.unwrap_or(self.now);
        let mut changed = shortfalls(self.baseline, judged);
        let never_had_tests = judged.tests().is_empty() && !self.baseline.exited_ok;
        if judged.reading.results().is_some() && (!self.judges_exit_status || never_had_tests) {
            changed.retain(|finding| finding.problem != Problem::ExitStatus);
        }
        // A check that is excused for one problem is not excused for another.
        let key = |finding: &Finding| match &finding.subject {
            Subject::Check => (Subject::Check, Some(finding.problem)),
            subject => (subject.clone(), None),
        };
        let mut known: HashSet<_> =
            comparison.failing.iter().chain(&comparison.still_failing).map(key).collect();
        // A failing test that has moved is reported once, where it now is.
        let (replayed, now) = (judged.tests(), self.now.tests());
        for (test, partner) in replayed.iter().zip(pair(&replayed, &now, Likeness::ANY)) {
            if test.outcome.is_failure() && partner.is_some_and(|it| now[it].outcome.is_failure()) {
                known.insert((Subject::Test(test.id()), None));
            }
        }
        changed.retain(|finding| known.insert(key(finding)));

        let faults = self.control.map(|control| shortfalls(self.now, control)).unwrap_or_default();
        let faults = self.faults_of_the_copy(faults);
        (comparison.unjudged, comparison.changed) = changed.into_iter().partition(|finding| {
            let suite = match &finding.subject {
                Subject::Test(id) => Subject::Suite(id.suite.clone()),
                other => other.clone(),
            };
            faults.contains(&(finding.subject.clone(), finding.problem))
                || faults.contains(&(suite, Problem::Broken))
        });
        comparison.fixed = fixed(self.baseline, judged);
        comparison.added = self.added();
        comparison
    }

    /// Leaves out of a control run's shortfalls those that the work folder has too.
    fn faults_of_the_copy(&self, shortfalls: Vec<Finding>) -> HashSet<(Subject, Problem)> {
        let real: HashSet<Subject> = self.now.failures().into_iter().map(|it| it.subject).collect();
        let faults = shortfalls.into_iter().filter(|finding| !real.contains(&finding.subject));
        faults.map(|finding| (finding.subject, finding.problem)).collect()
    }

    /// Sorts what fails on the files as they now are by whether it failed at the start.
    fn judge_now(&self, comparison: &mut Comparison) {
        let baseline = self.baseline;
        if self.now.reading == Reading::Absent && baseline.reading.results().is_some() {
            comparison.failing.push(Finding::new(Subject::Check, Problem::NoReport, ""));
            return;
        }
        let (before, now) = (baseline.tests(), self.now.tests());
        let replayed = self.replay.map(|replay| pair(&now, &replay.tests(), Likeness::ANY));
        let mut newly_failing = HashSet::new();
        for (index, partner) in pair(&now, &before, Likeness::ANY).into_iter().enumerate() {
            let is_starting_test = replayed.as_ref().is_none_or(|it| it[index].is_some());
            let failed_before = match partner {
                Some(partner) => before[partner].outcome.is_failure(),
                None => is_starting_test && baseline.failed_before(now[index].suite),
            };
            if now[index].outcome.is_failure() && !failed_before {
                newly_failing.insert(now[index].id());
            }
        }
        let earlier = baseline.failures();
        let earlier_problem = earlier.iter().find(|it| it.subject == Subject::Check);
        for finding in self.now.failures() {
            let failed_before = match &finding.subject {
                Subject::Test(id) => !newly_failing.contains(id),
                Subject::Suite(suite) => baseline.failed_before(suite),
                Subject::Check => earlier_problem.is_some_and(|it| it.problem == finding.problem),
            };
            if failed_before {
                comparison.still_failing.push(finding);
            } else {
                comparison.failing.push(finding);
            }
        }
    }

    fn added(&self) -> Vec<TestId> {
        let now = self.now.tests();
        let in_baseline = pair(&now, &self.baseline.tests(), Likeness::ANY);
        // A replay also knows the starting tests that the baseline could not load.
        let in_replay = self.replay.map(|replay| pair(&now, &replay.tests(), Likeness::ANY));
        let is_new = |index: &usize| match &in_replay {
            _ if in_baseline[*index].is_some() => false,
            Some(partners) => partners[*index].is_none(),
            None => !self.baseline.failed_before(now[*index].suite),
        };
        (0..now.len()).filter(is_new).map(|index| now[index].id()).collect()
    }
}

/// Everything that fails in `later`, and everything that ran in `earlier` and no longer does.
fn shortfalls(earlier: &CheckRun, later: &CheckRun) -> Vec<Finding> {
    let mut findings = later.failures();
    let Some(earlier_results) = earlier.reading.results() else { return findings };
    let results = match &later.reading {
        Reading::Results(results) => results,
        Reading::Unreadable { .. } => return findings,
        Reading::Absent => return vec![Finding::new(Subject::Check, Problem::NoReport, "")],
    };
    let (before, after) = (earlier.tests(), later.tests());
    for (test, partner) in before.iter().zip(pair(&before, &after, Likeness::ANY)) {
        if test.outcome != Outcome::Passed && !test.outcome.is_failure() {
            continue;
        }
        match partner.map(|index| after[index]) {
            Some(partner) if partner.outcome == Outcome::Passed || partner.outcome.is_failure() => {
            }
            Some(partner) => findings.push(Finding::of_test(&partner)),
            // One finding stands for all the tests of what cannot be built.
            None if later.failed_before(test.suite) => {}
            None => findings.push(Finding::new(Subject::Test(test.id()), Problem::Missing, "")),
        }
    }
    for (suite, _) in earlier_results.broken() {
        if !results.has_run(suite) && !later.failed_before(suite) {
            let message = "it could not be loaded at the start, and must now run";
            findings.push(Finding::new(Subject::Suite(suite.into()), Problem::Missing, message));
        }
    }
    findings
}

fn fixed(baseline: &CheckRun, judged: &CheckRun) -> Vec<Subject> {
    let (before, after) = (baseline.tests(), judged.tests());
    let mut fixed = Vec::new();
    for (test, partner) in before.iter().zip(pair(&before, &after, Likeness::ANY)) {
        if test.outcome.is_failure()
            && partner.is_some_and(|it| after[it].outcome == Outcome::Passed)
        {
            fixed.push(Subject::Test(test.id()));
        }
    }
    let failing: HashSet<&str> =
        after.iter().filter(|test| test.outcome.is_failure()).map(|test| test.suite).collect();
    for finding in baseline.failures() {
        let passes = match (&finding.subject, judged.reading.results()) {
            (Subject::Check, _) => judged.passed(),
            (Subject::Suite(suite), Some(results)) => {
                results.has_run(suite) && !results.is_broken(suite) && !failing.contains(&**suite)
            }
            _ => false,
        };
        if passes {
            fixed.push(finding.subject);
        }
    }
    fixed
}

/// How the added or changed tests fare on the starting code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum OldCode {
    /// They were run there.
    Counted {
        /// How many fail an assertion.
        by_assertion: usize,
        /// How many fail in another way, or cannot even be loaded.
        by_error: usize,
        /// How many pass or are skipped, and so show nothing about the change.
        not_failing: usize,
    },
    /// It cannot be known.
    Unknown {
        /// Why not.
        reason: String,
    },
}

impl OldCode {
    /// Counts the tests of `now` that are in `added` by what they did in `run`: a run in a scratch copy
    /// with the edits of [`Layout::old_code`](crate::Layout::old_code).
    pub fn count(added: &[TestId], now: &CheckRun, run: &CheckRun) -> Self {
        let results = match &run.reading {
            Reading::Results(results) => results,
            Reading::Unreadable { reason } => return Self::Unknown { reason: reason.clone() },
            Reading::Absent => {
                return Self::Unknown { reason: "the check reported no results there".into() };
            }
        };
        if let Some(path) = results.original_import() {
            let reason = format!("the tests load {path} from the work folder, not from the copy");
            return Self::Unknown { reason };
        }
        let added: HashSet<_> = added.iter().map(|id| (&*id.suite, &*id.name)).collect();
        let (now, there) = (now.tests(), run.tests());
        let (mut by_assertion, mut by_error, mut not_failing) = (0, 0, 0);
        for (test, partner) in now.iter().zip(pair(&now, &there, &[Likeness::Id, Likeness::Family]))
        {
            if !added.contains(&(test.suite, test.name)) {
                continue;
            }
            match partner.map(|index| there[index].outcome) {
                _ if test.outcome != Outcome::Passed => not_failing += 1,
                Some(Outcome::Failed) => by_assertion += 1,
                Some(Outcome::Error) | None => by_error += 1,
                Some(_) => not_failing += 1,
            }
        }
        Self::Counted { by_assertion, by_error, not_failing }
    }

    /// Where no added test shows the change, counts the starting tests that do: those that the work has
    /// corrected or extended, so that they pass `now` and fail in `run`. Such a test must also have
    /// passed in one of the other `copies`, since otherwise the copy may be what fails it.
    pub fn or_starting_tests(
        self,
        added: &[TestId],
        now: &CheckRun,
        run: &CheckRun,
        copies: &[&CheckRun],
    ) -> Self {
        let Self::Counted { by_assertion: 0, by_error: 0, not_failing } = self else { return self };
        let added: HashSet<_> = added.iter().map(|id| (&*id.suite, &*id.name)).collect();
        let (now, there) = (now.tests(), run.tests());
        let mut passes_in_a_copy = vec![false; now.len()];
        for copy in copies {
            let tests = copy.tests();
            for (index, partner) in pair(&now, &tests, Likeness::ANY).into_iter().enumerate() {
                passes_in_a_copy[index] |=
                    partner.is_some_and(|it| tests[it].outcome == Outcome::Passed);
            }
        }
        let partners = pair(&now, &there, &[Likeness::Id, Likeness::Family]);
        let (mut by_assertion, mut by_error) = (0, 0);
        for (index, test) in now.iter().enumerate() {
            let is_added = added.contains(&(test.suite, test.name));
            if is_added || test.outcome != Outcome::Passed || !passes_in_a_copy[index] {
                continue;
            }
            match partners[index].map(|it| there[it].outcome) {
                Some(Outcome::Failed) => by_assertion += 1,
                Some(Outcome::Error) => by_error += 1,
                None if run.failed_before(test.suite) => by_error += 1,
                _ => {}
            }
        }
        Self::Counted { by_assertion, by_error, not_failing }
    }
}
