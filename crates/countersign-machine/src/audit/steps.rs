//! The plan, its steps, who worked on them, and what the evidence says of each criterion.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;

use countersign_contract::{
    ActorName, Contract, CriterionId, Evidence, Mode, Role, RowResult, Step, StepId,
};
use countersign_graph::{Activity, PlanSource, Subject};

use super::{Auditor, Promise};
use crate::{Event, HandIn, HandInSource, Inheritance, PlanVersion, SetbackKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Skipped,
    Open,
    HandedIn,
    Checked,
    Reviewed,
    Accepted,
}

pub(super) struct StepState<'a> {
    pub step: &'a Step,
    pub progress: Progress,
    pub authors: HashSet<&'a ActorName>,
    pub evidence: Option<&'a Evidence>,
    ticked: bool,
    /// If it was reviewed and accepted on its present evidence: how many changes the files had had by then.
    pub reviewed_after: Option<usize>,
    /// The files that it changed.
    pub own_files: Vec<&'a str>,
}

impl<'a> StepState<'a> {
    fn new(step: &'a Step, progress: Progress) -> Self {
        Self {
            step,
            progress,
            authors: HashSet::new(),
            evidence: None,
            ticked: false,
            reviewed_after: None,
            own_files: Vec::new(),
        }
    }
}

#[derive(Default)]
pub(super) struct Work<'a> {
    pub steps: Vec<StepState<'a>>,
    cursor: usize,
    positions: HashMap<String, usize>,
    /// There is a plan, and it was written for the contract as it stands.
    pub is_planned: bool,
    /// The plan came with the start, and no plan node has passed it on yet.
    pub is_supplied: bool,
    /// The change in hand amended a contract that had a plan.
    pub was_planned_before_amendment: bool,
    /// The plan was kept after an amendment, and no plan node has passed it on yet.
    pub plan_holds: bool,
    pub plan_authors: HashSet<&'a ActorName>,
    pub result_authors: HashSet<&'a ActorName>,
    /// The active criteria, with their wording.
    pub criteria: HashMap<&'a CriterionId, &'a str>,
    /// Those that no finished step covers in that wording.
    pub uncovered: BTreeSet<&'a CriterionId>,
    /// The latest row for each, in that wording.
    pub rows: HashMap<&'a CriterionId, RowResult>,
    /// Every path that the contract, a plan or evidence has named.
    pub named: HashSet<&'a str>,
}

impl<'a> Work<'a> {
    pub fn current(&self) -> Option<&StepState<'a>> {
        self.steps.get(self.cursor)
    }

    pub fn current_mut(&mut self) -> Option<&mut StepState<'a>> {
        self.steps.get_mut(self.cursor)
    }

    pub fn is_at_last_step(&self) -> bool {
        self.cursor + 1 == self.steps.len()
    }

    pub fn adopt(&mut self, contract: &'a Contract) {
        let before = take(&mut self.criteria);
        for criterion in contract.criteria() {
            self.criteria.insert(&criterion.id, &criterion.text);
            if before.get(&criterion.id) != Some(&&*criterion.text) {
                self.uncovered.insert(&criterion.id);
                self.rows.remove(&criterion.id);
            }
        }
        self.uncovered.retain(|id| self.criteria.contains_key(id));
        self.named.extend(contract.artifacts().iter().map(String::as_str));
        self.was_planned_before_amendment = take(&mut self.is_planned);
        self.plan_holds = false;
    }

    fn position(&self, id: &StepId) -> Option<usize> {
        self.positions.get(&id.as_str().to_lowercase()).copied()
    }

    /// Takes the unfinished steps out of the plan.
    pub fn take_unfinished(&mut self) -> Vec<StepState<'a>> {
        let unfinished = self.steps.split_off(self.cursor);
        for state in &unfinished {
            self.positions.remove(&state.step.id.as_str().to_lowercase());
        }
        unfinished
    }

    pub fn push(&mut self, state: StepState<'a>) {
        self.positions.insert(state.step.id.as_str().to_lowercase(), self.steps.len());
        self.named.extend(state.step.artifacts.iter().map(String::as_str));
        self.steps.push(state);
    }

    fn note_evidence(&mut self, evidence: &'a Evidence) {
        self.rows.extend(evidence.criteria.iter().map(|row| (&row.id, row.result)));
        self.named.extend(evidence.artifacts.iter().map(|artifact| artifact.name()));
    }

    /// Finishes the current step, and passes over those that were skipped before.
    fn finish_step(&mut self, mut progress: Progress) {
        while let Some(state) = self.steps.get_mut(self.cursor) {
            state.progress = progress;
            for id in &state.step.covers {
                self.uncovered.remove(id);
            }
            self.cursor += 1;
            progress = Progress::Skipped;
            if self.current().is_none_or(|next| next.progress != Progress::Skipped) {
                break;
            }
        }
    }
}

impl<'a> Auditor<'a> {
    /// Whoever claims or answers a directive to plan, execute or repair is an author.
    pub(super) fn note_author(&mut self, event: &'a Event) {
        let by = self.by.map(|by| by.name());
        let author = match event {
            // Before the first step, the engine holds the directive for a baseline, and an examiner for the exam.
            Event::Claimed(claim) if by.is_none() && claim.by.as_str() == Role::Engine.as_str() => {
                None
            }
            Event::Claimed(_) if self.awaits_examiner() => None,
            Event::Claimed(claim) => Some(&claim.by),
            Event::Planned(version) if !version.supplied => by,
            Event::Evidence(hand_in) if hand_in.source == HandInSource::Executor => by,
            Event::Setback(setback) if setback.kind != SetbackKind::Jump => by,
            Event::Question(_) | Event::Managed(_) | Event::Answer(_) => by,
            _ => None,
        };
        let node = self.node();
        let is_work = match node.activity() {
            Activity::Execute | Activity::Repair | Activity::Control | Activity::Plan => true,
            Activity::Ask => node.role(Mode::Autonomous) == Role::Executor,
            _ => false,
        };
        let hands_in = matches!(event, Event::Evidence(_) | Event::Planned(_));
        let is_authorship = hands_in || (is_work && !self.user_is_asked);
        let Some(author) = author else { return };
        if !is_authorship {
            return;
        }
        if node.subject() == Some(Subject::Plan) {
            self.work.plan_authors.insert(author);
        } else {
            if node.activity() != Activity::Ask {
                self.begin_work(author);
            }
            self.work.result_authors.insert(author);
            if let Some(state) = self.work.current_mut() {
                state.authors.insert(author);
            }
        }
    }

    pub(super) fn inherit(&mut self, inheritance: &'a Inheritance) {
        self.require_user("continues an earlier run");
        if !self.is_start() {
            return self.breach(Promise::ComputedOutcome, "steps are inherited after the start");
        }
        let work = &mut self.work;
        for inherited in &inheritance.steps {
            work.push(StepState {
                authors: inherited.authors.iter().collect(),
                evidence: inherited.evidence.as_ref().map(|hand_in| &hand_in.evidence),
                ..StepState::new(&inherited.step, Progress::Accepted)
            });
            for id in &inherited.due {
                work.uncovered.remove(id);
            }
            if let Some(hand_in) = &inherited.evidence {
                work.note_evidence(&hand_in.evidence);
            }
        }
        work.cursor = work.steps.len();
        work.result_authors.extend(&inheritance.result_authors);
        self.files.inherit();
        self.forbid_author_as_user("continues an earlier run");
    }

    pub(super) fn plan(&mut self, version: &'a PlanVersion) {
        let comes_with_contract =
            self.pins.flow.spec().plan == PlanSource::None && !self.work.is_planned;
        if version.supplied && !self.is_start() && !comes_with_contract {
            self.breach(Promise::PinnedFlow, "a plan is supplied after the start");
        }
        let steps: Vec<&Step> = version.steps.steps().iter().map(|step| &**step).collect();
        self.check_plan(&steps);
        let supplier = self.by.filter(|by| version.supplied && !by.is_user()).map(|by| by.name());
        let work = &mut self.work;
        // The authors of the step that was open pass to the first new step.
        let open = work.take_unfinished().into_iter().next();
        let mut authors = open.map(|state| state.authors).unwrap_or_default();
        work.plan_authors.extend(supplier);
        for step in version.steps.steps() {
            let ticked = version.ticked.contains(&step.id);
            let mut authors = take(&mut authors);
            if ticked {
                authors.extend(supplier);
                work.result_authors.extend(supplier);
            }
            work.push(StepState { authors, ticked, ..StepState::new(step, Progress::Open) });
        }
        work.is_planned = true;
        work.is_supplied = version.supplied;
        self.gates.begin_plan(self.mode);
    }

    pub(super) fn check_plan(&mut self, steps: &[&'a Step]) {
        let covered: HashSet<&CriterionId> = steps.iter().flat_map(|step| &step.covers).collect();
        if let Some(id) = self.work.uncovered.iter().find(|id| !covered.contains(*id)) {
            let detail = format!("the plan drops the criterion `{id}`");
            self.breach(Promise::ImmutableRecord, detail);
        }
        for step in steps {
            let id = &step.id;
            if self.work.position(id).is_some_and(|at| at < self.work.cursor) {
                let detail = format!("the plan rewrites the finished step `{id}`");
                self.breach(Promise::ImmutableRecord, detail);
            }
            let held = |need| self.contract.is_some_and(|one| one.authority().contains(need));
            if let Some(need) = step.needs.iter().find(|need| !held(need)) {
                let detail = format!("the step `{id}` needs `{need}`, which the run does not hold");
                self.breach(Promise::UserAuthority, detail);
            }
        }
    }

    pub(super) fn hand_in(&mut self, hand_in: &'a HandIn) {
        if hand_in.source != HandInSource::Carried {
            self.write_inline(&hand_in.evidence);
        }
        let current = self.work.current();
        let has_a_source = match hand_in.source {
            HandInSource::Executor => self.by.is_some(),
            HandInSource::Child => {
                current.is_some_and(|state| self.children.landed.contains(&state.step.id))
            }
            HandInSource::Ticked => current.is_some_and(|state| state.ticked),
            HandInSource::Carried => {
                current.and_then(|state| state.evidence) == Some(&hand_in.evidence)
            }
        };
        let step = current.map(|state| state.step);
        let is_accepted = |id: &&StepId| {
            let at = self.work.position(id);
            at.is_some_and(|at| self.work.steps[at].progress == Progress::Accepted)
        };
        let unmet = step.and_then(|step| step.depends_on.iter().find(|id| !is_accepted(id)));
        if hand_in.step.as_ref() != step.map(|step| &step.id) {
            self.breach(
                Promise::ImmutableRecord,
                "evidence is for a step that is not the open one",
            );
        }
        if !has_a_source {
            self.breach(Promise::IndependentReview, "evidence is handed in with no author");
        }
        if let Some(id) = unmet {
            let detail = format!("a step builds on `{id}`, which is not accepted");
            self.breach(Promise::HandoffFirst, detail);
        }
        self.work.note_evidence(&hand_in.evidence);
        if let Some(state) = self.work.current_mut() {
            state.progress = Progress::HandedIn;
            state.evidence = Some(&hand_in.evidence);
            if hand_in.source != HandInSource::Carried {
                state.reviewed_after = None;
            }
        }
        self.gates.has_summary = false;
        self.gates.reset_result();
    }

    fn require_open(&mut self, id: &StepId, becomes: &str) -> Option<Progress> {
        let state = self.work.current().filter(|state| state.step.id == *id);
        let progress = state.map(|state| state.progress);
        if progress.is_none() {
            let detail = format!("`{id}` is {becomes}, but is not the open step");
            self.breach(Promise::ImmutableRecord, detail);
        }
        progress
    }

    pub(super) fn accept_step(&mut self, id: &StepId) {
        let Some(progress) = self.require_open(id, "accepted") else { return };
        let lacks = match progress {
            Progress::Skipped | Progress::Open => Some("evidence that stands"),
            Progress::HandedIn => Some("passing its checks"),
            Progress::Checked if self.shape().step_review => Some("passing its review"),
            _ => self.plan_lacks(),
        };
        if let Some(lacks) = lacks {
            let detail = format!("the step `{id}` is accepted without {lacks}");
            self.breach(Promise::ComputedOutcome, detail);
        }
        if let Some(state) = self.work.current_mut()
            && progress == Progress::Reviewed
        {
            state.reviewed_after = Some(self.files.changes_so_far);
            state.own_files.extend(self.files.changed_for_step());
        }
        self.files.accept();
        self.work.finish_step(Progress::Accepted);
    }

    pub(super) fn skip_step(&mut self, id: &StepId) {
        if self.require_open(id, "skipped").is_some() {
            self.work.finish_step(Progress::Skipped);
        }
    }

    pub(super) fn reopen_step(&mut self, id: &StepId) {
        let at = self.work.position(id).filter(|at| *at < self.work.cursor);
        if at.is_none() || !self.gates.result_is_faulted {
            let detail = format!("`{id}` is reopened with no finding against the finished result");
            self.breach(Promise::ImmutableRecord, detail);
        }
        let Some(at) = at else { return };
        let work = &mut self.work;
        for (offset, state) in work.steps[at..work.cursor].iter_mut().enumerate() {
            state.progress = match (offset, state.progress) {
                // A dispute takes the reopened step's evidence back to its gate.
                (0, _) if state.evidence.is_some() => Progress::HandedIn,
                (1.., Progress::Skipped) => Progress::Skipped,
                _ => Progress::Open,
            };
            let covered = state.step.covers.iter().filter(|id| work.criteria.contains_key(id));
            work.uncovered.extend(covered);
        }
        work.cursor = at;
        work.steps[at].reviewed_after = None;
        self.gates.reset_result();
    }
}
