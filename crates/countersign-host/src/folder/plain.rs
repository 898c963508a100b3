//! Single files of a checkout, for a caller that scans nothing.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use countersign_contract::{Digest, file_name, folders_above};
use countersign_engine::host::work::Content;

use super::conventions::{
    is_build_folder, is_cache_file, is_cache_folder, is_cached, is_dependency_folder, is_log,
};
use super::{DigestCache, LocalFolder};
use crate::names;
use crate::repository::{Blobs, Repository};

pub(crate) struct PlainFolder(LocalFolder);

impl PlainFolder {
    /// The folder at the canonical `root`.
    pub(crate) fn at(root: &Path) -> Self {
        let cache = Arc::new(DigestCache::new(root, None));
        let last_ignored = Mutex::default();
        Self(LocalFolder { root: root.to_owned(), store: None, cache, last_ignored })
    }

    pub(crate) fn digest(&self, path: &str) -> io::Result<Option<Digest>> {
        self.0.digest_at(&self.0.root.join(names::original(path)))
    }

    /// Puts `content` at `path` in one step if what is there has the digest `expected`, and says whether it did.
    pub(crate) fn replace(
        &self,
        path: &str,
        expected: Option<Digest>,
        content: Option<&Content>,
    ) -> io::Result<bool> {
        self.0.replace_if_expected(path, expected, content)
    }

    /// The digest of each of `paths` when `commit` is checked out. The folder is the top of `repository`.
    pub(crate) fn digests_in(
        &self,
        repository: &Repository,
        commit: &str,
        paths: &[String],
    ) -> io::Result<Vec<Option<Digest>>> {
        let wanted: Vec<&str> = paths.iter().map(String::as_str).collect();
        let (tree, format) = (repository.part_of_tree(commit, "", &wanted)?, repository.format()?);
        let mut blobs = Blobs::new(repository);
        let mut digests = Vec::new();
        for path in paths {
            digests.push(match tree.get(path) {
                Some(entry) => self.0.digest_when_checked_out(&mut blobs, entry, format)?,
                None => None,
            });
        }
        Ok(digests)
    }

    /// Whether an untracked file is a cache, which a tool can make again.
    pub(crate) fn is_cache(&self, path: &str) -> bool {
        is_cached(&self.0.root, path)
    }

    /// Whether an ignored file, or an ignored folder if it ends with `/`, is a cache, a log, a build
    /// or an installed dependency.
    pub(crate) fn is_made_by_tools(&self, path: &str) -> bool {
        let is_tools = |folder: &str| {
            let name = file_name(folder);
            is_cache_folder(&self.0.root, folder)
                || is_dependency_folder(name)
                || is_build_folder(name)
        };
        folders_above(path).any(is_tools) || is_cache_file(file_name(path)) || is_log(path)
    }
}
