//! Recording each call on an agent.
//!
//! A call joins the change that follows it, its reply or the release of its claim, and so needs no sync of its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_contract::{Role, Usage};
use countersign_machine::{CallEnd, CallRecord, Change, Command, Event};

use crate::{Run, lock};

/// A place for a call that has ended and is not recorded yet. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct PendingCall(Arc<Mutex<Option<CallRecord>>>);

impl PendingCall {
    pub(super) fn put(&self, call: CallRecord) {
        *lock(&self.0) = Some(call);
    }
}

/// Times the calls for one directive.
pub(super) struct Meter {
    agent: Role,
    launched: bool,
    /// `None` between calls.
    started: Option<Instant>,
    /// What the release of the directive's claim will record.
    pub pending: PendingCall,
}

impl Meter {
    pub fn new(agent: Role, launched: bool) -> Self {
        Self { agent, launched, started: None, pending: PendingCall::default() }
    }

    pub fn start(&mut self) {
        self.started = Some(Instant::now());
    }

    /// The record of the call that has just ended.
    pub fn stop(&mut self, end: CallEnd, reported: Usage) -> CallRecord {
        let time = self.started.take().map_or(Duration::ZERO, |started| started.elapsed());
        let millis = time.as_millis() as u64;
        CallRecord { agent: self.agent, millis, launched: self.launched, end, reported }
    }
}

/// A call whose agent panicked, or whose future was dropped, was still made.
impl Drop for Meter {
    fn drop(&mut self) {
        if self.started.is_some() {
            let call = self.stop(CallEnd::Stopped, Usage::default());
            self.pending.put(call);
        }
    }
}

impl Run {
    /// A handle whose next change also records the call that is then in `pending`.
    pub(super) fn recording(&self, pending: &PendingCall) -> Self {
        Self { pending_call: Some(pending.clone()), ..self.clone() }
    }

    pub(crate) fn call_to_record(&self) -> Option<CallRecord> {
        *lock(&self.pending_call.as_ref()?.0)
    }

    /// Forgets the pending call if `change`, which is stored, has recorded it.
    pub(crate) fn forget_recorded_call(&self, change: &Change) {
        if let Some(pending) = &self.pending_call
            && change.events.iter().any(|event| matches!(event, Event::Called(_)))
        {
            *lock(&pending.0) = None;
        }
    }

    /// Records the pending call in a change of its own, unless another has carried it. After a
    /// failure it stays pending, and the driver's next move reports what is wrong with the store.
    pub(super) fn record_call(&self, pending: &PendingCall) {
        let run = self.recording(pending);
        if run.call_to_record().is_some()
            && let Err(error) = run.command(Command::NoteCall)
        {
            tracing::warn!(run = %self.id(), %error, "a call on an agent was not recorded");
        }
    }
}
