//! A host whose files, clock and checks are in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::{Digest, Timestamp};
use countersign_engine::host::{
    Host, Launch, LaunchEnd, Launcher, PageFiles, PathState, Processes, Scan, Snapshot, WorkFolder,
    WorkFolders,
};
use countersign_engine::{Check, CheckReport, CheckRequest, Engine, Parts};
use countersign_machine::Config;
use countersign_store::Store;

/// The work, which passes the check `tests` if its text starts with `good`.
pub const SOURCE: &str = "src/lib";
/// The file that the usual configuration protects.
pub const PROTECTED: &str = "tests/spec";
/// Its text at the start.
pub const PROTECTED_TEXT: &str = "the work is good";

/// All that is outside a run.
#[derive(Debug, Clone, Default)]
pub struct World {
    /// The work folder, if there is one.
    pub files: Option<BTreeMap<String, String>>,
    /// The time.
    pub seconds: i64,
    /// What the check reports in place of the truth. It is never a pass.
    pub check_fault: Option<CheckReport>,
}

/// A handle on one [`World`].
#[derive(Clone)]
pub struct Machine(Arc<Mutex<World>>);

impl Machine {
    /// A machine whose work, if it has a work folder, is still to be done.
    pub fn new(has_folder: bool) -> Self {
        let files = [(SOURCE, "bad"), (PROTECTED, PROTECTED_TEXT)];
        let files = files.map(|(path, text)| (path.to_owned(), text.to_owned()));
        Self::of(World { files: has_folder.then(|| files.into()), ..World::default() })
    }

    /// A machine in this state.
    pub fn of(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    /// Its state.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    /// Writes a file, if there is a work folder.
    pub fn write(&self, path: &str, text: &str) {
        self.world().files.iter_mut().for_each(|files| _ = files.insert(path.into(), text.into()));
    }

    /// A file's text.
    pub fn text(&self, path: &str) -> Option<String> {
        self.world().files.as_ref()?.get(path).cloned()
    }

    /// An engine on this machine that knows only what is in `store`.
    pub fn engine(&self, store: Arc<dyn Store>, config: Config) -> Engine {
        let clock = self.clone();
        Engine::new(Parts {
            store,
            project: None,
            host: Host {
                launcher: Arc::new(self.clone()),
                work_folders: Arc::new(self.clone()),
                pages: Arc::new(self.clone()),
                processes: Arc::new(self.clone()),
            },
            clock: Arc::new(move || Timestamp::from_unix_millis(clock.world().seconds * 1000)),
            config: Ok(Arc::new(config)),
            work_folder: self.world().files.is_some().then(|| "/work".into()),
            checks: [("tests".into(), Arc::new(self.clone()) as Arc<dyn Check>)].into(),
            notifier: None,
            pages: false,
            checks_at_once: Some(1),
            claim_time: Duration::from_secs(60),
        })
    }
}

impl Check for Machine {
    fn run(&self, request: &CheckRequest<'_>) -> CheckReport {
        let inline = || request.artifacts.get(SOURCE).map(|text| text.to_string());
        let work = self.text(SOURCE).or_else(inline).unwrap_or_default();
        let report =
            if work.starts_with("good") { CheckReport::Passed } else { CheckReport::Failed };
        self.world().check_fault.clone().unwrap_or(report(work))
    }
}

impl WorkFolder for Machine {
    fn scan(&self, scan: &Scan<'_>) -> io::Result<Snapshot> {
        let world = self.world();
        let files = (world.files.iter().flatten())
            .filter(|(path, _)| scan.always.contains(*path) || !scan.leave_out.matches(path))
            .map(|(path, text)| (path.clone(), Digest::of(text)));
        Ok(Snapshot { files: files.collect(), ..Snapshot::default() })
    }

    fn digest_with(&self, _: &str, content: &[u8]) -> io::Result<Digest> {
        Ok(Digest::of(content))
    }

    fn inspect(&self, path: &str) -> io::Result<PathState> {
        Ok(self.text(path).map_or(PathState::Absent, |_| PathState::Present))
    }

    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        Ok(self.text(path).map(|text| text.bytes().take(most_bytes).collect()))
    }
}

impl WorkFolders for Machine {
    fn open(&self, _: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Launcher for Machine {
    fn launch(&self, _: &Launch<'_>) -> LaunchEnd {
        LaunchEnd::Exited { status: 0, output: String::new(), errors: String::new() }
    }
}

impl Processes for Machine {
    fn environment(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn own_token(&self) -> String {
        "fuzzer".to_owned()
    }

    fn is_gone(&self, _: &str) -> bool {
        false
    }
}

impl PageFiles for Machine {
    fn write(&self, _: &Utf8Path, _: &[(String, String)]) -> io::Result<()> {
        Ok(())
    }

    fn read(&self, _: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>> {
        Ok(Vec::new())
    }
}
