use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_engine::{Host, Launch, LaunchEnd, WorkFolder};

use crate::files::{self, At};
use crate::folder::{DigestCache, LocalFolder};
use crate::groundwork::Groundwork;
use crate::holder::Holder;
use crate::pages;

/// How many work folders keep their digests in memory.
const REMEMBERED_FOLDERS: usize = 64;

/// The machine that this process runs on. Clones share what they remember of files.
#[derive(Debug, Clone)]
pub struct LocalHost {
    shared: Arc<Shared>,
    saves_digests: bool,
}

#[derive(Debug, Default)]
struct Shared {
    store_folder: Option<Utf8PathBuf>,
    caches: Mutex<HashMap<PathBuf, Arc<DigestCache>>>,
    holder: OnceLock<Holder>,
    groundwork: Groundwork,
}

impl LocalHost {
    /// A host for the file store at the absolute `store_folder`, which need not exist yet. Other
    /// stores have no folder. This writes nothing.
    pub fn new(store_folder: Option<Utf8PathBuf>) -> Self {
        Self { shared: Arc::new(Shared { store_folder, ..Shared::default() }), saves_digests: true }
    }

    /// The same host, whose scans use the digest cache but never write it to disk.
    ///
    /// With it, only `launch` and the calls for writing pages change anything.
    pub fn read_only(&self) -> Self {
        Self { saves_digests: false, ..self.clone() }
    }

    fn this_process(&self) -> &Holder {
        self.shared.holder.get_or_init(Holder::this_process)
    }
}

impl Host for LocalHost {
    fn work_folder(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>> {
        let root = path.canonicalize().at(path)?;
        if !root.is_dir() {
            return Err(io::Error::from(io::ErrorKind::NotADirectory)).at(path);
        }
        let store =
            self.shared.store_folder.as_ref().map(|store| files::real_place(store.as_ref()));
        if store.as_ref() == Some(&root) {
            let fault =
                "the work folder is the store itself, so give the store a folder of its own";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, fault)).at(path);
        }
        let mut caches = self.shared.caches.lock().unwrap_or_else(PoisonError::into_inner);
        if caches.len() >= REMEMBERED_FOLDERS && !caches.contains_key(&root) {
            caches.retain(|_, cache| Arc::strong_count(cache) > 1);
        }
        let new_cache = || Arc::new(DigestCache::new(&root, store.as_deref()));
        let cache = caches.entry(root.clone()).or_insert_with(new_cache).clone();
        Ok(Arc::new(LocalFolder { root, store, cache, saves_digests: self.saves_digests }))
    }

    #[cfg(unix)]
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        crate::process::run(launch)
    }

    #[cfg(not(unix))]
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        LaunchEnd::CannotStart(format!("running `{}` needs a Unix system", launch.command))
    }

    fn environment(&self) -> Vec<(String, String)> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
    }

    fn holder(&self) -> String {
        self.this_process().to_string()
    }

    fn is_gone(&self, holder: &str) -> bool {
        self.this_process().has_outlived(holder)
    }

    fn expect_page(&self, workspace: &Utf8Path, path: &Utf8Path) {
        if let Some(folder) = path.parent().filter(|folder| !workspace.join(folder).is_dir()) {
            self.shared.groundwork.request(workspace, folder);
        }
    }

    fn write_pages(&self, workspace: &Utf8Path, pages: &[(String, String)]) -> io::Result<()> {
        pages::write(workspace, pages)
    }

    fn read_pages(&self, workspace: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>> {
        pages::read(workspace)
    }
}
