//! The commit loop of Countersign.

mod check;
mod host;
mod stop;
mod work_folder;

pub use check::{Check, CheckReport, CheckRequest};
pub use host::{Host, Launch, LaunchEnd};
pub use stop::StopSignal;
pub use work_folder::{IgnoreRules, PathState, Scan, Snapshot, WorkFolder};
