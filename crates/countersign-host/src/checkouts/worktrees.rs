//! Adds and removes the worktrees of runs. What we know of each is in its own git folder, so it
//! goes when git forgets the worktree.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Digest;
use countersign_engine::host::checkouts::{Checkout, OwnWorktree, WorktreeStage};

use super::LocalCheckout;
use super::git::Git;
use super::trees::is_behind_link;
use crate::files::{self, At, folder_in_variable, remove_folder, write_whole};
use crate::names;

/// It holds the worktree's number, its branch and its top folder, a line each.
const REGISTRATION: &str = "countersign";
/// It holds a word of [`STAGES`]. Without it, the worktree is empty.
const STAGE: &str = "countersign-stage";
/// It is written when the worktree is first ready, and so tells that time.
const FIRST_READY: &str = "countersign-ready";

const STAGES: [(WorktreeStage, &str); 4] = [
    (WorktreeStage::Empty, "empty"),
    (WorktreeStage::Filled, "filled"),
    (WorktreeStage::Ready, "ready"),
    (WorktreeStage::Removing, "removing"),
];

/// The tops of the checkouts that share the git folder `common`, but for the worktrees of runs.
pub(super) fn peoples_checkouts(common: &Path) -> Vec<Utf8PathBuf> {
    let mut dot_gits = vec![common.to_owned()];
    for entry in common.join("worktrees").read_dir().into_iter().flatten().flatten() {
        let own = entry.path();
        if !own.join(REGISTRATION).exists()
            && let Ok(link) = fs::read_to_string(own.join("gitdir"))
        {
            dot_gits.push(files::real_place(&own.join(link.trim_end())));
        }
    }
    let tops = dot_gits.iter().filter(|path| path.ends_with(".git"));
    tops.filter_map(|path| Some(Utf8Path::from_path(path.parent()?)?.to_owned())).collect()
}

/// The worktree whose git folder is `own`, if it is one of ours.
pub(super) fn registered_in(own: &Path) -> Option<OwnWorktree> {
    let text = fs::read_to_string(own.join(REGISTRATION)).ok()?;
    let [number, branch, top] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return None };
    let word = fs::read_to_string(own.join(STAGE)).unwrap_or_default();
    let stage = STAGES.iter().find(|(_, name)| *name == word);
    let changed = [STAGE, REGISTRATION].iter().find_map(|name| changed_at(&own.join(name)))?;
    Some(OwnWorktree {
        top: top.into(),
        branch: branch.to_owned(),
        number: number.parse().ok()?,
        stage: stage.map_or(WorktreeStage::Empty, |(stage, _)| *stage),
        age: changed.elapsed().unwrap_or_default(),
    })
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

pub(super) fn first_ready_at(own: &Path) -> Option<SystemTime> {
    changed_at(&own.join(FIRST_READY))
}

pub(super) fn set_stage(own: &Path, stage: WorktreeStage) -> io::Result<()> {
    if stage == WorktreeStage::Ready && first_ready_at(own).is_none() {
        // It has no content, and the stage that follows it syncs the folder.
        fs::write(own.join(FIRST_READY), "").at(own)?;
    }
    let word = STAGES.iter().find(|(one, _)| *one == stage).map_or("", |(_, word)| word);
    // An empty worktree is filled anew, so one that has work in it must never read as empty.
    write_whole(&own.join(STAGE), word)
}

impl LocalCheckout {
    /// Each of our worktrees with its git folder, also if its files are gone.
    pub(super) fn registrations(&self) -> Vec<(PathBuf, OwnWorktree)> {
        let folders = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        folders.filter_map(|entry| Some((entry.path(), registered_in(&entry.path())?))).collect()
    }

    pub(super) fn folder_of_worktrees(&self, chosen: Option<&str>) -> io::Result<Utf8PathBuf> {
        let main = crate::git::GitWorktree::around(&self.top).and_then(|checkout| checkout.main);
        let main = main.unwrap_or_else(|| self.top.clone());
        let unusable = |why: String| {
            let message = format!("{why}. Name another in `folder` under `[worktree]`");
            io::Error::new(ErrorKind::InvalidInput, message)
        };

        let data = folder_in_variable("XDG_DATA_HOME")
            .or_else(|| Some(folder_in_variable("HOME")?.join(".local/share")));
        let folder = match (chosen, data) {
            (Some(chosen), _) => main.as_std_path().join(chosen),
            (None, Some(data)) => {
                let id = Digest::of(self.common.as_os_str().as_encoded_bytes());
                let name = format!("{}-{id:.8}", main.file_name().unwrap_or_default());
                data.join("countersign/worktrees").join(name)
            }
            (None, None) => return Err(unusable("this user has no folder for worktrees".into())),
        };
        let is_inside = |folder: &Path| folder.starts_with(&main) || folder.starts_with(&self.top);
        if is_inside(&files::real_place(&folder)) {
            return Err(unusable(format!(
                "the folder for worktrees, {folder:?}, is in the project"
            )));
        }
        fs::create_dir_all(&folder).at(&folder)?;
        Utf8PathBuf::try_from(folder.canonicalize().at(&folder)?)
            .map_err(|_| unusable(format!("the path of {folder:?} is not UTF-8")))
    }

    pub(super) fn register(&self, top: &Utf8Path, branch: &str, commit: &str) -> io::Result<()> {
        let _turn = self.lock_list_of_worktrees()?;
        let all = self.registrations();
        if let Some((own, _)) = all.iter().find(|(_, one)| one.top == top) {
            if top.join(".git").exists() {
                // Its link to the repository is broken if that was renamed.
                return self.git("worktree repair").arg(top).run().map(drop);
            }
            remove_folder(own)?;
        }
        // A process that was killed just here leaves a folder with nothing but git's link in it.
        let entries = top.read_dir_utf8().into_iter().flatten().flatten();
        if entries.into_iter().any(|entry| entry.file_name() != ".git" || entry.path().is_dir()) {
            return Err(io::Error::other(format!(
                "{top:?} has files in it, and is no worktree of this repository. Move it away"
            )));
        }
        remove_folder(top.as_ref())?;
        // Twice, so that git replaces what it still knows of a worktree that was here.
        let git = self.git("worktree add --quiet --no-checkout --force --force").outliving_us();
        match self.branch_tip(branch)? {
            Some(_) => git.arg(top).arg(branch).run()?,
            None => git.args(["--no-track", "-b", branch, top.as_str(), commit]).run()?,
        };
        let added = Self::around(top.as_ref())
            .ok_or_else(|| io::Error::other(format!("git made no worktree at {top:?}")))?;
        let is_free =
            |number: &u32| all.iter().all(|(_, it)| it.top == top || it.number != *number);
        let number = (1..).find(is_free).unwrap_or_default();
        write_whole(&added.own.join(REGISTRATION), &format!("{number}\n{branch}\n{top}"))
    }

    pub(super) fn unregister(&self, worktree: &OwnWorktree) -> io::Result<()> {
        let found = self.registrations().into_iter().find(|(_, one)| one.top == worktree.top);
        let Some((own, _)) = found else { return Ok(()) };
        set_stage(&own, WorktreeStage::Removing)?;
        remove_folder(worktree.top.as_ref())?;

        // This checkout may be the one that has just gone.
        let git = |arguments| Git::new(&self.common, arguments).env("GIT_DIR", &self.common);
        let _turn = self.lock_list_of_worktrees()?;
        let name = format!("refs/heads/{}", worktree.branch);
        if let Some(tip) = git("rev-parse --quiet --verify").arg(&name).ask()? {
            let holders = git("for-each-ref --format=%(refname) refs/heads --contains");
            let holders = holders.arg(&tip).line()?;
            let uses = format!("branch {name}");
            let users = git("worktree list --porcelain").line()?;
            let has_it_here =
                fs::read_to_string(own.join("HEAD")).is_ok_and(|it| it.contains(&name));
            let is_in_use =
                users.lines().filter(|line| *line == uses).count() > usize::from(has_it_here);
            if !is_in_use && holders.lines().any(|holder| holder != name) {
                git("update-ref -d").outliving_us().args([&name, &tip]).run()?;
            }
        }
        remove_folder(&own)
    }

    pub(super) fn move_beside(&self, folder: &str, paths: &[String]) -> io::Result<Utf8PathBuf> {
        let mut number = 1;
        let aside = loop {
            let aside = Utf8PathBuf::from(format!("{}-set-aside-{number}", self.top));
            match fs::create_dir(&aside) {
                Ok(()) => break aside,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(error).at(aside.as_std_path()),
            }
        };
        let root = self.top.as_std_path().join(folder);
        for path in paths {
            let (from, to) =
                (root.join(names::original(path)), aside.as_std_path().join(names::original(path)));
            // What a link leads to is not this worktree's to move, and a folder here is a submodule.
            if is_behind_link(&root, path) || from.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                continue;
            }
            fs::create_dir_all(to.parent().unwrap_or(aside.as_ref())).at(&to)?;
            fs::rename(&from, &to).at(&from)?;
        }
        Ok(aside)
    }
}
