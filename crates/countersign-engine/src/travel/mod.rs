//! Runs that pass between machines, each of which has only its own clone.
//!
//! A path says nothing there, since two machines can have different folders at the same one. So each
//! folder that a run works in gets a random id, which is kept in a note in its git folder, and which
//! labels the records that are made from it. Together they say which folders have the record's files.
//!
//! | File | Holds |
//! |---|---|
//! | `itinerary.rs` | what the record says of each folder |
//! | `notes.rs` | what a folder says of itself |
//! | `binding.rs` | which of this machine's folders a run is bound to |
//! | `catch_up.rs` | making a worktree here, and bringing it up to the record |
//! | `spare.rs` | when such a worktree can be removed |
//!
//! This is for runs in git whose store is no folder. Any other goes by its path: see `lookup/follow.rs`.

mod binding;
mod catch_up;
mod itinerary;
mod notes;
mod spare;

use countersign_machine::RunState;

use self::catch_up::contents_on_record;
pub(crate) use self::itinerary::Itinerary;
pub(crate) use self::notes::FolderNote;
use crate::worktree::BRANCH_PREFIX;

/// The branch of the run's worktree, on whichever machine that is.
pub(crate) fn branch_of(state: &RunState) -> String {
    match state.worktree() {
        Some(worktree) => worktree.branch.clone(),
        None => local_branch(state.id().as_str()),
    }
}

/// The branch of the worktrees of a run that started in a plain checkout.
pub(crate) fn local_branch(run: &str) -> String {
    format!("{BRANCH_PREFIX}{run}-local")
}
