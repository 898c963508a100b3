//! A work folder on this machine's disk.
//!
//! One walk lists and hashes the files, in a repository and outside one. Git is asked only what it
//! tracks, what it ignores and what a commit holds, and never whether a file has changed.

mod cache;
mod checkout;
mod commits;
mod committed;
mod compare;
pub(crate) mod conventions;
mod digest;
mod history;
mod ignored;
mod line_ends;
mod listing;
mod open;
mod paths;
mod plain;
mod replace;
mod rules;
mod start;
mod stat;
mod walk;
mod watch;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use countersign_contract::Digest;
use countersign_engine::host::work::{
    CacheUse, Commits, Content, Coverage, GitHistory, IgnoredChange, PathState, Scan,
    StartingFiles, StartingPoint, WorkFolder,
};

use self::cache::DigestCache;
use self::ignored::LastIgnored;
pub use self::open::LocalFolders;
pub(crate) use self::plain::PlainFolder;
use crate::repository::Repository;

/// Both paths are canonical.
struct LocalFolder {
    root: PathBuf,
    store: Option<PathBuf>,
    cache: Arc<DigestCache>,
    last_ignored: Mutex<Option<LastIgnored>>,
}

impl LocalFolder {
    /// The repository that says what the work is, unless there is none or it ignores the whole folder.
    fn repository_of_work(&self) -> io::Result<Option<Repository>> {
        match Repository::around(&self.root) {
            Some(repository) if !repository.ignores_whole_folder()? => Ok(Some(repository)),
            _ => Ok(None),
        }
    }

    /// The repository, which is needed to read `commit`.
    fn repository_with(&self, commit: &str) -> io::Result<Repository> {
        Repository::around(&self.root).ok_or_else(|| {
            io::Error::other(format!(
                "the run's files are in the commit {commit}, but {:?} is in no git repository. Work \
                 in a checkout that has that commit",
                self.root
            ))
        })
    }
}

impl WorkFolder for LocalFolder {
    fn starting_point(
        &self,
        coverage: &Coverage<'_>,
        base: Option<&str>,
        cache: CacheUse,
    ) -> io::Result<StartingPoint> {
        self.describe_start(coverage, base, cache)
    }

    fn scan(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        cache: CacheUse,
    ) -> io::Result<Scan> {
        self.compare(start, coverage, cache)
    }

    fn paths(&self, start: &StartingFiles, coverage: &Coverage<'_>) -> io::Result<Vec<String>> {
        let listing = self.list_since(start, coverage, CacheUse::Read)?;
        Ok(listing.files.into_iter().map(|file| file.path).collect())
    }

    fn ignored_changes(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
    ) -> io::Result<Vec<IgnoredChange>> {
        self.find_ignored_changes(start, coverage)
    }

    fn history(&self, start: &StartingFiles) -> io::Result<GitHistory> {
        self.read_history(start)
    }

    fn commits(&self) -> Option<Box<dyn Commits + '_>> {
        let repository = Repository::around(&self.root)?;
        Some(Box::new(commits::CommitsOf { folder: self, repository }))
    }

    fn spelled_out(&self, start: &StartingFiles) -> io::Result<StartingFiles> {
        self.spell_out(start)
    }

    fn inspect(&self, path: &str) -> io::Result<PathState> {
        self.state_of(path)
    }

    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        self.read_start(path, most_bytes)
    }

    fn content(&self, path: &str, most_bytes: usize) -> io::Result<Option<Content>> {
        self.content_at(path, most_bytes)
    }

    fn save_cache(&self) {
        self.cache.save();
    }

    fn committed(
        &self,
        commit: &str,
        files: &[(&str, Digest)],
        most_bytes: usize,
    ) -> io::Result<BTreeMap<Digest, Content>> {
        if files.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.read_committed(&self.repository_with(commit)?, commit, files, most_bytes)
    }

    fn replace(
        &self,
        path: &str,
        expected: Option<Digest>,
        content: Option<&Content>,
    ) -> io::Result<bool> {
        self.replace_if_expected(path, expected, content)
    }

    fn path_in_checkout(&self) -> String {
        Repository::around(&self.root).map(|repository| repository.folder()).unwrap_or_default()
    }

    fn keep_commit(&self, keeper: &str, commit: &str) -> io::Result<()> {
        self.repository_with(commit)?.keep_commit(keeper, commit)
    }

    fn release_commits(&self, keeper: &str) -> io::Result<()> {
        Repository::around(&self.root)
            .map_or(Ok(()), |repository| repository.release_commits(keeper))
    }
}
