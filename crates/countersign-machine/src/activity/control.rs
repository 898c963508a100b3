//! The moves of a managed run's controller.

use std::sync::Arc;

use countersign_contract::{ErrorCode, Independence, Limits, Refusal};
use countersign_graph::{Activity, Exit};

use super::{ReplyContext, setback};
use crate::transition::Conclusion;
use crate::{Checkpoint, Control, Decision, Event, Managed, RunState, SetbackKind};

impl RunState {
    pub(super) fn control(
        &self,
        control: Control,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        // The event leaves `state` out unless this move replaces it.
        let mut saved = Managed { state: None, ..(*self.managed).clone() };
        match (control, &self.managed.checkpoint) {
            (Control::Fail { reason }, _) => {
                context.problems.require_text(&reason, "reason", "Say why the goal cannot be met.");
                context.refuse_if_faulty()?;
                let cleared =
                    Event::Managed(Arc::new(Managed { waiting: None, checkpoint: None, ..saved }));
                return Ok(Conclusion::exit(
                    [cleared, setback(SetbackKind::Failed, reason)],
                    Exit::Failed,
                ));
            }
            (Control::Resume { approve, token }, Some(checkpoint)) => {
                return self.relay(approve, token, checkpoint, context);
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
                if approve.is_some() || token.is_some() || saved.waiting.is_none() {
                    return Err(Refusal::new(
                        ErrorCode::OutOfTurn,
                        "the run is not paused for that",
                        "Read its current state, and go on from there.",
                    ));
                }
                saved.waiting = None;
            }
            (Control::Finish(evidence), None) => {
                if let Some(child) = context.observed.live_children.iter().flatten().next() {
                    return Err(Refusal::new(
                        ErrorCode::OutOfTurn,
                        format!("the child `{child}` has not ended"),
                        "Wait for it, or cancel it, and then finish.",
                    ));
                }
                return self.hand_in(evidence, None, context);
            }
            (Control::Update { step, state }, None) => {
                self.enforce_state_limit("the state", &state)?;
                saved.step = step.or(saved.step);
                saved.state = state.filter(|state| !state.is_null()).map(Arc::new);
            }
            (Control::Wait { reason }, None) => {
                context.problems.require_text(&reason, "reason", "Say what the run waits for.");
                saved.waiting = Some(reason);
            }
            (Control::RequestApproval { prompt, items, token }, None) => {
                context.problems.require_text(
                    &prompt,
                    "prompt",
                    "Say what the user is asked to approve.",
                );
                let token = token.unwrap_or_else(|| self.ticket.to_string());
                saved.waiting = None;
                saved.checkpoint = Some(Checkpoint { prompt, items, token });
            }
        }
        self.enforce_state_limit(
            "what a controller saves besides its state",
            &(&saved.step, &saved.waiting, &saved.checkpoint),
        )?;
        context.refuse_if_faulty()?;
        Ok(Conclusion::stay([Event::Managed(Arc::new(saved))]))
    }

    fn enforce_state_limit(
        &self,
        what: &str,
        value: &impl serde::Serialize,
    ) -> Result<(), Refusal> {
        let size = serde_json::to_vec(value).map_or(usize::MAX, |json| json.len());
        Limits::enforce(what, size, self.config.limits.state_bytes, "state_bytes")
    }

    /// Takes the user's decision at a checkpoint, which the controller may be passing on.
    fn relay(
        &self,
        approve: Option<bool>,
        token: Option<String>,
        checkpoint: &Checkpoint,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        // Where callers have credentials, the user has one too, and an agent's must not stand in for it.
        if !context.actor.is_user() && context.actor.independence() == Independence::Authenticated {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                format!(
                    "`{}` has an agent's credential, which cannot approve",
                    context.actor.name()
                ),
                "Ask the user to answer with their own.",
            ));
        }
        if token.is_some_and(|token| token != checkpoint.token) {
            context.problems.add(
                "token",
                "this is not the saved checkpoint's token",
                "Read the run again, or leave `token` out.",
            );
        }
        if approve.is_none() {
            context.problems.add(
                "approve",
                "this is missing",
                "Give the user's decision. `false` cancels the run.",
            );
        }
        context.refuse_if_faulty()?;
        let approved = approve == Some(true);
        let choice = if approved { Exit::Approve } else { Exit::Reject }.to_string();
        let decision = Decision {
            activity: Activity::Approve,
            choice,
            reason: None,
            relayed: !context.actor.is_user(),
        };
        Ok(self.leave_checkpoint(Event::Decision(Arc::new(decision)), approved))
    }

    pub(super) fn leave_checkpoint(&self, decision: Event, approved: bool) -> Conclusion {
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
        Conclusion::stay(facts)
    }
}
