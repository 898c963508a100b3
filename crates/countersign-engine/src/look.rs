//! Looking at a run's files: what differs from its record, what is at a path, and each check's inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{CheckName, Digest, ErrorCode, Globs, Problems};
use countersign_machine::{Config, FileChange, FilesSeen, FilesVersion, PathSeen, RunState};

use crate::commit::{Loaded, damaged};
use crate::{Error, Host, PathState, Result, Run, Scan, Snapshot, WorkFolder};

pub(crate) type Manifest = BTreeMap<String, Digest>;

/// The files as the run's record has them: its starting files, with its changes up to a mark.
pub(crate) struct KnownFiles {
    snapshot: Snapshot,
    up_to: FilesVersion,
}

/// One look at the files.
pub(crate) struct Look {
    pub seen: FilesSeen,
    pub files: Manifest,
}

fn compile(patterns: &[String]) -> Globs {
    // The patterns were checked before they were pinned.
    Globs::compile(patterns, "", &mut Problems::new())
}

/// What digests leave out under `config`, besides what git ignores.
pub(crate) fn left_out(config: &Config) -> Globs {
    compile(
        &config
            .ignore
            .iter()
            .chain(config.checks.values().flat_map(|check| &check.outputs))
            .cloned()
            .collect::<Vec<_>>(),
    )
}

/// Which files a check reads. A check's output is no check's input, even when it is a named artifact.
pub(crate) fn input_filter(config: &Config, name: &CheckName) -> impl Fn(&str) -> bool + use<> {
    let inputs = compile(config.checks.get(name).map_or(&[], |check| &check.inputs));
    let outputs = compile(
        &config.checks.values().flat_map(|check| &check.outputs).cloned().collect::<Vec<_>>(),
    );
    move |path| (inputs.is_empty() || inputs.matches(path)) && !outputs.matches(path)
}

fn digest_of<'a>(files: impl Iterator<Item = (&'a String, &'a Digest)>) -> Option<Digest> {
    let mut files = files.peekable();
    files.peek()?;
    Some(Digest::of_parts(files.flat_map(|(path, digest)| [path.as_bytes(), digest.as_bytes()])))
}

pub(crate) fn differences(before: &Manifest, after: &Manifest) -> Vec<FileChange> {
    let change = |path: &String| FileChange {
        path: path.clone(),
        before: before.get(path).copied(),
        after: after.get(path).copied(),
    };
    let altered = after
        .iter()
        .filter(|(path, digest)| before.get(*path) != Some(digest))
        .map(|(path, _)| path);
    let gone = before.keys().filter(|path| !after.contains_key(*path));
    altered.chain(gone).map(change).collect()
}

pub(crate) fn open_folder(host: &dyn Host, path: &Utf8Path) -> Result<Arc<dyn WorkFolder>> {
    host.work_folder(path).map_err(|error| {
        let hint = "Go on with the run on a machine that has this folder, or put the folder back.";
        Error::new(
            ErrorCode::Unavailable,
            format!("the work folder `{path}` cannot be opened: {error}"),
            hint,
        )
    })
}

pub(crate) fn scan(folder: &dyn WorkFolder, scan: &Scan<'_>) -> Result<Snapshot> {
    folder.scan(scan).map_err(|error| Error::io("digest the work folder", &error))
}

impl Run {
    /// The blob of the run's starting files.
    pub(crate) fn starting_files(&self, state: &RunState) -> Result<Option<Vec<u8>>> {
        let read = |id: Digest| self.engine.parts().store.blob(self.id().as_str(), &id.to_string());
        Ok(state.pins().starting_files.map(read).transpose()?)
    }

    fn known_files<'a>(
        &self,
        state: &RunState,
        known: &'a mut Option<KnownFiles>,
    ) -> Result<&'a Snapshot> {
        let known = match known {
            Some(known) => known,
            None => {
                let parse = |blob: Vec<u8>| {
                    serde_json::from_slice(&blob).map_err(|error| {
                        damaged(self.id(), 1, format!("its starting files: {error}"))
                    })
                };
                let snapshot =
                    self.starting_files(state)?.map(parse).transpose()?.unwrap_or_default();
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

    /// Looks at the files, at each of `paths`, and at the inputs of `checks`.
    pub(crate) fn look(
        &self,
        host: &dyn Host,
        loaded: &mut Loaded,
        paths: BTreeSet<String>,
        checks: &[CheckName],
    ) -> Result<Look> {
        let state = &loaded.state;
        let known = self.known_files(state, &mut loaded.files)?;
        let mut seen = FilesSeen::default();
        let files = match &state.pins().work_folder {
            None => known.files.clone(),
            Some(path) => {
                let folder = open_folder(host, path)?;
                let always = state.ledger().named_paths() | &paths;
                let leave_out = left_out(state.config());
                let files = scan(
                    &*folder,
                    &Scan {
                        starting_rules: Some(&known.rules),
                        leave_out: &leave_out,
                        always: &always,
                    },
                )?
                .files;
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
            let is_input = input_filter(state.config(), name);
            seen.inputs.extend(
                digest_of(files.iter().filter(|(path, _)| is_input(path)))
                    .map(|digest| (name.clone(), digest)),
            );
        }
        Ok(Look { seen, files })
    }

    /// How the work folder differs from the record, if the run has one. This writes nothing.
    pub(crate) fn glance(
        &self,
        loaded: &mut Loaded,
        paths: BTreeSet<String>,
    ) -> Result<Option<FilesSeen>> {
        if loaded.state.pins().work_folder.is_none() {
            return Ok(None);
        }
        Ok(Some(self.look(&*self.engine.parts().reading_host, loaded, paths, &[])?.seen))
    }
}

fn inspect(folder: &dyn WorkFolder, path: &str, files: &Manifest) -> Result<PathSeen> {
    Ok(
        match folder
            .inspect(path)
            .map_err(|error| Error::io(format_args!("look at `{path}`"), &error))?
        {
            PathState::Absent => PathSeen::Absent,
            PathState::Outside => PathSeen::Outside,
            PathState::Present => {
                let inside = format!("{path}/");
                let below = || {
                    digest_of(
                        files
                            .range(inside.clone()..)
                            .take_while(|(path, _)| path.starts_with(&inside)),
                    )
                };
                PathSeen::Present(
                    files.get(path).copied().or_else(below).unwrap_or_else(|| Digest::of([])),
                )
            }
        },
    )
}
