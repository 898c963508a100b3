//! What other runs have done in the same work folder.

use std::collections::HashSet;

use countersign_contract::{Digest, Timestamp};
use countersign_machine::{Event, RunState};

use crate::commit::labels;
use crate::{Filter, Result, Run};

/// How many of a folder's latest runs are read, besides its live ones.
const LATEST_RUNS: usize = 8;

/// The files that other runs have changed since this one started, each as they left it.
#[derive(Default)]
pub(crate) struct Neighbours(HashSet<(String, Option<Digest>)>);

impl Neighbours {
    /// Reads the other runs, so the lock of `run` must be free. One that cannot be read is passed over.
    pub fn of(run: &Run) -> Result<Self> {
        let mut neighbours = Self::default();
        let (pins, started_at) = run.pins_and_start()?;
        let Some(folder) = &pins.work_folder else { return Ok(neighbours) };
        // A run that has changed a file here has this label, so no other need be opened.
        let here = labels::folder(folder);
        let mut listings = run.engine.listings(&Filter::all(), None)?;
        listings.retain(|(_, listing)| listing.labels.contains(&here));
        for (position, (id, listing)) in listings.iter().enumerate() {
            let is_live = listing.labels.iter().any(|label| label == countersign_store::LIVE);
            if id != run.id() && (is_live || position < LATEST_RUNS) {
                _ = run.engine.handle(id).with_state(|state| neighbours.add(state, started_at));
            }
        }
        Ok(neighbours)
    }

    fn add(&mut self, other: &RunState, since: Timestamp) {
        for entry in other.history().iter().rev().take_while(|entry| entry.at >= since) {
            let Event::Files(changes) = &entry.event else { continue };
            for change in changes.iter().filter(|change| change.source.is_own()) {
                self.0.insert((change.path.clone(), change.after));
            }
        }
    }

    /// Whether another run left the file at `path` with this digest.
    pub(super) fn left(&self, path: &str, digest: Option<Digest>) -> bool {
        !self.0.is_empty() && self.0.contains(&(path.to_owned(), digest))
    }
}
