//! Rulings on exceptions: a reviewer's, which come with the verdict, and a user's, which the gate waits for.

use countersign_contract::{
    Cause, ExceptionKind, Finding, Judgement, Refusal, Ruling, Topic, Verdict, choose_from,
};
use countersign_graph::Subject;

use super::requests::covers;
use super::{ExceptionOrigin, ExceptionState, ExceptionStatus};
use crate::activity::ReplyContext;
use crate::transition::Conclusion;
use crate::{Awaited, Event, RunState};

const NOT_THE_EXECUTORS: &str =
    "That is not the executor's to undo. A user can `adopt` the change, or take it back.";

impl RunState {
    /// Checks a verdict's rulings, and turns each refusal into a finding that a repair must answer.
    pub(crate) fn take_rulings(
        &self,
        verdict: &mut Verdict,
        subject: Subject,
        context: &mut ReplyContext<'_>,
    ) {
        let current = match subject {
            Subject::Plan => Vec::new(),
            _ => self.ledger.current_exceptions(&self.config),
        };
        let mut obstacles = Vec::new();
        for index in 0..verdict.rulings.len() {
            let (earlier, rest) = verdict.rulings.split_at_mut(index);
            let ruling = &mut rest[0];
            let Some(status) = check_ruling(ruling, index, earlier, &current, context) else {
                continue;
            };
            if ruling.granted {
                continue;
            }
            if status.found.origin == ExceptionOrigin::Others {
                obstacles.push(format!("{} {NOT_THE_EXECUTORS}", status.detail));
            } else {
                verdict.findings.push(self.finding_for_refusal(status, ruling, subject));
            }
        }
        // No repair can answer the refusal of someone else's change. If there is also something to
        // repair, the next visit to the gate is blocked by it.
        if !obstacles.is_empty() && verdict.findings.is_empty() {
            verdict.verdict = Judgement::Blocked;
            verdict.summary = format!("{} {}", verdict.summary, obstacles.join(" "));
        }
        if verdict.verdict != Judgement::Pass {
            return;
        }
        if verdict.rulings.iter().any(|ruling| !ruling.granted) {
            verdict.verdict = Judgement::Repair;
            return;
        }
        let is_ruled = |id: &String| verdict.rulings.iter().any(|ruling| ruling.about == *id);
        for status in &current {
            if status.state != ExceptionState::Granted && !is_ruled(&status.id) {
                let id = &status.id;
                context.problems.add(
                    "rulings",
                    format!("a `pass` grants nothing, and `{id}` has no ruling: {}", status.detail),
                    format!(
                        "Add {{\"about\": \"{id}\", \"granted\", \"reason\"}}. Grant it only if the contract calls for it."
                    ),
                );
            }
        }
    }

    fn finding_for_refusal(
        &self,
        status: &ExceptionStatus,
        ruling: &Ruling,
        subject: Subject,
    ) -> Finding {
        let detail = match status.kind {
            ExceptionKind::ExamFailed => {
                format!("{} The test is right: {}", status.detail, ruling.reason)
            }
            _ => format!(
                "{} The exception `{}` is refused: {}",
                status.detail, status.id, ruling.reason
            ),
        };
        Finding::new(self.finding_about(None, subject, Topic::Regression), Cause::Artifact, detail)
    }

    /// The exceptions that the gate waits for a user to rule on.
    pub(crate) fn exceptions_for_a_user(&self) -> Vec<ExceptionStatus> {
        let mut unsettled = self.unsettled_exceptions();
        unsettled.retain(ExceptionStatus::awaits_a_user);
        unsettled
    }

    /// Takes a user's ruling on one exception or, with none named, on all that wait for one. The gate
    /// is then met again, which also shows whether the files are still the ones that were ruled on.
    pub(crate) fn rule_as_user(
        &self,
        choice: &str,
        reason: Option<String>,
        about: Option<String>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        self.check_choice(choice, "decision", context);
        let reason = reason.unwrap_or_default();
        let hint = "Say why. It is recorded, and the delivery repeats it.";
        context.problems.require_text(&reason, "reason", hint);
        let waiting = self.exceptions_for_a_user();
        let named = about.as_deref().map(str::trim).filter(|about| !about.is_empty());
        let mut rulings = Vec::new();
        for status in &waiting {
            if named.is_none_or(|name| covers(name, &status.found)) {
                let mut ruling = Ruling::grant(&status.id, &reason);
                ruling.granted = choice == Awaited::GRANT;
                rulings.push(ruling);
            }
        }
        if let (Some(name), true) = (named, rulings.is_empty()) {
            let hint = choose_from(name, waiting.iter().map(|status| status.id.as_str()));
            context.problems.add("about", format!("no exception `{name}` waits for you"), hint);
        }
        context.refuse_if_faulty()?;
        Ok(Conclusion::stay([Event::Ruled(rulings.into())]))
    }
}

/// Makes `ruling` name its exception by the id, and returns that exception unless the ruling is faulty.
fn check_ruling<'a>(
    ruling: &mut Ruling,
    index: usize,
    earlier: &[Ruling],
    current: &'a [ExceptionStatus],
    context: &mut ReplyContext<'_>,
) -> Option<&'a ExceptionStatus> {
    let problems = &mut context.problems;
    let hint = "Say why the contract calls for it, or why it does not.";
    problems.require_text(&ruling.reason, format_args!("rulings[{index}].reason"), hint);
    let (place, name) = (format!("rulings[{index}].about"), ruling.about.trim());
    // A grant must never reach further than was meant, so only an exact name will do.
    let mut named = current.iter().filter(|status| status.id == name || status.found.about == name);
    let (Some(status), None) = (named.next(), named.next()) else {
        let hint = match current {
            [] => "The work has no exceptions. Leave `rulings` out.".to_owned(),
            _ => choose_from(name, current.iter().map(|status| status.id.as_str())),
        };
        problems.add(place, format!("`{name}` is not the id of an exception"), hint);
        return None;
    };
    ruling.about.clone_from(&status.id);
    if earlier.iter().any(|other| other.about == status.id) {
        problems.add(place, format!("`{}` has two rulings", status.id), "Give one.");
        return None;
    }
    if status.needs_user && !context.actor.is_user() {
        let hint = "Leave it out. If you object to it, make that a finding.";
        problems.add(place, format!("only a user can rule on `{}`", status.id), hint);
        return None;
    }
    Some(status)
}

impl ExceptionStatus {
    pub(crate) fn awaits_a_user(&self) -> bool {
        self.state == ExceptionState::Asked && self.needs_user
    }

    /// Whether the executor may know of it. A failure in the exam is hidden until a ruling says that it stands.
    pub fn is_for_the_executor(&self) -> bool {
        self.state == ExceptionState::Open || self.found.origin == ExceptionOrigin::Work
    }

    /// Whether it is a failure in the exam that no ruling has made stand.
    pub fn is_secret(&self) -> bool {
        self.kind == ExceptionKind::ExamFailed && !self.is_for_the_executor()
    }

    /// What the engine says of an open exception, when it turns the work back.
    pub(crate) fn objection(&self) -> String {
        let Self { id, detail, .. } = self;
        let refusal = self.ruling.as_ref().map(|ruling| {
            format!("`{}` refused the exception `{id}`: {}", ruling.by.name(), ruling.reason)
        });
        let way_on = match (self.found.origin, self.kind) {
            (ExceptionOrigin::Others, _) => NOT_THE_EXECUTORS,
            (_, ExceptionKind::ProtectedChanged | ExceptionKind::TermsChanged) => {
                "If you made that change, name the file in `undo`, and the engine restores it exactly."
            }
            (_, ExceptionKind::TestChanged) => "Make the starting test pass as it was.",
            _ => "Make it pass.",
        };
        match refusal {
            Some(refusal) => format!("{detail} {way_on} {refusal}"),
            // An edit by the user during the executor's turn cannot be told from the executor's own.
            None if !self.found.files.is_empty() => format!(
                "{detail} {way_on} If you did not, or the task needs it, leave it and ask for `{id}`."
            ),
            None => format!("{detail} {way_on} If the task rules that out, ask for `{id}`."),
        }
    }
}
