//! The traits that the engine still calls.

use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{Digest, Globs};
use countersign_engine::host::{
    CacheUse, PathState, Scan, Snapshot, WorkFolder, WorkFolders, work,
};

use super::listing::Basis;
use super::stat::FileStat;
use super::{LocalFolder, LocalFolders};
use crate::names;

impl WorkFolders for LocalFolders {
    fn open(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>> {
        Ok(Arc::new(self.open_local(path)?))
    }
}

impl WorkFolder for LocalFolder {
    fn scan(&self, scan: &Scan<'_>) -> io::Result<Snapshot> {
        let none = &Globs::default();
        let coverage = work::Coverage {
            leave_out: scan.leave_out,
            named: scan.always,
            protected: none,
            watched: none,
            is_test_file: &|_| false,
        };
        let cache = match scan.cache {
            CacheUse::Read => work::CacheUse::Read,
            CacheUse::Update => work::CacheUse::Update,
        };
        let listing =
            self.list(Basis::Format1 { starting_rules: scan.starting_rules }, &coverage, cache)?;
        Ok(Snapshot {
            files: listing.files.into_iter().map(|file| (file.path, file.hashes.digest)).collect(),
            rules: listing.rules.into_iter().collect(),
        })
    }

    fn digest_with(&self, path: &str, content: &[u8]) -> io::Result<Digest> {
        let kind = FileStat::of(&self.root.join(names::original(path)).symlink_metadata()?).kind();
        Ok(work::Content { kind, bytes: content.to_vec() }.digest())
    }

    fn inspect(&self, path: &str) -> io::Result<PathState> {
        Ok(match self.state_of(path)? {
            work::PathState::File(_) | work::PathState::Folder => PathState::Present,
            work::PathState::Absent => PathState::Absent,
            work::PathState::Outside => PathState::Outside,
        })
    }

    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        self.read_start(path, most_bytes)
    }
}
