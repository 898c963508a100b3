//! Keeps a run's readable pages level with its journal. A failure here never fails a change.

mod export;
mod faults;

use std::ops::Range;

use camino::Utf8Path;
use countersign_contract::RunId;
use countersign_graph::Layout;
use countersign_machine::RunState;
use countersign_store::Head;
use countersign_text::{Storage, View};

pub use self::faults::{PageFault, PageState};
use crate::commit::Loaded;
use crate::{Engine, Error, Result, Run};

/// The pages of one run.
pub(crate) struct Pages<'a> {
    run: &'a Run,
    /// `None` if the run keeps no pages as files.
    folder: Option<&'a Utf8Path>,
}

/// The pages that some entries of a run's history add or rewrite.
pub(crate) struct NewPages {
    entries: Range<usize>,
    /// Each is a path and its text.
    pages: Vec<(String, String)>,
}

impl<'a> Pages<'a> {
    pub fn of(run: &'a Run) -> Self {
        let folder = match &*run.open.storage {
            Storage::Folder { workspace, pages: true } => Some(workspace.as_path()),
            _ => None,
        };
        Self { run, folder }
    }

    /// Writes the pages that are not known to be there, such as those of a process that was killed.
    pub fn write_missing(&self, loaded: &mut Loaded) {
        self.write(self.missing(loaded), loaded);
    }

    /// Renders the pages that are not known to be there.
    pub fn missing(&self, loaded: &Loaded) -> NewPages {
        if !self.were_removed(&loaded.state) {
            return self.render(&loaded.state, loaded.entries_with_pages);
        }
        let mut all = self.render(&loaded.state, 0);
        // The first page is written last, so that it is there only if the others are.
        all.pages.reverse();
        all
    }

    /// Whether the pages have been deleted as a whole, as by `git clean`. That can happen only to pages
    /// which are apart from their journal, and says nothing against the run.
    pub fn were_removed(&self, state: &RunState) -> bool {
        let engine = &self.run.engine;
        let (Some(folder), Some(_)) = (self.folder, engine.separate_pages()) else { return false };
        !engine.host().pages.has(folder, countersign_text::first_page(state))
    }

    /// Lets the host make the deepest page's folders while the change is being synced.
    pub fn make_folders_for(&self, new: &NewPages) {
        let deepest = new.pages.iter().map(|(path, _)| path).max_by_key(|path| path.len());
        if let (Some(folder), Some(path)) = (self.folder, deepest) {
            self.run.engine.host().pages.expect(folder, path.as_ref());
        }
    }

    /// Writes the pages of entries that are stored.
    pub fn write(&self, new: NewPages, loaded: &mut Loaded) {
        loaded.entries_with_pages = new.entries.end;
        if new.pages.is_empty() {
            return;
        }
        self.write_files(&new);
        if may_be_rewritten(&loaded.state) {
            self.restore_newer_pages(new.entries.start, loaded.head);
        }
    }

    fn render(&self, state: &RunState, first_entry: usize) -> NewPages {
        let entries = first_entry..state.history().len();
        if self.folder.is_none() || entries.is_empty() {
            return NewPages { entries, pages: Vec::new() };
        }
        NewPages { entries, pages: countersign_text::pages(state, first_entry) }
    }

    fn write_files(&self, new: &NewPages) {
        if let Some(folder) = self.folder
            && let Err(error) = self.run.engine.host().pages.write(folder, &new.pages)
        {
            tracing::warn!(run = %self.run.id(), %error, "the change is stored, but its pages were not written; exporting the run rebuilds them");
        }
    }

    /// No lock spans an append and its pages, so ours may have landed on top of another process's
    /// newer ones. Whoever finds that the run has moved on since `head` therefore writes them again.
    fn restore_newer_pages(&self, first_entry: usize, mut head: Head) {
        let (engine, id) = (&self.run.engine, self.run.id());
        while engine.store().read(id.as_str(), &head).is_ok_and(|newer| !newer.is_empty()) {
            let mut slot = None;
            let Ok(latest) = engine.catch_up(id, &mut slot) else { return };
            self.write_files(&self.render(&latest.state, first_entry));
            head = latest.head;
        }
    }
}

/// Whether a later change can rewrite a page: the delivery, or a page that shows the current state.
fn may_be_rewritten(state: &RunState) -> bool {
    state.ending().is_some() || state.flow().spec().workspace == Layout::CurrentState
}

impl Engine {
    /// Deletes the pages of a run that has been removed, unless they went with its journal.
    pub(crate) fn remove_separate_pages(&self, id: &RunId) -> Result<()> {
        let Some(pages) = self.separate_pages() else { return Ok(()) };
        let folder = pages.join(id.as_str());
        let removed = self.host().pages.remove(&folder);
        removed.map_err(|error| Error::io(format_args!("delete `{folder}`"), &error))
    }
}

impl Run {
    /// Writes any page that a killed process left out, and returns the view.
    pub(crate) fn write_missing_pages(&self) -> Result<View> {
        self.with_loaded(|loaded| {
            self.restore_after_clean(loaded)?;
            Pages::of(self).write_missing(loaded);
            Ok(self.view_of(&loaded.state))
        })
    }
}
