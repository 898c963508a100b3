//! Keeps a run's readable pages level with its journal. A failure here never fails a change.

use countersign_graph::Layout;
use countersign_store::Head;
use countersign_text::Storage;

use crate::Run;
use crate::commit::Loaded;

/// The pages of the history from the entry `from` on.
pub(crate) struct DuePages {
    pages: Vec<(String, String)>,
    from: usize,
    /// Whether a later change may rewrite one: a current-state page, or the delivery.
    can_be_outdated: bool,
}

impl Run {
    pub(crate) fn unprojected_pages(&self, loaded: &Loaded) -> Option<DuePages> {
        let (state, from) = (&loaded.state, loaded.projected);
        let has_pages = matches!(*self.open.storage, Storage::Folder { pages: true, .. });
        (has_pages && from < state.history().len()).then(|| DuePages {
            pages: countersign_text::pages(state, from),
            from,
            can_be_outdated: state.ending().is_some()
                || state.flow().spec().workspace == Layout::CurrentState,
        })
    }

    /// Lets the host get ready for the page that lies deepest, while the change is being synced.
    pub(crate) fn expect_pages(&self, due: Option<&DuePages>) {
        let paths = due.iter().flat_map(|due| &due.pages).map(|(path, _)| path);
        if let Some(path) = paths.max_by_key(|path| path.len())
            && let Storage::Folder { workspace, .. } = &*self.open.storage
        {
            self.engine.parts().host.expect_page(workspace, path.as_ref());
        }
    }

    /// Writes the pages as they are at `head`. No lock spans an append and its pages, so these may
    /// land on top of another process's newer ones. Whoever finds the run moved on after writing
    /// therefore writes them again.
    pub(crate) fn write_pages(&self, mut due: Option<DuePages>, mut head: Head) {
        let (parts, id) = (self.engine.parts(), self.id().as_str());
        while let Some(written) = due.take().filter(|due| !due.pages.is_empty())
            && let Storage::Folder { workspace, .. } = &*self.open.storage
        {
            if let Err(error) = parts.host.write_pages(workspace, &written.pages) {
                tracing::warn!(run = id, %error, "the change is stored, but its pages were not written; `countersign export` rebuilds them");
            }
            if written.can_be_outdated
                && parts.store.read(id, &head).is_ok_and(|news| !news.is_empty())
                && let Ok(latest) = self.catch_up(&mut None)
            {
                (latest.projected, head) = (written.from, latest.head);
                due = self.unprojected_pages(latest);
            }
        }
    }
}
