//! What other runs have done in the same work folder.

use std::cmp::Reverse;
use std::collections::HashSet;

use countersign_contract::{Digest, RunId, Timestamp};
use countersign_machine::{Event, RunState};

use crate::commit::labels;
use crate::lookup::is_live;
use crate::{Result, Run};

/// How many of a folder's latest runs are read, besides its live ones.
const LATEST_RUNS: usize = 8;
/// How many of its live runs are read, so that a long queue in one folder does not slow every move.
const LIVE_RUNS: usize = 16;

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
        let listings = run.engine.listings_with(vec![labels::folder(folder)], None)?;
        // Those that are furthest along are the ones that have changed files.
        let mut live: Vec<_> = listings.iter().filter(|(_, listing)| is_live(listing)).collect();
        live.sort_by_key(|(_, listing)| Reverse(listing.revision));
        let chosen = listings.iter().take(LATEST_RUNS).chain(live.into_iter().take(LIVE_RUNS));
        let others: HashSet<&RunId> =
            chosen.map(|(id, _)| id).filter(|id| *id != run.id()).collect();
        for id in others {
            _ = run.engine.handle(id).with_state(|state| neighbours.add(state, started_at));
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
