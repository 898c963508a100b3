//! Git checkouts, as far as making worktrees and landing work need them.
//!
//! Paths start at the top of the checkout. Wherever a tree is asked for, a commit will do.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Digest;

use super::work::Content;
use crate::StopSignal;

/// Opens git checkouts.
pub trait Checkouts: Send + Sync + 'static {
    /// The checkout that the absolute `folder` is in, if the folder exists and is in one.
    fn open(&self, folder: &Utf8Path) -> Option<Box<dyn Checkout>>;

    /// The worktree that `folder` is in, if [`Checkout::add_worktree`] made it. This starts no process.
    fn worktree_around(&self, folder: &Utf8Path) -> Option<OwnWorktree>;

    /// If `folder` is in a linked worktree: its top, and the tops of the repository's other checkouts
    /// that people work in. This starts no process.
    fn beside(&self, folder: &Utf8Path) -> Option<(Utf8PathBuf, Vec<Utf8PathBuf>)>;
}

/// A worktree that was made for a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnWorktree {
    /// Its top folder.
    pub top: Utf8PathBuf,
    /// The branch that was made with it.
    pub branch: String,
    /// A small number, from 1, that no other such worktree of the repository has.
    pub number: u32,
    /// How far it has come.
    pub stage: WorktreeStage,
    /// How long it has been at that stage.
    pub age: Duration,
}

/// The stages of a worktree's life. They are kept so that what a crash cut short can be finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorktreeStage {
    /// It may lack files.
    Empty,
    /// It has its files, and the setup is due.
    Filled,
    /// It can be worked in.
    Ready,
    /// It was found to hold nothing of value, and is being removed.
    Removing,
}

/// The result of merging two trees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MergedTree {
    /// The tree, with markers in the text files that conflict.
    pub tree: String,
    /// The files that conflict.
    pub conflicts: Vec<String>,
}

/// What the repository's commit hooks made of a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HookOutcome {
    /// They let it through, with this message.
    Accepted(String),
    /// One of them failed.
    Refused {
        /// Its name.
        hook: String,
        /// What it printed.
        output: String,
    },
    /// They changed these files of the commit.
    Rewrote(Vec<String>),
}

/// A move of a branch, with every checkout of it.
#[derive(Debug, Clone, Copy)]
pub struct BranchMove<'a> {
    /// The branch.
    pub branch: &'a str,
    /// The commit that it must still be at. With none, it must not exist.
    pub from: Option<&'a str>,
    /// Its new commit.
    pub to: &'a str,
    /// The top of a checkout in which the work was done, and `from` with the files that it left
    /// there. Those are no changes of the user's.
    pub left_behind: Option<(&'a Utf8Path, &'a str)>,
    /// Whether to move it without asking if its checkouts can follow. One
    /// [`finish_move`](Checkout::finish_move) then takes them past any number of such moves.
    pub leaves_checkouts: bool,
}

/// Why the files of a checkout cannot follow a branch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// Someone's uncommitted changes would be lost.
    Changes {
        /// The top of the checkout.
        checkout: Utf8PathBuf,
        /// The files that have them.
        paths: Vec<String>,
    },
    /// The files could follow, but a version that is only staged would be lost.
    Staged {
        /// The top of the checkout.
        checkout: Utf8PathBuf,
        /// The files that have one.
        paths: Vec<String>,
    },
    /// Git is in the middle of something.
    Busy {
        /// The top of the checkout.
        checkout: Utf8PathBuf,
        /// What, such as "a rebase".
        doing: String,
    },
}

/// What came of a [`BranchMove`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MoveOutcome {
    /// The branch has moved. [`Checkout::finish_move`] brings its checkouts along.
    Moved,
    /// It is no longer where it was, and nothing has changed.
    Overtaken,
    /// Nothing has changed.
    Hindered(Obstacle),
}

/// A turn that no other thread or process has. It ends when this is dropped, or the process dies.
pub type Turn = Box<dyn Send>;

/// One checkout of a repository. No call uses the network, and only one runs hooks.
pub trait Checkout {
    /// Its top folder.
    fn top(&self) -> &Utf8Path;

    /// Waits for the repository's turn of this name. It gives `None` if `stop` is given first.
    fn take_turn(&self, name: &str, stop: &StopSignal) -> io::Result<Option<Turn>>;

    /// The branch that is checked out here, if one is.
    fn current_branch(&self) -> io::Result<Option<String>>;

    /// The commit of a local branch, if there is such a branch.
    fn branch_tip(&self, branch: &str) -> io::Result<Option<String>>;

    /// The commit that `revision` names, if there is one.
    fn commit_of(&self, revision: &str) -> io::Result<Option<String>>;

    /// The latest commit that both have in their history, if there is one.
    fn merge_base(&self, one: &str, other: &str) -> io::Result<Option<String>>;

    /// The tree of a commit.
    fn tree_of(&self, commit: &str) -> io::Result<String>;

    /// The files that differ between two trees.
    fn changed_paths(&self, from: &str, to: &str) -> io::Result<Vec<String>>;

    /// The digest that a scan gives each of `paths` when `commit` is checked out here.
    fn digests_in(&self, commit: &str, paths: &[String]) -> io::Result<Vec<Option<Digest>>>;

    /// Stores `base` with `edits`, as git would add them, and gives the tree. It also names the
    /// edits that it left out because they lie within a submodule.
    fn write_tree(
        &self,
        base: &str,
        edits: &BTreeMap<String, Option<Content>>,
    ) -> io::Result<(String, Vec<String>)>;

    /// Merges two trees that come from `base`. It touches no file, and always gives the same result.
    fn merge(&self, base: &str, ours: &str, theirs: &str) -> io::Result<MergedTree>;

    /// Whether git knows whose name to put on a commit.
    fn has_identity(&self) -> io::Result<bool>;

    /// Runs the hooks that `git commit` runs ahead of a commit, with `tree` staged in an index of their own.
    fn run_commit_hooks(&self, tree: &str, message: &str) -> io::Result<HookOutcome>;

    /// Makes a commit, signed if the settings ask for that. No branch has it yet.
    fn make_commit(&self, tree: &str, parents: &[&str], message: &str) -> io::Result<String>;

    /// Moves a branch by compare-and-swap, if each checkout of it can follow and lose nothing.
    fn move_branch(&self, change: &BranchMove<'_>) -> io::Result<MoveOutcome>;

    /// Brings the checkouts of `branch` along after its latest move, unless that is done.
    /// Uncommitted changes stay as they are, staged or not.
    fn finish_move(&self, branch: &str) -> io::Result<Option<Obstacle>>;

    /// Takes the files here from one tree to another, and leaves the index alone. If a file is as
    /// neither has it, nothing is written. A repeat finishes what a crash left.
    fn rewrite_files(&self, from: &str, to: &str) -> io::Result<Option<Obstacle>>;

    /// Makes the index that of `commit`, and moves `HEAD` there if that loses no commit. It touches no file.
    fn rest_on(&self, commit: &str) -> io::Result<()>;

    /// Where the worktree of this name belongs. `folder` is the owner's choice, if there is one.
    fn place_for_worktree(&self, folder: Option<&str>, name: &str) -> io::Result<Utf8PathBuf>;

    /// Adds an [empty](WorktreeStage::Empty) worktree at `top`, unless it is there. If `branch` does
    /// not exist, it is made at `commit`.
    fn add_worktree(&self, top: &Utf8Path, branch: &str, commit: &str) -> io::Result<()>;

    /// Gives this new worktree the files of `tree`, and some ignored files of the checkout at
    /// `origin`: its generated code, and those that its `.worktreeinclude` names.
    fn fill(&self, tree: &str, origin: &Utf8Path) -> io::Result<()>;

    /// Records how far this worktree has come.
    fn set_stage(&self, stage: WorktreeStage) -> io::Result<()>;

    /// This checkout's note of this name, which is any text. A copy of the checkout does not have it.
    fn note(&self, name: &str) -> Option<String>;

    /// Writes that note in one durable step or, with `None`, removes it.
    fn set_note(&self, name: &str, text: Option<&str>) -> io::Result<()>;

    /// Moves the files at `paths` in `folder` to a new folder beside this worktree, and gives that.
    fn move_aside(&self, folder: &str, paths: &[String]) -> io::Result<Utf8PathBuf>;

    /// The worktrees of the repository that were made for runs, and are still there.
    fn worktrees(&self) -> Vec<OwnWorktree>;

    /// What this worktree has that neither `commit` nor a branch does: files, but for caches and
    /// what the setup made, and phrases for anything else. It is empty if nothing would be lost.
    fn unsaved(&self, commit: &str) -> io::Result<Vec<String>>;

    /// Removes a worktree, whatever is in it. Its branch goes too, if another branch has every commit of it.
    fn remove_worktree(&self, worktree: &OwnWorktree) -> io::Result<()>;
}
