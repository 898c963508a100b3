//! Countersign on this machine: work folders, git, processes, scratch copies, signatures, pages,
//! project discovery, and reading the files that users write.
//!
//! [`local_host`] is how an engine reaches files and processes. Running commands needs a Unix system.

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
pub use store_folders::StoreFolders;
pub use surroundings::LocalSurroundings;

/// The name of the store's folder, unless the owner names another.
const STORE_NAME: &str = ".countersign";

/// The machine that this process runs on, for the file store at the absolute `store_folder`, which
/// need not exist yet. Other stores have no folder. This writes nothing.
pub fn local_host(store_folder: Option<Utf8PathBuf>) -> Host {
    Host {
        launcher: Arc::new(LocalLauncher),
        scratch: Arc::new(scratch::LocalScratch::new(store_folder.clone())),
        work_folders: Arc::new(LocalFolders::new(store_folder)),
        checkouts: Some(Arc::new(checkouts::LocalCheckouts)),
        pages: Arc::new(LocalPages::default()),
        processes: Arc::new(LocalProcesses::default()),
        signatures: Arc::new(signatures::SshKeygen),
        secrets: Arc::new(secret_files::LocalSecretFiles),
    }
}
