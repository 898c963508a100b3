//! Opens work folders, and keeps the digests of those that were used lately.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_engine::host::work::{WorkFolder, WorkFolders};

use super::{DigestCache, LocalFolder};
use crate::files::{self, At};

/// How many work folders keep their digests in memory.
const REMEMBERED_FOLDERS: usize = 64;

/// The work folders on this machine's disks.
#[derive(Debug)]
pub struct LocalFolders {
    store_folder: Option<Utf8PathBuf>,
    caches: Mutex<HashMap<PathBuf, Arc<DigestCache>>>,
}

impl LocalFolders {
    /// Work folders that leave the file store at `store_folder` out, and keep their digests in it.
    pub fn new(store_folder: Option<Utf8PathBuf>) -> Self {
        Self { store_folder, caches: Mutex::default() }
    }
}

impl WorkFolders for LocalFolders {
    fn open(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>> {
        let root = path.canonicalize().at(path)?;
        if !root.is_dir() {
            return Err(io::Error::from(io::ErrorKind::NotADirectory)).at(path);
        }
        let store = self.store_folder.as_ref().map(|store| files::real_place(store.as_ref()));
        if store.as_ref() == Some(&root) {
            let fault =
                "the work folder is the store itself, so give the store a folder of its own";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, fault)).at(path);
        }
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        if caches.len() >= REMEMBERED_FOLDERS && !caches.contains_key(&root) {
            caches.retain(|_, cache| Arc::strong_count(cache) > 1);
        }
        let new_cache = || Arc::new(DigestCache::new(&root, store.as_deref()));
        let cache = caches.entry(root.clone()).or_insert_with(new_cache).clone();
        Ok(Arc::new(LocalFolder { root, store, cache, last_ignored: Mutex::default() }))
    }
}
