//! What becomes of a merge: it keeps the run's review, or it sends the run back to work.

use std::sync::Arc;

use countersign_contract::{Cause, ErrorCode, Finding, Judgement, Refusal, Route, Topic, Verdict};
use countersign_graph::{Exit, Subject};

use super::{LandingStep, TargetMerge};
use crate::files::list_paths;
use crate::transition::Conclusion;
use crate::{
    Event, ExceptionOrigin, ExceptionState, ExceptionStatus, FilesSeen, RunState, VerdictRecord,
    VerdictSource,
};

fn verdict_event(verdict: Verdict, route: Route, source: VerdictSource) -> Event {
    let (subject, step, files) = (Subject::Final, None, Vec::new());
    Event::Verdict(Arc::new(VerdictRecord { subject, step, verdict, route, source, files }))
}

fn what_was_merged(TargetMerge { branch, commit, .. }: &TargetMerge) -> String {
    format!(
        "The work was verified, and then merged with `{branch}` as it is at {commit:.10}, which is \
         now its starting point. Keep what `{branch}` has changed, and do not commit."
    )
}

impl RunState {
    /// Whether the flow can lead from its end back to work that may still be completed.
    pub fn has_a_way_back(&self) -> bool {
        let edges = self.node().edges_for(Exit::Stale);
        self.open_edge(edges, false).is_ok_and(|edge| edge.to.can_complete())
    }

    pub(super) fn require_a_way_back(&self, merge: &TargetMerge) -> Result<(), Refusal> {
        if self.has_a_way_back() {
            return Ok(());
        }
        Err(Refusal::new(
            ErrorCode::LimitExceeded,
            format!(
                "the work conflicts with `{}` in {}, and the run's flow has no repair left",
                merge.branch,
                list_paths(&merge.conflicts)
            ),
            "Nothing has landed. Merge the branch into the work by hand, and verify that in a new run.",
        ))
    }

    pub(super) fn reopen_for_conflicts(&self, merge: &TargetMerge) -> Conclusion {
        let detail = format!(
            "{} These files conflict: {}. In a text file, the run's lines follow `<<<<<<<`, and the \
             branch's follow `=======`. Make each file right for both, and remove the markers. A \
             file with no markers was deleted or renamed on one side, or is not text. If it is right \
             as it is, dispute this finding.",
            what_was_merged(merge),
            list_paths(&merge.conflicts)
        );
        let finding = Finding::new(Topic::Regression.as_str(), Cause::Artifact, detail);
        let summary = format!("The work conflicts with `{}`.", merge.branch);
        let verdict = Verdict::new(Judgement::Repair, summary, [finding]);
        let facts = [
            LandingStep::Merged(merge.clone()).into(),
            LandingStep::Reopened.into(),
            verdict_event(verdict, Route::Repair, VerdictSource::Engine),
        ];
        Conclusion::exit(facts, Exit::Stale)
    }

    /// The merge that the open gate judges, if it judges one.
    pub(crate) fn merge_at_gate(&self) -> Option<&TargetMerge> {
        let (merge, _) = self.landing.merges.last()?;
        if self.landing.merge_is_unchecked { Some(merge) } else { None }
    }

    /// Ends the gate of a clean merge. `verdict` is what the engine has against it.
    pub(crate) fn conclude_merge(
        &self,
        merge: &TargetMerge,
        verdict: Option<Verdict>,
        exceptions: &[ExceptionStatus],
        mut facts: Vec<Event>,
        files: &FilesSeen,
    ) -> Conclusion {
        let verdict = verdict.or_else(|| unasked_exceptions(exceptions));
        let (mut verdict, source) = match (verdict, self.why_review_is_due(exceptions, files)) {
            (Some(verdict), _) => (verdict, VerdictSource::Engine),
            // There is nothing to mend. A void pass takes the work through its gate to a reviewer.
            (None, Some(why)) => {
                let finding = Finding::new(Topic::Regression.as_str(), Cause::Evidence, why);
                (Verdict::new(Judgement::Repair, "", [finding]), VerdictSource::Void)
            }
            (None, None) => {
                facts.extend([Event::Cleared(Subject::Final), Event::Rechecked { renewed: true }]);
                return Conclusion::stay(facts);
            }
        };
        let route = verdict.route_for_work();
        if route != Route::Blocked {
            verdict.summary = format!("The merge with `{}` did not pass.", merge.branch);
            if let Some(first) = verdict.findings.first_mut() {
                first.detail = format!("{} {}", first.detail, what_was_merged(merge));
            }
        }
        // No repair can lift what blocks a gate, so the run stays complete, and the landing stops.
        if route == Route::Blocked || !self.has_a_way_back() {
            facts.push(verdict_event(verdict, route, VerdictSource::Engine));
            facts.push(Event::Rechecked { renewed: false });
            return Conclusion::stay(facts);
        }
        facts.extend([LandingStep::Reopened.into(), verdict_event(verdict, route, source)]);
        Conclusion::exit(facts, Exit::Stale)
    }

    /// Why the run's review does not cover a merge that passes its checks, if it does not.
    fn why_review_is_due(
        &self,
        exceptions: &[ExceptionStatus],
        files: &FilesSeen,
    ) -> Option<String> {
        let log = &self.ledger.files;
        let drift = log.since(self.files_to_land(), &files.changes);
        if !drift.is_empty() {
            let paths = list_paths(drift.iter().map(|change| &change.path));
            return Some(format!("{paths} changed after the merge."));
        }
        let merged = log.since(self.ledger.verified_at(), &[]);
        let needs_ruling = |status: &&ExceptionStatus| {
            status.state != ExceptionState::Granted
                || merged.iter().any(|change| status.found.files.contains_key(&change.path))
        };
        let status = exceptions.iter().find(needs_ruling)?;
        Some(format!("The exception `{}` needs a ruling on the merged files.", status.id))
    }
}

/// The verdict against the exceptions that only the merge has, which an executor must mend or ask for.
fn unasked_exceptions(exceptions: &[ExceptionStatus]) -> Option<Verdict> {
    let mut findings = Vec::new();
    for status in exceptions {
        let is_asked = status.state == ExceptionState::Granted || status.request.is_some();
        if !is_asked && status.found.origin == ExceptionOrigin::Work {
            let about = Topic::Regression.as_str();
            findings.push(Finding::new(about, Cause::Artifact, status.objection()));
        }
    }
    if findings.is_empty() { None } else { Some(Verdict::new(Judgement::Repair, "", findings)) }
}
