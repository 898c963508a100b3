//! The version of the record's format.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A version of the record's format: the journal line, and every type that its body can hold.
///
/// Each format only adds to the one before, so the same types read them all.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct RecordFormat(u32);

impl RecordFormat {
    /// The format of release 0.1.0.
    pub const FIRST: Self = Self(1);
    /// The format that this release writes.
    pub const CURRENT: Self = Self(2);

    /// The number, as a journal line's `v` gives it.
    pub const fn number(self) -> u32 {
        self.0
    }

    /// Format 1 did not name itself in a run's pins, so it is the format of those that name none.
    pub(crate) fn when_absent() -> Self {
        Self::FIRST
    }

    pub(crate) fn is_first(&self) -> bool {
        *self == Self::FIRST
    }
}

impl fmt::Display for RecordFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
