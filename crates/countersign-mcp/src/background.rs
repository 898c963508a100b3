//! The work that may outlast a call: checks, and launches of the configured reviewer and examiner.
//!
//! A [`Worker`](countersign::worker::Worker) does it, and only for the runs that a call wakes. So a
//! server that is merely read from starts nothing, and after a restart the next call takes the work up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use countersign::worker::{Waker, WorkerEvent};
use countersign::{
    Agents, DriveEvent, Engine, Error, Result, Role, Run, RunId, StopSignal, Ticket,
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
    /// Why the agent last gave no answer to that directive.
    failure: Option<String>,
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

    /// Why the agent is being launched again for the directive with this ticket, if it is.
    pub fn launch_failure(&self, run: &RunId, ticket: Ticket) -> Option<String> {
        match lock(&self.launches).get(run) {
            Some(launch) if launch.ticket == ticket => launch.failure.clone(),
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
        DriveEvent::Calling { directive, .. } => {
            // A failure stays on record while the agent is launched again for the same directive.
            let is_repeat = launches.get(&run).is_some_and(|last| last.ticket == directive.ticket);
            if !is_repeat {
                launches.insert(run, Launch { ticket: directive.ticket, failure: None });
            }
        }
        DriveEvent::Retrying { agent, error, .. } => {
            if let Some(launch) = launches.get_mut(&run) {
                launch.failure =
                    Some(format!("the {agent} gave no answer, and is launched again: {error}"));
            }
        }
        _ => {}
    }
}
