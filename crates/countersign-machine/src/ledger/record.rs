//! How each event changes the ledger. Nothing here can refuse.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use countersign_contract::{
    ActorName, Artifact, Contract, Mode, Role, Route, Status, Step, StepId,
};
use countersign_graph::{Activity, Exit, Shape, Subject};

use super::{CheckState, CriterionRecord, Gate, ItemState, Ledger, Owed, PlanRecord, StepRecord};
use crate::{
    CheckOutcome, CheckRecord, Decision, Entry, Event, HandIn, HandInSource, Inheritance, Mark,
    PlanVersion, Ruling, RulingSource, SetbackKind, Signed,
};

impl Ledger {
    /// Records a fact of a live run.
    pub(crate) fn record(&mut self, entry: &Entry, mode: Option<Mode>, shape: Shape) {
        match &entry.event {
            Event::Mode(mode) => self.plan.modes[*mode as usize] = true,
            Event::Contract { contract, .. } => self.adopt_contract(contract),
            Event::Inherited(inheritance) => self.inherit(inheritance),
            Event::Planned(version) => self.adopt_plan(version, entry, mode),
            Event::Files(changes) => self.files.record(changes),
            Event::Evidence(hand_in) => self.hand_in(entry.sign(hand_in), entry),
            Event::Check(check) => self.note_check(entry.sign(check)),
            Event::Cleared(subject) => self.clear(*subject, shape),
            Event::Verdict(ruling) => self.rule(entry.sign(ruling), shape),
            Event::Setback(setback) => self.set_back(setback.kind, entry),
            Event::Decision(decision) => self.note_decision(entry.sign(decision)),
            Event::StepAccepted(_) => self.accept_step(),
            Event::StepSkipped { reason, .. } => self.skip_step(reason),
            Event::StepReopened(step) => self.reopen(step),
            Event::Linked(child) => self.children.push(child.clone()),
            Event::Handover(handover) => self.handovers.push(handover.clone()),
            Event::DependencyFailed { run, outcome } => {
                _ = self.failed_dependencies.insert(run.clone(), outcome.clone())
            }
            _ => {}
        }
    }

    /// Records a fact of a run that has ended. Nothing here can change what the run achieved.
    pub(crate) fn record_after_end(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Files(changes) => self.files.record(changes),
            Event::Check(check) => self.note_check(entry.sign(check)),
            Event::Cleared(_) => self.gate.bound = self.files.mark(),
            Event::Verdict(ruling)
                if ruling.source == RulingSource::Reviewer
                    && !matches!(ruling.route, Route::Pass | Route::Blocked) =>
            {
                self.whole.recheck_refused_at = Some(self.gate.bound);
            }
            Event::Rechecked { renewed: true } => self.whole.verified_at = self.gate.bound,
            Event::Decision(decision) => self.note_decision(entry.sign(decision)),
            _ => {}
        }
    }

    /// Counts `name` among the authors of `subject`.
    pub(crate) fn add_author(&mut self, name: &ActorName, subject: Subject, is_work: bool) {
        let add = |names: &mut Vec<ActorName>| {
            if !names.contains(name) {
                names.push(name.clone());
            }
        };
        match (subject, self.steps.get_mut(self.cursor)) {
            (Subject::Plan, _) => add(&mut self.plan.authors),
            (_, Some(step)) => add(&mut step.authors),
            _ => {}
        }
        if is_work {
            add(&mut self.workers);
        }
    }

    /// Notes that the run has come to a node, which takes up work that was stopped.
    pub(crate) fn arrive(&mut self, activity: Activity, subject: Option<Subject>) {
        let is_work = matches!(
            activity,
            Activity::Plan | Activity::Execute | Activity::Control | Activity::Repair
        );
        if !is_work && !matches!(activity, Activity::Check | Activity::Review) {
            return;
        }
        self.gate.blocked = false;
        if activity == Activity::Plan {
            self.gate.owed = Owed::Work;
            return;
        }
        self.plan.supplied = false;
        if subject == Some(Subject::Plan) {
            return;
        }
        if self.gate.subject == Some(Subject::Plan) {
            self.gate = self.next_gate();
        }
        if self.current_step().is_some_and(|step| step.status == Status::Blocked) {
            self.move_step(Status::InProgress, Role::Engine);
        }
        if !is_work && self.current_step().is_some_and(|step| step.status == Status::InProgress) {
            self.move_step(Status::ReadyForVerification, Role::Engine);
        }
    }

    fn next_gate(&self) -> Gate {
        Gate { bound: self.gate.bound, ..Gate::default() }
    }

    /// Whatever the whole result had passed no longer speaks of it.
    fn unsettle_whole(&mut self, status: Option<Status>) {
        let whole = &mut self.whole;
        (whole.status, whole.cleared, whole.review, whole.approved, whole.acceptance) =
            (status, false, None, false, None);
    }

    fn adopt_contract(&mut self, contract: &Arc<Contract>) {
        let before = self.contract.replace(contract.clone());
        let (old_index, old_records) = (take(&mut self.criterion_index), take(&mut self.criteria));
        for (at, criterion) in contract.criteria().iter().enumerate() {
            let same = |old: &&usize| {
                before.as_ref().is_some_and(|before| before.criteria()[**old] == *criterion)
            };
            let kept =
                old_index.get(&criterion.id).filter(same).map(|old| old_records[*old].clone());
            self.criteria.push(kept.unwrap_or_else(|| CriterionRecord {
                id: criterion.id.clone(),
                due_at: None,
                evidence: None,
                verified: None,
            }));
            self.criterion_index.insert(criterion.id.clone(), at);
        }
        self.contract_version += 1;
        self.protection.push((
            contract.protected().clone(),
            if before.is_some() { self.files.mark() } else { Mark::default() },
        ));
        self.named.extend(
            contract
                .artifacts()
                .iter()
                .cloned()
                .chain(contract.protected().literals().map(str::to_owned)),
        );
        self.plan.supplied = false;
        self.unsettle_whole(None);
    }

    fn push_step(&mut self, step: &Arc<Step>, authors: Vec<ActorName>, ticked: bool) {
        self.named.extend(step.artifacts.iter().cloned());
        self.steps.push(StepRecord {
            step: step.clone(),
            plan: self.plan.version,
            status: Status::InProgress,
            due: Vec::new(),
            attempts: 0,
            authors,
            evidence: None,
            review: None,
            skipped: None,
            ticked,
            regate: false,
            spans: Vec::new(),
        });
    }

    fn inherit(&mut self, inheritance: &Inheritance) {
        for (at, inherited) in inheritance.steps.iter().enumerate() {
            self.cursor = self.steps.len();
            self.push_step(&inherited.step, inherited.authors.clone(), false);
            for index in inherited.due.iter().filter_map(|id| self.criterion_index.get(id)) {
                (self.criteria[*index].due_at, self.criteria[*index].verified) =
                    (Some(at), inherited.review.clone());
            }
            inherited.evidence.iter().for_each(|hand_in| self.note_claims(hand_in));
            let record = &mut self.steps[self.cursor];
            (record.status, record.due) = (Status::AcceptedForHandoff, inherited.due.clone());
            (record.evidence, record.review) =
                (inherited.evidence.clone(), inherited.review.clone());
        }
        self.cursor = self.steps.len();
        self.workers.clone_from(&inheritance.workers);
        self.inline = inheritance.inline.clone();
    }

    fn adopt_plan(&mut self, version: &PlanVersion, entry: &Entry, mode: Option<Mode>) {
        let replaced = self.steps.split_off(self.cursor);
        // The open step's work is still in the folder, so its authors stay authors under any new id.
        let mut carried = replaced.first().map(|open| open.authors.clone()).unwrap_or_default();
        let mut authors: HashMap<&StepId, &Vec<ActorName>> = HashMap::new();
        for old in &replaced {
            self.skipped.remove(&old.step.id);
            authors.insert(&old.step.id, &old.authors);
        }
        self.plan = PlanRecord {
            version: self.plan.version + 1,
            contract_version: self.contract_version,
            authors: take(&mut self.plan.authors),
            supplied: version.supplied,
            modes: [Mode::Autonomous, Mode::Interactive].map(|one| mode == Some(one)),
            ..PlanRecord::default()
        };
        for criterion in
            self.criteria.iter_mut().filter(|criterion| criterion.due_at >= Some(self.cursor))
        {
            criterion.due_at = None;
        }
        for step in version.steps.steps() {
            let mut names = take(&mut carried);
            let earlier = authors.get(&step.id).into_iter().copied().flatten();
            names.extend(earlier.filter(|name| !names.contains(name)).cloned().collect::<Vec<_>>());
            for index in step.covers.iter().filter_map(|id| self.criterion_index.get(id)) {
                let criterion = &mut self.criteria[*index];
                (criterion.due_at, criterion.evidence, criterion.verified) =
                    (Some(self.steps.len()), None, None);
            }
            self.push_step(step, names, version.ticked.contains(&step.id));
        }
        self.steps.iter_mut().for_each(|step| step.due.clear());
        for criterion in &self.criteria {
            if let Some(at) = criterion.due_at {
                self.steps[at].due.push(criterion.id.clone());
            }
        }
        self.plan.steps = self.steps.iter().map(|record| record.step.clone()).collect();
        if self.gate.subject != Some(Subject::Plan) {
            self.gate = Gate { subject: Some(Subject::Plan), ..self.next_gate() };
        }
        (self.gate.owed, self.gate.open, self.gate.response) =
            (Owed::Gate, None, Some(entry.clone()));
        self.unsettle_whole(None);
    }

    /// Keeps what evidence says of criteria that have fallen due, and of artifacts and evidence items.
    fn note_claims(&mut self, hand_in: &Signed<HandIn>) {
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
            match artifact {
                Artifact::Path(path) => _ = self.named.insert(path.clone()),
                Artifact::Inline { name, text } => {
                    _ = Arc::make_mut(&mut self.inline).insert(name.clone(), text.as_str().into())
                }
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

    fn hand_in(&mut self, hand_in: Signed<HandIn>, entry: &Entry) {
        self.note_claims(&hand_in);
        self.resubmit(entry);
        self.gate.bound = self.files.mark();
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

    fn note_check(&mut self, check: Signed<CheckRecord>) {
        let on = (
            check.inputs,
            if check.inputs.is_some() { Mark::default() } else { self.files.mark() },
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

    fn clear(&mut self, subject: Subject, shape: Shape) {
        (self.gate.subject, self.gate.cleared, self.gate.bound) =
            (Some(subject), true, self.files.mark());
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

    fn rule(&mut self, ruling: Signed<Ruling>, shape: Shape) {
        let (subject, route) = (ruling.subject, ruling.route);
        if route == Route::Pass {
            return self.pass(ruling, shape);
        }
        let status = match route {
            Route::Blocked => Status::Blocked,
            Route::Evidence => Status::PartiallyVerified,
            _ => Status::Rejected,
        };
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
        let gate = &mut self.gate;
        (gate.subject, gate.cleared, gate.blocked) =
            (Some(subject), false, route == Route::Blocked);
        gate.owed = match route {
            Route::Blocked => Owed::Gate,
            Route::Evidence => Owed::Evidence,
            Route::Replan if subject == Subject::Plan => Owed::Work,
            _ => Owed::Repair,
        };
        match ruling.source {
            RulingSource::Engine => gate.bound = self.files.mark(),
            RulingSource::Reviewer => {
                gate.reviewer = ruling.by.as_ref().map(|by| by.name().clone())
            }
            RulingSource::Void | RulingSource::Rejection => {}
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
        if matches!(ruling.source, RulingSource::Reviewer | RulingSource::Rejection) {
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
        (gate.open, gate.opened_at, gate.disputed) = (Some(ruling), self.files.mark(), false);
    }

    fn pass(&mut self, ruling: Signed<Ruling>, shape: Shape) {
        let (subject, cleared) = (ruling.subject, self.gate.cleared);
        self.gate = self.next_gate();
        if subject == Subject::Plan {
            self.plan.reviewed = true;
            return;
        }
        self.illegal_move |= !cleared;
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

    fn set_back(&mut self, kind: SetbackKind, entry: &Entry) {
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

    fn note_decision(&mut self, decision: Signed<Decision>) {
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

    fn accept_step(&mut self) {
        self.move_step(Status::AcceptedForHandoff, Role::Engine);
        let span = (self.accepted_at, self.gate.bound);
        if let Some(step) = self.steps.get_mut(self.cursor).filter(|_| span.0 != span.1) {
            step.spans.push(span);
        }
        self.accepted_at = self.gate.bound;
        self.leave_step();
    }

    fn skip_step(&mut self, reason: &Arc<str>) {
        self.move_step(Status::Blocked, Role::Engine);
        if let Some(step) = self.steps.get_mut(self.cursor) {
            step.skipped = Some(reason.clone());
            self.skipped.insert(step.step.id.clone());
        }
        self.leave_step();
    }

    fn leave_step(&mut self) {
        self.gate = self.next_gate();
        self.cursor = self.steps.len().min(self.cursor + 1);
        while self.current_step().is_some_and(|step| step.skipped.is_some()) {
            self.cursor += 1;
        }
        if self.current_step().is_none() {
            self.whole.round += 1;
            self.whole.status.get_or_insert(Status::ReadyForVerification);
        }
    }

    fn reopen(&mut self, id: &StepId) {
        let Some(at) = self.steps[..self.cursor].iter().position(|record| record.step.id == *id)
        else {
            return;
        };
        for later in at + 1..self.cursor {
            if self.steps[later].skipped.is_none() {
                self.cursor = later;
                self.move_step(Status::InProgress, Role::Engine);
                self.steps[later].regate = true;
            }
        }
        self.cursor = at;
        if self.steps[at].skipped.take().is_some() {
            self.skipped.remove(id);
        } else {
            let doubted = if self.gate.owed == Owed::Evidence {
                Status::PartiallyVerified
            } else {
                Status::Rejected
            };
            self.move_step(doubted, Role::Engine);
        }
        for criterion in self.criteria.iter_mut().filter(|criterion| criterion.due_at >= Some(at)) {
            criterion.verified = None;
        }
        self.gate.subject = Some(Subject::Step);
        self.unsettle_whole(None);
    }
}
