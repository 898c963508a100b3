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
    /// Those of the protected and the watched patterns that match no file.
    pub unmatched: BTreeSet<String>,
}
