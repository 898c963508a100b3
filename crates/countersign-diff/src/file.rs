//! One file before and after a change.

use std::fmt;

/// What stands at a path. These are the four kinds that git knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// An ordinary file.
    File,
    /// A file that may be run.
    Executable,
    /// A symbolic link. Its bytes are its target.
    Link,
    /// A submodule. Its bytes are the id of its commit, in hexadecimal.
    Submodule,
}

impl FileKind {
    /// Whether its bytes are a file's content, as against a target or a commit.
    pub(crate) fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// Why a file's content is not at hand. It displays as the reason that a reader is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// It is over the size up to which contents are kept.
    #[error("it is too large to keep")]
    TooLarge,
    /// The file is ignored, and may hold secrets. Neither side of such a diff is shown.
    #[error("the file is ignored, so its content is withheld")]
    Withheld,
    /// It was never kept, or can no longer be read.
    #[error("it was not kept, or can no longer be read")]
    Lost,
}

/// A file at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileState {
    /// Nothing is at the path.
    Absent,
    /// The file, with its exact bytes.
    Present(FileKind, Vec<u8>),
    /// The file exists, but its bytes are not at hand.
    Unavailable(FileKind, Unavailable),
}

impl FileState {
    /// An ordinary file with this content.
    pub fn file(content: impl Into<Vec<u8>>) -> Self {
        Self::Present(FileKind::File, content.into())
    }

    pub(crate) fn kind(&self) -> Option<FileKind> {
        match self {
            Self::Absent => None,
            Self::Present(kind, _) | Self::Unavailable(kind, _) => Some(*kind),
        }
    }

    /// Its bytes. An absent file has none.
    pub(crate) fn bytes(&self) -> Result<&[u8], Unavailable> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Present(_, bytes) => Ok(bytes),
            Self::Unavailable(_, reason) => Err(*reason),
        }
    }
}

/// What a change did to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    /// It exists before and after.
    Modified,
    /// It exists only before.
    Deleted,
    /// It exists only after.
    Added,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Added => "added",
        })
    }
}

/// One file before and after a change. The two are compared only when a form of the diff is asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub(crate) path: String,
    pub(crate) old: FileState,
    pub(crate) new: FileState,
}

impl FileDiff {
    /// The change of the file at `path` from `old` to `new`.
    pub fn new(path: impl Into<String>, old: FileState, new: FileState) -> Self {
        Self { path: path.into(), old, new }
    }

    /// The same change, with `folder` put before its path. An empty `folder` leaves it as it is.
    #[must_use]
    pub fn within(self, folder: &str) -> Self {
        if folder.is_empty() {
            return self;
        }
        Self { path: format!("{folder}/{}", self.path), ..self }
    }

    /// Whether the file was added, modified or deleted.
    pub fn status(&self) -> Status {
        match (&self.old, &self.new) {
            (FileState::Absent, _) => Status::Added,
            (_, FileState::Absent) => Status::Deleted,
            _ => Status::Modified,
        }
    }
}

/// Text in any encoding that extends ASCII has no zero byte, and nearly every other file has one.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0)
}
