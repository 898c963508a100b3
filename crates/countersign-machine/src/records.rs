//! What events carry. These types are the record's format, which `docs/storage.md` describes.
//!
//! Each refuses unknown fields. A field is never renamed or removed, and a new one has a default
//! that keeps the meaning of the records that lack it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8PathBuf;
use countersign_contract::{
    ActorName, Authority, CheckName, ContractDraft, CriterionId, Digest, Evidence, Plan,
    PlanDetails, Revision, Risk, Route, RunId, Step, StepId, Timestamp, Verdict, words,
};
use countersign_graph::{Activity, Flow, FlowSpec, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::is_default;
use crate::{Config, RecordFormat, Recorded, StartNotes, TestCounts};

/// What a run fixes at its start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    /// The format that the run started in. Its later lines may be in a newer one.
    #[serde(default = "RecordFormat::when_absent", skip_serializing_if = "RecordFormat::is_first")]
    pub format: RecordFormat,
    /// The run's id.
    pub run: RunId,
    /// Its flow.
    #[serde(serialize_with = "Flow::serialize_json")]
    #[schemars(with = "FlowSpec")]
    pub flow: Flow,
    /// The configuration at the start, with every budget written out.
    pub config: Arc<Config>,
    /// The absolute path of its work folder, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub work_folder: Option<Utf8PathBuf>,
    /// The blob that lists the files and the git-ignore rules at the start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub starting_files: Option<Digest>,
    /// What a reader should know of those files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_notes: StartNotes,
    /// Whether an examiner writes an exam before the first step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_examiner: bool,
    /// Whose it is. To another owner it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    /// The only agent that may steer it, or report for it if it mirrors a job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub controller: Option<ActorName>,
    /// The run that it is a child of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    /// The part of a contract that the starter gave, where intake must supply the rest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: Option<ContractDraft>,
    /// What the supplied plan says besides its steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_details: PlanDetails,
    /// If child runs do the steps of its plan: how many of them are under way at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub jobs: Option<usize>,
}

/// What a child takes from its parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    /// The parent.
    pub run: RunId,
    /// The run at the top of the tree.
    pub root: RunId,
    /// How many generations below the root the child is.
    pub depth: usize,
    /// The least risk that the child may have.
    pub risk: Risk,
    /// The most authority that the child may have.
    pub authority: BTreeSet<Authority>,
}

/// A child, as its parent records it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChildLink {
    /// The child. It may not exist yet, since the link is written first.
    pub run: RunId,
    /// Identifies the call that starts it, so that repeating the call finds this link. An existing run has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<Digest>,
    /// The item of the plan that it is started for, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<StepId>,
}

/// A new version of the plan's unfinished steps.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanVersion {
    /// The steps, which follow the finished ones.
    pub steps: Plan,
    /// Whether it came with the start, or is the one step of a flow that has no plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supplied: bool,
    /// Steps that the caller had ticked off. They go straight to their gate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticked: BTreeSet<StepId>,
    /// What a repair said of itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Option<RepairNote>,
}

/// What a repair says of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RepairNote {
    /// How the defect was reproduced before it was mended.
    pub reproduced: String,
    /// What was done differently.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approach: Option<String>,
    /// What changed outside the files, where no file did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside_change: Option<String>,
}

/// Evidence as it was handed in, which starts a new attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HandIn {
    /// The step, or `None` for a repair at the final gate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<StepId>,
    /// What the executor reported.
    #[serde(flatten)]
    pub evidence: Evidence,
    /// The digest of each artifact that is a file. An inline one is in the record itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digests: BTreeMap<String, Digest>,
    /// What a repair said of itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Option<RepairNote>,
    /// Where it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: HandInSource,
}

words! {
    /// Where evidence came from.
    #[derive(Default)]
    pub enum HandInSource {
        /// An executor's reply.
        #[default]
        Executor = "executor",
        /// A tick in the supplied plan.
        Ticked = "ticked",
        /// The step's earlier evidence, which meets its gate again after an amendment, or after an earlier step was reopened.
        Carried = "carried",
        /// The child run that landed the step.
        Child = "child",
    }
}

/// One run of a check, or one reuse of its pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckRecord {
    /// The check.
    pub name: CheckName,
    /// How it ended.
    pub outcome: CheckOutcome,
    /// Its exit status, if it was a command that exited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_status: Option<i32>,
    /// How long it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub millis: u64,
    /// The digest of its inputs when it started. `None` if they matched no file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Option<Digest>,
    /// Its output, or the head and tail of a long one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: String,
    /// The blob that holds its output, where that is longer than the excerpt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<Digest>,
    /// The revision of the pass that is reused, if the check was not run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: Option<Revision>,
    /// Its tests, if it reported them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Option<TestCounts>,
    /// The blob that holds each test's result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Option<Digest>,
    /// It fails, but only where its baseline did. That is an exception, which can be granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fails_as_at_start: bool,
}

impl CheckRecord {
    /// A run that is known only by how it ended.
    pub fn new(name: CheckName, outcome: CheckOutcome) -> Self {
        Self {
            name,
            outcome,
            exit_status: None,
            millis: 0,
            inputs: None,
            excerpt: String::new(),
            output: None,
            reused: None,
            counts: None,
            results: None,
            fails_as_at_start: false,
        }
    }

    /// Whether it passed, or failed only where its baseline did.
    pub fn has_no_new_failure(&self) -> bool {
        self.outcome == CheckOutcome::Passed || self.fails_as_at_start
    }
}

words! {
    /// How a check ended.
    pub enum CheckOutcome {
        /// It passed.
        Passed = "passed",
        /// It failed.
        Failed = "failed",
        /// Its time ran out.
        TimedOut = "timed_out",
        /// It could not start.
        CannotStart = "cannot_start",
    }
}

/// A verdict as it is recorded, with who or what gave it, and where it leads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerdictRecord {
    /// What it judges.
    pub subject: Subject,
    /// The step, if it judges one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<StepId>,
    /// The verdict.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Where it leads.
    pub route: Route,
    /// Who or what gave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: VerdictSource,
    /// For a void verdict: the files that differ from what was judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
}

words! {
    /// Who or what gave a verdict.
    #[derive(Default)]
    pub enum VerdictSource {
        /// A reviewer.
        #[default]
        Reviewer = "reviewer",
        /// The engine, from the checks and the files.
        Engine = "engine",
        /// A pass that does not count, because the files are not the ones that were judged.
        Void = "void",
        /// The user or the coordinator, by sending the result back.
        Rejection = "rejection",
    }
}

/// An answer that is neither evidence nor a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setback {
    /// What kind.
    pub kind: SetbackKind,
    /// Why.
    pub reason: String,
}

words! {
    /// A kind of [`Setback`].
    pub enum SetbackKind {
        /// An outside cause stops the work.
        Blocked = "blocked",
        /// The author finds the plan at fault.
        Reassess = "reassess",
        /// The author contests the verdict.
        Disputed = "disputed",
        /// Someone jumped to replanning.
        Jump = "jump",
        /// The controller gave up.
        Failed = "failed",
        /// The executor tried, and did not get the step's result.
        FailedAttempt = "failed_attempt",
        /// A detached job's claim expired.
        Lost = "lost",
    }
}

/// A choice at an approval, an acceptance or a limit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// `approve`, `accept` or `decide`.
    pub activity: Activity,
    /// The option that was chosen.
    pub choice: String,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Whether a controller passed it on, so that only the controller's word shows that a user made it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relayed: bool,
}

/// The answer at an `ask` or `wait` node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The node's id.
    pub node: String,
    /// The exit that was taken.
    pub exit: String,
    /// The answer.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub answer: Value,
}

/// What a controller has saved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Managed {
    /// Its name for the current step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    /// Its own state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<Arc<Value>>,
    /// What it waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Option<String>,
    /// The approval that it paused for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: Option<Checkpoint>,
}

/// An approval that a managed run is paused for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Checkpoint {
    /// What the user is asked.
    pub prompt: String,
    /// What the user is shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub items: Vec<Value>,
    /// Names this checkpoint. A resume that gives another token is refused.
    pub token: String,
}

/// A hold on the current directive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Claim {
    /// Who holds it.
    pub by: ActorName,
    /// The process that holds it, for a claim that dies with its process.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holder: Option<String>,
    /// When it expires unless it is renewed.
    pub until: Timestamp,
}

/// What an accepted run hands to a run that depends on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    /// The accepted run.
    pub run: RunId,
    /// Its goal.
    pub goal: String,
    /// The summary of its delivery.
    pub summary: String,
    /// The limitations that it declared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limitations: Vec<String>,
    /// Its work folder.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub work_folder: Option<Utf8PathBuf>,
    /// The files that it changed, as it left them. `None` is a deleted file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: BTreeMap<String, Option<Digest>>,
    /// Those of them that the dependant's folder does not have in that form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacking: BTreeSet<String>,
}

/// The accepted work of a run that ended short, which a new run goes on from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inheritance {
    /// The earlier run.
    pub from: RunId,
    /// Its accepted steps.
    pub steps: Vec<InheritedStep>,
    /// Everyone who worked on its result.
    #[serde(rename = "workers")]
    pub result_authors: Vec<ActorName>,
    /// Its inline artifacts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inline: Arc<BTreeMap<String, Arc<str>>>,
}

/// An accepted step of an earlier run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InheritedStep {
    /// The step.
    pub step: Arc<Step>,
    /// The criteria that it established, and that are worded the same now.
    pub due: Vec<CriterionId>,
    /// Who worked on it.
    pub authors: Vec<ActorName>,
    /// Its accepted evidence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence: Option<Recorded<HandIn>>,
    /// The review that it passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Recorded<VerdictRecord>>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// `complete`, or the flow's word for how it fell short.
    pub outcome: String,
    /// Why it is not `complete`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Exactly what is still owed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unresolved: Vec<Unresolved>,
}

impl Ending {
    /// Whether every obligation was met.
    pub fn is_complete(&self) -> bool {
        self.outcome == Flow::COMPLETE
    }
}

/// An obligation that is not met.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Unresolved {
    /// What kind of obligation.
    pub kind: Obligation,
    /// Which one: the id of a criterion, step or run, a check's name, or what a finding is about.
    pub id: String,
    /// What is missing.
    pub detail: String,
}

words! {
    /// A kind of thing that `complete` needs.
    #[non_exhaustive]
    pub enum Obligation {
        /// A settled contract.
        Contract = "contract",
        /// A plan for the current contract.
        Plan = "plan",
        /// A verified criterion.
        Criterion = "criterion",
        /// An accepted step.
        Step = "step",
        /// A passed check.
        Check = "check",
        /// A granted exception.
        Exception = "exception",
        /// An answered finding.
        Finding = "finding",
        /// A passed review.
        Review = "review",
        /// An approval or an acceptance.
        Approval = "approval",
        /// Another run: a child that has ended, or a dependency that was accepted.
        Run = "run",
    }
}
