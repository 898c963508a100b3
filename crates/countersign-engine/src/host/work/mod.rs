//! The files that a run works on: what they were at the start, how they differ now, and their contents.
//!
//! Paths are relative to the work folder, and use `/`.

mod commits;
mod content;
mod history;
mod scan;
mod start;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::Digest;

pub use self::commits::Commits;
pub use self::content::{Content, ContentKind};
pub use self::history::{GitHistory, GitMove, GitMoveKind, Pull};
pub use self::scan::{CacheUse, Coverage, Difference, IgnoredChange, PathState, Scan, Standing};
pub use self::start::{
    FileSelection, GitStart, IgnoredPaths, ReflogEnds, StartingFiles, StartingPoint,
};

/// Opens the folders that runs work in.
pub trait WorkFolders: Send + Sync + 'static {
    /// The work folder at the absolute `path`. It fails if this machine has no such folder.
    fn open(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>>;
}

/// One work folder. No call takes a git lock or runs a hook, but for the two that keep commits, and
/// none touches the user's index, branches or stash.
pub trait WorkFolder: Send + Sync {
    /// The files as they are now or, with `base`, as they are in the merge base of that revision and `HEAD`.
    /// A `base` that cannot be used is an error of the kind [`io::ErrorKind::InvalidInput`].
    fn starting_point(
        &self,
        coverage: &Coverage<'_>,
        base: Option<&str>,
        cache: CacheUse,
    ) -> io::Result<StartingPoint>;

    /// How the work differs from `start`. It opens no special file.
    fn scan(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        cache: CacheUse,
    ) -> io::Result<Scan>;

    /// The paths of the files that a scan would cover now.
    fn paths(&self, start: &StartingFiles, coverage: &Coverage<'_>) -> io::Result<Vec<String>>;

    /// Saves the digests that this folder's scans have learned, for later processes. It is for a
    /// scan that could only read the cache, once the call that made it has turned out to write.
    fn save_cache(&self) {}

    /// What has happened since `start` among the ignored files, which are no part of the work. It
    /// leaves out caches and what `coverage` leaves out or watches, and it is short: many changes in
    /// one installed package or folder are one entry.
    fn ignored_changes(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
    ) -> io::Result<Vec<IgnoredChange>>;

    /// What has been committed, pushed and pulled since `start`. It is cheap when nothing has.
    fn history(&self, start: &StartingFiles) -> io::Result<GitHistory>;

    /// The commits of its repository, if it is in one.
    fn commits(&self) -> Option<Box<dyn Commits + '_>>;

    /// The same files as `start`, with each one listed, so that a checkout which lacks the commit can
    /// be scanned against them. Ignored files are left out, since no checkout has them.
    fn spelled_out(&self, start: &StartingFiles) -> io::Result<StartingFiles>;

    /// Says what is at `path`, following links only to see where they lead.
    fn inspect(&self, path: &str) -> io::Result<PathState>;

    /// The first `most_bytes` of the regular file at `path`, or `None` if there is no such file in the folder.
    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>>;

    /// What a scan would digest at `path` now. It is `None` if that is nothing, a special or
    /// unreadable file, or larger than `most_bytes`.
    fn content(&self, path: &str, most_bytes: usize) -> io::Result<Option<Content>>;

    /// The contents that `files` have when `commit` is checked out. It gives only those that have the
    /// digest asked for and are no larger than `most_bytes`.
    fn committed(
        &self,
        commit: &str,
        files: &[(&str, Digest)],
        most_bytes: usize,
    ) -> io::Result<BTreeMap<Digest, Content>>;

    /// Puts `content` at `path` in one durable step or, with `None`, removes what is there and the
    /// folders which that leaves empty. It follows no link.
    ///
    /// It does so only if what is there has the digest `expected`, so that nobody's work is lost.
    /// It says whether `path` now has `content`, which it may have had already.
    fn replace(
        &self,
        path: &str,
        expected: Option<Digest>,
        content: Option<&Content>,
    ) -> io::Result<bool>;

    /// The path to the folder from the top of the git checkout that it is in. It is empty at the top,
    /// and outside git.
    fn path_in_checkout(&self) -> String;

    /// Keeps git from collecting `commit` for as long as `keeper` needs it. A keeper is any text.
    fn keep_commit(&self, keeper: &str, commit: &str) -> io::Result<()>;

    /// Lets go of every commit that `keeper` has kept.
    fn release_commits(&self, keeper: &str) -> io::Result<()>;
}
