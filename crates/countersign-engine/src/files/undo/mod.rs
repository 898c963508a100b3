//! Taking a run's own changes back, and bringing them back again.
//!
//! The present contents are stored and the new ones recorded before any file is written. Whoever
//! then finds an undo on record that is not marked as written finishes it, so a kill loses nothing.

mod plan;

use std::collections::BTreeSet;

use countersign_contract::{Actor, ErrorCode, StepId};
use countersign_machine::{ChangeSource, ChangedFile, Command, FileChange, FilesVersion, RunState};
use countersign_text::View;

use self::plan::Planner;
use super::adopt::Selection;
use super::{Attribution, Contents, Need, Neighbours, Observation, Scanned};
use crate::commit::Intent;
use crate::host::work::CacheUse;
use crate::{Error, Result, Run};

/// How far [`Run::undo`] goes back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum UndoTo {
    /// To the files as the last accepted step left them or, with none, to the start.
    #[default]
    LastAccepted,
    /// To the files as this step left them.
    Step(StepId),
    /// To the starting files.
    Start,
}

/// What an undo or a redo did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Undone {
    /// The files that it changed. There are none if there was nothing to do.
    pub files: Vec<ChangedFile>,
    /// The run as it now stands.
    pub view: View,
}

/// Undoing.
impl Run {
    /// Takes back the run's own changes to its work folder, and leaves everyone else's as they are.
    /// Where it cannot separate the two, or could not give a content back, it names the files and
    /// changes nothing. [`redo`](Self::redo) reverses it.
    ///
    /// An executor may go back to the last accepted step while the move is its own. A user may go back
    /// further, and also after the end. No step loses its acceptance, but the reviewer is told.
    pub fn undo(&self, actor: &Actor, to: UndoTo) -> Result<Undone> {
        self.rewrite_files(actor, |state, scanned, observation| {
            let last_accepted = state.files_when_accepted(None)?;
            let version = match &to {
                UndoTo::LastAccepted => last_accepted,
                UndoTo::Step(step) => state.files_when_accepted(Some(step))?,
                UndoTo::Start => FilesVersion::default(),
            };
            let reaches_accepted_work = version < last_accepted;
            state.check_may_undo(actor, reaches_accepted_work, &self.observe(state))?;
            Planner::new(&self.engine, state, scanned, observation)
                .undo(version, &Selection::everything())?;
            Ok(reaches_accepted_work)
        })
    }

    /// Brings back what the latest undo took, and keeps whatever has been changed since. Several undos
    /// in a row are reversed as one.
    pub fn redo(&self, actor: &Actor) -> Result<Undone> {
        self.rewrite_files(actor, |state, scanned, observation| {
            state.check_may_undo(actor, false, &self.observe(state))?;
            match state.ledger().last_undo().first().map(|change| change.source) {
                Some(ChangeSource::Undo) => {
                    Planner::new(&self.engine, state, scanned, observation).redo()?
                }
                // It has been brought back already.
                Some(_) => {}
                None => {
                    let hint = "Only an undo can be redone.";
                    return Err(Error::new(
                        ErrorCode::OutOfTurn,
                        "nothing has been undone in this run",
                        hint,
                    ));
                }
            }
            Ok(false)
        })
    }

    /// Records the changes that `plan` adds to the observation, and then writes them. `plan` says whether they reach accepted work.
    fn rewrite_files(
        &self,
        actor: &Actor,
        plan: impl Fn(&RunState, &Scanned, &mut Observation) -> Result<bool>,
    ) -> Result<Undone> {
        self.bring_files_here()?;
        let mut written = self.finish_undo()?;
        let neighbours = Neighbours::of(self)?;
        let mut planned = Vec::new();
        self.commit(|loaded| {
            let scanned = self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
            let (state, observed) = (&loaded.state, self.observe(&loaded.state));
            let Some(scanned) = scanned else {
                state.check_may_undo(actor, false, &observed)?;
                return Ok(Intent::AlreadyDone);
            };
            let mut observation =
                scanned.observe(state, &Attribution::by_onlooker(state, &neighbours))?;
            let reaches_accepted_work = plan(state, &scanned, &mut observation)?;
            planned.clone_from(&observation.seen.changes);
            planned.retain(|change| change.source.is_written_by_the_engine());
            let command = Command::Undo { actor: actor.clone(), reaches_accepted_work };
            Ok(Observation::intent(Some(observation), command, observed))
        })?;
        // A driver that sees the undo on record may write its files before this call does.
        written.extend(match self.write_undo()? {
            Some(own_writes) => own_writes,
            None => planned,
        });
        let files = self.with_state(|state| state.ledger().describe(written))?;
        Ok(Undone { files, view: self.then_settle(self.view()?) })
    }

    /// Adds to `observation` the undo that a reply asks for.
    pub(crate) fn plan_undo_for_reply(
        &self,
        state: &RunState,
        scanned: &Scanned,
        observation: &mut Observation,
        paths: &[String],
    ) -> Result<()> {
        let selection = Selection::read(state, paths, "undo")?;
        Planner::new(&self.engine, state, scanned, observation)
            .undo(state.files_when_accepted(None)?, &selection)
    }

    /// Writes the changes of an undo that is on record, if they may not be written yet, and returns them.
    pub(crate) fn finish_undo(&self) -> Result<Vec<FileChange>> {
        Ok(self.write_undo()?.unwrap_or_default())
    }

    /// Like [`finish_undo`](Self::finish_undo), but `None` if nothing was left to write.
    fn write_undo(&self) -> Result<Option<Vec<FileChange>>> {
        let mut written = None;
        self.unconditional().commit(|loaded| {
            let state = &loaded.state;
            let changes = state.ledger().unwritten_changes();
            if changes.is_empty() || loaded.binding.is_away() {
                return Ok(Intent::AlreadyDone);
            }
            written = Some(self.write_changes(state, changes)?);
            Ok(Intent::apply(Command::FinishUndo, self.observe(state)))
        })?;
        Ok(written)
    }

    /// A file that someone has changed since the undo was recorded is left as it is.
    fn write_changes(&self, state: &RunState, changes: &[FileChange]) -> Result<Vec<FileChange>> {
        let Some(folder) = self.engine.work_folder_of(state)? else { return Ok(Vec::new()) };
        let wanted: Vec<_> = changes
            .iter()
            .filter_map(|change| Some((change.path.as_str(), change.after?)))
            .collect();
        let contents = Contents::of(&self.engine, state).find(&wanted);
        let mut changes: Vec<&FileChange> = changes.iter().collect();
        // A file may have to make way for a folder of its name, so removals come first.
        changes.sort_by_key(|change| change.after.is_some());
        let mut written = Vec::new();
        for change in changes {
            let content = change.after.and_then(|digest| contents.get(&digest));
            if change.after.is_some() && content.is_none() {
                continue;
            }
            let path = &change.path;
            let replaced = folder.replace(path, change.before, content);
            if replaced.map_err(|error| Error::io(format_args!("write `{path}`"), &error))? {
                written.push(change.clone());
            }
        }
        written.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(written)
    }
}
