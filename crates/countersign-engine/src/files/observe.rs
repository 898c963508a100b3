//! Scanning a run's work folder, and turning that into what the machine is told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{
    Command, FilesSeen, FilesVersion, IgnoredFiles, Observed, PathSeen, RunState, is_within,
};
use countersign_store::Blob;

use super::classify::classify;
use super::coverage::Patterns;
use super::{Attribution, packs};
use crate::commit::{Intent, Loaded, damaged};
use crate::host::work::{
    CacheUse, GitHistory, IgnoredChange, IgnoredPaths, PathState, Scan, StartingFiles, WorkFolder,
};
use crate::{Engine, Error, Result, Run};

/// A work folder as it was at one moment.
pub(crate) struct Scanned {
    pub folder: Arc<dyn WorkFolder>,
    pub start: Arc<StartingFiles>,
    pub scan: Scan,
    pub(super) history: GitHistory,
    pub(super) patterns: Patterns,
    /// What the record had of the files then. Once it has more, this scan may be the older of the two.
    pub version: FilesVersion,
    /// What was ignored here once the setup had run, if this is not the folder that the run started in.
    ignored_paths: Option<IgnoredPaths>,
    has_several_folders: bool,
    /// Whether the open claim was made from another of the run's folders.
    pub(super) is_claimed_elsewhere: bool,
}

/// What the machine is told of the files, and the contents to store with that.
#[derive(Default)]
pub(crate) struct Observation {
    pub seen: FilesSeen,
    pub blobs: Vec<Blob>,
}

/// Whether a move can do without the work folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// It cannot be judged without the files.
    Required,
    /// It only notes who changed what, so it may also be made on a machine that lacks the folder.
    IfPresent,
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

    /// The run's work folder, if it has one. It fails if the record's files are not on this machine.
    pub(crate) fn folder_with_files(&self, loaded: &Loaded) -> Result<Option<Arc<dyn WorkFolder>>> {
        loaded.require_folder()?;
        self.work_folder_of(&loaded.state)
    }

    /// What is at the path of the run's work folder, if it has one. That will do for reading commits.
    pub(crate) fn work_folder_of(&self, state: &RunState) -> Result<Option<Arc<dyn WorkFolder>>> {
        let Some(path) = &state.pins().work_folder else { return Ok(None) };
        match self.open_work_folder(path) {
            Err(error) if state.worktree().is_some() => Err(error
                .with_hint(
                    "The run's worktree was deleted. The engine can make it again from the record.",
                )
                .with_next_action(countersign_contract::NextAction::Advance(state.id().clone()))),
            opened => opened.map(Some),
        }
    }
}

pub(super) fn cannot_scan(error: std::io::Error) -> Error {
    Error::io("digest the work folder", &error)
}

impl Run {
    /// The run's starting files, if it has a work folder.
    pub(crate) fn starting_files(&self, loaded: &mut Loaded) -> Result<Option<Arc<StartingFiles>>> {
        if loaded.starting_files.is_none()
            && let Some(blob) = loaded.state.pins().starting_files
        {
            let json = self.blob(blob)?;
            let files = serde_json::from_slice(&json)
                .map_err(|error| damaged(self.id(), 1, format!("its starting files: {error}")))?;
            loaded.starting_files = Some(Arc::new(files));
        }
        Ok(loaded.starting_files.clone())
    }

    /// Scans the work folder, if the run has one. `more_named` are paths that the record does not name yet.
    pub(crate) fn scan(
        &self,
        loaded: &mut Loaded,
        more_named: &BTreeSet<String>,
        need: Need,
        cache: CacheUse,
    ) -> Result<Option<Scanned>> {
        if loaded.binding.is_away() {
            // Another process may have brought the files here, which takes no record.
            self.engine.bind_by_notes(loaded);
        }
        let folder = match self.engine.folder_with_files(loaded) {
            Ok(Some(folder)) => folder,
            Err(error) if need == Need::Required => return Err(error),
            Ok(None) | Err(_) => return Ok(None),
        };
        self.scan_folder(loaded, folder, more_named, cache).map(Some)
    }

    /// Scans `folder` as the run's work folder, whether or not it has the record's files.
    pub(crate) fn scan_folder(
        &self,
        loaded: &mut Loaded,
        folder: Arc<dyn WorkFolder>,
        more_named: &BTreeSet<String>,
        cache: CacheUse,
    ) -> Result<Scanned> {
        let start = self.starting_files(loaded)?.unwrap_or_default();
        let patterns = Patterns::of(&loaded.state, more_named);
        let scan = folder.scan(&start, &patterns.coverage(), cache).map_err(cannot_scan)?;
        let history =
            folder.history(&start).map_err(|error| Error::io("read git's history", &error))?;
        let version = loaded.state.ledger().files().version();
        let ignored_paths = loaded.note.as_ref().and_then(|note| note.ignored_paths.clone());
        let has_several_folders = ignored_paths.is_some() || loaded.itinerary.has_several_folders();
        Ok(Scanned {
            folder,
            start,
            scan,
            history,
            patterns,
            version,
            ignored_paths,
            has_several_folders,
            is_claimed_elsewhere: loaded.itinerary.is_claimed_elsewhere(loaded.note.as_ref()),
        })
    }

    /// The intent to carry out `command`, with what has become of the files.
    pub(crate) fn intent_on_files(
        &self,
        loaded: &mut Loaded,
        command: Command,
        need: Need,
        attribution: &Attribution<'_>,
    ) -> Result<Intent> {
        if loaded.itinerary.is_claimed_elsewhere(loaded.note.as_ref()) {
            let observed = self.observe(&loaded.state);
            if loaded.state.live_claim(&observed).is_some() {
                // The files that count are the holder's, and are noted when the holder is done.
                return Ok(Observation::intent(Some(Observation::default()), command, observed));
            }
        }
        let observation = match self.scan(loaded, &BTreeSet::new(), need, CacheUse::Read)? {
            Some(scanned) => Some(scanned.observe(&loaded.state, attribution)?),
            None => None,
        };
        Ok(Observation::intent(observation, command, self.observe(&loaded.state)))
    }
}

impl Observation {
    /// The intent to carry out `command`, with the observation of the files if there is one.
    pub fn intent(files: Option<Self>, command: Command, mut observed: Observed) -> Intent {
        let Some(Self { seen, blobs }) = files else { return Intent::apply(command, observed) };
        observed.files = Some(seen);
        Intent::Apply { command, observed, blobs }
    }
}

impl Scanned {
    /// How the files differ from the record, and who changed them. This reads no content.
    pub fn classify(&self, state: &RunState, attribution: &Attribution<'_>) -> Result<FilesSeen> {
        classify(state, self, attribution)
    }

    /// The same, with the new contents packed for the store.
    pub fn observe(&self, state: &RunState, attribution: &Attribution<'_>) -> Result<Observation> {
        let mut seen = self.classify(state, attribution)?;
        let blobs = packs::of_changes(state, &*self.folder, &seen.changes)?;
        seen.kept = blobs.iter().map(packs::id_of).collect();
        Ok(Observation { seen, blobs })
    }

    /// The paths whose contents in the `later` scan differ from those in this one.
    pub fn changed_by_the_time_of(&self, later: &Self) -> Vec<String> {
        let (before, after) = (&self.scan.differing, &later.scan.differing);
        let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        let differs = |path: &&String| {
            before.get(*path).map(|one| one.now) != after.get(*path).map(|one| one.now)
        };
        paths.into_iter().filter(differs).cloned().collect()
    }

    /// The digest of the file at `path`, if there is one.
    pub fn digest_now(&self, path: &str) -> Result<Option<Digest>> {
        if let Some(difference) = self.scan.differing.get(path) {
            return Ok(difference.now);
        }
        match self.folder.inspect(path) {
            Ok(PathState::File(digest)) => Ok(Some(digest)),
            Ok(_) => Ok(None),
            Err(error) => Err(Error::io(format_args!("read `{path}`"), &error)),
        }
    }

    /// What is at each of `paths`.
    pub fn inspect(
        &self,
        paths: impl IntoIterator<Item = String>,
    ) -> Result<BTreeMap<String, PathSeen>> {
        let mut seen = BTreeMap::new();
        for path in paths {
            let found = self.folder.inspect(&path);
            let at_path =
                match found.map_err(|error| Error::io(format_args!("read `{path}`"), &error))? {
                    PathState::Absent => PathSeen::Absent,
                    PathState::Outside => PathSeen::Outside,
                    PathState::File(digest) => PathSeen::Present(digest),
                    PathState::Folder => {
                        PathSeen::Present(self.digest_of(|file| is_within(file, &path)))
                    }
                };
            seen.insert(path, at_path);
        }
        Ok(seen)
    }

    /// One digest for the files that `is_among` admits. Within a run, the start is the same for all
    /// scans, so the differences from it are enough to tell them apart.
    fn digest_of(&self, is_among: impl Fn(&str) -> bool) -> Digest {
        let mut parts: Vec<&[u8]> = Vec::new();
        for (path, difference) in &self.scan.differing {
            if is_among(path) {
                parts.push(path.as_bytes());
                parts.push(difference.now.as_ref().map_or(&[], |digest| digest.as_bytes()));
            }
        }
        Digest::of_parts(parts)
    }

    /// The digest of the files that the check reads, by-products aside. It is `None` if they are declared and match nothing.
    pub fn inputs_of(
        &self,
        state: &RunState,
        check: &CheckName,
        seen: &FilesSeen,
    ) -> Option<Digest> {
        let inputs = state.config().inputs_of(check);
        let declared = inputs.declared();
        if !declared.is_empty()
            && declared.iter().all(|pattern| self.scan.unmatched.contains(pattern))
        {
            return None;
        }
        let work = state.ledger().files().since(FilesVersion::default(), &seen.changes);
        let set_aside: BTreeSet<&str> =
            seen.by_products.iter().map(|file| file.path.as_str()).collect();
        let is_work =
            |path: &str| work.binary_search_by(|change| change.path.as_str().cmp(path)).is_ok();
        let was_work = |path: &str| !set_aside.contains(path) && !self.is_by_product(state, path);
        Some(self.digest_of(|path| inputs.include(path) && (is_work(path) || was_work(path))))
    }

    /// The by-products that are there now, caches included.
    pub fn by_products(&self, state: &RunState, seen: &FilesSeen) -> Vec<String> {
        let work = state.ledger().files().since(FilesVersion::default(), &seen.changes);
        let work: BTreeSet<&str> = work.iter().map(|change| change.path.as_str()).collect();
        let mut paths: BTreeSet<&String> = BTreeSet::new();
        for (path, difference) in &self.scan.differing {
            if difference.now.is_some()
                && difference.standing.is_untracked()
                && !work.contains(path.as_str())
            {
                paths.insert(path);
            }
        }
        // One that was there at the start may be just as it was then.
        let as_at_start = state.ledger().by_products().keys().filter(|path| {
            self.start.files.contains_key(*path) && !self.scan.differing.contains_key(*path)
        });
        paths.extend(as_at_start);
        paths.into_iter().cloned().collect()
    }

    /// What has happened among the ignored files, unless the record says the same.
    pub fn news_of_ignored_files(&self, state: &RunState) -> Result<Option<IgnoredFiles>> {
        let mut ignored = IgnoredFiles::default();
        let mut start = self.start.clone();
        if self.ignored_paths.is_some() {
            Arc::make_mut(&mut start).ignored_paths.clone_from(&self.ignored_paths);
        }
        let changes = self.folder.ignored_changes(&start, &self.patterns.coverage());
        for change in changes.map_err(cannot_scan)? {
            match change {
                IgnoredChange::Appeared(path) => ignored.appeared.push(path),
                IgnoredChange::Edited(path) => ignored.edited.push(path),
            }
        }
        if self.has_several_folders
            && let Some(known) = state.ledger().ignored_files()
        {
            // What happened in another folder cannot be seen from this one, and still holds.
            for (here, before) in
                [(&mut ignored.appeared, &known.appeared), (&mut ignored.edited, &known.edited)]
            {
                here.extend_from_slice(before);
                here.sort();
                here.dedup();
            }
        }
        let is_known = match state.ledger().ignored_files() {
            Some(known) => **known == ignored,
            None => ignored.is_empty(),
        };
        Ok(if is_known { None } else { Some(ignored) })
    }
}
