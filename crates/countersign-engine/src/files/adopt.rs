//! Taking a user's changes into a run's starting point.

use std::collections::BTreeSet;

use countersign_contract::{Actor, ErrorCode, Problems};
use countersign_machine::{
    AdoptedFile, ChangeSource, Command, FileChange, FilesVersion, RunState, is_within,
};
use countersign_text::View;

use super::{Attribution, Need, Neighbours, Observation};
use crate::host::work::CacheUse;
use crate::{Error, Result, Run};

/// The files and folders that a caller has named.
pub(super) struct Selection(Vec<String>);

impl Selection {
    const EVERYTHING: &str = ".";

    pub fn everything() -> Self {
        Self(vec![Self::EVERYTHING.to_owned()])
    }

    /// Reads paths that are relative to the work folder, or absolute and in it. `.` is all of it.
    pub fn read(state: &RunState, written: &[String], place: &str) -> Result<Self> {
        let folder = state.pins().work_folder.as_deref().map_or("", |folder| folder.as_str());
        let (mut paths, mut problems) = (Vec::new(), Problems::new());
        for (index, path) in written.iter().enumerate() {
            if [Self::EVERYTHING, folder].contains(&path.trim().trim_end_matches('/')) {
                paths.push(Self::EVERYTHING.to_owned());
                continue;
            }
            match state.artifact_path(path) {
                Ok(path) => paths.push(path),
                Err(fault) => {
                    let hint =
                        "Name a file or folder inside the work folder, or `.` for all of it.";
                    problems.add(format!("{place}[{index}]"), format!("`{path}` {fault}"), hint);
                }
            }
        }
        problems.finish("the request")?;
        Ok(Self(paths))
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.iter().any(|selected| covers(selected, path))
    }
}

fn covers(selected: &str, path: &str) -> bool {
    selected == Selection::EVERYTHING || is_within(path, selected)
}

/// Adopting.
impl Run {
    /// Takes the changes to these files and folders into the starting point, as they are now. They are
    /// then no part of the work: nobody reviews them, answers for them or undoes them. Only a user
    /// may. It needs no new plan, and the delivery lists it.
    pub fn adopt(
        &self,
        user: &Actor,
        paths: impl IntoIterator<Item = impl Into<String>>,
        reason: Option<&str>,
    ) -> Result<View> {
        let written: Vec<String> = paths.into_iter().map(Into::into).collect();
        self.bring_files_here()?;
        let neighbours = Neighbours::of(self)?;
        let view = self.commit(|loaded| {
            let selection = Selection::read(&loaded.state, &written, "paths")?;
            let scanned = self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
            let state = &loaded.state;
            let Some(scanned) = scanned else {
                let message = "the run has no work folder, so there is no change to adopt";
                return Err(Error::new(
                    ErrorCode::OutOfTurn,
                    message,
                    "Amend its contract instead.",
                ));
            };
            let mut observation =
                scanned.observe(state, &Attribution::by_onlooker(state, &neighbours))?;
            let seen = &mut observation.seen;
            for change in &mut seen.changes {
                if selection.contains(&change.path) && change.source != ChangeSource::Upstream {
                    change.source = ChangeSource::User;
                }
            }
            let log = state.ledger().files();
            let mut changes =
                log.work_since(FilesVersion::default(), &seen.changes, seen.newly_adopted());
            changes.retain(|change| selection.contains(&change.path));
            check_each_has_a_change(
                state,
                &selection,
                &changes,
                &scanned.by_products(state, seen),
            )?;
            let adopted = |FileChange { path, before, after, .. }| AdoptedFile {
                path,
                old_start: before,
                new_start: after,
                now: after,
            };
            let files = changes.into_iter().map(adopted).collect();
            let command =
                Command::Adopt { actor: user.clone(), files, reason: reason.map(str::to_owned) };
            Ok(Observation::intent(Some(observation), command, self.observe(state)))
        })?;
        Ok(self.then_settle(view))
    }
}

/// Refuses a path that is probably mistyped. One that was adopted before makes the call a repeat,
/// and a by-product is no part of the work anyway.
fn check_each_has_a_change(
    state: &RunState,
    selection: &Selection,
    changes: &[FileChange],
    by_products: &[String],
) -> Result<()> {
    let adopted = state.ledger().files().adopted_after(FilesVersion::default());
    let known = (changes.iter().map(|change| &change.path))
        .chain(adopted.iter().map(|file| &file.path))
        .chain(by_products);
    for selected in &selection.0 {
        if !known.clone().any(|path| covers(selected, path)) {
            let message = format!("nothing has changed at `{selected}` since the run started");
            let hint = "Name a file or folder that the run's diff lists.";
            return Err(Error::new(ErrorCode::NotFound, message, hint));
        }
    }
    Ok(())
}
