//! How each event changes the ledger. Nothing here can refuse.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use countersign_contract::{ActorName, Contract, Mode, Role, Route, Status, Step, StepId};
use countersign_graph::{Activity, Shape, Subject};

use super::{CriterionRecord, GateState, Ledger, Owed, PlanRecord, StepRecord};
use crate::{ChildLink, Entry, Event, FilesVersion, Inheritance, PlanVersion, VerdictSource};

pub(super) fn add_name(names: &mut Vec<ActorName>, name: &ActorName) {
    if !names.contains(name) {
        names.push(name.clone());
    }
}

impl Ledger {
    /// Records a fact of a live run.
    pub(crate) fn record(&mut self, entry: &Entry, mode: Option<Mode>, shape: Shape) {
        self.judging.record(entry);
        self.record_of_family(entry);
        self.count_repetitions(entry);
        if matches!(
            entry.event,
            Event::Contract { .. } | Event::Verdict(_) | Event::Decision(_) | Event::Setback(_)
        ) {
            self.plan.holds = false;
        }
        match &entry.event {
            Event::PlanHolds { dropped } => self.keep_plan(dropped),
            Event::ReviewHolds => self.keep_review(shape),
            Event::Mode(mode) => self.plan.modes[*mode as usize] = true,
            Event::Contract { contract, .. } => self.adopt_contract(contract),
            Event::Inherited(inheritance) => self.inherit(inheritance),
            Event::Planned(version) => self.adopt_plan(version, entry, mode),
            Event::Adopted(adoption) => {
                self.record_of_files(entry);
                self.checks_outdated |= self.adopts_unchecked_content(adoption);
            }
            event if event.is_about_files() => self.record_of_files(entry),
            Event::Evidence(hand_in) => self.hand_in(entry.recorded(hand_in), entry),
            Event::Check(check) => self.note_check(entry.recorded(check)),
            Event::Cleared(subject) => self.clear(*subject, shape),
            Event::Verdict(record) => self.note_verdict(entry.recorded(record), shape),
            Event::Setback(setback) => self.set_back(setback.kind, entry),
            Event::Decision(decision) => self.note_decision(entry.recorded(decision)),
            Event::StepAccepted(_) => self.accept_step(),
            Event::StepSkipped { reason, .. } => self.skip_step(reason),
            Event::StepReopened(step) => self.reopen(step),
            Event::GateReentered => self.resubmit(entry),
            Event::Ended(ending) => {
                self.is_complete = Some(ending.is_complete());
                self.ended_at = Some(self.files.version());
            }
            Event::Linked(child) => self.children.push(ChildLink::clone(child)),
            Event::Handover(handover) => self.handovers.push(handover.clone()),
            Event::DependencyFailed { run, outcome } => {
                self.failed_dependencies.insert(run.clone(), outcome.clone());
            }
            _ => {}
        }
    }

    /// Records a fact of a run that has ended. Nothing here can change what the run achieved.
    pub(crate) fn record_after_end(&mut self, entry: &Entry) {
        self.judging.record(entry);
        self.note_recheck(entry);
        match &entry.event {
            event if event.is_about_files() => self.record_of_files(entry),
            Event::Check(check) => self.note_check(entry.recorded(check)),
            Event::Cleared(_) => self.gate.bound_to = self.files.version(),
            Event::Verdict(record) if record.source == VerdictSource::Reviewer => {
                match record.route {
                    Route::Pass => {
                        self.result.rechecked_by = entry.by.as_ref().map(|by| by.name().clone())
                    }
                    Route::Blocked => {}
                    _ => self.result.recheck_refused_at = Some(self.gate.bound_to),
                }
            }
            Event::Rechecked { renewed: true } => self.result.verified_at = self.gate.bound_to,
            Event::Decision(decision) => self.note_decision(entry.recorded(decision)),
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
            add_name(&mut self.result_authors, name);
        }
    }

    /// Notes that the run has come to a node, which takes up work that was stopped.
    pub(crate) fn arrive(&mut self, activity: Activity, subject: Option<Subject>) {
        self.plan.holds &= activity == Activity::Plan;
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
        if activity != Activity::Plan {
            self.plan.supplied = false;
        }
        self.gate.owed = match (activity, self.gate.owed) {
            _ if is_gate => Owed::Gate,
            (Activity::Repair, Owed::Work | Owed::Gate) => Owed::Repair,
            (Activity::Plan, _) | (_, Owed::Gate) => Owed::Work,
            (_, owed) => owed,
        };
        let Some(step) = self.step_under(subject) else {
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

    /// A gate with no history, bound to the same files as the current one.
    pub(super) fn next_gate(&self) -> GateState {
        GateState { bound_to: self.gate.bound_to, ..GateState::default() }
    }

    /// Takes back every gate that the whole result had passed, and gives it `status`.
    pub(super) fn reset_result(&mut self, status: Option<Status>) {
        let result = &mut self.result;
        result.status = status;
        result.cleared = false;
        result.review = None;
        result.approved = false;
        result.acceptance = None;
    }

    fn adopt_contract(&mut self, contract: &Arc<Contract>) {
        let previous = self.contract.replace(contract.clone());
        let old_index = take(&mut self.criterion_index);
        let old_records = take(&mut self.criteria);
        for (position, criterion) in contract.criteria().iter().enumerate() {
            // What is known of a criterion carries over only if it is worded the same.
            let record = match (&previous, old_index.get(&criterion.id)) {
                (Some(previous), Some(&old)) if previous.criteria()[old] == *criterion => {
                    old_records[old].clone()
                }
                _ => CriterionRecord {
                    id: criterion.id.clone(),
                    due_at: None,
                    evidence: None,
                    verified: None,
                },
            };
            self.criteria.push(record);
            self.criterion_index.insert(criterion.id.clone(), position);
        }
        self.contract_version += 1;
        let protected_since =
            if previous.is_some() { self.files.version() } else { FilesVersion::default() };
        self.protection.push((contract.protected().clone(), protected_since));
        self.named.extend(contract.artifacts().iter().cloned());
        self.named.extend(contract.protected().literals().map(str::to_owned));
        self.reset_result(None);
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
            meets_gate_again: false,
            earlier_review: None,
            accepted_at: None,
            spans: Vec::new(),
        });
    }

    fn inherit(&mut self, inheritance: &Inheritance) {
        for (at, inherited) in inheritance.steps.iter().enumerate() {
            self.cursor = self.steps.len();
            self.push_step(&inherited.step, inherited.authors.clone(), false);
            for index in inherited.due.iter().filter_map(|id| self.criterion_index.get(id)) {
                self.criteria[*index].due_at = Some(at);
                self.criteria[*index].verified = inherited.review.clone();
            }
            if let Some(hand_in) = &inherited.evidence {
                self.note_evidence(hand_in);
            }
            let record = &mut self.steps[self.cursor];
            record.status = Status::AcceptedForHandoff;
            record.accepted_at = Some(self.files.version());
            record.due = inherited.due.clone();
            record.evidence = inherited.evidence.clone();
            record.review = inherited.review.clone();
        }
        self.cursor = self.steps.len();
        self.accepted_at = self.files.version();
        self.result_authors.clone_from(&inheritance.result_authors);
        for (name, text) in inheritance.inline.iter() {
            self.inline.insert(name, text.clone());
        }
    }

    /// Replaces the unfinished steps with those of `version`, and opens the plan's gate.
    fn adopt_plan(&mut self, version: &PlanVersion, entry: &Entry, mode: Option<Mode>) {
        let replaced = self.steps.split_off(self.cursor);
        for old in &replaced {
            self.skipped.remove(&old.step.id);
        }
        let mut carried_authors = self.authors_to_carry(&replaced);
        let earlier_authors: HashMap<&StepId, &Vec<ActorName>> =
            replaced.iter().map(|old| (&old.step.id, &old.authors)).collect();
        self.plan = PlanRecord {
            version: self.plan.version + 1,
            contract_version: self.contract_version,
            authors: take(&mut self.plan.authors),
            supplied: version.supplied,
            modes: [mode == Some(Mode::Autonomous), mode == Some(Mode::Interactive)],
            ..PlanRecord::default()
        };
        // An agent that brings its own plan is the author of that plan, and of each step that it ticked.
        let supplier = match &entry.by {
            Some(by) if version.supplied && !by.is_user() => Some(by.name()),
            _ => None,
        };
        if let Some(agent) = supplier {
            add_name(&mut self.plan.authors, agent);
        }
        self.steps.reserve(version.steps.steps().len());
        for step in version.steps.steps() {
            // The first new step takes all the carried authors, and leaves none for the others.
            let mut authors = take(&mut carried_authors);
            if let Some(earlier) = earlier_authors.get(&step.id) {
                for name in *earlier {
                    add_name(&mut authors, name);
                }
            }
            let ticked = version.ticked.contains(&step.id);
            if ticked && let Some(agent) = supplier {
                add_name(&mut authors, agent);
                add_name(&mut self.result_authors, agent);
            }
            self.push_step(step, authors, ticked);
        }
        self.assign_criteria_to_steps();
        self.plan.steps = self.steps.iter().map(|record| record.step.clone()).collect();
        if self.gate.subject != Some(Subject::Plan) {
            self.gate = GateState { subject: Some(Subject::Plan), ..self.next_gate() };
        }
        self.gate.owed = Owed::Gate;
        self.gate.open_verdict = None;
        self.gate.response = Some(entry.clone());
        self.reset_result(None);
    }

    /// Those whose work on the `replaced` steps is still in the files. They stay authors, whatever
    /// the new steps are called.
    fn authors_to_carry(&self, replaced: &[StepRecord]) -> Vec<ActorName> {
        let mut authors: BTreeSet<&ActorName> =
            replaced.iter().flat_map(|old| &old.authors).collect();
        if self.plan.version == 0 {
            // Before its first plan, a run's only authors are those of the run that it continues.
            authors.extend(&self.result_authors);
        }
        authors.into_iter().cloned().collect()
    }

    /// Gives the criteria to the steps of a new plan, with no evidence yet.
    fn assign_criteria_to_steps(&mut self) {
        self.find_where_criteria_fall_due();
        for criterion in &mut self.criteria {
            if criterion.due_at.is_some_and(|at| at >= self.cursor) {
                criterion.evidence = None;
                criterion.verified = None;
            }
        }
    }

    /// Makes each criterion that an unfinished step covers fall due at the last such step.
    pub(super) fn find_where_criteria_fall_due(&mut self) {
        for criterion in &mut self.criteria {
            if criterion.due_at.is_some_and(|at| at >= self.cursor) {
                criterion.due_at = None;
            }
        }
        for (position, record) in self.steps.iter().enumerate().skip(self.cursor) {
            for index in record.step.covers.iter().filter_map(|id| self.criterion_index.get(id)) {
                self.criteria[*index].due_at = Some(position);
            }
        }
        for step in &mut self.steps {
            step.due.clear();
        }
        for criterion in &self.criteria {
            if let Some(at) = criterion.due_at {
                self.steps[at].due.push(criterion.id.clone());
            }
        }
    }

    fn accept_step(&mut self) {
        self.move_step(Status::AcceptedForHandoff, Role::Engine);
        if let Some(step) = self.steps.get_mut(self.cursor) {
            step.accepted_at = Some(self.gate.bound_to);
            if self.accepted_at != self.gate.bound_to {
                step.spans.push((self.accepted_at, self.gate.bound_to));
            }
        }
        self.accepted_at = self.gate.bound_to;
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
            self.result.round += 1;
            self.result.status.get_or_insert(Status::ReadyForVerification);
        }
    }

    /// Takes the cursor back to a finished step. The accepted steps after it must pass their gates again.
    fn reopen(&mut self, id: &StepId) {
        let Some(at) = self.steps[..self.cursor].iter().position(|record| record.step.id == *id)
        else {
            return;
        };
        let doubted: BTreeSet<String> =
            self.open_findings().map(|finding| finding.about.clone()).collect();
        for later in at + 1..self.cursor {
            if self.steps[later].skipped.is_none() {
                self.cursor = later;
                self.move_step(Status::InProgress, Role::Engine);
                let record = &mut self.steps[later];
                record.meets_gate_again = true;
                let is_doubted = doubted.contains(record.step.id.as_str())
                    || record.step.covers.iter().any(|id| doubted.contains(id.as_str()));
                record.earlier_review = if is_doubted { None } else { record.review.clone() };
            }
        }
        self.cursor = at;
        self.steps[at].earlier_review = None;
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
        self.reset_result(None);
    }
}
