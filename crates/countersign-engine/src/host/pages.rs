use std::io;

use camino::Utf8Path;

/// Keeps a run's readable pages as files. Each page has a path below the run's `folder`.
pub trait PageFiles: Send + Sync + 'static {
    /// Says that a page at `path` will be written if the change in hand is stored, so that its folders
    /// can be made while the journal is being synced. This must not wait, nor write the page.
    fn expect(&self, _folder: &Utf8Path, _path: &Utf8Path) {}

    /// Writes `pages`, each a path and its text. It does not sync them.
    fn write(&self, folder: &Utf8Path, pages: &[(String, String)]) -> io::Result<()>;

    /// Whether the page at `path` is there. This is asked only of pages that are apart from their journal.
    fn has(&self, _folder: &Utf8Path, _path: &str) -> bool {
        true
    }

    /// Deletes pages that are apart from their journal, with their folder.
    fn remove(&self, _folder: &Utf8Path) -> io::Result<()> {
        Ok(())
    }

    /// Replaces or removes the small note of what an agent is doing now, which is no page. A reader in
    /// another process never sees a part of it. It is not synced.
    fn set_live_note(&self, _folder: &Utf8Path, _note: Option<&[u8]>) -> io::Result<()> {
        Ok(())
    }

    /// That note, which is empty if there is none.
    fn read_live_note(&self, _folder: &Utf8Path) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// The paths and bytes of the pages: every file but the journal and those whose names start with
    /// a dot. A link or special file reads as empty.
    fn read(&self, folder: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>>;
}
