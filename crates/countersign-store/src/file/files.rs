//! Small file operations that the rest of the file store is built from.

use std::io::{self, ErrorKind};
use std::ops::Deref;

use camino::Utf8Path;

use super::StoreFolder;
use crate::disk::{Access, DiskFile, Lock};

pub(super) const LOCKS: &str = ".locks";
pub(super) const INCOMING: &str = ".incoming";

pub(super) trait Optional<T> {
    /// Turns "there is no such file" into `None`.
    fn optional(self) -> io::Result<Option<T>>;
}

impl<T> Optional<T> for io::Result<T> {
    fn optional(self) -> io::Result<Option<T>> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

/// An open file that may hold a lock.
///
/// It unlocks before it closes, since a child process that is between fork and exec shares the
/// descriptor and would keep the lock alive.
pub(super) struct Handle(pub(super) Box<dyn DiskFile>);

impl Deref for Handle {
    type Target = dyn DiskFile;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Whether a sync failed only because nothing can be written there, so nothing is pending.
pub(super) fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput)
}

impl StoreFolder {
    pub(super) fn exists(&self, path: &Utf8Path) -> io::Result<bool> {
        Ok(self.disk.stat(path).optional()?.is_some())
    }

    pub(super) fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>> {
        Ok(self.disk.names(folder).optional()?.unwrap_or_default())
    }

    pub(super) fn read_file(&self, path: &Utf8Path) -> io::Result<Vec<u8>> {
        self.disk.open(path, Access::Read)?.read_from(0)
    }

    pub(super) fn touch(&self, path: &Utf8Path) -> io::Result<()> {
        self.disk.open(path, Access::Create).map(drop)
    }

    pub(super) fn delete(&self, path: &Utf8Path) -> io::Result<()> {
        self.disk.remove_file(path).optional().map(drop)
    }

    /// Writes and syncs a file that does not exist yet. Its name is not synced.
    pub(super) fn write_new(&self, path: &Utf8Path, bytes: &[u8]) -> io::Result<()> {
        let file = self.disk.open(path, Access::Create)?;
        file.write_at(0, bytes)?;
        file.sync()
    }

    /// Writes a file that is whole if it exists at all. Its name is not synced. The caller holds
    /// a lock that keeps others from doing the same in `folder`.
    pub(super) fn write_whole(
        &self,
        folder: &Utf8Path,
        name: &str,
        bytes: &[u8],
    ) -> io::Result<()> {
        let incoming = folder.join(INCOMING);
        self.delete(&incoming)?;
        self.write_new(&incoming, bytes)?;
        self.disk.rename(&incoming, &folder.join(name))
    }

    /// Makes a folder and its missing parents. None of them is synced.
    pub(super) fn create_folders(&self, path: &Utf8Path) -> io::Result<()> {
        if path.as_str().is_empty() || self.exists(path)? {
            return Ok(());
        }
        if let Some(parent) = path.parent() {
            self.create_folders(parent)?;
        }
        match self.disk.create_folder(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            other => other,
        }
    }

    /// Waits for the store-wide lock of this name.
    pub(super) fn lock(&self, name: &str) -> io::Result<Handle> {
        let path = self.file_of(LOCKS, name);
        let file = match self.disk.open(&path, Access::Create).optional()? {
            Some(file) => file,
            None => {
                self.create_store_folder()?;
                self.create_folders(&self.path.join(LOCKS))?;
                self.disk.open(&path, Access::Create)?
            }
        };
        file.lock(Lock::Exclusive)?;
        Ok(Handle(file))
    }
}
