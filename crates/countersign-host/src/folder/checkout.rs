//! A repository that the walk passes through: the work folder's own, or one inside it.

use std::io;
use std::sync::OnceLock;

use countersign_contract::inside;

use crate::repository::{Ignores, ObjectFormat, Repository, Tree};

/// The paths in its trees start at the work folder.
pub(super) struct WalkedCheckout {
    pub(super) repository: Repository,
    pub(super) format: ObjectFormat,
    pub(super) index: Tree,
    /// Where it is in the work folder. It is empty for the work folder's own.
    pub(super) path: String,
    /// The files of `HEAD`, in a repository inside the work folder.
    pub(super) head_files: Tree,
    ignores: Ignores,
    is_sparse: OnceLock<bool>,
}

impl WalkedCheckout {
    pub(super) fn of_work_folder(repository: Repository) -> io::Result<Self> {
        let index = repository.index()?;
        Ok(Self {
            format: index.format().map_or_else(|| repository.format(), Ok)?,
            index,
            path: String::new(),
            head_files: Tree::default(),
            ignores: Ignores::new(repository.clone()),
            is_sparse: OnceLock::new(),
            repository,
        })
    }

    /// The repository at `path` in the work folder, whose `HEAD` is at `head`.
    pub(super) fn nested(
        repository: Repository,
        path: &str,
        head: Option<&str>,
    ) -> io::Result<Self> {
        let mut checkout = Self::of_work_folder(repository)?;
        checkout.index = checkout.index.below(path);
        checkout.path = path.to_owned();
        if let Some(head) = head {
            checkout.head_files = checkout.repository.tree(head, "")?.below(path);
        }
        Ok(checkout)
    }

    pub(super) fn ignores(&self, paths: &[&str]) -> io::Result<Vec<bool>> {
        let own_paths = paths.iter().map(|path| inside(&self.path, path).unwrap_or(path));
        self.ignores.check(&own_paths.collect::<Vec<_>>())
    }

    pub(super) fn is_sparse(&self) -> io::Result<bool> {
        if let Some(is_sparse) = self.is_sparse.get() {
            return Ok(*is_sparse);
        }
        let is_sparse = self.repository.switch("core.sparseCheckout")?.unwrap_or(false);
        Ok(*self.is_sparse.get_or_init(|| is_sparse))
    }

    /// Whether the index says that the tracked file at `path` need not be on the disk.
    pub(super) fn skips(&self, path: &str) -> bool {
        self.index.get(path).is_some_and(|entry| entry.skips_worktree)
    }
}
