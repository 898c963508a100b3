//! A worker's loop. It alone holds the worker's state: jobs and wakers only send it messages.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use countersign_contract::RunId;

use super::job::{Job, Outcome, Request, Staff};
use super::rests::Rests;
use super::search::Search;
use super::waker::Listener;
use super::{Summary, WorkerEvent};
use crate::{DriveEvent, Error, Result, Run, StopSignal};

/// The longest that the loop waits for a message before it checks the stop signal and the time.
const TICK: Duration = Duration::from_millis(50);
/// How long a worker that is to return when idle waits for a store that is away.
const STORE_PATIENCE: Duration = Duration::from_secs(600);

pub(super) enum Message {
    Wake(Run, Option<Listener>),
    Driving(RunId, Box<DriveEvent>),
    /// A job has ended, and its run then had this request.
    Finished(RunId, Option<Request>, Outcome),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Stopped,
    Idle,
}

/// A run that a waker named. It is followed until it ends, waits for someone else or cannot be driven.
struct Woken {
    run: Run,
    /// It was woken after its last job began, so that job may have missed the reason.
    needs_a_job: bool,
    listeners: Vec<Listener>,
}

pub(super) struct Dispatcher<'scope, 'env, 'agents> {
    threads: &'scope Scope<'scope, 'env>,
    staff: &'env Staff<'agents>,
    most_jobs: usize,
    /// `None` if the worker takes only the runs that it is woken for.
    search: Option<Search>,
    watcher: &'env mut dyn FnMut(WorkerEvent),
    sender: Sender<Message>,
    /// The signal that stops each running job.
    running: HashMap<RunId, StopSignal>,
    /// In the order in which they were woken.
    woken: Vec<Woken>,
    rests: Rests,
    store_away_since: Option<Instant>,
    ended: usize,
}

impl<'scope, 'env, 'agents> Dispatcher<'scope, 'env, 'agents> {
    pub fn new(
        threads: &'scope Scope<'scope, 'env>,
        staff: &'env Staff<'agents>,
        most_jobs: usize,
        search: Option<Search>,
        watcher: &'env mut dyn FnMut(WorkerEvent),
        sender: Sender<Message>,
    ) -> Self {
        Self {
            threads,
            staff,
            most_jobs,
            search,
            watcher,
            sender,
            running: HashMap::new(),
            woken: Vec::new(),
            rests: Rests::default(),
            store_away_since: None,
            ended: 0,
        }
    }

    /// Keeps the jobs busy until `stop` is given, or the worker is idle and may return then.
    pub fn work(
        &mut self,
        inbox: &Receiver<Message>,
        stop: &StopSignal,
        until: Until,
    ) -> Result<()> {
        while !stop.is_stopped() {
            for message in inbox.try_iter() {
                self.receive(message);
            }
            if self.running.len() < self.most_jobs {
                if let Some(run) = self.next_woken().or_else(|| self.next_found()) {
                    self.start_job(run);
                    continue;
                }
                let may_return =
                    until == Until::Idle && self.running.is_empty() && self.woken.is_empty();
                match &self.search {
                    None if may_return => break,
                    Some(search) if search.is_due() => {
                        let is_idle = self.search_the_store(may_return)?;
                        if is_idle {
                            break;
                        }
                        continue;
                    }
                    _ => {}
                }
            }
            if let Ok(message) = inbox.recv_timeout(TICK) {
                self.receive(message);
            }
        }
        Ok(())
    }

    /// Stops the running jobs, and waits until they have released their claims.
    pub fn wind_down(mut self, inbox: &Receiver<Message>) -> Summary {
        self.stop_jobs();
        while !self.running.is_empty()
            && let Ok(message) = inbox.recv()
        {
            self.receive(message);
        }
        Summary { ended: self.ended, set_aside: self.rests.errors() }
    }

    fn stop_jobs(&self) {
        for signal in self.running.values() {
            signal.stop();
        }
    }

    /// The first woken run that should be driven now.
    fn next_woken(&mut self) -> Option<Run> {
        for woken in &mut self.woken {
            if self.running.contains_key(woken.run.id()) {
                continue;
            }
            let mut is_due = self.rests.get(woken.run.id()).is_none_or(|rest| rest.is_over());
            if woken.needs_a_job {
                woken.needs_a_job = false;
                // A wake ends any rest but the back-off of an agent that is failing at this very directive.
                is_due |=
                    self.rests.still_valid(&woken.run).is_none_or(|rest| rest.failing.is_none());
            }
            if is_due {
                return Some(woken.run.clone());
            }
        }
        None
    }

    /// The next run that the last search found, unless it has been woken since.
    fn next_found(&mut self) -> Option<Run> {
        loop {
            let run = self.search.as_mut()?.take()?;
            if !is_taken(run.id(), &self.running, &self.woken) {
                return Some(run);
            }
        }
    }

    /// Searches for ready runs, and says whether the worker is idle and `may_return`.
    fn search_the_store(&mut self, may_return: bool) -> Result<bool> {
        let Some(search) = &mut self.search else { return Ok(may_return) };
        let searched = search.run(&mut self.rests, |run| is_taken(run, &self.running, &self.woken));
        let expects_work = match searched {
            Ok(false) if may_return => search.expects_work(&self.rests),
            Ok(_) => Ok(true),
            Err(error) => Err(error),
        };
        match (expects_work, self.store_away_since) {
            (Ok(expects_work), away_since) => {
                if away_since.is_some() {
                    self.store_away_since = None;
                    (self.watcher)(WorkerEvent::StoreBack);
                }
                return Ok(!expects_work);
            }
            (Err(error), None) => {
                self.store_away_since = Some(Instant::now());
                (self.watcher)(WorkerEvent::StoreAway { error });
            }
            (Err(error), Some(since)) => {
                if may_return && since.elapsed() > STORE_PATIENCE {
                    return Err(error);
                }
            }
        }
        Ok(false)
    }

    fn start_job(&mut self, run: Run) {
        let id = run.id().clone();
        let stop = StopSignal::new();
        let rest = self.rests.still_valid(&run);
        let failing = rest.and_then(|rest| rest.failing.clone());
        let was_waiting_for_folder = rest.is_some_and(|rest| rest.waits_for_folder);
        let job = Job { run: run.clone(), failing, was_waiting_for_folder, stop: stop.clone() };
        let staff = self.staff;
        let sender = self.sender.clone();
        let thread = std::thread::Builder::new().name("countersign-job".to_owned());
        let started = thread.spawn_scoped(self.threads, move || {
            let outcome = job.run(staff, |event| {
                _ = sender.send(Message::Driving(run.id().clone(), Box::new(event)));
            });
            _ = sender.send(Message::Finished(run.id().clone(), Request::of(&run), outcome));
        });
        match started {
            Ok(_) => _ = self.running.insert(id, stop),
            Err(error) => {
                self.finish_job(id, None, Outcome::Failed(Error::io("start a thread", &error)));
            }
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Wake(run, listener) => self.wake(run, listener),
            Message::Driving(run, event) => {
                (self.watcher)(WorkerEvent::Driving { run, event: *event });
            }
            Message::Finished(run, request, outcome) => {
                self.finish_job(run, request, outcome);
                // What the job did may have made another run ready.
                if let Some(search) = &mut self.search {
                    search.make_due();
                }
            }
        }
    }

    fn wake(&mut self, run: Run, listener: Option<Listener>) {
        if let Some(woken) = self.woken.iter_mut().find(|woken| woken.run.id() == run.id()) {
            woken.needs_a_job = true;
            woken.listeners.extend(listener);
        } else {
            self.woken.push(Woken { run, needs_a_job: true, listeners: Vec::from_iter(listener) });
        }
    }

    fn finish_job(&mut self, run: RunId, request: Option<Request>, outcome: Outcome) {
        self.running.remove(&run);
        let last_error = self.rests.get(&run).and_then(|rest| rest.error.clone());
        self.rests.record(&run, request, &outcome);
        let result = match outcome {
            Outcome::Ended(view) => {
                self.ended += 1;
                (self.watcher)(WorkerEvent::Ended { view: *view });
                Ok(())
            }
            Outcome::Waiting => Ok(()),
            Outcome::Failed(error) => {
                (self.watcher)(WorkerEvent::Failed { run: run.clone(), error: error.clone() });
                Err(error)
            }
            // It is tried again and again, and said once.
            Outcome::LacksFiles(error)
                if last_error.is_some_and(|last| last.message() == error.message()) =>
            {
                Err(error)
            }
            Outcome::SetAside(error) | Outcome::LacksFiles(error) => {
                (self.watcher)(WorkerEvent::SetAside { run: run.clone(), error: error.clone() });
                Err(error)
            }
            // The work is not over, so whoever woke the run goes on waiting.
            Outcome::Claimed
            | Outcome::FolderInUse
            | Outcome::Interrupted
            | Outcome::AgentFailed { .. } => return,
        };
        self.answer_wakes(&run, &result);
    }

    /// Tells those who woke `run` how its job went, and stops following it unless work is left.
    fn answer_wakes(&mut self, run: &RunId, result: &Result<()>) {
        let Some(at) = self.woken.iter().position(|woken| woken.run.id() == run) else { return };
        if self.woken[at].needs_a_job {
            return;
        }
        for listener in self.woken[at].listeners.drain(..) {
            listener(result.clone());
        }
        if self.rests.get(run).is_some_and(|rest| rest.is_pending) {
            return;
        }
        self.woken.remove(at);
        // With no search, nothing else would ever forget the run. An error is kept for the summary.
        if self.search.is_none() && result.is_ok() {
            self.rests.remove(run);
        }
    }
}

/// If a watcher panics, the scope still waits for every job, so they are told to stop.
impl Drop for Dispatcher<'_, '_, '_> {
    fn drop(&mut self) {
        self.stop_jobs();
    }
}

/// Whether the worker already has `run` in hand, so that a search must not start it a second time.
fn is_taken(run: &RunId, running: &HashMap<RunId, StopSignal>, woken: &[Woken]) -> bool {
    running.contains_key(run) || woken.iter().any(|woken| woken.run.id() == run)
}
