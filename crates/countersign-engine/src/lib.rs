//! Everything that Countersign does with a run: the commit loop, gates and their checks, work across
//! runs, the driver and the worker, landing, and bundles.
//!
//! The engine observes the world, hands that and a command to the pure machine, and stores the change.
//! It holds no rule of a flow, and reaches work folders and processes only through the traits in [`host`].

#[cfg(feature = "tokio")]
mod asynchronous;
mod bundle;
mod checks;
mod checkup;
mod ci_gate;
mod commit;
mod drive;
mod engine;
mod error;
mod exam;
mod family;
mod files;
pub mod host;
mod judging;
mod land;
mod launched;
mod lookup;
mod notify;
mod pages;
mod parallel;
mod run;
mod secrets;
mod start;
mod stop;
mod travel;
mod verify;
mod worker;
mod worktree;

#[cfg(feature = "tokio")]
pub use asynchronous::{
    AsyncAgent, AsyncAgents, AsyncCheck, AsyncCheckRequest, on_blocking_thread, on_runtime,
};
pub use bundle::{Bundle, BundleOptions, CommitPreview, FOLDER as BUNDLE_FOLDER};
pub use checks::{Check, CheckReport, CheckRequest};
pub use checkup::{
    Base, CheckOptions, CheckResult, Checkup, Excerpt, NeededException, OneRun, Terms,
};
pub use ci_gate::{
    GateFailure, GateFailureKind, GateOptions, GateReport, GatedCheck, GatedFile, GatedRun, Signers,
};
pub use drive::{
    Agent, AgentError, AgentTrial, Agents, DriveEvent, IntoResponse, LiveCall, Response, Stop,
    StopReason, TrialEnd, Turn,
};
pub use engine::{Engine, Parts};
pub use error::{Error, Result};
pub use files::{Attempt, UndoTo, Undone};
pub use judging::Stage;
pub use land::{LandOptions, LandOutcome, LandReport, PullRequest};
pub use lookup::{Filter, FolderNotice, Listed, RunOverview};
pub use notify::{Changes, Notice, Notifier, Subscription};
pub use pages::{PageFault, PageState};
pub use parallel::{ItemProgress, ItemStage, PlanDriver};
pub use run::Run;
pub use secrets::{Masker, SecretValues, mask_command, mask_config};
pub use start::StartOptions;
pub use stop::StopSignal;
pub use verify::Verification;
pub use worker::{Summary, Waker, Worker, WorkerEvent};
pub use worktree::{WorktreeOptions, WorktreeState, WorktreeStatus};

use drive::BackOff;

/// Takes a lock even if it is poisoned. That only means that a caller's code panicked, and what each
/// lock guards either stays whole or is read again.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
