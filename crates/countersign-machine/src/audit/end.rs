//! What `complete` needs, and the little that may follow the end of a run.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;

use countersign_contract::{CheckName, Route, RowResult};
use countersign_graph::{Activity, Flow};

use super::files::is_among;
use super::steps::Progress;
use super::{Auditor, Promise};
use crate::{ChangeSource, Ending, Event, FileChange, VerdictSource};

/// How far a recheck has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Recheck {
    Begun,
    Checked,
    Reviewed,
}

/// What the auditor keeps of a run that has ended.
pub(super) struct End<'a> {
    is_complete: bool,
    /// The checks of the last gate, which a recheck must pass again.
    checks: BTreeSet<&'a CheckName>,
    /// The files that the run changed.
    own: HashSet<&'a str>,
    /// The files whose latest change since the end is upstream's.
    from_upstream: HashSet<&'a str>,
    recheck: Option<Recheck>,
}

impl<'a> Auditor<'a> {
    pub(super) fn finish(&mut self, ending: &Ending) {
        let of_steps = self.work.steps.iter().flat_map(|state| self.checks_of(state.step));
        let of_contract = self.contract.into_iter().flat_map(|contract| contract.checks());
        let end = End {
            is_complete: ending.outcome == Flow::COMPLETE,
            checks: of_steps.chain(of_contract).collect(),
            own: self.files.since_start.paths().collect(),
            from_upstream: HashSet::new(),
            recheck: None,
        };
        if end.is_complete {
            for lack in self.lacks(ending, &end.checks) {
                self.breach(Promise::ComputedOutcome, format!("the run ends `complete` {lack}"));
            }
            self.check_final_files();
            self.require_exceptions_for_terms();
            self.require_grants("the run ends `complete`");
        } else if ending.reason.is_none() {
            let detail = format!("the run ends `{}` with no reason", ending.outcome);
            self.breach(Promise::ComputedOutcome, detail);
        }
        self.end = Some(end);
    }

    /// What the run lacks for `complete`, each as the end of a sentence.
    fn lacks(&self, ending: &Ending, checks: &BTreeSet<&'a CheckName>) -> Vec<String> {
        let (work, gates) = (&self.work, &self.gates);
        let mut lacks = Vec::new();
        let general = [
            (self.node().is_complete_end(), "where its flow does not"),
            (!self.cancelling, "after it was cancelled"),
            (ending.unresolved.is_empty(), "with unresolved scope"),
            (gates.last_gate.is_some(), "without passing the last gate"),
            (gates.reviewer.is_some(), "without a review of the whole result"),
            (
                gates.approved || !self.is_owed(|shape| shape.result_approval),
                "without the user's approval of the result",
            ),
            (
                gates.accepted || !self.is_owed(|shape| shape.acceptance),
                "without the coordinator's acceptance",
            ),
        ];
        for (holds, lack) in general {
            if !holds {
                lacks.push(lack.to_owned());
            }
        }
        lacks.extend(self.plan_lacks().map(|lack| format!("without {lack}")));
        for state in work.steps.iter().filter(|state| state.progress != Progress::Accepted) {
            lacks.push(format!("although the step `{}` is not accepted", state.step.id));
        }
        for criterion in self.contract.iter().flat_map(|contract| contract.criteria()) {
            let id = &criterion.id;
            let went_to_review = work.rows.get(id).is_some_and(|row| *row != RowResult::Unmet);
            if work.uncovered.contains(id) || !went_to_review {
                lacks.push(format!("although the criterion `{id}` is not verified"));
            }
        }
        if let Some(passed) = &gates.last_gate {
            for name in checks.iter().filter(|name| !passed.contains(*name)) {
                lacks.push(format!("although the check `{name}` did not pass at the last gate"));
            }
        }
        lacks
    }

    fn check_final_files(&mut self) {
        if let Some(reviewer) = self.gates.reviewer {
            if self.work.result_authors.contains(reviewer) {
                let detail = format!("`{reviewer}` gave the last review, and worked on the result");
                self.breach(Promise::IndependentReview, detail);
            }
            self.require_verified_files("the run ends `complete`");
        }
        if let Some(path) = self.tampered_file() {
            let detail = format!("the run ends `complete` with the protected `{path}` changed");
            self.breach(Promise::BoundToContent, detail);
        }
        if let Some(run) = self.awaited_runs.first() {
            let detail = format!("the run ends `complete` before `{run}` was handed over");
            self.breach(Promise::HandoffFirst, detail);
        }
    }

    pub(super) fn has_ended_complete(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.is_complete)
    }

    /// A merge is followed by the same checks as a recheck.
    pub(super) fn begin_gate_after_end(&mut self) {
        if let Some(end) = &mut self.end {
            end.recheck = Some(Recheck::Begun);
        }
    }

    pub(super) fn require_verified_files(&mut self, what: &str) {
        if let Some(path) = self.files.since_verified.first() {
            let detail = format!("{what} although `{path}` changed after the last review");
            self.breach(Promise::BoundToContent, detail);
        }
    }

    pub(super) fn read_after_end(&mut self, event: &'a Event) {
        let Some(End { is_complete, recheck, .. }) = self.end else { return };
        let next = match (event, recheck) {
            (Event::Landing(step), _) => return self.read_landing(step),
            (Event::Notice(_), _) => recheck,
            (Event::Rechecking { .. }, _) if is_complete => Some(Recheck::Begun),
            (Event::Decision(decision), _)
                if is_complete && decision.activity == Activity::Accept =>
            {
                self.check_acceptor();
                self.require_verified_files("the result is accepted");
                recheck
            }
            (Event::Claimed(_) | Event::Released | Event::TakenOver, Some(_)) => recheck,
            (Event::Files(changes), _) => {
                self.change_files(changes);
                self.note_upstreams(changes);
                recheck
            }
            (Event::Adopted(adoption), _) if adoption.upstream.is_some() => recheck,
            (Event::Kept(_) | Event::ByProducts(_) | Event::Ignored(_) | Event::GitMoved(_), _) => {
                recheck
            }
            (Event::Undoing { .. }, _) => {
                self.require_user("undoes the work of a run that has ended");
                recheck
            }
            (Event::Undone, _) => recheck,
            (Event::Check(check), Some(Recheck::Begun)) => {
                self.note_check(check);
                recheck
            }
            (
                Event::Baseline(_) | Event::Judged(_) | Event::Exceptions(_),
                Some(Recheck::Begun),
            ) => {
                self.note_comparison(event);
                recheck
            }
            (Event::Cleared(_), Some(Recheck::Begun)) => {
                self.clear_recheck();
                Some(Recheck::Checked)
            }
            (Event::Verdict(record), Some(stage)) => {
                let is_reviewers = record.source == VerdictSource::Reviewer;
                if is_reviewers {
                    self.check_reviewer(record);
                    self.rule(&record.verdict.rulings);
                }
                if is_reviewers && record.route == Route::Pass && stage == Recheck::Checked {
                    self.gates.reviewer = self.by.map(|by| by.name());
                    Some(Recheck::Reviewed)
                } else {
                    Some(Recheck::Begun)
                }
            }
            (Event::Rechecked { renewed }, Some(stage)) => {
                if *renewed {
                    self.renew(stage);
                    self.require_grants("the evidence is renewed");
                }
                None
            }
            _ => return self.breach(Promise::ImmutableRecord, "the record goes on after the end"),
        };
        if let Some(end) = &mut self.end {
            end.recheck = next;
        }
    }

    fn note_upstreams(&mut self, changes: &'a [FileChange]) {
        let Some(end) = &mut self.end else { return };
        for change in changes {
            if change.source == ChangeSource::Upstream {
                end.from_upstream.insert(&change.path);
            } else {
                end.from_upstream.remove(change.path.as_str());
            }
        }
    }

    fn clear_recheck(&mut self) {
        let mut checks = self.end.iter().flat_map(|end| &end.checks);
        if let Some(name) = checks.find(|name| !self.gates.passed_now.contains(*name)) {
            let detail = format!("a recheck is cleared without the check `{name}`");
            self.breach(Promise::ComputedOutcome, detail);
        }
        self.check_excuses();
        let passed = take(&mut self.gates.passed_now);
        self.check_comparisons(&passed);
        self.files.bind();
    }

    fn renew(&mut self, stage: Recheck) {
        let matters = |path: &&str| {
            let Some(end) = &self.end else { return true };
            if end.from_upstream.contains(path) {
                return end.own.contains(path);
            }
            // Format 1 asked for a review only of what the run had changed, named or protected.
            !self.pins.format.is_first()
                || end.own.contains(path)
                || is_among(path, &self.work.named)
                || self.contract.is_some_and(|contract| contract.protected().matches(path))
        };
        let difference = take(&mut self.files.since_verified);
        let fault = match (stage, self.files.since_checked.first()) {
            (Recheck::Begun, _) => Some("without passing the checks and the review".to_owned()),
            (_, Some(path)) => Some(format!("although `{path}` changed after the checks")),
            (Recheck::Checked, None) => {
                difference.paths().find(matters).map(|path| format!("with no review of `{path}`"))
            }
            (Recheck::Reviewed, None) => None,
        };
        if let Some(fault) = fault {
            self.breach(Promise::BoundToContent, format!("the evidence is renewed {fault}"));
        }
        // A file that a review has let upstream's content replace is no longer the run's own.
        if let Some(End { own, from_upstream, .. }) = &mut self.end {
            own.retain(|path| !from_upstream.contains(path));
        }
    }
}
