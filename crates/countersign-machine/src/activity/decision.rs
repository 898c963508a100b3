//! Approvals, acceptances, decisions at limits, and the user's answer to a question.

use std::sync::Arc;

use countersign_contract::{
    Cause, ErrorCode, Finding, Judgement, Refusal, Route, Topic, Verdict, choose_from,
};
use countersign_graph::{Activity, Exit, Subject};

use super::Hearing;
use crate::transition::{Proposal, Way};
use crate::{Decision, Event, RunState, VerdictRecord, VerdictSource, Waiting};

impl RunState {
    pub(super) fn choose(
        &self,
        mut choice: String,
        reason: Option<String>,
        condition: Option<String>,
        mut about: Option<String>,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        let Some(awaited) = self.awaited() else { return Err(self.over()) };
        let mut reason = reason.filter(|reason| !reason.trim().is_empty());
        self.check_choice(&choice, "decision", hearing);
        let mut assents = awaited.activity != Activity::Decide && choice != Exit::Reject.as_str();
        if let Some(condition) = condition.filter(|condition| !condition.trim().is_empty()) {
            let before = reason.map_or(String::new(), |reason| format!("{reason} "));
            reason = Some(format!("{before}The condition is: {condition}"));
            if assents {
                (choice, assents) = (Exit::Reject.to_string(), false);
            }
        }
        if !assents && reason.is_none() {
            let hint = match &*choice {
                "retry" => {
                    "Say what is new: an input, a hypothesis, the outside state, or work that was not tried."
                }
                _ => "Say why. It is recorded, and whoever acts next reads it.",
            };
            hearing.problems.add("reason", "this is missing", hint);
        }
        self.check_abouts(
            about.iter_mut().map(|about| ("about".to_owned(), about)),
            &mut hearing.problems,
        );
        hearing.close()?;

        let text = reason.clone().unwrap_or_default();
        let decision = Event::Decision(Arc::new(Decision {
            activity: awaited.activity,
            choice: choice.clone(),
            reason,
            relayed: false,
        }));
        let changes = hearing.observed.file_changes();
        Ok(match (awaited.waiting, awaited.activity, awaited.subject) {
            (Some(Waiting::Question), ..) => Proposal::stay([Event::Clarified(text.into())]),
            (Some(Waiting::Checkpoint), ..) => self.leave_checkpoint(decision, assents),
            (_, Activity::Decide, _) | (.., Some(Subject::Plan)) => {
                Proposal { facts: vec![decision], way: Way::Exit(choice.into()) }
            }
            _ if assents => self
                .void_if_stale(changes)
                .unwrap_or(Proposal { facts: vec![decision], way: Way::Exit(choice.into()) }),
            _ => Proposal::exit([decision, self.rejection(about, text)], Exit::Reject)
                .after_files(changes),
        })
    }

    /// Holds `choice` to the options that remain.
    pub(super) fn check_choice(&self, choice: &str, field: &str, hearing: &mut Hearing<'_>) {
        let by_user = hearing.actor.is_user();
        let options = self.choices(by_user);
        if options.iter().any(|option| option.name == choice) {
            return;
        }
        let message = match self.open_edge(self.node().edges_on(choice), by_user) {
            Err(Some(counter)) => {
                hearing.problems.classify(ErrorCode::LimitExceeded);
                format!(
                    "`{choice}` is no longer an option, because `{}` is spent",
                    counter.budget_name()
                )
            }
            _ => format!("`{choice}` is not an option here"),
        };
        hearing.problems.add(
            field,
            message,
            choose_from(choice, options.iter().map(|option| &*option.name)),
        );
    }

    /// Sending the result back is a finding like a reviewer's, which a repair must answer.
    fn rejection(&self, about: Option<String>, reason: String) -> Event {
        let last = self
            .ledger
            .steps
            .iter()
            .rfind(|record| record.skipped.is_none())
            .map(|record| record.step.id.to_string());
        let finding = Finding::new(
            about.or(last).unwrap_or_else(|| Topic::Scope.to_string()),
            Cause::Artifact,
            reason,
        );
        let verdict = Verdict::new(Judgement::Repair, "The result was sent back.", [finding]);
        let ruling = VerdictRecord {
            subject: Subject::Final,
            step: None,
            verdict,
            route: Route::Repair,
            source: VerdictSource::Rejection,
            files: Vec::new(),
        };
        Event::Verdict(Arc::new(ruling))
    }
}
