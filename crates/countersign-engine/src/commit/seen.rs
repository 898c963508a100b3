//! Noticing that a server has lost records, as it has after failover to a standby that lagged.

use std::collections::HashMap;
use std::sync::Mutex;

use countersign_contract::RunId;
use countersign_store::{Head, Location, Record, StoreError};

use crate::lock;

/// How far this engine has seen each run's journal go. It outlasts the run's state in memory, and
/// costs about 150 bytes for each run.
///
/// It is empty but for a remote store, since a folder keeps its own note of each journal's end.
pub(crate) struct SeenJournals(Option<Mutex<HashMap<RunId, Seen>>>);

struct Seen {
    /// Tells this run from a later one that has its id, after it was pruned.
    first: Head,
    latest: Head,
}

impl SeenJournals {
    pub fn of(location: &Location) -> Self {
        match location {
            Location::Remote(_) => Self(Some(Mutex::default())),
            _ => Self(None),
        }
    }

    /// Notes a run that this engine has just created.
    pub fn created(&self, run: &RunId, first: Head) {
        if let Some(seen) = &self.0 {
            lock(seen).insert(run.clone(), Seen { first, latest: first });
        }
    }

    /// Notes that the journal has grown to `head`.
    pub fn advanced(&self, run: &RunId, head: Head) {
        if let Some(seen) = &self.0
            && let Some(seen) = lock(seen).get_mut(run)
            && head.revision > seen.latest.revision
        {
            seen.latest = head;
        }
    }

    /// Refuses a whole journal that lacks a record which was seen in it before.
    pub fn check(&self, run: &RunId, journal: &[Record]) -> Result<(), StoreError> {
        let (Some(seen), Some(first)) = (&self.0, journal.first().map(Record::head)) else {
            return Ok(());
        };
        let mut seen = lock(seen);
        match seen.get(run) {
            Some(known) if known.first == first => {
                if journal.iter().rev().any(|record| record.head() == known.latest) {
                    return Ok(());
                }
                let place = format!("revision {}", known.latest.revision);
                let detail = "the server has lost records that it had acknowledged, as it does \
                              after failover to a standby that lagged";
                Err(StoreError::corrupt(run.as_str(), place, detail))
            }
            _ => {
                seen.insert(run.clone(), Seen { first, latest: first });
                Ok(())
            }
        }
    }
}
