//! Approvals, acceptances, decisions at limits, and the user's answer to a question.

use std::sync::Arc;

use countersign_contract::{
    Cause, ErrorCode, Finding, Judgement, Refusal, Topic, Verdict, choose_from,
};
use countersign_graph::{Activity, Exit, Subject};

use super::ReplyContext;
use crate::ledger::STALLED;
use crate::transition::{Conclusion, NextMove};
use crate::{Decision, Event, RunState, VerdictRecord, VerdictSource, Waiting};

impl RunState {
    pub(super) fn choose(
        &self,
        mut choice: String,
        reason: Option<String>,
        condition: Option<String>,
        mut about: Option<String>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let Some(awaited) = self.awaited() else { return Err(self.ended_refusal()) };
        let mut reason = reason.filter(|reason| !reason.trim().is_empty());
        self.check_choice(&choice, "decision", context);
        let mut assents = awaited.activity != Activity::Decide && choice != Exit::Reject.as_str();
        // An approval with a condition approves something other than what is there, so it rejects.
        if let Some(condition) = condition
            && !condition.trim().is_empty()
        {
            reason = Some(match reason {
                Some(reason) => format!("{reason} The condition is: {condition}"),
                None => format!("The condition is: {condition}"),
            });
            if assents {
                choice = Exit::Reject.to_string();
                assents = false;
            }
        }
        if !assents && reason.is_none() {
            let hint = match &*choice {
                "retry" => {
                    "Say what is new: an input, a hypothesis, the outside state, or work that was not tried."
                }
                _ => "Say why. It is recorded, and whoever acts next reads it.",
            };
            context.problems.add("reason", "this is missing", hint);
        }
        self.check_finding_subjects(
            about.iter_mut().map(|about| ("about".to_owned(), about)),
            &mut context.problems,
        );
        context.refuse_if_faulty()?;

        let text = reason.clone().unwrap_or_default();
        let decision = Event::Decision(Arc::new(Decision {
            activity: awaited.activity,
            choice: choice.clone(),
            reason,
            relayed: false,
        }));
        let changes = context.observed.file_changes();
        Ok(match (awaited.waiting, awaited.activity, awaited.subject) {
            (Some(Waiting::Question), ..) => Conclusion::stay([Event::Clarified(text.into())]),
            (Some(Waiting::Checkpoint), ..) => self.leave_checkpoint(decision, assents),
            (_, Activity::Decide, _) | (.., Some(Subject::Plan)) => {
                Conclusion { facts: vec![decision], next: NextMove::Chosen(choice) }
            }
            _ if assents => self
                .void_if_stale(changes)
                .unwrap_or(Conclusion { facts: vec![decision], next: NextMove::Chosen(choice) }),
            _ if about.as_deref().is_some_and(|about| self.names_the_summary(about)) => {
                let rejection = self.rejection(about, Cause::Projection, text);
                Conclusion::exit([decision, rejection], Exit::Reword)
            }
            _ => Conclusion::exit(
                [decision, self.rejection(about, Cause::Artifact, text)],
                Exit::Reject,
            ),
        })
    }

    /// Reports a `choice` that is not among the options that remain.
    pub(crate) fn check_choice(&self, choice: &str, field: &str, context: &mut ReplyContext<'_>) {
        let by_user = context.actor.is_user();
        let options = self.choices(by_user);
        if options.iter().any(|option| option.name == choice) {
            return;
        }
        let message = match self.open_edge(self.node().edges_on(choice), by_user) {
            Err(Some(counter)) => {
                context.problems.classify(ErrorCode::LimitExceeded);
                format!(
                    "`{choice}` is no longer an option, because `{}` is spent",
                    counter.budget_name()
                )
            }
            Err(None)
                if self.ledger.is_stalled() && self.node().edges_on(choice).next().is_some() =>
            {
                context.problems.classify(ErrorCode::LimitExceeded);
                format!("only a user can choose `{choice}` now, because {STALLED}")
            }
            _ => format!("`{choice}` is not an option here"),
        };
        context.problems.add(
            field,
            message,
            choose_from(choice, options.iter().map(|option| &*option.name)),
        );
    }

    /// Sending the result back is a finding like a reviewer's, which a repair must answer.
    fn rejection(&self, about: Option<String>, cause: Cause, reason: String) -> Event {
        let last_step = self
            .ledger
            .steps
            .iter()
            .rfind(|record| record.skipped.is_none())
            .map(|record| record.step.id.to_string());
        let finding = Finding::new(
            about.or(last_step).unwrap_or_else(|| Topic::Scope.to_string()),
            cause,
            reason,
        );
        let verdict = Verdict::new(Judgement::Repair, "The result was sent back.", [finding]);
        let record = VerdictRecord {
            subject: Subject::Final,
            step: None,
            route: verdict.route_for_work(),
            verdict,
            source: VerdictSource::Rejection,
            files: Vec::new(),
        };
        Event::Verdict(Arc::new(record))
    }
}
