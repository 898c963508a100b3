//! The note by which a folder knows that it is one of a run's.

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{Digest, Revision};
use countersign_machine::RunState;
use countersign_store::Location;
use serde::{Deserialize, Serialize};

use crate::commit::{Loaded, labels};
use crate::host::checkouts::Checkout;
use crate::host::work::IgnoredPaths;
use crate::start::random_suffix;
use crate::worktree::{below, cannot};
use crate::{Engine, Result};

/// What a checkout keeps of one run that works in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FolderNote {
    /// No other folder has it, on any machine.
    pub id: String,
    /// The work folder's path from the top of the checkout.
    pub folder: String,
    /// The revision whose files the folder was last given. The record knows of later ones that it made itself.
    pub caught_up_to: Revision,
    /// What was ignored once the setup had run, unless the run's starting files say that.
    pub ignored_paths: Option<IgnoredPaths>,
    /// The folders that hold what was taken out of this one.
    pub set_aside: Vec<Utf8PathBuf>,
}

/// A run that was pruned may have left a note, and a later one may have its id.
fn name_for(state: &RunState) -> String {
    format!("{} {}", state.id(), state.started_at().unix_millis())
}

impl FolderNote {
    pub(super) fn new(folder: &str, caught_up_to: Revision) -> Self {
        Self {
            id: format!("{:.12}", Digest::of_parts([random_suffix(), random_suffix()])),
            folder: folder.to_owned(),
            caught_up_to,
            ignored_paths: None,
            set_aside: Vec::new(),
        }
    }

    pub(crate) fn read(checkout: &dyn Checkout, state: &RunState) -> Option<Self> {
        serde_json::from_str(&checkout.note(&name_for(state))?).ok()
    }

    pub(super) fn write(&self, checkout: &dyn Checkout, state: &RunState) -> Result<()> {
        let failed = cannot("note which files the run's folder has");
        let text = serde_json::to_string(self).map_err(|error| failed(error.into()))?;
        checkout.set_note(&name_for(state), Some(&text)).map_err(&failed)
    }
}

/// The note of a run that is about to be stored.
pub(crate) struct FirstNote {
    note: FolderNote,
    /// It is not, if a start in the same millisecond has the same id.
    is_new: bool,
}

impl FirstNote {
    pub fn label(&self) -> String {
        labels::folder_id(&self.note.id)
    }

    /// Binds the run, which has been stored with `change`, to its first folder.
    pub fn bind(self, loaded: &mut Loaded, change: &countersign_machine::Change) {
        loaded.itinerary.add(&loaded.state, change, &loaded.fixed_labels);
        loaded.note = Some(self.note);
    }

    /// Removes the note, since the run was not stored.
    pub fn withdraw(&self, engine: &Engine, state: &RunState) {
        if self.is_new {
            engine.remove_first_note(state);
        }
    }
}

impl Engine {
    /// Gives the folder of a new run its id, if the run could go on in another clone. Without one
    /// the run still works, by its path, so a repository that cannot be written to is no error.
    pub(crate) fn note_first_folder(&self, state: &RunState) -> Option<FirstNote> {
        if matches!(self.location(), Location::Folder(_)) {
            return None;
        }
        state.pins().start_notes.commit.as_ref()?;
        let folder = state.pins().work_folder.as_deref()?;
        let checkout = self.checkout_around(folder)?;
        if let Some(note) = FolderNote::read(&*checkout, state) {
            let is_this_folders = below(checkout.top(), &note.folder) == folder;
            return if is_this_folders { Some(FirstNote { note, is_new: false }) } else { None };
        }
        let path = folder.strip_prefix(checkout.top()).ok()?;
        let note = FolderNote::new(path.as_str(), state.revision());
        if let Err(error) = note.write(&*checkout, state) {
            tracing::warn!(run = %state.id(), %error, "the run cannot go on in another clone");
            return None;
        }
        Some(FirstNote { note, is_new: true })
    }

    /// The run's work folder in the checkout that `place` is in, if it has one there.
    pub(super) fn noted_folder(
        &self,
        place: &Utf8Path,
        state: &RunState,
    ) -> Option<(Utf8PathBuf, FolderNote)> {
        let checkout = self.checkout_around(place)?;
        let note = FolderNote::read(&*checkout, state)?;
        Some((below(checkout.top(), &note.folder), note))
    }

    /// Removes the note from the checkout that the run started in. A worktree's goes with the worktree.
    pub(crate) fn remove_first_note(&self, state: &RunState) {
        let folder = state.pins_at_start().work_folder.as_deref();
        if let Some(checkout) = folder.and_then(|folder| self.checkout_around(folder)) {
            // One that stays does no harm.
            _ = checkout.set_note(&name_for(state), None);
        }
    }
}
