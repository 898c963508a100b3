//! Prompts, workspace pages, reports and plan import for Countersign.

mod import;

pub use import::{ImportOptions, ImportedPlan};
