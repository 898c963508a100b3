//! Work across runs: children, dependencies and cancelling. No transaction spans runs, so each
//! sequence is ordered such that repeating the call finishes what a crash left.
//!
//! Another run is only ever read while this one's lock is free.

mod children;
mod dependencies;
mod relatives;

use countersign_contract::{ErrorCode, RunId};
use countersign_machine::RunState;

pub(crate) use self::children::{Damaged, children_of, parent_of};
pub(crate) use self::dependencies::{note_lacking, refuse_with};
pub(crate) use self::relatives::Relatives;
use crate::{Engine, Result};

impl Engine {
    /// Reads another run. One that does not exist, or is another owner's, gives `None`.
    fn with_state_of<T>(&self, id: &RunId, read: impl FnOnce(&RunState) -> T) -> Result<Option<T>> {
        match self.handle(id).with_state(read) {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn exists(&self, id: &RunId) -> Result<bool> {
        Ok(self.with_state_of(id, |_| ())?.is_some())
    }
}
