//! What is to be done next, as data and in words.

mod example;
mod extract;
mod instruction;
mod prompt;
mod quoter;
mod schema;
mod sections;

use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{
    ActorName, Contract, CriterionId, ErrorCode, Evidence, Finding, Limits, Mode, NextAction,
    Refusal, Role, RunId, Step, StepId,
};
use countersign_graph::{Activity, Exit, PlanSource, Subject};
use countersign_machine::{
    Assignment, Awaited, Brief, ChangedFile, Choice, Claim, ExceptionStatus, RecordFormat, Reply,
    ReplyForm, Ticket, Waiting,
};

pub(crate) use instruction::Audience;

use crate::Diff;
use crate::view::Source;

/// The one thing that a run needs next, and who is to do it.
///
/// A program can answer from the fields. For a model, send [`prompt`](Self::prompt) and read its
/// output with [`parse_reply`](Self::parse_reply).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Directive {
    /// What the reply must be sent with.
    pub ticket: Ticket,
    /// What is to be done.
    pub activity: Activity,
    /// To what: the plan, a step or the whole result.
    pub subject: Option<Subject>,
    /// By whom.
    pub role: Role,
    /// The step, if that is the subject or, in a final review, the whole result.
    pub step: Option<StepId>,
    /// For a plan, the criteria that it must cover. For work, those that need a row of evidence.
    /// For a review, those that it verifies.
    pub due: Vec<CriterionId>,
    /// The words that a decision or an answer can choose from.
    pub options: Vec<String>,
    /// Someone began this and did not finish, so some of its side effects may have happened.
    pub interrupted: bool,
    source: Arc<Source>,
}

impl Directive {
    pub(crate) fn new(source: &Arc<Source>) -> Option<Self> {
        let assignment = source.situation.assignment.as_ref()?;
        let Awaited { activity, mut subject, role, .. } = assignment.awaited;
        // Whoever holds the final review to a higher standard must know that this one is it.
        let mode = source.situation.mode.unwrap_or(Mode::Autonomous);
        if activity == Activity::Review
            && assignment.brief.last_gate
            && source.flow().shape(mode).reviews_only_step_once
        {
            subject = Some(Subject::Final);
        }
        Some(Self {
            ticket: assignment.ticket,
            activity,
            subject,
            role,
            step: assignment.step.as_ref().map(|step| step.id.clone()),
            due: assignment.due.clone(),
            options: assignment.choices.iter().map(|choice| choice.name.clone()).collect(),
            interrupted: assignment.interrupted,
            source: source.clone(),
        })
    }

    fn assignment(&self) -> &Assignment {
        self.source.situation.assignment.as_ref().expect("a directive is made from an assignment")
    }

    fn brief(&self) -> &Brief {
        &self.assignment().brief
    }

    fn form(&self) -> Option<ReplyForm> {
        self.assignment().awaited.form()
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.source.situation.config.limits
    }

    /// The run that it belongs to.
    pub fn run(&self) -> &RunId {
        &self.source.situation.pins.run
    }

    /// The [`changed_files`](Self::changed_files) with their contents.
    pub fn diff(&self) -> Diff {
        self.diff_of(&self.brief().changes)
    }

    /// For a review that follows up findings: what has changed since they were given.
    pub fn repair_diff(&self) -> Option<Diff> {
        Some(self.diff_of(self.brief().repair_changes.as_ref()?))
    }

    fn diff_of(&self, files: &[ChangedFile]) -> Diff {
        match &self.source.files {
            Some(contents) => Diff::new(files, contents.clone()),
            None => Diff::new(files, Arc::new(self.brief().inline.clone())),
        }
    }

    /// The options, each with what choosing it does.
    pub fn choices(&self) -> &[Choice] {
        &self.assignment().choices
    }

    /// The exceptions that its holder must mend, ask for or rule on.
    pub fn exceptions(&self) -> &[ExceptionStatus] {
        &self.assignment().exceptions
    }

    /// Whether the run holds the work to tests that it started with.
    fn judges_by_starting_tests(&self) -> bool {
        let situation = &self.source.situation;
        if self.work_folder().is_none() || situation.pins.format == RecordFormat::FIRST {
            return false;
        }
        let at_gate = self.brief().checks.iter().map(|(name, _)| name);
        let at_end = self.contract().into_iter().flat_map(|contract| contract.checks());
        let mut checks = at_gate.chain(at_end).filter_map(|name| situation.config.checks.get(name));
        checks.any(|check| check.has_baseline())
    }

    /// Whether its holder can foresee needing an exception, or has one to answer for.
    fn may_need_an_exception(&self) -> bool {
        let protects = |contract: &Contract| !contract.protected().patterns().is_empty();
        self.judges_by_starting_tests()
            || !self.exceptions().is_empty()
            || (self.work_folder().is_some() && self.contract().is_some_and(protects))
    }

    /// Whether its holder may report a failed attempt.
    fn can_fail(&self) -> bool {
        self.activity == Activity::Execute && self.source.node().handles(Exit::Failed)
    }

    /// Whether it judges a summary, so that a finding or a rejection can be `about` `summary` alone.
    pub fn can_fault_the_summary(&self) -> bool {
        self.brief().summary.is_some() && self.source.node().handles(Exit::Reword)
    }

    /// The hold that someone has on it, expired or not.
    pub fn claim(&self) -> Option<&Claim> {
        self.assignment().claim.as_ref()
    }

    /// What holds the run up, if this is not the flow's own next move.
    pub fn waiting(&self) -> Option<Waiting> {
        self.assignment().awaited.waiting
    }

    /// The step to be done, repaired or judged.
    pub fn current_step(&self) -> Option<&Step> {
        self.assignment().step.as_deref()
    }

    /// Every step of the current plan.
    pub fn plan(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.brief().plan.iter().map(|step| &**step)
    }

    /// The run's contract, once that is settled.
    pub fn contract(&self) -> Option<&Contract> {
        self.source.situation.contract.as_deref()
    }

    /// The open findings, the latest first.
    pub fn findings(&self) -> Vec<&Finding> {
        self.source.findings().collect()
    }

    /// Who may not review what is in hand.
    pub fn authors(&self) -> &[ActorName] {
        &self.source.situation.authors
    }

    /// Whether this is a review that an agent which merely names itself cannot give.
    pub fn needs_known_reviewer(&self) -> bool {
        self.activity == Activity::Review && self.brief().needs_known_reviewer
    }

    /// For a review or a repair: the files that changed since the last accepted step or, at the
    /// last gate, since the start.
    pub fn changed_files(&self) -> &[ChangedFile] {
        &self.brief().changes
    }

    /// The latest evidence for the subject. All of it is the executor's claim.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.brief().evidence.as_ref().map(|hand_in| &hand_in.evidence)
    }

    /// The name and text of each artifact, in a run that has no work folder.
    pub fn inline_artifacts(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.brief().inline.iter()
    }

    /// The text of the inline artifact called `name`.
    pub fn inline_artifact(&self, name: &str) -> Option<&str> {
        self.brief().inline.get(name)
    }

    /// The folder that the work is done in, if the run has one.
    pub fn work_folder(&self) -> Option<&Utf8Path> {
        self.source.situation.pins.work_folder.as_deref()
    }

    /// What is to be done, in one line such as "Review step s1".
    pub fn summary(&self) -> String {
        let subject = match (self.subject, &self.step) {
            (Some(Subject::Plan), _) => "the plan".to_owned(),
            (_, Some(_)) if self.source.flow().spec().plan == PlanSource::None => {
                "the task".to_owned()
            }
            (_, Some(step)) => format!("step {step}"),
            _ => "the result".to_owned(),
        };
        match (self.waiting(), self.activity) {
            (Some(Waiting::Cancel), _) => "Finish cancelling".to_owned(),
            (Some(Waiting::Question), _) => "Answer an agent's question".to_owned(),
            (Some(Waiting::Dependencies), _) => {
                "Wait for the runs that this one depends on".to_owned()
            }
            (Some(Waiting::Checkpoint), _) => "Approve or reject the checkpoint".to_owned(),
            (Some(Waiting::Baseline), _) => "Run the checks on the starting files".to_owned(),
            (Some(Waiting::Items), _) => "Have child runs do the items".to_owned(),
            (Some(Waiting::Exam), _) => "Write the exam".to_owned(),
            (Some(Waiting::Ruling), _) => match self.exceptions() {
                [only] => format!("Grant or deny the exception {}", only.id),
                all => format!("Grant or deny {} exceptions", all.len()),
            },
            (Some(Waiting::End), _) => "End the run".to_owned(),
            (Some(Waiting::Recheck), Activity::Check) => "Run the stale checks again".to_owned(),
            (Some(Waiting::Recheck), _) => {
                "Review what changed since the result was verified".to_owned()
            }
            (_, Activity::Intake) if self.contract().is_some() => "Settle the mode".to_owned(),
            (_, Activity::Intake) => "Write the contract".to_owned(),
            (_, Activity::Plan) if self.brief().plan.is_empty() => "Write the plan".to_owned(),
            (_, Activity::Plan) => "Plan the unfinished work again".to_owned(),
            (_, Activity::Execute) => format!("Execute {subject}"),
            (_, Activity::Check) => format!("Run the checks on {subject}"),
            (_, Activity::Review) => format!("Review {subject}"),
            (_, Activity::Repair) if self.brief().evidence_only => {
                format!("Repair the evidence for {subject}")
            }
            (_, Activity::Repair) => format!("Repair {subject}"),
            (_, Activity::Approve) => format!("Approve or reject {subject}"),
            (_, Activity::Accept) => "Accept the result for handoff, or send it back".to_owned(),
            (_, Activity::Decide) => format!("Decide how to go on with {subject}"),
            (_, Activity::Deliver) => "Summarise the delivery".to_owned(),
            (_, Activity::Control) => "Steer the run".to_owned(),
            (_, Activity::Wait) => {
                format!("Wait at {:.60}", crate::safe::line(self.source.node().name()))
            }
            _ => format!("Answer {:.60}", crate::safe::line(self.source.node().name())),
        }
    }

    /// Finds the reply that ends an agent's output, and reads it.
    pub fn parse_reply(&self, text: &str) -> Result<Reply, Refusal> {
        let form = self.form().ok_or_else(|| {
            let message = "this is the engine's own work, and takes no reply";
            Refusal::new(ErrorCode::WrongRole, message, "Have the engine do it.")
                .with_next_action(NextAction::Advance(self.run().clone()))
        })?;
        form.parse(&self.extract_reply(text)?)
    }
}
