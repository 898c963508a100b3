//! What the commits of the checked-out branch have changed.

use std::ffi::OsString;
use std::io;

use super::Repository;
use crate::names;

impl Repository {
    /// The latest `most` commits after `since` that changed `path`, oldest first.
    pub(crate) fn commits_changing(
        &self,
        path: &str,
        since: &str,
        most: usize,
    ) -> io::Result<Vec<String>> {
        let (most, range) = (format!("--max-count={most}"), format!("{since}..HEAD"));
        let options =
            ["--literal-pathspecs", "rev-list", "--topo-order", "--reverse", &most, &range, "--"];
        let mut arguments = Vec::from(options.map(OsString::from));
        arguments.push(names::original(path));
        Ok(String::from_utf8_lossy(&self.run(&arguments)?).lines().map(str::to_owned).collect())
    }

    /// The paths, from the top of the checkout, that differ between `since` and `HEAD`.
    pub(crate) fn paths_changed_since(&self, since: &str) -> io::Result<Vec<String>> {
        let options = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none"];
        let output = self.run(&[&options[..], &[since, "HEAD", "--", ":/"]].concat())?;
        let paths = output.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        Ok(paths.map(names::written_bytes).collect())
    }
}
