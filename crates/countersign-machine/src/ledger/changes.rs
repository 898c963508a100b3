//! What the file log means: which changes a gate must hear of, and which make evidence stale.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{Contract, StepId, words};
use serde::Serialize;

use super::{Ledger, StepRecord};
use crate::files::is_within;
use crate::{FileChange, FilesVersion};

words! {
    /// How a file changed.
    pub enum FileStatus {
        /// It is new.
        Added = "added",
        /// Its content, type or executable bit differs.
        Modified = "modified",
        /// It is gone.
        Deleted = "deleted",
    }
}

/// A changed file, with what a reviewer should know of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path, or an inline artifact's name.
    pub path: String,
    /// How it changed.
    pub status: FileStatus,
    /// It lies outside the contract's scope.
    pub out_of_scope: bool,
    /// It lies under a protected pattern. A new file there is allowed, but deserves a close look.
    pub protected: bool,
}

impl FileChange {
    /// How the file changed.
    pub fn status(&self) -> FileStatus {
        match (self.before, self.after) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        }
    }
}

impl Ledger {
    /// The run's own changes between two moments, judged against `contract`. A file that is just as
    /// a dependency handed it over is not among them.
    pub fn changed_files(
        &self,
        (from, to): (FilesVersion, FilesVersion),
        contract: &Contract,
    ) -> Vec<ChangedFile> {
        let own = self
            .files
            .between(from, to)
            .into_iter()
            .filter(|change| !self.is_as_handed_over(change));
        own.map(|change| ChangedFile {
            status: change.status(),
            out_of_scope: !contract.is_in_scope(&change.path),
            protected: contract.protected().matches(&change.path),
            path: change.path,
        })
        .collect()
    }

    /// The moment of the files that the result is verified for, or else of those last accepted.
    pub fn verified_at(&self) -> FilesVersion {
        if self.whole.review.is_some() { self.whole.verified_at } else { self.accepted_at }
    }

    /// The accepted steps that changed or named any of `files`, each with those files.
    pub fn steps_touching<'a>(&self, files: &'a [FileChange]) -> Vec<(&StepId, Vec<&'a String>)> {
        let by_path: BTreeSet<&String> = files.iter().map(|change| &change.path).collect();
        let touched = |record: &StepRecord| {
            let spans = record.spans.iter().flat_map(|(from, to)| self.files.between(*from, *to));
            let mut found: BTreeSet<&String> =
                spans.filter_map(|change| by_path.get(&change.path).copied()).collect();
            for artifact in record.named_artifacts() {
                let from = artifact.to_owned();
                let below = by_path
                    .range::<&String, _>(&from..)
                    .take_while(|path| path.starts_with(artifact));
                found.extend(
                    below
                        .filter(|path| is_within(path, artifact))
                        .filter_map(|path| by_path.get(*path).copied()),
                );
            }
            Vec::from_iter(found)
        };
        let accepted =
            self.steps[..self.cursor].iter().map(|record| (&record.step.id, touched(record)));
        accepted.filter(|(_, files)| !files.is_empty()).collect()
    }

    fn is_as_handed_over(&self, change: &FileChange) -> bool {
        self.handovers
            .iter()
            .any(|handover| handover.files.get(&change.path) == Some(&change.after))
    }

    /// The protected files that were changed or deleted while they were protected.
    pub(crate) fn protected_changes(&self, unrecorded: &[FileChange]) -> Vec<FileChange> {
        let Some((protected, _)) = self.protection.last().filter(|(globs, _)| !globs.is_empty())
        else {
            return Vec::new();
        };
        // A file is pinned from the first of the contract versions that have all protected it.
        let pinned_at = |path: &str| {
            self.protection
                .iter()
                .rev()
                .take_while(|(globs, _)| globs.matches(path))
                .last()
                .map(|(_, mark)| *mark)
        };
        let marks: BTreeSet<FilesVersion> = self.protection.iter().map(|(_, mark)| *mark).collect();
        let mut broken = BTreeMap::new();
        for mark in marks {
            for change in self.files.since(mark, unrecorded) {
                let handed = || {
                    self.handovers.iter().any(|handover| {
                        handover.files.get(&change.path).is_some_and(Option::is_some)
                    })
                };
                if pinned_at(&change.path) == Some(mark)
                    && (change.before.is_some() || handed())
                    && !self.is_as_handed_over(&change)
                {
                    broken.insert(change.path.clone(), change);
                }
            }
        }
        // A file that a dependency made here, and that is gone again, nets out above as no change at all.
        let present: BTreeSet<String> = self
            .files
            .since(FilesVersion::default(), unrecorded)
            .into_iter()
            .map(|change| change.path)
            .collect();
        for change in self
            .files
            .after(FilesVersion::default())
            .iter()
            .filter(|change| change.before.is_none() && self.is_as_handed_over(change))
        {
            if protected.matches(&change.path)
                && !present.contains(&change.path)
                && self.was_absent_at_start(&change.path)
            {
                broken.insert(
                    change.path.clone(),
                    FileChange { path: change.path.clone(), before: change.after, after: None },
                );
            }
        }
        broken.into_values().collect()
    }

    fn was_absent_at_start(&self, path: &str) -> bool {
        self.files
            .after(FilesVersion::default())
            .iter()
            .find(|change| change.path == path)
            .is_some_and(|first| first.before.is_none())
    }

    /// The files that would make a pass at the open gate void: any at the last gate, and otherwise
    /// those that the step changed or named.
    pub(crate) fn drift_at_gate(&self, last: bool, unrecorded: &[FileChange]) -> Vec<String> {
        let drift =
            self.files.since(self.gate.bound, unrecorded).into_iter().map(|change| change.path);
        let Some(step) = self.current_step().filter(|_| !last && drift.len() > 0) else {
            return drift.collect();
        };
        let spans = step.spans.iter().copied().chain([(self.accepted_at, self.gate.bound)]);
        let own: BTreeSet<String> = spans
            .flat_map(|(from, to)| self.files.between(from, to))
            .map(|change| change.path)
            .collect();
        drift
            .filter(|path| {
                own.contains(path)
                    || step.named_artifacts().any(|artifact| is_within(path, artifact))
            })
            .collect()
    }

    /// The files that differ from those that the whole result is verified for.
    pub(crate) fn drift_since_verified(&self, unrecorded: &[FileChange]) -> Vec<String> {
        self.files
            .since(self.whole.verified_at, unrecorded)
            .into_iter()
            .map(|change| change.path)
            .collect()
    }

    /// Whether a recheck needs a review: the difference touches what the run changed, named or protected.
    pub(crate) fn difference_needs_review(&self, unrecorded: &[FileChange]) -> bool {
        let own: BTreeSet<String> = self
            .files
            .between(FilesVersion::default(), self.whole.reviewed_at)
            .into_iter()
            .map(|change| change.path)
            .collect();
        let is_named = |path: &str| {
            path.match_indices('/')
                .map(|(at, _)| &path[..at])
                .chain([path])
                .any(|part| self.named.contains(part))
        };
        let is_protected = |path: &str| {
            self.contract.as_ref().is_some_and(|contract| contract.protected().matches(path))
        };
        self.drift_since_verified(unrecorded)
            .iter()
            .any(|path| own.contains(path) || is_named(path) || is_protected(path))
    }
}

impl StepRecord {
    fn named_artifacts(&self) -> impl Iterator<Item = &str> {
        let claimed = self
            .evidence
            .iter()
            .flat_map(|hand_in| &hand_in.evidence.artifacts)
            .map(|artifact| artifact.name());
        self.step.artifacts.iter().map(String::as_str).chain(claimed)
    }
}
