//! Works out a project's checks from its files, and says what it left out and why.
//!
//! The crate is pure: it starts no process and opens no file. [`detect`] is given the files of the work
//! folder, and asks its [`Surroundings`] about the rest. Paths are relative to the work folder, use `/`,
//! and the work folder itself is the empty path.

mod behaviour;
mod detection;
mod ecosystems;
mod findings;
mod project;

use countersign_suite::Files;
pub use detection::{CheckKind, Detection, LeftOut, SuggestedCheck, Trial};
pub use project::Surroundings;

use crate::findings::Findings;
use crate::project::Project;

/// The checks that `files` suggest. Every linter that is configured and installed is among them, until
/// [`Detection::settle_linters`] leaves out those that would fail before any work is done.
pub fn detect(files: &dyn Files, surroundings: &dyn Surroundings) -> Detection {
    let project = Project::new(files, surroundings);
    let mut findings = Findings::new(&project);
    ecosystems::detect_all(&project, &mut findings);
    findings.finish()
}
