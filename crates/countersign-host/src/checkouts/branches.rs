//! Moves a branch, and then its checkouts.
//!
//! A note is written before the branch moves, and removed once the checkouts have followed. Whoever
//! next moves the branch finishes that first, so a crash between the two leaves nothing behind.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use countersign_engine::host::checkouts::{BranchMove, Checkout, MoveOutcome, Obstacle};

use super::LocalCheckout;
use crate::files::{self, At};

/// Files in a checkout's git folder, each with what it shows git to be in the middle of.
const UNFINISHED: [(&str, &str); 4] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("rebase-apply", "applying patches"),
];

/// While git rebases or bisects, one of these names the branch that it will return to.
const RETURNS_TO: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "a rebase"),
    ("rebase-apply/head-name", "a rebase"),
    ("BISECT_START", "a bisection"),
];

fn read_line(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

impl LocalCheckout {
    pub(super) fn swap_branch(&self, change: &BranchMove<'_>) -> io::Result<MoveOutcome> {
        let BranchMove { branch, from, to, left_behind, leaves_checkouts } = *change;
        let checkouts = if leaves_checkouts { Ok(Vec::new()) } else { self.checkouts_of(branch)? };
        let checkouts = match checkouts {
            Ok(checkouts) => checkouts,
            Err(obstacle) => return Ok(MoveOutcome::Hindered(obstacle)),
        };
        let is_overtaken = || Ok::<_, io::Error>(self.branch_tip(branch)?.as_deref() != from);
        if let Some(from) = from
            && !checkouts.is_empty()
        {
            for checkout in &checkouts {
                let left = left_behind.filter(|(top, _)| *top == checkout.top);
                if let Err(obstacle) = checkout.plan_to_follow(from, to, left.map(|it| it.1))? {
                    // Someone's new commit would look like uncommitted changes.
                    let hindered = MoveOutcome::Hindered(obstacle);
                    return Ok(if is_overtaken()? { MoveOutcome::Overtaken } else { hindered });
                }
            }
            let (top, tree) = left_behind.map_or(("", ""), |(top, tree)| (top.as_str(), tree));
            self.write_note(branch, &format!("{from}\n{to}\n{tree}\n{top}"))?;
        }
        if let (Some(from), true) = (from, leaves_checkouts)
            && !self.note_of(branch)?.exists()
        {
            // The note stands for this move and all later ones, whichever of them are made.
            self.write_note(branch, &format!("{from}\n{from}\n\n"))?;
        }
        // Only in a checkout of the branch does git add the move to the log of that one's `HEAD`.
        let git = checkouts
            .first()
            .unwrap_or(self)
            .git("update-ref -m")
            .outliving_us()
            .arg("countersign: land");
        match git.args([&format!("refs/heads/{branch}"), to, from.unwrap_or_default()]).run() {
            Ok(_) => Ok(MoveOutcome::Moved),
            Err(_) if is_overtaken()? => Ok(MoveOutcome::Overtaken),
            Err(error) => Err(error),
        }
    }

    pub(super) fn bring_checkouts_along(&self, branch: &str) -> io::Result<Option<Obstacle>> {
        let path = self.note_of(branch)?;
        let note = match fs::read_to_string(&path) {
            Err(error) if files::is_absent(&error) => return Ok(None),
            read => read.at(&path)?,
        };
        if let [from, to, left, top] = note.splitn(4, '\n').collect::<Vec<_>>()[..]
            && let Some(tip) = self.branch_tip(branch)?
            && (tip == to || (self.commit_of(to)?.is_some() && self.contains(&tip, to)?))
        {
            let checkouts = match self.checkouts_of(branch)? {
                Ok(checkouts) => checkouts,
                Err(obstacle) => return Ok(Some(obstacle)),
            };
            for checkout in checkouts {
                let left = if checkout.top == top { Some(left) } else { None };
                let obstacle = match checkout.plan_to_follow(from, &tip, left)? {
                    Ok(update) => checkout.apply(&update)?,
                    Err(obstacle) => Some(obstacle),
                };
                if obstacle.is_some() {
                    return Ok(obstacle);
                }
            }
        }
        fs::remove_file(&path).at(&path)?;
        Ok(None)
    }

    fn note_of(&self, branch: &str) -> io::Result<PathBuf> {
        self.our_file(branch, "moved")
    }

    fn write_note(&self, branch: &str, note: &str) -> io::Result<()> {
        files::write_whole(&self.note_of(branch)?, note)
    }

    /// The checkouts that have `branch`, unless git is in the middle of something with it.
    fn checkouts_of(&self, branch: &str) -> io::Result<Result<Vec<Self>, Obstacle>> {
        let name = format!("refs/heads/{branch}");
        let list = {
            let _turn = self.lock_list_of_worktrees()?;
            self.git("worktree list --porcelain").line()?
        };
        let mut checkouts = Vec::new();
        for lines in list.split("\n\n") {
            let field = |key: &str| lines.lines().find_map(|line| line.strip_prefix(key));
            let Some(top) = field("worktree ").map(Path::new) else { continue };
            if !top.join(".git").exists() {
                continue;
            }
            let Some(checkout) = Self::around(top) else { continue };
            let has_it = field("branch ") == Some(&name);
            if let Some(doing) = checkout.unfinished_work_on(branch, has_it)? {
                return Ok(Err(Obstacle::Busy { checkout: checkout.top, doing }));
            }
            if has_it {
                checkouts.push(checkout);
            }
        }
        Ok(Ok(checkouts))
    }

    fn unfinished_work_on(&self, branch: &str, has_it: bool) -> io::Result<Option<String>> {
        for (file, doing) in RETURNS_TO {
            let name = read_line(&self.own.join(file)).unwrap_or_default();
            if name.strip_prefix("refs/heads/").unwrap_or(&name) == branch {
                return Ok(Some(doing.to_owned()));
            }
        }
        if !has_it {
            return Ok(None);
        }
        if let Some((_, doing)) = UNFINISHED.iter().find(|(file, _)| self.own.join(file).exists()) {
            return Ok(Some((*doing).to_owned()));
        }
        if !self.git("ls-files --unmerged").run()?.is_empty() {
            return Ok(Some("resolving conflicts".to_owned()));
        }
        // An editor that polls `git status` holds this lock for a moment, again and again.
        let lock = self.own.join("index.lock");
        for _ in 0..100 {
            if !lock.exists() {
                return Ok(None);
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Ok(Some(format!("a command that holds {lock:?}, or was killed while it did")))
    }
}
