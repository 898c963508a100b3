//! What people and agents read of a run: its view and directive, progress, workspace pages, the
//! delivery and reports. It also imports the plans that people already have.
//!
//! This crate is pure. Prose is rendered only when it is asked for.

mod delivery;
mod directive;
mod import;
mod log;
mod markdown;
mod pages;
mod phrase;
mod progress;
mod report;
mod room;
mod safe;
mod storage;
mod templates;
mod view;

pub use delivery::delivery;
pub use directive::Directive;
pub use import::{ImportOptions, ImportedPlan};
pub use log::{LogLine, log, log_after};
pub use pages::pages;
pub use progress::{
    BudgetProgress, CheckProgress, CriterionProgress, CriterionState, Progress, StepProgress,
};
pub use report::{ReportFormat, report};
pub use safe::plain;
pub use storage::{FileReader, Storage};
pub use view::{RunResult, View};
