//! What the engine needs from the machine that it runs on.
//!
//! The engine itself writes no file and starts no process. It only resolves the paths that a caller
//! gives, and reads the folder of an exam that a user supplies.

pub mod checkouts;
mod clock;
mod launcher;
mod pages;
mod paths;
mod processes;
mod project;
pub mod scratch;
mod secret_files;
mod signatures;
pub mod work;

use std::sync::Arc;

pub use clock::{Clock, SystemClock};
pub use launcher::{
    CUT_NOTE_START, Launch, LaunchEnd, Launcher, OutputStream, OutputWatcher, Purpose,
};
pub use pages::PageFiles;
pub(crate) use paths::real_path_of;
pub use paths::{is_env_file, real_folder, utf8};
pub use processes::{ProcessLock, Processes};
pub use project::StoreProject;
pub use secret_files::{POSTGRES_CREDENTIALS, SecretFiles};
pub use signatures::Signatures;

/// The machine that an engine runs on. Each part can be replaced without the others.
#[derive(Clone)]
pub struct Host {
    /// Runs checks, agents and notifications.
    pub launcher: Arc<dyn Launcher>,
    /// Opens the folders that runs work in.
    pub work_folders: Arc<dyn work::WorkFolders>,
    /// Makes worktrees and lands work, if this machine can.
    pub checkouts: Option<Arc<dyn checkouts::Checkouts>>,
    /// Makes the folders in which checks leave reports, and scratch copies of the work.
    pub scratch: Arc<dyn scratch::ScratchSpace>,
    /// Writes and reads the readable pages of runs.
    pub pages: Arc<dyn PageFiles>,
    /// Knows this process, and whether others have died.
    pub processes: Arc<dyn Processes>,
    /// Signs bundles, and checks their signatures.
    pub signatures: Arc<dyn Signatures>,
    /// Reads `.env` files, and keeps the secrets of pinned commands.
    pub secrets: Arc<dyn SecretFiles>,
}
