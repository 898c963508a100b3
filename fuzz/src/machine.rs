//! A host whose files, clock and checks are in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{Digest, Timestamp};
use countersign_engine::host::scratch::{CopyPlan, ReportFolder, ScratchCopy, ScratchSpace};
use countersign_engine::host::work::{
    CacheUse, Commits, Content, ContentKind, Coverage, Difference, GitHistory, IgnoredChange,
    IgnoredPaths, PathState, Scan, Standing, StartingFiles, StartingPoint, WorkFolder, WorkFolders,
};
use countersign_engine::host::{
    Host, Launch, LaunchEnd, Launcher, PageFiles, Processes, Purpose, SecretFiles, Signatures,
};
use countersign_engine::{Check, CheckReport, CheckRequest, Engine, Parts};
use countersign_machine::Config;
use countersign_store::Store;
use countersign_suite::{Report, Request};

/// The work, which passes the check `tests` if its text starts with `good`.
pub const SOURCE: &str = "src/lib";
/// The file that the usual configuration protects.
pub const PROTECTED: &str = "tests/spec";
/// Its text at the start.
pub const PROTECTED_TEXT: &str = "the work is good";
/// The exam's file. While it is there, the check also fails on work that is `shallow`.
pub const EXAM: &str = "exam/test_hidden";
/// A file that sets the terms of the work.
pub const WORKFLOW: &str = ".github/workflows/ci.yml";

/// Where the check reports each test's result, if it is a command.
pub const REPORT: &str = "report.xml";

type Files = BTreeMap<String, String>;

/// All that is outside a run.
#[derive(Debug, Clone, Default)]
pub struct World {
    /// The work folder, if there is one.
    pub files: Option<Files>,
    /// The scratch copies that are in use, by their folders.
    copies: BTreeMap<Utf8PathBuf, Files>,
    /// The time.
    pub seconds: i64,
    /// What the check reports in place of the truth. It is never a pass.
    pub check_fault: Option<CheckReport>,
    /// The JUnit XML that the check has written as a command, until it is collected.
    report: Option<String>,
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

    /// Deletes a file, if it is there.
    pub fn remove(&self, path: &str) {
        self.world().files.iter_mut().for_each(|files| _ = files.remove(path));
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
                checkouts: None,
                scratch: Arc::new(self.clone()),
                pages: Arc::new(self.clone()),
                processes: Arc::new(self.clone()),
                secrets: Arc::new(NoKeys),
                signatures: Arc::new(NoKeys),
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

impl World {
    /// Whether each test passes, by its file, in the work folder or in the copy at `folder`.
    fn test(&self, folder: Option<&Utf8Path>, inline: Option<&str>) -> Vec<(&'static str, bool)> {
        let files = folder.and_then(|folder| self.copies.get(folder)).or(self.files.as_ref());
        let work = files.and_then(|files| files.get(SOURCE)).map(String::as_str);
        let work = work.or(inline).unwrap_or_default();
        let mut tests = vec![(PROTECTED, work.starts_with("good"))];
        if files.is_some_and(|files| files.contains_key(EXAM)) {
            tests.push((EXAM, !work.contains("shallow")));
        }
        tests
    }
}

impl Check for Machine {
    fn run(&self, request: &CheckRequest<'_>) -> CheckReport {
        let world = self.world();
        let inline = request.artifacts.get(SOURCE).map(|text| text.to_string());
        let tests = world.test(request.work_folder, inline.as_deref());
        let passes = tests.iter().all(|(_, passes)| *passes);
        let report = if passes { CheckReport::Passed } else { CheckReport::Failed };
        let work = world.files.as_ref().and_then(|files| files.get(SOURCE).cloned()).or(inline);
        world.check_fault.clone().unwrap_or(report(work.unwrap_or_default()))
    }
}

fn content_of(text: &str) -> Content {
    Content { kind: ContentKind::File, bytes: text.into() }
}

fn put(files: &mut Files, path: &str, content: Option<&Content>) {
    match content {
        Some(new) => files.insert(path.to_owned(), String::from_utf8_lossy(&new.bytes).into()),
        None => files.remove(path),
    };
}

impl Machine {
    fn digests(&self, coverage: &Coverage<'_>) -> BTreeMap<String, Digest> {
        let is_covered = |path: &String| {
            !coverage.leave_out.matches(path)
                || coverage.named.contains(path)
                || coverage.protected.matches(path)
                || coverage.watched.matches(path)
        };
        let world = self.world();
        let covered = world.files.iter().flatten().filter(|(path, _)| is_covered(path));
        covered.map(|(path, text)| (path.clone(), content_of(text).digest())).collect()
    }
}

/// A folder that is in no repository.
impl WorkFolder for Machine {
    fn commits(&self) -> Option<Box<dyn Commits + '_>> {
        None
    }

    fn starting_point(
        &self,
        coverage: &Coverage<'_>,
        base: Option<&str>,
        _: CacheUse,
    ) -> io::Result<StartingPoint> {
        if base.is_some() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "there is no repository"));
        }
        let files = self.digests(coverage);
        let to_keep = files.keys().cloned().collect();
        let ignored_paths = Some(IgnoredPaths::default());
        let files = StartingFiles { files, ignored_paths, ..StartingFiles::default() };
        Ok(StartingPoint { files, to_keep, ..StartingPoint::default() })
    }

    fn scan(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        _: CacheUse,
    ) -> io::Result<Scan> {
        let (files, mut scan) = (self.digests(coverage), Scan::default());
        for path in files.keys().chain(start.files.keys()) {
            let (start, now) = (start.files.get(path).copied(), files.get(path).copied());
            let standing = if start.is_some() { Standing::Tracked } else { Standing::Untracked };
            if start != now {
                scan.differing
                    .insert(path.clone(), Difference { start, now, standing, fault: None });
            }
        }
        Ok(scan)
    }

    fn paths(&self, _: &StartingFiles, coverage: &Coverage<'_>) -> io::Result<Vec<String>> {
        Ok(self.digests(coverage).into_keys().collect())
    }

    fn ignored_changes(
        &self,
        _: &StartingFiles,
        _: &Coverage<'_>,
    ) -> io::Result<Vec<IgnoredChange>> {
        Ok(Vec::new())
    }

    fn history(&self, _: &StartingFiles) -> io::Result<GitHistory> {
        Ok(GitHistory::default())
    }

    fn spelled_out(&self, start: &StartingFiles) -> io::Result<StartingFiles> {
        Ok(start.clone())
    }

    fn inspect(&self, path: &str) -> io::Result<PathState> {
        let file = |text: String| PathState::File(content_of(&text).digest());
        Ok(self.text(path).map_or(PathState::Absent, file))
    }

    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        Ok(self.text(path).map(|text| text.bytes().take(most_bytes).collect()))
    }

    fn content(&self, path: &str, most_bytes: usize) -> io::Result<Option<Content>> {
        Ok(self.text(path).filter(|text| text.len() <= most_bytes).map(|text| content_of(&text)))
    }

    fn committed(
        &self,
        _: &str,
        _: &[(&str, Digest)],
        _: usize,
    ) -> io::Result<BTreeMap<Digest, Content>> {
        Ok(BTreeMap::new())
    }

    fn replace(
        &self,
        path: &str,
        expected: Option<Digest>,
        content: Option<&Content>,
    ) -> io::Result<bool> {
        let found = self.text(path).map(|text| content_of(&text).digest());
        if found != expected {
            return Ok(found == content.map(Content::digest));
        }
        put(self.world().files.get_or_insert_default(), path, content);
        Ok(true)
    }

    fn path_in_checkout(&self) -> String {
        String::new()
    }

    fn keep_commit(&self, _: &str, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn release_commits(&self, _: &str) -> io::Result<()> {
        Ok(())
    }
}

impl ScratchSpace for Machine {
    fn report_folder(&self, _: &Utf8Path) -> io::Result<Box<dyn ReportFolder>> {
        Ok(Box::new(self.clone()))
    }

    fn copy(&self, plan: &CopyPlan<'_>) -> io::Result<Box<dyn ScratchCopy>> {
        let mut world = self.world();
        let mut files = world.files.clone().unwrap_or_default();
        for (path, content) in plan.edits {
            put(&mut files, path, content.as_ref());
        }
        let mut folders = (0..).map(|number: u32| Utf8PathBuf::from(format!("/scratch/{number}")));
        let folder = folders.find(|folder| !world.copies.contains_key(folder)).unwrap();
        world.copies.insert(folder.clone(), files);
        Ok(Box::new(CopyInMemory { machine: self.clone(), folder }))
    }

    fn prune(&self, _: Duration) -> io::Result<()> {
        Ok(())
    }
}

/// This machine has no secret, and no key to sign with.
struct NoKeys;

impl SecretFiles for NoKeys {
    fn env_files(&self, _: &Utf8Path) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn keep(&self, _: Digest, _: &[u8], _: Option<&Utf8Path>) -> io::Result<()> {
        Ok(())
    }

    fn kept(&self, _: Digest) -> Option<Vec<u8>> {
        None
    }

    fn forget(&self, _: Digest) {}
}

impl Signatures for NoKeys {
    fn sign(&self, _: &Utf8Path, _: &str) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn signer(&self, _: &str, _: &str, _: &str) -> io::Result<Result<String, String>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl ReportFolder for Machine {
    fn path(&self) -> &Utf8Path {
        "/reports".into()
    }

    fn prepare(&mut self, _: &Request, _: &Utf8Path) -> io::Result<()> {
        Ok(())
    }

    fn add(&self, _: &str, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn collect(&self) -> io::Result<Vec<Report>> {
        let report = self.world().report.take();
        let matched = |xml: String| Report::Matched { path: REPORT.to_owned(), bytes: xml.into() };
        Ok(report.into_iter().map(matched).collect())
    }
}

struct CopyInMemory {
    machine: Machine,
    folder: Utf8PathBuf,
}

impl ScratchCopy for CopyInMemory {
    fn path(&self) -> &Utf8Path {
        &self.folder
    }

    fn cache(&self) -> &Utf8Path {
        "/scratch/cache".into()
    }

    fn home(&self) -> &Utf8Path {
        "/scratch".into()
    }
}

impl Drop for CopyInMemory {
    fn drop(&mut self) {
        self.machine.world().copies.remove(&self.folder);
    }
}

impl WorkFolders for Machine {
    fn open(&self, _: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>> {
        Ok(Arc::new(self.clone()))
    }
}

/// No command really runs. The check `tests` reports each test's result, and any other passes.
impl Launcher for Machine {
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        let exited = |status, output| LaunchEnd::Exited { status, output, errors: String::new() };
        if !matches!(launch.purpose, Purpose::Check(name) if name.as_str() == "tests") {
            return exited(0, String::new());
        }
        let mut world = self.world();
        match world.check_fault.clone() {
            Some(CheckReport::CannotStart(why)) => return LaunchEnd::CannotStart(why),
            Some(CheckReport::Failed(output)) => return exited(1, output),
            _ => {}
        }
        let (mut cases, mut status) = (String::new(), 0);
        for (file, passes) in world.test(launch.folder, None) {
            let failure = if passes { "" } else { "<failure message='it does not hold'/>" };
            cases += &format!("<testcase file='{file}' name='{file}'>{failure}</testcase>");
            status |= i32::from(!passes);
        }
        world.report = Some(format!("<testsuite name='all'>{cases}</testsuite>"));
        exited(status, cases)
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

    fn descends_from_a_launch(&self, _: &str) -> bool {
        false
    }

    fn try_lock(&self, _: &str) -> Option<countersign_engine::host::ProcessLock> {
        Some(Box::new(()))
    }

    fn is_locked(&self, _: &str) -> bool {
        false
    }

    fn try_lock_folder(&self, _: &Utf8Path) -> Option<countersign_engine::host::ProcessLock> {
        Some(Box::new(()))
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
