//! A project's `.env` files, and the private files that hold the secrets of pinned commands.

mod env_files;

use std::fs;
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Digest;
use countersign_engine::host::SecretFiles;

use crate::files::{self, At};
use crate::scratch::Root;

/// How much of one file is read.
const MOST_BYTES: usize = 1 << 20;

/// Reads `.env` files from this machine's disk, and keeps secrets in its private scratch space.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LocalSecretFiles;

impl SecretFiles for LocalSecretFiles {
    fn env_files(&self, folder: &Utf8Path) -> Vec<Vec<u8>> {
        let mut paths = env_files::around(folder.as_ref());
        paths.retain(|path| path.is_file());
        // Worktrees and scratch copies often link to one shared file.
        let read = |path: &std::path::PathBuf| {
            files::read_regular(&path.canonicalize().ok()?, MOST_BYTES).ok()?
        };
        paths.iter().filter_map(read).collect()
    }

    fn keep(&self, key: Digest, bytes: &[u8], work_folder: Option<&Utf8Path>) -> io::Result<()> {
        let root = Root::outside_any(work_folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(root.path()).at(root.path())?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path_in(&root, key))?;
        Ok(())
    }

    fn kept(&self, key: Digest) -> Option<Vec<u8>> {
        Root::existing().iter().find_map(|root| fs::read(path_in(root, key)).ok())
    }

    fn forget(&self, key: Digest) {
        for root in Root::existing() {
            _ = fs::remove_file(path_in(&root, key));
        }
    }
}

fn path_in(root: &Root, key: Digest) -> Utf8PathBuf {
    root.path().join(format!("commands-{key}"))
}
