//! The work folder as it is now, with no run: reading it, copying it, and seeing what changes in it.

use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{Digest, ErrorCode, RunId};
use countersign_machine::{Config, InlineArtifacts};

use super::branch::patterns_of;
use super::{NO_RUN, starting_point_at};
use crate::files::{Patterns, changes_of_branch};
use crate::host::scratch::ScratchCopy;
use crate::host::work::{StartingFiles, WorkFolder};
use crate::judging::{Work, Workbench};
use crate::{Engine, Error, Result, StopSignal};

/// The files of a folder at one moment.
pub(crate) struct Snapshot {
    folder: Arc<dyn WorkFolder>,
    patterns: Patterns,
    files: StartingFiles,
}

impl Snapshot {
    pub fn of(engine: &Engine, path: &Utf8Path, config: &Config) -> Result<Self> {
        let folder = engine.open_work_folder(path)?;
        let patterns = patterns_of(config);
        let files = starting_point_at(&*folder, &patterns, None)?;
        Ok(Self { folder, patterns, files })
    }

    pub fn paths_changed_since(&self, config: &Config) -> Result<Vec<String>> {
        let seen = changes_of_branch(&*self.folder, &self.files, &self.patterns, config)?;
        Ok(seen.changes.into_iter().map(|change| change.path).collect())
    }
}

impl Engine {
    /// Reads the work folder as a run's start would, and says whether git decides what is work there.
    pub fn works_in_git(&self) -> Result<bool> {
        let config = self.config().unwrap_or_default();
        Ok(Snapshot::of(self, self.required_work_folder()?, &config)?.files.git.is_some())
    }

    pub(crate) fn copy_of_work_folder(
        &self,
        config: &Config,
        stop: &StopSignal,
    ) -> Result<Box<dyn ScratchCopy>> {
        let path = self.required_work_folder()?;
        let now = Snapshot::of(self, path, config)?;
        let (run, inline) = (NO_RUN.parse::<RunId>()?, InlineArtifacts::default());
        // With no changes, no earlier content is ever needed.
        let find_contents = &|_: &[(&str, Digest)]| Default::default();
        let work =
            Work { path, folder: &*now.folder, start: &now.files, changes: &[], find_contents };
        let bench = Workbench::new(self, &run, config, Some(work), &inline, stop);
        bench.copy_of_start().map_err(|error| Error::io("copy the work folder", &error))
    }

    pub(super) fn required_work_folder(&self) -> Result<&Utf8Path> {
        self.work_folder().ok_or_else(|| {
            let hint = "Give the engine a work folder.";
            Error::new(ErrorCode::InvalidInput, "there is no folder to check", hint)
        })
    }
}
