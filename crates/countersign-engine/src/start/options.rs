use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use countersign_budget::Budgets;
use countersign_contract::{Actor, ActorName, CheckName, Mode, Revision, RunId};
use countersign_import::ImportedPlan;
use countersign_machine::{CheckSpec, Config};

use crate::worktree::{WorktreeOptions, WorktreeRequest};

/// How a run starts. What is not set comes from the engine's configuration.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct StartOptions {
    pub(crate) mode: Option<Mode>,
    pub(crate) work_folder: Option<PathBuf>,
    pub(crate) base: Option<String>,
    pub(crate) worktree: Option<WorktreeRequest>,
    pub(crate) exam: Option<PathBuf>,
    pub(crate) asks_examiner: bool,
    pub(crate) config: Option<Arc<Config>>,
    pub(crate) checks: BTreeMap<CheckName, CheckSpec>,
    pub(crate) budgets: Budgets,
    pub(crate) plan: Option<ImportedPlan>,
    pub(crate) jobs: Option<usize>,
    pub(crate) item: Option<crate::parallel::ItemOfPlan>,
    pub(crate) key: Option<String>,
    pub(crate) by: Option<Actor>,
    pub(crate) parent: Option<RunId>,
    pub(crate) parent_revision: Option<Revision>,
    pub(crate) from: Option<RunId>,
    pub(crate) findings: Vec<String>,
    pub(crate) controller: Option<ActorName>,
    pub(crate) job_claim: Option<Duration>,
}

impl StartOptions {
    /// No options. If the configuration names no mode either, intake asks for one.
    pub fn new() -> Self {
        Self::default()
    }

    /// A run in which the coordinator decides, and nothing waits for approval.
    pub fn autonomous() -> Self {
        Self::new().mode(Mode::Autonomous)
    }

    /// A run in which the user approves and decides.
    pub fn interactive() -> Self {
        Self::new().mode(Mode::Interactive)
    }

    /// Sets the mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Sets the folder that the work is done in. Without one, artifacts are inline texts.
    pub fn work_folder(self, folder: impl AsRef<Path>) -> Self {
        Self { work_folder: Some(folder.as_ref().to_owned()), ..self }
    }

    /// Starts from the merge base of `revision` and the work folder's branch. What the branch has
    /// changed since then, committed or not, is the run's work, to be checked and reviewed.
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Has the run work on a new branch, in a git worktree of its own outside the project. The work
    /// folder is not touched, and its uncommitted changes are no part of the run.
    pub fn worktree(self, options: WorktreeOptions) -> Self {
        Self { worktree: Some(WorktreeRequest::Wanted(options)), ..self }
    }

    /// Supplies an exam: tests that the executor does not see, and that the last gate runs. `folder`
    /// lies outside the project, and is laid out as the project is.
    pub fn exam(self, folder: impl AsRef<Path>) -> Self {
        Self { exam: Some(folder.as_ref().to_owned()), ..self }
    }

    /// Has an examiner write an exam before the first step. A run whose configuration names an
    /// examiner does that anyway, unless an exam is supplied.
    pub fn with_examiner(self) -> Self {
        Self { asks_examiner: true, ..self }
    }

    /// Adds a check to the configured ones, or replaces the one of that name.
    pub fn check(mut self, name: impl Into<CheckName>, check: CheckSpec) -> Self {
        self.checks.insert(name.into(), check);
        self
    }

    /// Starts from this configuration in place of the engine's. A child keeps its parent's.
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(Arc::new(config)), ..self }
    }

    /// Sets budgets, in place of the configuration's and the flow's.
    pub fn budgets(self, budgets: Budgets) -> Self {
        Self { budgets, ..self }
    }

    /// Supplies the plan. Each item that covers no criterion becomes its own.
    pub fn plan(self, plan: ImportedPlan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Gives each step of the plan to a child run in a worktree of its own, with at most `jobs` under
    /// way at once. The run gets a worktree too, on whose branch they land. [`Flow::parallel`] is made
    /// for this, and [`Run::plan_driver`](crate::Run::plan_driver) drives it.
    ///
    /// [`Flow::parallel`]: countersign_graph::Flow::parallel
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)), ..self }
    }

    /// Makes the start safe to repeat: a later start with the same key returns the same run.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Says who starts the run. An agent's contract can only tighten the owner's defaults.
    pub fn by(self, actor: Actor) -> Self {
        Self { by: Some(actor), ..self }
    }

    /// Makes the run a child of `parent`. It takes the parent's configuration, protected files and
    /// least risk, and can hold no more authority.
    pub fn parent(self, parent: &RunId) -> Self {
        Self { parent: Some(parent.clone()), ..self }
    }

    /// Like [`parent`](Self::parent), but the child is made only while the parent is at `revision`.
    pub fn parent_at(self, parent: &RunId, revision: Revision) -> Self {
        Self { parent_revision: Some(revision), ..self.parent(parent) }
    }

    /// Continues a run that ended short. The new run takes its contract and its accepted steps, and has new budgets.
    pub fn continuing(self, earlier: &RunId) -> Self {
        Self { from: Some(earlier.clone()), ..self }
    }

    /// Adds something that is wrong with the result of the run that is [continued](Self::continuing).
    /// It becomes a criterion. A complete run needs one, unless a recheck of it was turned down, whose
    /// findings are then taken.
    pub fn finding(mut self, what_is_wrong: impl Into<String>) -> Self {
        self.findings.push(what_is_wrong.into());
        self
    }

    /// Names the one agent that may steer a managed run. By default it is the first that does.
    pub fn controller(self, name: &str) -> Self {
        Self { controller: Some(name.into()), ..self }
    }

    /// Names the detached job that a mirrored run records. It is lost unless it reports, or renews its
    /// claim, within `time`. By default the job is whoever starts the run, and has an hour.
    pub fn job(self, name: &str, time: Duration) -> Self {
        Self { job_claim: Some(time), ..self.controller(name) }
    }
}
