//! The end of a run. The outcome is computed here, never stated by anyone.

use std::sync::Arc;

use countersign_budget::Counter;
use countersign_contract::{Route, RunId};
use countersign_graph::{Activity, Flow};

use crate::ledger::STALLED;
use crate::transition::Conclusion;
use crate::{Ending, Event, Observed, RunState, Unresolved};

impl RunState {
    /// Ends a run that has reached an end node, unless something must be observed or finished first.
    pub(super) fn end(&self, observed: &Observed) -> Option<Conclusion> {
        let node = self.node();
        if !node.is_complete_end() {
            let outcome = node.spec().outcome.as_deref().unwrap_or(self.fallback_outcome());
            return Some(Conclusion::stay(self.end_short(
                outcome,
                &self.reason_to_stop(),
                observed,
            )));
        }
        // `complete` vouches for the files and the children, so it waits until the engine has read both.
        let files_are_unknown = self.pins.work_folder.is_some() && observed.files.is_none();
        let undo_is_unwritten = !self.ledger.unwritten_changes().is_empty();
        if files_are_unknown || undo_is_unwritten || !self.live_children(observed)?.is_empty() {
            return None;
        }
        if let Some(stale) = self.void_if_stale(&[]) {
            return Some(stale);
        }
        let unresolved = self.unresolved(&[]);
        if let Some(first) = unresolved.first() {
            let reason = self.first_skip_reason().unwrap_or_else(|| {
                format!("the {} `{}` is unresolved: {}", first.kind, first.id, first.detail)
            });
            return Some(Conclusion::stay(self.end_short(
                self.fallback_outcome(),
                &reason,
                observed,
            )));
        }
        let ending = Ending { outcome: Flow::COMPLETE.to_owned(), reason: None, unresolved };
        Some(Conclusion::stay(self.ending_facts(ending)))
    }

    /// The first skipped step, as the reason why the run cannot be complete.
    pub(crate) fn first_skip_reason(&self) -> Option<String> {
        self.ledger.steps.iter().find_map(|record| {
            Some(format!("the step `{}` was skipped: {}", record.step.id, record.skipped.as_ref()?))
        })
    }

    /// Ends a run that is being cancelled, once all of its children have ended.
    pub(super) fn finish_cancel(&self, observed: &Observed) -> Option<Conclusion> {
        let reason = self.cancelling.as_ref()?;
        if !self.live_children(observed)?.is_empty() {
            return None;
        }
        Some(Conclusion::stay(self.end_short(Flow::CANCELLED, reason, observed)))
    }

    /// The children that have not ended, or `None` if there are children and they were not observed.
    fn live_children<'a>(&self, observed: &'a Observed) -> Option<&'a [RunId]> {
        if self.ledger.children.is_empty() { Some(&[]) } else { observed.live_children.as_deref() }
    }

    /// Everything that stands between the run and `complete`, but for the freshness of its files.
    pub fn unresolved(&self, live_children: &[RunId]) -> Vec<Unresolved> {
        self.ledger.unresolved(self.flow(), &self.config, live_children)
    }

    /// The events that end the run with an outcome other than `complete`.
    pub(crate) fn end_short(&self, outcome: &str, reason: &str, observed: &Observed) -> Vec<Event> {
        let unresolved = self.unresolved(self.live_children(observed).unwrap_or_default());
        self.ending_facts(Ending {
            outcome: outcome.to_owned(),
            reason: Some(reason.to_owned()),
            unresolved,
        })
    }

    fn ending_facts(&self, ending: Ending) -> Vec<Event> {
        let mut facts = vec![Event::Ended(Arc::new(ending))];
        if self.flow().spec().notify_end {
            facts.push(Event::Notice("ended".into()));
        }
        facts
    }

    /// The flow's word for an end that the ledger does not call `complete`.
    pub(crate) fn fallback_outcome(&self) -> &str {
        let complete_end = if self.node().is_complete_end() {
            Some(self.node())
        } else {
            self.flow().nodes().find(|node| node.is_complete_end())
        };
        match complete_end.and_then(|node| node.spec().otherwise.as_deref()) {
            Some(word) if word != Flow::COMPLETE => word,
            _ => "incomplete",
        }
    }

    /// Why the run is not going on with its work, from the latest records that say.
    pub(crate) fn reason_to_stop(&self) -> String {
        let notes = &self.notes;
        let event = |at: Option<usize>| at.map(|at| &self.history[at].event);
        let spent = |counter: Counter| {
            format!("`{}` ({}) is spent", counter.budget_name(), self.config.budgets.limit(counter))
        };
        let mut parts = Vec::new();
        if let Some(Event::Decision(decision)) = event(notes.decision.or(notes.cause)) {
            // A decision to go on does not explain a stop that came after it.
            let is_overtaken = decision.activity == Activity::Decide && notes.stop > notes.cause;
            if notes.decision.is_some() || !is_overtaken {
                parts.push(format!(
                    "`{}` was chosen: {}",
                    decision.choice,
                    decision.reason.as_deref().unwrap_or("no reason was given")
                ));
            } else if !self.counters.has_room(Counter::Extensions, &self.config.budgets)
                && notes.limit != Some(Counter::Extensions)
            {
                parts.push(spent(Counter::Extensions));
            }
        }
        if let Some(counter) = notes.limit {
            parts.push(spent(counter));
        }
        if self.ledger.is_stalled() {
            parts.push(STALLED.to_owned());
        }
        match event(notes.stop) {
            Some(Event::Setback(setback)) => {
                parts.push(format!("the work stopped as `{}`: {}", setback.kind, setback.reason))
            }
            Some(Event::Verdict(record)) => {
                let detail = match record.verdict.findings.first() {
                    Some(finding) if record.route != Route::Blocked => &finding.detail,
                    _ => &record.verdict.summary,
                };
                parts.push(format!("the last verdict stands: {detail}"));
            }
            _ => {}
        }
        if parts.is_empty() {
            parts.push(self.reason_from_node());
        }
        parts.iter().map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join("; ")
    }

    /// Why the run stopped, where no record says: from the node at which it did.
    fn reason_from_node(&self) -> String {
        let node = self.flow().node(self.stopped_at.unwrap_or(self.node));
        if let Some(index) = self.notes.answers.last()
            && let Event::Answer(answer) = &self.history[*index].event
            && answer.node == **node.name()
        {
            return format!("`{}` ended with `{}`", answer.node, answer.exit);
        }
        match node.spec().needs.first() {
            Some(need) => {
                format!("`{}` needs authority that the run lacks, such as `{need}`", node.name())
            }
            None => format!("the flow gave up at `{}`", node.name()),
        }
    }
}
