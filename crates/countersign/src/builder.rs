use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_engine::Parts;
use countersign_engine::host::{StoreProject, SystemClock, real_folder, utf8};
use countersign_host::{LocalPages, StoreFolders, local_host};
use countersign_machine::{Change, Event};
use countersign_store::MovingStore;

use crate::launch::Launcher;
use crate::store::{FileStore, Location, Record, Store};
use crate::{Check, CheckName, Clock, Config, Engine, Error, ErrorCode, Notifier, Project, Result};

/// Puts an [`Engine`] together. Only the store has no default.
#[must_use]
pub struct EngineBuilder {
    store: Option<StoreChoice>,
    config: Result<Config>,
    work_folder: Option<PathBuf>,
    checks: BTreeMap<CheckName, Arc<dyn Check>>,
    /// Why a check could not be added. Building reports it.
    fault: Option<Error>,
    launcher: Option<Arc<dyn Launcher>>,
    notifier: Option<Arc<dyn Notifier>>,
    clock: Arc<dyn Clock>,
    pages: bool,
    checks_at_once: Option<usize>,
    claim_time: Duration,
}

enum StoreChoice {
    Given(Arc<dyn Store>),
    Folder(PathBuf),
    Url(String),
}

impl EngineBuilder {
    pub(crate) fn new() -> Self {
        Self {
            store: None,
            config: Ok(Config::default()),
            work_folder: None,
            checks: BTreeMap::new(),
            fault: None,
            launcher: None,
            notifier: None,
            clock: Arc::new(SystemClock),
            pages: true,
            checks_at_once: None,
            claim_time: Duration::from_secs(60),
        }
    }

    /// Takes the configuration, the work folder and the store from a project. If its `countersign.toml`
    /// has problems, runs can still be read and answered, and starting one reports them.
    pub fn project(self, project: &Project) -> Self {
        Self { config: project.config().map_err(Into::into), ..self }
            .work_folder(&project.work_folder)
            .store_folder(&project.store_folder)
    }

    /// Keeps runs in `store`.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(StoreChoice::Given(Arc::new(store))), ..self }
    }

    /// Keeps runs in `folder`. A folder named `.countersign` is the store of the project that holds it,
    /// as in [`Engine::open`].
    pub fn store_folder(self, folder: impl AsRef<Path>) -> Self {
        Self { store: Some(StoreChoice::Folder(folder.as_ref().to_owned())), ..self }
    }

    /// Keeps runs where a user said: in a folder, or at a `postgres://` URL, which needs the `postgres` feature.
    pub fn store_at(self, address: &str) -> Self {
        if address.contains("://") {
            Self { store: Some(StoreChoice::Url(address.to_owned())), ..self }
        } else {
            self.store_folder(address)
        }
    }

    /// Sets the configuration that new runs pin.
    pub fn config(self, config: Config) -> Self {
        Self { config: Ok(config), ..self }
    }

    /// Sets the work folder of new runs that name none. Without one, artifacts are inline texts.
    pub fn work_folder(self, folder: impl AsRef<Path>) -> Self {
        Self { work_folder: Some(folder.as_ref().to_owned()), ..self }
    }

    /// Adds a check that is code, which every new run gets. To give it inputs or a time-out, also
    /// configure a [`CheckSpec`](crate::CheckSpec) of this name that has no command.
    ///
    /// A run pins the name, not the code, so each program that advances the run must add it.
    pub fn check(mut self, name: impl Into<CheckName>, check: impl Check) -> Self {
        self.checks.insert(name.into(), Arc::new(check));
        self
    }

    /// Like [`check`](Self::check), for async code. Call this inside the tokio runtime that is to run it.
    #[cfg(feature = "tokio")]
    pub fn async_check(
        self,
        name: impl Into<CheckName>,
        check: impl crate::checks::AsyncCheck,
    ) -> Self {
        match countersign_engine::on_runtime(check) {
            Ok(check) => self.check(name, check),
            Err(fault) => Self { fault: Some(fault), ..self },
        }
    }

    /// Runs every command, whether a check, an agent or a notification, with `launcher`.
    /// Default: [`LocalLauncher`](crate::launch::LocalLauncher). The [`launch`](crate::launch) module shows how to wrap that.
    pub fn launcher(self, launcher: impl Launcher) -> Self {
        Self { launcher: Some(Arc::new(launcher)), ..self }
    }

    /// Sends notifications to `notifier`, besides the configured command.
    pub fn notifier(self, notifier: impl Notifier) -> Self {
        Self { notifier: Some(Arc::new(notifier)), ..self }
    }

    /// Tells the time by `clock`.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Sets whether a folder store gets readable pages. Default: it does.
    /// [`Run::export`](crate::Run::export) writes them later.
    pub fn pages(self, pages: bool) -> Self {
        Self { pages, ..self }
    }

    /// Sets how many checks run at once, across all runs. Default: the number of cores.
    pub fn checks_at_once(self, most: usize) -> Self {
        Self { checks_at_once: Some(most), ..self }
    }

    /// Sets how long a driver's or a check's claim lasts between renewals, which is how long a dead
    /// worker on another machine holds a run up. Default: a minute. The least is a second.
    pub fn claim_time(self, time: Duration) -> Self {
        Self { claim_time: time.max(Duration::from_secs(1)), ..self }
    }

    /// Opens the store and makes the engine. A folder store is not written to until a run starts.
    pub fn build(mut self) -> Result<Engine> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let mut project = None;
        let store: Arc<dyn Store> = match self.store.take() {
            Some(StoreChoice::Given(store)) => store,
            Some(StoreChoice::Folder(folder)) => {
                let folder = utf8(&folder)?;
                project = StoreFolders::at(folder);
                open_folder(folder, project.as_ref())?
            }
            Some(StoreChoice::Url(url)) => connect(&url)?,
            None => {
                return Err(Error::new(
                    ErrorCode::InvalidInput,
                    "the engine has no store",
                    "Call `store_folder`, or choose `store(MemoryStore::new())`.",
                ));
            }
        };
        let work_folder = self.work_folder.as_deref().map(real_folder).transpose()?;
        let engine = self.assemble(store, project, work_folder);
        if let Ok(config) = engine.config() {
            engine.0.check_config(&config)?;
        }
        Ok(engine)
    }

    pub(crate) fn assemble(
        self,
        store: Arc<dyn Store>,
        project: Option<StoreFolders>,
        work_folder: Option<Utf8PathBuf>,
    ) -> Engine {
        let mut host = match store.location() {
            Location::Folder(folder) => local_host(Some(folder)),
            _ => local_host(None),
        };
        if let Some(project) = &project
            && project.separate_pages().is_some()
        {
            host.pages = Arc::new(LocalPages::apart_from(project.clone()));
        }
        if let Some(launcher) = self.launcher {
            host.launcher = launcher;
        }
        let config = self.config.map(|mut config| {
            for name in self.checks.keys() {
                config.checks.entry(name.clone()).or_default();
            }
            Arc::new(config)
        });
        Engine(countersign_engine::Engine::new(Parts {
            store,
            project: project.map(|project| Arc::new(project) as Arc<dyn StoreProject>),
            host,
            clock: self.clock,
            config,
            work_folder,
            checks: self.checks,
            notifier: self.notifier,
            pages: self.pages,
            checks_at_once: self.checks_at_once,
            claim_time: self.claim_time,
        }))
    }
}

fn open_folder(folder: &Utf8Path, project: Option<&StoreFolders>) -> Result<Arc<dyn Store>> {
    let Some(project) = project else { return Ok(Arc::new(FileStore::open(folder)?)) };
    let store = FileStore::open(&project.records)?;
    let earlier = project.earlier().iter().map(FileStore::open).collect::<Result<Vec<_>, _>>()?;
    if earlier.is_empty() {
        return Ok(Arc::new(store));
    }
    Ok(Arc::new(MovingStore::new(store, earlier).leaving_runs_in_use(is_being_driven)))
}

/// Whether the record is a claim of some process that has not run out.
fn is_being_driven(record: &Record) -> bool {
    let Ok(change) = serde_json::from_str::<Change>(record.body()) else { return false };
    match change.events.last() {
        Some(Event::Claimed(claim)) => claim.holder.is_some() && claim.until > SystemClock.now(),
        _ => false,
    }
}

/// A URL may hold a password, so no message repeats it.
fn connect(url: &str) -> Result<Arc<dyn Store>> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(Error::new(
            ErrorCode::InvalidInput,
            "the store's URL is not a `postgres://` one",
            "Give a folder, or a PostgreSQL URL.",
        ));
    }
    #[cfg(feature = "postgres")]
    return Ok(Arc::new(countersign_postgres::PostgresStore::connect(url)?));
    #[cfg(not(feature = "postgres"))]
    Err(Error::new(
        ErrorCode::Unavailable,
        "this program has no PostgreSQL store",
        "Turn on the `postgres` feature of `countersign`.",
    ))
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder")
            .field("work_folder", &self.work_folder)
            .finish_non_exhaustive()
    }
}
