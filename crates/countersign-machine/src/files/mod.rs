//! A run's files: how they changed, who changed them, and the moves that take changes in or back.

mod facts;
mod log;
mod moves;
mod patterns;
mod stale;

pub use facts::{
    AdoptedFile, Adoption, ByProduct, ByProductKind, ChangeSource, FileChange, GitMove,
    GitMoveKind, IgnoredFiles, StartNotes,
};
pub use log::{FileLog, FilesVersion};
pub use patterns::CheckInputs;
pub use stale::StaleEvidence;

/// Whether `path` is the file or folder `artifact`, or lies within it.
pub fn is_within(path: &str, artifact: &str) -> bool {
    path.strip_prefix(artifact).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Names some paths in a sentence, and counts the rest.
pub(crate) fn list_paths<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    const NAMED: usize = 20;
    let mut paths = paths.into_iter();
    let named =
        paths.by_ref().take(NAMED).map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}
