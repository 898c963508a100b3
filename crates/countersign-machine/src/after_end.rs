//! The moves on a run that has ended `complete`: accepting it, and renewing its evidence.

use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, NextAction, Refusal, Role, Status};
use countersign_graph::{Activity, Exit};

use crate::files::list_paths;
use crate::moves::out_of_turn;
use crate::transition::Conclusion;
use crate::{Decision, Event, FileChange, Observed, RunState};

impl RunState {
    /// The run's place in the lattice, as its readers are told it. That is the ledger's, unless a
    /// recheck has found the files as they now are wanting.
    pub fn status(&self) -> Status {
        let status = self.ledger.status();
        // The stored pages of a run in format 1 must stay what its record gives.
        if self.ledger.refused_recheck().is_some() && !self.pins.format.is_first() {
            return status.meet(Status::PartiallyVerified);
        }
        status
    }

    fn require_complete(&self, verb: &str) -> Result<(), Refusal> {
        match &self.ending {
            Some(ending) if ending.is_complete() => Ok(()),
            Some(_) => Err(self.ended_refusal()),
            None => Err(out_of_turn(
                format!(
                    "a run can be {verb} once it has ended `complete`, and this one is still live"
                ),
                "Answer its current directive.",
            )),
        }
    }

    /// Refuses a move on an ended run unless the engine read the files, since no later gate will.
    pub(crate) fn require_observed_files<'a>(
        &self,
        observed: &'a Observed,
    ) -> Result<&'a [FileChange], Refusal> {
        if self.pins.work_folder.is_some() && observed.files.is_none() {
            let hint = "Make the move on a machine that has the run's work folder.";
            return Err(Refusal::new(ErrorCode::Unavailable, "the files were not looked at", hint));
        }
        Ok(observed.file_changes())
    }

    pub(crate) fn accept_after_end(
        &self,
        actor: &Actor,
        reason: Option<String>,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
        self.require_complete("accepted")?;
        if !actor.may_act_as(Role::Coordinator) {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                "only a coordinator or a user can accept",
                "Leave the move to them.",
            ));
        }
        self.check_acceptor(actor)?;
        self.enforce_reason_limit(reason.as_deref())?;
        if self.ledger.acceptance().is_some() {
            return Ok(Conclusion::stay([]));
        }
        let changes = self.require_observed_files(observed)?;
        let drift = self.ledger.drift_since_verified(changes);
        if !drift.is_empty() {
            return Err(Refusal::new(
                ErrorCode::Stale,
                format!("{} changed after the result was verified", list_paths(&drift)),
                "Renew the evidence, then accept.",
            )
            .with_next_action(NextAction::Recheck(self.id().clone())));
        }
        let decision = Decision {
            activity: Activity::Accept,
            choice: Exit::Accept.to_string(),
            reason,
            relayed: false,
        };
        Ok(Conclusion::stay([Event::Decision(Arc::new(decision))]))
    }

    pub(crate) fn begin_recheck(
        &self,
        reason: Option<String>,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
        self.require_complete("rechecked")?;
        self.enforce_reason_limit(reason.as_deref())?;
        let ledger = &self.ledger;
        let changes = self.require_observed_files(observed)?;
        let is_unchanged_since = |version| ledger.files.since(version, changes).is_empty();
        let has_nothing_to_do = match self.recheck {
            None => is_unchanged_since(ledger.result.verified_at),
            Some(Activity::Check) => true,
            // A recheck that awaits its review starts again only if the files changed after its checks.
            Some(_) => is_unchanged_since(ledger.gate.bound_to),
        };
        if has_nothing_to_do {
            return Ok(Conclusion::stay([]));
        }
        if ledger.result.recheck_refused_at.is_some_and(is_unchanged_since) {
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                "a reviewer has already turned down exactly these files",
                "Mend their findings and recheck, or have a new run mend them.",
            )
            .with_next_action(NextAction::Continue(self.id().clone())));
        }
        Ok(Conclusion::stay([Event::Rechecking { reason: reason.map(Into::into) }]))
    }
}
