//! The files that a new run starts from.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{ContractDraft, Digest, ErrorCode, Globs, RunId, Step, relative_path};
use countersign_machine::{
    ByProduct, ByProductKind, ChangeSource, Config, FileChange, FilesSeen, RecordFormat, StartNotes,
};
use countersign_store::Blob;

use super::coverage::Patterns;
use super::ignored::IgnoredRule;
use super::observe::cannot_scan;
use super::packs::{self, Packer};
use super::{Attribution, Leftovers, Need, Neighbours};
use crate::host::work::{CacheUse, PathState, Standing, StartingFiles, WorkFolder};
use crate::{Engine, Error, Result, Run};

/// How many files with uncommitted changes a run's notes name.
const MOST_UNCOMMITTED: usize = 20;

/// What a new run stores of its work folder.
pub(crate) struct FilesAtStart {
    folder: Arc<dyn WorkFolder>,
    /// The digest of the blob that holds its [`StartingFiles`].
    pub id: Digest,
    pub notes: StartNotes,
    /// How the folder differs from the starting files already, and which contents are kept.
    pub seen: FilesSeen,
    pub blobs: Vec<Blob>,
    /// The commits that contents are read from.
    commits: Vec<String>,
    /// A continued run has what the earlier one's format recorded at the start.
    pub format: RecordFormat,
}

/// The files that are protected from the start, before the contract is settled.
pub(super) fn protected_by(config: &Config, contract: Option<&ContractDraft>) -> Globs {
    let of_contract =
        contract.and_then(|contract| contract.protected.as_deref()).unwrap_or_default();
    Globs::of(&[&config.protected[..], of_contract].concat())
}

/// The paths that are named from the start.
pub(super) fn named_by(
    protected: &Globs,
    contract: Option<&ContractDraft>,
    steps: &[Step],
) -> BTreeSet<String> {
    let of_contract =
        contract.and_then(|contract| contract.artifacts.as_deref()).unwrap_or_default();
    let artifacts = of_contract.iter().chain(steps.iter().flat_map(|step| &step.artifacts));
    let named = artifacts.map(String::as_str).chain(protected.literals());
    named.filter_map(|path| relative_path(path).ok()).collect()
}

impl FilesAtStart {
    /// The files of `path` as they are without the `leftovers` or, with `base`, as they are in the
    /// merge base of that and the branch.
    pub fn of_folder(
        engine: &Engine,
        path: &Utf8Path,
        config: &Config,
        contract: &ContractDraft,
        steps: &[Step],
        base: Option<&str>,
        leftovers: Option<Leftovers>,
    ) -> Result<Self> {
        let folder = engine.open_work_folder(path)?;
        let protected = protected_by(config, Some(contract));
        let named = named_by(&protected, Some(contract), steps);
        let patterns = Patterns::new(config, protected, named);
        let coverage = patterns.coverage();
        let mut point =
            folder.starting_point(&coverage, base, CacheUse::Read).map_err(|error| match base {
                // The work folder has said what is wrong with the base, and what to do about it.
                Some(_) if error.kind() == ErrorKind::InvalidInput => {
                    Error::new(ErrorCode::InvalidInput, error.to_string(), "No run was started.")
                }
                _ => cannot_scan(error),
            })?;

        let mut seen = FilesSeen::default();
        if base.is_some() {
            seen = changes_of_branch(&*folder, &point.files, &patterns, config)?;
            point.uncommitted.clear();
        } else {
            seen.by_products = point.own_outputs.into_iter().map(own_output).collect();
        }
        let mut packer = Packer::default();
        let mut left_by = None;
        if let Some(leftovers) = leftovers {
            let sources = leftovers.take_out_of(&mut point.files, &*folder, &patterns, &mut packer);
            if !sources.is_empty() {
                point.uncommitted.retain(|path| !sources.contains_key(path));
                for change in changes_of_branch(&*folder, &point.files, &patterns, config)?.changes
                {
                    if let Some(&source) = sources.get(&change.path) {
                        seen.changes.push(FileChange { source, ..change });
                        left_by = Some(leftovers.run.clone());
                    }
                }
            }
        }
        let is_safe =
            |path: &&String| !packs::is_ignored_secret(path, point.files.ignored.contains(*path));
        let changed = seen
            .changes
            .iter()
            .filter(|change| !packs::is_ignored_secret(&change.path, change.ignored));
        let to_keep =
            point.to_keep.iter().filter(is_safe).chain(changed.map(|change| &change.path));
        packer.add_files(&*folder, to_keep.map(String::as_str), &config.limits)?;
        let mut blobs = packer.finish();
        seen.kept = blobs.iter().map(packs::id_of).collect();

        let commit = point.files.git.as_ref().and_then(|git| git.commit.clone());
        let notes = StartNotes {
            commit: commit.clone(),
            base: base.map(str::to_owned),
            left_by,
            more_uncommitted: point.uncommitted.len().saturating_sub(MOST_UNCOMMITTED),
            uncommitted: point.uncommitted.into_iter().take(MOST_UNCOMMITTED).collect(),
            unmatched: point.unmatched.into_iter().collect(),
            worktree: None,
            protected_in_plan: protected_artifacts(&*folder, &patterns.protected, steps),
        };
        let json = serde_json::to_vec(&point.files).map_err(|error| cannot_scan(error.into()))?;
        let id = Digest::of(&json);
        blobs.push(Blob::new(json));
        Ok(Self {
            folder,
            id,
            notes,
            seen,
            blobs,
            commits: Vec::from_iter(commit),
            format: RecordFormat::CURRENT,
        })
    }

    /// The starting files of the `earlier` run, with all the contents that it kept, so that starting
    /// again hides no change and loses no content.
    pub fn continuing(earlier: &Run) -> Result<Option<Self>> {
        let neighbours = Neighbours::of(earlier)?;
        earlier.with_loaded(|loaded| {
            let scanned = earlier.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
            let state = &loaded.state;
            let (Some(scanned), Some(id)) = (scanned, state.pins().starting_files) else {
                return Ok(None);
            };
            let mut observation =
                scanned.observe(state, &Attribution::new(ChangeSource::Unknown, &neighbours))?;
            for blob in state.ledger().kept_contents().iter().chain([&id]) {
                observation.blobs.push(Blob::new(earlier.blob(*blob)?));
            }
            let worktree = state.worktree().cloned();
            let notes = StartNotes { worktree, ..state.pins().start_notes.clone() };
            let adoptions = state.ledger().adoptions().iter().map(|adoption| &**adoption);
            let pulled = adoptions
                .chain(&observation.seen.pulled)
                .filter_map(|adoption| adoption.upstream.clone());
            Ok(Some(Self {
                folder: scanned.folder,
                id,
                commits: notes.commit.iter().cloned().chain(pulled).collect(),
                notes,
                seen: observation.seen,
                blobs: observation.blobs,
                format: state.starting_format(),
            }))
        })
    }

    /// Once `run` is stored: keeps git from collecting the commits that it reads contents from, and
    /// saves the digests, so that its first gate need not read every file again.
    pub fn keep_for(&self, run: &RunId) {
        self.folder.save_cache();
        for commit in &self.commits {
            keep_commit(&*self.folder, run, commit);
        }
    }
}

/// A repository that cannot be written to still has the commit for as long as a branch does, so this is no reason to stop.
pub(crate) fn keep_commit(folder: &dyn WorkFolder, run: &RunId, commit: &str) {
    if let Err(error) = folder.keep_commit(run.as_str(), commit) {
        tracing::warn!(%run, commit, %error, "the commit is not kept from git's collection");
    }
}

/// What the branch has changed since `start`. All of it is the run's work, but for what tools left behind.
pub(crate) fn changes_of_branch(
    folder: &dyn WorkFolder,
    start: &StartingFiles,
    patterns: &Patterns,
    config: &Config,
) -> Result<FilesSeen> {
    let rule = IgnoredRule::new(start, config);
    let mut seen = FilesSeen::default();
    for (path, difference) in
        folder.scan(start, &patterns.coverage(), CacheUse::Read).map_err(cannot_scan)?.differing
    {
        match difference.standing {
            Standing::Disposable if !patterns.named.contains(&path) => {}
            Standing::OwnOutput => seen.by_products.push(own_output(path)),
            standing => {
                let ignored = rule.ignores(&path, standing);
                let change = FileChange::new(path, difference.start, difference.now);
                seen.changes.push(FileChange { ignored, ..change });
            }
        }
    }
    Ok(seen)
}

fn own_output(path: String) -> ByProduct {
    ByProduct { path, kind: ByProductKind::Output, digest: None }
}

fn protected_artifacts(folder: &dyn WorkFolder, protected: &Globs, steps: &[Step]) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for path in
        steps.iter().flat_map(|step| &step.artifacts).filter_map(|path| relative_path(path).ok())
    {
        if protected.matches(&path) && matches!(folder.inspect(&path), Ok(PathState::File(_))) {
            paths.insert(path);
        }
    }
    paths.into_iter().collect()
}
