use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{CheckName, RunId};
use countersign_machine::Config;
use countersign_store::{Location, Store};
use countersign_text::Storage;

use crate::checks::Slots;
use crate::commit::{OpenRun, OpenRuns, SeenJournals};
use crate::host::{Clock, Host, StoreProject};
use crate::notify::Subscribers;
use crate::secrets::{MaskingLauncher, Secrets};
use crate::{Check, Notifier, Result, Run};

/// What an engine is made of.
pub struct Parts {
    /// Where runs are kept.
    pub store: Arc<dyn Store>,
    /// The project that the store belongs to, if any.
    pub project: Option<Arc<dyn StoreProject>>,
    /// The machine that it runs on.
    pub host: Host,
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
    /// Whether a folder store gets readable pages.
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
    /// The name of the last run that was started. A second run of that name needs a suffix.
    pub last_name: Mutex<String>,
    pub secrets: Arc<Secrets>,
    pub seen_journals: SeenJournals,
    open: OpenRuns,
}

impl Engine {
    /// An engine made of `parts`. It writes nothing yet.
    pub fn new(mut parts: Parts) -> Self {
        let location = parts.store.location();
        parts.host.launcher = crate::launched::for_store(parts.host.launcher, location.clone());
        let secrets = Arc::new(Secrets::new(&parts));
        let inner = parts.host.launcher;
        parts.host.launcher = Arc::new(MaskingLauncher { inner, secrets: secrets.clone() });
        parts.host = crate::worktree::with_worktree_numbers(parts.host);
        let shared = Shared {
            secrets,
            seen_journals: SeenJournals::of(&location),
            location,
            check_slots: Slots::new(parts.checks_at_once),
            subscribers: Arc::default(),
            last_name: Mutex::default(),
            open: OpenRuns::default(),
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

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.shared.parts.store
    }

    pub(crate) fn host(&self) -> &Host {
        &self.shared.parts.host
    }

    /// The folder of every run's pages, if the journals are kept somewhere else.
    pub(crate) fn separate_pages(&self) -> Option<&Utf8Path> {
        self.project()?.separate_pages()
    }

    /// A handle on the run, whether or not it exists.
    pub(crate) fn handle(&self, id: &RunId) -> Run {
        let open =
            self.shared.open.get_or_add(id, || OpenRun::new(id.clone(), self.storage_of(id)));
        Run::new(self.clone(), open)
    }

    fn storage_of(&self, id: &RunId) -> Storage {
        match &self.shared.location {
            Location::Memory => Storage::Memory,
            Location::Folder(records) => {
                let root = self.separate_pages().unwrap_or(records);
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
