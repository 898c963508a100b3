//! The moves on a run that has ended `complete`: accepting it, and renewing its evidence.

use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, NextAction, Refusal, Role};
use countersign_graph::{Activity, Exit};

use crate::files::name_some;
use crate::moves::out_of_turn;
use crate::transition::Proposal;
use crate::{Decision, Event, FileChange, Observed, RunState};

impl RunState {
    fn require_complete(&self, verb: &str) -> Result<(), Refusal> {
        match &self.ending {
            Some(ending) if ending.is_complete() => Ok(()),
            Some(_) => Err(self.over()),
            None => Err(out_of_turn(
                format!(
                    "a run can be {verb} once it has ended `complete`, and this one is still live"
                ),
                "Answer its current directive.",
            )),
        }
    }

    /// After the end no later gate looks at the files, so no move that vouches for them is made unseen.
    pub(crate) fn require_look<'a>(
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
    ) -> Result<Proposal, Refusal> {
        self.require_complete("accepted")?;
        if !actor.may_act_as(Role::Coordinator) {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                "only a coordinator or a user can accept",
                "Leave the move to them.",
            ));
        }
        self.check_acceptor(actor)?;
        self.limit_reason(reason.as_deref())?;
        if self.ledger.acceptance().is_some() {
            return Ok(Proposal::stay([]));
        }
        let changes = self.require_look(observed)?;
        let drift = self.ledger.drift_since_verified(changes);
        if !drift.is_empty() {
            return Err(Refusal::new(
                ErrorCode::Stale,
                format!("{} changed after the result was verified", name_some(&drift)),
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
        Ok(Proposal::stay([Event::Decision(Arc::new(decision))]).after_files(changes))
    }

    pub(crate) fn begin_recheck(
        &self,
        reason: Option<String>,
        observed: &Observed,
    ) -> Result<Proposal, Refusal> {
        self.require_complete("rechecked")?;
        self.limit_reason(reason.as_deref())?;
        let (ledger, changes) = (&self.ledger, self.require_look(observed)?);
        let is_under_way = self.recheck == Some(Activity::Check)
            || (self.recheck.is_some()
                && ledger.files.since(ledger.gate.bound, changes).is_empty());
        if is_under_way
            || (self.recheck.is_none() && ledger.drift_since_verified(changes).is_empty())
        {
            return Ok(Proposal::stay([]));
        }
        if ledger
            .whole
            .recheck_refused_at
            .is_some_and(|mark| ledger.files.since(mark, changes).is_empty())
        {
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                "a reviewer has already turned down exactly these files",
                "Mend their findings, which are in the run's log.",
            )
            .with_next_action(NextAction::ReadLog(self.id().clone())));
        }
        Ok(Proposal::stay([Event::Rechecking { reason: reason.map(Into::into) }]))
    }
}
