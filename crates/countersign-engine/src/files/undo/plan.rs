//! Works out what an undo or a redo makes of each file. It writes nothing.

use std::collections::BTreeMap;

use countersign_contract::{Digest, Problem, Problems};
use countersign_diff::merge3;
use countersign_machine::{AdoptedFile, ChangeSource, FileChange, FilesVersion, RunState};

use crate::files::adopt::Selection;
use crate::files::packs::{self, Packer};
use crate::files::{Contents, Observation, Scanned};
use crate::host::work::{Content, ContentKind};
use crate::{Engine, Result};

/// Why a file cannot be rewritten.
enum Obstacle {
    /// The run's change and someone else's touch the same lines.
    Entangled,
    /// One of the contents that it would take was not kept.
    NotKept,
    Submodule,
}

pub(super) struct Planner<'a> {
    state: &'a RunState,
    observation: &'a mut Observation,
    contents: Contents,
    /// The contents that were fetched, and those that merges have made.
    at_hand: BTreeMap<Digest, Content>,
    to_keep: Packer,
    changes: Vec<FileChange>,
    problems: Problems,
}

impl<'a> Planner<'a> {
    pub fn new(
        engine: &Engine,
        state: &'a RunState,
        scanned: &Scanned,
        observation: &'a mut Observation,
    ) -> Self {
        let pulled = scanned.history.pull.as_ref().map(|pull| pull.commit.clone());
        Self {
            state,
            observation,
            contents: Contents::of(engine, state).with_commit(pulled),
            at_hand: BTreeMap::new(),
            to_keep: Packer::default(),
            changes: Vec::new(),
            problems: Problems::new(),
        }
    }

    /// Reverses the run's own changes since `version` to the selected files, the latest first.
    pub fn undo(mut self, version: FilesVersion, selection: &Selection) -> Result<()> {
        let (log, seen) = (self.state.ledger().files(), self.observation.seen.clone());
        let mut by_path: BTreeMap<&str, Vec<&FileChange>> = BTreeMap::new();
        for change in log.after(version).iter().chain(&seen.changes) {
            if selection.contains(&change.path) {
                by_path.entry(&change.path).or_default().push(change);
            }
        }
        by_path.retain(|_, changes| changes.iter().any(|change| change.source.is_own()));
        let mut adoptions: BTreeMap<&str, Vec<&AdoptedFile>> = BTreeMap::new();
        for file in log.adopted_after(version).iter().chain(seen.newly_adopted()) {
            adoptions.entry(&file.path).or_default().push(file);
        }
        self.fetch(by_path.values().flatten().copied(), adoptions.values().flatten().copied());
        for (path, changes) in &by_path {
            let Some(latest) = changes.last() else { continue };
            let target = self.without_own(changes, adoptions.get(path).map_or(&[], Vec::as_slice));
            self.add(latest, target, ChangeSource::Undo);
        }
        self.finish("the undo")
    }

    /// Reverses the latest undo, and those that came right before it.
    pub fn redo(mut self) -> Result<()> {
        let (ledger, seen) = (self.state.ledger(), self.observation.seen.clone());
        let recorded = ledger.files().after(FilesVersion::default());
        let all = recorded.iter().chain(&seen.changes);
        let latest: BTreeMap<&str, &FileChange> =
            all.map(|change| (change.path.as_str(), change)).collect();
        let undone = latest_undos(recorded);
        let now = undone.keys().map(|path| latest[path]);
        self.fetch(undone.values().flatten().copied().chain(now), []);
        for (path, changes) in &undone {
            let now = latest[path];
            let target = changes.iter().try_fold(now.after, |content, change| {
                self.merge(change.after, content, change.before)
            });
            self.add(now, target, ChangeSource::Redo);
        }
        self.finish("the redo")
    }

    fn fetch<'c>(
        &mut self,
        changes: impl IntoIterator<Item = &'c FileChange>,
        adoptions: impl IntoIterator<Item = &'c AdoptedFile>,
    ) {
        let of_changes =
            changes.into_iter().map(|change| (&change.path, [change.before, change.after]));
        let of_adoptions =
            adoptions.into_iter().map(|file| (&file.path, [file.old_start, file.new_start]));
        let mut wanted = Vec::new();
        for (path, digests) in of_changes.chain(of_adoptions) {
            wanted.extend(digests.into_iter().flatten().map(|digest| (path.as_str(), digest)));
        }
        self.at_hand = self.contents.find(&wanted);
    }

    /// What the file would be if the run had not made its own among these `changes`.
    fn without_own(
        &mut self,
        mut changes: &[&FileChange],
        mut adoptions: &[&AdoptedFile],
    ) -> Result<Option<Digest>, Obstacle> {
        let mut content = changes.last().and_then(|latest| latest.after);
        // Once a file has been adopted just as it was, its earlier changes belong to the starting point.
        if let Some(at) = adoptions.iter().rposition(|file| file.now == file.new_start) {
            let adopted = changes.iter().rposition(|change| change.after == adoptions[at].now);
            changes = &changes[adopted.map_or(0, |adopted| adopted + 1)..];
            adoptions = &adoptions[at + 1..];
        }
        // Own changes in a row are reversed as one.
        let changes = without_round_trips(changes);
        for run in changes.chunk_by(|one, next| one.source.is_own() == next.source.is_own()).rev() {
            if let (Some(first), Some(last)) = (run.first(), run.last())
                && first.source.is_own()
            {
                content = self.merge(last.after, content, first.before)?;
            }
        }
        // Upstream's change may have been merged into the file while the executor was at work.
        for file in adoptions {
            content = self.merge(file.old_start, content, file.new_start)?;
        }
        Ok(content)
    }

    /// Makes the change from `base` to `theirs` in `ours`.
    fn merge(
        &mut self,
        base: Option<Digest>,
        ours: Option<Digest>,
        theirs: Option<Digest>,
    ) -> Result<Option<Digest>, Obstacle> {
        if ours == base || ours == theirs {
            return Ok(theirs);
        }
        if base == theirs {
            return Ok(ours);
        }
        let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs) else {
            return Err(Obstacle::Entangled);
        };
        let [base, ours, theirs] = [base, ours, theirs].map(|digest| self.at_hand.get(&digest));
        let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs) else {
            return Err(Obstacle::NotKept);
        };
        let is_regular = |content: &&Content| {
            matches!(content.kind, ContentKind::File | ContentKind::Executable)
        };
        if ![base, ours, theirs].iter().all(is_regular) {
            return Err(Obstacle::Entangled);
        }
        let bytes =
            merge3(&base.bytes, &ours.bytes, &theirs.bytes).map_err(|_| Obstacle::Entangled)?;
        let merged =
            Content { kind: if ours.kind == base.kind { theirs.kind } else { ours.kind }, bytes };
        let digest = merged.digest();
        self.to_keep.add(&merged);
        self.at_hand.insert(digest, merged);
        Ok(Some(digest))
    }

    /// Plans to take the file from how `latest` left it to `target`, or notes why that cannot be.
    fn add(
        &mut self,
        latest: &FileChange,
        target: Result<Option<Digest>, Obstacle>,
        source: ChangeSource,
    ) {
        let path = &latest.path;
        let (why, hint) = match target.and_then(|target| self.check_both_sides(latest, target)) {
            Ok(target) if target == latest.after => return,
            Ok(target) => {
                let change = FileChange::new(path, latest.after, target);
                return self.changes.push(FileChange { source, ignored: latest.ignored, ..change });
            }
            Err(Obstacle::Entangled) => (
                "has changes by someone else that cannot be separated from the run's",
                "Mend this file by hand, or have a user adopt it as it is. Then try again.",
            ),
            Err(Obstacle::NotKept) => (
                "has a content that was not kept, so rewriting it could not be reversed",
                "Mend this file by hand, or have a user adopt it as it is. Then try again.",
            ),
            Err(Obstacle::Submodule) => (
                "is a submodule, and the engine moves no repository",
                "Check the commit out in it yourself. Then try again.",
            ),
        };
        self.problems.push(Problem::new("undo", format!("`{path}` {why}"), hint));
    }

    /// The target must be at hand, and the present content is kept, so that it can be brought back.
    fn check_both_sides(
        &mut self,
        latest: &FileChange,
        target: Option<Digest>,
    ) -> Result<Option<Digest>, Obstacle> {
        if target == latest.after {
            return Ok(target);
        }
        if packs::is_ignored_secret(&latest.path, latest.ignored) {
            return Err(Obstacle::NotKept);
        }
        for digest in [latest.after, target].into_iter().flatten() {
            match self.at_hand.get(&digest) {
                None => return Err(Obstacle::NotKept),
                Some(content) if content.kind == ContentKind::Submodule => {
                    return Err(Obstacle::Submodule);
                }
                // It may have been found only in the folder, which is about to change.
                Some(content) => self.to_keep.add(content),
            }
        }
        Ok(target)
    }

    fn finish(self, what: &str) -> Result<()> {
        self.problems.finish(what)?;
        if self.changes.is_empty() {
            return Ok(());
        }
        let blobs = self.to_keep.finish();
        self.observation.seen.changes.extend(self.changes);
        self.observation.seen.kept.extend(blobs.iter().map(packs::id_of));
        self.observation.blobs.extend(blobs);
        Ok(())
    }
}

/// By path, the changes of the last undos that have no work and no redo between them, the latest first.
fn latest_undos(log: &[FileChange]) -> BTreeMap<&str, Vec<&FileChange>> {
    let mut by_path: BTreeMap<&str, Vec<&FileChange>> = BTreeMap::new();
    for change in log.iter().rev().skip_while(|change| change.source != ChangeSource::Undo) {
        match change.source {
            ChangeSource::Undo => by_path.entry(&change.path).or_default().push(change),
            ChangeSource::Executor | ChangeSource::Redo => break,
            _ => {}
        }
    }
    by_path
}

/// Leaves out every stretch of changes that ended where it began, as a stash and its pop do.
fn without_round_trips<'c>(changes: &[&'c FileChange]) -> Vec<&'c FileChange> {
    let mut kept = Vec::new();
    for run in changes.chunk_by(|one, next| one.source.is_own() == next.source.is_own()) {
        let is_round_trip = run[0].before == run[run.len() - 1].after;
        if !is_round_trip {
            kept.extend(run);
        }
    }
    kept
}
