use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{Digest, Globs};

/// Which files a scan covers, besides and despite what git would commit. `.git`, the store, the
/// pages, bundles and linked worktrees are always left out.
#[derive(Clone, Copy)]
pub struct Coverage<'a> {
    /// More files to leave out: the configuration's `ignore`, and the checks' `outputs`.
    pub leave_out: &'a Globs,
    /// The checks' `outputs` alone. Nothing else keeps an edit to an installed dependency from being named.
    pub outputs: &'a Globs,
    /// Files and folders that are covered whatever would leave them out: the named artifacts. Within
    /// such a folder, the usual rules apply unless they leave out the folder itself.
    pub named: &'a BTreeSet<String>,
    /// The protected files. They are watched, and are read every time, whatever the cache says.
    pub protected: &'a Globs,
    /// More files to watch: the checks' `inputs`, and the configuration's `tests`.
    ///
    /// A watched file is covered even if it is ignored, left out or behind a link. Only a cache, such
    /// as `__pycache__`, or an installed dependency is not, unless the pattern itself names it. The file
    /// that a watched link leads to has the path `LINK/(target)`.
    pub watched: &'a Globs,
    /// Whether a path is a test or a part of the tests' set-up by convention. Such a file is watched
    /// too, except in a cache, a build folder or an installed dependency.
    pub is_test_file: &'a (dyn Fn(&str) -> bool + Sync),
}

/// What a scan may do with the cache of digests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// It only reads the cache, since a call that reads a run must write nothing.
    Read,
    /// It also saves what it learns, for later processes.
    Update,
}

/// The work at one moment, as a difference from its start.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scan {
    /// Every path whose digest is not its starting one.
    pub differing: BTreeMap<String, Difference>,
    /// Those of the protected and the watched patterns that match no file.
    pub unmatched: BTreeSet<String>,
}

/// How one path differs from the start. `None` means that it is no part of the work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Its digest at the start.
    pub start: Option<Digest>,
    /// Its digest now.
    pub now: Option<Digest>,
    /// What it is to git now or, if it is gone, what it was.
    pub standing: Standing,
    /// Why it cannot be read, such as a path that is too long. Its digest is then a stand-in.
    pub fault: Option<String>,
}

/// What a file is to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Git tracks it. Outside git: it was there at the start.
    Tracked,
    /// Git neither tracks nor ignores it.
    Untracked,
    /// It is untracked, and is a cache, a log or a report that tools write by themselves.
    Disposable,
    /// It is untracked, and this process's own output goes to it.
    OwnOutput,
    /// Git ignores it, or it lies behind a link. It is covered only because it is named or watched.
    Ignored,
}

impl Standing {
    /// Whether git would add the file, but has not been asked to.
    pub fn is_untracked(self) -> bool {
        matches!(self, Self::Untracked | Self::Disposable | Self::OwnOutput)
    }
}

/// Something that has happened among the ignored files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum IgnoredChange {
    /// This file or folder was not there at the start. A folder ends with `/`.
    Appeared(String),
    /// This `.env` file, or this file or folder of an installed dependency, was written to.
    Edited(String),
}

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathState {
    /// A file inside the work folder, with the digest that a scan would give it.
    File(Digest),
    /// A folder inside the work folder.
    Folder,
    /// Nothing, or a link to nothing.
    Absent,
    /// The path leads out of the work folder through a link, or into `.git` or the store.
    Outside,
}
