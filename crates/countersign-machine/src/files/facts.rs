//! What the record says of files. These types are part of the journal's format.

use countersign_contract::{Digest, RunId, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::is_default;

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
    /// Who or what changed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: ChangeSource,
    /// Git ignores the file, so its text is never shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: bool,
}

impl FileChange {
    /// A change by the executor, to a file that git does not ignore.
    pub fn new(path: impl Into<String>, before: Option<Digest>, after: Option<Digest>) -> Self {
        Self { path: path.into(), before, after, source: ChangeSource::Executor, ignored: false }
    }
}

words! {
    /// Who or what changed a file.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum ChangeSource {
        /// It changed while an author held the directive.
        #[default]
        Executor = "executor",
        /// It changed while a check ran.
        Check = "check",
        /// It is as another run in the same folder left it.
        Run = "run",
        /// It is as the remote-tracking branch that was pulled has it.
        Upstream = "upstream",
        /// A user said that the change is theirs.
        User = "user",
        /// It changed while no author held the directive.
        Unknown = "unknown",
        /// The engine took the run's own change back.
        Undo = "undo",
        /// The engine brought back what it had taken back.
        Redo = "redo",
    }
}

impl ChangeSource {
    /// Whether the change is this run's own, which it answers for and may take back.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Executor | Self::Check | Self::Undo | Self::Redo)
    }

    /// Whether the engine writes the file, after it has recorded that it will.
    pub fn is_written_by_the_engine(self) -> bool {
        matches!(self, Self::Undo | Self::Redo)
    }

    /// Words that follow "changed", such as "by a check".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Executor | Self::Redo => "by the executor",
            Self::Check => "by a check",
            Self::Run => "by another run",
            Self::Upstream => "upstream",
            Self::User => "by the user",
            Self::Unknown => "while no executor was at work",
            Self::Undo => "by an undo",
        }
    }
}

/// Changes that were taken into the starting point, so that they are no part of the run's work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    /// The files.
    pub files: Vec<AdoptedFile>,
    /// If they are upstream's: the commit that was pulled. Otherwise a user adopted them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstream: Option<String>,
    /// The user's reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

/// A file whose starting content was replaced. `None` means that there is no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptedFile {
    /// Its path.
    pub path: String,
    /// Its starting digest until now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_start: Option<Digest>,
    /// Its starting digest from now on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_start: Option<Digest>,
    /// Its digest in the work folder. It differs from `new_start` if the run has changed the file too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now: Option<Digest>,
}

/// An untracked file that is no part of the work. It blocks nothing, voids nothing and is not verified.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByProduct {
    /// Its path.
    pub path: String,
    /// Why it is one.
    pub kind: ByProductKind,
    /// For one of unknown source: its digest. It becomes work if an executor changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

words! {
    /// Why a file is a [`ByProduct`].
    #[non_exhaustive]
    pub enum ByProductKind {
        /// A check keeps rewriting it, or reports its results in it.
        Check = "check",
        /// It appeared while no author held the directive.
        Unknown = "unknown",
        /// The driver's own output goes to it.
        Output = "output",
    }
}

/// What has happened since the start among the ignored files, which no review or bundle covers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IgnoredFiles {
    /// The files and folders that were not there at the start, but for caches and checks' outputs.
    #[serde(skip_serializing_if = "is_default")]
    pub appeared: Vec<String>,
    /// The `.env` files and the installed dependencies that were written to.
    #[serde(skip_serializing_if = "is_default")]
    pub edited: Vec<String>,
}

impl IgnoredFiles {
    /// Whether nothing has happened.
    pub fn is_empty(&self) -> bool {
        self.appeared.is_empty() && self.edited.is_empty()
    }
}

/// A commit or a push from the run's checkout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitMove {
    /// Which of the two.
    pub kind: GitMoveKind,
    /// The commit that was made or pushed.
    pub commit: String,
    /// Who was at work when it happened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: ChangeSource,
}

words! {
    /// A kind of [`GitMove`].
    pub enum GitMoveKind {
        /// A commit was made.
        Commit = "commit",
        /// A commit was pushed.
        Push = "push",
    }
}

/// What a reader should know of the files that a run started from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StartNotes {
    /// The commit that it started from, if it started in a repository that has one.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// The revision that the starter named. The commit is then its merge base with the branch.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// A run that ended short, and whose changes were still in the folder. They are no part of the
    /// starting point, which has those files as that run found them.
    #[serde(skip_serializing_if = "is_default")]
    pub left_by: Option<RunId>,
    /// The first few files that had uncommitted changes. Those changes are part of the starting point.
    #[serde(skip_serializing_if = "is_default")]
    pub uncommitted: Vec<String>,
    /// How many more such files there were.
    #[serde(skip_serializing_if = "is_default")]
    pub more_uncommitted: usize,
    /// The patterns for protected files, tests or inputs that matched no file.
    #[serde(skip_serializing_if = "is_default")]
    pub unmatched: Vec<String>,
    /// The protected files that the supplied plan names as a step's artifact.
    #[serde(skip_serializing_if = "is_default")]
    pub protected_in_plan: Vec<String>,
    /// The worktree that the engine made for the run.
    #[serde(skip_serializing_if = "is_default")]
    pub worktree: Option<crate::Worktree>,
}
