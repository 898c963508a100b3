//! How evidence, checks, verdicts and decisions change the gate that a run is at.

use countersign_contract::{Artifact, Role, Route, Status};
use countersign_graph::{Activity, Exit, Shape, Subject};

use super::{CheckState, InputsOfRun, ItemState, Ledger, Owed};
use crate::{
    CheckOutcome, CheckRecord, Decision, Entry, HandIn, HandInSource, Recorded, SetbackKind,
    VerdictRecord, VerdictSource,
};

impl Ledger {
    /// Keeps what evidence says of criteria that have fallen due, and of artifacts and evidence items.
    pub(super) fn note_evidence(&mut self, hand_in: &Recorded<HandIn>) {
        let evidence = &hand_in.evidence;
        for (position, row) in evidence.criteria.iter().enumerate() {
            if let Some(&index) = self.criterion_index.get(&row.id)
                && self.is_due(&self.criteria[index])
            {
                self.criteria[index].evidence = Some((hand_in.clone(), position));
            }
        }
        if hand_in.source == HandInSource::Carried {
            return;
        }
        for artifact in &evidence.artifacts {
            if let Artifact::Path(path) = artifact {
                self.named.insert(path.clone());
            }
        }
        for skipped in &evidence.skipped {
            self.items.insert(skipped.check.clone(), ItemState::Skipped(skipped.impact.clone()));
        }
        for shown in &evidence.shown {
            self.items.insert(shown.item.clone(), ItemState::Shown(shown.evidence.clone()));
        }
    }

    pub(super) fn hand_in(&mut self, hand_in: Recorded<HandIn>, entry: &Entry) {
        self.note_evidence(&hand_in);
        self.resubmit(entry);
        self.gate.bound_to = self.files.version();
        self.gate.failed_attempts.clear();
        match self.steps.get_mut(self.cursor) {
            Some(step) => {
                if hand_in.source != HandInSource::Carried {
                    step.earlier_review = None;
                }
                step.attempts += 1;
                step.evidence = Some(hand_in);
                step.review = None;
                step.meets_gate_again = false;
            }
            None => {
                self.result.round += 1;
                self.result.evidence = Some(hand_in);
            }
        }
    }

    /// The work goes back to its gate.
    pub(super) fn resubmit(&mut self, entry: &Entry) {
        if entry.by.is_some() {
            self.last_act_of_executor = entry.revision;
        }
        self.gate.owed = Owed::Gate;
        self.gate.cleared = false;
        // The reviewer is shown the answer to their own findings, not a later answer to the engine's.
        let answers_a_review = self.gate.last_findings.is_some() && self.gate.response.is_none();
        if answers_a_review || self.gate.subject == Some(Subject::Plan) {
            self.gate.response = Some(entry.clone());
        }
        if entry.place.subject == Some(Subject::Plan) {
            return;
        }
        let Some(step) = self.current_step() else {
            self.reset_result(Some(Status::ReadyForVerification));
            return;
        };
        if step.status != Status::ReadyForVerification {
            let role = if entry.by.is_some() { Role::Executor } else { Role::Engine };
            self.move_step(Status::InProgress, Role::Executor);
            self.move_step(Status::ReadyForVerification, role);
        }
        self.reset_result(None);
    }

    pub(super) fn note_check(&mut self, check: Recorded<CheckRecord>) {
        let inputs = match check.inputs {
            Some(digest) => InputsOfRun::Digest(digest),
            None => InputsOfRun::Files(self.files.version()),
        };
        let before = self.checks.remove(&check.name);
        let mut failed_on = before.as_ref().and_then(|before| before.failed_on);
        let mut passed_on_rerun = before.is_some_and(|before| before.passed_on_rerun);
        match check.outcome {
            CheckOutcome::Passed => {
                if failed_on == Some(inputs) {
                    passed_on_rerun = true;
                }
                failed_on = None;
            }
            CheckOutcome::Failed | CheckOutcome::TimedOut => failed_on = Some(inputs),
            CheckOutcome::CannotStart => {}
        }
        self.checks
            .insert(check.name.clone(), CheckState { latest: check, passed_on_rerun, failed_on });
    }

    /// Records that the engine found nothing against the work at the gate for `subject`.
    pub(super) fn clear(&mut self, subject: Subject, shape: Shape) {
        self.gate.subject = Some(subject);
        self.gate.cleared = true;
        self.gate.bound_to = self.files.version();
        self.gate.open_verdict = None;
        self.checks_outdated = false;
        if self.is_last_gate(subject, shape) {
            self.result.cleared = true;
        }
        match subject {
            Subject::Step if !shape.step_review => self.move_step(Status::Verified, Role::Engine),
            Subject::Final if self.result.review.is_none() => {
                self.result.status = Some(Status::ReadyForVerification)
            }
            _ => {}
        }
    }

    pub(super) fn note_verdict(&mut self, record: Recorded<VerdictRecord>, shape: Shape) {
        if record.route == Route::Pass {
            self.pass(record, shape);
            return;
        }
        if let Some(step) = self.steps.get_mut(self.cursor) {
            step.earlier_review = None;
        }
        match record.source {
            VerdictSource::Void => self.note_void(&record),
            VerdictSource::Engine => self.folder.voided_again.clear(),
            VerdictSource::Reviewer | VerdictSource::Rejection => {}
        }
        self.turn_back(&record);
        if record.route != Route::Blocked {
            self.open_findings_of(record);
        }
    }

    /// Takes back what the subject of a verdict had passed, and notes what the run now owes.
    fn turn_back(&mut self, record: &Recorded<VerdictRecord>) {
        let (subject, route) = (record.subject, record.route);
        let status = match route {
            Route::Blocked => Status::Blocked,
            Route::Evidence => Status::PartiallyVerified,
            _ => Status::Rejected,
        };
        let result_was_cleared = self.result.cleared;
        match subject {
            Subject::Plan => {
                self.plan.reviewed = false;
                self.plan.approved = false;
            }
            Subject::Step => {
                let role = if record.by.is_some() { Role::Reviewer } else { Role::Engine };
                self.move_step(status, role);
                self.reset_result(None);
            }
            Subject::Final => self.reset_result(Some(status)),
        }
        if route == Route::Blocked && record.source == VerdictSource::Reviewer {
            // A reviewer who could not judge has found nothing against what the checks showed.
            self.result.cleared = result_was_cleared;
        } else {
            self.gate.cleared = false;
        }
        let gate = &mut self.gate;
        gate.subject = Some(subject);
        gate.blocked = route == Route::Blocked;
        gate.owed = match route {
            Route::Blocked => Owed::Gate,
            Route::Evidence => Owed::Evidence,
            Route::Replan if subject == Subject::Plan => Owed::Work,
            _ => Owed::Repair,
        };
        match record.source {
            VerdictSource::Engine => gate.bound_to = self.files.version(),
            VerdictSource::Reviewer => {
                gate.reviewer = record.by.as_ref().map(|by| by.name().clone())
            }
            VerdictSource::Void | VerdictSource::Rejection => {}
        }
    }

    /// Makes the findings of a verdict the ones that the next repair must answer.
    fn open_findings_of(&mut self, record: Recorded<VerdictRecord>) {
        let gate = &mut self.gate;
        let findings = &record.verdict.findings;
        let keys: Vec<_> =
            findings.iter().map(|finding| (finding.about.clone(), finding.cause)).collect();
        let repeated = keys.iter().filter(|key| gate.earlier_findings.contains(key));
        gate.repeated = repeated.map(|(about, _)| about.clone()).collect();
        gate.repeated.dedup();
        gate.earlier_findings.extend(keys);
        if matches!(record.source, VerdictSource::Reviewer | VerdictSource::Rejection) {
            gate.last_findings = Some(record.clone());
            gate.findings_at = gate.bound_to;
            gate.response = None;
        }
        if record.subject != Subject::Plan {
            for finding in findings {
                if let Some(&index) = self.criterion_index.get(&*finding.about) {
                    self.criteria[index].verified = None;
                }
            }
        }
        gate.open_verdict = Some(record);
        gate.opened_at = self.files.version();
        gate.disputed = false;
    }

    fn pass(&mut self, record: Recorded<VerdictRecord>, shape: Shape) {
        let subject = record.subject;
        let was_cleared = self.gate.cleared;
        self.gate = self.next_gate();
        if subject == Subject::Plan {
            self.plan.reviewed = true;
            return;
        }
        if !was_cleared {
            self.illegal_move = true;
        }
        // The checks still stand, for a flow that has a second review.
        self.gate.subject = Some(subject);
        self.gate.owed = Owed::Gate;
        self.gate.cleared = was_cleared;
        if subject == Subject::Step {
            self.move_step(Status::Verified, Role::Reviewer);
        }
        if self.is_last_gate(subject, shape) {
            self.pass_result(&record);
        }
        if let Some(step) = self.steps.get_mut(self.cursor) {
            for index in step.due.iter().filter_map(|id| self.criterion_index.get(id)) {
                self.criteria[*index].verified = Some(record.clone());
            }
            step.review = Some(record);
        }
    }

    /// A pass at the last gate verifies the whole result, and every criterion that is due.
    fn pass_result(&mut self, record: &Recorded<VerdictRecord>) {
        for index in 0..self.criteria.len() {
            if self.is_due(&self.criteria[index]) {
                self.criteria[index].verified = Some(record.clone());
            }
        }
        let result = &mut self.result;
        // An approval or an acceptance speaks only of the files that it was given for.
        let has_assent = result.approved || result.acceptance.is_some();
        if has_assent && !self.files.between(result.verified_at, self.gate.bound_to).is_empty() {
            result.approved = false;
            result.acceptance = None;
        }
        result.reviewed_at = self.gate.bound_to;
        result.verified_at = self.gate.bound_to;
        result.status = Some(Status::Verified);
        result.review = Some(record.clone());
    }

    pub(super) fn set_back(&mut self, kind: SetbackKind, entry: &Entry) {
        match kind {
            SetbackKind::Disputed => {
                self.gate.disputed = true;
                self.resubmit(entry);
            }
            SetbackKind::Blocked | SetbackKind::Failed | SetbackKind::Lost => {
                self.gate.blocked = true;
                if entry.place.subject == Some(Subject::Step) {
                    self.move_step(
                        Status::Blocked,
                        if entry.by.is_some() { Role::Executor } else { Role::Engine },
                    );
                }
            }
            SetbackKind::FailedAttempt => self.gate.failed_attempts.push(entry.clone()),
            SetbackKind::Reassess | SetbackKind::Jump => {}
        }
    }

    pub(super) fn note_decision(&mut self, decision: Recorded<Decision>) {
        let chose = |exit: Exit| decision.choice == exit.as_str();
        match (decision.activity, decision.place.subject) {
            (Activity::Approve, Some(Subject::Plan)) => self.plan.approved = chose(Exit::Approve),
            (Activity::Approve, Some(Subject::Final)) => {
                self.result.approved = chose(Exit::Approve)
            }
            (Activity::Accept, _) if chose(Exit::Accept) => {
                self.result.status = Some(Status::AcceptedForHandoff);
                self.result.acceptance = Some(decision);
            }
            _ => {}
        }
    }
}
