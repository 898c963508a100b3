//! The engine's own gate: checks, exceptions, promised artifacts, and what the executor admitted.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Cause, CheckName, ErrorCode, ExceptionKind, Finding, Judgement, NextAction, Refusal, Route,
    RowResult, StepId, Topic, Verdict,
};
use countersign_graph::{Activity, Subject};

use super::review::exit_for;
use crate::files::list_paths;
use crate::ledger::REPORTED_UNMET;
use crate::transition::Conclusion;
use crate::{
    CheckOutcome, CheckRecord, CriterionRecord, Event, ExceptionOrigin, ExceptionState,
    ExceptionStatus, FilesSeen, Judged, Observed, PathSeen, RunState, TestReport, Ticket,
    VerdictRecord, VerdictSource,
};

/// All that the engine has learned at one visit to a gate.
struct Visit<'a> {
    subject: Subject,
    /// The latest result of each check, whether it has just run or is reused.
    results: BTreeMap<&'a CheckName, &'a CheckRecord>,
    changed_during_rerun: &'a [String],
    report: &'a TestReport,
    exceptions: &'a [ExceptionStatus],
    files: &'a FilesSeen,
}

/// What the engine has against the work at a gate.
#[derive(Default)]
struct Objections {
    /// Defects, which a repair must answer.
    findings: Vec<Finding>,
    /// Causes that no repair can remove. Any of them blocks the gate.
    obstacles: Vec<String>,
    /// How many of the findings are about a check or an artifact that only the contract names.
    contract_findings: usize,
}

impl Objections {
    fn into_verdict(self) -> Option<Verdict> {
        if !self.obstacles.is_empty() {
            return Some(Verdict::new(Judgement::Blocked, self.obstacles.join(" "), self.findings));
        }
        if self.findings.is_empty() {
            return None;
        }
        let summary = "The engine turned the work back before any review.";
        Some(Verdict::new(Judgement::Repair, summary, self.findings))
    }
}

impl Visit<'_> {
    fn has_failed(&self, check: &Option<CheckName>) -> bool {
        let run = check.as_ref().and_then(|name| self.results.get(name));
        run.is_some_and(|run| run.outcome != CheckOutcome::Passed)
    }

    /// What a repair must answer about a check that ran, unless it passed or its old failures are asked for.
    fn fault_of_check(&self, run: &CheckRecord) -> Option<String> {
        let name = &run.name;
        let ending = match (run.outcome, run.exit_status) {
            (CheckOutcome::TimedOut, _) => "timed out".to_owned(),
            (_, Some(status)) if status != 0 => format!("failed with exit status {status}"),
            _ => "failed".to_owned(),
        };
        let comparison = self.report.checks.get(name);
        if let Some(failing) = comparison.map(|it| &it.failing).filter(|it| !it.is_empty()) {
            return Some(format!("The check `{name}` {ending}: {}.", failing.joined()));
        }
        if run.outcome == CheckOutcome::Passed {
            return None;
        }
        let is_old_failure = |status: &&ExceptionStatus| {
            status.kind == ExceptionKind::StillFailing && status.found.check.as_ref() == Some(name)
        };
        let mut old_failures = self.exceptions.iter().filter(is_old_failure).peekable();
        if !run.fails_as_at_start || old_failures.peek().is_none() {
            return Some(format!("The check `{name}` {ending}."));
        }
        let open = old_failures.filter(|status| status.state == ExceptionState::Open);
        let objections: Vec<String> = open.map(ExceptionStatus::objection).collect();
        if objections.is_empty() {
            return None;
        }
        Some(format!("The check `{name}` {ending}. {}", objections.join(" ")))
    }
}

impl RunState {
    /// Takes the results of the engine's checks, and clears the gate or turns the work back.
    pub(crate) fn report_checks(
        &self,
        ticket: Ticket,
        runs: Vec<CheckRecord>,
        changed_during_rerun: &[String],
        judged: Judged,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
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
        let has_run = |name: &&CheckName| runs.iter().any(|run| run.name == **name);
        if let Some(name) = self.checks_to_run(files).iter().find(|name| !has_run(name)) {
            return Err(Refusal::new(
                ErrorCode::Stale,
                format!("the check `{name}` has not run on the files as they are"),
                "Have the engine run the checks again.",
            )
            .with_next_action(NextAction::Advance(self.id().clone())));
        }
        let mut records = self.reused_passes(&runs, files);
        records.extend(runs);
        for run in &mut records {
            let baseline = self.baseline_at_gate(&run.name, &judged.baselines);
            run.fails_as_at_start &= baseline.is_some_and(|baseline| {
                matches!(baseline.outcome, CheckOutcome::Failed | CheckOutcome::TimedOut)
            });
        }
        let results: BTreeMap<_, _> = records.iter().map(|run| (&run.name, run)).collect();
        let a_check_failed = results.values().any(|run| !run.has_no_new_failure());
        self.require_comparisons(&judged, a_check_failed, files)?;
        let Judged { baselines, report, mut exceptions } = judged;
        for exception in &mut exceptions {
            self.hold_to_its_kind(exception, &baselines);
        }
        let exceptions = &self.exceptions_at_gate(&exceptions, files);
        let visit =
            Visit { subject, results, changed_during_rerun, report: &report, exceptions, files };
        let verdict = self.examine(&visit);

        let mut facts: Vec<Event> =
            baselines.into_iter().map(|baseline| Event::Baseline(Arc::new(baseline))).collect();
        facts.extend(records.into_iter().map(|run| Event::Check(Arc::new(run))));
        if report != TestReport::default() || self.ledger.judging.report.is_some() {
            facts.push(Event::Judged(Arc::new(report)));
        }
        Ok(self.conclude(subject, verdict, exceptions, facts, files))
    }

    /// Decides the gate at once if the run has no work folder and no check to run.
    pub(super) fn check_unprompted(&self) -> Option<Conclusion> {
        let subject = self.node().subject()?;
        let has_checks = !self.config.checks.is_empty() && !self.checks_at_gate().is_empty();
        if self.pins.work_folder.is_some() || has_checks {
            return None;
        }
        let files = &FilesSeen::default();
        let exceptions = &self.exceptions_at_gate(&[], files);
        let verdict = self.examine(&Visit {
            subject,
            results: BTreeMap::new(),
            changed_during_rerun: &[],
            report: &TestReport::default(),
            exceptions,
            files,
        });
        Some(self.conclude(subject, verdict, exceptions, Vec::new(), files))
    }

    /// A record for each check that did not run, because its last result still holds.
    fn reused_passes(&self, runs: &[CheckRecord], files: &FilesSeen) -> Vec<CheckRecord> {
        let mut records = Vec::new();
        if self.checks_must_wait(files) {
            return records;
        }
        for name in self.checks_at_gate() {
            if runs.iter().any(|run| run.name == name) || !self.has_pass_for(&name, files) {
                continue;
            }
            let Some(check) = self.ledger.checks.get(&name) else { continue };
            records.push(CheckRecord {
                reused: check.latest.reused.or(Some(check.latest.revision)),
                millis: 0,
                ..(*check.latest.record).clone()
            });
        }
        records
    }

    /// Adds the engine's verdict to `facts`. With none, it clears the gate, unless a user must rule first.
    fn conclude(
        &self,
        subject: Subject,
        verdict: Option<Verdict>,
        exceptions: &[ExceptionStatus],
        mut facts: Vec<Event>,
        files: &FilesSeen,
    ) -> Conclusion {
        facts.extend(self.exceptions_event(exceptions));
        if let Some(merge) = self.merge_at_gate() {
            return self.conclude_merge(merge, verdict, exceptions, facts, files);
        }
        let awaits_user = self.ending.is_none() && exceptions.iter().any(|it| it.awaits_a_user());
        if awaits_user && verdict.is_none() {
            facts.push(Event::RulingAwaited);
            return Conclusion::stay(facts);
        }
        let route = verdict.as_ref().map_or(Route::Pass, Verdict::route_for_work);
        facts.push(match verdict {
            None => Event::Cleared(subject),
            Some(verdict) => Event::Verdict(Arc::new(VerdictRecord {
                subject,
                step: self.step_id(subject),
                verdict,
                route,
                source: VerdictSource::Engine,
                files: Vec::new(),
            })),
        });
        if self.ending.is_none() {
            return Conclusion::exit(facts, exit_for(route));
        }
        // This is a recheck. It ends here, unless the checks passed and a review must follow.
        let needs_review = exceptions.iter().any(|status| status.state != ExceptionState::Granted)
            || self.ledger.difference_needs_review(&files.changes);
        if route != Route::Pass || !needs_review {
            facts.push(Event::Rechecked { renewed: route == Route::Pass });
        }
        Conclusion::stay(facts)
    }

    /// The id of the current step, if `subject` is a step.
    pub(super) fn step_id(&self, subject: Subject) -> Option<StepId> {
        let record = self.ledger.step_under(Some(subject))?;
        Some(record.step.id.clone())
    }

    /// The engine's verdict, if it has anything against the work.
    fn examine(&self, visit: &Visit<'_>) -> Option<Verdict> {
        let (subject, files) = (visit.subject, visit.files);
        let is_last_gate = self.ledger.is_last_gate(subject, self.shape());
        let mut objections = Objections::default();
        self.examine_changed_files(subject, files, &mut objections);
        self.examine_checks(visit, &mut objections);
        self.examine_exceptions(visit, &mut objections);
        self.examine_artifacts(subject, is_last_gate, files, &mut objections);
        self.examine_criteria(is_last_gate, &mut objections);
        if is_last_gate {
            self.examine_evidence_items(&mut objections);
        }

        // If steps were skipped and only the contract's own demands fail, a repair would ask an
        // accepted step for the very work that the user chose to leave out.
        let only_the_contract_fails = objections.contract_findings > 0
            && objections.contract_findings == objections.findings.len();
        if only_the_contract_fails && !self.ledger.skipped.is_empty() {
            let obstacle =
                "The contract asks for more than the accepted steps give, and steps were skipped.";
            objections.obstacles.push(obstacle.to_owned());
        }
        objections.into_verdict()
    }

    /// Turns the work back for each exception that nobody has asked for, or that was refused.
    fn examine_exceptions(&self, visit: &Visit<'_>, objections: &mut Objections) {
        for status in visit.exceptions {
            let topic = match status.kind {
                _ if status.state != ExceptionState::Open => continue,
                // The finding against its check speaks of it.
                ExceptionKind::StillFailing if visit.has_failed(&status.found.check) => continue,
                ExceptionKind::ProtectedChanged | ExceptionKind::TermsChanged => Topic::Constraint,
                _ => Topic::Regression,
            };
            if status.found.origin == ExceptionOrigin::Others {
                objections.obstacles.push(status.objection());
                continue;
            }
            let about = match topic {
                Topic::Constraint => topic.to_string(),
                _ => self.finding_about(None, visit.subject, topic),
            };
            objections.findings.push(Finding::new(about, Cause::Artifact, status.objection()));
        }
    }

    fn examine_changed_files(
        &self,
        subject: Subject,
        files: &FilesSeen,
        objections: &mut Objections,
    ) {
        const MOST_NAMED: usize = 20;
        for (path, why) in files.unreadable.iter().take(MOST_NAMED) {
            let about = self.finding_about(None, subject, Topic::Constraint);
            let detail =
                format!("The file `{path}` cannot be read, so it cannot be verified: {why}");
            objections.findings.push(Finding::new(about, Cause::Artifact, detail));
        }
        let restless = &self.ledger.folder.voided_again;
        if !restless.is_empty() {
            objections.obstacles.push(format!(
                "{} changed after the checks for the second time, so no pass can hold. If a tool writes there, the owner lists the path under `ignore` in the configuration, and pins that again.",
                list_paths(restless)
            ));
        }
    }

    fn examine_checks(&self, visit: &Visit<'_>, objections: &mut Objections) {
        // Finding the step that named each check reads the whole plan, so it waits for a failure.
        let named_by = LazyCell::new(|| self.ledger.checks_at_gate(self.is_at_last_gate()));
        for (name, run) in &visit.results {
            if run.outcome == CheckOutcome::CannotStart {
                let why = run.excerpt.trim();
                objections.obstacles.push(format!("The check `{name}` could not start: {why}"));
                continue;
            }
            let Some(detail) = visit.fault_of_check(run) else {
                if run.inputs.as_ref() != visit.files.inputs.get(*name) {
                    let paths = list_paths(visit.changed_during_rerun);
                    objections.obstacles.push(format!(
                        "The inputs of the check `{name}` changed again while it was rerun: {paths}. If a check writes these files, the owner lists them in its `outputs`."
                    ));
                }
                continue;
            };
            let step = named_by.get(*name).copied().flatten();
            if step.is_none() {
                objections.contract_findings += 1;
            }
            let about = self.finding_about(step, visit.subject, Topic::Regression);
            objections.findings.push(Finding::new(about, Cause::Artifact, detail));
        }
    }

    fn examine_artifacts(
        &self,
        subject: Subject,
        is_last_gate: bool,
        files: &FilesSeen,
        objections: &mut Objections,
    ) {
        for (path, step) in self.ledger.artifacts_at_gate(is_last_gate) {
            let fault = match files.paths.get(path) {
                Some(PathSeen::Present(_)) => continue,
                None if self.pins.work_folder.is_none() && self.ledger.inline.contains(path) => {
                    continue;
                }
                Some(PathSeen::Outside) => "leads outside the work folder",
                Some(PathSeen::Absent) | None => "does not exist",
            };
            if step.is_none() {
                objections.contract_findings += 1;
            }
            let about = self.finding_about(step, subject, Topic::Constraint);
            let detail = format!("The promised artifact `{path}` {fault}.");
            objections.findings.push(Finding::new(about, Cause::Artifact, detail));
        }
    }

    /// What a finding is about: the step that made the promise, or else the step at the gate, or else `topic`.
    pub(crate) fn finding_about(
        &self,
        promised_by: Option<&StepId>,
        subject: Subject,
        topic: Topic,
    ) -> String {
        match promised_by.cloned().or_else(|| self.step_id(subject)) {
            Some(step) => step.to_string(),
            None => topic.to_string(),
        }
    }

    /// Finds the due criteria that the evidence itself leaves unmet, or says nothing of. The last gate
    /// examines all of them, and any other gate those that the step's evidence reports on.
    fn examine_criteria(&self, is_last_gate: bool, objections: &mut Objections) {
        let ledger = &self.ledger;
        if is_last_gate {
            for criterion in ledger.criteria() {
                self.examine_criterion(criterion, objections);
            }
        } else if let Some(step) = ledger.current_step()
            && let Some(hand_in) = &step.evidence
        {
            for row in &hand_in.evidence.criteria {
                if let Some(criterion) = ledger.criterion(row.id.as_str()) {
                    self.examine_criterion(criterion, objections);
                }
            }
        }
    }

    fn examine_criterion(&self, criterion: &CriterionRecord, objections: &mut Objections) {
        if !self.ledger.is_due(criterion) {
            return;
        }
        let (cause, detail) = match criterion.row().map(|row| (row.result, &row.evidence)) {
            // An executor that cannot run commands must not have to lie. The reviewer judges.
            Some((RowResult::Met | RowResult::Unchecked, _)) => return,
            Some((RowResult::Unmet, why)) => (Cause::Artifact, format!("{REPORTED_UNMET}: {why}")),
            None => (Cause::Evidence, "The criterion has no evidence.".to_owned()),
        };
        objections.findings.push(Finding::new(criterion.id.as_str(), cause, detail));
    }

    /// Finds the items that the kind of work asks for, and that no evidence shows or lists as skipped.
    fn examine_evidence_items(&self, objections: &mut Objections) {
        if !self.ledger.skipped.is_empty() {
            return;
        }
        let missing = self.unaccounted_items();
        if !missing.is_empty() {
            let detail = format!(
                "This kind of work must show or list as skipped: `{}`.",
                missing.join("`, `")
            );
            objections.findings.push(Finding::new(
                Topic::Limitation.as_str(),
                Cause::Evidence,
                detail,
            ));
        }
    }
}
