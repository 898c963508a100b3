//! A run's files as git trees. They are built from its record, so they are exactly what was verified.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{Digest, ErrorCode};
use countersign_machine::{FileChange, FilesVersion, RunState, is_within};

use super::cannot;
use crate::bundle;
use crate::files::Contents;
use crate::host::checkouts::Checkout;
use crate::host::work::{GitStart, StartingFiles};
use crate::{Error, Result, Run};

/// Files by their path in the work folder. `None` is no file.
type Digests = BTreeMap<String, Option<Digest>>;

/// A run as it was at one moment, taken out so that git can work with no lock held.
pub(crate) struct RunTrees {
    run: Run,
    pub state: RunState,
    start: Arc<StartingFiles>,
    pub git: GitStart,
    /// The commit that the run started from.
    pub start_commit: String,
}

impl RunTrees {
    pub fn of(run: &Run) -> Result<Self> {
        let (state, start) =
            run.with_loaded(|loaded| Ok((loaded.state.clone(), run.starting_files(loaded)?)))?;
        if let Some(start) = start
            && let Some(git) = start.git.clone()
            && let Some(start_commit) = git.commit.clone()
        {
            return Ok(Self { run: run.clone(), state, start, git, start_commit });
        }
        let message = "the run's record names no git commit that it started from";
        Err(Error::new(ErrorCode::Unavailable, message, "Commit its work by hand."))
    }

    /// The path from the top of the checkout.
    pub fn path_in_checkout(&self, path: &str) -> String {
        if self.git.folder.is_empty() {
            path.to_owned()
        } else {
            format!("{}/{path}", self.git.folder)
        }
    }

    /// The path in the work folder, unless it lies outside.
    pub fn path_in_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.git.folder.is_empty() {
            return Some(path);
        }
        path.strip_prefix(&self.git.folder)?.strip_prefix('/')
    }

    /// The commit that was last merged into the run by `version`, or else its first, and since when.
    pub fn commit_under(&self, version: FilesVersion) -> (&str, FilesVersion) {
        match self.state.landing_state().merges.iter().rfind(|(_, at)| *at <= version) {
            Some((merge, at)) => (&merge.commit, *at),
            None => (&self.start_commit, FilesVersion::default()),
        }
    }

    /// The run's own changes at `version`, but for the files that git ignores.
    pub fn work(&self, version: FilesVersion) -> Vec<FileChange> {
        let mut work = self.state.ledger().files().work_between(FilesVersion::default(), version);
        work.retain(|change| !change.ignored);
        work
    }

    /// The files that had uncommitted changes when the run started, as they then were.
    pub fn uncommitted_at_start(&self) -> Digests {
        let notes = &self.state.pins().start_notes;
        let paths: BTreeSet<&String> = match (notes.more_uncommitted, &notes.left_by) {
            (0, None) => notes.uncommitted.iter().collect(),
            // The notes do not name them all. A file that is here needlessly is as its commit has it.
            _ => self.start.files.keys().chain(&self.git.absent).collect(),
        };
        let mut files = Digests::new();
        for path in paths {
            if !self.start.ignored.contains(path) && !is_within(path, bundle::FOLDER) {
                files.insert(path.clone(), self.start.files.get(path).copied());
            }
        }
        files
    }

    /// The tree of the run's starting point at `version`.
    pub fn starting_tree(&self, checkout: &dyn Checkout, version: FilesVersion) -> Result<String> {
        let (commit, since) = self.commit_under(version);
        let has_merged = self.state.landing_state().merges.iter().any(|(_, at)| *at <= version);
        let mut files = if has_merged { Digests::new() } else { self.uncommitted_at_start() };
        let log = self.state.ledger().files();
        let adopted = log.adopted_after(since);
        let adopted = &adopted[..adopted.len() - log.adopted_after(version).len()];
        let changes = log.after(FilesVersion::default()).iter();
        let ignored: BTreeSet<_> = changes.filter(|it| it.ignored).map(|it| &it.path).collect();
        for file in adopted.iter().filter(|file| !ignored.contains(&file.path)) {
            files.insert(file.path.clone(), file.new_start);
        }
        Ok(self.write(checkout, commit, &files)?.0)
    }

    /// `tree` with the run's `changes`.
    pub fn with_changes(
        &self,
        checkout: &dyn Checkout,
        tree: &str,
        changes: &[FileChange],
    ) -> Result<String> {
        let files = changes.iter().map(|change| (change.path.clone(), change.after)).collect();
        let (tree, in_submodules) = self.write(checkout, tree, &files)?;
        match in_submodules.first() {
            None => Ok(tree),
            Some(path) => Err(Error::new(
                ErrorCode::Unavailable,
                format!("the run changed `{path}`, which is in a submodule"),
                "No commit of this repository can hold that. Commit the run's work by hand.",
            )),
        }
    }

    /// Whether the file still had the markers of one of our merges when it had this digest.
    pub fn has_conflict_markers(&self, path: &str, digest: Digest) -> bool {
        let is_marker = |line: &[u8]| match line.trim_ascii_end().split_at_checked(8) {
            Some((b"<<<<<<< " | b">>>>>>> ", label)) => {
                label.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
            }
            _ => false,
        };
        let found = Contents::of(&self.run.engine, &self.state).find(&[(path, digest)]);
        found.values().any(|content| content.bytes.split(|byte| *byte == b'\n').any(is_marker))
    }

    fn write(
        &self,
        checkout: &dyn Checkout,
        tree: &str,
        files: &Digests,
    ) -> Result<(String, Vec<String>)> {
        let wanted: Vec<(&str, Digest)> =
            files.iter().filter_map(|(path, digest)| Some((path.as_str(), (*digest)?))).collect();
        let contents = Contents::of(&self.run.engine, &self.state);
        let found = contents.find_whole(&wanted);
        let mut edits = BTreeMap::new();
        for (path, digest) in files {
            let content = match digest {
                Some(digest) => Some(found.get(digest).cloned().ok_or_else(|| lost(path))?),
                None => None,
            };
            edits.insert(self.path_in_checkout(path), content);
        }
        checkout.write_tree(tree, &edits).map_err(cannot("store the run's files in git"))
    }
}

fn lost(path: &str) -> Error {
    Error::new(
        ErrorCode::Unavailable,
        format!("`{path}` is not here as the run had it, and that content was not kept"),
        "Put the file, as the run had it, in the run's work folder or at the same path in this checkout.",
    )
}
