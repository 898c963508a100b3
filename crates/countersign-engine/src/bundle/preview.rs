//! How a commit of the whole work folder would differ from the verified work.

use std::collections::BTreeSet;

use countersign_machine::{FilesSeen, FilesVersion};
use serde::Serialize;

use crate::files::Need;
use crate::{Result, Run};

/// What `git add --all` would commit beyond a run's verified work, and what it would leave out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CommitPreview {
    /// The untracked files that are no part of the work.
    pub by_products: Vec<String>,
    /// The files that have changed since they were verified.
    pub changed_since: Vec<String>,
    /// The files whose changes the run started from or a user adopted, so that nobody reviewed them.
    pub not_reviewed: Vec<String>,
    /// The files that the run changed, and that git ignores.
    pub left_out: Vec<String>,
}

impl Run {
    /// Compares what git would commit with the verified work. It writes nothing.
    pub fn commit_preview(&self) -> Result<CommitPreview> {
        self.with_loaded(|loaded| {
            let (stale, by_products) = self.compare_with_folder(loaded, Need::IfPresent, false)?;
            let (state, ledger) = (&loaded.state, loaded.state.ledger());

            let notes = &state.pins().start_notes;
            let mut not_reviewed: BTreeSet<&String> = notes.uncommitted.iter().collect();
            for adoption in ledger.adoptions().iter().filter(|one| one.upstream.is_none()) {
                not_reviewed.extend(adoption.files.iter().map(|file| &file.path));
            }
            let log = ledger.files().after(FilesVersion::default());
            let ignored: BTreeSet<&String> =
                log.iter().filter(|change| change.ignored).map(|change| &change.path).collect();
            let mut left_out = Vec::new();
            for file in ledger.changes_of_run(&FilesSeen::default()) {
                if file.ignored && file.after.is_some() {
                    left_out.push(file.path);
                }
            }
            Ok(CommitPreview {
                by_products,
                changed_since: stale.files,
                not_reviewed: not_reviewed.difference(&ignored).map(|&path| path.clone()).collect(),
                left_out,
            })
        })
    }
}
