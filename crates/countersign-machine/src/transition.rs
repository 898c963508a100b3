//! The pipeline from a command to a change: activity, routing, and the ledger's veto.
//!
//! [`RunState::decide`] is pure, and is the only part that can refuse. What follows it cannot, so a
//! refused command leaves the state untouched, and nothing ever needs a copy of it.

use std::borrow::Cow;

use countersign_contract::{Actor, Refusal};
use countersign_graph::{Exit, Interrupt};

use crate::state::Stamp;
use crate::{Change, Command, Event, Fingerprint, Observed, RunState};

/// What a command or a node comes to: facts, and the way out.
#[derive(Debug)]
pub(crate) struct Proposal {
    pub facts: Vec<Event>,
    pub way: Way,
}

#[derive(Debug)]
pub(crate) enum Way {
    Stay,
    Exit(Cow<'static, str>),
    Interrupt(Interrupt),
}

impl Proposal {
    pub fn stay(facts: impl Into<Vec<Event>>) -> Self {
        Self { facts: facts.into(), way: Way::Stay }
    }

    pub fn exit(facts: impl Into<Vec<Event>>, exit: Exit) -> Self {
        Self { facts: facts.into(), way: Way::Exit(exit.as_str().into()) }
    }

    /// Puts the observed changes to the files in front, so that the facts are bound to them.
    pub fn after_files(mut self, changes: &[crate::FileChange]) -> Self {
        if !changes.is_empty() {
            self.facts.insert(0, Event::Files(changes.into()));
        }
        self
    }
}

/// A change in the making. Each event is applied as it is emitted, exactly as a replay would apply it.
pub(crate) struct Transition<'a> {
    pub state: &'a mut RunState,
    pub observed: &'a Observed,
    stamp: Stamp,
    reply: Option<Fingerprint>,
    events: Vec<Event>,
    /// Whether the observed changes to the files are in the ledger by now.
    files_recorded: bool,
}

impl<'a> Transition<'a> {
    pub fn new(
        state: &'a mut RunState,
        by: Option<Actor>,
        reply: Option<Fingerprint>,
        observed: &'a Observed,
    ) -> Self {
        Self {
            state,
            observed,
            stamp: Stamp { at: observed.now, by },
            reply,
            events: Vec::new(),
            files_recorded: false,
        }
    }

    pub fn emit(&mut self, event: Event) {
        if self.events.is_empty() {
            self.events.reserve(8);
            self.state.begin(&self.stamp, self.reply);
        }
        self.files_recorded |= matches!(event, Event::Files(_));
        self.state.record(&self.stamp, &event);
        self.events.push(event);
    }

    /// The observed changes that no event has recorded yet.
    pub fn unrecorded(&self) -> &'a [crate::FileChange] {
        if self.files_recorded { &[] } else { self.observed.file_changes() }
    }

    /// Carries out `proposal`, then every move that needs nobody, until the run awaits someone.
    pub fn run(mut self, proposal: Proposal) -> Option<Change> {
        self.follow(proposal, self.stamp.by.as_ref().is_some_and(Actor::is_user));
        // A sound flow passes each node at most once for each step before it awaits someone.
        let mut moves_left =
            (self.state.flow().nodes().len() + 1) * (self.state.ledger.steps.len() + 2);
        while let Some(proposal) = self.state.move_unprompted(self.observed, self.unrecorded()) {
            match moves_left.checked_sub(1) {
                Some(left) => moves_left = left,
                None => {
                    self.veto("it goes round without end");
                    break;
                }
            }
            self.follow(proposal, false);
        }
        let Self { stamp, reply, events, .. } = self;
        (!events.is_empty()).then_some(Change { at: stamp.at, by: stamp.by, reply, events })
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
        let (by, reply) = match &command {
            Command::Reply(submission) => {
                (Some(submission.admitted.actor().clone()), Some(submission.admitted.fingerprint()))
            }
            Command::Checked { .. } | Command::Advance => (None, None),
            Command::Claim { actor, .. }
            | Command::Release { actor, .. }
            | Command::Link { actor, .. } => (actor.clone(), None),
            Command::Jump { actor, .. }
            | Command::Amend { actor, .. }
            | Command::Propose { actor, .. }
            | Command::Repin { actor, .. }
            | Command::SetMode { actor, .. }
            | Command::Cancel { actor, .. }
            | Command::Accept { actor, .. }
            | Command::Recheck { actor, .. } => (Some(actor.clone()), None),
        };
        let advances = matches!(command, Command::Advance | Command::Cancel { .. });
        // A look at the children that was taken before this link knows nothing of the new one.
        let unseen = matches!(command, Command::Link { .. }).then(|| Observed::at(observed.now));
        let observed = unseen.as_ref().unwrap_or(observed);
        let proposal = self.decide(command, observed)?;
        if proposal.facts.is_empty() && matches!(proposal.way, Way::Stay) && !advances {
            return Ok(None);
        }
        Ok(Transition::new(self, by, reply, observed).run(proposal))
    }

    fn decide(&self, command: Command, observed: &Observed) -> Result<Proposal, Refusal> {
        match command {
            Command::Reply(submission) => {
                self.check_still_admitted(&submission.admitted)?;
                self.answer(submission, observed)
            }
            Command::Checked { ticket, runs, restless } => {
                self.report_checks(ticket, runs, &restless, observed)
            }
            Command::Advance => Ok(self.advance(observed)),
            Command::Claim { actor, ticket, holder, time } => {
                self.take_claim(actor.as_ref(), ticket, holder, time, observed)
            }
            Command::Release { actor, ticket, holder } => {
                self.release_claim(actor.as_ref(), ticket, holder.as_ref())
            }
            Command::Jump { actor, reason } => self.jump(&actor, reason),
            Command::Amend { actor, contract, reason } => {
                self.amend(&actor, *contract, &reason, observed)
            }
            Command::Propose { contract, reason, .. } => self.propose(*contract, &reason),
            Command::Repin { actor, config, reason } => self.repin(&actor, *config, &reason),
            Command::SetMode { actor, mode } => self.set_mode(&actor, mode),
            Command::Link { actor, child } => self.link(actor.as_ref(), child),
            Command::Cancel { reason, .. } => self.cancel(&reason),
            Command::Accept { actor, reason } => self.accept_after_end(&actor, reason, observed),
            Command::Recheck { reason, .. } => self.begin_recheck(reason, observed),
        }
    }
}
