//! What a run keeps beside its ledger: its settings, and the records that explain the open directive.

use std::sync::Arc;

use countersign_budget::Counter;
use countersign_contract::{Actor, Route};
use countersign_graph::{Activity, Subject};

use crate::summary::Summary;
use crate::{Entry, Event, Managed, RunState, SetbackKind, VerdictSource};

/// Something that a user said: the reason for a decision, an amendment or a jump, or an answer.
#[derive(Debug, Clone, PartialEq)]
pub struct UserReason {
    /// Where they said it.
    pub entry: Entry,
    /// For an answer: the question.
    pub question: Option<Arc<str>>,
}

/// The entries that explain the open directive, by their position in the history. Each is replaced
/// by the next of its kind, so an older record never explains a later move.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Notes {
    /// What calls for a new plan.
    pub cause: Option<usize>,
    /// What stopped the work.
    pub stop: Option<usize>,
    /// The budget that was found spent.
    pub limit: Option<Counter>,
    /// The decision that the run went on from.
    pub decision: Option<usize>,
    /// A question that waits for the user.
    pub question: Option<usize>,
    /// Questions and their answers, since work was last handed in.
    pub dialogue: Vec<usize>,
    /// The latest answer at each `ask` and `wait` node.
    pub answers: Vec<usize>,
    /// An amendment that an agent has proposed.
    pub proposal: Option<usize>,
    /// An agent's summary of the delivery.
    pub summary: Option<Summary>,
    /// Whether the work has gone back to its gate, with no fault found, since the run left a `deliver` node.
    pub has_met_gate_again: bool,
    /// The latest verdicts that have notes.
    pub reviews_with_notes: Vec<usize>,
    /// The latest things that a user said.
    pub user_reasons: Vec<UserReason>,
    /// How many replans were spent when the current plan was written.
    pub replans_at_plan: u32,
}

impl Notes {
    /// Replaces what stopped the work, and forgets the limit and the decision that went with the old stop.
    fn set_stop(&mut self, stop: Option<usize>) {
        self.stop = stop;
        self.limit = None;
        self.decision = None;
    }
}

impl RunState {
    /// Keeps what is not the ledger's: the mode, the configuration, and the notes for directives.
    pub(crate) fn note(&mut self, entry: &Entry) {
        self.note_remark(entry);
        // The entry is added to the history next, at this position.
        let here = Some(self.history.len());
        let notes = &mut self.notes;
        if matches!(entry.event, Event::Planned(_)) {
            notes.replans_at_plan = self.counters.spent(Counter::Replans);
        }
        match &entry.event {
            Event::Mode(mode) => self.mode = Some(*mode),
            Event::Contract { reason, .. } => {
                // Only an amendment has a reason, and only an amendment calls for new work.
                notes.cause = if reason.is_some() { here } else { None };
                notes.proposal = None;
                notes.question = None;
                notes.set_stop(None);
                self.managed = Arc::new(Managed { checkpoint: None, ..(*self.managed).clone() });
            }
            Event::Proposed { .. } => notes.proposal = here,
            Event::Repinned { config, .. } => {
                let redefined = |name: &_| config.checks.get(name) != self.config.checks.get(name);
                let judges_otherwise = config.tests != self.config.tests
                    || config.exceptions != self.config.exceptions;
                if judges_otherwise || self.config.checks.keys().any(redefined) {
                    self.ledger.checks_outdated = true;
                }
                self.ledger.judging.baselines.retain(|name, _| !redefined(name));
                self.ledger.checks.retain(|name, _| !redefined(name));
                self.config = config.clone();
            }
            Event::Planned(version) if version.supplied => {}
            Event::Planned(_) | Event::Evidence(_) | Event::StepSkipped { .. } => {
                notes.cause = None;
                notes.set_stop(None);
                notes.dialogue.clear();
                if self.managed.waiting.is_some() {
                    Arc::make_mut(&mut self.managed).waiting = None;
                }
            }
            Event::Verdict(record) if self.ending.is_none() => {
                notes.cause = if record.route == Route::Pass { None } else { here };
                notes.set_stop(notes.cause);
            }
            Event::Setback(setback) => {
                notes.set_stop(here);
                notes.question = None;
                if matches!(setback.kind, SetbackKind::Reassess | SetbackKind::Jump) {
                    notes.cause = here;
                }
            }
            Event::Question(_) => {
                notes.question = here;
                notes.dialogue.extend(here);
            }
            Event::Clarified(_) => {
                notes.question = None;
                notes.dialogue.extend(here);
            }
            Event::Decision(decision) => {
                notes.decision = if decision.activity == Activity::Decide { here } else { None };
                // Going back to a plan that was blocked is not a new cause for it.
                let resumes_the_plan = decision.activity == Activity::Decide
                    && entry.place.subject == Some(Subject::Plan);
                if !resumes_the_plan && !matches!(&*decision.choice, "approve" | "accept") {
                    notes.cause = here;
                }
            }
            Event::Answer(answer) => {
                notes.answers.retain(|at| match &self.history[*at].event {
                    Event::Answer(earlier) => earlier.node != answer.node,
                    _ => true,
                });
                notes.answers.extend(here);
            }
            Event::Managed(saved) => {
                let state = saved.state.clone().or_else(|| self.managed.state.clone());
                self.managed = Arc::new(Managed { state, ..(**saved).clone() });
            }
            Event::Limit(counter) => notes.limit = Some(*counter),
            Event::Released => {
                self.claim = None;
                self.interrupted = true;
            }
            Event::Cancelling(reason) => self.cancelling = Some(reason.clone()),
            Event::Ended(ending) => {
                if !ending.is_complete() {
                    self.stopped_at.get_or_insert(self.node);
                }
                self.ending.get_or_insert_with(|| ending.clone());
            }
            Event::Rechecking { .. } => self.recheck = Some(Activity::Check),
            Event::Cleared(_) if self.recheck.is_some() => self.recheck = Some(Activity::Review),
            Event::Rechecked { .. } => self.recheck = None,
            _ => {}
        }
        if self.ending.is_none() {
            self.note_summary(entry);
        }
    }

    /// Keeps a reviewer's notes and a user's reasons for those who come next.
    fn note_remark(&mut self, entry: &Entry) {
        let notes = &mut self.notes;
        if let Event::Verdict(record) = &entry.event
            && record.source == VerdictSource::Reviewer
            && !record.verdict.notes.is_empty()
        {
            push_and_forget_oldest(&mut notes.reviews_with_notes, self.history.len());
        }
        let gives_a_reason = match &entry.event {
            Event::Decision(decision) => decision.reason.is_some(),
            Event::Contract { reason, .. } => reason.is_some(),
            Event::Setback(setback) => setback.kind == SetbackKind::Jump,
            Event::Clarified(_) => true,
            _ => false,
        };
        if gives_a_reason && entry.by.as_ref().is_some_and(Actor::is_user) {
            let question = match (&entry.event, notes.question.map(|at| &self.history[at].event)) {
                (Event::Clarified(_), Some(Event::Question(question))) => Some(question.clone()),
                _ => None,
            };
            push_and_forget_oldest(
                &mut notes.user_reasons,
                UserReason { entry: entry.clone(), question },
            );
        }
    }
}

/// Only the latest remarks are passed on, so that a directive costs the same at any step. The delivery has them all.
fn push_and_forget_oldest<T>(remarks: &mut Vec<T>, remark: T) {
    const MOST_PASSED_ON: usize = 12;
    if remarks.len() == MOST_PASSED_ON {
        remarks.remove(0);
    }
    remarks.push(remark);
}
