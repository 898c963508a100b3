//! What the record says of tests. These types are part of the journal's format.
//!
//! None of them grows with the suite. Each test's result is in a blob.

use std::collections::BTreeMap;

use countersign_contract::{CheckName, Digest, ExceptionKind, RunId, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CheckOutcome;
use crate::config::is_default;

/// How many tests of one run of a check ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestCounts {
    /// Tests that passed.
    pub passed: usize,
    /// Tests that failed, by an assertion or in another way.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: usize,
    /// Tests that were skipped, or are expected to fail.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: usize,
    /// Files or packages that could not be collected, compiled or run to their end.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: usize,
}

/// The first few lines of a list that may be very long.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    /// The first lines.
    pub first: Vec<String>,
    /// How many more there are.
    #[serde(skip_serializing_if = "is_default")]
    pub more: usize,
}

impl Sample {
    /// The most lines that a sample keeps.
    pub const LINES: usize = 10;

    /// How long the whole list is.
    pub fn len(&self) -> usize {
        self.first.len() + self.more
    }

    /// Whether the list is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The lines in one sentence, with no full stop.
    pub fn joined(&self) -> String {
        match self.more {
            0 => self.first.join("; "),
            more => format!("{}; and {more} more", self.first.join("; ")),
        }
    }
}

impl<T: ToString> FromIterator<T> for Sample {
    fn from_iter<I: IntoIterator<Item = T>>(lines: I) -> Self {
        let mut lines = lines.into_iter();
        let first = lines.by_ref().take(Self::LINES).map(|line| line.to_string()).collect();
        Self { first, more: lines.count() }
    }
}

/// A check's run on the starting files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// The check.
    pub check: CheckName,
    /// How it ended. Nothing is compared with one that could not start.
    pub outcome: CheckOutcome,
    /// How long it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub millis: u64,
    /// Its tests, if it reported them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Option<TestCounts>,
    /// The blob that holds each test's result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Option<Digest>,
    /// The tests that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failing: Sample,
    /// The end of its output, if it failed and no test's result says why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: String,
    /// The digest of all that it is known to depend on. Another run with the same digest can reuse it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setting: Option<Digest>,
    /// The run that it was taken from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused_from: Option<RunId>,
}

/// How the work at a gate compares with the starting point.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestReport {
    /// Whether this is the last gate's report, which alone covers the replay, the old code and the exam.
    #[serde(skip_serializing_if = "is_default")]
    pub thorough: bool,
    /// Whether a file changed that is neither a test nor prose.
    #[serde(skip_serializing_if = "is_default")]
    pub changes_code: bool,
    /// The files of tests and of their set-up that changed.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_tests: Sample,
    /// Each check that has a baseline.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: BTreeMap<CheckName, CheckComparison>,
    /// The exam's tests, if there is an exam and it ran.
    #[serde(skip_serializing_if = "is_default")]
    pub exam: Option<TestCounts>,
}

impl TestReport {
    /// Whether code changed, and no test or check that failed on the starting code is known to pass now.
    pub fn is_untested_change(&self) -> bool {
        self.thorough
            && self.changes_code
            && !self.checks.values().any(CheckComparison::shows_the_change)
    }
}

/// One check's run at a gate, against its baseline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckComparison {
    /// What fails now, and did not at the start. No ruling excuses it.
    #[serde(skip_serializing_if = "is_default")]
    pub failing: Sample,
    /// What failed at the start, and now passes in its starting form.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: Sample,
    /// The tests that are new.
    #[serde(skip_serializing_if = "is_default")]
    pub added: Sample,
    /// Whether the check also ran on the new code with the starting tests.
    #[serde(skip_serializing_if = "is_default")]
    pub replayed: bool,
    /// How the new tests fare on the starting code. If none of them fails there, the failures that it
    /// counts are those of starting tests in their new form.
    #[serde(skip_serializing_if = "is_default")]
    pub on_old_code: Option<OnOldCode>,
}

impl CheckComparison {
    /// Whether something that passes now is known to fail on the starting code.
    pub fn shows_the_change(&self) -> bool {
        let new_tests_failed = match self.on_old_code {
            Some(OnOldCode::Counted { by_assertion, by_error, .. }) => by_assertion + by_error > 0,
            _ => false,
        };
        new_tests_failed || !self.fixed.is_empty()
    }
}

/// How the tests that a run added fare on the starting code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum OnOldCode {
    /// They were run there.
    Counted {
        /// How many fail an assertion.
        by_assertion: usize,
        /// How many fail in another way, or cannot be loaded.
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

/// Something that the work may keep only if an independent party grants it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// `x1`, `x2` and so on. The same kind, check and subject keep their id from gate to gate.
    pub id: String,
    /// What kind.
    pub kind: ExceptionKind,
    /// The check that showed it, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<CheckName>,
    /// The test, the file or the check that it is about.
    pub about: String,
    /// What was found, as a sentence.
    pub detail: String,
    /// Who can answer for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: ExceptionOrigin,
    /// Whether only a user can grant it, whatever the risk and the configuration.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_a_user: bool,
    /// For protected files and terms: each file as it now is, which a grant is bound to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: BTreeMap<String, Option<Digest>>,
    /// For tests: the digest of what was found and of the changed tests, which a grant is bound to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Option<Digest>,
    /// For tests: a few changed files, by whose paths an executor can ask for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
    /// For a test of the exam: its text, which the executor sees only if the failure stands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exam_text: String,
}

impl Exception {
    /// An exception that the executor answers for, and that is bound to nothing yet. The gate numbers it.
    pub fn new(kind: ExceptionKind, about: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            id: String::new(),
            kind,
            check: None,
            about: about.into(),
            detail: detail.into(),
            origin: ExceptionOrigin::Work,
            only_a_user: false,
            files: BTreeMap::new(),
            content: None,
            paths: Vec::new(),
            exam_text: String::new(),
        }
    }

    /// Whether both are about the same thing, though it may have changed.
    pub(crate) fn has_subject_of(&self, other: &Self) -> bool {
        (self.kind, &self.check, &self.about) == (other.kind, &other.check, &other.about)
    }

    /// Whether a ruling on `other` is one on this too.
    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        self.has_subject_of(other) && self.files == other.files && self.content == other.content
    }
}

words! {
    /// Who can answer for an [`Exception`].
    #[derive(Default)]
    #[non_exhaustive]
    pub enum ExceptionOrigin {
        /// The executor, who must mend it or ask for it.
        #[default]
        Work = "work",
        /// Someone else changed the file. It goes straight to a ruling, and is never the executor's to undo.
        Others = "others",
        /// The executor cannot see or mend the cause, so it goes straight to a ruling.
        Engine = "engine",
    }
}

/// Tests that the executor has not seen.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exam {
    /// The blob that holds each file, by its path in the project.
    pub files: BTreeMap<String, Digest>,
    /// If the examiner wrote no test: why not.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}
