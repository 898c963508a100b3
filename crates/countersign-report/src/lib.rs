//! A run's progress for people: a terminal card, a picture, a page, and Markdown for a pull request.
//!
//! This crate is pure. It reads a run's state and view, and never affects the run.

mod card;
pub mod html;
mod markdown;
mod progress;
mod svg;
mod tone;
mod wrap;

use countersign_contract::words;
use countersign_machine::RunState;
use countersign_text::View;

pub use progress::{BudgetProgress, Progress};

words! {
    /// A form of report.
    #[non_exhaustive]
    pub enum ReportFormat {
        /// Markdown, to paste in a pull request.
        Markdown = "md",
        /// One page with no script, which loads nothing.
        Html = "html",
        /// A picture of the stages, their returns and the run's position.
        Svg = "svg",
    }
}

/// A report on the run. It reads no clock, so the same record always gives the same bytes.
pub fn report(state: &RunState, view: View, format: ReportFormat) -> String {
    let progress = Progress::new(state, view);
    match format {
        ReportFormat::Markdown => markdown::report(state, &progress),
        ReportFormat::Html => html::report(state, &progress),
        ReportFormat::Svg => svg::report(&progress),
    }
}
