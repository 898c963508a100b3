//! One item: its child is started, driven and landed, and the parent records what came of it.
//!
//! Items land one at a time, in a *queue*. One that a landing sends back stays at the head while it
//! is repaired. Otherwise the branch could move under it again and again, at two calls each time,
//! until its budget was spent through no fault of its own.

use std::sync::{Arc, mpsc};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{ErrorCode, Revision, RunId, Step};
use countersign_machine::{Command, Item, ItemEnd, RunState};

use super::child;
use crate::commit::Intent;
use crate::host::checkouts::Turn;
use crate::worktree::cannot;
use crate::{Error, LandOptions, LandOutcome, Result, Run, StopSignal, Waker};

/// Why an item's thread has ended.
pub(super) enum Pause {
    /// The item has landed or failed.
    Settled,
    /// Its child, at this revision, waits for someone else.
    Waiting(Run, Revision),
    /// The driver is stopping.
    Interrupted,
}

pub(super) struct ItemJob {
    parent: Run,
    /// The parent's work folder.
    folder: Utf8PathBuf,
    step: Arc<Step>,
    linked: Option<RunId>,
    waker: Waker,
    stop: StopSignal,
    /// It is held while this item is at the head of the queue.
    head_of_queue: Option<Turn>,
}

impl ItemJob {
    pub fn new(
        parent: &Run,
        folder: &Utf8Path,
        item: &Item,
        waker: &Waker,
        stop: &StopSignal,
    ) -> Self {
        Self {
            parent: parent.clone(),
            folder: folder.to_owned(),
            step: item.step.clone(),
            linked: item.run.clone(),
            waker: waker.clone(),
            stop: stop.clone(),
            head_of_queue: None,
        }
    }

    /// Waits until this item is at the head of the queue, or the driver stops.
    pub fn join_queue(&mut self) -> Result<()> {
        if self.head_of_queue.is_none() {
            let checkout = self.parent.engine.require_checkout(&self.folder)?;
            let turn = checkout.take_turn(&format!("queue of {}", self.parent.id()), &self.stop);
            self.head_of_queue = turn.map_err(cannot("wait for a turn"))?;
        }
        Ok(())
    }

    pub fn work(mut self) -> Result<Pause> {
        match self.take_to_its_end() {
            // A setup that is cut short fails, and that is no obstacle to report.
            Err(_) if self.stop.is_stopped() => Ok(Pause::Interrupted),
            result => result,
        }
    }

    fn take_to_its_end(&mut self) -> Result<Pause> {
        let child = self.find_or_start_child()?.stopping_on(&self.stop);
        while !self.stop.is_stopped() {
            let Some(ending) = child.with_state(|state| state.ending().cloned())? else {
                match self.drive(&child)? {
                    Some(pause) => return Ok(pause),
                    None => continue,
                }
            };
            if !ending.is_complete() {
                let why = ending.reason.as_deref().unwrap_or("no reason was given");
                return self.fail(&child, format!("its run ended `{}`: {why}", ending.outcome));
            }
            self.join_queue()?;
            if !self.parent.with_state(RunState::awaits_items)? {
                break;
            }
            let options = LandOptions::new().leaving_checkouts();
            match child.land_in_parent_and_then(&options, || self.head_of_queue = None) {
                Ok(report) if report.outcome == LandOutcome::Landed => {
                    return self.settle(&child, child.with_state(child::landed)?);
                }
                Ok(_) => {}
                // Its worktree is left for `prune`, which is no reason to hold the plan up.
                Err(error) if child.with_state(has_landed)? => {
                    tracing::warn!(run = %child.id(), %error, "a landed item's worktree is still there");
                    return self.settle(&child, child.with_state(child::landed)?);
                }
                Err(error) if child.with_state(|state| can_never_land(state, &error))? => {
                    return self.fail(&child, error.message().to_owned());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Pause::Interrupted)
    }

    fn find_or_start_child(&self) -> Result<Run> {
        if let Some(id) = &self.linked
            && self.parent.engine.exists(id)?
        {
            return Ok(self.parent.engine.handle(id));
        }
        // There is no use in a worktree in which no agent may be called.
        if let Some(cap_reached) = self.parent.stop_at_cap()? {
            return Err(cap_reached);
        }
        child::start(&self.parent, &self.step, &self.stop)
    }

    /// Has the worker drive the child, and says why if that did not end it.
    fn drive(&self, child: &Run) -> Result<Option<Pause>> {
        let (sender, answer) = mpsc::channel();
        self.waker.wake_and_then(child, move |result| _ = sender.send(result));
        let Ok(result) = answer.recv() else { return Ok(Some(Pause::Interrupted)) };
        result?;
        child.with_state(|state| match state.ending() {
            Some(_) => None,
            None => Some(Pause::Waiting(child.clone(), state.revision())),
        })
    }

    fn fail(&self, child: &Run, reason: String) -> Result<Pause> {
        self.settle(child, ItemEnd::Failed { reason })
    }

    fn settle(&self, child: &Run, end: ItemEnd) -> Result<Pause> {
        let (record, report) = child.with_state(|state| {
            (child::record(state, &self.step.id, end), state.report_to_parent())
        })?;
        self.parent.commit(|loaded| {
            let mut observed = self.parent.observe(&loaded.state);
            observed.children = vec![report.clone()];
            Ok(Intent::apply(Command::SettleItem(Box::new(record.clone())), observed))
        })?;
        Ok(Pause::Settled)
    }
}

/// Whether the child's work is on the branch that its worktree was made from, which is its parent's.
fn has_landed(state: &RunState) -> bool {
    let target = state.worktree().and_then(|own| own.target.as_deref());
    state.landing().is_some_and(|it| it.stopped_at.is_none() && Some(it.branch()) == target)
}

/// Whether a landing has failed for a fault in the merge, with no repair left to mend it.
fn can_never_land(state: &RunState, error: &Error) -> bool {
    let merge_has_failed = state.landing_state().merge_is_unchecked && state.awaited().is_none();
    !state.has_a_way_back() && (merge_has_failed || error.code() == ErrorCode::LimitExceeded)
}
