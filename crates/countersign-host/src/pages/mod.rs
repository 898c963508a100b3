//! The readable pages of a run, as files.

mod folders_ahead;

use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path};
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8Path;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use countersign_engine::host::PageFiles;

use self::folders_ahead::FoldersAhead;
use crate::files::{self, At};
use crate::{StoreFolders, names};

const JOURNAL: &str = "journal.jsonl";
const LIVE_NOTE: &str = ".live.json";
const MOST_NOTE_BYTES: usize = 16 << 10;

/// No page of ours is this large, so one that is cut here is still seen to differ.
const MOST_PAGE_BYTES: usize = 256 << 20;

/// Keeps pages on this machine's disks.
#[derive(Debug, Default)]
pub struct LocalPages {
    folders_ahead: FoldersAhead,
    /// A store whose pages are apart from its records, so that it does not make their folder itself.
    store: Option<StoreFolders>,
    has_made_folder: AtomicBool,
}

impl LocalPages {
    /// Pages that also make the pages' folder of `store`, whenever that is missing.
    pub fn apart_from(store: StoreFolders) -> Self {
        Self { store: Some(store), ..Self::default() }
    }
}

impl PageFiles for LocalPages {
    fn expect(&self, root: &Utf8Path, path: &Utf8Path) {
        if let Some(folder) = path.parent()
            && !root.join(folder).is_dir()
        {
            self.folders_ahead.request(root, folder);
        }
    }

    fn write(&self, root: &Utf8Path, pages: &[(String, String)]) -> io::Result<()> {
        if let Some(store) = &self.store
            && root.starts_with(&store.pages)
            && (!self.has_made_folder.swap(true, Ordering::Relaxed) || !root.is_dir())
        {
            store.make_pages_folder().at(&store.pages)?;
        }
        write(root, pages)
    }

    fn has(&self, root: &Utf8Path, path: &str) -> bool {
        root.join(path).symlink_metadata().is_ok()
    }

    fn remove(&self, root: &Utf8Path) -> io::Result<()> {
        files::remove_folder(root.as_ref())
    }

    fn set_live_note(&self, root: &Utf8Path, note: Option<&[u8]>) -> io::Result<()> {
        let path = root.join(LIVE_NOTE);
        let Some(note) = note else { return std::fs::remove_file(&path).at(&path) };
        let mut file = tempfile::NamedTempFile::with_prefix_in(LIVE_NOTE, root)?;
        file.write_all(note)?;
        file.persist(&path)?;
        Ok(())
    }

    fn read_live_note(&self, root: &Utf8Path) -> io::Result<Vec<u8>> {
        Ok(files::read_regular(root.join(LIVE_NOTE).as_ref(), MOST_NOTE_BYTES)?.unwrap_or_default())
    }

    fn read(&self, root: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>> {
        read(root)
    }
}

/// Writes every page that can be written, and returns the first failure.
fn write(root: &Utf8Path, pages: &[(String, String)]) -> io::Result<()> {
    if pages.is_empty() {
        return Ok(());
    }
    let open = || Dir::open_ambient_dir(root, ambient_authority());
    let folder = open().or_else(|_| std::fs::create_dir_all(root).and_then(|()| open()));
    let folder = folder.at(root)?;
    let mut outcome = Ok(());
    for (path, text) in pages {
        if let Err(error) = write_page(&folder, path.as_ref(), text) {
            outcome = outcome.and(Err(error).at(root.join(path)));
        }
    }
    outcome
}

fn write_page(root: &Dir, path: &Path, text: &str) -> io::Result<()> {
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    if !plain || path == Path::new(JOURNAL) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "this is not the path of a page"));
    }
    // A page is always a new file. What stood there may be a FIFO, or a link to the journal.
    let create = || root.open_with(path, OpenOptions::new().write(true).create_new(true));
    let mut file = create().or_else(|error| {
        match (error.kind(), path.parent()) {
            (ErrorKind::NotFound, Some(parent)) => create_folders(root, parent)?,
            (ErrorKind::AlreadyExists, _) => root.remove_file(path)?,
            _ => return Err(error),
        }
        create()
    })?;
    file.write_all(text.as_bytes())
}

/// Makes `folder` below `root`, which exists.
fn make_folder(root: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    create_folders(&Dir::open_ambient_dir(root, ambient_authority())?, folder.as_ref())
}

/// Most of a page's folders are new, so going down from the top wastes the fewest calls.
fn create_folders(root: &Dir, path: &Path) -> io::Result<()> {
    let mut inner = None;
    for name in path {
        let folder = inner.as_ref().unwrap_or(root);
        inner = Some(match folder.create_dir(name) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => folder.open_dir(name)?,
        });
    }
    Ok(())
}

/// The pages, in the order of their paths. A folder that is not there has none.
fn read(root: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut pages = Vec::new();
    let mut folders = vec![(String::new(), root.as_std_path().to_owned())];
    while let Some((folder, place)) = folders.pop() {
        let entries = match place.read_dir() {
            Err(error) if files::is_absent(&error) => continue,
            entries => entries.at(&place)?,
        };
        for entry in entries {
            let entry = entry.at(&place)?;
            let name = entry.file_name();
            let path = names::join(&folder, &name);
            if name.as_encoded_bytes().starts_with(b".") || path == JOURNAL {
                continue;
            }
            if entry.file_type().at(entry.path())?.is_dir() {
                folders.push((path, entry.path()));
            } else {
                let bytes = files::read_regular(&entry.path(), MOST_PAGE_BYTES)?;
                pages.push((path, bytes.unwrap_or_default()));
            }
        }
    }
    pages.sort_unstable();
    Ok(pages)
}
