//! Countersign on this machine: file digests, processes, workspace pages and project discovery.
//!
//! [`LocalHost`] is all that an engine knows of files and processes. Running commands needs a Unix
//! system.

mod files;
mod folder;
mod git;
mod groundwork;
mod holder;
mod input;
mod local;
mod names;
mod pages;
#[cfg(unix)]
mod process;
mod project;

pub use input::{read_contract, read_flow, read_flow_source, read_input, read_plan};
pub use local::LocalHost;
pub use project::Project;

/// The name of the store's folder, unless the owner names another.
const STORE_NAME: &str = ".countersign";
