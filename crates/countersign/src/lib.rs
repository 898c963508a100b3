//! Countersign carries a task from contract through plan, execution, independent review and bounded
//! repair to a truthful delivery, on a durable record that any process can resume.
//!
//! Agents and people do the work and judge it. The engine decides what is next, runs the checks,
//! keeps the record and computes the outcome.
//!
//! ```
//! use countersign::{Activity, Agents, ContractDraft, Engine, Evidence, Flow, Reply, StartOptions, Step, Turn};
//!
//! let contract = ContractDraft::new("Greet the reader").criterion("The greeting says hello");
//! let run = Engine::in_memory().start(Flow::robust_task(), contract, StartOptions::autonomous())?;
//!
//! // Scripted agents. A real one sends `turn.prompt(..)` to a model and returns the model's text.
//! let writer = |turn: &Turn| match turn.activity {
//!     Activity::Plan => Reply::plan([Step::new("s1", "Write the greeting", "A greeting exists")]),
//!     Activity::Execute => Reply::Done(Evidence::new("Wrote it").inline("greeting", "hello").met("c1", "It reads: hello")),
//!     _ => Reply::summary("The greeting is written."),
//! };
//! let critic = |_: &Turn| Reply::pass("It meets the contract.");
//!
//! assert!(run.drive(Agents::new().executor(writer).reviewer(critic))?.is_complete());
//! # Ok::<(), countersign::Error>(())
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | open a store, and start or find runs | [`Engine`], [`EngineBuilder`], [`StartOptions`] |
//! | say what must be achieved | [`ContractDraft`], [`Config`], [`CheckSpec`], [`Check`] |
//! | go step by step | [`Run::view`], [`Directive`], [`Run::submit`], [`Reply`] |
//! | hand a run to agents | [`Run::drive`], [`Agents`], [`Agent`] |
//! | drive many runs at once | [`Engine::worker`], [`worker`] |
//! | try a project's checks and agents | [`doctor`] |
//! | check a record | [`Run::verify`], [`Run::delivery`], [`Run::report`] |
//! | follow runs as they change | [`Engine::changes`], [`Run::changes`] |
//! | run commands in a container | [`launch`] |
//! | keep runs somewhere of your own | [`store`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `tokio` | `Run::drive_async`, `Engine::unblock`, and async agents and checks |
//! | `postgres` | the PostgreSQL store |
//! | `answer-schemas` | JSON Schemas on a flow's `ask` and `wait` nodes |
//! | `conformance` | the test suite for a store of your own |

mod builder;
pub mod detect;
pub mod doctor;
mod engine;
pub mod parse;
pub mod worker;

pub use builder::EngineBuilder;
pub use camino::{Utf8Path, Utf8PathBuf};
pub use countersign_budget::{Budgets, Counter};
pub use countersign_contract::{
    Actor, ActorName, Artifact, Authority, Cause, CheckName, CommandRun, Contract, ContractDraft,
    Criterion, CriterionDraft, CriterionId, ErrorCode, Evidence, EvidenceItem, Finding, Globs,
    Independence, Judgement, Kind, Limits, Mode, Period, Problem, Refusal, Revision, Risk, Role,
    Row, RowResult, RunId, Shown, Skipped, Status, Step, StepId, Timestamp, Topic, Verdict,
};
pub use countersign_engine::host::Clock;
pub use countersign_engine::{
    Agent, AgentError, Agents, Bundle, BundleOptions, Check, CheckReport, CheckRequest, DriveEvent,
    Error, Filter, IntoResponse, Listed, Notice, Notifier, PageFault, PageState, Response, Result,
    Run, StartOptions, Stop, StopReason, StopSignal, Subscription, Turn, Verification,
};
#[cfg(feature = "tokio")]
pub use countersign_engine::{AsyncAgent, AsyncAgents};
pub use countersign_graph::{
    Activity, CallBound, Flow, StageLink, StageProgress, StageState, Subject,
};
pub use countersign_host::Project;
pub use countersign_import::{ImportOptions, ImportedPlan};
pub use countersign_machine::{
    AgentSpec, AgentSpecs, Breach, ChangedFile, CheckSpec, Checkpoint, Choice, Claim, CommandLine,
    Config, Control, Counts, FileStatus, Managed, NotifySpec, Obligation, Promise, RepairNote,
    Reply, RunPhase, StaleEvidence, Ticket, Unresolved, Waiting,
};
pub use countersign_report::{BudgetProgress, Progress, ReportFormat};
pub use countersign_text::{
    CheckProgress, CriterionProgress, CriterionState, Directive, LogLine, RunResult, StepProgress,
    Storage, View, plain,
};
pub use engine::Engine;

/// Presets, what agents report and spend, and the caps on that.
pub mod agents {
    pub use countersign_contract::{Cost, Preset, Usage};
    pub use countersign_engine::{AgentTrial, LiveCall, TrialEnd};
    pub use countersign_machine::{SpendCaps, Spent};
    pub use countersign_text::spending::totals as spent_in_words;
}

/// Committing a run's record with its work.
pub mod bundle {
    pub use countersign_engine::{BUNDLE_FOLDER as FOLDER, CommitPreview};
}

/// Judging a pull request by its bundles, with [`Engine::ci_gate`].
pub mod ci_gate {
    pub use countersign_engine::{
        GateFailure, GateFailureKind, GateOptions, GateReport, GatedCheck, GatedFile, GatedRun,
        Signers,
    };
}

/// Running the checks with no run, by [`Engine::check`], and checks that are async code.
pub mod checks {
    pub use countersign_contract::ExceptionKind;
    #[cfg(feature = "tokio")]
    pub use countersign_engine::{AsyncCheck, AsyncCheckRequest};
    pub use countersign_engine::{
        Base, CheckOptions, CheckResult, Checkup, Excerpt, NeededException, OneRun, Stage, Terms,
    };
    pub use countersign_machine::CheckOutcome;
    pub use countersign_suite::{Counts, Files, Finding, OldCode, Problem, Subject, TestId};
}

/// How commands are run, for [`EngineBuilder::launcher`].
///
/// A launcher of your own can wrap the local one. This one starts each check through `nice`:
///
/// ```
/// use countersign::launch::{Launch, Launcher, LocalLauncher, Purpose};
/// use countersign::{CommandLine, Engine};
///
/// let launcher = |launch: &Launch<'_>| {
///     if !matches!(launch.purpose, Purpose::Check(_)) {
///         return LocalLauncher.launch(launch);
///     }
///     let command = CommandLine::Arguments([vec!["nice".to_owned()], launch.arguments()].concat());
///     let mut wrapped = *launch;
///     wrapped.command = &command;
///     LocalLauncher.launch(&wrapped)
/// };
/// let builder = Engine::builder().launcher(launcher);
/// ```
pub mod launch {
    pub use countersign_engine::host::{
        Launch, LaunchEnd, Launcher, OutputStream, OutputWatcher, Purpose,
    };
    pub use countersign_host::LocalLauncher;
}

/// Masking secrets, as the engine does before it stores or shows any output or command.
///
/// ```
/// use countersign::secrets::{Masker, SecretValues};
///
/// let mut values = SecretValues::new();
/// values.add_variable("API_TOKEN", "k7Qw29xLm4");
/// let masked = Masker::new(values).mask("sent k7Qw29xLm4 to https://me:hunter2@host");
/// assert_eq!(masked, "sent [masked:API_TOKEN] to https://me:[masked]@host");
/// ```
pub mod secrets {
    pub use countersign_engine::{Masker, SecretValues, mask_command, mask_config};
}

/// A run's changes to its files: reading them, adopting them, and taking them back.
pub mod work {
    pub use countersign_diff::{FileDiff, Hunk, Line, LineKind, Page, ReadableDiff, Stat};
    pub use countersign_engine::{Attempt, UndoTo, Undone};
    pub use countersign_machine::{ChangeSource, StartNotes};
    pub use countersign_text::Diff;
}

/// Judging work by the tests as they were: baselines, exceptions, rulings and exams.
pub mod judging {
    pub use countersign_contract::{ExceptionKind, ExceptionRequest, ExceptionRuler, Ruling};
    pub use countersign_machine::{
        Baseline, CheckComparison, ExamFile, ExceptionState, ExceptionStatus, OnOldCode,
        RulingGiven, Sample, TestCounts, TestReport,
    };
}

/// What a reader must know before trusting a run's outcome.
pub mod disclosures {
    pub use countersign_text::{Disclosure, DisclosureKind};
}

/// Runs whose project has moved, or that belong to another folder.
pub mod folders {
    pub use countersign_engine::FolderNotice;
}

/// What an [`ImportedPlan`] holds besides its steps.
pub mod plans {
    pub use countersign_contract::PlanDetails;
}

/// A worktree for each run, and landing its work on a branch.
///
/// ```no_run
/// use countersign::worktrees::{LandOptions, WorktreeOptions};
/// use countersign::{Actor, Agents, ContractDraft, Engine, Flow, Run, StartOptions};
///
/// let contract = ContractDraft::new("Greet the reader").criterion("The greeting says hello");
/// let options = StartOptions::autonomous().worktree(WorktreeOptions::new());
/// let run = Engine::discover(".")?.start(Flow::quick_task(), contract, options)?;
/// if run.drive(Agents::new())?.is_complete() {
///     // A conflict or a failing merge returns to the run as a repair.
///     let repair = |run: &Run| run.drive(Agents::new()).map(drop);
///     let report = run.land_with_repairs(&Actor::user("me"), &LandOptions::new(), repair)?;
///     println!("{}", report.outcome);
/// }
/// # Ok::<(), countersign::Error>(())
/// ```
pub mod worktrees {
    pub use countersign_engine::{
        LandOptions, LandOutcome, LandReport, PullRequest, WorktreeOptions, WorktreeState,
        WorktreeStatus,
    };
    pub use countersign_machine::{Landing, Worktree, WorktreeSpec};
}

/// The parts of the HTML report, for a page of your own. [`Run::html_parts`] gives a run's.
pub mod html {
    pub use countersign_report::html::{DiffPart, Parts, STYLE, diff, prose, time};
}

/// Plans whose items are done by child runs, several at once.
///
/// ```no_run
/// use countersign::{ContractDraft, Engine, Flow, ImportOptions, Limits, StartOptions, files};
///
/// let plan = files::read_plan("tasks.md", &ImportOptions::default(), &Limits::default())?;
/// let options = StartOptions::autonomous().plan(plan).jobs(4);
/// let run = Engine::discover(".")?.start(Flow::parallel(), ContractDraft::default(), options)?;
/// run.plan_driver().drive()?;
/// for item in run.items()? {
///     println!("{}: {}", item.id, item.stage);
/// }
/// # Ok::<(), countersign::Error>(())
/// ```
pub mod parallel {
    pub use countersign_engine::{ItemProgress, ItemStage, PlanDriver};
}

/// Following runs as they change.
pub mod watch {
    pub use countersign_engine::{Changes, RunOverview};
}

/// What an [`Error`] carries besides its words, and the means to refuse input of your own
/// the way the engine does.
pub mod error {
    pub use countersign_contract::{NextAction, Problems, choose_from};
}

/// Reading the files that people write, with every problem reported at once and on its line.
pub mod files {
    pub use countersign_contract::input::decode;
    pub use countersign_host::{read_contract, read_flow, read_flow_source, read_input, read_plan};
}

/// JSON Schemas of the files that people write, so that editors can help.
pub mod schema {
    use countersign_contract::input::file_schema;
    use serde_json::Value;

    /// The schema of a contract.
    pub fn contract() -> Value {
        file_schema::<crate::ContractDraft>()
    }

    /// The schema of `countersign.toml`.
    pub fn config() -> Value {
        file_schema::<crate::Config>()
    }

    /// The schema of a flow file.
    pub fn flow() -> Value {
        file_schema::<countersign_graph::FlowSpec>()
    }
}

/// The stores, and what it takes to write one.
pub mod store {
    #[cfg(feature = "postgres")]
    pub use countersign_postgres::PostgresStore;
    #[cfg(feature = "conformance")]
    pub use countersign_store::conformance;
    pub use countersign_store::{
        Blob, Commit, Created, Damage, FORMAT_VERSION, FileStore, Head, LIVE, Listing, Location,
        MemoryStore, Query, Record, Store, StoreError, check_blob_id, check_run_id, key_digest,
    };
}
