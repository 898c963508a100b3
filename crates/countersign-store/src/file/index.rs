//! The two store-wide indexes: `.live/<run>`, and `.keys/<digest>`, which holds a run's id.
//!
//! An entry is durable before what it points to, and is checked against the run when it is used,
//! so a crash can only leave one too many. An index without its `.complete` file is rebuilt from
//! the runs by the next writer that needs it.

use std::io::{self, ErrorKind};

use super::files::{INCOMING, LOCKS, Optional, is_read_only};
use super::{Failure, KEY_PREFIX, StoreFolder};
use crate::{LIVE, StoreError, check_run_id};

const LIVE_INDEX: &str = ".live";
const KEY_INDEX: &str = ".keys";
const COMPLETE: &str = ".complete";
/// Kept for the caches of the program that uses the store.
const CACHE: &str = ".cache";
/// Where a server keeps the starts that it has been asked to prepare.
const ATTEMPTS: &str = ".attempts";

impl StoreFolder {
    /// The names of all the runs, or of all the live ones. The list may hold other names too.
    pub(super) fn candidates(&self, only_live: bool) -> io::Result<Vec<String>> {
        let indexed = only_live && self.has_live_index()?;
        let folder = if indexed { &self.path.join(LIVE_INDEX) } else { &self.path };
        let mut names = self.names(folder)?;
        names.retain(|name| check_run_id(name).is_ok());
        Ok(names)
    }

    pub(super) fn has_live_index(&self) -> io::Result<bool> {
        self.exists(&self.file_of(LIVE_INDEX, COMPLETE))
    }

    /// Makes the store's folder, private to its user. One that the user has made is left as it is.
    pub(super) fn create_store_folder(&self) -> io::Result<()> {
        if let Some(names) = self.disk.names(&self.path).optional()? {
            // The program's caches may have been here before the first run.
            if names.is_empty() || names.iter().any(|name| name != CACHE && name != ATTEMPTS) {
                return Ok(());
            }
        } else if let Some(parent) = self.path.parent() {
            self.create_folders(parent)?;
        }
        self.disk.make_private_folder(&self.path)
    }

    /// Makes the store's folder and its live index, if they are not there.
    pub(super) fn ensure_live_index(&self) -> io::Result<()> {
        self.ensure_index(LIVE_INDEX, |run| {
            // No lock: the caller may hold a journal's, and so may others who wait for this index.
            let may_be_live = match self.latest(run, None) {
                Ok((_, labels)) => labels.iter().any(|label| label == LIVE),
                Err(Failure::Store(StoreError::NotFound { .. })) => false,
                Err(_) => true,
            };
            if may_be_live { self.add_to_live_index(run) } else { Ok(()) }
        })
    }

    pub(super) fn add_to_live_index(&self, run: &str) -> io::Result<()> {
        self.touch(&self.file_of(LIVE_INDEX, run))
    }

    pub(super) fn sync_live_index(&self) -> io::Result<()> {
        self.disk.sync_folder(&self.path.join(LIVE_INDEX))
    }

    pub(super) fn remove_from_live_index(&self, run: &str) {
        // A failure does no harm: a listing reads the run, and sees that it is not live.
        let _ = self.delete(&self.file_of(LIVE_INDEX, run));
    }

    pub(super) fn ensure_key_index(&self) -> io::Result<()> {
        self.ensure_index(KEY_INDEX, |run| match self.key_of(run)? {
            Some(key) => self.write_key(&key, run),
            None => Ok(()),
        })
    }

    /// The digest of the key that started a run. The run's own folder is the authority on that.
    pub(super) fn key_of(&self, run: &str) -> io::Result<Option<String>> {
        let names = self.names(&self.path.join(run))?;
        let keys = names.iter().filter_map(|name| name.strip_prefix(KEY_PREFIX));
        Ok(keys.filter(|key| crate::check_blob_id(key).is_ok()).map(Into::into).next())
    }

    /// The run that the index has for `key`, which may no longer exist.
    pub(super) fn indexed_run(&self, key: &str) -> io::Result<Option<String>> {
        let bytes = self.read_file(&self.file_of(KEY_INDEX, key)).optional()?.unwrap_or_default();
        Ok(String::from_utf8(bytes).ok().filter(|run| check_run_id(run).is_ok()))
    }

    /// The run that `key` has started, if there is one. An entry that points to no such run is
    /// deleted. The caller holds the key's lock.
    pub(super) fn resolve_key(&self, key: &str) -> io::Result<Option<String>> {
        let entry = self.file_of(KEY_INDEX, key);
        let Some(bytes) = self.read_file(&entry).optional()? else { return Ok(None) };
        let run = String::from_utf8(bytes).unwrap_or_default();
        let is_used = check_run_id(&run).is_ok()
            && self.exists(&self.file_of(&run, &format!("{KEY_PREFIX}{key}")))?;
        // Whoever made or removed that run may have died before this sync.
        self.disk.sync_folder(&self.path)?;
        if is_used {
            return Ok(Some(run));
        }
        self.delete(&entry)?;
        Ok(None)
    }

    pub(super) fn record_key(&self, key: &str, run: &str) -> io::Result<()> {
        self.write_key(key, run)?;
        self.disk.sync_folder(&self.path.join(KEY_INDEX))
    }

    fn write_key(&self, key: &str, run: &str) -> io::Result<()> {
        let entry = self.file_of(KEY_INDEX, key);
        self.delete(&entry)?;
        self.write_new(&entry, run.as_bytes())
    }

    /// Builds `index` by calling `add` for each run, unless it is complete already.
    fn ensure_index(&self, index: &str, add: impl Fn(&str) -> io::Result<()>) -> io::Result<()> {
        let complete = self.file_of(index, COMPLETE);
        if self.exists(&complete)? {
            return Ok(());
        }
        let _lock = self.lock("index")?;
        if self.exists(&complete)? {
            return Ok(());
        }
        self.ignore_in_git()?;
        let folder = self.path.join(index);
        self.create_folders(&folder)?;
        for run in self.candidates(false)? {
            add(&run)?;
        }
        self.disk.sync_folder(&folder)?;
        self.disk.sync_folder(&self.path)?;
        // Any of these may be new, made by us or by a process that died before it synced them.
        for parent in self.path.ancestors().skip(1).filter(|path| !path.as_str().is_empty()) {
            match self.disk.sync_folder(parent) {
                Err(e) if e.kind() == ErrorKind::PermissionDenied || is_read_only(&e) => {}
                synced => synced?,
            }
        }
        self.touch(&complete)?;
        self.disk.sync_folder(&folder)
    }

    /// Hides a new store from git, unless that could hide anything else.
    fn ignore_in_git(&self) -> io::Result<()> {
        let ours = [LOCKS, INCOMING, LIVE_INDEX, KEY_INDEX, CACHE, ATTEMPTS];
        if self.names(&self.path)?.iter().all(|name| ours.contains(&name.as_str())) {
            self.write_whole(&self.path, ".gitignore", b"*\n")?;
        }
        Ok(())
    }
}
