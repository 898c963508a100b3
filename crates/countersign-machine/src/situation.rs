//! A snapshot of what someone with no memory needs to go on with a run.
//!
//! Taking one copies no prose: it shares the records, and costs the same at any step of a plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_budget::{Counter, Counters};
use countersign_contract::{
    ActorName, CheckName, Contract, CriterionId, Mode, Revision, Role, Route, RunId, Status, Step,
    StepId, Timestamp,
};
use countersign_graph::{Activity, NodeId, Position, Subject};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Awaited, Baseline, ChangedFile, CheckState, Choice, Claim, Config, CriterionRecord, Ending,
    Entry, ExceptionStatus, FilesVersion, HandIn, Handover, IgnoredFiles, InlineArtifacts,
    ItemState, Managed, Obligation, Pins, Recorded, RunPhase, RunState, Spent, StepRecord,
    TestReport, Ticket, Unresolved, UserReason, VerdictRecord, Waiting,
};

/// Where a run stands.
#[derive(Debug, Clone)]
pub struct Situation {
    /// What the run fixed at its start.
    pub pins: Arc<Pins>,
    /// The configuration in force.
    pub config: Arc<Config>,
    /// How many changes it has had.
    pub revision: Revision,
    /// When it started.
    pub started_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it ended, if it has.
    pub ended_at: Option<Timestamp>,
    /// Whether it can go on.
    pub phase: RunPhase,
    /// Its place in the lattice.
    pub status: Status,
    /// The node that it is at.
    pub node: NodeId,
    /// Its mode, once that is settled.
    pub mode: Option<Mode>,
    /// Its contract, once that is settled.
    pub contract: Option<Arc<Contract>>,
    /// How far its plan has come.
    pub counts: Counts,
    /// What it has used of its budgets.
    pub counters: Counters,
    /// What its calls on agents have taken, and its children's as far as it has recorded them.
    pub spent: Spent,
    /// Whether a driver has stopped at one of its caps.
    pub is_capped: bool,
    /// The verdicts whose findings are open, the latest first.
    pub open: Vec<Recorded<VerdictRecord>>,
    /// The exceptions that the work has. While an author has the move, a failure in the exam is
    /// left out unless a ruling has made it stand.
    pub exceptions: Vec<ExceptionStatus>,
    /// Who may not review what is in hand.
    pub authors: Vec<ActorName>,
    /// An amendment that an agent has proposed.
    pub proposal: Option<Box<Entry>>,
    /// What its controller has saved.
    pub managed: Arc<Managed>,
    /// Its controller, if it has one.
    pub controller: Option<ActorName>,
    /// Its children.
    pub children: Vec<RunId>,
    /// Why it is being cancelled, if it is or was.
    pub cancelling: Option<Arc<str>>,
    /// The open directive.
    pub assignment: Option<Assignment>,
    /// How it ended, if it has.
    pub ending: Option<Arc<Ending>>,
    /// For an ended run: an agent's summary of it.
    pub summary: Option<String>,
    /// Whether the reviewer who passed the result judged that summary too.
    pub is_summary_reviewed: bool,
    /// The worktree that the engine made for it.
    pub worktree: Option<crate::Worktree>,
    /// Where its work went, if it has landed.
    pub landing: Option<crate::Landing>,
}

/// How far a plan has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Counts {
    /// The plan's version, or 0 before there is one.
    pub plan: u32,
    /// The steps in it.
    pub steps: usize,
    /// Those that are accepted.
    pub accepted: usize,
    /// Those that were skipped.
    pub skipped: usize,
}

/// The open directive as data.
#[derive(Debug, Clone)]
pub struct Assignment {
    /// What a reply must carry.
    pub ticket: Ticket,
    /// What is to be done, to what, and by whom.
    pub awaited: Awaited,
    /// The step, if that is the subject.
    pub step: Option<Arc<Step>>,
    /// For work, the criteria that need a row. For a review, those that it verifies. For a plan, those that it must cover.
    pub due: Vec<CriterionId>,
    /// The options that remain.
    pub choices: Vec<Choice>,
    /// The exceptions that its holder must mend, ask for or rule on.
    pub exceptions: Vec<ExceptionStatus>,
    /// Someone began this and did not finish, so side effects may already have happened.
    pub interrupted: bool,
    /// The hold on it, expired or not.
    pub claim: Option<Claim>,
    /// What its instruction is written from.
    pub brief: Box<Brief>,
}

/// The records that bear on a directive. A field is empty where the activity has no use for it.
#[derive(Debug, Clone, Default)]
pub struct Brief {
    /// Every step of the current plan.
    pub plan: Arc<[Arc<Step>]>,
    /// How many of them are finished. The next is the current step.
    pub cursor: usize,
    /// The steps that were skipped, each with the reason.
    pub skipped: Vec<(StepId, Arc<str>)>,
    /// The most steps that a plan may have.
    pub most_steps: usize,
    /// Whether the gate in question judges the whole contract.
    pub last_gate: bool,
    /// The exact record that calls for a new plan or, after an amendment, for new work.
    pub cause: Option<Box<Entry>>,
    /// For a decision: the verdict or setback that stopped the work.
    pub stop: Option<Box<Entry>>,
    /// For a decision: the budget that is spent.
    pub limit: Option<Counter>,
    /// The decision that the run went on from.
    pub decision: Option<Box<Entry>>,
    /// Questions to the user and their answers, in order. For [`Waiting::Question`] the last is open.
    pub dialogue: Vec<Entry>,
    /// The latest answer at each `ask` and `wait` node.
    pub answers: Vec<Entry>,
    /// The latest verdicts that have notes, the oldest first.
    pub reviews_with_notes: Vec<Entry>,
    /// The latest things that a user said, the oldest first.
    pub user_reasons: Vec<UserReason>,
    /// How many times running the engine has given its latest verdict.
    pub times_found_the_same: u32,
    /// Whether that has stopped the run.
    pub is_stalled: bool,
    /// For an execution: the attempts that were reported as failed.
    pub failed_attempts: Vec<Entry>,
    /// For the whole result: the summary that is judged with it or, for the delivery, that was turned down.
    pub summary: Option<Arc<str>>,
    /// For a repair: whether only the evidence is at fault.
    pub evidence_only: bool,
    /// For a repair: whether it may dispute the verdict.
    pub can_dispute: bool,
    /// Whether an agent may jump to replanning.
    pub can_jump: bool,
    /// What the open findings are about, where an earlier verdict found the same with the same cause.
    pub repeated: Vec<String>,
    /// For a review: the repair, new plan or dispute that answers the open findings.
    pub response: Option<Box<Entry>>,
    /// For a review: who gave the findings that it follows up, and should give this verdict too.
    pub reviewer: Option<ActorName>,
    /// For a review: whether an agent that merely names itself is refused.
    pub needs_known_reviewer: bool,
    /// The latest evidence for the subject.
    pub evidence: Option<Recorded<HandIn>>,
    /// For work: the evidence of the step before, and of the steps that this one depends on.
    pub earlier_evidence: Vec<Recorded<HandIn>>,
    /// The files that changed since the last accepted step. At the last gate, since the start; in a recheck, since they were verified.
    pub changes: Vec<ChangedFile>,
    /// For a review that follows up findings: the files that changed since those were given.
    pub repair_changes: Option<Vec<ChangedFile>>,
    /// The accepted steps whose changes have since been undone, each with those files.
    pub undone_steps: Vec<(StepId, Vec<String>)>,
    /// The untracked files that are no part of the work, other than caches.
    pub by_products: Vec<String>,
    /// What has happened among the ignored files.
    pub ignored_files: Option<Arc<IgnoredFiles>>,
    /// The checks that the gate needs, each with its latest result if it has run.
    pub checks: Vec<(CheckName, Option<CheckState>)>,
    /// Each check's run on the starting files.
    pub baselines: Vec<Recorded<Baseline>>,
    /// How the work compared with the starting point at the latest gate.
    pub test_report: Option<Arc<TestReport>>,
    /// Whether the last gate runs an exam.
    pub has_exam: bool,
    /// The paths that the gate was promised.
    pub artifacts: Vec<String>,
    /// What became of the items that the kind of work asks for.
    pub items: BTreeMap<String, ItemState>,
    /// For a plan, and for the whole result: every step's record.
    pub steps: Vec<StepRecord>,
    /// For the whole result: every criterion's record.
    pub criteria: Vec<CriterionRecord>,
    /// For the whole result: the review that passed it.
    pub last_review: Option<Recorded<VerdictRecord>>,
    /// For a decision and the delivery: what is still owed.
    pub unresolved: Vec<Unresolved>,
    /// For the delivery: whether the run has given up on `complete`.
    pub gave_up: bool,
    /// What accepted dependencies handed over.
    pub handovers: Vec<Arc<Handover>>,
    /// The dependencies that are not accepted, each with its outcome if it ended short.
    pub dependencies: Vec<(RunId, Option<Arc<str>>)>,
    /// The inline artifacts, in a run that has no work folder.
    pub inline: InlineArtifacts,
    /// When a wait times out, or a job is lost.
    pub deadline: Option<Timestamp>,
}

fn is_an_authors(awaited: Awaited) -> bool {
    matches!(awaited.role, Role::Executor | Role::Planner)
}

impl RunState {
    /// Where the run stands.
    pub fn situation(&self) -> Situation {
        let ledger = &self.ledger;
        let assignment = self.awaited().map(|awaited| self.assignment(awaited));
        let subject = assignment
            .as_ref()
            .and_then(|assignment| assignment.awaited.subject)
            .unwrap_or(Subject::Final);
        let mut exceptions = self.exceptions();
        if assignment.as_ref().is_some_and(|assignment| is_an_authors(assignment.awaited)) {
            exceptions.retain(|status| !status.is_secret());
        }
        Situation {
            pins: self.pins.clone(),
            config: self.config.clone(),
            revision: self.revision,
            started_at: self.started_at,
            updated_at: self.updated_at,
            ended_at: self.ended_at(),
            phase: self.phase(),
            status: self.status(),
            node: self.node,
            mode: self.mode,
            contract: ledger.contract.clone(),
            counts: self.counts(),
            counters: self.counters,
            spent: self.spent_with_children(),
            is_capped: self.is_capped(),
            open: ledger.open_verdicts().cloned().collect(),
            exceptions,
            authors: ledger.authors(subject, self.shape()).to_vec(),
            proposal: self.entry(self.notes.proposal),
            managed: self.managed.clone(),
            controller: self.controller.clone(),
            children: ledger.children.iter().map(|child| child.run.clone()).collect(),
            cancelling: self.cancelling.clone(),
            assignment,
            ending: self.ending.clone(),
            worktree: self.worktree().cloned(),
            landing: self.landing().cloned(),
            summary: self.ending.as_ref().and(self.summary()).map(str::to_owned),
            is_summary_reviewed: self.is_summary_reviewed(),
        }
    }

    /// How far the plan has come.
    pub fn counts(&self) -> Counts {
        let ledger = &self.ledger;
        // Most runs skip nothing, and then this need not read the plan.
        let skipped_before = if ledger.skipped.is_empty() {
            0
        } else {
            let finished = &ledger.steps[..ledger.cursor];
            finished.iter().filter(|record| record.skipped.is_some()).count()
        };
        Counts {
            plan: ledger.plan.version,
            steps: ledger.steps.len(),
            accepted: ledger.cursor - skipped_before,
            skipped: ledger.skipped.len(),
        }
    }

    /// The run's place in its flow, for the stage projection. The caller words the responsibility.
    pub fn position(&self, responsibility: Option<String>) -> Position {
        Position {
            node: self.node,
            ended: self.ending.is_some(),
            stopped_at: self.stopped_at,
            responsibility,
        }
    }

    fn entry(&self, at: Option<usize>) -> Option<Box<Entry>> {
        at.map(|at| Box::new(self.history[at].clone()))
    }

    fn assignment(&self, awaited: Awaited) -> Assignment {
        let ledger = &self.ledger;
        let last_gate = awaited.subject.is_some_and(|it| ledger.is_last_gate(it, self.shape()));
        let step = ledger.step_under(awaited.subject);
        let due = match (awaited.activity, awaited.subject) {
            (Activity::Plan | Activity::Repair | Activity::Review, Some(Subject::Plan)) => {
                ledger.owed_criteria()
            }
            (Activity::Review, _) if last_gate => ledger
                .criteria()
                .iter()
                .filter(|one| ledger.is_due(one))
                .map(|one| one.id.clone())
                .collect(),
            (Activity::Execute | Activity::Repair | Activity::Control | Activity::Review, _) => {
                ledger.due_now()
            }
            _ => Vec::new(),
        };
        Assignment {
            ticket: self.ticket,
            awaited,
            step: step.map(|record| record.step.clone()),
            due,
            choices: self.choices(awaited.role == Role::User),
            exceptions: self.exceptions_for(awaited),
            interrupted: self.interrupted,
            claim: self.claim.clone(),
            brief: Box::new(self.brief(awaited, step, last_gate)),
        }
    }

    fn exceptions_for(&self, awaited: Awaited) -> Vec<ExceptionStatus> {
        let mut unsettled = self.unsettled_exceptions();
        match (awaited.waiting, awaited.activity, awaited.subject) {
            (Some(Waiting::Ruling), ..) => return self.exceptions_for_a_user(),
            (_, Activity::Review, Some(Subject::Plan)) => unsettled.clear(),
            (_, Activity::Review, _) => {}
            _ if awaited.role == Role::User => {}
            _ => unsettled.retain(ExceptionStatus::is_for_the_executor),
        }
        unsettled
    }

    fn brief(&self, awaited: Awaited, step: Option<&StepRecord>, last_gate: bool) -> Brief {
        let (ledger, notes, gate) = (&self.ledger, &self.notes, &self.ledger.gate);
        let entries =
            |places: &[usize]| places.iter().map(|at| self.history[*at].clone()).collect();
        let activity = awaited.activity;
        let mut brief = Brief {
            plan: ledger.plan.steps.clone(),
            cursor: ledger.cursor,
            most_steps: self.most_steps(),
            last_gate,
            cause: self.entry(notes.cause),
            decision: self.entry(notes.decision),
            dialogue: entries(&notes.dialogue),
            answers: entries(&notes.answers),
            reviews_with_notes: entries(&notes.reviews_with_notes),
            user_reasons: notes.user_reasons.clone(),
            times_found_the_same: ledger.times_found_the_same(),
            is_stalled: ledger.is_stalled(),
            failed_attempts: gate.failed_attempts.clone(),
            summary: match activity {
                Activity::Deliver => self.faulted_summary().cloned(),
                _ if last_gate && awaited.waiting.is_none() => self.summary_to_judge().cloned(),
                _ => None,
            },
            repeated: gate.repeated.clone(),
            handovers: ledger.handovers.clone(),
            dependencies: ledger
                .pending_dependencies()
                .map(|run| (run.clone(), ledger.failed_dependencies.get(run).cloned()))
                .collect(),
            inline: ledger.inline.clone(),
            baselines: ledger.baselines().values().cloned().collect(),
            test_report: ledger.judging.report.clone(),
            has_exam: ledger.exam().is_some_and(|exam| !exam.files.is_empty()),
            deadline: self.deadline(),
            gave_up: self.stopped_at.is_some(),
            ..Brief::default()
        };
        if matches!(activity, Activity::Decide | Activity::Deliver) && awaited.waiting.is_none() {
            brief.stop = self.entry(notes.stop);
            brief.limit = notes.limit;
            brief.unresolved = self.unresolved(&[]);
        }
        if !ledger.skipped.is_empty() {
            let skipped =
                |record: &StepRecord| Some((record.step.id.clone(), record.skipped.clone()?));
            brief.skipped = ledger.steps.iter().filter_map(skipped).collect();
        }
        if activity == Activity::Repair {
            brief.evidence_only =
                gate.open_verdict.as_ref().is_some_and(|open| open.route == Route::Evidence);
            brief.can_dispute = self.can_dispute();
        }
        if activity == Activity::Review {
            if gate.last_findings.is_some() {
                brief.response = gate.response.clone().map(Box::new);
            }
            brief.reviewer = gate.reviewer.clone();
            brief.needs_known_reviewer = self.needs_known_reviewer();
        }
        match awaited.subject {
            Some(Subject::Plan) => brief.steps = ledger.steps.clone(),
            Some(_) => self.brief_on_work(&mut brief, awaited, step),
            None => {}
        }
        if is_an_authors(awaited) {
            self.keep_the_exam_secret(&mut brief);
        }
        brief
    }

    /// Leaves out the exam's failures that no ruling has made stand.
    fn keep_the_exam_secret(&self, brief: &mut Brief) {
        if !brief.has_exam {
            return;
        }
        for secret in self.exceptions().iter().filter(|status| status.is_secret()) {
            let is_of_it =
                |owed: &Unresolved| owed.kind == Obligation::Exception && owed.id == secret.id;
            brief.unresolved.retain(|owed| !is_of_it(owed));
            if let Some(report) = &mut brief.test_report {
                Arc::make_mut(report).exam = None;
            }
        }
    }

    fn brief_on_work(&self, brief: &mut Brief, awaited: Awaited, step: Option<&StepRecord>) {
        let ledger = &self.ledger;
        brief.can_jump = self.can_jump();
        brief.evidence = step.map_or(&ledger.result.evidence, |record| &record.evidence).clone();
        brief.checks = self
            .checks_at_gate()
            .into_iter()
            .map(|name| (name.clone(), ledger.checks.get(&name).cloned()))
            .collect();
        brief.artifacts = self.artifacts_at_gate().into_iter().collect();
        brief.items = ledger.items.clone();
        brief.by_products = ledger.by_products().keys().cloned().collect();
        if let (Activity::Execute, Some(record)) = (awaited.activity, step) {
            brief.earlier_evidence = self.earlier_evidence(&record.step);
            return;
        }
        if let Some(contract) = &ledger.contract {
            let since = match awaited.waiting {
                Some(Waiting::Recheck) => ledger.result.verified_at,
                _ if brief.last_gate => FilesVersion::default(),
                _ => ledger.accepted_at,
            };
            let now = ledger.files.version();
            brief.changes = ledger.changed_files((since, now), contract);
            if brief.response.is_some() && awaited.waiting.is_none() {
                brief.repair_changes =
                    Some(ledger.changed_files((ledger.gate.findings_at, now), contract));
            }
        }
        brief.ignored_files = ledger.ignored_files().cloned();
        // This reads every step. That is nothing beside a scan of a work folder, or once at the end.
        if self.pins.work_folder.is_some() || brief.last_gate {
            brief.undone_steps = ledger.undone_steps();
        }
        if brief.last_gate {
            brief.steps = ledger.steps.clone();
            brief.criteria = ledger.criteria().to_vec();
            brief.last_review = ledger.result.review.clone();
        }
    }

    /// The evidence of the step before `step`, and of the latest few steps that it depends on.
    fn earlier_evidence(&self, step: &Step) -> Vec<Recorded<HandIn>> {
        const MOST_DEPENDENCIES: usize = 8;
        let finished = &self.ledger.steps[..self.ledger.cursor];
        let Some((previous, earlier)) = finished.split_last() else { return Vec::new() };
        // Knowing how many are left to find ends the search early, however long the plan is.
        let mut wanted = step.depends_on.len();
        if step.depends_on.contains(&previous.step.id) {
            wanted -= 1;
        }
        let dependencies = earlier
            .iter()
            .rev()
            .filter(|record| step.depends_on.contains(&record.step.id))
            .take(wanted.min(MOST_DEPENDENCIES));
        std::iter::once(previous)
            .chain(dependencies)
            .filter_map(|record| record.evidence.clone())
            .collect()
    }
}
