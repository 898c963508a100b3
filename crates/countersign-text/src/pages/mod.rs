//! The pages: readable files that are made from a run's record.
//!
//! A record's page depends only on the history up to that record, and a page that shows the current
//! state is written again by every entry that can alter it. That is why writing the pages change by
//! change gives the same bytes as writing them all at once.

mod current;
mod history;
mod records;
mod slot;

use countersign_graph::Layout;
use countersign_machine::RunState;

/// The pages that are created or changed by the history's entries from `from_entry` on. With 0, that
/// is all of them. Each comes once, as its path in the run's folder and its text.
pub fn pages(state: &RunState, from_entry: usize) -> Vec<(String, String)> {
    if from_entry >= state.history().len() {
        return Vec::new();
    }
    let layout = state.flow().spec().workspace;
    let mut pages = match layout {
        Layout::History => history::pages(state, from_entry),
        Layout::CurrentState => current::pages(state, from_entry),
    };
    if state.ending().is_some() {
        pages.push((delivery_file(layout).to_owned(), crate::delivery::page(state).finish()));
    }
    pages
}

pub(crate) fn delivery_file(layout: Layout) -> &'static str {
    match layout {
        Layout::History => "final/delivery.md",
        Layout::CurrentState => "final-report.md",
    }
}
