//! What people and agents read of a run: its view and directive, progress, workspace pages, the
//! delivery and reports. It also imports the plans that people already have.
//!
//! This crate is pure. Prose is rendered only when it is asked for.

mod directive;
mod import;
mod room;
mod safe;
mod storage;
mod view;

pub use directive::Directive;
pub use import::{ImportOptions, ImportedPlan};
pub use safe::plain;
pub use storage::{FileReader, Storage};
pub use view::{RunResult, View};
