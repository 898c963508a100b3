//! The moves of a managed run's controller.

use std::sync::Arc;

use countersign_contract::{ErrorCode, Independence, Limits, Refusal};
use countersign_graph::{Activity, Exit};
use serde_json::Value;

use super::{Hearing, setback};
use crate::transition::Proposal;
use crate::{Checkpoint, Control, Decision, Event, Managed, RunState, SetbackKind};

impl RunState {
    pub(super) fn control(
        &self,
        control: Control,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        let mut saved = Managed { state: None, ..(*self.managed).clone() };
        match (control, &self.managed.checkpoint) {
            (Control::Fail { reason }, _) => {
                hearing.problems.require_text(&reason, "reason", "Say why the goal cannot be met.");
                hearing.close()?;
                let cleared =
                    Event::Managed(Arc::new(Managed { waiting: None, checkpoint: None, ..saved }));
                return Ok(Proposal::exit(
                    [cleared, setback(SetbackKind::Failed, reason)],
                    Exit::Failed,
                ));
            }
            (Control::Resume { approve, token }, Some(checkpoint)) => {
                return self.relay(approve, token, checkpoint, hearing);
            }
            (_, Some(checkpoint)) => {
                let message =
                    format!("the run is paused for the user's approval: {}", checkpoint.prompt);
                return Err(Refusal::new(
                    ErrorCode::OutOfTurn,
                    message,
                    "Wait for the user, or pass their decision on with `resume` and `approve`.",
                ));
            }
            (Control::Resume { approve, token }, None) => {
                if approve.is_some() || token.is_some() || saved.waiting.take().is_none() {
                    return Err(Refusal::new(
                        ErrorCode::OutOfTurn,
                        "the run is not paused for that",
                        "Read its current state, and go on from there.",
                    ));
                }
            }
            (Control::Finish(evidence), None) => {
                if let Some(child) = hearing.observed.live_children.iter().flatten().next() {
                    return Err(Refusal::new(
                        ErrorCode::OutOfTurn,
                        format!("the child `{child}` has not ended"),
                        "Wait for it, or cancel it, and then finish.",
                    ));
                }
                return self.hand_in(evidence, None, hearing);
            }
            (Control::Update { step, state }, None) => {
                self.bound_state("the state", &state)?;
                (saved.step, saved.state) =
                    (step.or(saved.step), state.filter(|state| !state.is_null()).map(Arc::new));
            }
            (Control::Wait { reason }, None) => {
                hearing.problems.require_text(&reason, "reason", "Say what the run waits for.");
                saved.waiting = Some(reason);
            }
            (Control::RequestApproval { prompt, items, token }, None) => {
                hearing.problems.require_text(
                    &prompt,
                    "prompt",
                    "Say what the user is asked to approve.",
                );
                let token = token.unwrap_or_else(|| self.ticket.to_string());
                (saved.waiting, saved.checkpoint) =
                    (None, Some(Checkpoint { prompt, items, token }));
            }
        }
        self.bound_state(
            "what a controller saves besides its state",
            &(&saved.step, &saved.waiting, &saved.checkpoint),
        )?;
        hearing.close().map(|()| Proposal::stay([Event::Managed(Arc::new(saved))]))
    }

    fn bound_state(&self, what: &str, value: &impl serde::Serialize) -> Result<(), Refusal> {
        let size = serde_json::to_value(value)
            .as_ref()
            .map_or(usize::MAX, |value: &Value| value.to_string().len());
        Limits::enforce(what, size, self.config.limits.state_bytes, "state_bytes")
    }

    fn relay(
        &self,
        approve: Option<bool>,
        token: Option<String>,
        checkpoint: &Checkpoint,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        // Where callers have credentials, the user has one too, and an agent's must not stand in for it.
        if !hearing.actor.is_user() && hearing.actor.independence() == Independence::Authenticated {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                format!(
                    "`{}` has an agent's credential, which cannot approve",
                    hearing.actor.name()
                ),
                "Ask the user to answer with their own.",
            ));
        }
        if token.is_some_and(|token| token != checkpoint.token) {
            hearing.problems.add(
                "token",
                "this is not the saved checkpoint's token",
                "Read the run again, or leave `token` out.",
            );
        }
        if approve.is_none() {
            hearing.problems.add(
                "approve",
                "this is missing",
                "Give the user's decision. `false` cancels the run.",
            );
        }
        hearing.close()?;
        let approved = approve == Some(true);
        let choice = if approved { Exit::Approve } else { Exit::Reject }.to_string();
        let decision = Decision {
            activity: Activity::Approve,
            choice,
            reason: None,
            relayed: !hearing.actor.is_user(),
        };
        Ok(self.leave_checkpoint(Event::Decision(Arc::new(decision)), approved))
    }

    pub(super) fn leave_checkpoint(&self, decision: Event, approved: bool) -> Proposal {
        let mut facts = vec![
            decision,
            Event::Managed(Arc::new(Managed {
                step: self.managed.step.clone(),
                ..Managed::default()
            })),
        ];
        if !approved {
            let prompt =
                self.managed.checkpoint.as_ref().map_or("", |checkpoint| &checkpoint.prompt);
            facts.push(Event::Cancelling(format!("the approval was denied: {prompt}").into()));
        }
        Proposal::stay(facts)
    }
}
