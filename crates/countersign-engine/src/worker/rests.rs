//! The runs that a worker has tried, and when each is worth another try.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use countersign_contract::RunId;

use super::job::{Outcome, Request};
use super::search::{LONGEST_PAUSE, SWEEP_INTERVAL};
use crate::drive::driver::Failing;
use crate::{BackOff, Error, Run};

const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// After this many tries that end in a failure of input or output, a worker counts as idle without the run.
const MOST_TRIES: u32 = 6;

#[derive(Default)]
pub(super) struct Rests(HashMap<RunId, Rest>);

/// A run that was tried, and is left alone until its request changes or its time is up.
pub(super) struct Rest {
    /// `None` if the run could not be read.
    request: Option<Request>,
    /// `None` if time alone will not help.
    until: Option<Instant>,
    back_off: BackOff,
    /// How often this request was tried.
    tries: u32,
    pub failing: Option<Failing>,
    /// Whether there is work left that a later try may get done.
    pub is_pending: bool,
    pub waits_for_folder: bool,
    pub error: Option<Error>,
}

impl Rest {
    pub fn is_over(&self) -> bool {
        self.until.is_some_and(|until| until <= Instant::now())
    }
}

impl Rests {
    pub fn get(&self, run: &RunId) -> Option<&Rest> {
        self.0.get(run)
    }

    /// The run's rest, unless the run now asks for something else. If there is a rest, this reads the run.
    pub fn still_valid(&self, run: &Run) -> Option<&Rest> {
        let rest = self.0.get(run.id())?;
        if rest.request == Request::of(run) { Some(rest) } else { None }
    }

    pub fn remove(&mut self, run: &RunId) {
        self.0.remove(run);
    }

    pub fn retain(&mut self, keep: impl Fn(&RunId) -> bool) {
        self.0.retain(|run, _| keep(run));
    }

    /// Notes how a job ended, and what its run asked for by then.
    pub fn record(&mut self, run: &RunId, request: Option<Request>, outcome: &Outcome) {
        let mut rest = match self.0.remove(run) {
            Some(earlier) if earlier.request == request => earlier,
            _ => Rest {
                request,
                until: None,
                back_off: BackOff::new(FIRST_REST, LONGEST_REST),
                tries: 0,
                failing: None,
                is_pending: false,
                waits_for_folder: false,
                error: None,
            },
        };
        rest.tries = rest.tries.saturating_add(1);
        rest.error = None;
        rest.waits_for_folder = matches!(outcome, Outcome::FolderInUse);
        let wait = rest.back_off.next_wait();
        let now = Instant::now();
        match outcome {
            Outcome::Ended(_) => return,
            // A wait can time out without any change to the request, so it is tried again too.
            Outcome::Waiting | Outcome::Interrupted => {
                rest.until = Some(now + wait.min(SWEEP_INTERVAL));
                rest.is_pending = false;
            }
            // So can a claim expire.
            Outcome::Claimed => {
                rest.until = Some(now + wait.min(LONGEST_PAUSE));
                rest.is_pending = rest.failing.is_some();
            }
            Outcome::FolderInUse => {
                rest.until = Some(now + wait.min(LONGEST_PAUSE));
                rest.is_pending = true;
            }
            Outcome::AgentFailed { failing, after } => {
                rest.until = now.checked_add(*after);
                rest.failing = Some(failing.clone());
                rest.is_pending = true;
            }
            Outcome::Failed(error) => {
                rest.until = Some(now + wait);
                rest.is_pending = rest.tries < MOST_TRIES;
                rest.error = Some(error.clone());
            }
            // A fetch changes nothing in the run, so only another try can notice it.
            Outcome::LacksFiles(error) => {
                rest.until = Some(now + wait);
                rest.is_pending = false;
                rest.error = Some(error.clone());
            }
            Outcome::SetAside(error) => {
                rest.until = None;
                rest.failing = None;
                rest.is_pending = false;
                rest.error = Some(error.clone());
            }
        }
        self.0.insert(run.clone(), rest);
    }

    /// The runs whose last try ended in an error, in the order of their ids.
    pub fn errors(&self) -> Vec<(RunId, Error)> {
        let mut errors = Vec::new();
        for (run, rest) in &self.0 {
            if let Some(error) = &rest.error {
                errors.push((run.clone(), error.clone()));
            }
        }
        errors.sort_by(|(one, _), (other, _)| one.as_str().cmp(other.as_str()));
        errors
    }
}
