//! Exceptions to the rule that work is judged by the tests and the terms as they were.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// What the engine found, that the work may keep only if an independent party grants it.
    #[non_exhaustive]
    pub enum ExceptionKind {
        /// A starting test does not pass in its starting form, or no longer runs.
        TestChanged = "test_changed",
        /// A test or a check failed on the starting files, and still does.
        StillFailing = "still_failing",
        /// `countersign.toml` or a CI workflow changed.
        TermsChanged = "terms_changed",
        /// A protected file changed.
        ProtectedChanged = "protected_changed",
        /// A test of the exam fails.
        ExamFailed = "exam_failed",
    }
}

words! {
    /// Who rules on exceptions.
    #[derive(Default)]
    pub enum ExceptionRuler {
        /// The reviewer, but for the exceptions that only a user can grant.
        #[default]
        Reviewer = "reviewer",
        /// A user, on every one.
        User = "user",
    }
}

/// An executor's request for an exception.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExceptionRequest {
    /// The exception's id, a test, or a path.
    pub about: String,
    /// Why the task needs it.
    pub reason: String,
}

/// The answer to a request for an exception.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Ruling {
    /// The exception's id.
    pub about: String,
    /// Whether the work may keep it.
    pub granted: bool,
    /// Why.
    pub reason: String,
}

impl Ruling {
    /// Grants the exception with the id `about`.
    pub fn grant(about: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { about: about.into(), granted: true, reason: reason.into() }
    }

    /// Refuses the exception with the id `about`, which sends the work back.
    pub fn deny(about: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { granted: false, ..Self::grant(about, reason) }
    }
}
