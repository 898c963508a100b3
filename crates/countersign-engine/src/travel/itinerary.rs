//! Which folder made which change to a run, as the labels of its records say.

use std::collections::HashMap;

use countersign_contract::Revision;
use countersign_machine::{Change, Event, FilesVersion, RunState};

use super::FolderNote;
use crate::commit::labels;

/// The folders of one run, by their ids. It stays empty for a run whose first folder has none.
#[derive(Default)]
pub(crate) struct Itinerary {
    first_folder: Option<String>,
    /// Each record that changed the files, and the first.
    file_changes: Vec<FileRecord>,
    /// The files that the first folder had when the run went on without it.
    left_first_folder_at: Option<FilesVersion>,
    /// The folder that the open claim was made from.
    claimed_in: Option<String>,
    /// The folder of an author who has neither answered nor let go.
    unfinished_in: Option<String>,
    /// The folder in which an undo is on record, and not yet written.
    undoing_in: Option<String>,
    /// When each folder's unfinished work was last taken up in another.
    abandoned: HashMap<String, Revision>,
    has_several_folders: bool,
}

struct FileRecord {
    revision: Revision,
    version: FilesVersion,
    folder: Option<String>,
}

impl Itinerary {
    /// Takes in the record of `change`, which has led to `state`.
    pub fn add(&mut self, state: &RunState, change: &Change, labels: &[String]) {
        if state.revision() == Revision(1) {
            self.first_folder = labels::folder_id_among(labels);
        }
        if self.first_folder.is_none() {
            return;
        }
        let folder = labels::folder_id_among(labels);
        self.has_several_folders |= folder.is_some() && folder != self.first_folder;

        let (revision, version) = (state.revision(), state.ledger().files().version());
        let changes_files = self.file_changes.last().is_none_or(|last| last.version != version);
        let is_claim = change.events.iter().any(|event| matches!(event, Event::Claimed(_)));
        let has_gone_on =
            if is_claim { folder.is_some() } else { state.claim().is_none() && changes_files };
        if self.unfinished_in == folder {
            if state.claim().is_none() {
                self.unfinished_in = None;
            }
        } else if has_gone_on && let Some(unfinished) = self.unfinished_in.take() {
            self.abandon(unfinished, revision);
        }
        if state.claim().is_none() {
            self.claimed_in = None;
        } else if is_claim {
            self.claimed_in.clone_from(&folder);
            if state.awaits_an_author() {
                self.unfinished_in.clone_from(&folder);
            }
        }

        if state.ledger().unwritten_changes().is_empty() {
            if let Some(undoing) = self.undoing_in.take()
                && Some(&undoing) != folder.as_ref()
            {
                self.abandon(undoing, revision);
            }
        } else if self.undoing_in.is_none() {
            self.undoing_in.clone_from(&folder);
        }

        if changes_files {
            if folder != self.first_folder {
                self.leave_first_folder();
            }
            self.file_changes.push(FileRecord { revision, version, folder });
        }
    }

    fn abandon(&mut self, folder: String, revision: Revision) {
        if self.first_folder.as_ref() == Some(&folder) {
            self.leave_first_folder();
        }
        self.abandoned.insert(folder, revision);
    }

    fn leave_first_folder(&mut self) {
        if self.left_first_folder_at.is_none() {
            self.left_first_folder_at = self.file_changes.last().map(|last| last.version);
        }
    }

    /// Whether the run's folders have ids, so that it can go on in another clone.
    pub fn is_kept(&self) -> bool {
        self.first_folder.is_some()
    }

    pub fn is_first_folder(&self, note: &FolderNote) -> bool {
        self.first_folder.as_ref() == Some(&note.id)
    }

    pub fn has_several_folders(&self) -> bool {
        self.has_several_folders
    }

    /// The files that the first folder had when another changed them, or took its work over.
    pub fn left_first_folder_at(&self) -> Option<FilesVersion> {
        self.left_first_folder_at
    }

    /// The latest of the record's files that this folder is known to have had.
    pub fn version_in(&self, note: &FolderNote) -> FilesVersion {
        let has_it = |record: &&FileRecord| {
            record.revision <= note.caught_up_to || record.folder.as_ref() == Some(&note.id)
        };
        self.file_changes.iter().rfind(has_it).map(|record| record.version).unwrap_or_default()
    }

    /// Whether this folder may hold half-done work which was then done in another.
    pub fn was_abandoned(&self, note: &FolderNote) -> bool {
        self.abandoned.get(&note.id).is_some_and(|at| *at > note.caught_up_to)
    }

    /// Whether any difference between this folder and the record is a new change.
    pub fn is_up_to_date(&self, note: &FolderNote) -> bool {
        let latest = self.file_changes.last().map(|record| record.version);
        latest == Some(self.version_in(note)) && !self.was_abandoned(note)
    }

    /// Whether the open claim was made from another folder than this one.
    pub fn is_claimed_elsewhere(&self, here: Option<&FolderNote>) -> bool {
        self.claimed_in.as_ref().is_some_and(|id| here.is_none_or(|note| note.id != *id))
    }
}
