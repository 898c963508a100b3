//! A folder on this machine, as detection reads it.

use std::process::Stdio;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Limits;
use countersign_detect::Surroundings;
use countersign_suite::Files;
use ignore::{DirEntry, WalkBuilder};

use crate::repository::git_command;
use crate::{git, read_input};

/// A work folder's files as they are on disk, and what lies around them.
#[derive(Debug, Clone)]
pub struct LocalSurroundings {
    folder: Utf8PathBuf,
}

impl LocalSurroundings {
    /// Those of the absolute `folder`. This reads nothing.
    pub fn new(folder: &Utf8Path) -> Self {
        Self { folder: folder.to_owned() }
    }
}

impl Files for LocalSurroundings {
    /// Leaves out what git ignores, installed packages, and other repositories.
    fn paths(&self) -> Vec<String> {
        let is_own = |entry: &DirEntry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_foreign = || {
                [".git", "node_modules", crate::STORE_NAME]
                    .iter()
                    .any(|name| entry.file_name() == *name)
                    || [".git", "pyvenv.cfg", "CACHEDIR.TAG"]
                        .iter()
                        .any(|sign| entry.path().join(sign).exists())
            };
            entry.depth() == 0 || !is_folder || !is_foreign()
        };
        let is_in_repository = git::levels_to_top(self.folder.as_ref()).is_some();
        let mut walk = WalkBuilder::new(&self.folder);
        walk.hidden(false)
            .ignore(false)
            .parents(is_in_repository)
            .require_git(is_in_repository)
            .filter_entry(is_own);
        let mut paths = Vec::new();
        for entry in walk.build().flatten() {
            if entry.file_type().is_some_and(|kind| !kind.is_dir())
                && let Ok(path) = entry.path().strip_prefix(&self.folder)
                && let Some(path) = path.to_str()
            {
                paths.push(path.replace(std::path::MAIN_SEPARATOR, "/"));
            }
        }
        paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.folder.join(path);
        // Reading a pipe would never end.
        if !file.is_file() {
            return None;
        }
        read_input(&file, path, Limits::default().input_bytes, "input_bytes").ok()
    }
}

impl Surroundings for LocalSurroundings {
    /// With no repository, all the folders above count, as they do for a package manager.
    fn levels_above(&self) -> usize {
        let to_repository = git::levels_to_top(self.folder.as_ref());
        to_repository.unwrap_or_else(|| self.folder.ancestors().skip(1).count())
    }

    fn read_above(&self, path: &str) -> Option<Vec<u8>> {
        self.read(path)
    }

    fn names_above(&self, folder: &str) -> Vec<String> {
        let entries = self.folder.join(folder).read_dir_utf8().into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_owned()).collect()
    }

    fn exists(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    fn has_program(&self, program: &str) -> bool {
        which::which_in(program, std::env::var_os("PATH"), &self.folder).is_ok()
    }

    fn git_ignores(&self, path: &str) -> bool {
        let mut git = git_command();
        git.args(["-c", "core.fsmonitor=", "check-ignore", "--quiet", "--", &format!("./{path}/")])
            .current_dir(&self.folder);
        git.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    }
}
