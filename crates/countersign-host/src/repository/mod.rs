//! Reads a git repository through the `git` command.

mod blobs;
mod branch;
mod command;
mod ignores;
mod lend;
mod reflog;
mod tree;
mod upstream;

use std::io;
use std::path::{Path, PathBuf};

use countersign_contract::Digest;

pub(crate) use self::blobs::Blobs;
pub(crate) use self::command::{feed_and_wait, git_command};
pub(crate) use self::ignores::Ignores;
pub(crate) use self::reflog::REFLOG_OF_A_MERGE;
pub(crate) use self::tree::{BlobPrefix, ObjectFormat, Tree, TreeEntry};
use crate::{files, names};

/// A checkout of a git repository, seen from one folder in it.
#[derive(Debug, Clone)]
pub(crate) struct Repository {
    /// The top folder of the checkout.
    top: PathBuf,
    /// The folder that paths start from.
    place: PathBuf,
}

/// Where a repository keeps its own files.
pub(crate) struct Layout {
    /// The git folder of this checkout.
    pub(crate) own: PathBuf,
    /// The git folder that all worktrees share.
    pub(crate) common: PathBuf,
}

impl Repository {
    /// The checkout that the canonical `place` is in. This needs no git, so that a missing git is
    /// never taken for a missing repository.
    pub(crate) fn around(place: &Path) -> Option<Self> {
        let is_top = |top: &&Path| top.join(".git").is_file() || top.join(".git/HEAD").exists();
        let top = place.ancestors().find(is_top)?;
        Some(Self { top: top.to_owned(), place: place.to_owned() })
    }

    /// The checkout whose top is `place`, if the `.git` there is a repository or leads to one.
    pub(crate) fn at(place: &Path) -> Option<Self> {
        let git_folder = linked_git_folder(place).unwrap_or_else(|| place.join(".git"));
        let has = |name| git_folder.join(name).exists();
        if has("HEAD") && (has("commondir") || (has("objects") && has("refs"))) {
            return Some(Self { top: place.to_owned(), place: place.to_owned() });
        }
        None
    }

    pub(crate) fn is_linked_worktree(&self) -> bool {
        linked_git_folder(&self.top).is_some_and(|own| own.join("commondir").exists())
    }

    /// The path from the top of the checkout to the folder.
    pub(crate) fn folder(&self) -> String {
        names::written(self.place.strip_prefix(&self.top).unwrap_or(Path::new("")))
    }

    pub(crate) fn layout(&self) -> Layout {
        let own = linked_git_folder(&self.top).unwrap_or_else(|| self.top.join(".git"));
        let common = match files::read_regular(&own.join("commondir"), 1 << 16) {
            Ok(Some(path)) => own.join(names::from_bytes(path.trim_ascii())),
            _ => own.clone(),
        };
        Layout { own: files::real_place(&own), common: files::real_place(&common) }
    }

    pub(crate) fn format(&self) -> io::Result<ObjectFormat> {
        Ok(match self.run(&["rev-parse", "--show-object-format"])?.trim_ascii() {
            b"sha256" => ObjectFormat::Sha256,
            _ => ObjectFormat::Sha1,
        })
    }

    /// The commit that `revision` names, if there is one.
    pub(crate) fn commit(&self, revision: &str) -> io::Result<Option<String>> {
        let revision = format!("{revision}^{{commit}}");
        self.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", &revision])
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> io::Result<Option<String>> {
        self.ask(&["merge-base", "--end-of-options", one, other])
    }

    /// A setting that is either on or off, unless it is not set.
    pub(crate) fn switch(&self, name: &str) -> io::Result<Option<bool>> {
        Ok(self.ask(&["config", "--type=bool", "--get", name])?.map(|value| value == "true"))
    }

    /// Whether the repository ignores the folder itself, and tracks nothing in it.
    pub(crate) fn ignores_whole_folder(&self) -> io::Result<bool> {
        if self.place == self.top {
            return Ok(false);
        }
        let from_top = Self { top: self.top.clone(), place: self.top.clone() };
        let is_ignored = Ignores::new(from_top).check(&[&self.folder()])? == [true];
        Ok(is_ignored && self.index()?.entries().is_empty())
    }

    pub(crate) fn keep_commit(&self, keeper: &str, commit: &str) -> io::Result<()> {
        let name = format!("{}/{commit}", refs_of(keeper));
        self.run(&["update-ref", "--no-deref", &name, commit]).map(drop)
    }

    pub(crate) fn release_commits(&self, keeper: &str) -> io::Result<()> {
        let commands =
            self.run(&["for-each-ref", "--format=delete %(refname)", &refs_of(keeper)])?;
        if !commands.is_empty() {
            self.run_with_input(&["update-ref", "--no-deref", "--stdin"], &commands)?;
        }
        Ok(())
    }
}

/// A keeper is any text, and most text is no valid name of a ref.
fn refs_of(keeper: &str) -> String {
    format!("refs/countersign/{:.24}", Digest::of(keeper))
}

/// Where the `.git` file in `top` leads.
fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    let text = files::read_regular(&top.join(".git"), 1 << 16).ok()??;
    Some(top.join(names::from_bytes(text.strip_prefix(b"gitdir:")?.trim_ascii())))
}
