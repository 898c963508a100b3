//! A reviewer's verdict, and what becomes of a pass on files that have changed.

use std::collections::HashSet;
use std::sync::Arc;

use countersign_contract::{Judgement, Problems, Refusal, Route, Topic, Verdict, choose_from};
use countersign_graph::{Exit, Subject};

use super::ReplyContext;
use crate::transition::Conclusion;
use crate::{Event, RunState, VerdictRecord, VerdictSource};

pub(super) fn exit_for(route: Route) -> Exit {
    match route {
        Route::Pass => Exit::Pass,
        Route::Repair => Exit::Repair,
        Route::Evidence => Exit::Evidence,
        Route::Replan => Exit::Replan,
        Route::Blocked => Exit::Blocked,
    }
}

impl RunState {
    pub(super) fn review(
        &self,
        mut verdict: Verdict,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let subject = context.awaited.subject.unwrap_or(Subject::Final);
        self.take_rulings(&mut verdict, subject, context);
        verdict.check(&mut context.problems);
        let abouts = verdict
            .findings
            .iter_mut()
            .enumerate()
            .map(|(index, finding)| (format!("findings[{index}].about"), &mut finding.about));
        self.check_finding_subjects(abouts, &mut context.problems);
        context.refuse_if_faulty()?;

        let faults_only_the_summary = verdict.verdict == Judgement::Repair
            && verdict.findings.iter().all(|finding| self.names_the_summary(&finding.about));
        let route = if subject == Subject::Plan {
            verdict.route_for_plan()
        } else if faults_only_the_summary {
            Route::Evidence
        } else {
            verdict.route_for_work()
        };
        let changes = context.observed.file_changes();
        if self.ending.is_some() {
            self.require_observed_files(context.observed)?;
        }
        let is_last_gate = self.ledger.is_last_gate(subject, self.shape());
        let drift = if route == Route::Pass && subject != Subject::Plan {
            self.ledger.drift_at_gate(is_last_gate, changes)
        } else {
            Vec::new()
        };
        let is_void = route == Route::Pass
            && (!drift.is_empty() || (is_last_gate && self.ledger.checks_outdated));

        let (event, exit) = if is_void {
            let reviewer = context.actor.name();
            verdict.summary =
                format!("The pass by `{reviewer}` is void. It said: {}", verdict.summary);
            (self.void_verdict(subject, verdict, drift), Exit::Stale)
        } else {
            let record = VerdictRecord {
                subject,
                step: self.step_id(subject),
                verdict,
                route,
                source: VerdictSource::Reviewer,
                files: Vec::new(),
            };
            let exit = if faults_only_the_summary { Exit::Reword } else { exit_for(route) };
            (Event::Verdict(Arc::new(record)), exit)
        };
        Ok(match self.ending {
            None => Conclusion::exit([event], exit),
            Some(_) => Conclusion::stay([event, Event::Rechecked { renewed: exit == Exit::Pass }]),
        })
    }

    /// Passes a step that meets its gate again, if its earlier review still holds.
    pub(super) fn review_unprompted(&self) -> Option<Conclusion> {
        let holds = self.node().subject() == Some(Subject::Step)
            && self.arrived_in == self.revision
            && self.ledger.earlier_review_holds(self.shape())
            && self.unsettled_exceptions().is_empty();
        if holds { Some(Conclusion::exit([Event::ReviewHolds], Exit::Pass)) } else { None }
    }

    /// Trims each `about`, and reports one that names no criterion, step or fixed topic.
    pub(super) fn check_finding_subjects<'a>(
        &self,
        abouts: impl Iterator<Item = (String, &'a mut String)>,
        problems: &mut Problems,
    ) {
        let ledger = &self.ledger;
        let steps = || ledger.steps.iter().map(|record| record.step.id.as_str());
        // Built only when needed, so that a finding about the current step costs the same in any plan.
        let mut all_steps: Option<HashSet<&str>> = None;
        for (place, about) in abouts {
            *about = about.trim().to_owned();
            let is_known = ledger.criterion(about).is_some()
                || ledger.current_step().is_some_and(|record| record.step.id.as_str() == about)
                || self.names_the_summary(about)
                || Topic::ALL.iter().any(|topic| topic.as_str() == about)
                || all_steps.get_or_insert_with(|| steps().collect()).contains(about.as_str());
            if !is_known && !problems.is_full() {
                let known = Topic::ALL
                    .iter()
                    .map(|topic| topic.as_str())
                    .chain(ledger.criteria().iter().map(|one| one.id.as_str()))
                    .chain(steps());
                let hint = format!(
                    "{} A demand that the contract does not make belongs in `notes`.",
                    choose_from(about, known)
                );
                problems.add(
                    place,
                    format!("`{about}` is not a criterion, a step or a topic"),
                    hint,
                );
            }
        }
    }
}
