//! An agent's summary of the result, and whether a reviewer has judged it.

use std::sync::Arc;

use countersign_contract::{ActorName, ErrorCode, Refusal, Route};
use countersign_graph::{Exit, NodeId, Subject};

use crate::activity::ReplyContext;
use crate::transition::Conclusion;
use crate::{Entry, Event, RunState, VerdictRecord, VerdictSource};

/// What a finding or a rejection is `about` when only the summary is at fault.
pub const SUMMARY: &str = "summary";

/// The latest summary.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Summary {
    text: Arc<str>,
    author: Option<ActorName>,
    /// The node that asked for it.
    node: NodeId,
    state: SummaryState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SummaryState {
    Unreviewed,
    /// The work meets its gate again with nothing found against it, so no new summary is needed.
    AwaitingGate,
    Reviewed,
    /// It spoke of work that has since been faulted or changed.
    Withdrawn,
}

impl RunState {
    /// An agent's summary of the delivery, or else of a verified result that was one step.
    pub fn summary(&self) -> Option<&str> {
        if let Some(summary) = self.standing_summary() {
            return Some(&summary.text);
        }
        match self.ledger.steps() {
            [only] if self.ledger.last_review().is_some() => {
                Some(&only.evidence.as_ref()?.evidence.summary)
            }
            _ => None,
        }
    }

    /// Whether the reviewer who passed the result was shown [`summary`](Self::summary), and is not its author.
    pub fn is_summary_reviewed(&self) -> bool {
        let Some(last_review) = self.ledger.last_review() else { return false };
        match self.standing_summary() {
            Some(summary) => summary.state == SummaryState::Reviewed,
            None => self.ledger.steps().len() == 1 && last_review.subject == Subject::Step,
        }
    }

    fn standing_summary(&self) -> Option<&Summary> {
        self.notes.summary.as_ref().filter(|summary| summary.state != SummaryState::Withdrawn)
    }

    /// The summary that is judged with the whole result.
    pub(crate) fn summary_to_judge(&self) -> Option<&Arc<str>> {
        self.standing_summary().map(|summary| &summary.text)
    }

    /// The summary that an open finding is about.
    pub(crate) fn faulted_summary(&self) -> Option<&Arc<str>> {
        let mut findings = self.ledger.open_verdicts().flat_map(|open| &open.verdict.findings);
        let summary = self.notes.summary.as_ref()?;
        if findings.any(|finding| finding.about == SUMMARY) { Some(&summary.text) } else { None }
    }

    /// Whether a finding `about` this is one that a new summary alone can answer.
    pub(crate) fn names_the_summary(&self, about: &str) -> bool {
        about == SUMMARY
            && self.ending.is_none()
            && self.node().handles(Exit::Reword)
            && self.standing_summary().is_some()
            && self.ledger.criterion(about).is_none()
            && self.ledger.steps.iter().all(|record| record.step.id.as_str() != about)
    }

    pub(crate) fn take_summary(
        &self,
        summary: String,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let hint = "Say in a few sentences what was achieved and what was not.";
        context.problems.require_text(&summary, "summary", hint);
        context.refuse_if_faulty()?;
        if self.faulted_summary().is_some_and(|faulted| faulted.trim() == summary.trim()) {
            let message = "this is the summary that was turned down";
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                message,
                "Answer the open findings first.",
            ));
        }
        Ok(Conclusion::exit([Event::Summary(summary.into())], Exit::Delivered))
    }

    /// Passes through a node that already has its summary.
    pub(crate) fn deliver_unprompted(&self) -> Option<Conclusion> {
        let summary = self.standing_summary()?;
        let is_back_from_the_gate = summary.node == self.node
            && self.notes.has_met_gate_again
            && self.arrived_in == self.revision;
        if is_back_from_the_gate { Some(Conclusion::exit([], Exit::Delivered)) } else { None }
    }

    /// Keeps track of the summary of a live run.
    pub(crate) fn note_summary(&mut self, entry: &Entry) {
        let author = entry.by.as_ref().map(|by| by.name());
        if let Event::Summary(text) = &entry.event {
            let (text, author) = (text.clone(), author.cloned());
            let state = SummaryState::Unreviewed;
            self.notes.summary = Some(Summary { text, author, node: self.node, state });
            return;
        }
        let Some(summary) = self.standing_summary() else { return };
        let state = match &entry.event {
            // The pages of a run in the first format were written with this rule.
            Event::Verdict(_) if self.pins.format.is_first() => SummaryState::Withdrawn,
            Event::Verdict(record) => state_after(record, author == summary.author.as_ref()),
            Event::Contract { .. } | Event::Evidence(_) => SummaryState::Withdrawn,
            _ => return,
        };
        self.notes.has_met_gate_again |= state == SummaryState::AwaitingGate;
        if let Some(summary) = &mut self.notes.summary {
            summary.state = state;
        }
    }
}

fn state_after(verdict: &VerdictRecord, is_by_its_author: bool) -> SummaryState {
    match (verdict.route, verdict.source) {
        (Route::Pass, _) if verdict.subject == Subject::Plan || is_by_its_author => {
            SummaryState::Unreviewed
        }
        (Route::Pass, _) => SummaryState::Reviewed,
        (Route::Blocked, _) | (_, VerdictSource::Void) => SummaryState::AwaitingGate,
        _ => SummaryState::Withdrawn,
    }
}
