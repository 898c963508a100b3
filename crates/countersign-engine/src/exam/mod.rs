//! A run's exam: taking it in, keeping it in the store, running it, and giving it to the user at the end.

mod sitting;
mod supplied;

use std::collections::BTreeSet;

use countersign_contract::{Actor, ErrorCode};
use countersign_machine::{Exam, Reply, RunState};
use countersign_store::Blob;

pub(crate) use self::supplied::ExamAtStart;
use crate::checks::Setting;
use crate::files::{Attribution, Need, Neighbours};
use crate::host::scratch::ScratchCopy;
use crate::host::work::{CacheUse, Content};
use crate::{Error, Result, Run, StopSignal};

/// The exam.
impl Run {
    /// The files of the run's exam, by their paths in the project. Until the run has ended `complete`
    /// only a user may see them, since a continuation sits the same exam.
    pub fn exam(&self, actor: &Actor) -> Result<Vec<(String, Vec<u8>)>> {
        let (exam, is_complete) = self.with_state(|state| {
            let is_complete = state.ending().is_some_and(|ending| ending.is_complete());
            (state.ledger().exam().map(|exam| Exam::clone(exam)), is_complete)
        })?;
        let Some(exam) = exam.filter(|exam| !exam.files.is_empty()) else {
            let hint = "Start a run with an exam, or configure an examiner.";
            let message = format!("the run `{}` has no exam", self.id());
            return Err(Error::new(ErrorCode::NotFound, message, hint));
        };
        if !is_complete {
            let what = "see the exam before the run is complete";
            self.with_state(|state| state.require_user(actor, what, "Go on without it."))??;
            self.engine.refuse_user_inside_a_launch(actor)?;
        }
        self.files_of_exam(&exam)
    }

    /// Copies the exam of a run that has ended `complete` into the work folder, and returns its paths.
    /// It replaces no file. The new files make the run's evidence stale, until a recheck.
    pub fn copy_exam(&self, actor: &Actor) -> Result<Vec<String>> {
        self.bring_files_here()?;
        let (is_complete, folder) = self.with_loaded(|loaded| {
            let state = &loaded.state;
            let is_complete = state.ending().is_some_and(|ending| ending.is_complete());
            Ok((is_complete, self.engine.folder_with_files(loaded)?))
        })?;
        let files = self.exam(actor)?;
        let (true, Some(folder)) = (is_complete, folder) else {
            let message =
                "an exam can be copied into the project once its run has ended `complete`";
            return Err(Error::new(ErrorCode::OutOfTurn, message, "Read it instead."));
        };
        let mut contents = Vec::new();
        for (path, bytes) in files {
            let cannot_read = |error| Error::io(format_args!("read `{path}`"), &error);
            let content = Content::of_new_file(bytes);
            let there = folder.content(&path, usize::MAX).map_err(cannot_read)?;
            if there.is_some_and(|there| there != content) {
                return Err(in_the_way(&path));
            }
            contents.push((path, content));
        }
        for (path, content) in &contents {
            let written = folder.replace(path, None, Some(content));
            if !written.map_err(|error| Error::io(format_args!("write `{path}`"), &error))? {
                return Err(in_the_way(path));
            }
        }
        Ok(contents.into_iter().map(|(path, _)| path).collect())
    }

    fn files_of_exam(&self, exam: &Exam) -> Result<Vec<(String, Vec<u8>)>> {
        let mut files = Vec::new();
        for (path, blob) in &exam.files {
            let bytes = self.blob(*blob)?;
            files.push((path.clone(), bytes));
        }
        Ok(files)
    }

    /// A copy of the starting files, which is all of the project that a launched examiner sees.
    pub(crate) fn copy_for_examiner(&self, stop: &StopSignal) -> Result<Box<dyn ScratchCopy>> {
        let neighbours = Neighbours::of(self)?;
        let setting = self.with_loaded(|loaded| {
            let scanned = self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
            let state = &loaded.state;
            let seen = match &scanned {
                Some(it) => it.classify(state, &Attribution::by_onlooker(state, &neighbours))?,
                None => Default::default(),
            };
            Ok(Setting::of(&self.engine, state, scanned.as_ref(), &seen))
        })?;
        let copy = setting.at_workbench(stop, |bench| bench.copy_of_start());
        copy.map_err(|error| Error::io("copy the starting files for the examiner", &error))
    }
}

fn in_the_way(path: &str) -> Error {
    let message = format!("the project now has another file at `{path}`");
    Error::new(ErrorCode::InvalidInput, message, "Move that file away, and copy the exam again.")
}

/// For an exam that `reply` hands in: the paths to inspect, and the texts to store.
pub(crate) fn handed_in(state: &RunState, reply: &Reply) -> (BTreeSet<String>, Vec<Blob>) {
    let (mut paths, mut texts) = (BTreeSet::new(), Vec::new());
    let Reply::Exam { files, .. } = reply else { return (paths, texts) };
    for file in files {
        if let Ok(path) = state.artifact_path(&file.path) {
            paths.extend(Exam::way_to(&path).map(str::to_owned));
        }
        texts.push(Blob::new(file.text.clone().into_bytes()));
    }
    (paths, texts)
}
