//! The report crate, through its public API.

mod reports;
#[path = "../../../countersign-text/tests/support/mod.rs"]
mod support;
mod walks;

impl support::scripted::Scripted {
    fn progress(&self) -> countersign_report::Progress {
        countersign_report::Progress::new(&self.state, self.view())
    }
}
