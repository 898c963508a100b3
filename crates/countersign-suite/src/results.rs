//! Each test's result.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MESSAGE_CHARS: usize = 240;
const NAME_CHARS: usize = 400;
/// Nobody reads more messages than this, and a suite may have 100,000 failures.
const MOST_MESSAGES: usize = 200;

/// What reported results.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Runner {
    /// pytest.
    Pytest,
    /// Python's `unittest`.
    Unittest,
    /// `cargo test`.
    Cargo,
    /// `cargo nextest`.
    Nextest,
    /// Node's own runner.
    Node,
    /// Jest.
    Jest,
    /// Vitest.
    Vitest,
    /// Mocha.
    Mocha,
    /// `go test`.
    Go,
    /// CMake's `ctest`.
    Ctest,
    /// JUnit XML in the work folder: from Maven, from Gradle, or named by the check.
    Junit,
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Cargo => "cargo test",
            Self::Nextest => "nextest",
            Self::Node => "node --test",
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Mocha => "mocha",
            Self::Go => "go test",
            Self::Ctest => "ctest",
            Self::Junit => "JUnit XML",
        })
    }
}

/// How one test ended.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran and passed.
    Passed,
    /// An assertion failed.
    Failed,
    /// It failed in another way, such as an exception or a crash.
    Error,
    /// It did not run.
    Skipped,
    /// It is marked as one that may fail.
    ExpectedFailure,
}

impl Outcome {
    /// Whether this outcome fails the check.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

/// Names a test in the same way from one run to the next. Tests may share an id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestId {
    /// The test's file where the runner names it, and otherwise its package, crate or class.
    pub suite: String,
    /// Its name within the suite.
    pub name: String,
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.suite.as_str() {
            "" => f.write_str(&self.name),
            suite => write!(f, "{suite}::{}", self.name),
        }
    }
}

/// One test's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Test<'a> {
    /// See [`TestId::suite`].
    pub suite: &'a str,
    /// See [`TestId::name`].
    pub name: &'a str,
    /// How it ended.
    pub outcome: Outcome,
    /// One short line on why it failed. It may be empty.
    pub message: &'a str,
}

impl Test<'_> {
    /// The test's id.
    pub fn id(&self) -> TestId {
        TestId { suite: self.suite.to_owned(), name: self.name.to_owned() }
    }
}

/// What one run of a check said about its tests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Reading {
    /// No runner reported, so only the exit status is known.
    Absent,
    /// A runner started, but left no report that can be believed. This is never a pass.
    Unreadable {
        /// What was wrong.
        reason: String,
    },
    /// Each test's result.
    Results(Results),
}

impl Reading {
    /// The results, if there are any.
    pub fn results(&self) -> Option<&Results> {
        match self {
            Self::Results(results) => Some(results),
            Self::Absent | Self::Unreadable { .. } => None,
        }
    }
}

/// The results of all the runners that a check started.
///
/// Names and messages come from the project. They are single lines of bounded length with no control
/// characters, but they are still untrusted text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Results {
    pub(crate) runners: BTreeSet<Runner>,
    suites: BTreeMap<String, Suite>,
    /// Set when something did not compile, and so the runner ran no test at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) build_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original_import: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Suite {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    passed: Vec<String>,
    /// The name, the outcome and the message of each test that did not pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    others: Vec<(String, Outcome, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    broken: Option<String>,
}

/// How many tests ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Counts {
    /// Tests that passed.
    pub passed: usize,
    /// Tests that failed an assertion.
    pub failed: usize,
    /// Tests that failed in another way.
    pub errors: usize,
    /// Tests that were skipped, or are expected to fail.
    pub skipped: usize,
    /// Files or packages that could not be collected, compiled or run to their end.
    pub broken: usize,
}

impl Results {
    /// The runners that reported.
    pub fn runners(&self) -> impl Iterator<Item = Runner> {
        self.runners.iter().copied()
    }

    /// Every test, suite by suite.
    pub fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        self.suites.iter().flat_map(|(suite, tests)| {
            let passed = tests.passed.iter().map(|name| (name, Outcome::Passed, ""));
            let others = tests.others.iter().map(|(name, outcome, why)| (name, *outcome, &**why));
            passed.chain(others).map(|(name, outcome, message)| Test {
                suite,
                name,
                outcome,
                message,
            })
        })
    }

    /// Each file or package that could not be collected, compiled or run to its end, and why.
    pub fn broken(&self) -> impl Iterator<Item = (&str, &str)> {
        self.suites.iter().filter_map(|(name, suite)| Some((&**name, suite.broken.as_deref()?)))
    }

    /// Why the runner ran no test at all, if something did not compile.
    pub fn build_failure(&self) -> Option<&str> {
        self.build_failure.as_deref()
    }

    /// A file that a run in a scratch copy loaded from the original work folder after all.
    pub fn original_import(&self) -> Option<&str> {
        self.original_import.as_deref()
    }

    /// How many tests ended in each way.
    pub fn counts(&self) -> Counts {
        let broken = self.broken().count() + usize::from(self.build_failure.is_some());
        let mut counts = Counts { broken, ..Counts::default() };
        for test in self.tests() {
            match test.outcome {
                Outcome::Passed => counts.passed += 1,
                Outcome::Failed => counts.failed += 1,
                Outcome::Error => counts.errors += 1,
                Outcome::Skipped | Outcome::ExpectedFailure => counts.skipped += 1,
            }
        }
        counts
    }

    /// Whether these results fail the check, whatever its exit status.
    pub fn has_failure(&self) -> bool {
        let counts = self.counts();
        counts.failed + counts.errors + counts.broken > 0
    }

    pub(crate) fn is_broken(&self, suite: &str) -> bool {
        self.suites.get(suite).is_some_and(|suite| suite.broken.is_some())
    }

    /// Whether the suite was loaded and, if it has tests, ran at least one.
    pub(crate) fn has_run(&self, suite: &str) -> bool {
        self.suites.get(suite).is_some_and(|suite| {
            !suite.passed.is_empty()
                || suite.others.is_empty()
                || suite.others.iter().any(|(_, outcome, _)| outcome.is_failure())
        })
    }
}

/// Gathers results from reports, and takes out of their text what depends on where they ran.
pub(crate) struct Collector<'a> {
    pub results: Results,
    work_folder: &'a str,
    /// Takes secrets out of a text. A suite's name is a path in the work, and stays exact.
    mask: &'a dyn Fn(&str) -> String,
}

impl<'a> Collector<'a> {
    pub fn new(work_folder: &'a str, mask: &'a dyn Fn(&str) -> String) -> Self {
        Self { results: Results::default(), work_folder: work_folder.trim_end_matches('/'), mask }
    }

    pub fn add_test(&mut self, suite: &str, name: &str, outcome: Outcome, message: &str) {
        let name = self.clean(&(self.mask)(name), NAME_CHARS);
        if outcome == Outcome::Passed {
            self.suite(suite).passed.push(name);
        } else {
            let message = self.message(if outcome.is_failure() { message } else { "" });
            self.suite(suite).others.push((name, outcome, message));
        }
    }

    /// Notes that a suite was loaded, though it may have no test.
    pub fn add_suite(&mut self, suite: &str) {
        self.suite(suite);
    }

    pub fn add_broken(&mut self, suite: &str, message: &str) {
        let message = self.message(message);
        self.suite(suite).broken.get_or_insert(message);
    }

    pub fn message(&self, text: &str) -> String {
        self.clean(&(self.mask)(&without_colours(text)), MESSAGE_CHARS)
    }

    /// The results, in an order that does not depend on which test finished first.
    pub fn finish(mut self) -> Results {
        let mut messages = 0;
        for suite in self.results.suites.values_mut() {
            suite.passed.sort_unstable();
            suite.others.sort_unstable();
            for (_, _, message) in &mut suite.others {
                messages += usize::from(!message.is_empty());
                if messages > MOST_MESSAGES {
                    *message = String::new();
                }
            }
        }
        self.results
    }

    fn suite(&mut self, name: &str) -> &mut Suite {
        let name = self.clean(name, NAME_CHARS);
        self.results.suites.entry(name).or_default()
    }

    fn clean(&self, text: &str, most_chars: usize) -> String {
        let mut text = without_colours(text);
        if !self.work_folder.is_empty() && text.contains(self.work_folder) {
            text =
                text.replace(&format!("{}/", self.work_folder), "").replace(self.work_folder, ".");
        }
        let is_gap = |letter: char| letter.is_whitespace() || letter.is_control();
        let words: Vec<&str> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
        let mut line = words.join(" ");
        if let Some((end, _)) = line.char_indices().nth(most_chars) {
            line.truncate(end);
            line.push('…');
        }
        line
    }
}

/// Drops the escape sequences that colour a terminal's text.
pub(crate) fn without_colours(text: &str) -> String {
    let mut pieces = text.split('\u{1b}');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(|letter: char| letter.is_ascii_alphabetic()) {
            Some((_, rest)) if piece.starts_with(['[', '(']) => plain.push_str(rest),
            _ => plain.push_str(piece),
        }
    }
    plain
}
