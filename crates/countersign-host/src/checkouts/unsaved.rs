//! Finds what would be lost with a worktree.

use std::fs;
use std::io;
use std::time::SystemTime;

use super::git::items;
use super::trees::PrivateIndex;
use super::{LocalCheckout, worktrees};
use crate::names;

impl LocalCheckout {
    pub(super) fn find_unsaved(&self, commit: &str) -> io::Result<Vec<String>> {
        // A new index makes git read every file, whatever it was told to assume of it.
        let index = PrivateIndex::of(self, commit)?;
        index.git("update-index -q --refresh").output()?;
        let list = |arguments: &str| -> io::Result<Vec<String>> {
            Ok(items(&index.git(arguments).run()?).map(names::written_bytes).collect())
        };
        let files = self.files();
        let mut unsaved = list("diff-files -z --name-only --diff-filter=d")?;
        let untracked = list("ls-files -z --others --exclude-standard")?;
        unsaved.extend(untracked.into_iter().filter(|path| !files.is_cache(path)));

        // Before it is ready, every ignored file is a copy or the setup's.
        if let Some(ready_at) = worktrees::first_ready_at(&self.own) {
            for path in list("ls-files -z --others --ignored --exclude-standard --directory")? {
                if self.has_work_since(&path, ready_at) {
                    unsaved.push(path);
                }
            }
        }
        if self.git("for-each-ref --count=1 refs/heads --contains HEAD").run()?.is_empty() {
            unsaved.push("(commits that no branch has)".to_owned());
        }
        for (name, what) in [("modules", "(its submodules)"), ("locked", "(git has it locked)")] {
            if self.own.join(name).exists() {
                unsaved.push(what.to_owned());
            }
        }
        Ok(unsaved)
    }

    /// Whether anything but a tool has written at or below the ignored `path` after `time`.
    fn has_work_since(&self, path: &str, time: SystemTime) -> bool {
        let files = self.files();
        let mut waiting = vec![path.trim_end_matches('/').to_owned()];
        while let Some(path) = waiting.pop() {
            let place = self.top.as_std_path().join(names::original(&path));
            let Ok(found) = place.symlink_metadata() else { continue };
            if !found.is_dir() {
                let is_old = found.modified().is_ok_and(|changed| changed <= time);
                if !is_old && !files.is_made_by_tools(&path) {
                    return true;
                }
            } else if !files.is_made_by_tools(&format!("{path}/")) {
                let Ok(entries) = fs::read_dir(place) else { return true };
                waiting.extend(entries.flatten().map(|it| names::join(&path, &it.file_name())));
            }
        }
        false
    }
}
