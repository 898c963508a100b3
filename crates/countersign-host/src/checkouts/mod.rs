//! Makes worktrees and lands work through the `git` command. Nothing else in this crate writes to a
//! branch, an index or a checkout's registration.

mod branches;
mod commits;
mod git;
mod included;
mod notes;
mod trees;
mod unsaved;
mod update;
mod worktrees;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Digest;
use countersign_engine::StopSignal;
use countersign_engine::host::checkouts::{
    BranchMove, Checkout, Checkouts, HookOutcome, MergedTree, MoveOutcome, Obstacle, OwnWorktree,
    Turn, WorktreeStage,
};
use countersign_engine::host::work::Content;
use tempfile::TempDir;

use self::git::Git;
use crate::files::At;
use crate::folder::PlainFolder;
use crate::locks::Locked;
use crate::repository::{REFLOG_OF_A_MERGE, Repository};

/// The folder in git's common folder for our locks, notes and temporary files.
const OUR_FOLDER: &str = "countersign-landing";
const TEMPORARY_PREFIX: &str = "temporary-";
/// A temporary folder that is older than this was left by a process that was killed.
const LEFTOVER_AGE: Duration = Duration::from_secs(24 * 3600);

/// The git checkouts on this machine's disks.
pub(crate) struct LocalCheckouts;

impl Checkouts for LocalCheckouts {
    fn open(&self, folder: &Utf8Path) -> Option<Box<dyn Checkout>> {
        Some(Box::new(LocalCheckout::around(folder.as_ref())?))
    }

    fn worktree_around(&self, folder: &Utf8Path) -> Option<OwnWorktree> {
        worktrees::registered_in(&LocalCheckout::around(folder.as_ref())?.own)
    }

    fn beside(&self, folder: &Utf8Path) -> Option<(Utf8PathBuf, Vec<Utf8PathBuf>)> {
        let checkout = LocalCheckout::around(folder.as_ref())?;
        if checkout.own == checkout.common {
            return None;
        }
        let others = worktrees::peoples_checkouts(&checkout.common);
        let others = others.into_iter().filter(|top| *top != checkout.top).collect();
        Some((checkout.top, others))
    }
}

/// All the paths are canonical.
struct LocalCheckout {
    top: Utf8PathBuf,
    repository: Repository,
    /// The git folder of this checkout.
    own: PathBuf,
    /// The git folder that all the worktrees share.
    common: PathBuf,
    /// The trees of the commits that were asked about.
    trees: RefCell<BTreeMap<String, String>>,
}

impl LocalCheckout {
    fn around(folder: &Path) -> Option<Self> {
        let repository = Repository::at(Repository::around(&folder.canonicalize().ok()?)?.top())?;
        let top = Utf8Path::from_path(repository.top())?.to_owned();
        let layout = repository.layout();
        Some(Self {
            top,
            repository,
            own: layout.own,
            common: layout.common,
            trees: RefCell::default(),
        })
    }

    fn git(&self, arguments: &str) -> Git {
        Git::new(self.top.as_ref(), arguments)
    }

    fn files(&self) -> PlainFolder {
        PlainFolder::at(self.top.as_ref())
    }

    fn our_folder(&self) -> io::Result<PathBuf> {
        let folder = self.common.join(OUR_FOLDER);
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(folder)
    }

    /// Our file for `name`, which is any text.
    fn our_file(&self, name: &str, extension: &str) -> io::Result<PathBuf> {
        Ok(self.our_folder()?.join(format!("{:.24}.{extension}", Digest::of(name))))
    }

    fn temporary_folder(&self) -> io::Result<TempDir> {
        let folder = self.our_folder()?;
        tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(&folder).at(&folder)
    }

    fn remove_leftovers(&self) -> io::Result<()> {
        for entry in fs::read_dir(self.our_folder()?)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)
                && let Ok(changed) = entry.metadata().and_then(|found| found.modified())
                && changed.elapsed().is_ok_and(|age| age > LEFTOVER_AGE)
            {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }

    fn lock_file(&self, name: &str) -> io::Result<File> {
        let path = self.our_file(name, "turn")?;
        File::options().create(true).append(true).open(&path).at(&path)
    }

    /// Git fails on a worktree that another git has half added or removed, so those calls take turns.
    fn lock_list_of_worktrees(&self) -> io::Result<Locked> {
        let file = self.lock_file("the list of worktrees")?;
        file.lock()?;
        Ok(Locked(file))
    }

    fn contains(&self, commit: &str, ancestor: &str) -> io::Result<bool> {
        Ok(self.git("merge-base --is-ancestor").args([ancestor, commit]).ask()?.is_some())
    }
}

impl Checkout for LocalCheckout {
    fn top(&self) -> &Utf8Path {
        &self.top
    }

    fn take_turn(&self, name: &str, stop: &StopSignal) -> io::Result<Option<Turn>> {
        self.remove_leftovers()?;
        let file = self.lock_file(name)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Box::new(Locked(file)))),
                Err(fs::TryLockError::Error(error)) => return Err(error),
                Err(fs::TryLockError::WouldBlock) if stop.wait(Duration::from_millis(10)) => {
                    return Ok(None);
                }
                Err(fs::TryLockError::WouldBlock) => {}
            }
        }
    }

    fn current_branch(&self) -> io::Result<Option<String>> {
        let name = self.git("symbolic-ref --quiet HEAD").ask()?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    fn branch_tip(&self, branch: &str) -> io::Result<Option<String>> {
        // Unlike `rev-parse`, this takes no expression such as `main~1` for a branch.
        let name = format!("refs/heads/{branch}");
        let output = self.git("show-ref --verify --hash").arg(name).output()?;
        Ok(if output.status.success() { Some(git::text(&output.stdout)) } else { None })
    }

    fn commit_of(&self, revision: &str) -> io::Result<Option<String>> {
        self.repository.commit(revision)
    }

    fn merge_base(&self, one: &str, other: &str) -> io::Result<Option<String>> {
        if one == other { Ok(Some(one.to_owned())) } else { self.repository.merge_base(one, other) }
    }

    fn tree_of(&self, commit: &str) -> io::Result<String> {
        if let Some(known) = self.trees.borrow().get(commit) {
            return Ok(known.clone());
        }
        let git = self.git("rev-parse --verify --end-of-options");
        let tree = git.arg(format!("{commit}^{{tree}}")).line()?;
        // Only a whole id always names the same commit.
        if commit.len() == tree.len() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            self.trees.borrow_mut().insert(commit.to_owned(), tree.clone());
        }
        Ok(tree)
    }

    fn changed_paths(&self, from: &str, to: &str) -> io::Result<Vec<String>> {
        Ok(self.differences(from, to)?.into_keys().collect())
    }

    fn digests_in(&self, commit: &str, paths: &[String]) -> io::Result<Vec<Option<Digest>>> {
        self.files().digests_in(&self.repository, commit, paths)
    }

    fn write_tree(
        &self,
        base: &str,
        edits: &BTreeMap<String, Option<Content>>,
    ) -> io::Result<(String, Vec<String>)> {
        self.tree_with_contents(base, edits)
    }

    fn merge(&self, base: &str, ours: &str, theirs: &str) -> io::Result<MergedTree> {
        self.merge_trees(base, ours, theirs)
    }

    fn has_identity(&self) -> io::Result<bool> {
        let knows = |role| Ok::<_, io::Error>(self.git("var").arg(role).output()?.status.success());
        Ok(knows("GIT_AUTHOR_IDENT")? && knows("GIT_COMMITTER_IDENT")?)
    }

    fn run_commit_hooks(&self, tree: &str, message: &str) -> io::Result<HookOutcome> {
        self.consult_hooks(tree, message)
    }

    fn make_commit(&self, tree: &str, parents: &[&str], message: &str) -> io::Result<String> {
        self.commit_tree(tree, parents, message)
    }

    fn move_branch(&self, change: &BranchMove<'_>) -> io::Result<MoveOutcome> {
        self.swap_branch(change)
    }

    fn finish_move(&self, branch: &str) -> io::Result<Option<Obstacle>> {
        self.bring_checkouts_along(branch)
    }

    fn rewrite_files(&self, from: &str, to: &str) -> io::Result<Option<Obstacle>> {
        match self.plan_rewrite(from, to)? {
            Ok(update) => self.apply(&update),
            Err(obstacle) => Ok(Some(obstacle)),
        }
    }

    fn rest_on(&self, commit: &str) -> io::Result<()> {
        self.git("read-tree --reset").outliving_us().arg(commit).run()?;
        if let Some(head) = self.commit_of("HEAD")?
            && head != commit
            && self.contains(commit, &head)?
        {
            let git = self.git("update-ref -m").outliving_us();
            git.args([REFLOG_OF_A_MERGE, "HEAD", commit, &head]).run()?;
        }
        Ok(())
    }

    fn place_for_worktree(&self, folder: Option<&str>, name: &str) -> io::Result<Utf8PathBuf> {
        Ok(self.folder_of_worktrees(folder)?.join(name))
    }

    fn add_worktree(&self, top: &Utf8Path, branch: &str, commit: &str) -> io::Result<()> {
        self.register(top, branch, commit)
    }

    fn fill(&self, tree: &str, origin: &Utf8Path) -> io::Result<()> {
        self.git("read-tree --reset -u --no-recurse-submodules").arg(tree).run()?;
        self.copy_included_files(origin.as_ref())
    }

    fn set_stage(&self, stage: WorktreeStage) -> io::Result<()> {
        worktrees::set_stage(&self.own, stage)
    }

    fn note(&self, name: &str) -> Option<String> {
        self.read_own_note(name)
    }

    fn set_note(&self, name: &str, text: Option<&str>) -> io::Result<()> {
        self.write_own_note(name, text)
    }

    fn move_aside(&self, folder: &str, paths: &[String]) -> io::Result<Utf8PathBuf> {
        self.move_beside(folder, paths)
    }

    fn worktrees(&self) -> Vec<OwnWorktree> {
        let mut all: Vec<_> = self.registrations().into_iter().map(|(_, one)| one).collect();
        all.retain(|one| one.top.exists() || one.stage == WorktreeStage::Removing);
        all.sort_by_key(|one| one.number);
        all
    }

    fn unsaved(&self, commit: &str) -> io::Result<Vec<String>> {
        self.find_unsaved(commit)
    }

    fn remove_worktree(&self, worktree: &OwnWorktree) -> io::Result<()> {
        self.unregister(worktree)
    }
}
