//! Where a run is kept.

use camino::{Utf8Path, Utf8PathBuf};

/// Where a run is kept, which decides what its texts may promise and point to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// In this process only. There are no files, and nothing to recover.
    Memory,
    /// In a folder.
    Folder {
        /// The absolute path of the run's own folder, which is not the work folder.
        workspace: Utf8PathBuf,
        /// Whether readable pages are written beside the journal.
        pages: bool,
    },
    /// In a database, or another store that has no folder.
    Remote,
}

impl Storage {
    /// The word that results use for it.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Memory => "in-memory",
            Self::Folder { .. } => "filesystem",
            Self::Remote => "remote",
        }
    }

    /// The run's own folder, if its store has folders.
    pub(crate) fn folder(&self) -> Option<&Utf8Path> {
        match self {
            Self::Folder { workspace, .. } => Some(workspace),
            _ => None,
        }
    }

    /// The run's own folder, if pages are written there.
    pub(crate) fn pages(&self) -> Option<&Utf8Path> {
        match self {
            Self::Folder { workspace, pages: true } => Some(workspace),
            _ => None,
        }
    }
}
