//! The engine's own gate: checks, protected files, promised artifacts, and what the executor admitted.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Cause, CheckName, ErrorCode, Finding, Judgement, NextAction, Refusal, Route, RowResult, StepId,
    Topic, Verdict,
};
use countersign_graph::{Activity, Exit, Subject};

use super::review::exit_for;
use crate::files::name_some;
use crate::transition::Proposal;
use crate::{
    CheckOutcome, CheckRecord, Event, FilesSeen, Observed, PathSeen, RunState, Ticket,
    VerdictRecord, VerdictSource,
};

impl RunState {
    pub(crate) fn report_checks(
        &self,
        ticket: Ticket,
        runs: Vec<CheckRecord>,
        restless: &[String],
        observed: &Observed,
    ) -> Result<Proposal, Refusal> {
        let awaited = self.awaited_for(ticket)?;
        let (Activity::Check, Some(subject), Some(files)) =
            (awaited.activity, awaited.subject, &observed.files)
        else {
            return Err(Refusal::new(
                ErrorCode::OutOfTurn,
                "the run is not waiting for checks",
                "Read the run again.",
            ));
        };
        let ran: BTreeMap<&CheckName, &CheckRecord> =
            runs.iter().map(|run| (&run.name, run)).collect();
        if let Some(name) = self.checks_to_run(files).iter().find(|name| !ran.contains_key(name)) {
            return Err(Refusal::new(
                ErrorCode::Stale,
                format!("the check `{name}` has not run on the files as they are"),
                "Have the engine run the checks again.",
            )
            .with_next_action(NextAction::Advance(self.id().clone())));
        }
        let verdict = self.examine(subject, &ran, restless, files);
        let mut facts: Vec<Event> = self.reused_passes(&ran, files).collect();
        facts.extend(runs.into_iter().map(|run| Event::Check(Arc::new(run))));
        Ok(self.conclude(subject, verdict, facts, files).after_files(&files.changes))
    }

    /// With no work folder and no check there is nothing to look at outside the ledger.
    pub(super) fn check_unprompted(&self) -> Option<Proposal> {
        let subject = self.node().subject()?;
        let has_checks = || !self.config.checks.is_empty() && !self.checks_at_gate().is_empty();
        if self.pins.work_folder.is_some() || has_checks() {
            return None;
        }
        let files = FilesSeen::default();
        Some(self.conclude(
            subject,
            self.examine(subject, &BTreeMap::new(), &[], &files),
            Vec::new(),
            &files,
        ))
    }

    fn reused_passes<'a>(
        &'a self,
        ran: &'a BTreeMap<&CheckName, &CheckRecord>,
        files: &'a FilesSeen,
    ) -> impl Iterator<Item = Event> + 'a {
        let reusable = self
            .checks_at_gate()
            .into_iter()
            .filter(|name| !ran.contains_key(name) && self.has_pass_for(name, files));
        reusable.filter_map(|name| self.ledger.checks.get(&name)).map(|check| {
            let reused = check.latest.reused.or(Some(check.latest.revision));
            Event::Check(Arc::new(CheckRecord {
                reused,
                millis: 0,
                excerpt: String::new(),
                output: None,
                ..(*check.latest.record).clone()
            }))
        })
    }

    fn conclude(
        &self,
        subject: Subject,
        verdict: Option<Verdict>,
        mut facts: Vec<Event>,
        files: &FilesSeen,
    ) -> Proposal {
        let route = verdict.as_ref().map_or(Route::Pass, Verdict::route_for_work);
        facts.push(verdict.map_or(Event::Cleared(subject), |verdict| {
            let step = self.step_id(subject);
            Event::Verdict(Arc::new(VerdictRecord {
                subject,
                step,
                verdict,
                route,
                source: VerdictSource::Engine,
                files: Vec::new(),
            }))
        }));
        if self.ending.is_none() {
            return Proposal::exit(
                facts,
                if route == Route::Pass { Exit::Pass } else { exit_for(route) },
            );
        }
        if route != Route::Pass || !self.ledger.difference_needs_review(&files.changes) {
            facts.push(Event::Rechecked { renewed: route == Route::Pass });
        }
        Proposal::stay(facts)
    }

    pub(super) fn step_id(&self, subject: Subject) -> Option<StepId> {
        self.ledger
            .current_step()
            .filter(|_| subject == Subject::Step)
            .map(|record| record.step.id.clone())
    }

    /// The engine's verdict, if it has anything against the work.
    fn examine(
        &self,
        subject: Subject,
        ran: &BTreeMap<&CheckName, &CheckRecord>,
        restless: &[String],
        files: &FilesSeen,
    ) -> Option<Verdict> {
        let (ledger, last) = (&self.ledger, self.is_at_last_gate());
        let about = |step: Option<&StepId>, topic: Topic| {
            step.cloned()
                .or_else(|| self.step_id(subject))
                .map_or(topic.to_string(), |id| id.to_string())
        };
        let mut findings = Vec::new();
        let mut obstacles = Vec::new();
        // The findings about the contract's own checks and artifacts, which no one step promised.
        let mut of_the_contract = 0;

        // After the end, a merge may rightly bring new tests. The recheck's reviewer is shown them.
        let tampered = if self.ending.is_none() {
            ledger.protected_changes(&files.changes)
        } else {
            Vec::new()
        };
        if !tampered.is_empty() {
            let detail = format!(
                "Protected files were changed or deleted: {}. Restore them exactly. If they are wrong, say so: only a user can lift the protection.",
                name_some(tampered.iter().map(|change| &change.path))
            );
            findings.push(Finding::new(Topic::Constraint.as_str(), Cause::Artifact, detail));
        }
        let needed = LazyCell::new(|| ledger.checks_at_gate(last));
        for (name, run) in ran {
            let failure = match (run.outcome, run.exit_status) {
                (CheckOutcome::CannotStart, _) => {
                    obstacles.push(format!(
                        "The check `{name}` could not start: {}",
                        run.excerpt.trim()
                    ));
                    continue;
                }
                (CheckOutcome::Passed, _) if run.inputs.as_ref() == files.inputs.get(*name) => {
                    continue;
                }
                (CheckOutcome::Passed, _) => {
                    obstacles.push(format!(
                        "The inputs of the check `{name}` changed again while it was rerun: {}. If a check writes these files, the owner lists them in its `outputs`.",
                        name_some(restless)
                    ));
                    continue;
                }
                (CheckOutcome::TimedOut, _) => "timed out".to_owned(),
                (CheckOutcome::Failed, Some(status)) => format!("failed with exit status {status}"),
                (CheckOutcome::Failed, None) => "failed".to_owned(),
            };
            let step = needed.get(*name).copied().flatten();
            of_the_contract += usize::from(step.is_none());
            findings.push(Finding::new(
                about(step, Topic::Regression),
                Cause::Artifact,
                format!("The check `{name}` {failure}."),
            ));
        }
        for (path, step) in ledger.artifacts_at_gate(last) {
            let fault = match files.paths.get(path) {
                Some(PathSeen::Present(_)) => continue,
                None if self.pins.work_folder.is_none() && ledger.inline.contains(path) => {
                    continue;
                }
                Some(PathSeen::Outside) => "leads outside the work folder",
                _ => "does not exist",
            };
            of_the_contract += usize::from(step.is_none());
            findings.push(Finding::new(
                about(step, Topic::Constraint),
                Cause::Artifact,
                format!("The promised artifact `{path}` {fault}."),
            ));
        }
        self.find_admissions(last, &mut findings);
        // Reopening an accepted step would demand of it the very work that the user chose to leave out.
        if !ledger.skipped.is_empty() && of_the_contract > 0 && of_the_contract == findings.len() {
            obstacles.push(
                "The contract asks for more than the accepted steps give, and steps were skipped."
                    .to_owned(),
            );
        }

        match (findings.is_empty(), obstacles.is_empty()) {
            (true, true) => None,
            (_, false) => Some(Verdict::new(Judgement::Blocked, obstacles.join(" "), findings)),
            (false, true) => Some(Verdict::new(
                Judgement::Repair,
                "The engine turned the work back before any review.",
                findings,
            )),
        }
    }

    /// What the evidence itself leaves unmet or unproven.
    fn find_admissions(&self, last: bool, findings: &mut Vec<Finding>) {
        let ledger = &self.ledger;
        let reported =
            ledger.current_step().and_then(|record| record.evidence.as_ref()).filter(|_| !last);
        let reported = reported
            .into_iter()
            .flat_map(|hand_in| &hand_in.evidence.criteria)
            .filter_map(|row| ledger.criterion(row.id.as_str()));
        let all = if last { ledger.criteria() } else { &[] };
        for criterion in reported.chain(all).filter(|criterion| ledger.has_fallen_due(criterion)) {
            let id = criterion.id.as_str();
            match criterion.row().map(|row| (row.result, &row.evidence)) {
                Some((RowResult::Met, _)) => {}
                Some((RowResult::Unmet, why)) => findings.push(Finding::new(
                    id,
                    Cause::Artifact,
                    format!("The criterion was reported unmet: {why}"),
                )),
                Some((RowResult::Unchecked, why)) => findings.push(Finding::new(
                    id,
                    Cause::Evidence,
                    format!("The criterion was reported unchecked: {why}"),
                )),
                None => findings.push(Finding::new(
                    id,
                    Cause::Evidence,
                    "The criterion has no evidence.",
                )),
            }
        }
        let missing =
            if last && ledger.skipped.is_empty() { self.unaccounted_items() } else { Vec::new() };
        if !missing.is_empty() {
            let detail = format!(
                "This kind of work must show or list as skipped: `{}`.",
                missing.join("`, `")
            );
            findings.push(Finding::new(Topic::Limitation.as_str(), Cause::Evidence, detail));
        }
    }
}
