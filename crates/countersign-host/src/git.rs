//! Finds what the worktrees of a repository share, from git's files alone.

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};

use crate::files;

/// The name of our folder in git's common folder.
const OUR_FOLDER: &str = "countersign";

/// One worktree of a repository. The paths are canonical.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct GitWorktree {
    pub(crate) root: Utf8PathBuf,
    /// The main worktree, unless git knows of none, as in a bare repository.
    pub(crate) main: Option<Utf8PathBuf>,
    /// The folder that all the worktrees share, which is the main one's `.git`.
    common: Utf8PathBuf,
}

impl GitWorktree {
    /// The checkout that the canonical `folder` is in, unless its repository is not on this machine.
    pub(crate) fn around(folder: &Utf8Path) -> Option<Self> {
        let root = folder.ancestors().nth(levels_to_top(folder.as_ref())?)?.to_owned();
        let dot_git = root.join(".git");
        if is_repository(&dot_git) {
            let common = dot_git.canonicalize_utf8().ok()?;
            return Some(Self { main: Some(root.clone()), root, common });
        }
        let own = follow(&root, text(&dot_git)?.strip_prefix("gitdir:")?)?;
        let common = match text(&own.join("commondir")) {
            Some(path) => follow(&own, &path)?,
            None => own,
        };
        Some(Self { root, main: main_worktree(&common), common })
    }

    /// The checkout that `folder` is in, and its path there. What is below [our folder](Self::our_folder)
    /// stands for the same path in a checkout.
    pub(crate) fn holding(folder: &Utf8Path) -> Option<(Self, Utf8PathBuf)> {
        let is_ours = |it: &&Utf8Path| {
            it.file_name() == Some(OUR_FOLDER) && it.parent().is_some_and(is_repository)
        };
        let checkout = match folder.ancestors().find(is_ours) {
            Some(ours) => {
                let common = ours.parent()?.to_owned();
                Self { root: ours.to_owned(), main: main_worktree(&common), common }
            }
            None => Self::around(folder)?,
        };
        let path = folder.strip_prefix(&checkout.root).ok()?.to_owned();
        Some((checkout, path))
    }

    /// Our folder in the repository, which `git clean` never touches.
    pub(crate) fn our_folder(&self) -> Utf8PathBuf {
        self.common.join(OUR_FOLDER)
    }

    /// The main worktree or, where there is none, our folder in its place.
    pub(crate) fn main_or_stand_in(&self) -> Utf8PathBuf {
        self.main.clone().unwrap_or_else(|| self.our_folder())
    }

    /// Whether the repository belongs to the user who owns `folder`. A run names commands to launch, so
    /// it must not come from a repository that someone else has put above the project.
    #[cfg(unix)]
    pub(crate) fn has_owner_of(&self, folder: &Utf8Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        let owner = |path: &Utf8Path| Some(path.metadata().ok()?.uid());
        // Whoever owns the checkout may let others make folders in it, as a container does.
        let owners = [folder.ancestors().find_map(owner), owner(&self.root)];
        owners.contains(&owner(&self.common))
    }

    #[cfg(not(unix))]
    pub(crate) fn has_owner_of(&self, _folder: &Utf8Path) -> bool {
        true
    }

    /// The roots of the linked worktrees that still exist.
    pub(crate) fn linked_worktrees(&self) -> Vec<Utf8PathBuf> {
        let mut roots = Vec::new();
        for entry in self.common.join("worktrees").read_dir_utf8().into_iter().flatten().flatten() {
            if let Some(link) = text(&entry.path().join("gitdir"))
                && let Some(dot_git) = follow(entry.path(), &link)
            {
                roots.extend(dot_git.parent().map(Utf8Path::to_owned));
            }
        }
        roots
    }
}

/// How many folders above `folder` the nearest `.git` is, if there is one.
pub(crate) fn levels_to_top(folder: &Path) -> Option<usize> {
    folder.ancestors().position(|folder| folder.join(".git").exists())
}

fn is_repository(folder: &Utf8Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

fn main_worktree(common: &Utf8Path) -> Option<Utf8PathBuf> {
    let configs = ["config.worktree", "config"].map(|name| text(&common.join(name)));
    let setting = |key| configs.iter().flatten().find_map(|config| core_setting(config, key));
    if setting("bare").is_some_and(|bare| bare.eq_ignore_ascii_case("true")) {
        None
    } else if let Some(path) = setting("worktree") {
        follow(common, path)
    } else if common.ends_with(".git") {
        common.parent().map(Utf8Path::to_owned)
    } else {
        None
    }
}

/// The last value of `key` under `[core]`, in the form that git itself writes.
fn core_setting<'a>(config: &'a str, key: &str) -> Option<&'a str> {
    let (mut in_core, mut found) = (false, None);
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            in_core = line.eq_ignore_ascii_case("[core]");
        } else if let Some((name, value)) = line.split_once('=')
            && in_core
            && name.trim().eq_ignore_ascii_case(key)
        {
            found = Some(value.trim().trim_matches('"'));
        }
    }
    found
}

fn follow(from: &Utf8Path, path: &str) -> Option<Utf8PathBuf> {
    from.join(path.trim()).canonicalize_utf8().ok()
}

pub(crate) fn text(path: &Utf8Path) -> Option<String> {
    let bytes = files::read_regular(&path.canonicalize().ok()?, 1 << 20).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
