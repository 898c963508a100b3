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

mod machine;
mod media;

use std::io::{self, ErrorKind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use camino::Utf8Path;

use self::machine::Machine;
use self::media::{Change, Edit};
use crate::disk::{Access, Disk, DiskFile, Lock, Stamp};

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
    machine: Mutex<Machine>,
    unlocked: Condvar,
}

impl SimDisk {
    /// An empty disk, whose choices all follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Shared { machine: Mutex::new(Machine::new(seed)), unlocked: Condvar::new() }))
    }

    /// How many I/O points have been reached.
    pub fn io_points(&self) -> u64 {
        self.machine().io_points
    }

    /// How many of the I/O points were syncs, of a file or a folder.
    pub fn syncs(&self) -> u64 {
        self.machine().syncs
    }

    /// Arranges a fault for when [`io_points`](Self::io_points) is `point`: the first is point 0.
    pub fn inject(&self, point: u64, fault: Fault) {
        self.machine().faults.insert(point, fault);
    }

    /// Short for [`inject`](Self::inject) with [`Fault::Fail`].
    pub fn fail_at(&self, point: u64) {
        self.inject(point, Fault::Fail);
    }

    /// Short for [`inject`](Self::inject) with [`Fault::PowerCut`].
    pub fn cut_power_at(&self, point: u64) {
        self.inject(point, Fault::PowerCut);
    }

    /// Whether a kill or a power cut has stopped everything.
    pub fn is_down(&self) -> bool {
        self.machine().is_down
    }

    /// Loses power and comes back. Each write and folder change that was not synced is kept,
    /// dropped or torn, and open files and their locks are gone.
    pub fn crash(&self) {
        self.machine().lose_power();
        self.restart();
    }

    /// Starts a new process. Open files and their locks are gone, but what was not synced is
    /// still visible, and still at risk.
    pub fn restart(&self) {
        self.machine().restart();
        self.0.unlocked.notify_all();
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.machine();
        if machine.is_down { Err(machine::down()) } else { Ok(machine) }
    }
}

impl std::fmt::Debug for SimDisk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SimDisk").field("io_points", &self.io_points()).finish_non_exhaustive()
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Utf8Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut machine = self.running()?;
        if access == Access::Create && machine.find(path).is_err() {
            machine.create(path, false)?;
        }
        let node = machine.find(path)?;
        machine.file(node)?;
        let handle = machine.open_handle();
        Ok(Box::new(SimFile { disk: self.clone(), node, handle, access }))
    }

    fn stamp(&self, path: &Utf8Path) -> io::Result<Stamp> {
        let machine = self.running()?;
        Ok(machine.stamp(machine.find(path)?))
    }

    fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>> {
        let machine = self.running()?;
        // Backwards, since no real disk promises an order.
        Ok(machine.folder(machine.find(folder)?)?.visible.keys().rev().cloned().collect())
    }

    fn create_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut machine = self.running()?;
        if machine.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        machine.create(path, true)
    }

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
        let mut machine = self.running()?;
        let node = machine.find(from)?;
        let ((folder, from), (target, name)) = (machine.entry(from)?, machine.entry(to)?);
        if folder != target {
            return Err(ErrorKind::CrossesDevices.into());
        }
        if machine.find(to).and_then(|n| machine.folder(n)).is_ok_and(|f| !f.visible.is_empty()) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        machine.change(folder, Change { node, from: Some(from), to: Some(name) })
    }

    fn remove_file(&self, path: &Utf8Path) -> io::Result<()> {
        let mut machine = self.running()?;
        machine.file(machine.find(path)?)?;
        machine.remove(path)
    }

    fn remove_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut machine = self.running()?;
        machine.folder(machine.find(path)?)?;
        machine.remove(path)
    }

    fn sync_folder(&self, path: &Utf8Path) -> io::Result<()> {
        let mut machine = self.running()?;
        let node = machine.find(path)?;
        machine.sync(node)
    }
}

struct SimFile {
    disk: SimDisk,
    node: usize,
    handle: u64,
    access: Access,
}

impl SimFile {
    fn machine(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.disk.machine();
        if machine.is_open(self.handle) { Ok(machine) } else { Err(machine::down()) }
    }

    fn edit(&self, edit: Edit) -> io::Result<()> {
        if self.access == Access::Read {
            return Err(ErrorKind::PermissionDenied.into());
        }
        self.machine()?.edit(self.node, edit)
    }
}

fn index(offset: u64) -> io::Result<usize> {
    usize::try_from(offset).map_err(|_| ErrorKind::FileTooLarge.into())
}

impl DiskFile for SimFile {
    fn read_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        let machine = self.machine()?;
        Ok(machine.file(self.node)?.visible.get(index(offset)?..).unwrap_or_default().to_vec())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.edit(Edit::Write { at: index(offset)?, bytes: bytes.to_vec() })
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.edit(Edit::Truncate(index(len)?))
    }

    fn sync(&self) -> io::Result<()> {
        self.machine()?.sync(self.node)
    }

    fn stamp(&self) -> io::Result<Stamp> {
        Ok(self.machine()?.stamp(self.node))
    }

    fn lock(&self, lock: Lock) -> io::Result<()> {
        let mut machine = self.machine()?;
        while !machine.try_lock(self.node, self.handle, lock)? {
            machine = self.disk.0.unlocked.wait(machine).unwrap_or_else(PoisonError::into_inner);
        }
        Ok(())
    }

    fn unlock(&self) -> io::Result<()> {
        self.disk.machine().locks.remove(&self.handle);
        self.disk.0.unlocked.notify_all();
        Ok(())
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        let _ = self.unlock();
    }
}
