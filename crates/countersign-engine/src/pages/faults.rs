//! Comparing the pages on disk with the record.

use std::collections::BTreeMap;

use countersign_contract::words;
use countersign_machine::RunState;
use serde::Serialize;

use super::Pages;
use crate::{Error, Result};

/// A page that is not what the record gives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PageFault {
    /// Its path among the run's pages.
    pub path: String,
    /// What is wrong with it.
    pub state: PageState,
}

words! {
    /// What is wrong with a page.
    #[non_exhaustive]
    pub enum PageState {
        /// Its text differs.
        Edited = "edited",
        /// It is not there.
        Missing = "missing",
        /// The record has no such page.
        Unrecorded = "unrecorded",
    }
}

impl Pages<'_> {
    pub fn faults(&self, state: &RunState) -> Result<Vec<PageFault>> {
        let Some(folder) = self.folder else { return Ok(Vec::new()) };
        let found = self.run.engine.host().pages.read(folder);
        let found = found.map_err(|error| Error::io(format_args!("read `{folder}`"), &error))?;
        let mut found: BTreeMap<String, Vec<u8>> = found.into_iter().collect();
        // A run that was made with pages turned off has none to compare.
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let may_be_on_their_way = pages_of_last_change(state);
        let earlier: BTreeMap<String, String> =
            countersign_text::pages_of_earlier_release(state).into_iter().collect();
        let were_removed = self.were_removed(state);
        let mut faults = Vec::new();
        for (path, text) in countersign_text::pages(state, 0) {
            match found.remove(&path) {
                Some(bytes) if bytes == text.as_bytes() => {}
                Some(bytes) if earlier.get(&path).is_some_and(|text| bytes == text.as_bytes()) => {}
                Some(_) => faults.push(PageFault { path, state: PageState::Edited }),
                None if were_removed || may_be_on_their_way.contains(&path) => {}
                None => faults.push(PageFault { path, state: PageState::Missing }),
            }
        }
        for path in found.into_keys() {
            faults.push(PageFault { path, state: PageState::Unrecorded });
        }
        Ok(faults)
    }
}

/// Pages are written after their change is stored, so a live run may lack the latest ones for now.
fn pages_of_last_change(state: &RunState) -> Vec<String> {
    if state.ending().is_some() {
        return Vec::new();
    }
    let first_entry = state.history().partition_point(|entry| entry.revision < state.revision());
    countersign_text::pages(state, first_entry).into_iter().map(|(path, _)| path).collect()
}
