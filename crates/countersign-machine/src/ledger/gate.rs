//! How evidence, checks, verdicts and decisions change the gate that a run is at.

use countersign_contract::{Artifact, Role, Route, Status};
use countersign_graph::{Activity, Exit, Shape, Subject};

use super::{CheckState, ItemState, Ledger, Owed};
use crate::{
    CheckOutcome, CheckRecord, Decision, Entry, FilesVersion, HandIn, HandInSource, Recorded,
    SetbackKind, VerdictRecord, VerdictSource,
};

impl Ledger {
    /// Keeps what evidence says of criteria that have fallen due, and of artifacts and evidence items.
    pub(super) fn note_claims(&mut self, hand_in: &Recorded<HandIn>) {
        for (at, row) in hand_in.evidence.criteria.iter().enumerate() {
            let index = self.criterion_index.get(&row.id).copied();
            if let Some(index) = index.filter(|index| self.has_fallen_due(&self.criteria[*index])) {
                self.criteria[index].evidence = Some((hand_in.clone(), at));
            }
        }
        if hand_in.source == HandInSource::Carried {
            return;
        }
        for artifact in &hand_in.evidence.artifacts {
            if let Artifact::Path(path) = artifact {
                self.named.insert(path.clone());
            }
        }
        let evidence = &hand_in.evidence;
        self.items.extend(
            evidence
                .skipped
                .iter()
                .map(|one| (one.check.clone(), ItemState::Skipped(one.impact.clone()))),
        );
        self.items.extend(
            evidence
                .shown
                .iter()
                .map(|one| (one.item.clone(), ItemState::Shown(one.evidence.clone()))),
        );
    }

    pub(super) fn hand_in(&mut self, hand_in: Recorded<HandIn>, entry: &Entry) {
        self.note_claims(&hand_in);
        self.resubmit(entry);
        self.gate.bound = self.files.version();
        match self.steps.get_mut(self.cursor) {
            Some(step) => {
                (step.attempts, step.evidence, step.review, step.regate) =
                    (step.attempts + 1, Some(hand_in), None, false)
            }
            None => (self.whole.round, self.whole.evidence) = (self.whole.round + 1, Some(hand_in)),
        }
    }

    /// The work goes back to its gate.
    fn resubmit(&mut self, entry: &Entry) {
        (self.gate.owed, self.gate.cleared) = (Owed::Gate, false);
        // The reviewer is shown the answer to their own findings, not a later answer to the engine's.
        if self.gate.reviewed.is_some() && self.gate.response.is_none()
            || self.gate.subject == Some(Subject::Plan)
        {
            self.gate.response = Some(entry.clone());
        }
        if entry.place.subject == Some(Subject::Plan) {
            return;
        }
        if self.current_step().is_some_and(|step| step.status != Status::ReadyForVerification) {
            self.move_step(Status::InProgress, Role::Executor);
            self.move_step(
                Status::ReadyForVerification,
                if entry.by.is_some() { Role::Executor } else { Role::Engine },
            );
        }
        self.unsettle_whole(self.current_step().is_none().then_some(Status::ReadyForVerification));
    }

    pub(super) fn note_check(&mut self, check: Recorded<CheckRecord>) {
        let on = (
            check.inputs,
            if check.inputs.is_some() { FilesVersion::default() } else { self.files.version() },
        );
        let before = self.checks.remove(&check.name);
        let mut failed_on = before.as_ref().and_then(|before| before.failed_on);
        let mut passed_on_rerun = before.is_some_and(|before| before.passed_on_rerun);
        match check.outcome {
            CheckOutcome::Passed => passed_on_rerun |= failed_on.take() == Some(on),
            CheckOutcome::Failed | CheckOutcome::TimedOut => failed_on = Some(on),
            CheckOutcome::CannotStart => {}
        }
        self.checks
            .insert(check.name.clone(), CheckState { latest: check, passed_on_rerun, failed_on });
    }

    pub(super) fn clear(&mut self, subject: Subject, shape: Shape) {
        (self.gate.subject, self.gate.cleared, self.gate.bound) =
            (Some(subject), true, self.files.version());
        self.gate.open = None;
        self.checks_outdated = false;
        self.whole.cleared |= self.is_last_gate(subject, shape);
        match subject {
            Subject::Step if !shape.step_review => self.move_step(Status::Verified, Role::Engine),
            Subject::Final if self.whole.review.is_none() => {
                self.whole.status = Some(Status::ReadyForVerification)
            }
            _ => {}
        }
    }

    pub(super) fn rule(&mut self, ruling: Recorded<VerdictRecord>, shape: Shape) {
        let (subject, route) = (ruling.subject, ruling.route);
        if route == Route::Pass {
            return self.pass(ruling, shape);
        }
        let status = match route {
            Route::Blocked => Status::Blocked,
            Route::Evidence => Status::PartiallyVerified,
            _ => Status::Rejected,
        };
        // A reviewer who could not judge has found nothing against what the checks showed.
        let keeps_checks = route == Route::Blocked && ruling.source == VerdictSource::Reviewer;
        let was_cleared = self.whole.cleared;
        match subject {
            Subject::Plan => (self.plan.reviewed, self.plan.approved) = (false, false),
            Subject::Step => {
                self.move_step(
                    status,
                    if ruling.by.is_some() { Role::Reviewer } else { Role::Engine },
                );
                self.unsettle_whole(None);
            }
            Subject::Final => self.unsettle_whole(Some(status)),
        }
        self.whole.cleared |= was_cleared && keeps_checks;
        let gate = &mut self.gate;
        (gate.subject, gate.cleared, gate.blocked) =
            (Some(subject), gate.cleared && keeps_checks, route == Route::Blocked);
        gate.owed = match route {
            Route::Blocked => Owed::Gate,
            Route::Evidence => Owed::Evidence,
            Route::Replan if subject == Subject::Plan => Owed::Work,
            _ => Owed::Repair,
        };
        match ruling.source {
            VerdictSource::Engine => gate.bound = self.files.version(),
            VerdictSource::Reviewer => {
                gate.reviewer = ruling.by.as_ref().map(|by| by.name().clone())
            }
            VerdictSource::Void | VerdictSource::Rejection => {}
        }
        if route == Route::Blocked {
            return;
        }
        let keys: Vec<_> = ruling
            .verdict
            .findings
            .iter()
            .map(|finding| (finding.about.clone(), finding.cause))
            .collect();
        gate.repeated = keys
            .iter()
            .filter(|key| gate.seen.contains(key))
            .map(|(about, _)| about.clone())
            .collect();
        gate.repeated.dedup();
        gate.seen.extend(keys);
        if matches!(ruling.source, VerdictSource::Reviewer | VerdictSource::Rejection) {
            (gate.reviewed, gate.response) = (Some(ruling.clone()), None);
        }
        if subject != Subject::Plan {
            for index in ruling
                .verdict
                .findings
                .iter()
                .filter_map(|finding| self.criterion_index.get(&*finding.about))
            {
                self.criteria[*index].verified = None;
            }
        }
        (gate.open, gate.opened_at, gate.disputed) = (Some(ruling), self.files.version(), false);
    }

    fn pass(&mut self, ruling: Recorded<VerdictRecord>, shape: Shape) {
        let (subject, cleared) = (ruling.subject, self.gate.cleared);
        self.gate = self.next_gate();
        if subject == Subject::Plan {
            self.plan.reviewed = true;
            return;
        }
        self.illegal_move |= !cleared;
        // The checks still stand, for a flow that has a second review.
        (self.gate.subject, self.gate.owed, self.gate.cleared) =
            (Some(subject), Owed::Gate, cleared);
        if subject == Subject::Step {
            self.move_step(Status::Verified, Role::Reviewer);
        }
        if self.is_last_gate(subject, shape) {
            for index in 0..self.criteria.len() {
                if self.has_fallen_due(&self.criteria[index]) {
                    self.criteria[index].verified = Some(ruling.clone());
                }
            }
            let whole = &mut self.whole;
            if !self.files.between(whole.verified_at, self.gate.bound).is_empty() {
                (whole.approved, whole.acceptance) = (false, None);
            }
            (whole.reviewed_at, whole.verified_at) = (self.gate.bound, self.gate.bound);
            (whole.status, whole.review) = (Some(Status::Verified), Some(ruling.clone()));
        }
        if let Some(step) = self.steps.get_mut(self.cursor) {
            for index in step.due.iter().filter_map(|id| self.criterion_index.get(id)) {
                self.criteria[*index].verified = Some(ruling.clone());
            }
            step.review = Some(ruling);
        }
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
            SetbackKind::Reassess | SetbackKind::Jump => {}
        }
    }

    pub(super) fn note_decision(&mut self, decision: Recorded<Decision>) {
        let chose = |exit: Exit| decision.choice == exit.as_str();
        match (decision.activity, decision.place.subject) {
            (Activity::Approve, Some(Subject::Plan)) => self.plan.approved = chose(Exit::Approve),
            (Activity::Approve, Some(Subject::Final)) => self.whole.approved = chose(Exit::Approve),
            (Activity::Accept, _) if chose(Exit::Accept) => {
                (self.whole.status, self.whole.acceptance) =
                    (Some(Status::AcceptedForHandoff), Some(decision));
            }
            _ => {}
        }
    }
}
