//! Claims: holding a directive for a time, so that its work is not done twice at once.

use countersign_contract::{Actor, ActorName, ErrorCode, NextAction, Period, Refusal, Role};
use countersign_graph::{Activity, Exit};

use crate::transition::Conclusion;
use crate::{Claim, Event, Observed, RunState, Ticket};

impl Claim {
    pub(crate) fn refusal(&self) -> Refusal {
        let Self { by, holder, until } = self;
        let longer =
            if holder.is_some() { ", or for as long as its process works on it" } else { "" };
        Refusal::new(
            ErrorCode::Claimed,
            format!("`{by}` is working on this directive, and holds it until {until}{longer}"),
            "Wait for their answer. If they have died, it can be taken over once the claim has expired.",
        )
    }

    /// Whether the engine holds it, for checks of its own.
    #[doc(hidden)]
    pub fn is_the_engines(&self) -> bool {
        self.by == name_of(None)
    }

    fn is_of(&self, actor: Option<&Actor>, holder: Option<&String>) -> bool {
        self.by == name_of(actor) && self.holder.as_ref() == holder
    }
}

fn name_of(actor: Option<&Actor>) -> ActorName {
    actor.map_or_else(|| Role::Engine.as_str().into(), |actor| actor.name().clone())
}

impl RunState {
    /// The claim on the open directive, unless its process has died, or it has expired and nothing
    /// shows that its holder is still at work.
    pub fn live_claim(&self, observed: &Observed) -> Option<&Claim> {
        let claim = self.claim.as_ref()?;
        let has_lapsed = claim.until <= observed.now && !observed.holder_at_work;
        if has_lapsed || observed.holder_gone { None } else { Some(claim) }
    }

    pub(crate) fn take_claim(
        &self,
        actor: Option<&Actor>,
        ticket: Ticket,
        holder: Option<String>,
        time: Period,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
        let awaited = self.awaited_for(ticket)?;
        match actor {
            Some(actor) => self.check_role(actor, awaited)?,
            None if awaited.activity == Activity::Check => {}
            None => {
                return Err(Refusal::new(
                    ErrorCode::OutOfTurn,
                    "the engine has no checks to run",
                    "Read the run again.",
                ));
            }
        }
        self.check_deadline(observed)?;
        let mut facts = Vec::new();
        match (&self.claim, self.live_claim(observed)) {
            (None, _) => {}
            (Some(claim), _) if claim.is_of(actor, holder.as_ref()) => {}
            (_, Some(live)) => return Err(live.refusal()),
            _ if self.node().handles(Exit::Lost) => {
                return Err(Refusal::new(
                    ErrorCode::OutOfTurn,
                    "a detached job cannot be taken over",
                    "Have the engine record it as lost.",
                )
                .with_next_action(NextAction::Advance(self.id().clone())));
            }
            _ => facts.push(Event::TakenOver),
        }
        let claim = Claim { by: name_of(actor), holder, until: observed.now.after(time) };
        if self.claim.as_ref() != Some(&claim) {
            facts.push(Event::Claimed(claim.into()));
        }
        Ok(Conclusion::stay(facts))
    }

    pub(crate) fn release_claim(
        &self,
        actor: Option<&Actor>,
        ticket: Ticket,
        holder: Option<&String>,
    ) -> Result<Conclusion, Refusal> {
        self.awaited_for(ticket)?;
        match &self.claim {
            Some(_) if self.node().handles(Exit::Lost) => Err(Refusal::new(
                ErrorCode::OutOfTurn,
                "a detached job cannot let go of its run",
                "Report the job's end, or cancel the run.",
            )),
            Some(claim) if claim.is_of(actor, holder) => Ok(Conclusion::stay([Event::Released])),
            Some(claim) => Err(claim.refusal()),
            None => Ok(Conclusion::stay([])),
        }
    }
}
