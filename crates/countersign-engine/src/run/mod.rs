//! The handle on one run: reading it, and the moves that people and agents make.

mod claim;
mod moves;
mod read;
mod reply;
mod settle;

use std::fmt;
use std::sync::Arc;

use countersign_contract::Revision;

pub(crate) use self::claim::KeptClaim;
use crate::commit::OpenRun;
use crate::drive::PendingCall;
use crate::{Engine, StopSignal};

/// A handle on one run. It holds no state of its own, so any number of handles, in any number of
/// processes, can work on the run at once.
///
/// Every move returns the run's new [`View`](countersign_text::View), after the engine has run
/// whatever checks follow from it.
#[derive(Clone)]
pub struct Run {
    pub(crate) engine: Engine,
    pub(crate) open: Arc<OpenRun>,
    /// The only revision at which this handle's moves apply.
    pub(crate) expected: Option<Revision>,
    pub(crate) defers_checks: bool,
    pub(crate) stop: StopSignal,
    pub(crate) was_started_before: bool,
    /// A call on an agent, which joins the next change that this handle makes.
    pub(crate) pending_call: Option<PendingCall>,
}

/// Handles that behave differently.
impl Run {
    pub(crate) fn new(engine: Engine, open: Arc<OpenRun>) -> Self {
        let stop = StopSignal::new();
        Self {
            engine,
            open,
            expected: None,
            defers_checks: false,
            stop,
            was_started_before: false,
            pending_call: None,
        }
    }

    /// A handle whose moves apply only while the run is at `revision`. Otherwise they fail with
    /// `revision_conflict`, and the error holds the current view.
    pub fn at_revision(&self, revision: Revision) -> Self {
        Self { expected: Some(revision), ..self.clone() }
    }

    /// A handle whose moves return as soon as they are stored, and leave the checks to [`advance`](Self::advance).
    pub fn deferring_checks(&self) -> Self {
        Self { defers_checks: true, ..self.clone() }
    }

    /// A handle whose checks, agents and waits end when `signal` is given. The run stays resumable.
    pub fn stopping_on(&self, signal: &StopSignal) -> Self {
        Self { stop: signal.clone(), ..self.clone() }
    }

    /// The handle for what follows a move, to which the caller's expected revision no longer applies.
    pub(crate) fn unconditional(&self) -> Self {
        Self { expected: None, ..self.clone() }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.id().as_str()).finish()
    }
}
