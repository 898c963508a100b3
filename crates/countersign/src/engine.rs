use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;

use crate::checks::{CheckOptions, Checkup};
use crate::ci_gate::{GateOptions, GateReport};
use crate::store::{Location, MemoryStore};
use crate::watch::{Changes, RunOverview};
use crate::worktrees::WorktreeStatus;
use crate::{
    Config, ContractDraft, EngineBuilder, Filter, Flow, Listed, Result, Revision, Run, RunId,
    StartOptions, Subscription, View,
};

/// Starts runs and finds them again.
///
/// An engine is blocking, and cheap to clone and share between threads. Several engines, in several
/// processes, can work on one store at once.
#[derive(Debug, Clone)]
pub struct Engine(pub(crate) countersign_engine::Engine);

impl Engine {
    /// An engine that keeps its runs in `folder`, each with a synced journal and readable pages.
    /// The folder is made when the first run starts.
    ///
    /// A folder named `.countersign` is the store of the project that holds it, which the command line
    /// uses too. In a git repository only the pages are there: the journals are under git's own folder,
    /// where `git clean` leaves them, and [`location`](Self::location) gives that place.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder().store_folder(folder).build()
    }

    /// An engine whose runs last as long as the process. They pass the same gates.
    pub fn in_memory() -> Self {
        Self::builder().assemble(Arc::new(MemoryStore::new()), None, None)
    }

    /// The engine that the command line would use in `folder`: with the nearest `countersign.toml`,
    /// its folder as the work folder, and the store beside it.
    pub fn discover(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder()
            .project(&crate::Project::discover(countersign_engine::host::utf8(folder.as_ref())?)?)
            .build()
    }

    /// An engine with your own store, checks, notifier or clock.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::new()
    }

    /// The same engine, for which only the runs of `owner` exist, and whose new runs are theirs.
    /// An engine with no owner sees every run.
    pub fn for_owner(&self, owner: &str) -> Self {
        Self(self.0.for_owner(owner))
    }

    /// Runs the checks in the work folder now, with no run and no agent. With a base, it also judges
    /// the files by the base's tests, and lists what would need an exception. It stores nothing, and
    /// gives `None` if it was stopped.
    ///
    /// ```no_run
    /// use countersign::{Engine, checks::CheckOptions};
    ///
    /// let checkup = Engine::discover(".")?.check(&CheckOptions::new().base("main"))?;
    /// for exception in checkup.iter().flat_map(|checkup| &checkup.exceptions) {
    ///     println!("{}: {}", exception.kind, exception.detail);
    /// }
    /// # Ok::<(), countersign::Error>(())
    /// ```
    pub fn check(&self, options: &CheckOptions<'_>) -> Result<Option<Checkup>> {
        self.0.check(options)
    }

    /// Calls the agent that is configured for `role` once, with a small directive for that role, in
    /// a scratch copy of the work folder. It stores nothing, and gives `None` if it was stopped.
    pub fn try_agent(
        &self,
        role: crate::Role,
        stop: &crate::StopSignal,
    ) -> Result<Option<crate::agents::AgentTrial>> {
        self.0.try_agent(role, stop)
    }

    /// Starts a run. It pins the flow and the configuration, so later edits and upgrades cannot change it.
    ///
    /// With a goal, criteria and a mode the run skips intake. With less, its first directive asks for the rest.
    pub fn start(&self, flow: Flow, contract: ContractDraft, options: StartOptions) -> Result<Run> {
        self.0.start(flow, contract, options)
    }

    /// Like [`start`](Self::start), but returns as soon as the run is stored, with a handle that is
    /// [`deferring_checks`](Run::deferring_checks). A plan with ticked items can lead straight to checks.
    pub fn start_deferring_checks(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<Run> {
        self.0.start_deferring_checks(flow, contract, options)
    }

    /// Says whether [`start`](Self::start) would refuse this, and creates nothing.
    pub fn check_start(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<()> {
        self.0.check_start(flow, contract, options)
    }

    /// The real path of the file that `path` names, if that is a part of the work under `config`. Use it for a path
    /// that an agent gives. A file that is ignored, git's, the store's or outside the work folder counts
    /// as missing, also where a link leads to it.
    pub fn file_of_the_work(
        &self,
        path: &str,
        config: &Config,
    ) -> Result<Option<crate::Utf8PathBuf>> {
        self.0.file_of_the_work(path, config)
    }

    /// Reopens the run with this id, or with the only id that starts this way.
    pub fn run(&self, id: impl AsRef<str>) -> Result<Run> {
        self.0.run(id.as_ref())
    }

    /// The one live run of this engine's work folder and owner, or else their latest. It refuses to
    /// guess among several live ones.
    pub fn current_run(&self) -> Result<Run> {
        self.0.current_run()
    }

    /// The runs that `filter` admits, the latest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        self.0.list(filter)
    }

    /// Like [`list`](Self::list), but a run is read only when the iterator gets to it. Use it for
    /// many runs, since each view holds its run's whole state.
    pub fn list_each(&self, filter: &Filter) -> Result<impl Iterator<Item = Listed> + use<>> {
        self.0.list_each(filter)
    }

    /// An overview of every run, the latest first. It opens no run, so it suits finding out which have
    /// changed, whichever process moved them.
    pub fn overview(&self) -> Result<Vec<RunOverview>> {
        self.0.overview()
    }

    /// The id and revision of each live run, the latest first. It opens no run, and does not slow down
    /// as ended runs pile up.
    pub fn live_revisions(&self) -> Result<Vec<(RunId, Revision)>> {
        self.0.revisions(&Filter::live())
    }

    /// Calls `listener` with the new view after each change that this engine or a clone of it stores,
    /// on the thread that made the change. For other processes' changes, use [`Run::wait_for_change`].
    pub fn subscribe(&self, listener: impl Fn(&View) + Send + Sync + 'static) -> Subscription {
        self.0.subscribe(listener)
    }

    /// The same changes as a stream, which neither ends nor fails. For one run, whichever process
    /// moves it, use [`Run::changes`].
    pub fn changes(&self) -> Changes {
        self.0.changes()
    }

    /// Calls `work` with this engine on a blocking thread, which is how async code uses the other methods.
    #[cfg(feature = "tokio")]
    pub async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.clone();
        countersign_engine::on_blocking_thread(move || work(&engine)).await
    }

    /// The ended runs that have not changed for `age`, less those that a live run names as its parent,
    /// child, dependency or predecessor.
    pub fn prunable(&self, age: Duration) -> Result<Vec<RunId>> {
        self.0.prunable(age)
    }

    /// Removes the runs that [`prunable`](Self::prunable) lists, with their pages, and returns their ids.
    pub fn prune(&self, age: Duration) -> Result<Vec<RunId>> {
        self.0.prune(age)
    }

    /// The worktrees that were made for runs in this engine's repository, and what each holds.
    pub fn worktrees(&self) -> Result<Vec<WorktreeStatus>> {
        self.0.worktrees()
    }

    /// The worktrees in which nothing would be lost, and that were made at least `age` ago.
    pub fn prunable_worktrees(&self, age: Duration) -> Result<Vec<WorktreeStatus>> {
        self.0.prunable_worktrees(age)
    }

    /// Removes the worktrees that [`prunable_worktrees`](Self::prunable_worktrees) lists, and returns
    /// them. A branch goes with its worktree only if another branch has all of its commits.
    pub fn prune_worktrees(&self, age: Duration) -> Result<Vec<WorktreeStatus>> {
        self.0.prune_worktrees(age)
    }

    /// Verifies a bundle against this engine's work folder, as [`Run::verify`] would its run. It uses no
    /// store and runs no command, so an in-memory engine with the checkout as its work folder will do.
    pub fn verify_bundle(&self, bundle: &crate::Bundle) -> Result<crate::Verification> {
        self.0.verify_bundle(bundle)
    }

    /// Judges this engine's work folder as a pull request, by its bundles: the runs' records and
    /// terms and, with a base, whether they account for every changed file. It uses no store. It gives
    /// `None` if it was stopped.
    ///
    /// ```no_run
    /// use countersign::ci_gate::GateOptions;
    /// use countersign::{Engine, Project, store::MemoryStore};
    ///
    /// let project = Project::discover(".".into())?;
    /// let engine = Engine::builder().project(&project).store(MemoryStore::new()).build()?;
    /// let options = GateOptions::new().bundle("run.json", std::fs::read("run.json")?);
    /// let report = engine.ci_gate(&options.base("origin/main").require_complete().run_checks())?;
    /// assert!(report.is_some_and(|report| report.passed()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn ci_gate(&self, options: &GateOptions<'_>) -> Result<Option<GateReport>> {
        self.0.ci_gate(options)
    }

    /// A masker for the secrets of this process's variables, of the store, of the configured
    /// commands, and of the `.env` files that `folder` has now.
    pub fn masker(&self, folder: Option<&crate::Utf8Path>) -> Arc<crate::secrets::Masker> {
        self.0.masker(folder)
    }

    /// The configuration that new runs pin, or what is wrong with its file.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.0.config()
    }

    /// Whether this process descends from a check or an agent that was launched for this engine's
    /// store. If so, every move that it makes as a user is refused.
    pub fn is_inside_a_launch(&self) -> bool {
        self.0.is_inside_a_launch()
    }

    /// The work folder of new runs that name none.
    pub fn work_folder(&self) -> Option<&Utf8Path> {
        self.0.work_folder()
    }

    /// Where runs are kept.
    pub fn location(&self) -> &Location {
        self.0.location()
    }
}
