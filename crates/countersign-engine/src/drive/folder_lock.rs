//! Keeping two drivers from having agents at work in one folder.
//!
//! A driver locks the folder before its first call, and keeps it until it stops, so that no other
//! agent edits the files between a hand-in and its review.
//!
//! An agent that is code may drive a child run itself, and would then wait for its own driver. So
//! during such a call the folder is *on offer* to the run's descendants, and one at a time *borrows* it.

use camino::Utf8Path;
use countersign_contract::RunId;

use super::DriveEvent;
use crate::host::ProcessLock;
use crate::{Result, Run};

#[derive(Default)]
pub(super) struct FolderLock {
    /// The folder's own lock, or the one for borrowing it from an ancestor.
    held: Option<ProcessLock>,
    offer: Option<ProcessLock>,
    has_said_that_it_waits: bool,
}

fn offered_by(run: &RunId, folder: &Utf8Path) -> String {
    format!("{folder} offered by {run}")
}

fn borrowed_from(run: &RunId, folder: &Utf8Path) -> String {
    format!("{folder} borrowed from {run}")
}

impl FolderLock {
    /// Says whether an agent of `run` may be called now. If not, it says so among the `events`, once.
    pub fn take(
        &mut self,
        run: &Run,
        agent_is_code: bool,
        events: &mut Vec<DriveEvent>,
    ) -> Result<bool> {
        let Some(folder) = run.pins_and_start()?.0.work_folder.clone() else { return Ok(true) };
        let is_taken = self.try_take(run, &folder, agent_is_code)?;
        if !is_taken && !self.has_said_that_it_waits {
            events.push(DriveEvent::WaitingForFolder { folder });
        }
        self.has_said_that_it_waits = !is_taken;
        Ok(is_taken)
    }

    fn try_take(&mut self, run: &Run, folder: &Utf8Path, agent_is_code: bool) -> Result<bool> {
        let processes = &run.engine.host().processes;
        self.offer = None;
        if self.held.is_none() {
            self.held = processes.try_lock_folder(folder);
        }
        if self.held.is_none() {
            self.held = borrow(run, folder)?;
        }
        if self.held.is_none() || processes.is_locked(&borrowed_from(run.id(), folder)) {
            return Ok(false);
        }
        if agent_is_code {
            self.offer = processes.try_lock(&offered_by(run.id(), folder));
            return Ok(self.offer.is_some());
        }
        Ok(true)
    }
}

/// Borrows the folder from the nearest ancestor that has it on offer.
fn borrow(run: &Run, folder: &Utf8Path) -> Result<Option<ProcessLock>> {
    let processes = &run.engine.host().processes;
    let mut parent = run.pins_and_start()?.0.parent.clone();
    while let Some(ancestor) = parent {
        if processes.is_locked(&offered_by(&ancestor.run, folder)) {
            return Ok(processes.try_lock(&borrowed_from(&ancestor.run, folder)));
        }
        // An ancestor that cannot be read is not being driven.
        let Ok((pins, _)) = run.engine.handle(&ancestor.run).pins_and_start() else { break };
        parent = pins.parent.clone();
    }
    Ok(None)
}
