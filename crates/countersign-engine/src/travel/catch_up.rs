//! Making a run's worktree on this machine, and bringing it up to the files of the record.
//!
//! The note is written last, so a repeat finishes whatever a crash left, and until then nobody takes
//! the folder's differences for changes.

use std::collections::{BTreeSet, HashSet};

use camino::Utf8Path;
use countersign_contract::{Digest, ErrorCode, Revision};
use countersign_machine::{ChangeSource, FileChange, FilesVersion, RunState, Worktree};

use super::binding::tied_to_its_folder;
use super::{FolderNote, branch_of};
use crate::commit::Loaded;
use crate::files::{Attribution, Contents, Neighbours, Patterns, Scanned};
use crate::host::checkouts::{Checkout, WorktreeStage};
use crate::host::work::{CacheUse, IgnoredPaths};
use crate::land::lists_dependencies;
use crate::lookup::Binding;
use crate::worktree::{BRANCH_PREFIX, RunTrees, below, cannot};
use crate::{Error, Result, Run};

/// Which of a worktree's differences from the record are put right.
enum Outdated {
    /// It has just been made, so all of them, but for what its setup has added.
    New,
    /// Work in it was cut short and then done elsewhere, so all of them.
    Abandoned,
    /// Only those in these files, which were changed elsewhere. Any other is a new change.
    Files(BTreeSet<String>),
}

impl Run {
    /// Whether the run's folders have ids, so that it can go on in another clone.
    pub(crate) fn travels(&self) -> Result<bool> {
        if self.pins_and_start()?.0.start_notes.commit.is_none() {
            return Ok(false);
        }
        self.with_loaded(|loaded| Ok(loaded.itinerary.is_kept()))
    }

    /// Whether the run has no folder here, and none can be made unasked.
    pub(crate) fn is_out_of_reach(&self) -> bool {
        let is_out_of_reach = |loaded: &mut Loaded| {
            if loaded.binding != Binding::Absent {
                let folder = loaded.state.pins().work_folder.as_deref();
                let is_missing = folder.is_some_and(|it| self.engine.open_work_folder(it).is_err());
                return Ok(is_missing && !loaded.itinerary.is_kept());
            }
            Ok(loaded.is_tied_to_its_folder() || self.engine.home_checkout().is_none())
        };
        self.with_loaded(is_out_of_reach).unwrap_or(false)
    }

    /// Whether this machine has yet to get the run's files.
    pub(crate) fn is_away(&self) -> bool {
        self.with_loaded(|loaded| Ok(loaded.binding.is_away())).unwrap_or(false)
    }

    /// Sees to it that the run's folder here has the record's files, if the run could have changed
    /// them elsewhere. With no clone at hand it does nothing, and whatever needs the files says so.
    pub(crate) fn bring_files_here(&self) -> Result<()> {
        if self.pins_and_start()?.0.start_notes.commit.is_none() {
            return Ok(());
        }
        let is_due = self.with_loaded(|loaded| {
            if !loaded.itinerary.is_kept() {
                return Ok(false);
            }
            self.engine.bind_by_notes(loaded);
            Ok(match loaded.binding {
                Binding::Behind => true,
                Binding::Absent => self.engine.home_checkout().is_some(),
                Binding::Same => self.lacks_its_setup(&loaded.state),
                _ => false,
            })
        })?;
        if is_due { self.catch_up_worktree() } else { Ok(()) }
    }

    /// The same, ahead of a reply. An author's work cannot be in a worktree that is not there yet,
    /// so none is made for it, and its reply is refused rather than judged by other files.
    pub(crate) fn bring_files_for_reply(&self) -> Result<()> {
        if self.pins_and_start()?.0.start_notes.commit.is_none() {
            return Ok(());
        }
        let is_due = self.with_loaded(|loaded| {
            Ok(match loaded.binding {
                Binding::Behind => true,
                Binding::Absent => {
                    loaded.state.reply_needs_files() && !loaded.state.awaits_an_author()
                }
                _ => false,
            })
        })?;
        if is_due { self.bring_files_here() } else { Ok(()) }
    }

    fn lacks_its_setup(&self, state: &RunState) -> bool {
        let folder = state.pins().work_folder.as_deref();
        let worktree = folder.and_then(|folder| self.engine.worktree_around(folder));
        worktree.is_some_and(|it| it.branch == branch_of(state) && it.stage != WorktreeStage::Ready)
    }

    /// Makes the run's worktree here unless it is there, and gives it the record's files.
    pub(crate) fn catch_up_worktree(&self) -> Result<()> {
        let failed = cannot("make the run's worktree");
        let Some(home) = self.clone_to_work_in()? else {
            return self.with_loaded(|loaded| loaded.require_folder());
        };
        let turn = home.take_turn(&format!("worktree of {}", self.id()), &self.stop);
        let Some(_turn) = turn.map_err(&failed)? else {
            let message = "the run's worktree was not made, because of an interruption";
            return Err(Error::new(ErrorCode::Unavailable, message, "Repeat the call."));
        };
        let trees = RunTrees::of(self)?;
        let state = &trees.state;
        let worktree = self.place_worktree(&trees, &*home)?;
        require_commits(&trees, &*home)?;

        let version = state.ledger().files().version();
        let known = self.engine.noted_folder(&worktree.folder, state).map(|(_, note)| note);
        if known.is_none() {
            self.make_from_record(&trees, &*home, &worktree, version)?;
        }
        let checkout = self.engine.require_checkout(&worktree.folder)?;
        let is_new = known.is_none();
        let mut note = known.unwrap_or_else(|| FolderNote::new(&trees.git.folder, Revision(0)));
        let revision = self.with_loaded(|loaded| {
            let rewritten = self.rewrite(loaded, &*checkout, &worktree.folder, &mut note, is_new);
            self.engine.bind_by_notes(loaded);
            rewritten.map(|()| loaded.state.revision())
        })?;
        let stage = self.engine.worktree_around(&worktree.folder).map(|it| it.stage);
        let lacks_setup = stage != Some(WorktreeStage::Ready);
        if lacks_setup {
            self.make_from_record(&trees, &*home, &worktree, version)?;
        }
        if is_new || lacks_setup {
            note.ignored_paths = self.ignored_paths_in(state, &worktree.folder)?;
        }
        note.caught_up_to = revision;
        note.write(&*checkout, state)?;
        self.with_loaded(|loaded| {
            self.engine.bind_by_notes(loaded);
            Ok(())
        })
    }

    /// Gives an id to a worktree that has just been made with the files of `trees`, if the run's folders have them.
    pub(crate) fn note_new_worktree(&self, trees: &RunTrees, worktree: &Worktree) -> Result<()> {
        if !self.travels()? {
            return Ok(());
        }
        let mut note = FolderNote::new(&trees.git.folder, trees.state.revision());
        note.ignored_paths = self.ignored_paths_in(&trees.state, &worktree.folder)?;
        note.write(&*self.engine.require_checkout(&worktree.folder)?, &trees.state)
    }

    /// A checkout of the repository that has the run's worktree, or is to have it.
    fn clone_to_work_in(&self) -> Result<Option<Box<dyn Checkout>>> {
        let local = self.with_loaded(|loaded| Ok(self.engine.local_worktree(loaded)))?;
        let home = self.engine.home_checkout();
        let Some(local) = local else { return Ok(home) };
        match home {
            Some(home) if home.worktrees().iter().any(|it| it.top == local.top) => Ok(Some(home)),
            _ => Ok(self.engine.checkout_around(&local.top)),
        }
    }

    fn place_worktree(&self, trees: &RunTrees, home: &dyn Checkout) -> Result<Worktree> {
        let (state, failed) = (&trees.state, cannot("make the run's worktree"));
        let (local, is_tied) = self.with_loaded(|loaded| {
            Ok((self.engine.local_worktree(loaded), loaded.is_tied_to_its_folder()))
        })?;
        let branch = branch_of(state);
        let top = match (local, state.worktree()) {
            (Some(local), _) => local.top,
            // Its children land on this branch, so a clone that has the branch is the one that they are in.
            (None, Some(own))
                if is_tied && home.branch_tip(&branch).map_err(&failed)?.is_some() =>
            {
                return Ok(own.clone());
            }
            (None, _) if is_tied => return Err(tied_to_its_folder(state)),
            (None, _) => {
                // The name comes from the record, and must not lead out of the folder for worktrees.
                let name = branch.trim_start_matches(BRANCH_PREFIX).replace('/', "-");
                let own_config = self.engine.config().ok();
                let chosen = own_config.as_ref().and_then(|it| it.worktree.folder.as_deref());
                let folder = chosen.or(state.config().worktree.folder.as_deref());
                home.place_for_worktree(folder, &name).map_err(&failed)?
            }
        };
        Ok(Worktree { folder: below(&top, &trees.git.folder), branch, target: None })
    }

    /// Makes the outdated files in `folder` as the record has them. What the record lacks is moved aside first.
    fn rewrite(
        &self,
        loaded: &mut Loaded,
        checkout: &dyn Checkout,
        folder: &Utf8Path,
        note: &mut FolderNote,
        is_new: bool,
    ) -> Result<()> {
        let failed = cannot("bring the run's worktree up to date");
        if is_new && loaded.is_tied_to_its_folder() {
            // It has what its children have landed, which the record does not have yet.
            return Ok(());
        }
        let missed = loaded.state.ledger().files().after(loaded.itinerary.version_in(note));
        let missed: BTreeSet<String> = missed.iter().map(|change| change.path.clone()).collect();
        if !is_new && missed.iter().any(|path| lists_dependencies(path)) {
            checkout.set_stage(WorktreeStage::Filled).map_err(&failed)?;
        }
        let outdated = if is_new {
            Outdated::New
        } else if loaded.itinerary.was_abandoned(note) {
            Outdated::Abandoned
        } else {
            Outdated::Files(missed)
        };
        loaded.state.bind_to_work_folder(folder.to_owned());
        let opened = self.engine.open_work_folder(folder)?;
        let scanned = self.scan_folder(loaded, opened, &BTreeSet::new(), CacheUse::Read)?;
        let state = &loaded.state;
        let mut wrong = outdated.among(state, &scanned)?;

        let wanted: Vec<_> = wrong.iter().filter_map(|it| Some((&*it.path, it.before?))).collect();
        let contents = Contents::of(&self.engine, state).find_whole(&wanted);
        if let Some((path, _)) = wanted.iter().find(|(_, digest)| !contents.contains_key(digest)) {
            return Err(not_kept(path));
        }

        let on_record = contents_on_record(state);
        let mut unrecorded = Vec::new();
        for file in &mut wrong {
            let Some(digest) = file.after else { continue };
            let is_as_at_start = !scanned.scan.differing.contains_key(&file.path);
            if !is_as_at_start && !on_record.contains(&(&*file.path, digest)) {
                unrecorded.push(file.path.clone());
                file.after = None;
            }
        }
        if !unrecorded.is_empty() {
            let aside = checkout.move_aside(&note.folder, &unrecorded).map_err(&failed)?;
            tracing::warn!(run = %self.id(), %aside, "changes that the record lacks were moved aside");
            note.set_aside.push(aside);
            if !is_new {
                note.write(checkout, state)?;
            }
        }

        // A file may have to make way for a folder of its name, so removals come first.
        wrong.sort_by_key(|file| file.before.is_some());
        for FileChange { path, before: recorded, after: present, .. } in &wrong {
            let content = recorded.and_then(|digest| contents.get(&digest));
            let replaced = scanned.folder.replace(path, *present, content);
            if !replaced.map_err(|error| Error::io(format_args!("write `{path}`"), &error))? {
                return Err(Error::new(
                    ErrorCode::Unavailable,
                    format!("`{path}` in `{folder}` cannot be made as the run has it"),
                    "Move away what is in its place or, for a submodule, check out the run's commit of it.",
                ));
            }
        }
        Ok(())
    }

    fn ignored_paths_in(
        &self,
        state: &RunState,
        folder: &Utf8Path,
    ) -> Result<Option<IgnoredPaths>> {
        let patterns = Patterns::of(state, &BTreeSet::new());
        let folder = self.engine.open_work_folder(folder)?;
        let now = folder.starting_point(&patterns.coverage(), None, CacheUse::Read);
        Ok(now.map_err(|error| Error::io("list the ignored files", &error))?.files.ignored_paths)
    }
}

impl Outdated {
    /// The files to put right, each as a change from what the record has to what the folder has.
    fn among(&self, state: &RunState, scanned: &Scanned) -> Result<Vec<FileChange>> {
        // A new file counts as a change if it is an executor's, and otherwise as a by-product.
        let source = match self {
            Self::Abandoned => ChangeSource::Executor,
            Self::New | Self::Files(_) => ChangeSource::Unknown,
        };
        let neighbours = Neighbours::default();
        let mut changes = scanned.classify(state, &Attribution::new(source, &neighbours))?.changes;
        if let Self::Files(paths) = self {
            changes.retain(|change| paths.contains(&change.path));
        }
        Ok(changes)
    }
}

/// Each content that a file has had in the run, with its path.
pub(super) fn contents_on_record(state: &RunState) -> HashSet<(&str, Digest)> {
    let mut all = HashSet::new();
    for change in state.ledger().files().after(FilesVersion::default()) {
        let digests = [change.before, change.after].into_iter().flatten();
        all.extend(digests.map(|digest| (change.path.as_str(), digest)));
    }
    all
}

/// Refuses a clone that lacks a commit which the run's files come from. Nothing is ever fetched.
fn require_commits(trees: &RunTrees, home: &dyn Checkout) -> Result<()> {
    let mut commits = vec![(&trees.start_commit, "the run started from")];
    commits.extend(trees.git.head.iter().map(|head| (head, "the run's branch was at")));
    for adoption in trees.state.ledger().adoptions() {
        commits.extend(adoption.upstream.iter().map(|commit| (commit, "the run has taken in")));
    }
    for (commit, meaning) in commits {
        if home.commit_of(commit).map_err(cannot("read the repository"))?.is_none() {
            return Err(Error::new(
                ErrorCode::Unavailable,
                format!("the clone `{}` lacks the commit {commit}, which {meaning}", home.top()),
                "Fetch that commit here. If no remote has it, first push it from the clone that does.",
            ));
        }
    }
    Ok(())
}

fn not_kept(path: &str) -> Error {
    Error::new(
        ErrorCode::Unavailable,
        format!(
            "the store lacks the run's `{path}`, as it does a very large file or an `.env` file"
        ),
        "Copy it to the same path in this checkout, or go on with the run on the machine that has it.",
    )
}
