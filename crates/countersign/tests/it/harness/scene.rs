use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use countersign::store::{MemoryStore, Store};
use countersign::{
    CheckSpec, Config, EngineBuilder, Filter, Notice, Result, Run, Timestamp, Utf8PathBuf,
};
use tempfile::TempDir;

use super::*;

/// 2030-01-02 03:04 UTC, when every scene begins.
const BEGINNING: i64 = 1_893_553_440_000;

pub enum Backend {
    Files,
    Shared(Arc<dyn Store>),
}

impl Backend {
    pub fn memory() -> Self {
        Self::Shared(Arc::new(MemoryStore::new()))
    }

    #[cfg(feature = "server-tests")]
    pub fn postgres() -> Self {
        static SCHEMAS: AtomicI64 = AtomicI64::new(0);
        let url = std::env::var("COUNTERSIGN_TEST_POSTGRES")
            .expect("COUNTERSIGN_TEST_POSTGRES is not set; run under .ci/postgres");
        let began = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros();
        let schema = format!("scene_{began}_{}", SCHEMAS.fetch_add(1, Ordering::Relaxed));
        let store = countersign::store::PostgresStore::connect_in(&url, &schema);
        Self::Shared(Arc::new(store.unwrap()))
    }
}

/// A store, a work folder, a configuration, and a clock that moves only when it is told to.
pub struct Scene {
    /// Holds the work folder and the file store. Checks keep notes here, out of the digests' sight.
    pub root: Utf8PathBuf,
    pub work: Utf8PathBuf,
    backend: Backend,
    has_work_folder: Cell<bool>,
    config: RefCell<Value>,
    now: Arc<AtomicI64>,
    notices: Arc<Mutex<Vec<String>>>,
    runs: RefCell<Vec<Run>>,
    _folder: TempDir,
}

/// A shell check that runs only at gates, and whose runs [`Scene::times_run`] counts.
pub fn sh(command: &str) -> CheckSpec {
    CheckSpec::command(format!("echo >> \"../ran-$COUNTERSIGN_CHECK\"; {command}")).baseline(false)
}

impl Scene {
    pub fn new(backend: Backend) -> Self {
        let folder = TempDir::new().unwrap();
        let root = Utf8PathBuf::try_from(folder.path().canonicalize().unwrap()).unwrap();
        let scene = Self {
            work: root.join("work"),
            root,
            backend,
            has_work_folder: Cell::new(true),
            config: RefCell::new(json!({})),
            now: Arc::new(AtomicI64::new(BEGINNING)),
            notices: Arc::default(),
            runs: RefCell::default(),
            _folder: folder,
        };
        scene.write("README.md", "A small project.");
        scene
    }

    /// Plays `scenario`. Every record that it leaves must then verify, and reopen to the same view.
    pub fn play(backend: Backend, scenario: fn(&Self)) {
        let scene = Self::new(backend);
        scenario(&scene);
        let fresh = scene.builder().config(Config::default()).build().unwrap();
        for listed in fresh.list(&Filter::all()).unwrap() {
            let reopened = json!(listed.view.unwrap());
            for run in scene.runs.borrow().iter().filter(|run| *run.id() == listed.run) {
                assert_eq!(json!(run.view().unwrap()), reopened);
            }
            let found = fresh.run(&listed.run).unwrap().verify().unwrap();
            assert!(found.breaches.is_empty() && found.pages.is_empty(), "{found:#?}");
        }
    }

    /// What a new process would build its engine from.
    pub fn builder(&self) -> EngineBuilder {
        let (now, notices) = (self.now.clone(), self.notices.clone());
        let builder = Engine::builder()
            .config(self.config())
            .clock(move || Timestamp::from_unix_millis(now.load(Ordering::SeqCst)))
            .notifier(move |notice: &Notice| notices.lock().unwrap().push(notice.event.clone()));
        let builder = match &self.backend {
            Backend::Files => builder.store_folder(self.root.join("store")),
            Backend::Shared(store) => builder.store(store.clone()),
        };
        if self.has_work_folder.get() { builder.work_folder(&self.work) } else { builder }
    }

    pub fn engine(&self) -> Engine {
        self.builder().build().unwrap()
    }

    pub fn without_work_folder(&self) {
        self.has_work_folder.set(false);
    }

    pub fn has_work_folder(&self) -> bool {
        self.has_work_folder.get()
    }

    pub fn config(&self) -> Config {
        serde_json::from_value(self.config.borrow().clone()).unwrap()
    }

    /// Sets one key of the configuration, for engines built from now on.
    pub fn configure(&self, key: &str, value: Value) {
        self.config.borrow_mut()[key] = value;
    }

    pub fn check(&self, name: &str, check: CheckSpec) {
        self.config.borrow_mut()["checks"][name] = json!(check);
    }

    pub fn times_run(&self, check: &str) -> usize {
        std::fs::read(self.root.join(format!("ran-{check}"))).map_or(0, |marks| marks.len())
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.work.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.work.join(path)).unwrap()
    }

    pub fn remove(&self, path: &str) {
        std::fs::remove_file(self.work.join(path)).unwrap();
    }

    /// Runs a line of shell in the work folder, with a git that reads nobody's settings.
    #[track_caller]
    pub fn shell(&self, line: &str) {
        let git =
            r#"git() { command git -c user.name=Tester -c user.email=tester@example.com "$@"; }"#;
        let output = std::process::Command::new("sh")
            .args(["-ec", &format!("{git}\n{line}")])
            .current_dir(&self.work)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn let_pass(&self, time: Duration) {
        self.now.fetch_add(time.as_millis() as i64, Ordering::SeqCst);
    }

    pub fn notices(&self) -> Vec<String> {
        self.notices.lock().unwrap().clone()
    }

    pub fn run_count(&self) -> usize {
        self.engine().list(&Filter::all()).unwrap().len()
    }

    pub fn task(&self, run: Run) -> Task {
        self.runs.borrow_mut().push(run.clone());
        Task(run)
    }

    /// Starts a run on the usual [`contract`], with `terms` over it.
    pub fn try_start(&self, flow: Flow, terms: Value, options: StartOptions) -> Result<Task> {
        self.try_start_from(flow, with(contract(), terms), options)
    }

    /// Starts a run on just this much of a contract.
    pub fn try_start_from(&self, flow: Flow, given: Value, options: StartOptions) -> Result<Task> {
        Ok(self.task(self.engine().start(flow, draft(given), options)?))
    }

    #[track_caller]
    pub fn start(&self, flow: Flow, terms: Value, options: StartOptions) -> Task {
        self.try_start(flow, terms, options).unwrap()
    }

    #[track_caller]
    pub fn autonomous(&self, flow: Flow) -> Task {
        self.autonomous_with(flow, json!({}))
    }

    #[track_caller]
    pub fn autonomous_with(&self, flow: Flow, terms: Value) -> Task {
        self.start(flow, terms, StartOptions::autonomous())
    }

    #[track_caller]
    pub fn interactive(&self, flow: Flow) -> Task {
        self.start(flow, json!({}), StartOptions::interactive())
    }

    /// The same run, as another process finds it.
    pub fn reopen(&self, task: &Task) -> Task {
        self.task(self.engine().run(task.id()).unwrap())
    }
}
