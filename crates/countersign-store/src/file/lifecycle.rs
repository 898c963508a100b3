//! Making and removing runs. Each takes effect in one rename of the run's folder.
//!
//! Locks are taken in this order: move, key, run id, journal, index. Keys and ids share a fixed number
//! of lock files each, so that starts seldom wait for each other and the files stay few.

use std::io;

use camino::Utf8Path;
use sha2::{Digest, Sha256};

use super::files::{Handle, LOCKS, Optional};
use super::{BLOB_PREFIX, Failure, HEAD_FILE, JOURNAL, KEY_PREFIX, StoreFolder};
use crate::disk::Lock;
use crate::{Commit, Created};

const STRIPES: u8 = 64;

/// Which of the shared lock files and scratch folders `name` uses. Ids that differ only in case get
/// the same one, since they may share a folder.
fn stripe(name: &str) -> u8 {
    Sha256::digest(name.to_lowercase())[0] % STRIPES
}

impl StoreFolder {
    pub(super) fn create(
        &self,
        run: &str,
        key: Option<&str>,
        first: &Commit,
    ) -> Result<Created, Failure> {
        self.ensure_live_index()?;
        let mut _key_lock = None;
        if let Some(key) = key {
            self.ensure_key_index()?;
            _key_lock = Some(self.lock_key(key)?);
            if let Some(existing) = self.resolve_key(key)? {
                return Ok(Created::KeyUsed(existing));
            }
        }
        let _id_lock = self.lock_id(run)?;
        let folder = self.path.join(run);
        if self.exists(&folder)? {
            return Ok(Created::IdTaken);
        }
        let staging = self.path.join(format!(".new-{}", stripe(run)));
        let live = first.record.is_live();
        // Before the first sync, so that a journaling file system commits both at once.
        if live {
            self.add_to_live_index(run)?;
        }
        self.stage(&staging, key, first)?;
        if let Some(key) = key {
            self.record_key(key, run)?;
        }
        if live {
            self.sync_live_index()?;
        }
        self.disk.rename(&staging, &folder)?;
        self.disk.sync_folder(&self.path)?;
        // The run is durable. Its head file only saves later work.
        let _ = self.publish_first(run, &first.record);
        Ok(Created::New)
    }

    /// Builds a whole, durable run under a name that no reader opens.
    fn stage(&self, staging: &Utf8Path, key: Option<&str>, first: &Commit) -> io::Result<()> {
        self.clear(staging)?;
        self.disk.create_folder(staging)?;
        self.touch(&staging.join(HEAD_FILE))?;
        if let Some(key) = key {
            self.touch(&staging.join(format!("{KEY_PREFIX}{key}")))?;
        }
        for blob in &first.blobs {
            self.write_new(&staging.join(format!("{BLOB_PREFIX}{}", blob.id())), blob.bytes())?;
        }
        self.write_new(&staging.join(JOURNAL), first.record.line_with_newline())?;
        self.disk.sync_folder(staging)
    }

    pub(super) fn remove(&self, run: &str) -> io::Result<()> {
        if !self.is_run(run)? && !self.exists(&self.path.join(LOCKS))? {
            return Ok(());
        }
        if let Some(key) = self.remove_folder_of(run)? {
            let _key_lock = self.lock_key(&key)?;
            self.resolve_key(&key)?;
        }
        Ok(())
    }

    /// Removes all of a run but its entry in the key index, and gives the key.
    pub(super) fn remove_folder_of(&self, run: &str) -> io::Result<Option<String>> {
        let _id_lock = self.lock_id(run)?;
        self.writers.take(run);
        self.heads.take(run);
        let trash = self.path.join(format!(".old-{}", stripe(run)));
        self.clear(&trash)?;
        let mut key = None;
        // A folder that is not a run is someone else's, whatever its name.
        if self.is_run(run)? {
            key = self.key_of(run)?;
            let _journal = match self.open_journal(run, Some(Lock::Exclusive)) {
                Ok(journal) => Some(journal),
                Err(Failure::Store(_)) => None,
                Err(Failure::Disk(error)) => return Err(error),
            };
            self.disk.rename(&self.path.join(run), &trash)?;
        }
        // Also when the run was gone, since whoever removed it may have died before this sync.
        self.disk.sync_folder(&self.path)?;
        self.remove_from_live_index(run);
        self.disk.remove_folder(&trash).optional()?;
        Ok(key)
    }

    /// Deletes what an interrupted call has left under a scratch name.
    pub(super) fn clear(&self, scratch: &Utf8Path) -> io::Result<()> {
        if self.exists(scratch)? {
            // A crash must not undo the rename that put it here once its files are gone.
            self.disk.sync_folder(&self.path)?;
            self.disk.remove_folder(scratch)?;
        }
        Ok(())
    }

    pub(super) fn lock_key(&self, key: &str) -> io::Result<Handle> {
        self.lock(&format!("key-{}", stripe(key)))
    }

    pub(super) fn lock_id(&self, run: &str) -> io::Result<Handle> {
        self.lock(&format!("id-{}", stripe(run)))
    }
}
