//! What can go wrong in a store.

use std::io;

use crate::FORMAT_VERSION;

/// Why a store could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The store has no such run.
    #[error("there is no run {run:?} in this store")]
    NotFound {
        /// The run that was asked for.
        run: String,
    },
    /// The record does not follow the stored head. Nothing was stored.
    #[error("run {run:?} has changed and is at revision {revision}; read it again")]
    Conflict {
        /// The run.
        run: String,
        /// The revision that the store holds.
        revision: u64,
    },
    /// What is stored is not what was written. Other runs are unharmed.
    #[error("run {run:?} is damaged at {place}: {detail}; restore it from a copy, or remove it")]
    Corrupt {
        /// The run.
        run: String,
        /// The file and line, or the table and row.
        place: String,
        /// What is wrong there.
        detail: String,
    },
    /// The run was written by a later release.
    #[error(
        "run {run:?} has journal format {version}, and this release reads up to format \
         {FORMAT_VERSION}; upgrade Countersign"
    )]
    NewerFormat {
        /// The run.
        run: String,
        /// The format that its journal declares.
        version: u32,
    },
    /// A run id, blob id or store address cannot be used.
    #[error("{name:?} cannot be used: {reason}")]
    InvalidName {
        /// The name, cut short if it is very long.
        name: String,
        /// The rule that it breaks.
        reason: String,
    },
    /// A record's body cannot be written as JSON. Nothing was stored.
    #[error("the record cannot be written as JSON: {detail}")]
    Unserializable {
        /// The serialiser's complaint.
        detail: String,
    },
    /// The disk or the server failed. A change may or may not have been stored: read again.
    #[error("cannot {context}: {source}")]
    Io {
        /// What was being done, as a verb phrase.
        context: String,
        /// The failure.
        source: io::Error,
    },
}

impl StoreError {
    /// Makes a [`StoreError::NotFound`].
    pub fn not_found(run: &str) -> Self {
        Self::NotFound { run: run.into() }
    }

    /// Makes a [`StoreError::Conflict`] from the revision that the store holds.
    pub fn conflict(run: &str, revision: u64) -> Self {
        Self::Conflict { run: run.into(), revision }
    }

    /// Makes a [`StoreError::Corrupt`].
    pub fn corrupt(run: &str, place: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::Corrupt { run: run.into(), place: place.into(), detail: detail.into() }
    }

    /// Makes a [`StoreError::NewerFormat`].
    pub fn newer_format(run: &str, version: u32) -> Self {
        Self::NewerFormat { run: run.into(), version }
    }

    /// Makes a [`StoreError::InvalidName`].
    pub fn invalid_name(name: &str, reason: impl Into<String>) -> Self {
        Self::InvalidName { name: name.chars().take(100).collect(), reason: reason.into() }
    }

    /// Makes a [`StoreError::Io`]. Wrap a driver's error with [`io::Error::other`].
    pub fn io(context: impl Into<String>, source: io::Error) -> Self {
        Self::Io { context: context.into(), source }
    }
}

/// Why a line is not the record that should come next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The line does not have the shape of a record.
    #[error("the line is not a journal record")]
    Malformed,
    /// The line was written by a later release.
    #[error(
        "the line has journal format {version}, and this release reads up to format \
         {FORMAT_VERSION}; upgrade Countersign"
    )]
    NewerFormat {
        /// The format that it declares.
        version: u32,
    },
    /// A line is missing, repeated or out of order.
    #[error("the line holds revision {found} where revision {expected} belongs")]
    OutOfOrder {
        /// The revision that should come next.
        expected: u64,
        /// The revision that the line declares.
        found: u64,
    },
    /// The line was edited, or follows another history.
    #[error("the line does not match its hash, so it was changed after it was written")]
    WrongHash,
}

impl Damage {
    /// The error that a store reports for this damage at `place` in `run`.
    pub fn at(self, run: &str, place: impl Into<String>) -> StoreError {
        match self {
            Self::NewerFormat { version } => StoreError::newer_format(run, version),
            damage => StoreError::corrupt(run, place, damage.to_string()),
        }
    }
}
