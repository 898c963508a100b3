//! The driver's decisions. The blocking and the async loop only carry them out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_contract::{Actor, ErrorCode, NextAction, Risk, Role};
use countersign_graph::Activity;
use countersign_machine::{AgentSpec, Config, RunState};
use countersign_text::{Directive, View};

use super::roster::{Roster, is_driven};
use super::{AgentError, Response, Turn, command};
use crate::hold::Hold;
use crate::{Error, Result, Run};

/// How often a refused reply goes back to its agent.
const MOST_REFUSALS: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// How often a driver looks whether someone else's claim is over.
const WATCH: Duration = Duration::from_millis(100);

/// Where driving stopped.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stop {
    /// Why.
    pub reason: StopReason,
    /// The run as it stands.
    pub view: View,
}

impl Stop {
    /// Whether the run has ended `complete`.
    pub fn is_complete(&self) -> bool {
        self.view.is_complete()
    }
}

/// Why driving stopped. In every case but the first, the run can be driven again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum StopReason {
    /// The run has ended. Its view has the result.
    Ended,
    /// The next move is someone else's: a user's, a controller's, another run's, or a role's that this driver leaves alone.
    Waiting,
    /// Someone else holds the directive, and this driver was told not to wait.
    Claimed,
    /// The stop signal was given.
    Interrupted,
    /// An agent kept failing, or kept giving replies that were refused.
    GaveUp(Error),
}

/// Something that a driver does, for a program that shows progress.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum DriveEvent {
    /// An agent is being called.
    Calling {
        /// The agent, by its own role.
        agent: Role,
        /// What it is asked.
        directive: Directive,
    },
    /// An agent's reply was refused.
    Refused {
        /// The agent, by its own role.
        agent: Role,
        /// Why.
        error: Error,
    },
    /// An agent gave no answer, and will be called again.
    Retrying {
        /// The agent, by its own role.
        agent: Role,
        /// What went wrong.
        error: AgentError,
        /// When it is called again.
        after: Duration,
    },
}

#[expect(clippy::large_enum_variant, reason = "one value lives at a time")]
pub(super) enum Next {
    Stop(Stop),
    Pause(Duration),
    Call(Box<Call>),
}

/// A claimed directive on its way to an agent.
pub(super) struct Call {
    pub seat: Role,
    pub turn: Turn,
    actor: Actor,
    config: Arc<Config>,
    hold: Hold,
    refusals: u32,
}

impl Call {
    fn command(&self) -> Option<&AgentSpec> {
        self.config.agents.iter().find(|(role, _)| *role == self.seat).map(|(_, spec)| spec)
    }
}

pub(super) struct Driver {
    pub run: Run,
    roster: Roster,
    /// Since when calls have failed, and the next back-off.
    failing: Option<(Instant, Duration)>,
    pub events: Vec<DriveEvent>,
}

/// The risk that decides who may stand in for whom. Low risk allows nothing if the contract has no checks.
fn risk_of(state: &RunState) -> Risk {
    let risk = state.ledger().contract().map(|contract| contract.risk()).unwrap_or_default();
    if state.coordinator_may_verify() { risk } else { risk.max(Risk::Normal) }
}

impl Driver {
    pub fn new(run: &Run, roster: Roster) -> Result<Self> {
        run.peek(|state| {
            if state.ending().is_some() {
                Ok(())
            } else {
                roster.check(state.flow(), risk_of(state), state.config())
            }
        })??;
        // The driver runs the checks itself, after it has let go of the agent's claim.
        Ok(Self {
            run: run.unconditional().deferring_checks(),
            roster,
            failing: None,
            events: Vec::new(),
        })
    }

    fn stop(&self, reason: StopReason) -> Result<Next> {
        Ok(Next::Stop(Stop { reason, view: self.run.view()? }))
    }

    fn wait_for_holder(&self) -> Result<Next> {
        if self.roster.leaves_claimed {
            self.stop(StopReason::Claimed)
        } else {
            Ok(Next::Pause(WATCH))
        }
    }

    /// Does the engine's own work, and claims the next directive if it is one for this driver.
    pub fn next(&mut self) -> Result<Next> {
        self.run.settle()?;
        let (view, risk, config, driven) = self.run.peek(|state| {
            (
                self.run.view_of(state),
                risk_of(state),
                state.config().clone(),
                is_driven(state.node()),
            )
        })?;
        let directive = match &view.directive {
            None => {
                // The process that ended the run may have been killed before it wrote the delivery.
                self.run.change(|_| Ok(None))?;
                return Ok(Next::Stop(Stop { reason: StopReason::Ended, view }));
            }
            Some(_) if self.run.stop.is_stopped() => {
                return Ok(Next::Stop(Stop { reason: StopReason::Interrupted, view }));
            }
            Some(directive) if directive.activity == Activity::Check => {
                return self.wait_for_holder();
            }
            Some(directive) if driven && self.roster.answers(directive.role) => directive,
            Some(_) => return Ok(Next::Stop(Stop { reason: StopReason::Waiting, view })),
        };
        let seat = self.roster.seat_for(directive.role, directive.activity, risk, &config)?;
        let mut actor = Actor::agent(seat.as_str()).launched();
        if (directive.role, seat) == (Role::Reviewer, Role::Coordinator) {
            actor = actor.with_roles([Role::Coordinator]);
        }
        match self.run.hold(Some(&actor), directive.ticket) {
            Ok((hold, view)) => {
                let directive = view.directive.clone().unwrap_or_else(|| directive.clone());
                let turn = Turn { directive, view, refusal: None, stop: hold.stop.clone() };
                Ok(self.call(Box::new(Call { seat, turn, actor, config, hold, refusals: 0 })))
            }
            Err(error) if error.code() == ErrorCode::Claimed => self.wait_for_holder(),
            Err(error) if has_moved_on(&error) => Ok(Next::Pause(Duration::ZERO)),
            Err(error) => Err(error),
        }
    }

    fn call(&mut self, call: Box<Call>) -> Next {
        tracing::info!(run = %self.run.id(), agent = %call.seat, activity = %call.turn.activity, "calling an agent");
        self.events
            .push(DriveEvent::Calling { agent: call.seat, directive: call.turn.directive.clone() });
        Next::Call(call)
    }

    /// Launches the pinned command for a seat that no code fills.
    pub fn launch(&self, call: &Call) -> Result<Response, AgentError> {
        let spec = call.command().ok_or_else(|| AgentError::fatal("it has no command"))?;
        command::launch(&self.run, spec, &call.config, &call.turn)
    }

    /// Submits what the agent gave, and says what comes next.
    pub fn report(
        &mut self,
        mut call: Box<Call>,
        response: Result<Response, AgentError>,
    ) -> Result<Next> {
        let (actor, ticket) = (&call.actor, &call.hold.ticket);
        let (submitted, said) = match response {
            Ok(Response::Reply(reply)) => {
                (self.run.submit(actor, ticket, reply.clone()), Response::Reply(reply))
            }
            Ok(Response::Json(json)) => {
                (self.run.submit_json(actor, ticket, &json), Response::Json(json))
            }
            Ok(Response::Text(text)) => {
                let json = call.turn.extract_reply(&text).map_err(Error::from);
                (
                    json.and_then(|json| self.run.submit_json(actor, ticket, &json)),
                    Response::Text(text),
                )
            }
            Err(error) => return self.after_failure(*call, error),
        };
        self.failing = None;
        let error = match submitted {
            Err(error) if !has_moved_on(&error) => error,
            _ => {
                call.hold.finish();
                return Ok(Next::Pause(Duration::ZERO));
            }
        };
        if !matches!(
            error.code(),
            ErrorCode::InvalidInput
                | ErrorCode::Unchanged
                | ErrorCode::AuthorityExceeded
                | ErrorCode::LimitExceeded
        ) {
            call.hold.finish();
            return Err(error);
        }
        self.events.push(DriveEvent::Refused { agent: call.seat, error: error.clone() });
        if call.refusals == MOST_REFUSALS {
            let message = format!(
                "the {} gave {} replies in a row that were refused, the last because {error}",
                call.seat,
                MOST_REFUSALS + 1
            );
            call.hold.finish();
            return self.give_up(message.trim_end_matches('.'), &call.config);
        }
        let said = match said {
            Response::Reply(reply) => reply.to_json().to_string(),
            Response::Json(json) => json.to_string(),
            Response::Text(text) => text,
        };
        (call.turn.refusal, call.refusals) = (Some((error, said)), call.refusals + 1);
        Ok(self.call(call))
    }

    fn after_failure(&mut self, call: Call, error: AgentError) -> Result<Next> {
        let was_stopped = call.turn.stop.is_stopped() || self.run.stop.is_stopped();
        let pinned = call
            .command()
            .filter(|_| !self.roster.in_code.contains(&call.seat))
            .map(|spec| spec.patience().0);
        let patience = self.roster.retry_for.or(pinned).unwrap_or(Duration::from_secs(6 * 3600));
        call.hold.finish();
        if was_stopped {
            return Ok(Next::Pause(Duration::ZERO));
        }
        let (since, back_off) = self.failing.unwrap_or((Instant::now(), FIRST_BACK_OFF));
        let after = back_off.min(patience.saturating_sub(since.elapsed()));
        if !error.is_transient() || after.is_zero() {
            return self
                .give_up(&format!("the {} gave no answer: {error}", call.seat), &call.config);
        }
        self.failing = Some((since, LONGEST_BACK_OFF.min(back_off * 2)));
        self.events.push(DriveEvent::Retrying { agent: call.seat, error, after });
        Ok(Next::Pause(after))
    }

    fn give_up(&self, message: &str, config: &Config) -> Result<Next> {
        let view = self.run.view()?;
        if view.flow().notifies() {
            self.run.engine.notify("driver_gave_up", Some(message), &view, config);
        }
        let hint = "No budget was spent. Mend the cause, then drive the run again.";
        let error = Error::new(ErrorCode::Unavailable, message, hint)
            .with_next_action(NextAction::Resume(self.run.id().clone(), None));
        Ok(Next::Stop(Stop { reason: StopReason::GaveUp(error), view }))
    }
}

/// Someone else's move retired the directive, which is no fault of this driver's.
fn has_moved_on(error: &Error) -> bool {
    matches!(error.code(), ErrorCode::TicketConflict | ErrorCode::Ended)
}
