//! Moving one run from another store's folder into this one.
//!
//! The run is copied, so the folders may be on different file systems. The original is deleted only once
//! the copy is durable, and is locked throughout, as its own writers would lock it. Its pages stay.

use std::io;

use camino::Utf8Path;

use super::files::{Handle, Optional};
use super::scan::Scan;
use super::{BLOB_PREFIX, Failure, HEAD_FILE, JOURNAL, KEY_PREFIX, StoreFolder, TORN_PREFIX};
use crate::blob::sha256_hex;
use crate::disk::Lock;
use crate::{LIVE, StoreError};

/// Where a copy is built. The lock on moving guards it.
const STAGING: &str = ".new-moved";

/// How this folder's journal of a run compares with that in another folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    /// This folder does not have the run.
    NotHere,
    /// The other journal has all of these records, and more.
    Behind,
    /// This journal has all of the other's records.
    HasAll,
    /// Each has a record that the other lacks, so they are two runs with one id.
    Differs,
}

/// Whether this file in a run's folder is the store's, as against a page.
fn is_stored(name: &str) -> bool {
    let prefixes = [BLOB_PREFIX, KEY_PREFIX, TORN_PREFIX];
    name == JOURNAL || name == HEAD_FILE || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

impl StoreFolder {
    /// Moves `run` here, or finishes a move that was cut short. The caller holds the lock on moving.
    pub(super) fn take_run(&self, from: &Self, run: &str) -> io::Result<()> {
        if !from.is_run(run)? {
            return self.delete_leftovers(from, run);
        }
        let _id_lock = from.lock_id(run)?;
        let _journal_lock = from.lock_synced_journal(run)?;
        if !from.is_run(run)? {
            return Ok(());
        }
        match self.overlap(from, run)? {
            Overlap::NotHere => self.copy_in(from, run)?,
            Overlap::Behind => {
                self.remove_folder_of(run)?;
                self.copy_in(from, run)?;
            }
            Overlap::HasAll => {}
            Overlap::Differs => self.set_aside(from, run)?,
        }
        // Also when the copy was there, since its maker may have died before this sync.
        self.disk.sync_folder(&self.path)?;
        from.delete_stored_files(run)
    }

    pub(super) fn overlap(&self, other: &Self, run: &str) -> io::Result<Overlap> {
        let theirs = other.recorded_bytes(run)?;
        if !self.is_run(run)? {
            return Ok(Overlap::NotHere);
        }
        let ours = self.recorded_bytes(run)?;
        Ok(if ours.starts_with(&theirs) {
            Overlap::HasAll
        } else if theirs.starts_with(&ours) {
            Overlap::Behind
        } else if self.journal_bytes(run)? == other.journal_bytes(run)? {
            // Without its head file, a journal's torn write cannot be told from a record.
            Overlap::HasAll
        } else {
            Overlap::Differs
        })
    }

    fn journal_bytes(&self, run: &str) -> io::Result<Vec<u8>> {
        Ok(self.read_file(&self.file_of(run, JOURNAL)).optional()?.unwrap_or_default())
    }

    /// The journal without a torn write at its end. A damaged one is given whole.
    fn recorded_bytes(&self, run: &str) -> io::Result<Vec<u8>> {
        let mut bytes = self.journal_bytes(run)?;
        if let Ok(scan) = Scan::of(bytes.clone(), &self.head_file(run)?, run, &self.path) {
            bytes.truncate(scan.end);
        }
        Ok(bytes)
    }

    /// Keeps writers out of the run's journal, if it has one. It is synced, so that no power cut can
    /// leave the copy with a record that the original has lost.
    fn lock_synced_journal(&self, run: &str) -> io::Result<Option<Handle>> {
        match self.open_journal(run, Some(Lock::Exclusive)) {
            Ok(journal) => {
                journal.file.sync()?;
                Ok(Some(journal.file))
            }
            Err(Failure::Store(_)) => Ok(None),
            Err(Failure::Disk(error)) => Err(error),
        }
    }

    /// Makes the run here in the order of a start: its index entries, and then one rename.
    fn copy_in(&self, from: &Self, run: &str) -> io::Result<()> {
        self.ensure_live_index()?;
        let key = from.key_of(run)?;
        let mut _key_lock = None;
        if let Some(key) = &key {
            self.ensure_key_index()?;
            _key_lock = Some(self.lock_key(key)?);
            if self.resolve_key(key)?.is_none() {
                self.record_key(key, run)?;
            }
        }
        let _id_lock = self.lock_id(run)?;
        let may_be_live = match from.latest(run, None) {
            Ok((_, labels)) => labels.iter().any(|label| label == LIVE),
            Err(_) => true,
        };
        if may_be_live {
            self.add_to_live_index(run)?;
            self.sync_live_index()?;
        }
        self.copy_as(from, run, &self.path.join(run))?;
        // The head file names the original's inode. A new one only saves later work.
        let _ = self.renew_head_file(run);
        Ok(())
    }

    /// Keeps a run whose id is taken, under a name that no reader opens.
    fn set_aside(&self, from: &Self, run: &str) -> io::Result<()> {
        let name = format!(".same-id-{:.16}", sha256_hex(&from.journal_bytes(run)?));
        let folder = self.path.join(name);
        if self.exists(&folder)? { Ok(()) } else { self.copy_as(from, run, &folder) }
    }

    fn copy_as(&self, from: &Self, run: &str, folder: &Utf8Path) -> io::Result<()> {
        let staging = self.path.join(STAGING);
        self.clear(&staging)?;
        self.disk.create_folder(&staging)?;
        for name in from.names(&from.path.join(run))? {
            if is_stored(&name) {
                self.write_new(&staging.join(&name), &from.read_file(&from.file_of(run, &name))?)?;
            }
        }
        self.disk.sync_folder(&staging)?;
        self.disk.rename(&staging, folder)
    }

    fn renew_head_file(&self, run: &str) -> Result<(), Failure> {
        // A head file says that its run is durable.
        self.disk.sync_folder(&self.path)?;
        let scan = self.scan(&self.open_journal(run, Some(Lock::Shared))?)?;
        let last = scan.records.last().ok_or_else(|| StoreError::not_found(run))?;
        if scan.torn().is_empty() && scan.bytes.ends_with(b"\n") {
            let writer = self.open_writer(run, &last.head())?;
            self.publish(run, writer, last)?;
        }
        Ok(())
    }

    /// Deletes all of a run but its pages. A head file with no journal would be a damaged run, and so
    /// would a journal with no blobs, which gives the order.
    fn delete_stored_files(&self, run: &str) -> io::Result<()> {
        let folder = self.path.join(run);
        for name in [HEAD_FILE, JOURNAL] {
            self.delete(&folder.join(name))?;
            self.disk.sync_folder(&folder)?;
        }
        self.remove_from_live_index(run);
        for name in self.names(&folder)? {
            if is_stored(&name) {
                self.delete(&folder.join(name))?;
            }
        }
        self.disk.sync_folder(&folder)
    }

    /// Finishes deleting the original of a run that is here. Whoever began may have died before the
    /// last of its blobs, or before the sync.
    fn delete_leftovers(&self, from: &Self, run: &str) -> io::Result<()> {
        let folder = from.path.join(run);
        if !self.is_run(run)? || !from.exists(&folder)? {
            return Ok(());
        }
        if !from.names(&folder)?.iter().any(|name| is_stored(name)) {
            return from.disk.sync_folder(&folder);
        }
        let _id_lock = from.lock_id(run)?;
        if from.is_run(run)? { Ok(()) } else { from.delete_stored_files(run) }
    }
}
