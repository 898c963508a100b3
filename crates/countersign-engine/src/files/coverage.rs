//! Which files a run's scans cover.

use std::collections::BTreeSet;

use countersign_contract::{Globs, folders_above};
use countersign_machine::{Config, RunState};
use countersign_suite::{Layout, Role};

use crate::host::work::Coverage;

/// The patterns behind a [`Coverage`].
pub(crate) struct Patterns {
    pub leave_out: Globs,
    pub named: BTreeSet<String>,
    pub protected: Globs,
    /// Where checks write their results.
    pub reports: Globs,
    outputs: Globs,
    watched: Globs,
}

impl Patterns {
    pub fn new(config: &Config, protected: Globs, named: BTreeSet<String>) -> Self {
        let (leave_out, watched) = (config.left_out(), config.watched());
        Self {
            leave_out,
            named,
            protected,
            reports: config.reports(),
            outputs: config.outputs(),
            watched,
        }
    }

    /// What the run covers, and the `more_named` paths too.
    pub fn of(state: &RunState, more_named: &BTreeSet<String>) -> Self {
        let protected = match state.ledger().contract() {
            Some(contract) => contract.protected().clone(),
            None => super::starting::protected_by(state.config(), state.pins().draft.as_ref()),
        };
        let mut named = state.ledger().named_paths() | more_named;
        if state.ledger().contract().is_none() {
            named.extend(super::starting::named_by(&protected, state.pins().draft.as_ref(), &[]));
        }
        Self::new(state.config(), protected, named)
    }

    pub fn coverage(&self) -> Coverage<'_> {
        let Self { leave_out, outputs, named, protected, watched, .. } = self;
        Coverage { leave_out, outputs, named, protected, watched, is_test_file: &is_test_by_name }
    }

    /// Whether `path`, or a folder that it lies in, is a named artifact.
    pub fn is_named(&self, path: &str) -> bool {
        let folders = folders_above(path);
        folders.chain([path]).any(|part| self.named.contains(part))
    }

    /// Whether scans pass the file over, though git has it.
    pub fn leaves_out(&self, path: &str) -> bool {
        self.leave_out.matches(path) && !self.is_named(path) && !self.is_watched(path)
    }

    /// Whether the file is one that tests may merely write among themselves: it is watched only
    /// because of the folder that it is in.
    pub fn is_only_among_tests(&self, path: &str) -> bool {
        Layout::role_by_name(path) == Some(Role::Test) && !self.protected.matches(path)
    }

    /// Whether the file counts wherever it came from, because it can decide what a check shows.
    pub fn is_watched(&self, path: &str) -> bool {
        self.protected.matches(path) || self.watched.matches(path) || is_test_by_name(path)
    }
}

/// Whether conventions make `path` a test or a part of the tests' set-up. Any Rust file may hold
/// tests, which does not make it one.
pub(crate) fn is_test_by_name(path: &str) -> bool {
    match Layout::role_by_name(path) {
        Some(Role::Test | Role::SetUp) => true,
        Some(Role::Mixed) => !path.ends_with(".rs"),
        None => false,
    }
}
