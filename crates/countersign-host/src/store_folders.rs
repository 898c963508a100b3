//! Where a project's store is kept: its pages in the project, and its records out of reach of `git clean`.

use std::fs::{self, File};
use std::io::{self, Write};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use countersign_contract::RunId;
use countersign_engine::host::StoreProject;

use crate::git::{self, GitWorktree};
use crate::{STORE_NAME, files};

/// The file among the pages that lists the paths which the project has had in its repository. It moves
/// with the project's folder, and so leads to the records after a rename.
const FORMER_PATHS: &str = ".project-paths";

/// The folders of a project's store. The paths are absolute, and the folders may not exist yet.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreFolders {
    /// The project's `.countersign`, which holds the pages.
    pub pages: Utf8PathBuf,
    /// The folder of the journals, blobs and caches. Outside git it is the same folder.
    pub records: Utf8PathBuf,
    /// The `.countersign` that was asked for, which may be in a linked worktree.
    named: Utf8PathBuf,
    /// The checkout that the project is in, and its path there.
    checkout: Option<(GitWorktree, Utf8PathBuf)>,
}

impl StoreFolders {
    /// The folders that `store` stands for, if it is a project's `.countersign` or the folder of its
    /// records. Any other folder, and a link, is a store that belongs to no project. This writes nothing.
    pub fn at(store: &Utf8Path) -> Option<Self> {
        if store.file_name() != Some(STORE_NAME) || store.is_symlink() {
            return None;
        }
        let absolute = camino::absolute_utf8(store).ok()?;
        let folder = files::real_place(absolute.parent()?.as_ref());
        Some(Self::of_project(Utf8Path::from_path(&folder)?))
    }

    /// The folders of the project in the canonical `folder`.
    pub(crate) fn of_project(folder: &Utf8Path) -> Self {
        let named = folder.join(STORE_NAME);
        let Some((checkout, path)) = GitWorktree::holding(folder) else {
            return Self { pages: named.clone(), records: named.clone(), named, checkout: None };
        };
        let pages = store_in(&checkout.main_or_stand_in(), &path);
        // A link is the user's own choice of a place, which other projects may share.
        let records = if pages.is_symlink() || !checkout.has_owner_of(folder) {
            pages.clone()
        } else {
            store_in(&checkout.our_folder(), &path)
        };
        Self { pages, records, named, checkout: Some((checkout, path)) }
    }

    /// The other folders that may hold records of this project, which belong in [`records`](Self::records).
    pub fn earlier(&self) -> Vec<Utf8PathBuf> {
        let Some((checkout, _)) = &self.checkout else { return Vec::new() };
        let mut earlier = vec![self.pages.clone(), self.named.clone()];
        if let Some(main) = &checkout.main {
            for path in self.former_paths() {
                if self.is_gone(&main.join(&path)) {
                    earlier.push(store_in(&checkout.our_folder(), &path));
                }
            }
        }
        // The project may have been a folder of an outer repository before it became one itself.
        if let Some(outer) = checkout.root.parent().and_then(GitWorktree::around)
            && let Some(path) = self.named.parent().and_then(|it| it.strip_prefix(&outer.root).ok())
            && outer.has_owner_of(&checkout.root)
        {
            earlier.push(store_in(&outer.our_folder(), path));
        }
        earlier.sort();
        earlier.dedup();
        // An earlier release may make the project's own folder at any time.
        earlier.retain(|folder| {
            let may_hold_runs = *folder == self.pages || folder.is_dir();
            *folder != self.records && may_hold_runs && !folder.is_symlink()
        });
        earlier
    }

    fn former_paths(&self) -> Vec<Utf8PathBuf> {
        let text = git::text(&self.pages.join(FORMER_PATHS)).unwrap_or_default();
        let mut paths: Vec<Utf8PathBuf> = text.lines().map(Utf8PathBuf::from).collect();
        paths.retain(|path| path.components().all(|part| matches!(part, Utf8Component::Normal(_))));
        paths
    }

    /// Makes the folder of the pages, private to its user and hidden from git.
    pub(crate) fn make_pages_folder(&self) -> io::Result<()> {
        if let Some(project) = self.pages.parent() {
            fs::create_dir_all(project)?;
        }
        files::private_folders().create(&self.pages)?;
        let ignore = self.pages.join(".gitignore");
        if ignore.symlink_metadata().is_err() {
            fs::write(ignore, "*\n")?;
        }
        let list = self.pages.join(FORMER_PATHS);
        if let Some((_, path)) = &self.checkout
            && !path.as_str().is_empty()
            && !list.is_symlink()
            && !self.former_paths().contains(path)
        {
            let mut file = File::options().append(true).create(true).open(list)?;
            file.write_all(format!("{path}\n").as_bytes())?;
        }
        Ok(())
    }
}

/// `base.join(path)`, which an empty `path` does not end with a slash.
fn below(base: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    base.components().chain(path.components()).collect()
}

fn store_in(base: &Utf8Path, project: &Utf8Path) -> Utf8PathBuf {
    below(base, project).join(STORE_NAME)
}

impl StoreProject for StoreFolders {
    fn folder(&self) -> Option<&Utf8Path> {
        match &self.checkout {
            Some((checkout, _)) if checkout.main.is_none() => None,
            _ => self.pages.parent(),
        }
    }

    fn separate_pages(&self) -> Option<&Utf8Path> {
        if self.pages == self.records { None } else { Some(&self.pages) }
    }

    fn worktrees(&self) -> Vec<Utf8PathBuf> {
        let Some((checkout, path)) = &self.checkout else { return Vec::new() };
        checkout.linked_worktrees().iter().map(|root| below(root, path)).collect()
    }

    fn includes(&self, folder: &Utf8Path) -> bool {
        Self::of_project(folder).records == self.records
    }

    fn has_copy_in(&self, folder: &Utf8Path, run: &RunId) -> bool {
        let other = Self::of_project(folder);
        let has_run = |store: &Utf8Path| store.join(run.as_str()).join("journal.jsonl").is_file();
        other.records != self.records
            && other.folder() == Some(folder)
            && (has_run(&other.records) || has_run(&other.pages))
    }

    fn is_gone(&self, folder: &Utf8Path) -> bool {
        folder.metadata().is_err_and(|error| files::is_absent(&error))
    }
}
