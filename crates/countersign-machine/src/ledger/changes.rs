//! What the file log means: which changes a gate must be told of, and which make evidence stale.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{Contract, Digest, Globs, StepId, words};
use serde::Serialize;

use super::{Ledger, StepRecord};
use crate::files::is_within;
use crate::{AdoptedFile, ChangeSource, FileChange, FileLog, FilesSeen, FilesVersion};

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
    /// It lies under a protected pattern. A new file there is allowed, but deserves a careful review.
    pub protected: bool,
    /// Who or what changed it. Only the run's own changes are the executor's to answer for.
    pub source: ChangeSource,
    /// Git ignores it, so its text is never shown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    /// Its digest before, if it was there.
    #[serde(skip)]
    pub before: Option<Digest>,
    /// Its digest after, if it is there.
    #[serde(skip)]
    pub after: Option<Digest>,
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
    /// The changes between two moments, judged against `contract`. A file that is just as it was
    /// adopted, or as a dependency handed it over, is not among them.
    pub fn changed_files(
        &self,
        (from, to): (FilesVersion, FilesVersion),
        contract: &Contract,
    ) -> Vec<ChangedFile> {
        self.describe_under(self.files.work_between(from, to), Some(contract))
    }

    /// The run's changes: up to its end if it has ended, and otherwise up to what is `seen` now.
    pub fn changes_of_run(&self, seen: &FilesSeen) -> Vec<ChangedFile> {
        let start = FilesVersion::default();
        let changes = match self.ended_at {
            Some(_) if self.is_complete == Some(true) => {
                self.files.work_between(start, self.verified_at())
            }
            Some(end) => self.files.work_between(start, end),
            None => self.files.work_since(start, &seen.changes, seen.newly_adopted()),
        };
        self.describe(changes)
    }

    /// How the files differ from the starting point, which has moved with each adoption and with what
    /// dependencies handed over.
    pub fn changes_from_starting_point(&self, seen: &FilesSeen) -> Vec<FileChange> {
        let mut moved = seen.newly_adopted().to_vec();
        for handover in &self.handovers {
            let arrived =
                handover.files.iter().filter(|(path, _)| !handover.lacking.contains(*path));
            moved.extend(arrived.map(|(path, content)| AdoptedFile {
                path: path.clone(),
                old_start: None,
                new_start: *content,
                now: *content,
            }));
        }
        self.files.work_since(FilesVersion::default(), &seen.changes, &moved)
    }

    /// The changes that were accepted with the step and, if it is the open one, those made for it so far.
    pub fn changes_of_step(&self, id: &StepId, seen: &FilesSeen) -> Option<Vec<ChangedFile>> {
        let position = self.steps.iter().position(|record| record.step.id == *id)?;
        let mut stretches = FileLog::default();
        for (from, to) in &self.steps[position].spans {
            stretches.record(self.files.work_between(*from, *to));
        }
        if position == self.cursor {
            stretches.record(match self.ended_at {
                Some(end) => self.files.work_between(self.accepted_at, end),
                None => {
                    self.files.work_since(self.accepted_at, &seen.changes, seen.newly_adopted())
                }
            });
        }
        Some(self.describe(stretches.since(FilesVersion::default(), &[])))
    }

    /// Judges `changes` against the contract. A file that is just as a dependency handed it over is left out.
    pub fn describe(&self, changes: Vec<FileChange>) -> Vec<ChangedFile> {
        self.describe_under(changes, self.contract.as_deref())
    }

    fn describe_under(
        &self,
        changes: Vec<FileChange>,
        contract: Option<&Contract>,
    ) -> Vec<ChangedFile> {
        let mut files = Vec::with_capacity(changes.len());
        for change in changes {
            if self.is_as_handed_over(&change) {
                continue;
            }
            let is_in_scope = contract.is_none_or(|contract| contract.is_in_scope(&change.path));
            files.push(ChangedFile {
                status: change.status(),
                out_of_scope: change.source.is_own() && !is_in_scope,
                protected: contract
                    .is_some_and(|contract| contract.protected().matches(&change.path)),
                source: change.source,
                ignored: change.ignored,
                before: change.before,
                after: change.after,
                path: change.path,
            });
        }
        files
    }

    /// The accepted steps that changed files which are now as they were before, each with those files.
    pub fn undone_steps(&self) -> Vec<(StepId, Vec<String>)> {
        let until = self.ended_at.unwrap_or(self.files.version());
        let now: BTreeMap<&str, Option<Digest>> = (self.files.changes_up_to(until).iter())
            .map(|change| (change.path.as_str(), change.after))
            .collect();
        let mut undone = Vec::new();
        for record in self.steps[..self.cursor].iter().filter(|record| record.skipped.is_none()) {
            let mut paths = BTreeSet::new();
            for (from, to) in &record.spans {
                for change in self.files.work_between(*from, *to) {
                    if change.source.is_own()
                        && now.get(change.path.as_str()) == Some(&change.before)
                    {
                        paths.insert(change.path);
                    }
                }
            }
            if !paths.is_empty() {
                undone.push((record.step.id.clone(), paths.into_iter().collect()));
            }
        }
        undone
    }

    /// The moment of the files that the result is verified for, or else of those last accepted.
    pub fn verified_at(&self) -> FilesVersion {
        if self.result.review.is_some() { self.result.verified_at } else { self.accepted_at }
    }

    /// The accepted steps that changed or named any of `files`, each with those files.
    pub fn steps_touching<'a>(&self, files: &'a [FileChange]) -> Vec<(&StepId, Vec<&'a String>)> {
        let paths: BTreeMap<&str, &String> =
            files.iter().map(|change| (change.path.as_str(), &change.path)).collect();
        let mut steps = Vec::new();
        for record in &self.steps[..self.cursor] {
            let mut touched: BTreeSet<&String> = BTreeSet::new();
            for (from, to) in &record.spans {
                for change in self.files.between(*from, *to) {
                    touched.extend(paths.get(change.path.as_str()));
                }
            }
            for artifact in record.named_artifacts() {
                // The paths are sorted, so all that start with the artifact's name stand together.
                for (_, path) in paths.range(artifact..) {
                    if !path.starts_with(artifact) {
                        break;
                    }
                    if is_within(path, artifact) {
                        touched.insert(path);
                    }
                }
            }
            if !touched.is_empty() {
                steps.push((&record.step.id, touched.into_iter().collect()));
            }
        }
        steps
    }

    pub(crate) fn is_as_handed_over(&self, change: &FileChange) -> bool {
        self.handovers
            .iter()
            .any(|handover| handover.files.get(&change.path) == Some(&change.after))
    }

    /// The protected files that were changed or deleted while they were protected.
    pub(crate) fn protected_changes(&self, seen: &FilesSeen) -> Vec<FileChange> {
        let Some((protected, _)) = self.protection.last() else { return Vec::new() };
        if protected.is_empty() {
            return Vec::new();
        }
        let versions: BTreeSet<FilesVersion> =
            self.protection.iter().map(|(_, since)| *since).collect();
        let mut broken = BTreeMap::new();
        for version in versions {
            for change in self.files.work_since(version, &seen.changes, seen.newly_adopted()) {
                // A new file under a protected pattern is allowed, unless a dependency handed one over there.
                if self.protected_since(&change.path) == Some(version)
                    && (change.before.is_some() || self.was_handed_over(&change.path))
                    && !self.is_as_handed_over(&change)
                {
                    broken.insert(change.path.clone(), change);
                }
            }
        }
        for deletion in self.deleted_handovers(protected, &seen.changes) {
            broken.insert(deletion.path.clone(), deletion);
        }
        broken.into_values().collect()
    }

    /// The files at the time from which every contract version has protected `path`.
    fn protected_since(&self, path: &str) -> Option<FilesVersion> {
        let mut earliest = None;
        for (globs, since) in self.protection.iter().rev() {
            if !globs.matches(path) {
                break;
            }
            earliest = Some(*since);
        }
        earliest
    }

    fn was_handed_over(&self, path: &str) -> bool {
        self.handovers.iter().any(|handover| matches!(handover.files.get(path), Some(Some(_))))
    }

    /// The protected files that a dependency made here, and that are gone again. Compared with the
    /// start, such a file shows no change at all.
    fn deleted_handovers(&self, protected: &Globs, unrecorded: &[FileChange]) -> Vec<FileChange> {
        let start = FilesVersion::default();
        let differing: BTreeSet<String> =
            self.files.since(start, unrecorded).into_iter().map(|change| change.path).collect();
        let mut deletions = Vec::new();
        for change in self.files.after(start) {
            if change.before.is_none()
                && self.is_as_handed_over(change)
                && protected.matches(&change.path)
                && !differing.contains(&change.path)
                && self.was_absent_at_start(&change.path)
            {
                deletions.push(FileChange::new(&change.path, change.after, None));
            }
        }
        deletions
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
    pub(crate) fn drift_at_gate(
        &self,
        is_last_gate: bool,
        unrecorded: &[FileChange],
    ) -> Vec<String> {
        let drift =
            self.files.since(self.gate.bound_to, unrecorded).into_iter().map(|change| change.path);
        let step = match self.current_step() {
            Some(step) if !is_last_gate && drift.len() > 0 => step,
            _ => return drift.collect(),
        };
        let spans = step.spans.iter().copied().chain([(self.accepted_at, self.gate.bound_to)]);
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
            .since(self.result.verified_at, unrecorded)
            .into_iter()
            .map(|change| change.path)
            .collect()
    }
}

impl StepRecord {
    pub(super) fn named_artifacts(&self) -> impl Iterator<Item = &str> {
        let reported = self
            .evidence
            .iter()
            .flat_map(|hand_in| &hand_in.evidence.artifacts)
            .map(|artifact| artifact.name());
        self.step.artifacts.iter().map(String::as_str).chain(reported)
    }
}
