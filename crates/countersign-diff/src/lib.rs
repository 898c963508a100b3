//! What changed in a set of files: as an exact patch, and in forms for readers.
//!
//! This crate is pure. It is given paths and bytes, and the same input always gives the same output.
//! A path is relative, with `/` between its parts.
//!
//! - A [`FileDiff`] holds two [`FileState`]s of one file. It gives a [patch](FileDiff::patch) for
//!   `git apply`, a [readable form](FileDiff::readable) and a [`Stat`].
//! - [`pages`] shows a whole change in pages of a fixed size, in the order of each file's [`Class`].
//! - [`list_paths`] names many paths in few bytes.
//! - [`merge3`] combines two changes to one file.
//!
//! ```
//! use countersign_diff::{FileDiff, FileState};
//!
//! let diff = FileDiff::new("notes.txt", FileState::file("old\n"), FileState::file("new\n"));
//! let expected = "=== notes.txt (modified, +1 -1)\n@@ -1 +1 @@\n-old\n+new\n";
//! assert_eq!(diff.readable().to_string(), expected);
//! ```

mod class;
mod enclosing;
mod escape;
mod file;
mod line_ends;
mod lines;
mod listing;
mod merge;
mod order;
mod pages;
mod patch;
mod readable;
mod stat;

pub use class::{ChangedPath, Class, NOTICE_BYTES, has_generator_notice};
pub use file::{FileDiff, FileKind, FileState, Status, Unavailable};
pub use line_ends::ToCrlf;
pub use listing::{Listed, list_paths};
pub use merge::{Conflict, merge3};
pub use order::sort as sort_for_reading;
pub use pages::{MIN_PAGE_BYTES, Page, pages};
pub use patch::ObjectFormat;
pub use readable::{Hunk, Line, LineKind, ReadableDiff};
pub use stat::Stat;
