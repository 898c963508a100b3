//! The pipeline from a command to a change: activity, routing, and the ledger's veto.
//!
//! [`RunState::decide`] is pure, and is the only part that can refuse. What follows it cannot, so a
//! refused command leaves the state untouched, and nothing ever needs a copy of it.

use countersign_contract::{Actor, Refusal, Role};
use countersign_graph::{Exit, Interrupt};

use crate::state::Provenance;
use crate::{Awaited, Change, Command, Event, FilesSeen, Fingerprint, Observed, RunState};

/// Room for the events of most changes.
const USUAL_EVENTS: usize = 8;

/// What a command or an activity concludes: the facts to record, and how the run goes on.
#[derive(Debug)]
pub(crate) struct Conclusion {
    pub facts: Vec<Event>,
    pub next: NextMove,
}

/// Whether the run leaves its node, and why. Routing finds out where that leads.
#[derive(Debug)]
pub(crate) enum NextMove {
    Stay,
    /// It leaves by one of its activity's own exits.
    Exit(Exit),
    /// It leaves by the exit that someone chose by name.
    Chosen(String),
    /// A jump or an amendment cuts the node's work short.
    Interrupt(Interrupt),
}

impl Conclusion {
    pub fn stay(facts: impl Into<Vec<Event>>) -> Self {
        Self { facts: facts.into(), next: NextMove::Stay }
    }

    pub fn exit(facts: impl Into<Vec<Event>>, exit: Exit) -> Self {
        Self { facts: facts.into(), next: NextMove::Exit(exit) }
    }
}

/// A change in the making. Each event is applied as it is emitted, exactly as a replay would apply it.
pub(crate) struct Transition<'a> {
    pub state: &'a mut RunState,
    pub observed: &'a Observed,
    provenance: Provenance,
    reply: Option<Fingerprint>,
    events: Vec<Event>,
    /// The directive that was open before the change.
    awaited_before: Option<Awaited>,
}

impl<'a> Transition<'a> {
    pub fn new(
        state: &'a mut RunState,
        by: Option<Actor>,
        reply: Option<Fingerprint>,
        observed: &'a Observed,
    ) -> Self {
        Self {
            awaited_before: state.awaited(),
            state,
            observed,
            provenance: Provenance { at: observed.now, by },
            reply,
            events: Vec::with_capacity(USUAL_EVENTS),
        }
    }

    pub fn emit(&mut self, event: Event) {
        if self.events.is_empty() {
            self.state.begin(&self.provenance, self.reply);
        }
        self.state.record(&self.provenance, &event);
        self.events.push(event);
    }

    /// Records what was observed of the files, so that the facts which follow are bound to them.
    pub fn record_files(&mut self) {
        for fact in self.observed.files.iter().flat_map(FilesSeen::facts) {
            self.emit(fact);
        }
    }

    /// Carries out `conclusion`, then every move that needs nobody, until the run awaits someone.
    pub fn run(mut self, conclusion: Conclusion) -> Option<Change> {
        self.follow(conclusion, self.provenance.by.as_ref().is_some_and(Actor::is_user));
        // A sound flow passes each node at most once for each step before it awaits someone.
        let mut moves_left =
            (self.state.flow().nodes().len() + 1) * (self.state.ledger.steps.len() + 2);
        let mut awaited = self.state.awaited();
        while let Some(open) = awaited
            && let Some(conclusion) = self.state.move_unprompted(open, self.observed)
        {
            if moves_left == 0 {
                self.veto("it goes round without end");
                awaited = self.state.awaited();
                break;
            }
            moves_left -= 1;
            self.follow(conclusion, false);
            awaited = self.state.awaited();
        }
        self.notify_of_wait(awaited);
        let Self { provenance, reply, events, .. } = self;
        if events.is_empty() {
            return None;
        }
        Some(Change { at: provenance.at, by: provenance.by, reply, events })
    }

    /// Tells the user that the run has begun to wait for them, unless this change notifies them anyway.
    fn notify_of_wait(&mut self, awaited: Option<Awaited>) {
        let begins_to_wait = awaited != self.awaited_before
            && awaited.is_some_and(|awaited| awaited.role == Role::User);
        if begins_to_wait
            && self.state.flow().notifies()
            && !self.events.iter().any(|event| matches!(event, Event::Notice(_)))
        {
            self.emit(Event::Notice("waiting".into()));
        }
    }
}

impl RunState {
    /// Carries out `command`, and returns the change to store. `None` means that there was nothing
    /// to do: the call was a repeat. A refusal leaves the state as it was.
    pub fn transact(
        &mut self,
        command: Command,
        observed: &Observed,
    ) -> Result<Option<Change>, Refusal> {
        let by = command.actor().cloned();
        let reply = match &command {
            Command::Reply(submission) => Some(submission.admitted.fingerprint()),
            _ => None,
        };
        // What these do depends on the observations, even when the command itself concludes nothing.
        let acts_on_observations = matches!(
            command,
            Command::Advance
                | Command::Baselines(_)
                | Command::Cancel { .. }
                | Command::NoteFiles
                | Command::NoteCall
                | Command::NoteChildren
                | Command::Undo { .. }
        );
        // The children were observed before this link, so that list lacks the new one. Drop it.
        let only_the_time = Observed::at(observed.now);
        let observed =
            if matches!(command, Command::Link { .. }) { &only_the_time } else { observed };
        let has_pulled = observed.files.as_ref().is_some_and(|files| files.pulled.is_some());
        let claims_after_a_pull = has_pulled && matches!(command, Command::Claim { .. });
        let mut conclusion = self.decide(command, observed)?;
        if conclusion.facts.is_empty()
            && matches!(conclusion.next, NextMove::Stay)
            && !acts_on_observations
        {
            return Ok(None);
        }
        let news_of_children = self.news_of_children(observed);
        let mut transition = Transition::new(self, by, reply, observed);
        if let Some(call) = observed.call {
            transition.emit(Event::Called(call.into()));
        }
        for fact in news_of_children {
            transition.emit(fact);
        }
        // A pull can open another directive, which must not get the claim that was meant for this one.
        if claims_after_a_pull {
            for fact in std::mem::take(&mut conclusion.facts) {
                transition.emit(fact);
            }
        }
        transition.record_files();
        Ok(transition.run(conclusion))
    }

    fn decide(&self, command: Command, observed: &Observed) -> Result<Conclusion, Refusal> {
        match command {
            Command::Reply(submission) => {
                self.check_still_admitted(&submission.admitted)?;
                self.refuse_author_of_child(submission.admitted.actor(), observed)?;
                self.answer(submission, observed)
            }
            Command::Checked { ticket, runs, changed_during_rerun, judged } => {
                self.report_checks(ticket, runs, &changed_during_rerun, judged, observed)
            }
            Command::Baselines(baselines) => Ok(self.take_baselines(baselines, observed)),
            Command::Advance => Ok(self.advance(observed)),
            Command::NoteFiles => Ok(self.note_files(observed)),
            Command::NoteCap if self.is_capped() => Ok(Conclusion::stay([])),
            Command::NoteCap => Ok(Conclusion::stay([Event::Capped])),
            Command::NoteCall | Command::NoteChildren => Ok(Conclusion::stay([])),
            Command::SettleItem(record) => self.settle_item(*record),
            Command::CollectItems => self.collect_items(observed),
            Command::RenewAllowance { actor, by_descendants } => {
                self.renew_allowance(&actor, by_descendants)
            }
            Command::Adopt { actor, files, reason } => self.adopt(&actor, files, reason),
            Command::Undo { actor, reaches_accepted_work } => {
                self.check_may_undo(&actor, reaches_accepted_work, observed)?;
                Ok(Conclusion::stay([]))
            }
            Command::FinishUndo if self.ledger.unwritten_changes().is_empty() => {
                Ok(Conclusion::stay([]))
            }
            Command::FinishUndo => Ok(Conclusion::stay([Event::Undone])),
            Command::Claim { actor, ticket, holder, time } => {
                self.take_claim(actor.as_ref(), ticket, holder, time, observed)
            }
            Command::Release { actor, ticket, holder } => {
                self.release_claim(actor.as_ref(), ticket, holder.as_ref())
            }
            Command::Jump { actor, reason } => self.jump(&actor, reason),
            Command::Amend { actor, contract, reason } => self.amend(&actor, *contract, &reason),
            Command::Propose { contract, reason, .. } => self.propose(*contract, &reason),
            Command::Repin { actor, config, reason } => self.repin(&actor, *config, &reason),
            Command::SetMode { actor, mode } => self.set_mode(&actor, mode),
            Command::Land { actor, step } => self.take_landing_step(actor.as_ref(), step, observed),
            Command::Link { actor, child } => self.link(actor.as_ref(), child),
            Command::Cancel { reason, .. } => self.cancel(&reason),
            Command::Accept { actor, reason } => self.accept_after_end(&actor, reason, observed),
            Command::Recheck { reason, .. } => self.begin_recheck(reason, observed),
        }
    }
}
