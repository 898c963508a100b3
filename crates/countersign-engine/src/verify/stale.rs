//! Which evidence later changes to the files have outdated.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{CheckName, StepId};
use countersign_machine::{CheckOutcome, FileChange, RunState};
use serde::Serialize;

use crate::files::CheckInputs;
use crate::host::WorkFolder;

/// The evidence that later changes to the files have outdated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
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
    /// What `unrecorded` and earlier changes have outdated.
    pub(super) fn of(
        state: &RunState,
        unrecorded: &[FileChange],
        folder: Option<&dyn WorkFolder>,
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
            let inputs = CheckInputs::of(state.config(), name);
            let read: Vec<String> =
                files.iter().filter(|path| inputs.include(path)).cloned().collect();
            if !read.is_empty() {
                stale.checks.insert(name.clone(), read);
            }
        }
        if let Some(folder) = folder {
            for change in &differing {
                if files.contains(&change.path) && differs_only_in_line_endings(folder, change) {
                    stale.line_endings_only.push(change.path.clone());
                }
            }
        }
        stale.files = files.into_iter().collect();
        stale
    }
}

fn differs_only_in_line_endings(folder: &dyn WorkFolder, change: &FileChange) -> bool {
    const MOST_BYTES: usize = 16 << 20;
    let Some(verified) = change.before else { return false };
    let Ok(Some(bytes)) = folder.read(&change.path, MOST_BYTES) else { return false };
    let mut lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
    // The last piece is not followed by a line ending.
    let ended_lines = lines.len() - 1;
    for line in &mut lines[..ended_lines] {
        *line = line.strip_suffix(b"\r").unwrap_or(line);
    }
    let gives_verified = |ending: &[u8]| {
        folder.digest_with(&change.path, &lines.join(ending)).is_ok_and(|digest| digest == verified)
    };
    gives_verified(b"\n") || gives_verified(b"\r\n")
}
