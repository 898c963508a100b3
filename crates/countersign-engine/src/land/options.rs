//! How a run is landed, and what came of it.

use countersign_contract::words;
use countersign_text::View;

use crate::WorktreeStatus;

/// How a run is landed.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LandOptions {
    pub(super) into: Option<String>,
    pub(super) is_branch_only: bool,
    pub(super) adds_bundle: bool,
    pub(super) message: Option<String>,
    pub(super) skips_hooks: bool,
    pub(super) keeps_worktree: bool,
    pub(super) leaves_checkouts: bool,
}

impl LandOptions {
    /// A landing on the branch that the run's worktree was made from or, for a run that has no
    /// worktree, on the branch that its folder has checked out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lands on this local branch instead.
    pub fn into_branch(self, branch: impl Into<String>) -> Self {
        Self { into: Some(branch.into()), ..self }
    }

    /// Leaves the target where it is, and puts the commit on the run's own branch, with its bundle.
    pub fn branch_only(self) -> Self {
        Self { is_branch_only: true, adds_bundle: true, ..self }
    }

    /// Commits the run's bundle with its work.
    pub fn with_bundle(self) -> Self {
        Self { adds_bundle: true, ..self }
    }

    /// Sets the commit's message, in place of the goal and the summary.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Runs none of the repository's commit hooks. The checks run all the same.
    pub fn without_hooks(self) -> Self {
        Self { skips_hooks: true, ..self }
    }

    /// Moves the branch alone. Its checkouts follow at the next landing that does not.
    pub(crate) fn leaving_checkouts(self) -> Self {
        Self { leaves_checkouts: true, ..self }
    }

    /// Leaves the run's worktree in place.
    pub fn keeping_worktree(self) -> Self {
        Self { keeps_worktree: true, ..self }
    }
}

words! {
    /// How a landing ended.
    #[non_exhaustive]
    pub enum LandOutcome {
        /// The work is on its branch. [`View::landing`] says where.
        Landed = "landed",
        /// The merge has a conflict or fails its checks, so the run is live again, with findings.
        /// No branch has moved. Finish the run, and land it again.
        Returned = "returned",
        /// The merge was repaired and the run is complete again, but with a headline disclosure that it
        /// did not have. No branch has moved. Land it again to take it as it is.
        Weakened = "weakened",
        /// The stop signal was given. No branch has moved, and a repeat goes on.
        Stopped = "stopped",
    }
}

/// What came of a landing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LandReport {
    /// How it ended.
    pub outcome: LandOutcome,
    /// The run as it is now. It is marked as replayed if the run had landed before.
    pub view: View,
    /// The run's worktree, if the run has landed and that is still there.
    pub kept_worktree: Option<WorktreeStatus>,
    /// The text for a pull request, if the landing stopped at a branch.
    pub pull_request: Option<PullRequest>,
}

/// The text for a pull request.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its title.
    pub title: String,
    /// Its description, in Markdown.
    pub body: String,
}
