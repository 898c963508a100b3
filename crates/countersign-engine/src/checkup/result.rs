//! What checking a work folder gives.

use countersign_contract::{CheckName, ExceptionKind};
use countersign_machine::{CheckOutcome, CheckSpec};
use countersign_suite::{Counts, Finding, OldCode, Results, Subject, TestId};
use serde::Serialize;

use crate::judging::{ChangedPaths, Judged, Tested};

/// What the checks say of the files as they are. Names, messages and output in it are the project's
/// own text, and not to be trusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// Whether every check passed, and nothing would need an exception.
    pub passed: bool,
    /// Where the checks came from.
    pub terms: Terms,
    /// What the files were compared with.
    pub base: Option<Base>,
    /// Each check, by the order of their names.
    pub checks: Vec<CheckResult>,
    /// What a run could keep only if someone who is no author granted it.
    pub exceptions: Vec<NeededException>,
}

/// Where the checks of a [`Checkup`] came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Terms {
    /// The engine's configuration.
    Configured,
    /// The base's `countersign.toml`, since the branch has changed that.
    Base,
    /// A guess from the files as they are.
    Guessed,
    /// A guess from the base's files.
    GuessedFromBase,
    /// The caller named the command.
    Command,
}

/// The commit that a branch is compared with, and what has changed since.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Base {
    /// The revision, as it was given.
    pub revision: String,
    /// The merge base of that and `HEAD`.
    pub commit: String,
    /// How many files differ from it, committed or not.
    pub changed_files: usize,
    /// Those in which tests changed.
    pub changed_tests: Vec<String>,
    /// Those in which the tests' set-up changed.
    pub changed_set_up: Vec<String>,
    /// Whether anything changed that is neither of those, nor documentation.
    pub code_changed: bool,
}

/// What one check showed. With no base, or no baseline, all but `now` and `failing` is empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check's name.
    pub name: CheckName,
    /// Its command, unless it is code.
    pub command: Option<String>,
    /// Its run on the files as they are.
    pub now: OneRun,
    /// Its run on the base's files.
    pub baseline: Option<OneRun>,
    /// Its run on the new code with the base's tests, if tests or their set-up changed.
    pub replay: Option<OneRun>,
    /// What fails now, and did not on the base.
    pub failing: Vec<Finding>,
    /// What failed on the base, and now passes in its form there.
    pub fixed: Vec<Subject>,
    /// The tests that are new.
    pub added: Vec<TestId>,
    /// How the new tests fare on the base's code. If none of them fails there, the failures that it
    /// counts are those of the base's tests in their new form.
    pub old_code: Option<OldCode>,
}

/// One run of a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OneRun {
    /// How it ended. A reported failure or unreadable results fail it, whatever its exit status.
    pub outcome: CheckOutcome,
    /// The command's exit status.
    pub exit_status: Option<i32>,
    /// How long it took.
    pub millis: u64,
    /// How its tests ended, if it reported them.
    pub tests: Option<Counts>,
    /// The head and the tail of what it printed.
    pub output: String,
}

/// Something that would need an exception.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NeededException {
    /// Its kind.
    pub kind: ExceptionKind,
    /// The check that found it, unless it is about a file.
    pub check: Option<CheckName>,
    /// The test, the file or the check that it is about.
    pub about: String,
    /// The file or package of that test.
    pub file: Option<String>,
    /// What was found, as a sentence without its full stop.
    pub detail: String,
    /// The runner's words, such as the assertion that fails. It may be empty.
    pub message: String,
    /// The changes that most likely caused it. Only the first few exceptions have them, and each
    /// change is given once.
    pub changes: Vec<Excerpt>,
}

/// A part of one file's diff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The file.
    pub path: String,
    /// `added`, `modified` or `deleted`.
    pub status: String,
    /// Lines of a unified diff. An ignored or a deleted file has none.
    pub lines: Vec<String>,
    /// How many more lines that part has.
    pub more_lines: usize,
}

impl Checkup {
    pub(super) fn new(terms: Terms, base: Option<Base>) -> Self {
        Self { passed: false, terms, base, checks: Vec::new(), exceptions: Vec::new() }
    }
}

impl Base {
    pub(super) fn new(revision: &str, commit: String, changed_files: usize) -> Self {
        Self {
            revision: revision.to_owned(),
            commit,
            changed_files,
            changed_tests: Vec::new(),
            changed_set_up: Vec::new(),
            code_changed: false,
        }
    }

    pub(super) fn add_paths(&mut self, paths: ChangedPaths) {
        (self.changed_tests, self.changed_set_up) = (paths.tests, paths.set_up);
        self.code_changed = paths.code_changed;
    }
}

impl CheckResult {
    pub(super) fn new(name: &CheckName, spec: &CheckSpec, now: &Tested) -> Self {
        Self {
            name: name.clone(),
            command: spec.run.as_ref().map(|command| crate::mask_command(command).to_string()),
            now: now.into(),
            baseline: None,
            replay: None,
            failing: now.failures(),
            fixed: Vec::new(),
            added: Vec::new(),
            old_code: None,
        }
    }

    pub(super) fn add_comparison(&mut self, baseline: &Tested, judged: Judged) {
        self.baseline = Some(baseline.into());
        self.replay = judged.replay.as_ref().map(OneRun::from);
        self.failing = judged.comparison.failing;
        self.fixed = judged.comparison.fixed;
        self.added = judged.comparison.added;
        self.old_code = judged.old_code;
    }
}

impl From<&Tested> for OneRun {
    fn from(tested: &Tested) -> Self {
        Self {
            outcome: tested.outcome,
            exit_status: tested.exit_status,
            millis: tested.millis(),
            tests: tested.run.reading.results().map(Results::counts),
            output: tested.output.clone(),
        }
    }
}

impl NeededException {
    /// What an exception about `subject` is said to be about.
    pub(crate) fn name_of(subject: &Subject, check: &CheckName) -> String {
        match subject {
            Subject::Check => check.to_string(),
            Subject::Suite(suite) => suite.clone(),
            Subject::Test(id) => id.to_string(),
        }
    }
}
