use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{CheckName, RunId};
use countersign_machine::Config;
use countersign_store::{Location, Store};
use countersign_text::Storage;

use crate::commit::OpenRun;
use crate::gate::Slots;
use crate::notify::Subscribers;
use crate::{Check, Clock, Host, Notifier, Result, Run, StopSignal, lock};

/// What an engine is made of.
pub struct Parts {
    /// Where runs are kept.
    pub store: Arc<dyn Store>,
    /// The machine that it runs on.
    pub host: Arc<dyn Host>,
    /// The same machine, for looks at the files that must write nothing, not even a cache.
    pub reading_host: Arc<dyn Host>,
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// The configuration that new runs pin. If it is an error, only starting a run reports it.
    pub config: Result<Arc<Config>>,
    /// The absolute work folder of new runs that name none.
    pub work_folder: Option<Utf8PathBuf>,
    /// The checks that the program supplies as code.
    pub checks: BTreeMap<CheckName, Arc<dyn Check>>,
    /// Where notifications go, besides the configured command.
    pub notifier: Option<Arc<dyn Notifier>>,
    /// Whether a folder store gets readable pages beside each journal.
    pub pages: bool,
    /// How many checks run at once. `None` is the number of cores.
    pub checks_at_once: Option<usize>,
    /// How long a claim lasts unless it is renewed.
    pub claim_time: Duration,
}

/// Starts runs and finds them again. Clones share everything.
#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    pub(crate) owner: Option<Arc<str>>,
}

pub(crate) struct Shared {
    pub parts: Parts,
    pub location: Location,
    pub check_slots: Slots,
    pub subscribers: Arc<Subscribers>,
    /// The last run id that was tried without a suffix, which is not worth trying again.
    pub last_stem: Mutex<String>,
    open: Mutex<OpenRuns>,
}

/// One state for each run that is in use, and for a few that were, so that a server which reopens a
/// run for each request does not replay it each time.
#[derive(Default)]
struct OpenRuns {
    by_id: HashMap<RunId, Weak<OpenRun>>,
    recent: VecDeque<Arc<OpenRun>>,
}

impl Engine {
    /// An engine made of `parts`. It writes nothing yet.
    pub fn new(parts: Parts) -> Self {
        let shared = Shared {
            location: parts.store.location(),
            check_slots: Slots::new(parts.checks_at_once),
            subscribers: Arc::default(),
            last_stem: Mutex::default(),
            open: Mutex::default(),
            parts,
        };
        Self { shared: Arc::new(shared), owner: None }
    }

    /// The same engine, for which only the runs of `owner` exist, and whose new runs are theirs.
    pub fn for_owner(&self, owner: &str) -> Self {
        Self { shared: self.shared.clone(), owner: Some(owner.trim().into()) }
    }

    /// The configuration that new runs pin.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.shared.parts.config.clone()
    }

    /// The work folder of new runs that name none.
    pub fn work_folder(&self) -> Option<&Utf8Path> {
        self.shared.parts.work_folder.as_deref()
    }

    /// Where runs are kept.
    pub fn location(&self) -> &Location {
        &self.shared.location
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.shared.parts
    }

    /// A handle on the run, whether or not it exists.
    pub(crate) fn handle(&self, id: &RunId) -> Run {
        const RECENT: usize = 32;
        let mut runs = lock(&self.shared.open);
        let mut evicted = None;
        let open = runs.by_id.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let open = Arc::new(OpenRun::new(id.clone(), self.storage_of(id)));
            if runs.by_id.len() == runs.by_id.capacity() {
                runs.by_id.retain(|_, open| open.strong_count() > 0);
            }
            runs.by_id.insert(id.clone(), Arc::downgrade(&open));
            runs.recent.push_back(open.clone());
            evicted = (runs.recent.len() > RECENT).then(|| runs.recent.pop_front());
            open
        });
        // Freeing a long run's state is not done under the lock that every run shares.
        drop(runs);
        drop(evicted);
        Run {
            engine: self.clone(),
            open,
            expected: None,
            defers: false,
            stop: StopSignal::new(),
            replayed: false,
        }
    }

    fn storage_of(&self, id: &RunId) -> Storage {
        match &self.shared.location {
            Location::Memory => Storage::Memory,
            Location::Folder(root) => {
                Storage::Folder { workspace: root.join(id.as_str()), pages: self.parts().pages }
            }
            Location::Remote(_) => Storage::Remote,
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("store", &self.shared.location)
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}
