//! A seeded disk in memory that fails, tears writes and loses power.
//!
//! ```
//! use countersign_store::{FileStore, Head, Record, SimDisk, Store};
//!
//! let disk = SimDisk::new(7);
//! let first = Record::seal(&Head::EMPTY, &["live"], &"started")?;
//! FileStore::on_disk(disk.clone(), "/store").create("demo", None, first.clone().into())?;
//!
//! disk.crash();
//! let store = FileStore::on_disk(disk.clone(), "/store");
//! assert_eq!(store.read("demo", &Head::EMPTY)?, [first]);
//! # Ok::<(), countersign_store::StoreError>(())
//! ```

mod media;
mod system;

use std::io::{self, ErrorKind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use camino::Utf8Path;

use self::media::{Change, Edit};
use self::system::System;
use crate::disk::{Access, Disk, DiskFile, FileStat, Lock};

/// What goes wrong at an I/O point. The operation itself may or may not take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This one operation fails. A file's failed sync may forget its data for good.
    Fail,
    /// The process dies: everything fails until [`SimDisk::restart`] or [`SimDisk::crash`].
    Kill,
    /// The power goes: what was not synced is dropped or torn at once, and everything fails until
    /// [`SimDisk::crash`] or [`SimDisk::restart`].
    PowerCut,
}

/// A simulated disk. Clones are the same disk, and one seed gives one behaviour on one thread.
///
/// An *I/O point* is any operation that writes, syncs, creates, renames or deletes.
#[derive(Clone)]
pub struct SimDisk(Arc<Shared>);

struct Shared {
    system: Mutex<System>,
    unlocked: Condvar,
}

impl SimDisk {
    /// An empty disk, whose choices all follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Shared { system: Mutex::new(System::new(seed)), unlocked: Condvar::new() }))
    }

    /// How many I/O points have been reached.
    pub fn io_points(&self) -> u64 {
        self.system().io_points
    }

    /// How many of the I/O points were syncs, of a file or a folder.
    pub fn syncs(&self) -> u64 {
        self.system().syncs
    }

    /// Arranges a fault for when [`io_points`](Self::io_points) is `point`: the first is point 0.
    pub fn inject(&self, point: u64, fault: Fault) {
        self.system().faults.insert(point, fault);
    }

    /// Short for [`inject`](Self::inject) with [`Fault::Fail`].
    pub fn fail_at(&self, point: u64) {
        self.inject(point, Fault::Fail);
    }

    /// Whether a kill or a power cut has stopped everything.
    pub fn is_down(&self) -> bool {
        self.system().is_down
    }

    /// Loses power and comes back. Each write and folder change that was not synced is kept,
    /// dropped or torn, and open files and their locks are gone.
    pub fn crash(&self) {
        self.system().lose_power();
        self.restart();
    }

    /// Starts a new process. Open files and their locks are gone, but what was not synced is
    /// still visible, and still at risk.
    pub fn restart(&self) {
        self.system().restart();
        self.0.unlocked.notify_all();
    }

    fn system(&self) -> MutexGuard<'_, System> {
        self.0.system.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self) -> io::Result<MutexGuard<'_, System>> {
        let system = self.system();
        if system.is_down { Err(system::stopped_error()) } else { Ok(system) }
    }
}

impl std::fmt::Debug for SimDisk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SimDisk").field("io_points", &self.io_points()).finish_non_exhaustive()
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Utf8Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut system = self.running()?;
        if access == Access::Create && system.find(path).is_err() {
            system.create(path, false)?;
        }
        let node = system.find(path)?;
        system.file(node)?;
        let handle = system.open_handle();
        Ok(Box::new(SimFile { disk: self.clone(), node, handle, access }))
    }

    fn stat(&self, path: &Utf8Path) -> io::Result<FileStat> {
        let system = self.running()?;
        Ok(system.stat(system.find(path)?))
    }

    fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>> {
        let system = self.running()?;
        // Backwards, since no real disk promises an order.
        Ok(system.folder(system.find(folder)?)?.visible.keys().rev().cloned().collect())
    }

    fn create_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut system = self.running()?;
        if system.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        system.create(path, true)
    }

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
        let mut system = self.running()?;
        let node = system.find(from)?;
        let (folder, from) = system.entry(from)?;
        let (target, name) = system.entry(to)?;
        if folder != target {
            return Err(ErrorKind::CrossesDevices.into());
        }
        if system.find(to).and_then(|n| system.folder(n)).is_ok_and(|f| !f.visible.is_empty()) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        system.change(folder, Change { node, from: Some(from), to: Some(name) })
    }

    fn remove_file(&self, path: &Utf8Path) -> io::Result<()> {
        let mut system = self.running()?;
        system.file(system.find(path)?)?;
        system.remove(path)
    }

    fn remove_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut system = self.running()?;
        system.folder(system.find(path)?)?;
        system.remove(path)
    }

    fn sync_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut system = self.running()?;
        let node = system.find(path)?;
        system.sync(node)
    }
}

struct SimFile {
    disk: SimDisk,
    node: usize,
    handle: u64,
    access: Access,
}

impl SimFile {
    fn system(&self) -> io::Result<MutexGuard<'_, System>> {
        let system = self.disk.system();
        if system.is_open(self.handle) { Ok(system) } else { Err(system::stopped_error()) }
    }

    fn edit(&self, edit: Edit) -> io::Result<()> {
        if self.access == Access::Read {
            return Err(ErrorKind::PermissionDenied.into());
        }
        self.system()?.edit(self.node, edit)
    }
}

fn index(offset: u64) -> io::Result<usize> {
    usize::try_from(offset).map_err(|_| ErrorKind::FileTooLarge.into())
}

impl DiskFile for SimFile {
    fn read_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        let system = self.system()?;
        Ok(system.file(self.node)?.visible.get(index(offset)?..).unwrap_or_default().to_vec())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.edit(Edit::Write { at: index(offset)?, bytes: bytes.to_vec() })
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.edit(Edit::Truncate(index(len)?))
    }

    fn sync(&self) -> io::Result<()> {
        self.system()?.sync(self.node)
    }

    fn stat(&self) -> io::Result<FileStat> {
        Ok(self.system()?.stat(self.node))
    }

    fn lock(&self, lock: Lock) -> io::Result<()> {
        let mut system = self.system()?;
        while !system.try_lock(self.node, self.handle, lock)? {
            system = self.disk.0.unlocked.wait(system).unwrap_or_else(PoisonError::into_inner);
        }
        Ok(())
    }

    fn unlock(&self) -> io::Result<()> {
        self.disk.system().locks.remove(&self.handle);
        self.disk.0.unlocked.notify_all();
        Ok(())
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        let _ = self.unlock();
    }
}
