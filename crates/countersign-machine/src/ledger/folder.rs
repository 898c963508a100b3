//! What the ledger knows of the work folder, besides the log of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::Digest;

use super::Ledger;
use crate::{
    Adoption, ByProduct, ChangeSource, Entry, Event, FileChange, FilesVersion, GitMove,
    IgnoredFiles, Recorded, VerdictRecord,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct FolderRecord {
    kept: Vec<Digest>,
    by_products: BTreeMap<String, ByProduct>,
    adoptions: Vec<Recorded<Adoption>>,
    ignored: Option<Arc<IgnoredFiles>>,
    git_moves: Vec<GitMove>,
    /// Where the changes of the latest event begin in the log.
    before_latest_changes: FilesVersion,
    /// The changes of the latest undo or redo.
    last_undo: Vec<FileChange>,
    /// They are recorded, but may not be in the folder yet.
    is_unwritten: bool,
    /// The files that have voided a pass, with nobody known to have changed them.
    voided: BTreeSet<String>,
    /// Those that have just done so again, which stops the run at its next gate.
    pub voided_again: BTreeSet<String>,
}

impl Ledger {
    /// Records a fact about the files, which may also come after the end.
    pub(super) fn record_of_files(&mut self, entry: &Entry) {
        let folder = &mut self.folder;
        match &entry.event {
            Event::Files(changes) => {
                folder.before_latest_changes = self.files.version();
                self.files.record(changes.iter().cloned());
                // A file that has a change on record is work again.
                for change in changes.iter() {
                    folder.by_products.remove(&change.path);
                }
            }
            Event::Kept(blobs) => folder.kept.extend_from_slice(blobs),
            Event::ByProducts(files) => {
                folder
                    .by_products
                    .extend(files.iter().map(|file| (file.path.clone(), file.clone())));
            }
            Event::Adopted(adoption) => {
                self.files.adopt(&adoption.files);
                folder.adoptions.push(entry.recorded(adoption));
            }
            Event::Ignored(ignored) => folder.ignored = Some(ignored.clone()),
            Event::GitMoved(moves) => folder.git_moves.extend_from_slice(moves),
            Event::Undoing { .. } => {
                folder.last_undo = self.files.after(folder.before_latest_changes).to_vec();
                folder.last_undo.retain(|change| change.source.is_written_by_the_engine());
                folder.is_unwritten = true;
            }
            Event::Undone => folder.is_unwritten = false,
            _ => {}
        }
    }

    /// Whether a file now starts as something other than what the gate checked. The checked files
    /// would then be a change to it, which nothing has judged.
    pub(super) fn adopts_unchecked_content(&self, adoption: &Adoption) -> bool {
        let drift = self.files.since(self.gate.bound_to, &[]);
        let drifted: BTreeSet<&String> = drift.iter().map(|change| &change.path).collect();
        adoption.files.iter().any(|file| file.new_start != file.now || drifted.contains(&file.path))
    }

    /// Notes which files a pass was void for.
    pub(super) fn note_void(&mut self, record: &VerdictRecord) {
        for change in self.files.since(self.gate.bound_to, &[]) {
            let is_unexplained = change.source == ChangeSource::Unknown
                && record.files.binary_search(&change.path).is_ok();
            if is_unexplained && !self.folder.voided.insert(change.path.clone()) {
                self.folder.voided_again.insert(change.path);
            }
        }
    }

    /// The blobs that hold the contents of files, oldest first.
    pub fn kept_contents(&self) -> &[Digest] {
        &self.folder.kept
    }

    /// The files that were found to be by-products, by path. Some may be gone by now.
    pub fn by_products(&self) -> &BTreeMap<String, ByProduct> {
        &self.folder.by_products
    }

    /// Each time that changes were taken into the starting point.
    pub fn adoptions(&self) -> &[Recorded<Adoption>] {
        &self.folder.adoptions
    }

    /// What had happened among the ignored files at the latest gate, if anything had.
    pub fn ignored_files(&self) -> Option<&Arc<IgnoredFiles>> {
        self.folder.ignored.as_ref().filter(|ignored| !ignored.is_empty())
    }

    /// The commits and pushes since the start.
    pub fn git_moves(&self) -> &[GitMove] {
        &self.folder.git_moves
    }

    /// The changes of the latest undo or redo.
    pub fn last_undo(&self) -> &[FileChange] {
        &self.folder.last_undo
    }

    /// Those changes, for as long as the engine may not have written them all.
    pub fn unwritten_changes(&self) -> &[FileChange] {
        if self.folder.is_unwritten { &self.folder.last_undo } else { &[] }
    }
}
