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
use countersign_machine::{RecordFormat, RunState};

/// Whose rules a page is written by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edition {
    /// Those of release 0.1.0, which named every file and had fewer kinds of disclosure. Pages in
    /// this edition are never written, only compared with those that users still have.
    First,
    Current,
}

impl Edition {
    /// The most that one list of files may take.
    pub fn bytes_for_files(self) -> usize {
        match self {
            Self::First => usize::MAX,
            Self::Current => 4000,
        }
    }
}

/// The pages that are created or changed by the history's entries from `from_entry` on. With 0, that
/// is all of them. Each comes once, as its path in the run's folder and its text.
pub fn pages(state: &RunState, from_entry: usize) -> Vec<(String, String)> {
    pages_in(Edition::Current, state, from_entry)
}

/// All the pages as the release that started the run wrote them, if that was an earlier one.
/// A stored page that equals its counterpart here has not been edited.
pub fn pages_of_earlier_release(state: &RunState) -> Vec<(String, String)> {
    if state.starting_format() == RecordFormat::FIRST {
        pages_in(Edition::First, state, 0)
    } else {
        Vec::new()
    }
}

fn pages_in(edition: Edition, state: &RunState, from_entry: usize) -> Vec<(String, String)> {
    if from_entry >= state.history().len() {
        return Vec::new();
    }
    let layout = state.flow().spec().workspace;
    let mut pages = match layout {
        Layout::History => history::pages(state, from_entry, edition),
        Layout::CurrentState => current::pages(state, from_entry, edition),
    };
    // A run that a merge has reopened must not keep the page that called it complete.
    if state.ending().is_some() || !state.landing_state().merges.is_empty() {
        pages.push((
            delivery_file(layout).to_owned(),
            crate::delivery::page(state, edition).finish(),
        ));
    }
    pages
}

/// The path of the first of [`pages`], which a run has from its start.
pub fn first_page(state: &RunState) -> &'static str {
    match state.flow().spec().workspace {
        Layout::History => "process-id.txt",
        Layout::CurrentState => "task.md",
    }
}

pub(crate) fn delivery_file(layout: Layout) -> &'static str {
    match layout {
        Layout::History => "final/delivery.md",
        Layout::CurrentState => "final-report.md",
    }
}
