use std::collections::BTreeMap;

use countersign_contract::Digest;

/// What has happened in the repository since a run started. Outside git, nothing has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GitHistory {
    /// The commits that were made in this checkout, and the pushes from it, oldest first.
    pub moves: Vec<GitMove>,
    /// What others wrote, and `HEAD` has taken in from a remote-tracking branch.
    pub pull: Option<Pull>,
}

/// A commit or a push.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitMove {
    /// Which of the two.
    pub kind: GitMoveKind,
    /// The commit that was made or pushed.
    pub commit: String,
}

/// A kind of [`GitMove`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitMoveKind {
    /// A commit was made.
    Commit,
    /// A commit was pushed.
    Push,
}

/// Upstream's changes since a run started. A commit that was made in this repository since then is
/// never upstream's, even if it was pushed and fetched again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    /// The latest commit of upstream's that `HEAD` has.
    pub commit: String,
    /// The files that upstream changed, each with the digest that it has when that commit is checked
    /// out. `None` is a deleted file.
    pub files: BTreeMap<String, Option<Digest>>,
}
