//! What people and agents read of a run: its view and directive, its pages, its log and the delivery.
//!
//! This crate is pure. Prose is rendered only when it is asked for.
//!
//! The public modules are for other crates that show a run. [`safe`] and [`markdown`] keep what users
//! and agents wrote from becoming markup. [`phrase`], [`paths`], [`judging`] and [`mod@delivery`] word each
//! fact in one way.

pub mod delivery;
mod diff;
mod directive;
mod disclosures;
pub mod items;
pub mod judging;
mod landing;
mod log;
pub mod markdown;
mod pages;
pub mod paths;
pub mod phrase;
mod progress;
mod room;
pub mod safe;
pub mod spending;
mod storage;
mod templates;
mod view;

pub use delivery::delivery;
pub use diff::{Diff, FileContents};
pub use directive::Directive;
pub use disclosures::{Disclosure, DisclosureKind, disclosures};
pub use log::{LogLine, log, log_after};
pub use pages::{first_page, pages, pages_of_earlier_release};
pub use progress::{CheckProgress, CriterionProgress, CriterionState, StepProgress};
pub use safe::plain;
pub use storage::Storage;
pub use view::json::ViewJson;
pub use view::{RunResult, View};
