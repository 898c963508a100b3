//! Makes the folders of coming pages on a thread of its own, while the caller waits for the disk.
//!
//! That only saves time: whoever writes a page makes the folders that are still missing.

use std::sync::OnceLock;
use std::sync::mpsc::{SyncSender, sync_channel};

use camino::{Utf8Path, Utf8PathBuf};

use crate::pages;

/// The thread starts with the first request, and ends when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Groundwork(OnceLock<SyncSender<(Utf8PathBuf, Utf8PathBuf)>>);

impl Groundwork {
    /// Has `folder` made below `workspace`, unless the thread is busy. Nothing is ever queued.
    pub(crate) fn request(&self, workspace: &Utf8Path, folder: &Utf8Path) {
        _ = self.0.get_or_init(start).try_send((workspace.to_owned(), folder.to_owned()));
    }
}

fn start() -> SyncSender<(Utf8PathBuf, Utf8PathBuf)> {
    let (sender, requests) = sync_channel::<(Utf8PathBuf, Utf8PathBuf)>(0);
    _ = std::thread::Builder::new().name("countersign-pages".to_owned()).spawn(move || {
        for (workspace, folder) in requests {
            _ = pages::make_folder(&workspace, &folder);
        }
    });
    sender
}
