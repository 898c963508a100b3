use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{Digest, Globs};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Opens the folders that runs work in.
pub trait WorkFolders: Send + Sync + 'static {
    /// The work folder at the absolute `path`. It fails if this machine has no such folder.
    fn open(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>>;
}

/// The files that a run works on. Paths are relative and use `/`.
pub trait WorkFolder: Send + Sync {
    /// Digests the files. It follows no link and opens no special file.
    fn scan(&self, scan: &Scan<'_>) -> io::Result<Snapshot>;

    /// The digest that the regular file at `path` would have with `content` in it.
    fn digest_with(&self, path: &str, content: &[u8]) -> io::Result<Digest>;

    /// Says what is at `path`, following links only to see where they lead.
    fn inspect(&self, path: &str) -> io::Result<PathState>;

    /// The first `most_bytes` of the regular file at `path`, or `None` if there is no such file in the folder.
    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>>;
}

/// The text of each `.gitignore` file, by its path.
pub type IgnoreRules = BTreeMap<String, String>;

/// Which files a scan covers. `.git`, the store and bundles are always left out.
#[derive(Debug, Clone, Copy)]
pub struct Scan<'a> {
    /// The rules when the run started, or `None` at the start. A file is left out only if both these
    /// and the current rules ignore it, so that editing a `.gitignore` hides nothing.
    pub starting_rules: Option<&'a IgnoreRules>,
    /// More files to leave out: the configuration's `ignore`, and the checks' `outputs`.
    pub leave_out: &'a Globs,
    /// Files and folders that are covered whatever would ignore them: the named artifacts. Within
    /// such a folder, the usual rules apply unless they ignore the folder itself.
    pub always: &'a BTreeSet<String>,
    /// What the scan may do with the cache of digests.
    pub cache: CacheUse,
}

/// What a scan may do with the cache of digests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// It only reads the cache, since a call that reads a run must write nothing.
    Read,
    /// It also saves what it learns, for later processes.
    Update,
}

/// The files of a work folder at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// For each file, link and special file, a digest of its type, executable bit, and bytes or target.
    pub files: BTreeMap<String, Digest>,
    /// The current git-ignore rules.
    pub rules: IgnoreRules,
}

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathState {
    /// A file or a folder inside the work folder.
    Present,
    /// Nothing, or a link to nothing.
    Absent,
    /// The path leads out of the work folder through a link, or into `.git` or the store.
    Outside,
}
