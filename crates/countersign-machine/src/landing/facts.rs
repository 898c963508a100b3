//! What the record says of worktrees and landings. These types are part of the journal's format.

use std::fmt;

use camino::Utf8PathBuf;
use countersign_contract::Period;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CommandLine;
use crate::config::is_default;

/// How a run's own worktree is made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorktreeSpec {
    /// The command that makes a new worktree ready for the checks, such as `npm ci`.
    #[serde(skip_serializing_if = "is_default")]
    pub setup: Option<CommandLine>,
    /// How long it may run. Default: 10 minutes.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
    /// The folder that holds the worktrees: absolute, or from the top of the repository, and outside it.
    /// Default: `countersign/worktrees` in the user's data folder.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: Option<String>,
}

impl WorktreeSpec {
    /// How long the setup may run.
    pub fn time_allowed(&self) -> Period {
        self.timeout.unwrap_or(Period::seconds(600))
    }
}

/// A git worktree that the engine made for a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worktree {
    /// The run's work folder in it.
    #[schemars(with = "String")]
    pub folder: Utf8PathBuf,
    /// The branch that was made with it.
    pub branch: String,
    /// The branch that the run lands on, unless another is named.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<String>,
}

/// Where a run's work went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Landing {
    /// The branch that the work is for.
    pub into: String,
    /// The commit that holds the work.
    pub commit: String,
    /// If the landing stopped short of `into`: the branch that has the commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped_at: Option<String>,
}

impl Landing {
    /// The branch that has the commit.
    pub fn branch(&self) -> &str {
        self.stopped_at.as_deref().unwrap_or(&self.into)
    }
}

impl fmt::Display for Landing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { into, commit, stopped_at } = self;
        match stopped_at {
            None => write!(f, "landed on `{into}` at {commit:.10}"),
            Some(branch) => write!(f, "committed on `{branch}` at {commit:.10}, for `{into}`"),
        }
    }
}

/// A merge of the target into a run's work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetMerge {
    /// The target.
    pub branch: String,
    /// Its commit, which becomes the run's starting point.
    pub commit: String,
    /// The files that could not be merged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conflicts: Vec<String>,
}

/// A step of a landing. Each write to the files or to a branch is announced before it is made, so
/// that a repeat can finish it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum LandingStep {
    /// The run goes on in this worktree, because the merge must not disturb its folder.
    Relocated(Worktree),
    /// This merge is about to be written to the work folder.
    Merging(TargetMerge),
    /// It is written. With no conflict, the last gate's checks are due.
    Merged(TargetMerge),
    /// The merge is at fault, so the run is live again.
    Reopened,
    /// A branch is about to be moved.
    Moving(Landing),
    /// It has been moved.
    Landed(Landing),
}
