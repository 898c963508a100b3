//! The commit loop of Countersign, work across runs, and the driver.
//!
//! The engine observes the world, hands that and a command to the pure machine, and stores the change.
//! It holds no rule of a flow, and reaches files and processes only through a [`Host`].

mod bundle;
mod check;
mod clock;
mod commit;
mod drive;
mod engine;
mod error;
mod family;
mod gate;
mod hold;
mod host;
mod labels;
mod look;
mod lookup;
mod naming;
mod notify;
mod options;
mod pages;
mod paths;
mod run;
mod start;
mod stop;
mod verify;
mod work_folder;

pub use bundle::{Bundle, BundleOptions};
pub use check::{Check, CheckReport, CheckRequest};
pub use clock::{Clock, SystemClock};
pub use drive::{
    Agent, AgentError, Agents, BackOff, DriveEvent, IntoResponse, Response, Stop, StopReason, Turn,
};
#[cfg(feature = "tokio")]
pub use drive::{AsyncAgent, AsyncAgents};
pub use engine::{Engine, Parts};
pub use error::{Error, Result};
pub use host::{Host, Launch, LaunchEnd};
pub use lookup::{Filter, Listed};
pub use notify::{Notice, Notifier, Subscription};
pub use options::StartOptions;
pub use paths::{real_folder, utf8};
pub use run::Run;
pub use stop::StopSignal;
pub use verify::{PageFault, PageState, StaleEvidence, Verification};
pub use work_folder::{IgnoreRules, PathState, Scan, Snapshot, WorkFolder};

/// A poisoned lock only means that a caller's code panicked. What each lock guards stays whole or is reloaded.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
