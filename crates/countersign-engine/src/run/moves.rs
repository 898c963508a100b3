//! The moves that answer no directive.

use std::time::Duration;

use countersign_contract::{Actor, ContractDraft, Mode};
use countersign_graph::Activity;
use countersign_machine::{
    ChangeSource, Claim, Command, Config, Observed, Reply, RunState, Ticket,
};
use countersign_text::View;

use super::claim::process_of;
use crate::commit::Intent;
use crate::family::refuse_with;
use crate::files::{Attribution, Need, Neighbours};
use crate::start::check_commands_can_run;
use crate::{Result, Run};

/// Moves that answer no directive.
impl Run {
    /// Leaves execution for replanning. The new plan meets every gate. An agent's jump counts as a replan.
    pub fn jump(&self, actor: &Actor, reason: &str) -> Result<View> {
        let view =
            self.command(Command::Jump { actor: actor.clone(), reason: reason.to_owned() })?;
        Ok(self.then_settle(view))
    }

    /// Changes the fields of the contract that `changes` gives. The plan is kept if it still meets
    /// the contract, and otherwise a planner is asked. Only a user may.
    pub fn amend(&self, user: &Actor, changes: ContractDraft, reason: &str) -> Result<View> {
        self.check_amendment(&changes)?;
        let view = self.command_on_files(
            Command::Amend {
                actor: user.clone(),
                contract: Box::new(changes),
                reason: reason.to_owned(),
            },
            Need::Required,
        )?;
        Ok(self.then_settle(view))
    }

    /// Records an amendment for the user to consider. It changes nothing else.
    pub fn propose(&self, actor: &Actor, changes: ContractDraft, reason: &str) -> Result<View> {
        self.check_amendment(&changes)?;
        self.command(Command::Propose {
            actor: actor.clone(),
            contract: Box::new(changes),
            reason: reason.to_owned(),
        })
    }

    /// Refuses an amendment whose dependencies are wrong, which the machine cannot know.
    fn check_amendment(&self, changes: &ContractDraft) -> Result<()> {
        let dependencies = changes.depends_on.as_deref().unwrap_or_default();
        let problems =
            self.engine.check_dependencies(Some(self.id()), dependencies, "depends_on")?;
        if problems.is_empty() {
            return Ok(());
        }
        let other_faults =
            self.with_state(|state| state.settle_amendment(changes.clone()).err())?;
        Err(refuse_with(problems, other_faults.map(Into::into), "the amended contract"))
    }

    /// Replaces the pinned checks, agents, budgets and limits with `config`. What it changes in the mode,
    /// the checks, the protection and the authority applies to the run too. Only a user may, and the delivery lists it.
    pub fn repin(&self, user: &Actor, config: &Config, reason: &str) -> Result<View> {
        self.engine.check_config(config)?;
        let folder = self.with_state(|state| state.pins().work_folder.clone())?;
        check_commands_can_run(config, folder.is_some())?;
        let (secrets, given) = (self.engine.secrets(), config);
        let (config, real_commands) = secrets.pin(config.clone().into(), &[], None);
        let repin = Command::Repin {
            actor: user.clone(),
            config: Box::new(Config::clone(&config)),
            reason: reason.to_owned(),
        };
        // The configuration's file is noted as it now is, since that is what the user agrees to.
        let view = self.command_on_files(repin, Need::IfPresent)?;
        secrets.keep(self.id(), &real_commands, Some(self.id()), folder.as_deref());
        self.tell_open_items(|child| child.repin(user, given, reason))?;
        Ok(self.then_settle(view))
    }

    /// Changes the mode. Only a user may.
    pub fn set_mode(&self, user: &Actor, mode: Mode) -> Result<View> {
        let view = self.command(Command::SetMode { actor: user.clone(), mode })?;
        self.tell_open_items(|child| child.set_mode(user, mode))?;
        Ok(self.then_settle(view))
    }

    /// Cancels the run and its children. The intent is saved first, and repeating the call finishes what a crash left.
    pub fn cancel(&self, actor: &Actor, reason: &str) -> Result<View> {
        self.update_worktree_quietly();
        let cancel = Command::Cancel { actor: actor.clone(), reason: reason.to_owned() };
        let view = self.command_on_files(cancel.clone(), Need::IfPresent);
        // The files are noted for a later undo. That they cannot be read is no reason to go on.
        let view = view.or_else(|_| self.command(cancel))?;
        if view.result.is_some() { Ok(view) } else { self.unconditional().advance() }
    }

    /// Accepts the verified result for handoff, at the flow's `accept` node or after a `complete` end.
    /// It takes someone who is not an author, and evidence that is fresh.
    pub fn accept(&self, coordinator: &Actor, reason: Option<&str>) -> Result<View> {
        let reason = reason.map(str::to_owned);
        match self.view()?.directive {
            Some(directive) if directive.activity == Activity::Accept => {
                let choice = "accept".to_owned();
                let reply = Reply::Decision { choice, reason, condition: None, about: None };
                self.submit(coordinator, &directive.ticket, reply)
            }
            _ => self.command_on_files(
                Command::Accept { actor: coordinator.clone(), reason },
                Need::Required,
            ),
        }
    }

    /// Renews the evidence of a `complete` run after a rebase, merge or formatter. It reruns the stale
    /// checks and, if files that the run changed now differ, leaves a directive for one review.
    /// [`verify`](Self::verify) then says whether the evidence holds.
    pub fn recheck(&self, actor: &Actor, reason: Option<&str>) -> Result<View> {
        let reason = reason.map(str::to_owned);
        let view = self
            .command_on_files(Command::Recheck { actor: actor.clone(), reason }, Need::Required)?;
        Ok(self.then_settle(view))
    }

    /// Holds the directive for `time`, renews the hold, or takes over one that has expired. A takeover
    /// retires the ticket, so answer with the one in the returned view. Claiming work makes `actor` an author.
    pub fn claim(&self, actor: &Actor, ticket: &Ticket, time: Duration) -> Result<View> {
        let claim = Command::Claim {
            actor: Some(actor.clone()),
            ticket: *ticket,
            holder: None,
            time: time.into(),
        };
        if self.with_state(RunState::reply_needs_files)? {
            self.bring_files_here()?;
        }
        let neighbours = Neighbours::of(self)?;
        self.commit(|loaded| {
            let state = &loaded.state;
            if state.claim().is_some() || !state.awaits_an_author() {
                return Ok(Intent::apply(claim.clone(), self.observe(state)));
            }
            // What changed before anyone held the directive is not the claimant's doing.
            let attribution = Attribution::new(ChangeSource::Unknown, &neighbours);
            self.intent_on_files(loaded, claim.clone(), Need::IfPresent, &attribution)
        })
    }

    /// Lets go of a claim without an answer. The directive is then marked as interrupted.
    pub fn release(&self, actor: &Actor, ticket: &Ticket) -> Result<View> {
        let release =
            Command::Release { actor: Some(actor.clone()), ticket: *ticket, holder: None };
        self.command_on_files(release, Need::IfPresent)
    }

    /// What every command is told: the time, and what has become of the claim's holder.
    pub(crate) fn observe(&self, state: &RunState) -> Observed {
        let mut observed = Observed::at(self.engine.parts().clock.now());
        if let Some(Claim { holder: Some(holder), until, .. }) = state.claim() {
            let processes = &self.engine.host().processes;
            observed.holder_gone = processes.is_gone(process_of(holder));
            observed.holder_at_work = *until <= observed.now && processes.is_locked(holder);
        }
        observed
    }

    pub(crate) fn command(&self, command: Command) -> Result<View> {
        self.commit(|loaded| Ok(Intent::apply(command.clone(), self.observe(&loaded.state))))
    }

    /// Like [`command`](Self::command), for one that is also told of the files.
    pub(crate) fn command_on_files(&self, command: Command, need: Need) -> Result<View> {
        if need == Need::Required {
            self.bring_files_here()?;
        }
        let neighbours = Neighbours::of(self)?;
        self.commit(|loaded| {
            let attribution = Attribution::by_onlooker(&loaded.state, &neighbours);
            self.intent_on_files(loaded, command.clone(), need, &attribution)
        })
    }

    /// Records the changes that were made while nobody held the directive, so that whoever claims it
    /// next is not taken to have made them. If they would void a review, the run moves on.
    pub(crate) fn note_files_before_claim(&self) -> Result<()> {
        if self.pins_and_start()?.0.work_folder.is_none() {
            return Ok(());
        }
        let (run, neighbours) = (self.unconditional(), Neighbours::of(self)?);
        run.commit(|loaded| {
            let state = &loaded.state;
            if state.awaited().is_none() || state.live_claim(&run.observe(state)).is_some() {
                return Ok(Intent::AlreadyDone);
            }
            // The holder of a claim that lapsed may have changed files before dying.
            let attribution = match state.claim() {
                Some(_) => Attribution::by_onlooker(state, &neighbours),
                None => Attribution::new(ChangeSource::Unknown, &neighbours),
            };
            run.intent_on_files(loaded, Command::NoteFiles, Need::IfPresent, &attribution)
        })?;
        Ok(())
    }
}
