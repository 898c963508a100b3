//! What is true of a run, whatever its graph says. The ledger alone decides whether a run is complete.

mod changes;
mod folder;
mod gate;
mod holding;
mod needs;
mod obligations;
mod rechecks;
mod record;
mod reopen;
mod stall;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{
    ActorName, Cause, CheckName, Contract, CriterionId, Digest, Finding, Globs, Revision, Role,
    Row, RowResult, RunId, Status, Step, StepId,
};
use countersign_graph::{Shape, Subject};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

pub use changes::{ChangedFile, FileStatus};
pub(crate) use stall::{REPORTED_UNMET, STALLED};

use crate::judging::Book;
use crate::{
    CheckRecord, ChildLink, Decision, Entry, FileLog, FilesVersion, HandIn, Handover,
    InlineArtifacts, Recorded, VerdictRecord,
};

/// The facts of one run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    pub(crate) contract: Option<Arc<Contract>>,
    pub(crate) contract_version: u32,
    /// What each contract version protected, and from when.
    protection: Vec<(Globs, FilesVersion)>,
    criteria: Vec<CriterionRecord>,
    criterion_index: HashMap<CriterionId, usize>,
    pub(crate) plan: PlanRecord,
    pub(crate) steps: Vec<StepRecord>,
    /// The position of the current step. Every step before it is accepted or skipped.
    pub(crate) cursor: usize,
    pub(crate) skipped: HashSet<StepId>,
    pub(crate) gate: GateState,
    repetition: Option<stall::Repetition>,
    pub(crate) result: ResultRecord,
    pub(crate) files: FileLog,
    pub(crate) folder: folder::FolderRecord,
    pub(crate) judging: Book,
    /// The latest change in which an executor handed something in.
    pub(crate) last_act_of_executor: Revision,
    /// The files when the run ended.
    ended_at: Option<FilesVersion>,
    /// The files when the last step was accepted.
    pub(crate) accepted_at: FilesVersion,
    pub(crate) inline: InlineArtifacts,
    /// The paths that a contract, a plan or evidence has named.
    named: BTreeSet<String>,
    pub(crate) checks: BTreeMap<CheckName, CheckState>,
    /// A user redefined the checks, or the starting point moved, after they last ran.
    pub(crate) checks_outdated: bool,
    pub(crate) items: BTreeMap<String, ItemState>,
    /// Everyone who executed or repaired anything.
    pub(crate) result_authors: Vec<ActorName>,
    pub(crate) handovers: Vec<Arc<Handover>>,
    pub(crate) failed_dependencies: BTreeMap<RunId, Arc<str>>,
    pub(crate) children: Vec<ChildLink>,
    pub(crate) family: crate::family::Family,
    /// A status was moved against the lattice's table, which only a broken flow can cause.
    illegal_move: bool,
    /// Whether the run ended `complete`, once it has ended.
    is_complete: Option<bool>,
}

/// The current plan, and the gates that it has passed.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct PlanRecord {
    pub version: u32,
    /// The version of the contract that it was written for.
    pub contract_version: u32,
    pub steps: Arc<[Arc<Step>]>,
    pub authors: Vec<ActorName>,
    pub reviewed: bool,
    pub approved: bool,
    /// It came with the start, and has yet to pass through the plan node.
    pub supplied: bool,
    /// It was found to meet an amended contract, and has yet to pass through the plan node.
    pub holds: bool,
    /// For each mode, whether it was in force at some time since this version was written.
    pub modes: [bool; 2],
}

/// The state of the gate that the run is at, or is working towards.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct GateState {
    pub subject: Option<Subject>,
    pub owed: Owed,
    /// The engine found nothing against the latest evidence.
    pub cleared: bool,
    /// The files that the latest evidence is bound to.
    pub bound_to: FilesVersion,
    /// The verdict that a repair must answer.
    pub open_verdict: Option<Recorded<VerdictRecord>>,
    /// The files when that verdict was given.
    pub opened_at: FilesVersion,
    /// That verdict has been disputed, which can be done only once.
    pub disputed: bool,
    /// The last findings by a reviewer or a user, which stand until a review passes.
    pub last_findings: Option<Recorded<VerdictRecord>>,
    /// The files when they were given.
    pub findings_at: FilesVersion,
    /// The repair or dispute that answers them.
    pub response: Option<Entry>,
    /// The reviewer who last gave a verdict here.
    pub reviewer: Option<ActorName>,
    /// What each finding at this gate was about, with its cause.
    pub earlier_findings: HashSet<(String, Cause)>,
    /// What the open findings are about, where an earlier verdict found the same with the same cause.
    pub repeated: Vec<String>,
    /// The attempts that the executor has reported as failed, since evidence was last handed in.
    pub failed_attempts: Vec<Entry>,
    /// An outside cause stops the work.
    pub blocked: bool,
}

/// What the run must do next if it goes on from a decision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Owed {
    #[default]
    Work,
    Gate,
    Repair,
    Evidence,
}

/// The result as a whole.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ResultRecord {
    /// `None` until every step is finished.
    pub status: Option<Status>,
    /// How often the result has come to the final gate.
    pub round: u32,
    /// The latest repair at the final gate.
    pub evidence: Option<Recorded<HandIn>>,
    /// The engine found nothing against it at the last gate.
    pub cleared: bool,
    pub review: Option<Recorded<VerdictRecord>>,
    /// The files that the last review passed.
    pub reviewed_at: FilesVersion,
    /// The files that the pass holds for now. A recheck moves this on.
    pub verified_at: FilesVersion,
    pub approved: bool,
    pub acceptance: Option<Recorded<Decision>>,
    /// The files on which a reviewer turned a recheck down.
    pub recheck_refused_at: Option<FilesVersion>,
    /// Who passed the latest recheck that needed a review.
    pub rechecked_by: Option<ActorName>,
    pub rechecks: rechecks::Rechecks,
}

/// A step of the current plan and what has become of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StepRecord {
    /// The step.
    pub step: Arc<Step>,
    /// The plan version that it was written in. It is 0 for a step inherited from an earlier run.
    pub plan: u32,
    /// Its place in the lattice.
    pub status: Status,
    /// The criteria that fall due at it.
    pub due: Vec<CriterionId>,
    /// How often evidence was handed in for it.
    pub attempts: u32,
    /// Who worked on it.
    pub authors: Vec<ActorName>,
    /// Its latest evidence.
    pub evidence: Option<Recorded<HandIn>>,
    /// The review that it passed.
    pub review: Option<Recorded<VerdictRecord>>,
    /// Why it was skipped, if it was.
    pub skipped: Option<Arc<str>>,
    /// Whether the supplied plan had it ticked.
    pub ticked: bool,
    /// Its evidence is from before an earlier step was reopened or the contract amended, and meets the gate again.
    #[serde(skip)]
    pub(crate) meets_gate_again: bool,
    /// The review that it passed before an earlier step was reopened, unless anything has put that in doubt.
    #[serde(skip)]
    pub earlier_review: Option<Recorded<VerdictRecord>>,
    /// The files when it was last accepted.
    #[serde(skip)]
    pub(crate) accepted_at: Option<FilesVersion>,
    /// The stretches of the file log that hold its accepted changes.
    #[serde(skip)]
    pub(crate) spans: Vec<(FilesVersion, FilesVersion)>,
}

/// An active criterion and what is known of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CriterionRecord {
    /// The criterion's id.
    pub id: CriterionId,
    /// The position in the plan of the step at which it falls due.
    pub due_at: Option<usize>,
    /// The latest evidence that has a row for it, and that row's position.
    #[serde(skip)]
    pub evidence: Option<(Recorded<HandIn>, usize)>,
    /// The review that verified it.
    pub verified: Option<Recorded<VerdictRecord>>,
}

impl CriterionRecord {
    /// The executor's latest report on it.
    pub fn row(&self) -> Option<&Row> {
        self.evidence.as_ref().and_then(|(hand_in, at)| hand_in.evidence.criteria.get(*at))
    }

    /// Whether the executor has left it to the reviewer: as met, or as something that it could not check.
    fn is_up_for_review(&self) -> bool {
        self.row().is_some_and(|row| row.result != RowResult::Unmet)
    }
}

/// What is known of a check.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CheckState {
    /// Its latest run or reuse.
    pub latest: Recorded<CheckRecord>,
    /// Whether it ever failed and then passed with nothing changed.
    pub passed_on_rerun: bool,
    #[serde(skip)]
    failed_on: Option<InputsOfRun>,
}

/// Tells whether two runs of a check had the same inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InputsOfRun {
    Digest(Digest),
    /// Its inputs matched no file, so the version of all the files is compared.
    Files(FilesVersion),
}

/// What became of an item of evidence that the kind of work asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemState {
    /// It was shown, by this.
    Shown(String),
    /// It was skipped, with this impact.
    Skipped(String),
}

impl Ledger {
    /// The current contract, once it is settled.
    pub fn contract(&self) -> Option<&Arc<Contract>> {
        self.contract.as_ref()
    }

    /// The active criteria, in the contract's order.
    pub fn criteria(&self) -> &[CriterionRecord] {
        &self.criteria
    }

    /// The plan's version, or 0 before there is one.
    pub fn plan_version(&self) -> u32 {
        self.plan.version
    }

    /// The steps of the current plan.
    pub fn steps(&self) -> &[StepRecord] {
        &self.steps
    }

    /// The step that the cursor is at.
    pub fn current_step(&self) -> Option<&StepRecord> {
        self.steps.get(self.cursor)
    }

    /// The changes to the files that the run has seen.
    pub fn files(&self) -> &FileLog {
        &self.files
    }

    /// The inline artifacts by name, in a run that has no work folder.
    pub fn inline_artifacts(&self) -> &InlineArtifacts {
        &self.inline
    }

    /// The paths that a contract, a plan or evidence has named, which digests always cover.
    pub fn named_paths(&self) -> &BTreeSet<String> {
        &self.named
    }

    /// The checks that have run.
    pub fn checks(&self) -> &BTreeMap<CheckName, CheckState> {
        &self.checks
    }

    /// The items that the kind of work asks for, where they were shown or skipped.
    pub fn evidence_items(&self) -> &BTreeMap<String, ItemState> {
        &self.items
    }

    /// Everyone who executed or repaired anything.
    pub fn result_authors(&self) -> &[ActorName] {
        &self.result_authors
    }

    /// The review that passed the whole result, while it stands.
    pub fn last_review(&self) -> Option<&Recorded<VerdictRecord>> {
        self.result.review.as_ref()
    }

    /// The latest repair at the final gate.
    pub fn final_evidence(&self) -> Option<&Recorded<HandIn>> {
        self.result.evidence.as_ref()
    }

    /// The coordinator's acceptance of the result, which counts once the run has ended `complete`.
    pub fn acceptance(&self) -> Option<&Recorded<Decision>> {
        if self.is_complete == Some(true) { self.result.acceptance.as_ref() } else { None }
    }

    /// What accepted dependencies have handed over.
    pub fn handovers(&self) -> &[Arc<Handover>] {
        &self.handovers
    }

    /// The run's children.
    pub fn children(&self) -> &[ChildLink] {
        &self.children
    }

    /// The dependencies that have not been accepted for handoff.
    pub fn pending_dependencies(&self) -> impl Iterator<Item = &RunId> {
        let all = self.contract.iter().flat_map(|contract| contract.depends_on());
        all.filter(|run| !self.handovers.iter().any(|handover| handover.run == **run))
    }

    /// The verdicts whose findings have not been shown to be mended.
    pub fn open_verdicts(&self) -> impl Iterator<Item = &Recorded<VerdictRecord>> {
        let earlier = self.gate.last_findings.iter().filter(|one| {
            self.gate
                .open_verdict
                .as_ref()
                .is_none_or(|open| !Arc::ptr_eq(&open.record, &one.record))
        });
        self.gate.open_verdict.iter().chain(earlier)
    }

    /// The run's place in the lattice: never further along than any of its parts.
    pub fn status(&self) -> Status {
        let stopped = self.gate.blocked || !self.skipped.is_empty();
        if stopped
            || self.pending_dependencies().any(|run| self.failed_dependencies.contains_key(run))
        {
            return Status::Blocked;
        }
        let later_steps =
            if self.cursor + 1 < self.steps.len() { Status::InProgress } else { Status::Verified };
        let work = match self.current_step() {
            Some(step) => step.status.meet(later_steps),
            None => self.result.status.unwrap_or(Status::InProgress),
        };
        let ceiling = match self.is_complete {
            _ if !self.is_plan_current() => Status::InProgress,
            Some(true) => Status::AcceptedForHandoff,
            // Until the end, the files can still change and the run can still be cancelled.
            None => Status::Verified,
            Some(false) => Status::PartiallyVerified,
        };
        work.meet(ceiling)
    }

    /// The current step, if `subject` is a step and not the plan or the whole result.
    pub(crate) fn step_under(&self, subject: Option<Subject>) -> Option<&StepRecord> {
        if subject == Some(Subject::Step) { self.current_step() } else { None }
    }

    pub(crate) fn criterion(&self, id: &str) -> Option<&CriterionRecord> {
        self.criterion_index.get(id).map(|at| &self.criteria[*at])
    }

    pub(crate) fn is_plan_current(&self) -> bool {
        self.plan.version > 0 && self.plan.contract_version == self.contract_version
    }

    /// Whether the gate for `subject` is the one that judges the whole contract.
    pub(crate) fn is_last_gate(&self, subject: Subject, shape: Shape) -> bool {
        let has_no_final_gate =
            !shape.final_review || (shape.reviews_only_step_once && self.steps.len() == 1);
        subject == Subject::Final
            || (subject == Subject::Step && has_no_final_gate && self.is_at_last_step())
    }

    pub(crate) fn is_at_last_step(&self) -> bool {
        self.cursor + 1 == self.steps.len()
    }

    /// Whether the criterion has fallen due, at the current step or at one that was accepted.
    pub(crate) fn is_due(&self, criterion: &CriterionRecord) -> bool {
        criterion.due_at.is_some_and(|at| {
            at <= self.cursor && self.steps.get(at).is_some_and(|step| step.skipped.is_none())
        })
    }

    fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.open_verdicts().flat_map(|record| &record.verdict.findings)
    }

    /// Moves the current step through the lattice.
    fn move_step(&mut self, to: Status, role: Role) {
        let Some(step) = self.steps.get_mut(self.cursor) else { return };
        if step.status != to && !step.status.may_move(to, role) {
            self.illegal_move = true;
        }
        step.status = to;
    }
}
