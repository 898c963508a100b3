//! Driving many runs: which one to take next, how many at once, and when to come back to one.
//!
//! | File | Holds |
//! |---|---|
//! | `dispatcher.rs` | the loop, which starts jobs and receives what they and the wakers send |
//! | `job.rs` | one drive of one run, on a thread of its own |
//! | `search.rs` | finding the runs in the store that are ready |
//! | `rests.rs` | the runs that were tried, and when each is worth another try |

mod dispatcher;
mod event;
mod job;
mod rests;
mod search;
mod waker;

use std::fmt;
use std::sync::mpsc::{self, Receiver, Sender};

use countersign_contract::{Role, RunId};

use self::dispatcher::{Dispatcher, Message, Until};
pub use self::event::WorkerEvent;
use self::job::Staff;
use self::search::Search;
pub use self::waker::Waker;
use crate::{Agents, Engine, Error, Result, Run, StopSignal};

/// Drives whichever runs are ready, several at once.
///
/// It claims each directive first, so any number of workers, in any number of processes, can share a
/// store. While one run's agent is failing it takes other runs, and comes back with back-off. It keeps
/// nothing that the journal does not, so after a restart it simply finds the same runs again.
///
/// If the engine's work folder is in a clone of a run's repository, that is all it needs: it makes
/// a worktree from the record. It leaves alone a run whose work folder it neither has nor can make,
/// and a directive for a role that no agent fills.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker<'a> {
    engine: Engine,
    staff: Staff<'a>,
    jobs: usize,
    searches: bool,
    stop: StopSignal,
    watcher: Box<dyn FnMut(WorkerEvent) + Send + 'a>,
    sender: Sender<Message>,
    inbox: Receiver<Message>,
}

/// What a worker has done by the time it returns.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// How many runs it drove to their end, whatever the outcome.
    pub ended: usize,
    /// The runs that it could not drive, and why, in the order of their ids.
    pub set_aside: Vec<(RunId, Error)>,
}

impl Engine {
    /// A worker for this engine's runs. By default it drives one at a time, with the agents that each has pinned.
    pub fn worker<'a>(&self) -> Worker<'a> {
        let (sender, inbox) = mpsc::channel();
        Worker {
            engine: self.clone(),
            staff: Staff {
                roles: vec![
                    Role::Planner,
                    Role::Executor,
                    Role::Reviewer,
                    Role::Coordinator,
                    Role::Examiner,
                ],
                agents_for: Box::new(|_| Agents::new()),
            },
            jobs: 1,
            searches: true,
            stop: StopSignal::new(),
            watcher: Box::new(|_| {}),
            sender,
            inbox,
        }
    }
}

impl<'a> Worker<'a> {
    /// Takes only directives for these roles. It always does the engine's own work, such as checks.
    pub fn roles(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.staff.roles = roles.into_iter().collect();
        self
    }

    /// Supplies agents as code. `agents_for` is called each time that a run is taken up, on the thread
    /// that drives it.
    ///
    /// What the agents do is reported to the worker's [`on_event`](Self::on_event), in place of their own.
    pub fn agents(mut self, agents_for: impl Fn(&Run) -> Agents<'a> + Send + Sync + 'a) -> Self {
        self.staff.agents_for = Box::new(agents_for);
        self
    }

    /// Sets how many runs it drives at once, each on a thread. The least is one.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// Takes only the runs that a [`Waker`] names, in that order, and never searches the store.
    pub fn only_when_woken(self) -> Self {
        Self { searches: false, ..self }
    }

    /// Stops when `signal` is given. Checks and commands are ended, claims are released, and every run
    /// stays resumable.
    pub fn stopping_on(self, signal: &StopSignal) -> Self {
        Self { stop: signal.clone(), ..self }
    }

    /// Calls `watcher` with each thing that the worker does, on the thread that runs the worker.
    pub fn on_event(self, watcher: impl FnMut(WorkerEvent) + Send + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// The means to have this worker take a run up at once, from any thread.
    pub fn waker(&self) -> Waker {
        Waker::new(self.sender.clone())
    }

    /// Works until it is [stopped](Self::stopping_on). A store that is away is waited for.
    pub fn run(self) -> Summary {
        let (summary, _) = self.dispatch(Until::Stopped);
        summary
    }

    /// Works until it is stopped, or until nothing is ready for its roles and no other worker holds such
    /// a directive. It fails only if the store has been away for ten minutes.
    pub fn run_until_idle(self) -> Result<Summary> {
        let (summary, result) = self.dispatch(Until::Idle);
        result?;
        Ok(summary)
    }

    fn dispatch(self, until: Until) -> (Summary, Result<()>) {
        let Self { engine, staff, jobs, searches, stop, mut watcher, sender, inbox } = self;
        let search = if searches { Some(Search::new(engine, &staff.roles)) } else { None };
        std::thread::scope(|threads| {
            let mut dispatcher =
                Dispatcher::new(threads, &staff, jobs, search, &mut *watcher, sender);
            let result = dispatcher.work(&inbox, &stop, until);
            (dispatcher.wind_down(&inbox), result)
        })
    }
}

impl fmt::Debug for Worker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("engine", &self.engine)
            .field("roles", &self.staff.roles)
            .field("jobs", &self.jobs)
            .finish_non_exhaustive()
    }
}
