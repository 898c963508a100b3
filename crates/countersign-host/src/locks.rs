//! Locks among this machine's processes, which the system frees however a process dies.
//!
//! Where a lock cannot be had at all, as on some network file systems, the work goes on without it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use countersign_contract::Digest;
use countersign_engine::host::ProcessLock;

/// A file that has been locked. Dropping this lets go.
pub(crate) struct Locked(pub(crate) File);

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing would not be enough while a child that is being started has a copy.
        _ = self.0.unlock();
    }
}

/// A lock on a file that was made for it. The file is removed before the lock is free.
struct NamedLock {
    path: PathBuf,
    _lock: Locked,
}

impl Drop for NamedLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// The folder itself is locked, so nothing is written, and drivers with different stores meet too.
pub(crate) fn try_lock_folder(folder: &Utf8Path) -> Option<ProcessLock> {
    let Ok(file) = File::open(folder) else { return Some(Box::new(())) };
    match file.try_lock() {
        Ok(()) => Some(Box::new(Locked(file))),
        Err(TryLockError::WouldBlock) => None,
        Err(TryLockError::Error(_)) => Some(Box::new(())),
    }
}

pub(crate) fn try_lock(name: &str) -> Option<ProcessLock> {
    let path = path_of(name);
    let Ok(file) = open(&path, true) else { return Some(Box::new(())) };
    match file.try_lock() {
        Ok(()) if is_at(&file, &path) => Some(Box::new(NamedLock { path, _lock: Locked(file) })),
        // Its last holder has removed the file since we opened it, so another may have a new one.
        Ok(()) | Err(TryLockError::WouldBlock) => None,
        Err(TryLockError::Error(_)) => Some(Box::new(())),
    }
}

pub(crate) fn is_locked(name: &str) -> bool {
    let Ok(file) = open(&path_of(name), false) else { return false };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// Not under `TMPDIR`, which differs between a terminal and a server that a client started.
fn path_of(name: &str) -> PathBuf {
    format!("/tmp/countersign-{:.32}.lock", Digest::of(name)).into()
}

/// Anyone can write to the folder, so this follows no link and waits for no pipe.
#[cfg(unix)]
fn open(path: &Path, create: bool) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let mut flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    flags.set(OFlags::CREATE, create);
    Ok(rustix::fs::open(path, flags, Mode::from_raw_mode(0o644))?.into())
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((file.metadata(), path.metadata()), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

#[cfg(not(unix))]
fn open(_: &Path, _: bool) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    false
}
