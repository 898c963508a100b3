//! Remembers the digests of files by what the file system says of them, so that unchanged files are not read again.
//!
//! On disk it is `FORMAT`, the entries in order, and a digest of the entries.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_contract::Digest;

use super::digest::Hashes;
use crate::files;

const FORMAT: &[u8] = b"countersign digests 2\n";
const PREFIX: &str = "digests-";
const MOST_BYTES: usize = 256 << 20;
/// A cache that was not written for this long is taken to be that of a removed worktree.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// A hash of a file's path and of what the file system says of it.
pub(super) type Key = [u8; 16];
/// A key, and then the three hashes of [`Hashes`].
pub(super) type Entry = [u8; 88];

pub(super) fn entry(key: Key, hashes: &Hashes) -> Entry {
    let mut entry = [0; 88];
    entry[..16].copy_from_slice(&key);
    entry[16..48].copy_from_slice(hashes.digest.as_bytes());
    entry[48..68].copy_from_slice(&hashes.blob);
    entry[68..].copy_from_slice(&hashes.blob_with_lf);
    entry
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// The entries, in order.
    bytes: Vec<u8>,
    /// The start of each entry's key. These are searched, since they fit in the processor's cache.
    key_starts: Vec<u64>,
}

fn key_start(key: &[u8]) -> u64 {
    key.first_chunk().copied().map_or(0, u64::from_be_bytes)
}

impl Table {
    fn new(bytes: Vec<u8>) -> Self {
        let key_starts = bytes.chunks_exact(size_of::<Entry>()).map(key_start).collect();
        Self { bytes, key_starts }
    }

    pub(super) fn len(&self) -> usize {
        self.key_starts.len()
    }

    pub(super) fn get(&self, key: Key) -> Option<Hashes> {
        let index = self.key_starts.binary_search(&key_start(&key)).ok()?;
        let entry: &Entry = &self.bytes.as_chunks().0[index];
        if !entry.starts_with(&key) {
            return None;
        }
        Some(Hashes {
            digest: Digest::from_bytes(entry[16..48].try_into().ok()?),
            blob: entry[48..68].try_into().ok()?,
            blob_with_lf: entry[68..].try_into().ok()?,
        })
    }

    fn load(file: &Path) -> Option<Self> {
        let mut bytes = files::read_regular(file, MOST_BYTES).ok()??;
        let (entries, seal) = bytes.strip_prefix(FORMAT)?.split_last_chunk()?;
        if Digest::of(entries).as_bytes() != seal {
            return None;
        }
        bytes.truncate(FORMAT.len() + entries.len());
        bytes.drain(..FORMAT.len());
        Some(Self::new(bytes))
    }

    /// Fails if there is no store, since only a run may bring one into being.
    fn write(&self, file: &Path) -> io::Result<()> {
        let folder = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir(folder)
            .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
        let mut draft = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?;
        let entries = self.bytes.as_slice();
        for part in [FORMAT, entries, Digest::of(entries).as_bytes()] {
            draft.write_all(part)?;
        }
        draft.persist(file)?;
        remove_forgotten(folder)
    }
}

fn remove_forgotten(folder: &Path) -> io::Result<()> {
    for other in folder.read_dir()? {
        let other = other?;
        if other.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && other.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR)
        {
            fs::remove_file(other.path())?;
        }
    }
    Ok(())
}

/// The cache of one work folder.
#[derive(Debug)]
pub(crate) struct DigestCache {
    file: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// `None` until the first scan.
    table: Option<Arc<Table>>,
    unsaved: bool,
}

impl DigestCache {
    pub(crate) fn new(root: &Path, store: Option<&Path>) -> Self {
        let name = format!("{PREFIX}{:.24}", Digest::of(root.as_os_str().as_encoded_bytes()));
        Self { file: store.map(|store| store.join(".cache").join(name)), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn table(&self) -> Arc<Table> {
        let load = || Arc::new(self.file.as_deref().and_then(Table::load).unwrap_or_default());
        self.state().table.get_or_insert_with(load).clone()
    }

    pub(super) fn replace(&self, mut entries: Vec<Entry>) {
        entries.sort_unstable();
        *self.state() =
            State { table: Some(Arc::new(Table::new(entries.into_flattened()))), unsaved: true };
    }

    /// Writes the cache if it has changed. A failure only costs the next process some time.
    pub(super) fn save(&self) {
        let mut state = self.state();
        if let (true, Some(table), Some(file)) = (state.unsaved, &state.table, &self.file) {
            match table.write(file) {
                Ok(()) => state.unsaved = false,
                Err(error) => tracing::debug!(%error, ?file, "the digest cache was not saved"),
            }
        }
    }
}
