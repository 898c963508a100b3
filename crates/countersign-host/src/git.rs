//! Finds what the worktrees of a repository share, from git's files alone.

use camino::{Utf8Path, Utf8PathBuf};

use crate::files;

/// A checkout whose `.git` is a file: a linked worktree, a submodule, or one with a separate git folder.
pub(crate) struct Worktree {
    pub(crate) root: Utf8PathBuf,
    /// The main worktree. Where git knows of none, as in a bare repository, a folder in the
    /// repository stands in for it.
    pub(crate) main: Utf8PathBuf,
}

impl Worktree {
    /// The checkout that the canonical `folder` is in, unless that is an ordinary one or its
    /// repository is not on this machine.
    pub(crate) fn around(folder: &Utf8Path) -> Option<Self> {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let own = follow(root, text(&root.join(".git"))?.strip_prefix("gitdir:")?)?;
        let common = match text(&own.join("commondir")) {
            Some(path) => follow(&own, &path)?,
            None => own,
        };
        let main = main_worktree(&common).unwrap_or_else(|| common.join("countersign"));
        Some(Self { root: root.to_owned(), main })
    }

    /// The place in the main worktree that matches `folder` in this one.
    pub(crate) fn in_main(&self, folder: &Utf8Path) -> Utf8PathBuf {
        let mut place = self.main.clone();
        place.extend(folder.strip_prefix(&self.root).into_iter().flatten());
        place
    }
}

fn main_worktree(common: &Utf8Path) -> Option<Utf8PathBuf> {
    let configs = ["config.worktree", "config"].map(|name| text(&common.join(name)));
    let setting = |key| configs.iter().flatten().find_map(|config| core_setting(config, key));
    if setting("bare").is_some_and(|bare| bare.eq_ignore_ascii_case("true")) {
        None
    } else if let Some(path) = setting("worktree") {
        follow(common, path)
    } else {
        common.parent().filter(|_| common.ends_with(".git")).map(Utf8Path::to_owned)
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

fn text(path: &Utf8Path) -> Option<String> {
    let bytes = files::read_regular(&path.canonicalize().ok()?, 1 << 20).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
