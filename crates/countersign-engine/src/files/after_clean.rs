//! Bringing back the files that a run had made, after `git clean` has swept them away.

use countersign_machine::{FileChange, FilesVersion};

use super::Contents;
use crate::commit::Loaded;
use crate::pages::Pages;
use crate::{Error, Result, Run};

/// Where git keeps the untracked files of the latest stash.
const STASHED_FILES: &str = "refs/stash^3";

impl Run {
    /// If the pages are gone, the folder was cleaned, and the run's new files went with them. This
    /// writes them again as the record has them, so it changes nothing in the record. It replaces
    /// no file, and leaves a stashed one for `git stash pop`.
    pub(crate) fn restore_after_clean(&self, loaded: &Loaded) -> Result<()> {
        let state = &loaded.state;
        if state.ending().is_some() || !Pages::of(self).were_removed(state) {
            return Ok(());
        }
        let Ok(Some(folder)) = self.engine.folder_with_files(loaded) else { return Ok(()) };
        let is_the_runs_new_file =
            |change: &&FileChange| change.before.is_none() && change.source.is_own();
        let changes = state.ledger().files().work_since(FilesVersion::default(), &[], &[]);
        let made = changes.iter().filter(is_the_runs_new_file);
        let made: Vec<_> = made.filter_map(|it| Some((it.path.as_str(), it.after?))).collect();
        if made.is_empty() {
            return Ok(());
        }
        let most_bytes = state.config().limits.kept_file_bytes;
        let stashed = folder.committed(STASHED_FILES, &made, most_bytes).unwrap_or_default();
        let contents = Contents::of(&self.engine, state).find(&made);
        for (path, digest) in made.iter().filter(|(_, digest)| !stashed.contains_key(digest)) {
            if let Some(content) = contents.get(digest) {
                let written = folder.replace(path, None, Some(content));
                written.map_err(|error| Error::io(format_args!("restore `{path}`"), &error))?;
            }
        }
        Ok(())
    }
}
