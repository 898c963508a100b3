//! Driving a run whose plan's items are done by child runs, several at once.
//!
//! Nothing is kept but in the journals and in git, so a repeat goes on from wherever a crash left it.
//!
//! | File | Holds |
//! |---|---|
//! | `scheduler.rs` | the loop that decides which items are under way |
//! | `item.rs` | one item, from its child's start to its landing, on a thread of its own |
//! | `child.rs` | what a child is started with, and what its parent records of it |
//! | `baselines.rs` | taking a child's baselines from its parent or a sibling |
//! | `collect.rs` | taking the landed items into the parent |
//! | `progress.rs` | where each item stands, for people |

mod baselines;
mod child;
mod collect;
mod item;
mod progress;
mod scheduler;

use std::fmt;

use countersign_contract::{ErrorCode, Role};
use countersign_graph::{Flow, PlanSource};
use countersign_machine::RunState;
use countersign_text::View;

pub(crate) use self::child::ItemOfPlan;
pub use self::progress::{ItemProgress, ItemStage};
use self::scheduler::Scheduler;
use crate::stop::StopOnDrop;
use crate::worktree::cannot;
use crate::{
    Agents, DriveEvent, Engine, Error, Result, Run, StartOptions, Stop, StopReason, StopSignal,
    WorkerEvent,
};

/// Drives a run that was started with [`jobs`](crate::StartOptions::jobs), and the runs of its items.
#[must_use = "it does nothing until it is driven"]
pub struct PlanDriver<'a> {
    run: Run,
    jobs: Option<usize>,
    roles: Option<Vec<Role>>,
    agents_for: Box<dyn Fn(&Run) -> Agents<'a> + Send + Sync + 'a>,
    watcher: Box<dyn FnMut(WorkerEvent) + Send + 'a>,
}

/// Plans that run in parallel.
impl Run {
    /// A driver for this run and its items. By default it has the jobs and the agents that the run
    /// has pinned. For a run with no jobs, it does what [`drive`](Self::drive) does.
    pub fn plan_driver<'a>(&self) -> PlanDriver<'a> {
        PlanDriver {
            run: self.unconditional(),
            jobs: None,
            roles: None,
            agents_for: Box::new(|_| Agents::new()),
            watcher: Box::new(|_| {}),
        }
    }

    /// Repeats a user's change of this run's settings for each item that is under way.
    pub(crate) fn tell_open_items(&self, change: impl Fn(&Run) -> Result<View>) -> Result<()> {
        for item in self.with_state(RunState::items)? {
            let (Some(run), false) = (&item.run, item.standing.is_final()) else { continue };
            match change(&self.engine.handle(run).deferring_checks()) {
                Err(error) if !matches!(error.code(), ErrorCode::Ended | ErrorCode::NotFound) => {
                    let id = &item.step.id;
                    let hint = format!(
                        "The run has the change, but its item `{id}` does not. {}",
                        error.hint()
                    );
                    return Err(error.with_hint(hint));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Refuses jobs to a run that would have no items, or no branch for them to land on.
    pub(crate) fn check_may_have_jobs(&self, flow: &Flow, options: &StartOptions) -> Result<()> {
        let refuse = |message: &str, hint| Err(Error::new(ErrorCode::InvalidInput, message, hint));
        if flow.spec().plan == PlanSource::None {
            let message =
                format!("the flow `{}` has no plan, so it has no use for jobs", flow.name());
            return refuse(&message, "Leave the jobs out, or choose `parallel`.");
        }
        if let Some(earlier) = &options.from
            && self.handle(earlier).with_state(|state| state.pins().jobs.is_none())?
        {
            let message = "a run that had no jobs is continued without them";
            return refuse(message, "Leave the jobs out.");
        }
        Ok(())
    }
}

impl<'a> PlanDriver<'a> {
    /// Sets how many items are under way at once, for this drive. The least is one.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)), ..self }
    }

    /// Answers only directives for these roles.
    pub fn roles(self, roles: impl IntoIterator<Item = Role>) -> Self {
        Self { roles: Some(roles.into_iter().collect()), ..self }
    }

    /// Supplies agents as code. `agents_for` is called for the parent and for each child, whenever
    /// one is taken up, on the thread that drives it.
    pub fn agents(self, agents_for: impl Fn(&Run) -> Agents<'a> + Send + Sync + 'a) -> Self {
        Self { agents_for: Box::new(agents_for), ..self }
    }

    /// Calls `watcher` with each thing that is done for the parent or for a child.
    pub fn on_event(self, watcher: impl FnMut(WorkerEvent) + Send + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// Starts, drives and lands the items, and then takes the parent through its last gate.
    ///
    /// It returns early only when no item can go on: [`Run::items`] then shows which wait for a
    /// user. Every run stays resumable, also after a crash.
    pub fn drive(mut self) -> Result<Stop> {
        loop {
            let stop = self.drive_parent()?;
            let is_waiting = matches!(stop.reason, StopReason::Waiting);
            if !is_waiting || !self.run.with_state(RunState::awaits_items)? {
                return Ok(stop);
            }
            if let Some(reason) = self.drive_items()? {
                return Ok(Stop { reason, view: self.run.view()? });
            }
        }
    }

    fn drive_parent(&mut self) -> Result<Stop> {
        let (run, watcher) = (&self.run, &mut self.watcher);
        let mut agents: Agents<'_> = (self.agents_for)(run);
        if let Some(roles) = &self.roles {
            agents = agents.only(roles.clone());
        }
        run.drive(agents.on_event(|event| {
            watcher(WorkerEvent::Driving { run: run.id().clone(), event });
        }))
    }

    /// Gives the reason to stop, unless the parent no longer waits for its items.
    fn drive_items(&mut self) -> Result<Option<StopReason>> {
        let run = self.run.clone();
        run.with_loaded(|loaded| loaded.require_folder())?;
        let pins = run.pins_and_start()?.0;
        let folder = pins.work_folder.clone().unwrap_or_default();
        let checkout = run.engine.require_checkout(&folder)?;

        let (name, at_once) = (format!("items of {}", run.id()), StopSignal::new());
        at_once.stop();
        let mut turn = checkout.take_turn(&name, &at_once).map_err(cannot("wait for a turn"))?;
        if turn.is_none() {
            let event = DriveEvent::WaitingForFolder { folder: folder.clone() };
            (self.watcher)(WorkerEvent::Driving { run: run.id().clone(), event });
            turn = checkout.take_turn(&name, &run.stop).map_err(cannot("wait for a turn"))?;
        }
        let Some(_turn) = turn else { return Ok(Some(StopReason::Interrupted)) };

        let jobs = self.jobs.or(pins.jobs).unwrap_or(1);
        let workers_stop = StopSignal::new();
        let (agents_for, watcher) = (&self.agents_for, &mut self.watcher);
        let mut worker = run.engine.worker().only_when_woken().jobs(jobs);
        worker = worker.agents(|child| agents_for(child)).on_event(watcher);
        if let Some(roles) = &self.roles {
            worker = worker.roles(roles.clone());
        }
        let (waker, worker) = (worker.waker(), worker.stopping_on(&workers_stop));
        let scheduled = std::thread::scope(|threads| {
            let _ends_the_threads = StopOnDrop(workers_stop.clone());
            threads.spawn(|| {
                // If the caller's watcher panics, no child would ever be driven again.
                let _ends_the_items = StopOnDrop(workers_stop.clone());
                worker.run()
            });
            Scheduler::new(&run, &folder, jobs, waker, workers_stop.clone()).work(threads)
        });
        let followed = run.catch_up_with_items(&*checkout);
        let reason = scheduled?;
        followed?;
        if reason.is_none() {
            run.collect_items(&*checkout)?;
        }
        Ok(reason)
    }
}

impl fmt::Debug for PlanDriver<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("PlanDriver");
        fields.field("run", &self.run).field("jobs", &self.jobs).finish_non_exhaustive()
    }
}
