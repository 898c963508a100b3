//! Observing a run's files: what differs from its record, what is at a path, and each check's inputs.

mod patterns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{FileChange, FilesSeen, FilesVersion, PathSeen, RunState};

pub(crate) use self::patterns::{CheckInputs, compile, left_out};
use crate::commit::{Loaded, damaged};
use crate::host::{CacheUse, PathState, Scan, Snapshot, WorkFolder};
use crate::{Engine, Error, Result, Run};

/// The digest of each file, by its path.
pub(crate) type Manifest = BTreeMap<String, Digest>;

/// The files as the run's record has them: its starting files, with its changes up to a version.
pub(crate) struct KnownFiles {
    snapshot: Snapshot,
    up_to: FilesVersion,
}

/// The files at one moment.
pub(crate) struct FilesNow {
    /// What the machine is told of them.
    pub seen: FilesSeen,
    pub files: Manifest,
}

/// One digest for all of `files`, or `None` if there are none.
fn digest_of<'a>(files: impl Iterator<Item = (&'a String, &'a Digest)>) -> Option<Digest> {
    let mut files = files.peekable();
    files.peek()?;
    Some(Digest::of_parts(files.flat_map(|(path, digest)| [path.as_bytes(), digest.as_bytes()])))
}

pub(crate) fn differences(before: &Manifest, after: &Manifest) -> Vec<FileChange> {
    let mut changes = Vec::new();
    for (path, digest) in after {
        let before = before.get(path).copied();
        if before != Some(*digest) {
            changes.push(FileChange { path: path.clone(), before, after: Some(*digest) });
        }
    }
    for (path, digest) in before {
        if !after.contains_key(path) {
            changes.push(FileChange { path: path.clone(), before: Some(*digest), after: None });
        }
    }
    changes
}

pub(crate) fn scan(folder: &dyn WorkFolder, scan: &Scan<'_>) -> Result<Snapshot> {
    folder.scan(scan).map_err(|error| Error::io("digest the work folder", &error))
}

impl Engine {
    pub(crate) fn open_work_folder(&self, path: &Utf8Path) -> Result<Arc<dyn WorkFolder>> {
        self.host().work_folders.open(path).map_err(|error| {
            let message = format!("the work folder `{path}` cannot be opened: {error}");
            let hint =
                "Go on with the run on a machine that has this folder, or put the folder back.";
            Error::new(ErrorCode::Unavailable, message, hint).with_source(error)
        })
    }

    /// The run's work folder, if it has one.
    pub(crate) fn work_folder_of(&self, state: &RunState) -> Result<Option<Arc<dyn WorkFolder>>> {
        state.pins().work_folder.as_deref().map(|path| self.open_work_folder(path)).transpose()
    }
}

impl Run {
    /// The blob of the run's starting files.
    pub(crate) fn starting_files(&self, state: &RunState) -> Result<Option<Vec<u8>>> {
        let Some(blob) = state.pins().starting_files else { return Ok(None) };
        Ok(Some(self.engine.store().blob(self.id().as_str(), &blob.to_string())?))
    }

    fn known_files<'a>(
        &self,
        state: &RunState,
        known: &'a mut Option<KnownFiles>,
    ) -> Result<&'a Snapshot> {
        let known = match known {
            Some(known) => known,
            None => {
                let snapshot = match self.starting_files(state)? {
                    Some(blob) => serde_json::from_slice(&blob).map_err(|error| {
                        damaged(self.id(), 1, format!("its starting files: {error}"))
                    })?,
                    None => Snapshot::default(),
                };
                known.insert(KnownFiles { snapshot, up_to: FilesVersion::default() })
            }
        };
        let log = state.ledger().files();
        for change in log.after(known.up_to) {
            match change.after {
                Some(digest) => known.snapshot.files.insert(change.path.clone(), digest),
                None => known.snapshot.files.remove(&change.path),
            };
        }
        known.up_to = log.version();
        Ok(&known.snapshot)
    }

    /// Observes the files, what is at each of `paths`, and the inputs of `checks`.
    pub(crate) fn observe_files(
        &self,
        loaded: &mut Loaded,
        paths: BTreeSet<String>,
        checks: &[CheckName],
        cache: CacheUse,
    ) -> Result<FilesNow> {
        let state = &loaded.state;
        let known = self.known_files(state, &mut loaded.files)?;
        let mut seen = FilesSeen::default();
        let files = match self.engine.work_folder_of(state)? {
            None => known.files.clone(),
            Some(folder) => {
                let always = &(state.ledger().named_paths() | &paths);
                let leave_out = &left_out(state.config());
                let request = Scan { starting_rules: Some(&known.rules), leave_out, always, cache };
                let files = scan(&*folder, &request)?.files;
                seen.changes = differences(&known.files, &files);
                // A file that a user has since told the run to ignore was not deleted.
                let is_named =
                    |path: &str| always.iter().any(|named| Utf8Path::new(path).starts_with(named));
                seen.changes.retain(|change| {
                    change.after.is_some()
                        || !leave_out.matches(&change.path)
                        || is_named(&change.path)
                });
                for path in paths {
                    let at_path = inspect(&*folder, &path, &files)?;
                    seen.paths.insert(path, at_path);
                }
                files
            }
        };
        for name in checks {
            let inputs = CheckInputs::of(state.config(), name);
            if let Some(digest) = digest_of(files.iter().filter(|(path, _)| inputs.include(path))) {
                seen.inputs.insert(name.clone(), digest);
            }
        }
        Ok(FilesNow { seen, files })
    }

    /// How the work folder differs from the record, if the run has one. This writes nothing.
    pub(crate) fn observe_work_folder(
        &self,
        loaded: &mut Loaded,
        paths: BTreeSet<String>,
    ) -> Result<Option<FilesSeen>> {
        if loaded.state.pins().work_folder.is_none() {
            return Ok(None);
        }
        Ok(Some(self.observe_files(loaded, paths, &[], CacheUse::Read)?.seen))
    }
}

fn inspect(folder: &dyn WorkFolder, path: &str, files: &Manifest) -> Result<PathSeen> {
    let found = folder.inspect(path);
    match found.map_err(|error| Error::io(format_args!("look at `{path}`"), &error))? {
        PathState::Absent => Ok(PathSeen::Absent),
        PathState::Outside => Ok(PathSeen::Outside),
        PathState::Present => {
            if let Some(digest) = files.get(path) {
                return Ok(PathSeen::Present(*digest));
            }
            let prefix = format!("{path}/");
            let below =
                files.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix));
            Ok(PathSeen::Present(digest_of(below).unwrap_or_else(|| Digest::of([]))))
        }
    }
}
