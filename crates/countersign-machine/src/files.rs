//! The history of a run's files, as differences from the start.

use std::collections::BTreeMap;

use countersign_contract::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A file's content before and after. `None` means that there was no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileChange {
    /// The path in the work folder, or an inline artifact's name.
    pub path: String,
    /// Its digest before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Digest>,
    /// Its digest after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Digest>,
}

/// A moment in a [`FileLog`]. With the starting files it fixes the content of every file, so it is
/// what evidence and verdicts are bound to. The default is the start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilesVersion(usize);

/// Every change to the files that the run has observed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileLog(Vec<FileChange>);

impl FileLog {
    /// The present moment.
    pub fn version(&self) -> FilesVersion {
        FilesVersion(self.0.len())
    }

    /// The recorded changes after `version`, in order.
    pub fn after(&self, version: FilesVersion) -> &[FileChange] {
        self.0.get(version.0..).unwrap_or_default()
    }

    /// The files that differ between two moments, by path.
    pub fn between(&self, from: FilesVersion, to: FilesVersion) -> Vec<FileChange> {
        net(self.0.get(from.0..to.0).unwrap_or_default())
    }

    /// The files that differ from how they were at `version`, once the `unrecorded` changes are added.
    pub fn since(&self, version: FilesVersion, unrecorded: &[FileChange]) -> Vec<FileChange> {
        net(self.after(version).iter().chain(unrecorded))
    }

    pub(crate) fn record(&mut self, changes: impl IntoIterator<Item = FileChange>) {
        self.0.extend(changes);
    }
}

/// Folds a sequence of changes, so that a change that was undone is no change.
fn net<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> Vec<FileChange> {
    let mut by_path = BTreeMap::new();
    for change in changes {
        let (_first_before, last_after) =
            by_path.entry(&change.path).or_insert((change.before, None));
        *last_after = change.after;
    }
    let mut differing = Vec::new();
    for (path, (before, after)) in by_path {
        if before != after {
            differing.push(FileChange { path: path.clone(), before, after });
        }
    }
    differing
}

/// Whether `path` is the file or folder `artifact`, or lies within it.
pub(crate) fn is_within(path: &str, artifact: &str) -> bool {
    path.strip_prefix(artifact).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Names some paths in a sentence, and counts the rest.
pub(crate) fn list_paths<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    const NAMED: usize = 20;
    let mut paths = paths.into_iter();
    let named =
        paths.by_ref().take(NAMED).map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}
