//! Who may answer the open directive: the ticket, the role, independence and the claim.

use countersign_contract::{
    Actor, ErrorCode, Independence, NextAction, Refusal, Revision, Risk, Role,
};
use countersign_graph::{Activity, Exit, Subject};

use crate::{Awaited, Fingerprint, Observed, ReplyForm, RunState, Ticket, Waiting};

/// What becomes of a reply that [`RunState::admit`] does not refuse.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admission {
    /// The same actor already gave the same reply to this ticket. Nothing more happens.
    Replay,
    /// It answers the open directive.
    Open(Admitted),
}

/// Proof that an actor may answer the open directive. Only [`RunState::admit`] makes one, and it
/// holds only until the run changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admitted {
    actor: Actor,
    fingerprint: Fingerprint,
    form: ReplyForm,
    awaited: Awaited,
    revision: Revision,
}

impl Admitted {
    /// The form that the reply must have.
    pub fn form(&self) -> ReplyForm {
        self.form
    }

    /// The directive that it answers.
    pub(crate) fn awaited(&self) -> Awaited {
        self.awaited
    }

    pub(crate) fn actor(&self) -> &Actor {
        &self.actor
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl RunState {
    /// Decides whether `actor` may answer the directive at all, before the reply's content is read.
    pub fn admit(
        &self,
        actor: &Actor,
        ticket: Ticket,
        fingerprint: Fingerprint,
        observed: &Observed,
    ) -> Result<Admission, Refusal> {
        if ticket != self.ticket && self.receipt(ticket) == Some(fingerprint) {
            return Ok(Admission::Replay);
        }
        let awaited = self.awaited_for(ticket)?;
        // A controller can pass on the user's answer at its own checkpoint.
        let relays = awaited.waiting == Some(Waiting::Checkpoint) && !actor.is_user();
        let answered = if relays {
            Awaited { activity: Activity::Control, role: Role::Executor, ..awaited }
        } else {
            awaited
        };
        self.check_role(actor, answered)?;
        self.check_deadline(observed)?;
        self.check_claim(actor, observed)?;
        let form = answered.form().ok_or_else(|| self.engine_turn_refusal())?;
        let revision = self.revision();
        Ok(Admission::Open(Admitted { actor: actor.clone(), fingerprint, form, awaited, revision }))
    }

    /// Refuses an admission that was granted before the run's latest change.
    pub(crate) fn check_still_admitted(&self, admitted: &Admitted) -> Result<(), Refusal> {
        if admitted.revision == self.revision() {
            return Ok(());
        }
        let message = format!(
            "the reply was admitted at revision {}, and the run is at revision {}",
            admitted.revision,
            self.revision()
        );
        Err(Refusal::new(ErrorCode::RevisionConflict, message, "Submit the reply again."))
    }

    /// The fingerprint of the reply that answered `ticket`, if one did.
    fn receipt(&self, ticket: Ticket) -> Option<Fingerprint> {
        if ticket.salt != self.ticket.salt {
            return None;
        }
        let index =
            self.receipts.binary_search_by_key(&ticket.issued, |(issued, _)| *issued).ok()?;
        let (_, fingerprint) = self.receipts[index];
        Some(fingerprint)
    }

    /// The open directive, if `ticket` is its ticket.
    pub(crate) fn awaited_for(&self, ticket: Ticket) -> Result<Awaited, Refusal> {
        let fault = match self.awaited() {
            Some(awaited) if ticket == self.ticket => return Ok(awaited),
            _ if self.receipt(ticket).is_some() => {
                "was already answered, with another reply or by someone else"
            }
            None | Some(Awaited { waiting: Some(Waiting::Cancel), .. }) => {
                return Err(self.ended_refusal());
            }
            _ if ticket.salt != self.ticket.salt || ticket.issued > self.revision => {
                "does not belong to this run"
            }
            _ => "was retired: the directive was taken over, or the run has moved on",
        };
        let message = format!("the ticket `{ticket}` {fault}");
        let hint = "Read the run's current directive, and answer that.";
        Err(Refusal::new(ErrorCode::TicketConflict, message, hint)
            .with_next_action(NextAction::ReadDirective(Some(self.id().clone()))))
    }

    /// The refusal of new work on a run that has ended or is being cancelled.
    pub(crate) fn ended_refusal(&self) -> Refusal {
        let refuse = |state: &str, hint: &str| {
            Refusal::new(ErrorCode::Ended, format!("the run `{}` {state}", self.id()), hint)
        };
        match &self.ending {
            Some(ending) if ending.is_complete() => {
                refuse("has ended `complete`", "Start a new run for more work.")
            }
            Some(ending) => refuse(
                &format!("has ended `{}`", ending.outcome),
                "A user can continue it in a new run.",
            )
            .with_next_action(NextAction::Continue(self.id().clone())),
            None => refuse("is being cancelled", "Repeat the cancel to finish it."),
        }
    }

    /// Refuses an actor who lacks the directive's role, or the independence that it needs.
    pub(crate) fn check_role(&self, actor: &Actor, awaited: Awaited) -> Result<(), Refusal> {
        let name = actor.name();
        match awaited.role {
            Role::Engine if awaited.waiting == Some(Waiting::Cancel) => {
                return Err(self.ended_refusal());
            }
            Role::Engine => return Err(self.engine_turn_refusal()),
            role if actor.may_act_as(role) => {}
            Role::Reviewer
                if actor.may_act_as(Role::Coordinator) && self.coordinator_may_verify() => {}
            Role::User => {
                let hint = "Stop, and ask the user to answer it.";
                return Err(Refusal::new(
                    ErrorCode::WrongRole,
                    format!("this is the user's to decide, and `{name}` is an agent"),
                    hint,
                )
                .with_next_action(NextAction::ReadDirective(Some(self.id().clone()))));
            }
            role => {
                let hint = format!("Pass the directive on to an agent that has the role `{role}`.");
                return Err(Refusal::new(
                    ErrorCode::WrongRole,
                    format!("this directive is for the {role}, which `{name}` is not"),
                    hint,
                ));
            }
        }
        // A user who stands in for an agent at these sets the terms, or lifts a budget.
        let gives_more_to_a_user = matches!(awaited.activity, Activity::Intake | Activity::Decide);
        if awaited.role == Role::User || gives_more_to_a_user {
            self.refuse_author_as_user(actor, "answer")?;
        }
        if matches!(awaited.role, Role::Executor | Role::Planner) {
            self.check_has_not_seen_exam(actor)?;
        }
        match awaited.activity {
            _ if awaited.waiting == Some(Waiting::Exam) => self.check_examiner(actor),
            Activity::Review => {
                self.check_reviewer(actor, awaited.subject.unwrap_or(Subject::Final))
            }
            Activity::Ask if awaited.role == Role::Reviewer => {
                self.check_not_author(actor, Subject::Final, "review")
            }
            Activity::Accept => self.check_acceptor(actor),
            Activity::Control => self.check_controller(actor),
            Activity::Execute if self.node().handles(Exit::Lost) => self.check_controller(actor),
            _ => Ok(()),
        }
    }

    /// Whether the coordinator may stand in for a reviewer: at low risk, with checks that a review comes after.
    pub fn coordinator_may_verify(&self) -> bool {
        self.ledger
            .contract()
            .is_some_and(|contract| contract.risk() == Risk::Low && !contract.checks().is_empty())
    }

    fn is_critical(&self) -> bool {
        self.ledger.contract().is_some_and(|contract| contract.risk() == Risk::Critical)
    }

    /// Whether a verdict from an agent that merely names itself is refused.
    pub fn needs_known_reviewer(&self) -> bool {
        self.is_critical() || self.config.agents.reviewer.is_some()
    }

    fn check_not_author(&self, actor: &Actor, subject: Subject, verb: &str) -> Result<(), Refusal> {
        if !self.ledger.authors(subject, self.shape()).contains(actor.name()) {
            return Ok(());
        }
        let message = format!("`{}` is an author of this work, and cannot {verb} it", actor.name());
        let hint = "Pass it on to a fresh agent or a person who took no part in it. They read the directive and answer under their own name.";
        Err(Refusal::new(ErrorCode::SelfReview, message, hint)
            .with_next_action(NextAction::ReadDirective(Some(self.id().clone()))))
    }

    fn check_reviewer(&self, actor: &Actor, subject: Subject) -> Result<(), Refusal> {
        self.check_not_author(actor, subject, "review")?;
        if actor.independence() > Independence::Declared || !self.needs_known_reviewer() {
            return Ok(());
        }
        if actor.is_user() {
            return self.refuse_author_as_user(actor, "review");
        }
        let because = if self.is_critical() {
            "the risk is critical"
        } else {
            "this run has a configured reviewer"
        };
        Err(Refusal::new(
            ErrorCode::WrongRole,
            format!("{because}, so an agent that merely names itself cannot review"),
            "Have the engine launch the reviewer, or have a user review it.",
        )
        .with_next_action(NextAction::Resume(self.id().clone(), Some(Role::Reviewer))))
    }

    pub(crate) fn check_acceptor(&self, actor: &Actor) -> Result<(), Refusal> {
        self.check_not_author(actor, Subject::Final, "accept")?;
        let reviewer = self.ledger.last_review().and_then(|review| review.by.as_ref());
        let reviewers = [reviewer.map(Actor::name), self.ledger.result.rechecked_by.as_ref()];
        if self.is_critical() && reviewers.contains(&Some(actor.name())) {
            let message = format!(
                "`{}` reviewed this work, and at critical risk cannot also accept it",
                actor.name()
            );
            return Err(Refusal::new(
                ErrorCode::SelfReview,
                message,
                "Have another coordinator or a user accept it.",
            ));
        }
        Ok(())
    }

    pub(crate) fn check_controller(&self, actor: &Actor) -> Result<(), Refusal> {
        match &self.controller {
            Some(controller) if controller != actor.name() && !actor.is_user() => {
                Err(Refusal::new(
                    ErrorCode::WrongRole,
                    format!("this run belongs to `{controller}`, not to `{}`", actor.name()),
                    "Leave the move to them, or start a run of your own.",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a move after the deadline, even if the engine has not recorded the time-out yet.
    pub(crate) fn check_deadline(&self, observed: &Observed) -> Result<(), Refusal> {
        let Some(deadline) = self.missed_deadline(observed.now) else {
            return Ok(());
        };
        Err(Refusal::new(
            ErrorCode::OutOfTurn,
            format!("the time for this directive ran out at {deadline}"),
            "Have the engine record that and go on.",
        )
        .with_next_action(NextAction::Advance(self.id().clone())))
    }

    fn check_claim(&self, actor: &Actor, observed: &Observed) -> Result<(), Refusal> {
        match self.live_claim(observed) {
            Some(claim) if claim.by != *actor.name() => Err(claim.refusal()),
            _ => Ok(()),
        }
    }

    fn engine_turn_refusal(&self) -> Refusal {
        let message = "the next move is the engine's own, and takes no reply";
        Refusal::new(ErrorCode::WrongRole, message, "Have the engine make it.")
            .with_next_action(NextAction::Advance(self.id().clone()))
    }
}
