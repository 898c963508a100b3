//! The end of a run. The outcome is computed here, never stated by anyone.

use std::sync::Arc;

use countersign_contract::RunId;
use countersign_graph::Flow;

use crate::transition::Proposal;
use crate::{Ending, Event, FileChange, Observed, RunState, Unresolved};

impl RunState {
    pub(super) fn end(&self, observed: &Observed, unrecorded: &[FileChange]) -> Option<Proposal> {
        let node = self.node();
        if !node.is_complete_end() {
            let outcome = node.spec().outcome.as_deref().unwrap_or(self.fallback_outcome());
            return Some(Proposal::stay(self.end_short(outcome, &self.reason_to_stop(), observed)));
        }
        // Without a look at the files and the children, this waits for the engine to take one.
        if (self.pins.work_folder.is_some() && observed.files.is_none())
            || !self.live_children(observed)?.is_empty()
        {
            return None;
        }
        if let Some(stale) = self.void_if_stale(unrecorded) {
            return Some(stale);
        }
        let unresolved = self.unresolved(&[]);
        Some(Proposal::stay(match unresolved.first() {
            None => self.ending_facts(Ending {
                outcome: Flow::COMPLETE.to_owned(),
                reason: None,
                unresolved,
            }),
            Some(first) => {
                let reason = self.first_skip().unwrap_or_else(|| {
                    format!("the {} `{}` is unresolved: {}", first.kind, first.id, first.detail)
                });
                self.end_short(self.fallback_outcome(), &reason, observed)
            }
        }))
    }

    /// The first skipped step, as the reason why the run cannot be complete.
    pub(crate) fn first_skip(&self) -> Option<String> {
        self.ledger.steps.iter().find_map(|record| {
            Some(format!("the step `{}` was skipped: {}", record.step.id, record.skipped.as_ref()?))
        })
    }

    pub(super) fn finish_cancel(&self, observed: &Observed) -> Option<Proposal> {
        let reason = self
            .cancelling
            .as_ref()
            .filter(|_| self.live_children(observed).is_some_and(<[_]>::is_empty))?;
        Some(Proposal::stay(self.end_short(Flow::CANCELLED, reason, observed)))
    }

    /// The children that have not ended, or `None` if there are children and nobody looked.
    fn live_children<'a>(&self, observed: &'a Observed) -> Option<&'a [RunId]> {
        if self.ledger.children.is_empty() { Some(&[]) } else { observed.live_children.as_deref() }
    }

    /// Everything that stands between the run and `complete`, but for the freshness of its files.
    pub fn unresolved(&self, live_children: &[RunId]) -> Vec<Unresolved> {
        self.ledger.unresolved(self.flow(), &self.config, live_children)
    }

    pub(crate) fn end_short(&self, outcome: &str, reason: &str, observed: &Observed) -> Vec<Event> {
        let unresolved = self.unresolved(self.live_children(observed).unwrap_or_default());
        self.ending_facts(Ending {
            outcome: outcome.to_owned(),
            reason: Some(reason.to_owned()),
            unresolved,
        })
    }

    fn ending_facts(&self, ending: Ending) -> Vec<Event> {
        let notice = self.flow().spec().notify_end.then(|| Event::Notice("ended".into()));
        [Event::Ended(Arc::new(ending))].into_iter().chain(notice).collect()
    }

    /// The flow's word for an end that the ledger does not call `complete`.
    pub(crate) fn fallback_outcome(&self) -> &str {
        let ends = [self.node()]
            .into_iter()
            .chain(self.flow().nodes())
            .filter(|node| node.is_complete_end());
        ends.take(1)
            .find_map(|node| node.spec().otherwise.as_deref())
            .filter(|word| *word != Flow::COMPLETE)
            .unwrap_or("incomplete")
    }

    /// Why the run is not going on with its work, from the latest records that say.
    pub(crate) fn reason_to_stop(&self) -> String {
        let notes = &self.notes;
        let event = |at: Option<usize>| at.map(|at| &self.history[at].event);
        let mut parts = Vec::new();
        if let Some(Event::Decision(decision)) = event(notes.decision.or(notes.cause)) {
            parts.push(format!(
                "`{}` was chosen: {}",
                decision.choice,
                decision.reason.as_deref().unwrap_or("no reason was given")
            ));
        }
        if let Some(counter) = notes.limit {
            parts.push(format!(
                "`{}` ({}) is spent",
                counter.budget_name(),
                self.config.budgets.limit(counter)
            ));
        }
        match event(notes.stop) {
            Some(Event::Setback(setback)) => {
                parts.push(format!("the work stopped as `{}`: {}", setback.kind, setback.reason))
            }
            Some(Event::Verdict(ruling)) => {
                let detail = ruling
                    .verdict
                    .findings
                    .first()
                    .filter(|_| ruling.route != countersign_contract::Route::Blocked);
                parts.push(format!(
                    "the last verdict stands: {}",
                    detail.map_or(&ruling.verdict.summary, |finding| &finding.detail)
                ));
            }
            _ => {}
        }
        if parts.is_empty() {
            let at = self.flow().node(self.stopped_at.unwrap_or(self.node));
            let answer = notes.answers.last().map(|at| &self.history[*at].event);
            parts.push(match (answer, &at.spec().needs[..]) {
                (Some(Event::Answer(answer)), _) if answer.node == **at.name() => {
                    format!("`{}` ended with `{}`", answer.node, answer.exit)
                }
                (_, [need, ..]) => {
                    format!("`{}` needs authority that the run lacks, such as `{need}`", at.name())
                }
                _ => format!("the flow gave up at `{}`", at.name()),
            });
        }
        parts.iter().map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join("; ")
    }
}
