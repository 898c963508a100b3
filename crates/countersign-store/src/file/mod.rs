//! The store in a folder. `docs/storage.md` gives the layout and what it assumes of the disk.

mod append;
mod cache;
mod files;
mod head_file;
mod index;
mod lifecycle;
mod moving;
mod read;
mod scan;
mod transfer;

use std::sync::Arc;
use std::{fmt, io};

use camino::{Utf8Path, Utf8PathBuf};

use self::append::Writer;
use self::cache::Cache;
use self::files::Optional;
pub use self::moving::MovingStore;
use crate::disk::{Disk, FileStat, OsDisk};
use crate::{
    Blob, Commit, Created, Head, Listing, Location, Query, Record, Store, StoreError,
    check_blob_id, check_run_id, key_digest,
};

const JOURNAL: &str = "journal.jsonl";
const HEAD_FILE: &str = ".head";
const BLOB_PREFIX: &str = ".blob-";
const KEY_PREFIX: &str = ".key-";
const TORN_PREFIX: &str = ".torn-";

/// Each writer holds two descriptors, and some systems give a process only 256.
const OPEN_WRITERS: usize = 80;
const REMEMBERED_HEADS: usize = 512;

/// A store in a folder, which many threads and processes can share. Clones share open files.
#[derive(Clone)]
pub struct FileStore(Arc<StoreFolder>);

/// The store's folder, and what this process remembers of it.
struct StoreFolder {
    disk: Box<dyn Disk>,
    path: Utf8PathBuf,
    /// The journals that this process wrote last, kept open for the next append.
    writers: Cache<Writer>,
    /// The durable head of each journal, for as long as it keeps this stat.
    heads: Cache<(FileStat, Head)>,
}

impl FileStore {
    /// Opens the store at `path`, and writes nothing. A missing folder is an empty store.
    pub fn open(path: impl AsRef<Utf8Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        let failed = |source| StoreError::io(format!("open the store at {path:?}"), source);
        // A later change of the working directory must not move the store.
        let path = camino::absolute_utf8(path).map_err(failed)?;
        match path.metadata() {
            Ok(found) if !found.is_dir() => Err(failed(io::ErrorKind::NotADirectory.into())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error)),
            _ => Ok(Self::on_disk(OsDisk, path)),
        }
    }

    /// The store at `root` on another disk, such as a simulated one.
    pub fn on_disk(disk: impl Disk, root: impl AsRef<Utf8Path>) -> Self {
        Self(Arc::new(StoreFolder {
            disk: Box::new(disk),
            path: root.as_ref().into(),
            writers: Cache::new(OPEN_WRITERS),
            heads: Cache::new(REMEMBERED_HEADS),
        }))
    }
}

impl fmt::Debug for FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileStore").field(&self.0.path).finish()
    }
}

impl Store for FileStore {
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        check_run_id(run)?;
        if first.record.previous() != Head::EMPTY {
            return Err(StoreError::conflict(run, 0));
        }
        let created = self.0.create(run, key.map(key_digest).as_deref(), &first);
        created.map_err(|failure| self.0.explain(failure, "create", run))
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        check_run_id(run)?;
        self.0.append(run, &commit).map_err(|failure| self.0.explain(failure, "append to", run))
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        check_run_id(run)?;
        self.0.read(run, after).map_err(|failure| self.0.explain(failure, "read", run))
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        let failed = |source| StoreError::io(format!("list the runs in {}", self.0.path), source);
        self.0.list(query).map_err(failed)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        check_run_id(run)?;
        check_blob_id(id)?;
        self.0.blob(run, id).map_err(|failure| self.0.explain(failure, "read a blob of", run))
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        check_run_id(run)?;
        self.0.remove(run).map_err(|source| self.0.explain(source.into(), "remove", run))
    }

    fn location(&self) -> Location {
        Location::Folder(self.0.path.clone())
    }
}

/// A [`StoreError`], or a bare disk error, to which [`StoreFolder::explain`] adds what was being done.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl StoreFolder {
    fn explain(&self, failure: Failure, verb: &str, run: &str) -> StoreError {
        match failure {
            Failure::Store(error) => error,
            Failure::Disk(source) => {
                StoreError::io(format!("{verb} run {run:?} in {}", self.path), source)
            }
        }
    }

    fn file_of(&self, run: &str, name: &str) -> Utf8PathBuf {
        let len = self.path.as_str().len() + run.len() + name.len() + 2;
        let mut path = Utf8PathBuf::with_capacity(len);
        path.extend([self.path.as_str(), run, name]);
        path
    }

    /// Whether the folder of this name is a run, if perhaps a damaged one.
    fn is_run(&self, run: &str) -> io::Result<bool> {
        Ok(self.exists(&self.file_of(run, JOURNAL))?
            || self.exists(&self.file_of(run, HEAD_FILE))?)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, Failure> {
        let path = self.file_of(run, &format!("{BLOB_PREFIX}{id}"));
        let detail = match self.read_file(&path).optional()?.map(Blob::new) {
            Some(blob) if blob.id() == id => return Ok(blob.into_bytes()),
            Some(_) => "the blob does not match its digest",
            None if self.is_run(run)? => "the blob is missing",
            None => return Err(StoreError::not_found(run).into()),
        };
        Err(StoreError::corrupt(run, path, detail).into())
    }
}
