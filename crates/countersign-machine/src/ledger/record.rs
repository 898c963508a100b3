//! How each event changes the ledger. Nothing here can refuse.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use countersign_contract::{Actor, ActorName, Contract, Mode, Role, Route, Status, Step, StepId};
use countersign_graph::{Activity, Shape, Subject};

use super::{CriterionRecord, Gate, Ledger, Owed, PlanRecord, StepRecord};
use crate::{Entry, Event, FilesVersion, Inheritance, PlanVersion, VerdictSource};

fn add_name(names: &mut Vec<ActorName>, name: &ActorName) {
    if !names.contains(name) {
        names.push(name.clone());
    }
}

impl Ledger {
    /// Records a fact of a live run.
    pub(crate) fn record(&mut self, entry: &Entry, mode: Option<Mode>, shape: Shape) {
        match &entry.event {
            Event::Mode(mode) => self.plan.modes[*mode as usize] = true,
            Event::Contract { contract, .. } => self.adopt_contract(contract),
            Event::Inherited(inheritance) => self.inherit(inheritance),
            Event::Planned(version) => self.adopt_plan(version, entry, mode),
            Event::Files(changes) => self.files.record(changes.iter().cloned()),
            Event::Evidence(hand_in) => self.hand_in(entry.sign(hand_in), entry),
            Event::Check(check) => self.note_check(entry.sign(check)),
            Event::Cleared(subject) => self.clear(*subject, shape),
            Event::Verdict(ruling) => self.rule(entry.sign(ruling), shape),
            Event::Setback(setback) => self.set_back(setback.kind, entry),
            Event::Decision(decision) => self.note_decision(entry.sign(decision)),
            Event::StepAccepted(_) => self.accept_step(),
            Event::StepSkipped { reason, .. } => self.skip_step(reason),
            Event::StepReopened(step) => self.reopen(step),
            Event::Ended(ending) => self.is_complete = Some(ending.is_complete()),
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
            Event::Files(changes) => self.files.record(changes.iter().cloned()),
            Event::Check(check) => self.note_check(entry.sign(check)),
            Event::Cleared(_) => self.gate.bound = self.files.version(),
            Event::Verdict(ruling) if ruling.source == VerdictSource::Reviewer => {
                match ruling.route {
                    Route::Pass => {
                        self.whole.rechecked_by = entry.by.as_ref().map(|by| by.name().clone())
                    }
                    Route::Blocked => {}
                    _ => self.whole.recheck_refused_at = Some(self.gate.bound),
                }
            }
            Event::Rechecked { renewed: true } => self.whole.verified_at = self.gate.bound,
            Event::Decision(decision) => self.note_decision(entry.sign(decision)),
            _ => {}
        }
    }

    /// Counts `name` among the authors of `subject`.
    pub(crate) fn add_author(&mut self, name: &ActorName, subject: Subject, is_work: bool) {
        match (subject, self.steps.get_mut(self.cursor)) {
            (Subject::Plan, _) => add_name(&mut self.plan.authors, name),
            (_, Some(step)) => add_name(&mut step.authors, name),
            _ => {}
        }
        if is_work {
            add_name(&mut self.workers, name);
        }
    }

    /// Notes that the run has come to a node, which takes up work that was stopped.
    pub(crate) fn arrive(&mut self, activity: Activity, subject: Option<Subject>) {
        let leaves_the_plan = matches!(subject, Some(Subject::Step | Subject::Final))
            && activity != Activity::Deliver;
        if leaves_the_plan && self.gate.subject == Some(Subject::Plan) {
            self.gate = self.next_gate();
        }
        let is_gate = match activity {
            Activity::Check | Activity::Review => true,
            Activity::Plan | Activity::Execute | Activity::Control | Activity::Repair => false,
            _ => return,
        };
        self.gate.blocked = false;
        // A flow may lead a supplied plan straight to its gate, and only later to a plan node.
        self.plan.supplied &= activity == Activity::Plan;
        self.gate.owed = match (activity, self.gate.owed) {
            _ if is_gate => Owed::Gate,
            (Activity::Repair, Owed::Work | Owed::Gate) => Owed::Repair,
            (Activity::Plan, _) | (_, Owed::Gate) => Owed::Work,
            (_, owed) => owed,
        };
        let Some(step) = self.current_step().filter(|_| subject == Some(Subject::Step)) else {
            return;
        };
        // A flow may take a step to more work, or to another gate, before it accepts the step.
        if matches!(step.status, Status::Blocked | Status::Verified)
            || (step.status == Status::ReadyForVerification && !is_gate)
        {
            self.move_step(Status::InProgress, Role::Engine);
        }
        if is_gate {
            self.move_step(Status::ReadyForVerification, Role::Engine);
        }
    }

    pub(super) fn next_gate(&self) -> Gate {
        Gate { bound: self.gate.bound, ..Gate::default() }
    }

    /// Whatever the whole result had passed no longer speaks of it.
    pub(super) fn unsettle_whole(&mut self, status: Option<Status>) {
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
            if before.is_some() { self.files.version() } else { FilesVersion::default() },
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
        self.accepted_at = self.files.version();
        self.workers.clone_from(&inheritance.workers);
        inheritance.inline.iter().for_each(|(name, text)| self.inline.insert(name, text.clone()));
    }

    fn adopt_plan(&mut self, version: &PlanVersion, entry: &Entry, mode: Option<Mode>) {
        let replaced = self.steps.split_off(self.cursor);
        // The replaced steps' work is still in the folder, so their authors stay authors under any new id.
        // Before its first plan, a run's only workers are those of the run that it continues.
        let inherited = self.workers.iter().filter(|_| self.plan.version == 0);
        let carried: BTreeSet<&ActorName> =
            replaced.iter().flat_map(|old| &old.authors).chain(inherited).collect();
        let mut carried = Vec::from_iter(carried.into_iter().cloned());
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
        // An agent that brings its own plan wrote it, and each tick in it is that agent's claim.
        let supplier =
            entry.by.as_ref().filter(|by| version.supplied && !by.is_user()).map(Actor::name);
        supplier.into_iter().for_each(|agent| add_name(&mut self.plan.authors, agent));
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
            let ticked = version.ticked.contains(&step.id);
            if let Some(agent) = supplier.filter(|_| ticked) {
                add_name(&mut names, agent);
                add_name(&mut self.workers, agent);
            }
            self.push_step(step, names, ticked);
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
        if self.current_step().is_some_and(|step| step.status == Status::Verified) {
            self.move_step(Status::InProgress, Role::Engine);
        }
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
