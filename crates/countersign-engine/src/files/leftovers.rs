//! What a run that ended short has left in a folder. If the next run took it for its starting point,
//! an agent could loosen a test, cancel, and start again.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use countersign_contract::{Digest, RunId};
use countersign_machine::{ChangeSource, Event, FileChange, FilesVersion, RunState, is_terms_file};

use super::Contents;
use super::coverage::Patterns;
use super::packs::Packer;
use crate::host::work::{PathState, StartingFiles, WorkFolder};
use crate::lookup::is_live;
use crate::{Engine, Filter, Result};

/// The changes of a folder's last run, which no last gate has passed.
pub(crate) struct Leftovers {
    pub run: RunId,
    changes: Vec<FileChange>,
    contents: Contents,
}

impl Leftovers {
    /// Those of the latest run in `folder` that has ended and is no child, unless it is complete.
    /// A run that cannot be read is passed over, since it must not keep others from starting.
    pub fn in_folder(engine: &Engine, folder: &Utf8Path) -> Result<Option<Self>> {
        for (id, listing) in engine.listings(&Filter::all().work_folder(folder), None)? {
            if is_live(&listing) {
                continue;
            }
            let read = |state: &RunState| (state.pins().parent.is_some(), Self::of(engine, state));
            if let Ok((false, leftovers)) = engine.handle(&id).with_state(read) {
                return Ok(leftovers);
            }
        }
        Ok(None)
    }

    fn of(engine: &Engine, state: &RunState) -> Option<Self> {
        if state.ending()?.is_complete() {
            return None;
        }
        // Accepted steps are included, since only the last gate compares the tests with the start.
        let log = state.ledger().files();
        let mut changes = log.work_since(FilesVersion::default(), &[], &[]);
        // An adoption that only the caller's word supports is disclosed in its own run, and would not be in the next.
        let doubtful = adopted_by_unconfirmed_users(state);
        changes.retain(|change| !doubtful.contains(&change.path));
        for mut change in log.since(FilesVersion::default(), &[]) {
            if doubtful.contains(&change.path) {
                if change.source == ChangeSource::User {
                    change.source = ChangeSource::Unknown;
                }
                changes.push(change);
            }
        }
        Some(Self { run: state.id().clone(), changes, contents: Contents::of(engine, state) })
    }

    /// Gives `start` these files as the earlier run found them, and packs those contents. It returns
    /// their paths, each with the source of its change.
    pub(super) fn take_out_of(
        &self,
        start: &mut StartingFiles,
        folder: &dyn WorkFolder,
        patterns: &Patterns,
        packer: &mut Packer,
    ) -> BTreeMap<String, ChangeSource> {
        let mut remaining = Vec::new();
        for change in &self.changes {
            if let Some(source) = source_if_still_there(change, start, folder, patterns) {
                remaining.push((change, source));
            }
        }
        let wanted: Vec<(&str, Digest)> = remaining
            .iter()
            .filter_map(|(change, _)| Some((change.path.as_str(), change.before?)))
            .collect();
        let found = self.contents.find(&wanted);

        let mut sources = BTreeMap::new();
        for (change, source) in remaining {
            match change.before {
                Some(digest) => {
                    // Nothing can be judged against a content that was not kept.
                    let Some(content) = found.get(&digest) else { continue };
                    packer.add(content);
                    put_back(start, change, digest);
                }
                None => leave_out(start, &change.path),
            }
            sources.insert(change.path.clone(), source);
        }
        sources
    }
}

fn adopted_by_unconfirmed_users(state: &RunState) -> BTreeSet<&String> {
    let mut paths = BTreeSet::new();
    for entry in state.history() {
        if let (Event::Adopted(adoption), Some(by)) = (&entry.event, &entry.by)
            && by.is_unconfirmed_user()
        {
            paths.extend(adoption.files.iter().map(|file| &file.path));
        }
    }
    paths
}

/// Whose doing the file's present content is, unless it belongs in the new starting point.
fn source_if_still_there(
    change: &FileChange,
    start: &StartingFiles,
    folder: &dyn WorkFolder,
    patterns: &Patterns,
) -> Option<ChangeSource> {
    let path = &change.path;
    let now = match folder.inspect(path).ok()? {
        PathState::File(digest) => Some(digest),
        PathState::Absent => None,
        PathState::Folder | PathState::Outside => return None,
    };
    let is_by_a_run = change.source.is_own() || change.source == ChangeSource::Run;
    let may_be_a_hidden_edit = change.source == ChangeSource::Unknown && patterns.is_watched(path);
    if now == change.before || !(is_by_a_run || may_be_a_hidden_edit) {
        return None;
    }
    // A commit is how a user keeps a run's work. An agent can commit too, so what decides a check's
    // result still counts until a later commit changes it.
    let is_as_left = now == change.after;
    let decides_results = patterns.is_watched(path) || is_terms_file(path);
    if is_committed(start, path, now) && !(is_as_left && decides_results) {
        return None;
    }
    Some(if is_by_a_run && is_as_left { ChangeSource::Run } else { ChangeSource::Unknown })
}

fn is_committed(start: &StartingFiles, path: &str, now: Option<Digest>) -> bool {
    match (&start.git, now) {
        (Some(git), _) if git.commit.is_none() => false,
        (Some(_), Some(_)) => !start.files.contains_key(path),
        (Some(git), None) => !git.absent.contains(path),
        (None, _) => false,
    }
}

fn put_back(start: &mut StartingFiles, change: &FileChange, digest: Digest) {
    start.files.insert(change.path.clone(), digest);
    if change.ignored {
        start.ignored.insert(change.path.clone());
    }
    if let Some(git) = &mut start.git {
        git.absent.remove(&change.path);
    }
}

fn leave_out(start: &mut StartingFiles, path: &str) {
    start.files.remove(path);
    start.ignored.remove(path);
    if let Some(git) = &mut start.git
        && git.commit.is_some()
    {
        git.absent.insert(path.to_owned());
    }
}
