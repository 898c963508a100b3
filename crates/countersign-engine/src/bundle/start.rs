//! A run's starting files in a bundle, in room that grows with the change and not with the repository.
//!
//! The bundle names the starting commit, and lists only the files that the run changed or that the
//! commit does not account for. One digest stands for all the others, so that a shallow clone or an
//! archive can still tell whether it has them.

use std::collections::BTreeSet;
use std::io;

use countersign_contract::Digest;
use countersign_machine::{FilesVersion, RunState, is_within};

use super::Bundle;
use crate::commit::Loaded;
use crate::files::Patterns;
use crate::host::work::{CacheUse, GitStart, StartingFiles, WorkFolder};
use crate::{Engine, Error, Result, Run};

/// A bundle's starting files, each one listed.
pub(super) struct StartInCheckout {
    pub files: Option<StartingFiles>,
    /// The checkout lacks the starting commit, and its other files are not that commit's. They are
    /// then listed as the checkout has them.
    pub others_differ: bool,
}

fn cannot_list(error: io::Error) -> Error {
    Error::io("list the starting files", &error)
}

impl Run {
    pub(super) fn start_for_bundle(&self, loaded: &mut Loaded) -> Result<Option<StartingFiles>> {
        let Some(start) = self.starting_files(loaded)? else { return Ok(None) };
        let state = &loaded.state;
        if start.git.is_none() && start.ignored.is_empty() {
            return Ok(Some((*start).clone()));
        }
        let folder = match self.engine.work_folder() {
            // Any clone has the starting commit's files.
            Some(clone) if loaded.binding.is_away() => Some(self.engine.open_work_folder(clone)?),
            _ => self.engine.folder_with_files(loaded)?,
        };
        let Some(folder) = folder else { return Ok(None) };
        let mut spelled = folder.spelled_out(&start).map_err(cannot_list)?;
        let Some(git @ GitStart { commit: Some(_), .. }) = &start.git else {
            return Ok(Some(spelled));
        };
        let mut git = GitStart {
            submodules: spelled.git.take().unwrap_or_default().submodules,
            sparse: Default::default(),
            head: None,
            reflogs: None,
            ..git.clone()
        };
        let mut listed = changed_paths(state);
        listed.extend(start.files.keys().chain(&git.submodules).cloned());
        git.others = Some(digest_of_others(&spelled, &listed, &git, state));
        spelled.files.retain(|path, _| listed.contains(path));
        Ok(Some(StartingFiles { git: Some(git), ..spelled }))
    }
}

impl Engine {
    pub(super) fn start_in_checkout(
        &self,
        bundle: &Bundle,
        state: &RunState,
    ) -> Result<StartInCheckout> {
        let as_it_is =
            StartInCheckout { files: bundle.starting_files.clone(), others_differ: false };
        let (Some(start), Some(checkout)) = (&bundle.starting_files, self.work_folder()) else {
            return Ok(as_it_is);
        };
        let Some(git @ GitStart { commit: Some(commit), .. }) = &start.git else {
            return Ok(as_it_is);
        };
        let folder = self.open_work_folder(checkout)?;
        if has_commit(&*folder, commit).map_err(cannot_list)? {
            let files = folder.spelled_out(start).map_err(cannot_list)?;
            return Ok(StartInCheckout { files: Some(files), others_differ: false });
        }

        let mut here = committed_files(&*folder, state).map_err(cannot_list)?;
        let mut listed = changed_paths(state);
        listed.extend(start.files.keys().cloned());
        let others_differ = git.others != Some(digest_of_others(&here, &listed, git, state));
        here.files.retain(|path, _| !listed.contains(path) && !git.absent.contains(path));
        here.files.extend(start.files.clone());
        let git = GitStart { submodules: git.submodules.clone(), ..GitStart::default() };
        let files = StartingFiles { files: here.files, git: Some(git), ..start.clone() };
        Ok(StartInCheckout { files: Some(files), others_differ })
    }
}

fn has_commit(folder: &dyn WorkFolder, commit: &str) -> io::Result<bool> {
    let Some(commits) = folder.commits() else { return Ok(false) };
    Ok(commits.resolve(commit)?.is_some())
}

/// The files of the checkout's own commit or, in an archive, all of its files.
fn committed_files(folder: &dyn WorkFolder, state: &RunState) -> io::Result<StartingFiles> {
    let base = if has_commit(folder, "HEAD")? { Some("HEAD") } else { None };
    let patterns = Patterns::of(state, &BTreeSet::new());
    folder.spelled_out(&folder.starting_point(&patterns.coverage(), base, CacheUse::Read)?.files)
}

/// The paths that have changed at some time in the run.
fn changed_paths(state: &RunState) -> BTreeSet<String> {
    let changes = state.ledger().files().after(FilesVersion::default());
    changes.iter().map(|change| change.path.clone()).collect()
}

/// One digest of those of the `spelled` files that are not `listed`, and that a scan would compare.
fn digest_of_others(
    spelled: &StartingFiles,
    listed: &BTreeSet<String>,
    git: &GitStart,
    state: &RunState,
) -> Digest {
    let patterns = Patterns::of(state, &BTreeSet::new());
    let mut parts: Vec<&[u8]> = Vec::new();
    for (path, digest) in &spelled.files {
        let is_in_submodule = git.submodules.iter().any(|submodule| is_within(path, submodule));
        if !listed.contains(path) && !is_in_submodule && !patterns.leaves_out(path) {
            parts.extend([path.as_bytes(), digest.as_bytes()]);
        }
    }
    Digest::of_parts(parts)
}
