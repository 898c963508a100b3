//! Countersign on this machine: work folders, processes, pages and project discovery.
//!
//! [`local_host`] is all that an engine knows of files and processes. Running commands needs a Unix
//! system.

mod checkouts;
mod files;
mod folder;
mod git;
mod input;
mod launcher;
mod locks;
mod names;
mod pages;
#[cfg(unix)]
mod process;
mod process_status;
mod process_token;
mod project;
mod repository;
mod scratch;
mod secret_files;
mod signatures;
mod store_folders;
mod surroundings;

use std::sync::Arc;

use camino::Utf8PathBuf;
use countersign_engine::host::Host;
pub use folder::LocalFolders;
pub use input::{read_contract, read_flow, read_flow_source, read_input, read_plan};
pub use launcher::LocalLauncher;
pub use pages::LocalPages;
pub use process_token::LocalProcesses;
pub use project::Project;
pub use scratch::LocalScratch;
pub use secret_files::LocalSecretFiles;
pub use store_folders::StoreFolders;
pub use surroundings::LocalSurroundings;

/// The name of the store's folder, unless the owner names another.
const STORE_NAME: &str = ".countersign";

/// The machine that this process runs on, for the file store at the absolute `store_folder`, which
/// need not exist yet. Other stores have no folder. This writes nothing.
pub fn local_host(store_folder: Option<Utf8PathBuf>) -> Host {
    Host {
        launcher: Arc::new(LocalLauncher),
        scratch: Arc::new(LocalScratch::new(store_folder.clone())),
        work_folders: Arc::new(LocalFolders::new(store_folder)),
        checkouts: Some(Arc::new(checkouts::LocalCheckouts)),
        pages: Arc::new(LocalPages::default()),
        processes: Arc::new(LocalProcesses::default()),
        signatures: Arc::new(signatures::SshKeygen),
        secrets: Arc::new(LocalSecretFiles),
    }
}
