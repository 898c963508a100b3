//! The runs that this process has in memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use countersign_contract::{Limits, Revision, RunId, Timestamp};
use countersign_machine::{Pins, RunState};
use countersign_store::Head;
use countersign_text::Storage;

use crate::files::Scanned;
use crate::host::work::StartingFiles;
use crate::lock;
use crate::lookup::Binding;
use crate::travel::{FolderNote, Itinerary};

/// How many runs stay in memory when no handle is left, so that a server which reopens a run for
/// each request does not replay it each time.
const RECENT_RUNS: usize = 32;

/// Gives all the handles on one run the same [`OpenRun`].
#[derive(Default)]
pub(crate) struct OpenRuns(Mutex<Table>);

#[derive(Default)]
struct Table {
    by_id: HashMap<RunId, Weak<OpenRun>>,
    recent: VecDeque<Arc<OpenRun>>,
}

impl OpenRuns {
    pub fn get_or_add(&self, id: &RunId, make: impl FnOnce() -> OpenRun) -> Arc<OpenRun> {
        let mut table = lock(&self.0);
        if let Some(open) = table.by_id.get(id).and_then(Weak::upgrade) {
            return open;
        }
        let open = Arc::new(make());
        if table.by_id.len() == table.by_id.capacity() {
            table.by_id.retain(|_, open| open.strong_count() > 0);
        }
        table.by_id.insert(id.clone(), Arc::downgrade(&open));
        table.recent.push_back(open.clone());
        if table.recent.len() > RECENT_RUNS {
            let oldest = table.recent.pop_front();
            // Freeing a long run takes a while, and every run shares this lock.
            drop(table);
            drop(oldest);
        }
        open
    }
}

/// One run in this process.
pub(crate) struct OpenRun {
    pub id: RunId,
    pub storage: Arc<Storage>,
    /// Empty until the run is first read, and again whenever the state may be ahead of the store.
    loaded: Mutex<Option<Loaded>>,
}

/// The lock on a run's state in this process.
pub(crate) type Slot<'a> = MutexGuard<'a, Option<Loaded>>;

impl OpenRun {
    pub fn new(id: RunId, storage: Storage) -> Self {
        Self { id, storage: Arc::new(storage), loaded: Mutex::new(None) }
    }

    pub(super) fn lock(&self) -> Slot<'_> {
        self.loaded.lock().unwrap_or_else(|poisoned| {
            // A panic may have struck halfway through a change, so the state is read again.
            let mut slot = poisoned.into_inner();
            *slot = None;
            self.loaded.clear_poison();
            slot
        })
    }

    /// The limits as last read, which spares a trip to the store before a reply is parsed.
    pub fn limits(&self) -> Option<Limits> {
        self.lock().as_ref().map(|loaded| loaded.state.config().limits)
    }

    /// What never changes about the run, if it has been read: its pins, and when it started.
    pub fn pins_and_start(&self) -> Option<(Arc<Pins>, Timestamp)> {
        self.lock().as_ref().map(|loaded| (loaded.state.pins().clone(), loaded.state.started_at()))
    }

    /// Makes the next call read the journal from its first line.
    pub fn forget(&self) {
        *self.lock() = None;
    }
}

/// A run as its journal had it when this process last read or wrote it.
pub(crate) struct Loaded {
    pub state: RunState,
    pub head: Head,
    /// Read from the store when they are first needed.
    pub starting_files: Option<Arc<StartingFiles>>,
    /// The scan behind a reply that this process is about to follow with its gate, and the revision that the reply made.
    pub scan_of_reply: Option<(Revision, Scanned)>,
    /// How many entries of the history are known to have their pages.
    pub entries_with_pages: usize,
    /// How the run came by its work folder.
    pub binding: Binding,
    /// Which folders the records were made from.
    pub itinerary: Itinerary,
    /// What the work folder says of itself, if the run's folders have ids.
    pub note: Option<FolderNote>,
    pub fixed_labels: Vec<String>,
}

impl Loaded {
    pub fn new(state: RunState, head: Head, fixed_labels: Vec<String>) -> Self {
        Self {
            state,
            head,
            starting_files: None,
            scan_of_reply: None,
            entries_with_pages: 0,
            binding: Binding::Same,
            itinerary: Itinerary::default(),
            note: None,
            fixed_labels,
        }
    }
}
