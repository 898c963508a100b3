use std::collections::BTreeSet;
use std::io;

use super::Content;

/// Reads the commits of the repository that a work folder is in. Paths are relative to the work
/// folder, and may lead out of it with `..`.
pub trait Commits {
    /// The commit that `revision` names, if this repository has it.
    fn resolve(&self, revision: &str) -> io::Result<Option<String>>;

    /// Whether `commit` is `descendant`, or is in its history.
    fn is_ancestor(&self, commit: &str, descendant: &str) -> io::Result<bool>;

    /// What `commit` has at `path`, as git stores it. It is `None` if that is no file. One that is
    /// larger than `most_bytes` is an error of the kind [`io::ErrorKind::FileTooLarge`].
    fn content(&self, commit: &str, path: &str, most_bytes: usize) -> io::Result<Option<Content>>;

    /// The commits after `since` and up to `HEAD` that changed `path`, oldest first. If there are
    /// more than `most`, the oldest are left out.
    fn changing(&self, path: &str, since: &str, most: usize) -> io::Result<Vec<String>>;

    /// The files of the whole repository that differ between `since` and `HEAD`, but for bundles.
    fn changed_since(&self, since: &str) -> io::Result<Vec<String>>;

    /// Those of `paths` whose files on the disk are just as `commit` has them.
    fn unchanged(&self, commit: &str, paths: &[&str]) -> io::Result<BTreeSet<String>>;
}
