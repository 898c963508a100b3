//! Takes the files and the index of a checkout from one tree to another, and keeps what is uncommitted.
//!
//! Everything is worked out as trees before anything is written. Each file is then replaced in one
//! step, and only if it is still as it was. Planning again after a crash gives what is left to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use countersign_contract::{Digest, folders_above};
use countersign_engine::host::checkouts::{Checkout, Obstacle};
use countersign_engine::host::work::{Content, ContentKind};

use super::LocalCheckout;
use super::trees::{
    Entries, Entry, PrivateIndex, is_behind_link, listed_entries, path_list, set_entries,
};
use crate::files::At;
use crate::names;

/// What is to be written in a checkout.
pub(super) struct Update {
    /// The tree that has the new contents of the files.
    tree: String,
    /// The files to write and those to remove, each with its digest when the update was planned.
    writes: BTreeMap<String, Option<Digest>>,
    removals: BTreeMap<String, Option<Digest>>,
    index: Entries,
}

type Planned = Result<Update, Obstacle>;

/// Some paths of a checkout, as they are on the disk.
struct OnDisk {
    /// A tree that has them so, and every other path as a base does.
    tree: String,
    digests: BTreeMap<String, Option<Digest>>,
}

impl LocalCheckout {
    /// Plans to follow a branch from one commit to another. `left_behind` is `from` with the files
    /// that a run left here.
    pub(super) fn plan_to_follow(
        &self,
        from: &str,
        to: &str,
        left_behind: Option<&str>,
    ) -> io::Result<Planned> {
        let (from, to) = (&self.tree_of(from)?, &self.tree_of(to)?);
        let mut left = Entries::new();
        for (path, (_, entry)) in self.differences(from, left_behind.unwrap_or(from))? {
            left.insert(path, entry);
        }
        let mut paths: BTreeSet<String> = self.differences(from, to)?.into_keys().collect();
        paths.extend(left.keys().cloned());

        let on_disk = self.read_disk(from, &paths)?;
        // The user may have gone on from the run's files, but stages nothing by accident.
        let new_files = self.carry_over(from, &on_disk.tree, to, &left, |_, _| true)?;
        let staged = self.read_index(from, &paths)?;
        let finished = self.with_moves_finished(from, &staged, &left)?;
        let new_index = self.carry_over(from, &finished, to, &left, |own, left| own == left)?;
        let (new_files, new_index) = match (new_files, new_index) {
            (Ok(files), Ok(index)) => (files, index),
            (Err(paths), _) => return Ok(Err(self.in_the_way(paths))),
            (_, Err(paths)) => {
                return Ok(Err(Obstacle::Staged { checkout: self.top.clone(), paths }));
            }
        };
        let index = self.differences(&staged, &new_index)?;
        let index = index.into_iter().map(|(path, (_, entry))| (path, entry)).collect();
        self.plan(&on_disk, new_files, index)
    }

    /// Plans to take the files from one tree to another, where each must be as one of the two has it.
    pub(super) fn plan_rewrite(&self, from: &str, to: &str) -> io::Result<Planned> {
        let wanted = self.differences(from, to)?;
        let on_disk = self.read_disk(from, &wanted.keys().cloned().collect())?;
        let mut foreign = Vec::new();
        for (path, (_, found)) in self.differences(from, &on_disk.tree)? {
            if wanted.get(&path).is_none_or(|(_, new)| *new != found) {
                foreign.push(path);
            }
        }
        if !foreign.is_empty() {
            return Ok(Err(self.in_the_way(foreign)));
        }
        self.plan(&on_disk, to.to_owned(), Entries::new())
    }

    fn in_the_way(&self, paths: Vec<String>) -> Obstacle {
        Obstacle::Changes { checkout: self.top.clone(), paths }
    }

    fn read_disk(&self, base: &str, paths: &BTreeSet<String>) -> io::Result<OnDisk> {
        let (top, files): (&Path, _) = (self.top.as_ref(), self.files());
        let tracked = self.repository.index()?;
        let (mut present, mut absent, mut digests) = (Vec::new(), Entries::new(), BTreeMap::new());
        for path in paths {
            let found = top.join(names::original(path)).symlink_metadata();
            let is_file = found.is_ok_and(|found| !found.is_dir()) && !is_behind_link(top, path);
            // The digest comes first, so that an edit made from here on stops the file's replacement.
            digests.insert(path.clone(), if is_file { files.digest(path)? } else { None });
            let needs_no_file = tracked
                .get(path)
                .is_some_and(|entry| entry.skips_worktree || entry.kind == ContentKind::Submodule);
            if is_file {
                present.push(path);
            } else if !needs_no_file {
                absent.insert(path.clone(), None);
            }
        }
        let index = PrivateIndex::of(self, base)?;
        index.set(&absent)?;
        index.add(top, &present)?;
        Ok(OnDisk { tree: index.write()?, digests })
    }

    /// `base`, with `paths` as they are staged.
    fn read_index(&self, base: &str, paths: &BTreeSet<String>) -> io::Result<String> {
        let mut staged = listed_entries(self.git("ls-files"))?;
        // `git add -N` leaves an entry that stages nothing.
        let announced = self.git("diff-files -z --name-only --no-renames --diff-filter=A").run()?;
        for path in super::git::items(&announced) {
            staged.remove(&names::written_bytes(path));
        }
        let entries = paths.iter().map(|path| (path.clone(), staged.remove(path))).collect();
        self.tree_with_entries(base, &entries)
    }

    /// `staged`, with each file that a run moved and then edited as the run `left` it. `git mv` stages
    /// the old content under the new name, and nothing is lost with that, since `from` has it.
    fn with_moves_finished(&self, from: &str, staged: &str, left: &Entries) -> io::Result<String> {
        let (mut removed, mut added) = (BTreeSet::new(), Vec::new());
        for (path, change) in self.differences(from, staged)? {
            match change {
                (Some(old), None) => _ = removed.insert(old),
                (None, Some(new)) => added.push((path, new)),
                _ => {}
            }
        }
        let mut moved = Entries::new();
        for (path, entry) in added {
            if removed.contains(&entry)
                && let Some(left) = left.get(&path)
            {
                moved.insert(path, left.clone());
            }
        }
        self.tree_with_entries(staged, &moved)
    }

    /// `to`, with the changes that `own` has made to `from`, or else the files that conflict.
    /// A change counts from what a run `left`, where `began_with_it` says so.
    fn carry_over(
        &self,
        from: &str,
        own: &str,
        to: &str,
        left: &Entries,
        began_with_it: impl Fn(&Option<Entry>, &Option<Entry>) -> bool,
    ) -> io::Result<Result<String, Vec<String>>> {
        let mut of_the_run = Entries::new();
        for (path, (_, entry)) in self.differences(from, own)? {
            if let Some(left) = left.get(&path)
                && began_with_it(&entry, left)
            {
                of_the_run.insert(path, left.clone());
            }
        }
        let merged = self.merge(&self.tree_with_entries(from, &of_the_run)?, to, own)?;
        Ok(if merged.conflicts.is_empty() { Ok(merged.tree) } else { Err(merged.conflicts) })
    }

    fn plan(&self, on_disk: &OnDisk, tree: String, index: Entries) -> io::Result<Planned> {
        let mut update = Update { tree, writes: BTreeMap::new(), removals: BTreeMap::new(), index };
        let is_file = |entry: &Option<Entry>| entry.as_ref().is_some_and(|it| !it.is_submodule());
        let mut blocked = Vec::new();
        for (path, (old, new)) in self.differences(&on_disk.tree, &update.tree)? {
            // As after `git pull`, a submodule's own files stay as they are.
            let list = match (is_file(&old), is_file(&new)) {
                (_, true) => &mut update.writes,
                (true, false) => &mut update.removals,
                (false, false) => continue,
            };
            match on_disk.digests.get(&path) {
                Some(digest) => _ = list.insert(path, *digest),
                None => blocked.push(path),
            }
        }
        for path in update.writes.keys() {
            if !self.has_room_for(path, &update.removals) {
                blocked.push(path.clone());
            }
        }
        Ok(if blocked.is_empty() { Ok(update) } else { Err(self.in_the_way(blocked)) })
    }

    /// Whether no file stands where `path` needs a folder, and no folder with files where it goes.
    fn has_room_for(&self, path: &str, removals: &BTreeMap<String, Option<Digest>>) -> bool {
        let place_of = |path: &str| self.top.as_std_path().join(names::original(path));
        let is_folder = |path: &str| place_of(path).symlink_metadata().map(|found| found.is_dir());
        for folder in folders_above(path) {
            if matches!(is_folder(folder), Ok(false)) {
                return removals.contains_key(folder);
            }
        }
        let mut folders = Vec::new();
        if matches!(is_folder(path), Ok(true)) {
            folders.push(path.to_owned());
        }
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(place_of(&folder)).into_iter().flatten().flatten() {
                let inner = names::join(&folder, &entry.file_name());
                if matches!(is_folder(&inner), Ok(true)) {
                    folders.push(inner);
                } else if !removals.contains_key(&inner) {
                    return false;
                }
            }
        }
        true
    }

    /// Carries an update out. It names the files that someone has changed since it was planned.
    pub(super) fn apply(&self, update: &Update) -> io::Result<Option<Obstacle>> {
        let (files, mut changed) = (self.files(), Vec::new());
        for (path, expected) in &update.removals {
            if !files.replace(path, *expected, None)? {
                changed.push(path.clone());
            }
        }
        if !update.writes.is_empty() {
            // Git converts the files as it would in the checkout, but would not write them in one step.
            let index = PrivateIndex::of(self, &update.tree)?;
            let mut prefix = index.files().into_os_string();
            prefix.push("/");
            let git = index.git("checkout-index -z --stdin --prefix").arg(prefix);
            git.input(path_list(update.writes.keys())).run()?;
            for (path, expected) in &update.writes {
                let content = read(&index.files().join(names::original(path)))?;
                if !files.replace(path, *expected, Some(&content))? {
                    changed.push(path.clone());
                }
            }
        }
        if !changed.is_empty() {
            return Ok(Some(self.in_the_way(changed)));
        }
        if !update.index.is_empty() {
            set_entries(self.git("update-index"), &update.index, &update.tree)?;
            // This only spares the user's next git some reading, so it does not matter if it fails.
            self.git("update-index -q --refresh").output()?;
        }
        Ok(None)
    }
}

fn read(place: &Path) -> io::Result<Content> {
    let found = place.symlink_metadata().at(place)?;
    if found.is_symlink() {
        let bytes = fs::read_link(place).at(place)?.into_os_string().into_encoded_bytes();
        return Ok(Content { kind: ContentKind::Link, bytes });
    }
    #[cfg(unix)]
    let is_executable = std::os::unix::fs::MetadataExt::mode(&found) & 0o100 != 0;
    #[cfg(not(unix))]
    let is_executable = false;
    let kind = if is_executable { ContentKind::Executable } else { ContentKind::File };
    Ok(Content { kind, bytes: fs::read(place).at(place)? })
}
