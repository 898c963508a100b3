//! Stopping at a cap, and going on with a fresh allowance.
//!
//! An allowance is worked out from journals alone, so all drivers share it, in whatever process. A run's
//! configured caps cover its descendants too. The default cap is each run's own.

use std::collections::HashSet;

use countersign_contract::{Actor, ErrorCode, NextAction, RunId};
use countersign_machine::{Command, ReachedCap, RunState, Spent};

use crate::family::{children_of, parent_of};
use crate::{Error, Result, Run};

/// What agents may spend.
impl Run {
    /// Gives a fresh allowance wherever a driver has stopped at a cap: to this run, its ancestors and its
    /// descendants. It says whether there was any. Only a user may, and no driver or worker does it by itself.
    pub fn renew_allowance(&self, user: &Actor) -> Result<bool> {
        let mut is_renewed = false;
        for run in [self.lineage()?, self.descendants()?].concat() {
            if run.if_readable(RunState::is_capped)? == Some(true) {
                let by_descendants = run.spent_by_descendants()?;
                run.command(Command::RenewAllowance { actor: user.clone(), by_descendants })?;
                is_renewed = true;
            }
        }
        Ok(is_renewed)
    }

    /// What it and its descendants have spent up to now. A view has only what the run has recorded.
    pub fn spent(&self) -> Result<Spent> {
        let (mut spent, mut unread) =
            self.with_state(|state| (state.spent(), children_of(state)))?;
        // A child whose item is settled spends no more, and a long plan has many of those.
        self.with_state(|state| {
            let ledger = state.ledger();
            let settled: HashSet<_> = ledger.item_records().values().map(|it| &it.run).collect();
            unread.retain(|child| !settled.contains(child));
            for report in settled.into_iter().filter_map(|child| ledger.report_on(child)) {
                spent += report.spent;
            }
        })?;
        for run in self.with_their_descendants(unread)? {
            spent += run.if_readable(RunState::spent)?.unwrap_or_default();
        }
        Ok(spent)
    }

    /// What its children and their descendants have spent.
    pub fn spent_by_descendants(&self) -> Result<Spent> {
        let mut spent = Spent::default();
        for run in self.descendants()? {
            spent += run.if_readable(RunState::spent)?.unwrap_or_default();
        }
        Ok(spent)
    }

    /// Whether a driver has stopped at a cap of this run or of an ancestor.
    pub(crate) fn waits_for_allowance(&self) -> Result<bool> {
        for run in self.lineage()? {
            if run.if_readable(RunState::is_capped)? == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Why no agent may be called for this run, if a cap is reached. That is recorded on the run whose
    /// cap it is, and the user is told once.
    pub(crate) fn stop_at_cap(&self) -> Result<Option<Error>> {
        let (default_cap, has_caps, parent) = self.with_state(|state| {
            (state.reached_default_cap(), state.config().spend.is_set(), parent_of(state))
        })?;
        let mut reached = Vec::new();
        if let Some(cap) = default_cap {
            reached.push((self.clone(), cap));
        }
        if has_caps || parent.is_some() {
            for run in self.lineage()? {
                if let Some(cap) = run.reached_cap()? {
                    reached.push((run, cap));
                }
            }
        }
        let mut last_error = None;
        for (run, cap) in reached {
            let message = format!("the run `{}` has used up its allowance: {cap}", run.id());
            let view = run.command(Command::NoteCap)?;
            if !view.replayed {
                self.engine.notify("cap_reached", Some(&message), &view, &*run.config()?);
            }
            let hint = "Nothing is lost. `[spend]` in countersign.toml sets the caps, and a user can let the run go on with a fresh allowance.";
            let error = Error::new(ErrorCode::LimitExceeded, message, hint);
            last_error =
                Some(error.with_next_action(NextAction::RenewAllowance(self.id().clone())));
        }
        Ok(last_error)
    }

    fn reached_cap(&self) -> Result<Option<ReachedCap>> {
        if self.if_readable(|state| state.config().spend.is_set())? != Some(true) {
            return Ok(None);
        }
        let by_descendants = self.spent_by_descendants()?;
        self.with_state(|state| state.reached_cap(by_descendants))
    }

    /// This run, and then each of its ancestors.
    fn lineage(&self) -> Result<Vec<Self>> {
        let mut lineage = vec![self.unconditional()];
        let mut parent = self.with_state(parent_of)?;
        while let Some(id) = parent
            && lineage.iter().all(|known| *known.id() != id)
        {
            let run = self.engine.handle(&id);
            parent = run.if_readable(parent_of)?.flatten();
            lineage.push(run);
        }
        Ok(lineage)
    }

    fn descendants(&self) -> Result<Vec<Self>> {
        self.with_their_descendants(self.with_state(children_of)?)
    }

    fn with_their_descendants(&self, mut waiting: Vec<RunId>) -> Result<Vec<Self>> {
        let mut seen = HashSet::from([self.id().clone()]);
        let mut found = Vec::new();
        while let Some(id) = waiting.pop() {
            let run = self.engine.handle(&id);
            if seen.insert(id) {
                waiting.extend(run.if_readable(children_of)?.unwrap_or_default());
                found.push(run);
            }
        }
        Ok(found)
    }

    /// Reads a relative. One that was pruned or is damaged must not hold up the others.
    fn if_readable<T>(&self, read: impl FnOnce(&RunState) -> T) -> Result<Option<T>> {
        match self.with_state(read) {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.code() == ErrorCode::Io => Err(error),
            Err(_) => Ok(None),
        }
    }
}
