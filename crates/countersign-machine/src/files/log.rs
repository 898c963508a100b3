//! The history of a run's files, as differences from the start.

use std::collections::BTreeMap;

use countersign_contract::Digest;

use super::{AdoptedFile, ChangeSource, FileChange};

/// A moment in a [`FileLog`]. With the starting files it fixes the content of every file, so it is
/// what evidence and verdicts are bound to. The default is the start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilesVersion {
    changes: usize,
    adoptions: usize,
}

/// Every change to the files that the run has observed, and every move of its starting point.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileLog {
    changes: Vec<FileChange>,
    adoptions: Vec<AdoptedFile>,
}

impl FileLog {
    /// The present moment.
    pub fn version(&self) -> FilesVersion {
        FilesVersion { changes: self.changes.len(), adoptions: self.adoptions.len() }
    }

    /// The recorded changes after `version`, in order.
    pub fn after(&self, version: FilesVersion) -> &[FileChange] {
        self.changes.get(version.changes..).unwrap_or_default()
    }

    /// The recorded changes up to `version`, in order.
    pub fn changes_up_to(&self, version: FilesVersion) -> &[FileChange] {
        self.changes.get(..version.changes).unwrap_or_default()
    }

    /// The files that were adopted after `version`, in order.
    pub fn adopted_after(&self, version: FilesVersion) -> &[AdoptedFile] {
        self.adoptions.get(version.adoptions..).unwrap_or_default()
    }

    /// The files that differ between two moments, by path.
    pub fn between(&self, from: FilesVersion, to: FilesVersion) -> Vec<FileChange> {
        net(self.changes.get(from.changes..to.changes).unwrap_or_default(), [])
    }

    /// The files that differ from how they were at `version`, once the `unrecorded` changes are added.
    pub fn since(&self, version: FilesVersion, unrecorded: &[FileChange]) -> Vec<FileChange> {
        net(self.after(version).iter().chain(unrecorded), [])
    }

    /// Like [`between`](Self::between), but a file that was adopted meanwhile is compared with its new start.
    pub fn work_between(&self, from: FilesVersion, to: FilesVersion) -> Vec<FileChange> {
        net(
            self.changes.get(from.changes..to.changes).unwrap_or_default(),
            self.adoptions.get(from.adoptions..to.adoptions).unwrap_or_default(),
        )
    }

    /// Like [`work_between`](Self::work_between) up to the present, with what is yet to be recorded.
    pub fn work_since(
        &self,
        version: FilesVersion,
        unrecorded: &[FileChange],
        newly_adopted: &[AdoptedFile],
    ) -> Vec<FileChange> {
        let adopted = self.adopted_after(version).iter().chain(newly_adopted);
        net(self.after(version).iter().chain(unrecorded), adopted)
    }

    pub(crate) fn record(&mut self, changes: impl IntoIterator<Item = FileChange>) {
        self.changes.extend(changes);
    }

    pub(crate) fn adopt(&mut self, files: &[AdoptedFile]) {
        self.adoptions.extend_from_slice(files);
    }
}

/// What a sequence of changes to one file comes to.
struct Net {
    before: Option<Digest>,
    after: Option<Digest>,
    is_ignored: bool,
    by_executor: bool,
    /// The last source other than the executor and an undo.
    by_other: Option<ChangeSource>,
    was_undone_last: bool,
}

impl Net {
    fn unchanged(digest: Option<Digest>) -> Self {
        Self {
            before: digest,
            after: digest,
            is_ignored: false,
            by_executor: false,
            by_other: None,
            was_undone_last: false,
        }
    }

    fn add(&mut self, change: &FileChange) {
        self.after = change.after;
        self.is_ignored |= change.ignored;
        self.was_undone_last = change.source == ChangeSource::Undo;
        match change.source {
            ChangeSource::Executor | ChangeSource::Redo => self.by_executor = true,
            ChangeSource::Undo => {}
            other => self.by_other = Some(other),
        }
    }

    /// The executor answers for any file that it had a hand in, until its part is taken back.
    fn source(&self) -> ChangeSource {
        match self.by_other {
            Some(other) if self.was_undone_last || !self.by_executor => other,
            _ if self.by_executor => ChangeSource::Executor,
            _ if self.was_undone_last => ChangeSource::Undo,
            _ => ChangeSource::Unknown,
        }
    }
}

/// Folds a sequence of changes, so that a change that was undone or adopted is no change.
fn net<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
    adopted: impl IntoIterator<Item = &'a AdoptedFile>,
) -> Vec<FileChange> {
    let mut by_path = BTreeMap::new();
    for change in changes {
        by_path.entry(&change.path).or_insert_with(|| Net::unchanged(change.before)).add(change);
    }
    for file in adopted {
        by_path.entry(&file.path).or_insert_with(|| Net::unchanged(file.now)).before =
            file.new_start;
    }
    let mut differing = Vec::new();
    for (path, net) in by_path {
        if net.before != net.after {
            let change = FileChange::new(path, net.before, net.after);
            differing.push(FileChange { source: net.source(), ignored: net.is_ignored, ..change });
        }
    }
    differing
}
