//! Which files are ignored. They may hold secrets, so no route gives their text, whoever names them.

use std::collections::BTreeSet;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Globs;
use countersign_machine::Config;

use super::coverage::{Patterns, is_test_by_name};
use super::observe::cannot_scan;
use super::packs::is_ignored_secret;
use crate::host::work::{CacheUse, PathState, Standing, StartingFiles, WorkFolder};
use crate::{Engine, Result};

/// Tells the ignored files among those that a scan covers.
pub(super) struct IgnoredRule<'a> {
    start: &'a StartingFiles,
    config: &'a Config,
    /// The configuration's `ignore`.
    configured: Globs,
}

impl<'a> IgnoredRule<'a> {
    pub fn new(start: &'a StartingFiles, config: &'a Config) -> Self {
        let configured = Globs::of(&config.ignore);
        Self { start, config, configured }
    }

    /// Whether a file with this standing is ignored: by git, by the configuration, or by a rule that
    /// was taken away during the run. What git tracks is not, since anyone with a clone can read it.
    pub fn ignores(&self, path: &str, standing: Standing) -> bool {
        match standing {
            Standing::Ignored => true,
            Standing::Tracked if self.start.git.is_some() => false,
            _ => self.was_ignored_at_start(path) || self.is_ignored_by_config(path),
        }
    }

    fn was_ignored_at_start(&self, path: &str) -> bool {
        let Some(ignored) = &self.start.ignored_paths else { return false };
        // A folder's entry does not say which files it held, and new ones are work to be reviewed.
        let is_in_ignored_folder =
            folders_with_slashes(path).any(|folder| ignored.paths.contains(folder));
        self.start.ignored.contains(path)
            || ignored.paths.contains(path)
            || is_ignored_secret(path, is_in_ignored_folder)
    }

    fn is_ignored_by_config(&self, path: &str) -> bool {
        let matches = |path: &str| self.configured.matches(path);
        let is_in_ignored_folder = folders_with_slashes(path)
            .any(|folder| matches(folder) || matches(folder.trim_end_matches('/')));
        // A pattern must not hide a change to a test from its reviewer.
        (matches(path) || is_in_ignored_folder)
            && !is_test_by_name(path)
            && !self.config.named_tests().matches(path)
    }
}

/// The folders that `path` lies in, each with a `/` at its end.
fn folders_with_slashes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

/// Those of `paths` that are ignored now. It takes a scan, so that the answer is the one a run would get.
pub(super) fn ignored_among(
    folder: &dyn WorkFolder,
    config: &Config,
    paths: BTreeSet<String>,
) -> io::Result<BTreeSet<String>> {
    let patterns = Patterns::new(config, Globs::default(), paths);
    let start = folder.starting_point(&patterns.coverage(), None, CacheUse::Read)?.files;
    let rule = IgnoredRule::new(&start, config);
    let mut ignored = patterns.named;
    // The start lists only the files that its commit cannot give back.
    ignored
        .retain(|path| start.files.contains_key(path) && rule.ignores(path, Standing::Untracked));
    Ok(ignored)
}

impl Engine {
    /// The real path of the file that `path` names, if that is a part of the work under `config`. Use it for a path
    /// that an agent gives. A file that is ignored, git's, the store's or outside the work folder counts
    /// as missing, also where a link leads to it, so a caller cannot even learn that it exists.
    pub fn file_of_the_work(&self, path: &str, config: &Config) -> Result<Option<Utf8PathBuf>> {
        let Some(root) = self.work_folder() else { return Ok(None) };
        let Ok(real) = root.join(path).canonicalize_utf8() else { return Ok(None) };
        let Ok(inside) = real.strip_prefix(root) else { return Ok(None) };
        let inside = with_slashes(inside);
        let folder = self.open_work_folder(root)?;
        if !matches!(folder.inspect(&inside).map_err(cannot_scan)?, PathState::File(_)) {
            return Ok(None);
        }
        let ignored = ignored_among(&*folder, config, BTreeSet::from([inside]));
        Ok(if ignored.map_err(cannot_scan)?.is_empty() { Some(real) } else { None })
    }
}

fn with_slashes(path: &Utf8Path) -> String {
    path.iter().collect::<Vec<_>>().join("/")
}
