//! The engine's own gate: checks, protected files, promised artifacts, and what the executor admitted.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Cause, CheckName, ErrorCode, Finding, Judgement, NextAction, Refusal, Route, RowResult, StepId,
    Topic, Verdict,
};
use countersign_graph::{Activity, Subject};

use super::review::exit_for;
use crate::files::list_paths;
use crate::transition::Conclusion;
use crate::{
    CheckOutcome, CheckRecord, CriterionRecord, Event, FilesSeen, Observed, PathSeen, RunState,
    Ticket, VerdictRecord, VerdictSource,
};

/// The checks that have just run, by name.
type CheckRuns<'a> = BTreeMap<&'a CheckName, &'a CheckRecord>;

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

impl RunState {
    /// Takes the results of the engine's checks, and clears the gate or turns the work back.
    pub(crate) fn report_checks(
        &self,
        ticket: Ticket,
        runs: Vec<CheckRecord>,
        changed_during_rerun: &[String],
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
        let ran: CheckRuns<'_> = runs.iter().map(|run| (&run.name, run)).collect();
        if let Some(name) = self.checks_to_run(files).iter().find(|name| !ran.contains_key(name)) {
            return Err(Refusal::new(
                ErrorCode::Stale,
                format!("the check `{name}` has not run on the files as they are"),
                "Have the engine run the checks again.",
            )
            .with_next_action(NextAction::Advance(self.id().clone())));
        }
        let verdict = self.examine(subject, &ran, changed_during_rerun, files);
        let mut facts = self.reused_passes(&ran, files);
        facts.extend(runs.into_iter().map(|run| Event::Check(Arc::new(run))));
        Ok(self.conclude(subject, verdict, facts, files))
    }

    /// Decides the gate at once if the run has no work folder and no check to run.
    pub(super) fn check_unprompted(&self) -> Option<Conclusion> {
        let subject = self.node().subject()?;
        let has_checks = !self.config.checks.is_empty() && !self.checks_at_gate().is_empty();
        if self.pins.work_folder.is_some() || has_checks {
            return None;
        }
        let files = FilesSeen::default();
        let verdict = self.examine(subject, &CheckRuns::new(), &[], &files);
        Some(self.conclude(subject, verdict, Vec::new(), &files))
    }

    /// An event for each check that did not run, because its last pass still holds.
    fn reused_passes(&self, ran: &CheckRuns<'_>, files: &FilesSeen) -> Vec<Event> {
        let mut events = Vec::new();
        for name in self.checks_at_gate() {
            if ran.contains_key(&name) || !self.has_pass_for(&name, files) {
                continue;
            }
            let Some(check) = self.ledger.checks.get(&name) else { continue };
            events.push(Event::Check(Arc::new(CheckRecord {
                reused: check.latest.reused.or(Some(check.latest.revision)),
                millis: 0,
                excerpt: String::new(),
                output: None,
                ..(*check.latest.record).clone()
            })));
        }
        events
    }

    /// Adds the engine's verdict to `facts`, or clears the gate if there is none.
    fn conclude(
        &self,
        subject: Subject,
        verdict: Option<Verdict>,
        mut facts: Vec<Event>,
        files: &FilesSeen,
    ) -> Conclusion {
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
        if route != Route::Pass || !self.ledger.difference_needs_review(&files.changes) {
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
    fn examine(
        &self,
        subject: Subject,
        ran: &CheckRuns<'_>,
        changed_during_rerun: &[String],
        files: &FilesSeen,
    ) -> Option<Verdict> {
        let is_last_gate = self.is_at_last_gate();
        let mut objections = Objections::default();
        self.examine_protected_files(files, &mut objections);
        self.examine_changed_files(subject, files, &mut objections);
        self.examine_checks(subject, ran, changed_during_rerun, files, &mut objections);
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

    fn examine_protected_files(&self, files: &FilesSeen, objections: &mut Objections) {
        // After the end, a merge may rightly bring new tests. The recheck's reviewer is shown them.
        if self.ending.is_some() {
            return;
        }
        let (own, others): (Vec<_>, Vec<_>) = self
            .ledger
            .protected_changes(files)
            .into_iter()
            .partition(|change| change.source.is_own());
        if !own.is_empty() {
            let paths = list_paths(own.iter().map(|change| &change.path));
            let detail = format!(
                "Protected files were changed or deleted: {paths}. If you changed them, name them in `undo`, and the engine restores them exactly. If you did not, or if they are wrong, leave them and answer `blocked`: only a user can adopt a change or lift the protection."
            );
            objections.findings.push(Finding::new(
                Topic::Constraint.as_str(),
                Cause::Artifact,
                detail,
            ));
        }
        if let Some(first) = others.first() {
            let paths = list_paths(others.iter().map(|change| &change.path));
            objections.obstacles.push(format!(
                "Protected files were changed {}: {paths}. That is not the executor's to undo. A user can `adopt` the change, or take it back.",
                first.source.phrase()
            ));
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

    fn examine_checks(
        &self,
        subject: Subject,
        ran: &CheckRuns<'_>,
        changed_during_rerun: &[String],
        files: &FilesSeen,
        objections: &mut Objections,
    ) {
        // Finding the step that named each check reads the whole plan, so it waits for a failure.
        let named_by = LazyCell::new(|| self.ledger.checks_at_gate(self.is_at_last_gate()));
        for (name, run) in ran {
            let failure = match (run.outcome, run.exit_status) {
                (CheckOutcome::Passed, _) => {
                    if run.inputs.as_ref() != files.inputs.get(*name) {
                        let paths = list_paths(changed_during_rerun);
                        objections.obstacles.push(format!(
                        "The inputs of the check `{name}` changed again while it was rerun: {paths}. If a check writes these files, the owner lists them in its `outputs`."
                    ));
                    }
                    continue;
                }
                (CheckOutcome::CannotStart, _) => {
                    let why = run.excerpt.trim();
                    objections.obstacles.push(format!("The check `{name}` could not start: {why}"));
                    continue;
                }
                (CheckOutcome::TimedOut, _) => "timed out".to_owned(),
                (CheckOutcome::Failed, Some(status)) => format!("failed with exit status {status}"),
                (CheckOutcome::Failed, None) => "failed".to_owned(),
            };
            let step = named_by.get(*name).copied().flatten();
            if step.is_none() {
                objections.contract_findings += 1;
            }
            let about = self.finding_about(step, subject, Topic::Regression);
            let detail = format!("The check `{name}` {failure}.");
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
    fn finding_about(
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

    /// Finds the due criteria that the evidence itself leaves unmet or unproven. The last gate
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
            Some((RowResult::Met, _)) => return,
            Some((RowResult::Unmet, why)) => {
                (Cause::Artifact, format!("The criterion was reported unmet: {why}"))
            }
            Some((RowResult::Unchecked, why)) => {
                (Cause::Evidence, format!("The criterion was reported unchecked: {why}"))
            }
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
