//! What a run's checks are run from, taken out of its state so that they need no lock.

use std::sync::Arc;

use countersign_machine::{Config, FileChange, FilesSeen, InlineArtifacts, Pins, RunState};

use crate::files::{Contents, Scanned};
use crate::host::work::{StartingFiles, WorkFolder};
use crate::judging::{Work, Workbench};
use crate::{Engine, StopSignal};

/// A run's configuration and its work, at one moment.
pub(crate) struct Setting {
    pub pins: Arc<Pins>,
    pub config: Arc<Config>,
    /// How the work differs from the starting point.
    pub changes: Vec<FileChange>,
    engine: Engine,
    inline: InlineArtifacts,
    contents: Contents,
    folder: Option<(Arc<dyn WorkFolder>, Arc<StartingFiles>)>,
}

impl Setting {
    /// `seen` is what `scanned` shows that the record lacks.
    pub fn of(
        engine: &Engine,
        state: &RunState,
        scanned: Option<&Scanned>,
        seen: &FilesSeen,
    ) -> Self {
        let pulled = seen.pulled.as_ref().and_then(|adoption| adoption.upstream.clone());
        Self {
            pins: state.pins().clone(),
            config: state.config().clone(),
            changes: state.ledger().changes_from_starting_point(seen),
            engine: engine.clone(),
            inline: state.ledger().inline_artifacts().clone(),
            contents: Contents::of(engine, state).with_commit(pulled),
            folder: scanned.map(|scanned| (scanned.folder.clone(), scanned.start.clone())),
        }
    }

    /// Gives `task` a workbench for this work.
    pub fn at_workbench<T>(&self, stop: &StopSignal, task: impl FnOnce(&Workbench<'_>) -> T) -> T {
        let find_contents = |wanted: &[(&str, _)]| self.contents.find(wanted);
        let work = match (&self.pins.work_folder, &self.folder) {
            (Some(path), Some((folder, start))) => Some(Work {
                path,
                folder: &**folder,
                start,
                changes: &self.changes,
                find_contents: &find_contents,
            }),
            _ => None,
        };
        task(&Workbench::new(&self.engine, &self.pins.run, &self.config, work, &self.inline, stop))
    }
}
