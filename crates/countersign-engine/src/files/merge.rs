//! Observing a work folder that the engine has just written a merge to.

use std::collections::BTreeMap;

use countersign_machine::{AdoptedFile, Adoption, ChangeSource, FilesVersion, RunState, is_within};

use super::{Attribution, Neighbours, Observation, Scanned};
use crate::Result;
use crate::bundle;
use crate::host::work::{GitHistory, Pull};

impl Scanned {
    /// What has changed, with the `target`'s files as the new starting point.
    pub fn observe_merge(mut self, state: &RunState, target: &Pull) -> Result<Observation> {
        self.history = GitHistory { moves: Vec::new(), pull: Some(target.clone()) };
        let neighbours = Neighbours::default();
        let mut observation =
            self.observe(state, &Attribution::new(ChangeSource::Unknown, &neighbours))?;
        // A file that is not as the target has it holds the run's own change too.
        for change in &mut observation.seen.changes {
            if change.source == ChangeSource::Unknown && !change.ignored {
                change.source = ChangeSource::Executor;
            }
        }

        let adopted = state.ledger().files().adopted_after(FilesVersion::default());
        let starts: BTreeMap<_, _> = adopted.iter().map(|it| (&it.path, it.new_start)).collect();
        let mut files = Vec::new();
        for (path, &new_start) in &target.files {
            let difference = self.scan.differing.get(path);
            let now = match difference {
                Some(difference) => difference.now,
                None if self.patterns.leave_out.matches(path) => continue,
                None if is_within(path, bundle::FOLDER) => continue,
                None => self.digest_now(path)?,
            };
            let first_start = difference.map_or(now, |difference| difference.start);
            let old_start = starts.get(path).copied().unwrap_or(first_start);
            files.push(AdoptedFile { path: path.clone(), old_start, new_start, now });
        }
        observation.seen.pulled = if files.is_empty() {
            None
        } else {
            Some(Adoption { files, upstream: Some(target.commit.clone()), reason: None })
        };
        Ok(observation)
    }
}
