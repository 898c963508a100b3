//! Keeping a process that descends from a check or a launched agent from acting as a user.

use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode};
use countersign_store::Location;

use crate::host::{Launch, Launcher};
use crate::{Engine, Error, Result};

/// What another process would reach the store by.
fn address_of(location: &Location) -> Option<&str> {
    match location {
        Location::Memory => None,
        Location::Folder(folder) => Some(folder.as_str()),
        Location::Remote(address) => Some(address),
    }
}

/// `launcher`, with the store's address put on every launch.
pub(crate) fn for_store(launcher: Arc<dyn Launcher>, location: Location) -> Arc<dyn Launcher> {
    Arc::new(move |launch: &Launch<'_>| {
        launcher.launch(&Launch { store: address_of(&location), ..*launch })
    })
}

impl Engine {
    /// Whether this process descends from a check or an agent that was launched for this engine's store.
    pub fn is_inside_a_launch(&self) -> bool {
        let processes = &self.host().processes;
        address_of(self.location()).is_some_and(|store| processes.descends_from_a_launch(store))
    }

    pub(crate) fn refuse_user_inside_a_launch(&self, actor: &Actor) -> Result<()> {
        if !actor.is_user() || !self.is_inside_a_launch() {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::WrongRole,
            "this process descends from a check or a launched agent, and so cannot act as a user",
            "Say in your reply what is needed. The user makes the move from a terminal of their own.",
        ))
    }
}
