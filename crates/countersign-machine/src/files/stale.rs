//! Which evidence later changes to the files have outdated.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{CheckName, StepId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{CheckOutcome, FileChange, RunState};

/// The evidence that later changes to the files have outdated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StaleEvidence {
    /// The files that differ from the verified ones.
    pub files: Vec<String>,
    /// Those of them that differ only in their line endings, as when git converts them on checkout.
    pub line_endings_only: Vec<String>,
    /// The accepted steps that changed or named any of them, each with those files.
    pub steps: BTreeMap<StepId, Vec<String>>,
    /// The passed checks that read any of them, each with those files.
    pub checks: BTreeMap<CheckName, Vec<String>>,
}

impl StaleEvidence {
    /// Each of the files, with a remark where only its line endings differ.
    pub fn files_in_words(&self) -> Vec<String> {
        let by_endings: BTreeSet<&String> = self.line_endings_only.iter().collect();
        let mut lines = self.files.clone();
        for line in lines.iter_mut().filter(|file| by_endings.contains(&**file)) {
            line.push_str(" (only its line endings differ)");
        }
        lines
    }

    /// What `unrecorded` and earlier changes have outdated.
    pub fn of(
        state: &RunState,
        unrecorded: &[FileChange],
        differs_only_in_line_endings: impl Fn(&FileChange) -> bool,
    ) -> Self {
        let ledger = state.ledger();
        let is_reviewed = ledger.last_review().is_some();
        let differing = ledger.files().since(ledger.verified_at(), unrecorded);
        let mut stale = Self::default();
        for (step, files) in ledger.steps_touching(&differing) {
            stale.steps.insert(step.clone(), files.into_iter().cloned().collect());
        }

        // Before the last review only the accepted steps' own files count. The rest is work in progress.
        let files: BTreeSet<String> = if is_reviewed {
            differing.iter().map(|change| change.path.clone()).collect()
        } else {
            stale.steps.values().flatten().cloned().collect()
        };
        for (name, check) in ledger.checks() {
            if !is_reviewed && check.latest.outcome != CheckOutcome::Passed {
                continue;
            }
            let inputs = state.config().inputs_of(name);
            let read: Vec<String> =
                files.iter().filter(|path| inputs.include(path)).cloned().collect();
            if !read.is_empty() {
                stale.checks.insert(name.clone(), read);
            }
        }
        for change in &differing {
            if files.contains(&change.path) && differs_only_in_line_endings(change) {
                stale.line_endings_only.push(change.path.clone());
            }
        }
        stale.files = files.into_iter().collect();
        stale
    }
}
