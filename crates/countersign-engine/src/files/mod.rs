//! A run's files: observing them, keeping their contents, showing their changes and taking those back.

mod adopt;
mod after_clean;
mod attempts;
mod classify;
mod contents;
mod coverage;
mod diff;
mod ignored;
mod leftovers;
mod merge;
mod neighbours;
mod observe;
mod packs;
mod starting;
mod undo;

pub use self::attempts::Attempt;
pub(crate) use self::classify::Attribution;
pub(crate) use self::contents::Contents;
pub(crate) use self::coverage::{Patterns, is_test_by_name};
pub(crate) use self::leftovers::Leftovers;
pub(crate) use self::neighbours::Neighbours;
pub(crate) use self::observe::{Need, Observation, Scanned};
pub(crate) use self::starting::{FilesAtStart, changes_of_branch, keep_commit};
pub use self::undo::{UndoTo, Undone};
