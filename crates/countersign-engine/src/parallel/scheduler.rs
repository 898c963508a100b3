//! Deciding which items are under way.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::{ErrorCode, NextAction, Revision, StepId};
use countersign_machine::{Item, ItemStanding, RunState};

use super::item::{ItemJob, Pause};
use crate::land::was_returned;
use crate::{Error, Result, Run, StopReason, StopSignal, Waker};

/// The longest that the loop waits before it reads the stop signal and the waiting children again.
const TICK: Duration = Duration::from_millis(100);

type Finished = (StepId, Result<Pause>);

pub(super) struct Scheduler<'a> {
    parent: &'a Run,
    folder: &'a Utf8Path,
    jobs: usize,
    waker: Waker,
    /// Ends the worker and every item's thread.
    stop: StopSignal,
    under_way: HashSet<StepId>,
    /// The children that wait for someone else, each with its revision then. They take no job.
    waiting: HashMap<StepId, (Run, Revision)>,
    /// The items that something outside has stopped. Each keeps its job, so that a cause which
    /// would stop every item, such as a bad key, does not start them all.
    obstructed: BTreeMap<StepId, Error>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        parent: &'a Run,
        folder: &'a Utf8Path,
        jobs: usize,
        waker: Waker,
        stop: StopSignal,
    ) -> Self {
        Self {
            parent,
            folder,
            jobs,
            waker,
            stop,
            under_way: HashSet::new(),
            waiting: HashMap::new(),
            obstructed: BTreeMap::new(),
        }
    }

    /// Keeps the jobs busy until no item can go on, and then says why if any is unfinished.
    pub fn work<'scope>(
        mut self,
        threads: &'scope Scope<'scope, '_>,
    ) -> Result<Option<StopReason>> {
        let (sender, inbox) = mpsc::channel::<Finished>();
        loop {
            if self.parent.stop.is_stopped() {
                self.stop.stop();
            }
            if !self.stop.is_stopped() && self.has_a_free_job() {
                self.start_what_is_due(threads, &sender)?;
            }
            if self.under_way.is_empty() {
                return self.reason_to_stop();
            }
            let Ok((step, result)) = inbox.recv_timeout(TICK) else { continue };
            self.under_way.remove(&step);
            match result {
                Ok(Pause::Settled | Pause::Interrupted) => {}
                Ok(Pause::Waiting(child, at)) => _ = self.waiting.insert(step, (child, at)),
                Err(error) => _ = self.obstructed.insert(step, error),
            }
        }
    }

    fn has_a_free_job(&self) -> bool {
        self.under_way.len() + self.obstructed.len() < self.jobs
    }

    /// The items that may start or have. There are none once the parent has moved on, or is cancelled.
    fn open_items(&self) -> Result<Vec<Item>> {
        let mut items = self
            .parent
            .with_state(|state| if state.awaits_items() { state.items() } else { Vec::new() })?;
        items.retain(|item| item.standing == ItemStanding::Open);
        Ok(items)
    }

    fn start_what_is_due<'scope>(
        &mut self,
        threads: &'scope Scope<'scope, '_>,
        sender: &Sender<Finished>,
    ) -> Result<()> {
        self.waiting
            .retain(|_, (child, at)| child.with_state(RunState::revision).ok() == Some(*at));
        let mut due = self.open_items()?;
        due.retain(|item| {
            let id = &item.step.id;
            !self.under_way.contains(id)
                && !self.waiting.contains_key(id)
                && !self.obstructed.contains_key(id)
        });
        // What has begun is finished first, and above all what a landing has sent back.
        due.sort_by_cached_key(|item| (!self.was_returned(item), item.run.is_none()));
        for item in due {
            if !self.has_a_free_job() {
                break;
            }
            let id = item.step.id.clone();
            let mut job = ItemJob::new(self.parent, self.folder, &item, &self.waker, &self.stop);
            if self.under_way.is_empty() && self.was_returned(&item) {
                // It was at the head of the queue when the last driver stopped.
                job.join_queue()?;
            }
            let (sender, step) = (sender.clone(), id.clone());
            let work = move || {
                let result = catch_unwind(AssertUnwindSafe(|| job.work()));
                _ = sender.send((step, result.unwrap_or_else(|_| Err(panicked()))));
            };
            let thread = std::thread::Builder::new().name("countersign-item".to_owned());
            thread
                .spawn_scoped(threads, work)
                .map_err(|error| Error::io("start a thread", &error))?;
            self.under_way.insert(id);
        }
        Ok(())
    }

    fn was_returned(&self, item: &Item) -> bool {
        let Some(child) = &item.run else { return false };
        self.parent.engine.handle(child).with_state(was_returned).unwrap_or(false)
    }

    fn reason_to_stop(self) -> Result<Option<StopReason>> {
        if self.stop.is_stopped() {
            return Ok(Some(StopReason::Interrupted));
        }
        if self.open_items()?.is_empty() {
            return Ok(None);
        }
        let run = self.parent.id().clone();
        let is_cap =
            |error: &&Error| matches!(error.next_action(), Some(NextAction::RenewAllowance(_)));
        if let Some(error) = self.obstructed.values().find(is_cap) {
            let error = error.clone().with_next_action(NextAction::RenewAllowance(run));
            return Ok(Some(StopReason::Capped(error)));
        }
        let count = self.obstructed.len();
        let Some((step, cause)) = self.obstructed.into_iter().next() else {
            return Ok(Some(StopReason::Waiting));
        };
        let message = match count {
            1 => format!("the item `{step}` cannot go on: {}", cause.message()),
            _ => format!("{count} items cannot go on, such as `{step}`: {}", cause.message()),
        };
        let next = match cause.next_action() {
            Some(NextAction::Resume(..) | NextAction::Land(_)) | None => {
                NextAction::Resume(run, None)
            }
            Some(other) => other.clone(),
        };
        let error = Error::new(cause.code(), message, cause.hint()).with_next_action(next);
        Ok(Some(StopReason::GaveUp(error.with_source(cause))))
    }
}

fn panicked() -> Error {
    let hint = "This is a fault in a check or a listener that was supplied as code, or else in Countersign.";
    Error::new(ErrorCode::Unavailable, "its thread panicked", hint)
}
