//! The work that may outlast a call: checks, and reviews by the configured reviewer.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign::{
    Agents, DriveEvent, Error, Result, Role, Run, RunId, StopReason, StopSignal, Ticket,
};
use tokio::sync::watch;

use crate::call::Watch;

/// At most one thread for each run. It keeps nothing that the journal does not, so after a restart
/// the next call takes the work up again.
#[derive(Clone, Default)]
pub struct Background(Arc<Shared>);

#[derive(Default)]
struct Shared {
    jobs: Mutex<Jobs>,
    job_ended: Condvar,
}

#[derive(Default)]
struct Jobs {
    by_run: HashMap<RunId, Job>,
    closed: bool,
}

struct Job {
    stop: StopSignal,
    /// A call came during this round, so the run must be looked at once more.
    again: bool,
    /// The directive whose reviewer failed, while the driver waits to launch it again.
    backing_off: Option<Ticket>,
    /// Dropped when the job ends.
    trouble: watch::Sender<Option<String>>,
}

impl Background {
    fn jobs(&self) -> MutexGuard<'_, Jobs> {
        self.0.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sees to it that the run's pending work is being done. `ticket` is its open directive's.
    pub fn wake(&self, run: &Run, ticket: Ticket) -> Watch {
        let mut jobs = self.jobs();
        if let Some(job) = jobs.by_run.get_mut(run.id()) {
            job.again = true;
            // Someone else answered that directive, so its back-off must not hold up the next.
            if job.backing_off.is_some_and(|failed| failed != ticket) {
                job.stop.stop();
                job.trouble.send_replace(None);
            }
            return job.trouble.subscribe();
        }
        let (trouble, watch) = watch::channel(None);
        if jobs.closed {
            return watch;
        }
        let (this, handle) = (self.clone(), run.clone());
        match std::thread::Builder::new().spawn(move || this.work(&handle)) {
            Ok(_) => {
                let job = Job { stop: StopSignal::new(), again: true, backing_off: None, trouble };
                jobs.by_run.insert(run.id().clone(), job);
            }
            Err(error) => {
                trouble.send_replace(Some(Error::io("start a thread", &error).to_string()));
            }
        }
        watch
    }

    /// Ends every check and launched reviewer, and waits until their claims are released.
    pub fn shut_down(&self) {
        let mut jobs = self.jobs();
        jobs.closed = true;
        jobs.by_run.values().for_each(|job| job.stop.stop());
        let is_busy = |jobs: &mut Jobs| !jobs.by_run.is_empty();
        drop(self.0.job_ended.wait_timeout_while(jobs, Duration::from_secs(30), is_busy));
    }

    fn work(&self, run: &Run) {
        while let Some(stop) = self.next_round(run.id()) {
            let trouble = self.drive(&run.stopping_on(&stop)).err();
            self.update(run.id(), |job| {
                job.trouble.send_replace(trouble.map(|error| error.to_string()));
            });
        }
    }

    /// Starts another round, or ends the job, under the lock that `wake` takes: no call is missed.
    fn next_round(&self, run: &RunId) -> Option<StopSignal> {
        let mut jobs = self.jobs();
        let closed = jobs.closed;
        if let Some(job) = jobs.by_run.get_mut(run).filter(|job| job.again && !closed) {
            (job.again, job.backing_off, job.stop) = (false, None, StopSignal::new());
            return Some(job.stop.clone());
        }
        jobs.by_run.remove(run);
        self.0.job_ended.notify_all();
        None
    }

    fn update(&self, run: &RunId, change: impl FnOnce(&mut Job)) {
        self.jobs().by_run.get_mut(run).map(change);
    }

    fn drive(&self, run: &Run) -> Result<()> {
        let mut called_for = None;
        let note = |event| match event {
            DriveEvent::Calling { directive, .. } => {
                let is_new = called_for.replace(directive.ticket) != Some(directive.ticket);
                self.update(run.id(), |job| {
                    job.backing_off = None;
                    job.trouble.send_if_modified(|trouble| is_new && trouble.take().is_some());
                });
            }
            DriveEvent::Retrying { agent, error, .. } => self.update(run.id(), |job| {
                job.backing_off = called_for;
                let trouble = format!("the {agent} gave no answer, and is launched again: {error}");
                job.trouble.send_replace(Some(trouble));
            }),
            _ => {}
        };
        let launched = run.config()?.agents.reviewer.as_ref().map(|_| Role::Reviewer);
        match run.drive(Agents::new().only(launched).on_event(note))?.reason {
            StopReason::GaveUp(error) => Err(error),
            _ => Ok(()),
        }
    }
}
