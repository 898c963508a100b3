use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The files that a run starts from. This is stored, as JSON.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartingFiles {
    /// The digest of each file that the starting commit does not account for. With no commit, of every file.
    pub files: BTreeMap<String, Digest>,
    /// Outside git: the text of each `.gitignore` file, by its path. A file is then left out only if
    /// both these and the current rules ignore it, so that editing a `.gitignore` hides nothing.
    pub rules: BTreeMap<String, String>,
    /// Those of `files` that are covered only because they are named or watched.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored: BTreeSet<String>,
    /// Present if the work is what git would commit. A run in journal format 1 never has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitStart>,
    /// What was ignored. A run in journal format 1 never has it. Nothing says what that run's ignored
    /// files held, so none of them is watched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored_paths: Option<IgnoredPaths>,
}

/// The ignored files and folders that were there when a run started.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IgnoredPaths {
    /// The outermost ones, but for caches. A folder ends with `/`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub paths: BTreeSet<String>,
    /// Whether there were too many to list them all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// When they were listed, in microseconds since 1970, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_at: Option<u64>,
}

/// Where a run started in its repository.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitStart {
    /// The commit that holds the starting files, but for `files` and `absent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The files of that commit that were no part of the work.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub absent: BTreeSet<String>,
    /// The path of the work folder in that commit. It is empty at the top of the repository.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// A digest of the list of that commit's files in the work folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree_digest: Option<Digest>,
    /// The files of that commit that were checked out with CRLF in place of LF.
    #[serde(skip_serializing_if = "FileSelection::is_empty")]
    pub crlf: FileSelection,
    /// The files of that commit that were checked out with the other executable bit.
    #[serde(skip_serializing_if = "FileSelection::is_empty")]
    pub other_mode: FileSelection,
    /// The files of that commit that a sparse checkout left off the disk.
    #[serde(skip_serializing_if = "FileSelection::is_empty")]
    pub sparse: FileSelection,
    /// Once the files are spelled out: those of them that are submodules.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub submodules: BTreeSet<String>,
    /// In a bundle: one digest of the files that `files` does not list and the run never changed,
    /// for a checkout that lacks the commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub others: Option<Digest>,
    /// The commit of `HEAD`, if that was not `commit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// Where the reflogs ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reflogs: Option<ReflogEnds>,
}

/// Some of a commit's files, in little room: going through them in the order of their paths, how many
/// are passed over, how many are then selected, how many are passed over, and so on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FileSelection(Vec<usize>);

impl FileSelection {
    /// Selects the files whose flag is set.
    pub fn from_flags(flags: &[bool]) -> Self {
        let Some(last) = flags.iter().rposition(|selected| *selected) else {
            return Self::default();
        };
        let mut lengths = if flags[0] { vec![0] } else { Vec::new() };
        lengths.extend(flags[..=last].chunk_by(|a, b| a == b).map(<[bool]>::len));
        Self(lengths)
    }

    /// Says of each of `count` files whether it is selected.
    pub fn to_flags(&self, count: usize) -> Vec<bool> {
        let mut flags = Vec::with_capacity(count);
        for (index, length) in self.0.iter().enumerate() {
            flags.resize(flags.len().saturating_add(*length).min(count), index % 2 == 1);
        }
        flags.resize(count, false);
        flags
    }

    /// Whether no file is selected.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Tells the entries that git's reflogs had when a run started from later ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReflogEnds {
    /// The fingerprint of the last entry for `HEAD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// The time of the latest entry for any branch, in seconds since 1970.
    pub latest_second: u64,
    /// The fingerprints of the commits and pushes that were logged in that second.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub in_latest_second: BTreeSet<String>,
}

/// What a work folder says when a run starts in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StartingPoint {
    /// The starting files.
    pub files: StartingFiles,
    /// Those of them whose contents git cannot give back, so that the run must keep them itself.
    pub to_keep: Vec<String>,
    /// In a repository: the paths with changes that are not committed.
    pub uncommitted: Vec<String>,
    /// The untracked files that this process's own output goes to.
    pub own_outputs: Vec<String>,
    /// Those of the protected and the watched patterns that match no file.
    pub unmatched: BTreeSet<String>,
}
