//! Makes the folders of coming pages on a thread of its own, while the caller waits for the disk.
//!
//! Making a folder costs about as much as a sync, so the two are better done at once.
//! It only saves time: whoever writes a page makes the folders that are still missing.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};

use camino::{Utf8Path, Utf8PathBuf};

/// The folder of a run's pages, and a folder to make in it.
type Request = (Utf8PathBuf, Utf8PathBuf);

/// The thread starts with the second request, which spares a one-off command its cost, and ends
/// when this is dropped.
#[derive(Debug, Default)]
pub(super) struct FoldersAhead {
    was_asked: AtomicBool,
    thread: OnceLock<SyncSender<Request>>,
}

impl FoldersAhead {
    /// Has `folder` made below `pages`, unless the thread is busy. Nothing is ever queued.
    pub(super) fn request(&self, pages: &Utf8Path, folder: &Utf8Path) {
        if self.was_asked.swap(true, Ordering::Relaxed) {
            _ = self.thread.get_or_init(start).try_send((pages.to_owned(), folder.to_owned()));
        }
    }
}

fn start() -> SyncSender<Request> {
    let (sender, requests) = sync_channel::<Request>(0);
    _ = std::thread::Builder::new().name("countersign-pages".to_owned()).spawn(move || {
        for (pages, folder) in requests {
            _ = super::make_folder(&pages, &folder);
        }
    });
    sender
}
