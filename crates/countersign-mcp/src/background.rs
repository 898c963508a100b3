//! The work that may outlast a call: checks, and launches of the configured reviewer and examiner.
//!
//! A [`Worker`](countersign::worker::Worker) does it, and only for the runs that a call wakes. So a
//! server that is merely read from starts nothing, and after a restart the next call takes the work up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use countersign::worker::{Waker, WorkerEvent};
use countersign::{
    Agents, DriveEvent, Engine, Error, ErrorCode, Result, Role, Run, RunId, StopSignal, Ticket,
    View,
};
use tokio::sync::watch;

use crate::call::Pending;
use crate::lock;

/// How long shutting down waits for checks and agents to end.
const SHUT_DOWN_TIME: Duration = Duration::from_secs(30);

pub struct Background {
    waker: Waker,
    stop: StopSignal,
    has_stopped: StopSignal,
    launches: Arc<Launches>,
}

/// The latest launch of an agent, for each run that is being worked on.
type Launches = Mutex<HashMap<RunId, Launch>>;

struct Launch {
    ticket: Ticket,
    failures: Option<Failures>,
}

/// How an agent has failed to answer one directive, for which it is launched again and again.
#[derive(Clone)]
pub struct Failures {
    pub count: u32,
    agent: Role,
    /// Why it last gave no answer, with its own words.
    latest: String,
    /// It has been launched again since, and may be doing well.
    is_at_work: bool,
}

impl Failures {
    /// Whether the user should know. One failure may be a mishap, which the next launch makes good.
    pub fn persist(&self) -> bool {
        self.count > 1 && !self.is_at_work
    }

    pub fn note(&self) -> String {
        format!("The {} gave no answer, and is launched again: {}", self.agent, self.latest)
    }

    pub fn error(&self) -> Error {
        let Self { count, agent, latest, .. } = self;
        let message = format!("the {agent} has failed {count} times in a row: {latest}");
        Error::new(ErrorCode::Unavailable, message, "The server goes on trying for a while.")
    }
}

impl Background {
    pub fn start(engine: &Engine) -> Result<Self> {
        let stop = StopSignal::new();
        let has_stopped = StopSignal::new();
        let launches = Arc::<Launches>::default();
        let worker = engine
            .worker()
            .only_when_woken()
            // A caller is waiting for each job, so none queues behind another's.
            .jobs(usize::MAX)
            .agents(pinned_judges)
            .stopping_on(&stop)
            .on_event({
                let launches = launches.clone();
                move |event| note_launch(&launches, event)
            });
        let waker = worker.waker();
        let work = {
            let has_stopped = has_stopped.clone();
            move || {
                worker.run();
                has_stopped.stop();
            }
        };
        let thread = std::thread::Builder::new().name("countersign-mcp".to_owned());
        thread.spawn(work).map_err(|error| Error::io("start a thread", &error))?;
        Ok(Self { waker, stop, has_stopped, launches })
    }

    /// Sees to it that the run's checks and launches are being done.
    pub fn wake(&self, run: &Run) -> Pending {
        let (failure, pending) = watch::channel(None);
        let launches = self.launches.clone();
        let id = run.id().clone();
        self.waker.wake_and_then(run, move |result| {
            lock(&launches).remove(&id);
            failure.send_replace(result.err());
        });
        pending
    }

    /// How the agent has failed at the view's directive, if it has.
    pub fn failures(&self, view: &View) -> Option<Failures> {
        let ticket = view.directive.as_ref()?.ticket;
        match lock(&self.launches).get(&view.run) {
            Some(launch) if launch.ticket == ticket => launch.failures.clone(),
            _ => None,
        }
    }

    /// Ends every check and launched agent, and waits until their claims are released.
    pub fn shut_down(&self) {
        self.stop.stop();
        self.has_stopped.wait(SHUT_DOWN_TIME);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.stop();
    }
}

/// The run's own reviewer and examiner, and nobody in their place. Every other directive is for the
/// server's callers.
fn pinned_judges(run: &Run) -> Agents<'static> {
    let mut roles = Vec::new();
    if let Ok(config) = run.config() {
        if config.agents.reviewer.is_some() {
            roles.push(Role::Reviewer);
        }
        if config.agents.examiner.is_some() {
            roles.push(Role::Examiner);
        }
    }
    Agents::new().only(roles)
}

fn note_launch(launches: &Launches, event: WorkerEvent) {
    let WorkerEvent::Driving { run, event } = event else { return };
    let mut launches = lock(launches);
    match event {
        DriveEvent::Calling { directive, .. } => match launches.get_mut(&run) {
            Some(Launch { ticket, failures: Some(failures) }) if *ticket == directive.ticket => {
                failures.is_at_work = true;
            }
            _ => _ = launches.insert(run, Launch { ticket: directive.ticket, failures: None }),
        },
        DriveEvent::Retrying { agent, error, .. } => {
            if let Some(launch) = launches.get_mut(&run) {
                let count = launch.failures.as_ref().map_or(1, |earlier| earlier.count + 1);
                let latest = error.to_string();
                launch.failures = Some(Failures { count, agent, latest, is_at_work: false });
            }
        }
        _ => {}
    }
}
