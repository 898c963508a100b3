//! Which runs there are. Listing the ended ones is the one read that grows with the store, so all
//! streams share the result.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use countersign::{Result, Revision, RunId};

use crate::lock;
use crate::pace::Pace;
use crate::server::Visit;

pub struct Listing {
    /// The latest run comes first.
    pub in_order: Vec<RunId>,
    pub revisions: HashMap<RunId, Revision>,
    /// The runs whose work may wait in a worktree.
    pub with_worktree: HashSet<RunId>,
    /// The runs that were live at the time.
    live: Vec<RunId>,
    pace: Pace,
}

/// The latest listing for each owner.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<Option<String>, Arc<Listing>>>);

impl Listings {
    /// The visitor's runs. They are listed again if a run has started or ended, as `live` shows, and
    /// otherwise from time to time, since an ended run can still be landed or pruned.
    pub fn of(&self, visit: &Visit, live: &[(RunId, Revision)]) -> Result<Arc<Listing>> {
        let live: Vec<RunId> = live.iter().map(|(id, _)| id.clone()).collect();
        if let Some(known) = lock(&self.0).get(&visit.visitor.owner)
            && known.live == live
            && !known.pace.is_due()
        {
            return Ok(known.clone());
        }
        let mut pace = Pace::default();
        let all = pace.read(|| visit.engine.overview())?;
        let with_worktree = all.iter().filter(|one| one.may_have_worktree);
        let listing = Arc::new(Listing {
            in_order: all.iter().map(|one| one.run.clone()).collect(),
            revisions: all.iter().map(|one| (one.run.clone(), one.revision)).collect(),
            with_worktree: with_worktree.map(|one| one.run.clone()).collect(),
            live,
            pace,
        });
        lock(&self.0).insert(visit.visitor.owner.clone(), listing.clone());
        Ok(listing)
    }

    /// Makes the next list show a move that was just made.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}
