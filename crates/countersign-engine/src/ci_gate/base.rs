//! The branch that a checkout is to be merged into: its terms, its signers, and how the files differ.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use countersign_contract::input::decode;
use countersign_contract::{ErrorCode, Limits};
use countersign_machine::Config;

use crate::checkup::{patterns_of, read_configuration, starting_point_at};
use crate::files::Patterns;
use crate::host::work::{
    CacheUse, Commits, Content, ContentKind, Difference, PathState, WorkFolder,
};
use crate::{Error, Result};

pub(super) struct Base<'a> {
    pub revision: &'a str,
    /// The commit that the revision names. The terms are read there, and not at the merge base,
    /// since a branch can start from any old commit.
    pub tip: String,
    pub folder: &'a dyn WorkFolder,
    pub commits: Box<dyn Commits + 'a>,
}

/// How a checkout differs from its merge base.
pub(super) struct BranchChanges {
    pub merge_base: String,
    pub files: BTreeMap<String, Difference>,
    pub patterns: Patterns,
}

pub(super) fn cannot_read(error: io::Error) -> Error {
    Error::io("read the repository", &error)
}

impl<'a> Base<'a> {
    pub fn open(folder: &'a dyn WorkFolder, revision: &'a str) -> Result<Self> {
        let unusable = |why: &str, hint: &str| {
            let message = format!("the base `{revision}` cannot be used: {why}");
            Error::new(ErrorCode::InvalidInput, message, hint)
        };
        let Some(commits) = folder.commits() else {
            return Err(unusable("this folder is in no git repository", "Leave the base out."));
        };
        let Some(tip) = commits.resolve(revision).map_err(cannot_read)? else {
            let hint = "Check its spelling. In CI, fetch the whole history, and name it as in `origin/main`.";
            return Err(unusable("it names no commit", hint));
        };
        Ok(Self { revision, tip, folder, commits })
    }

    /// The text of a small file at `commit`, through any links to it.
    fn read(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        const MOST_LINKS: usize = 8;
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let content = self.commits.content(commit, &path, Limits::default().input_bytes);
            match content.map_err(cannot_read)? {
                Some(Content { kind: ContentKind::Link, bytes }) => {
                    path = format!("{path}/../{}", String::from_utf8_lossy(&bytes));
                }
                other => return Ok(other.map(|content| content.bytes)),
            }
        }
        Err(cannot_read(io::Error::new(ErrorKind::InvalidData, "too many links lead to a file")))
    }

    /// The configuration that `commit` has, if any.
    pub fn configuration_at(&self, commit: &str) -> Result<Option<Config>> {
        let Some(bytes) = self.read(commit, Config::FILE_NAME)? else { return Ok(None) };
        // A check that is code can be compared with a run's, even if this engine cannot run it.
        Ok(Some(read_configuration(&bytes, self.revision, |_| true)?))
    }

    /// The configurations that the base has in the folders above the work folder.
    pub fn configurations_above(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let mut path = Config::FILE_NAME.to_owned();
        for _ in self.folder.path_in_checkout().split_terminator('/') {
            path.insert_str(0, "../");
            if self.read(&self.tip, &path)?.is_some() {
                found.push(path.clone());
            }
        }
        Ok(found)
    }

    pub fn signers(&self, path: &str) -> Result<String> {
        let what = format!("the signers file `{path}`");
        let Some(bytes) = self.read(&self.tip, path)? else {
            let message = format!("the base `{}` lacks {what}", self.revision);
            let hint = "Merge it first. The branch's own copy does not count, since anyone could add a key to it.";
            return Err(Error::new(ErrorCode::NotFound, message, hint));
        };
        Ok(decode(&bytes, &what)?.into_owned())
    }

    /// Whether something is at `path` that no scan covers, such as a file in a folder named like the store.
    pub fn is_unseen(&self, path: &str) -> Result<bool> {
        Ok(self.folder.inspect(path).map_err(cannot_read)? == PathState::Outside)
    }

    /// Compares the files with the merge base. The `terms` decide which files are seen.
    pub fn changes(&self, terms: &Config) -> Result<BranchChanges> {
        let patterns = patterns_of(terms);
        let start = starting_point_at(self.folder, &patterns, Some(self.revision))?;
        let scan = self.folder.scan(&start, &patterns.coverage(), CacheUse::Read);
        let files = scan.map_err(|error| Error::io("digest the work folder", &error))?.differing;
        let merge_base = start.git.and_then(|git| git.commit).unwrap_or_default();
        Ok(BranchChanges { merge_base, files, patterns })
    }
}
