use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::RunId;

/// The project that a store belongs to. Its runs follow it when it is renamed or copied.
pub trait StoreProject: Send + Sync + 'static {
    /// The project's folder, in the main worktree if it has several. A bare repository has none.
    fn folder(&self) -> Option<&Utf8Path>;

    /// The folder that holds each run's pages, if the journals are kept somewhere else.
    fn separate_pages(&self) -> Option<&Utf8Path>;

    /// The project's folders in the linked worktrees that still exist.
    fn worktrees(&self) -> Vec<Utf8PathBuf>;

    /// Whether `folder` is this project, in any worktree.
    fn includes(&self, folder: &Utf8Path) -> bool;

    /// Whether `folder` is a project whose own store has the run too, so that one is a copy of the other.
    fn has_copy_in(&self, folder: &Utf8Path, run: &RunId) -> bool;

    /// Whether nothing is left of `folder`.
    fn is_gone(&self, folder: &Utf8Path) -> bool;
}
