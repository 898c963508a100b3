//! The one way in which a run changes: catch up, decide, append, write the pages, announce.

mod journal;
pub(crate) mod labels;
mod open_run;
mod seen;

use std::sync::Arc;

use countersign_contract::{ErrorCode, Timestamp};
use countersign_machine::{Change, Command, Event, Observed, Pins, RunState};
use countersign_store::Blob;
use countersign_text::{Storage, View};

pub(crate) use self::journal::{damaged, read_change, seal};
use self::open_run::Slot;
pub(crate) use self::open_run::{Loaded, OpenRun, OpenRuns};
pub(crate) use self::seen::SeenJournals;
use crate::files::keep_commit;
use crate::pages::Pages;
use crate::{Error, Result, Run};

/// What a caller wants, now that it has seen the run's present state.
#[expect(clippy::large_enum_variant, reason = "the largest variant is the common one")]
pub(crate) enum Intent {
    /// Have the machine carry out a command.
    Apply {
        command: Command,
        observed: Observed,
        /// What the change will name by digest.
        blobs: Vec<Blob>,
    },
    /// Store nothing, since the run already is as the caller wants it.
    AlreadyDone,
    /// Store nothing yet. The caller must first read other runs, and may not while it holds this one's lock.
    StartOver,
}

impl Intent {
    pub fn apply(command: Command, observed: Observed) -> Self {
        Self::Apply { command, observed, blobs: Vec::new() }
    }
}

/// How one attempt at a change ended.
#[expect(clippy::large_enum_variant, reason = "the largest variant is the common one")]
pub(crate) enum Attempt {
    /// The call has had its effect. The view is marked as replayed if that took no new record.
    Done(View),
    /// Nothing was stored: the caller asked to start over, or another process appended first.
    StartOver,
}

/// What the machine made of an [`Intent`].
enum Decision {
    /// The state in memory now reflects this change, and the store must follow.
    Store(Change, Vec<Blob>),
    NoChange,
    StartOver,
}

impl Run {
    /// Makes one change. `prepare` is called again whenever another process appends first.
    pub(crate) fn commit(
        &self,
        mut prepare: impl FnMut(&mut Loaded) -> Result<Intent>,
    ) -> Result<View> {
        loop {
            if let Attempt::Done(view) = self.attempt(&mut prepare)? {
                return Ok(view);
            }
        }
    }

    /// Tries once to make the change that `prepare` asks for.
    pub(crate) fn attempt(
        &self,
        mut prepare: impl FnMut(&mut Loaded) -> Result<Intent>,
    ) -> Result<Attempt> {
        let mut slot = self.open.lock();

        // Catching up with a server costs a round trip, and the append fails anyway if the state in
        // hand is old. Any other answer, such as a refusal, counts only on a state that is current.
        if matches!(*self.open.storage, Storage::Remote)
            && let Some(loaded) = slot.as_mut()
            && self.engine.may_see(&loaded.state)
            && let Ok(Decision::Store(change, blobs)) = self.decide(loaded, &mut prepare)
        {
            return self.store(slot, &change, blobs);
        }

        let loaded = self.engine.catch_up(self.id(), &mut slot)?;
        match self.decide(loaded, &mut prepare) {
            Ok(Decision::Store(change, blobs)) => self.store(slot, &change, blobs),
            Ok(Decision::NoChange) => {
                Pages::of(self).write_missing(loaded);
                let mut view = self.view_of(&loaded.state);
                view.replayed = true;
                Ok(Attempt::Done(view))
            }
            Ok(Decision::StartOver) => Ok(Attempt::StartOver),
            Err(refusal) => Err(self.with_view_if_conflict(refusal, &loaded.state)),
        }
    }

    fn decide(
        &self,
        loaded: &mut Loaded,
        prepare: &mut impl FnMut(&mut Loaded) -> Result<Intent>,
    ) -> Result<Decision> {
        self.restore_after_clean(loaded)?;
        let (command, mut observed, blobs) = match prepare(loaded)? {
            Intent::Apply { command, observed, blobs } => (command, observed, blobs),
            Intent::AlreadyDone => return Ok(Decision::NoChange),
            Intent::StartOver => return Ok(Decision::StartOver),
        };
        if let Some(actor) = command.actor() {
            self.engine.refuse_user_inside_a_launch(actor)?;
        }
        self.check_revision(&loaded.state)?;
        observed.call = self.call_to_record();
        let pages = Pages::of(self);
        let missing_pages = pages.missing(loaded);
        let change = loaded.state.transact(command, &observed)?;
        // A refused call has returned by now, and has written nothing.
        pages.write(missing_pages, loaded);
        Ok(match change {
            Some(change) => Decision::Store(change, blobs),
            None => Decision::NoChange,
        })
    }

    fn store(&self, mut slot: Slot<'_>, change: &Change, blobs: Vec<Blob>) -> Result<Attempt> {
        let Some(loaded) = slot.as_mut() else { return Ok(Attempt::StartOver) };
        let pages = Pages::of(self);
        let new_pages = pages.missing(loaded);
        pages.make_folders_for(&new_pages);
        if let Err(error) = self.engine.append(loaded, change, blobs) {
            // The state in memory is now ahead of the store.
            *slot = None;
            return match error.code() {
                ErrorCode::RevisionConflict => Ok(Attempt::StartOver),
                _ => Err(error),
            };
        }
        self.forget_recorded_call(change);
        self.keep_pulled_commit(&loaded.state, change);
        pages.write(new_pages, loaded);
        let (view, config) = (self.view_of(&loaded.state), loaded.state.config().clone());
        // Listeners may call the run again.
        drop(slot);
        self.engine.announce(&view, change, &config);
        Ok(Attempt::Done(view))
    }

    /// Takes up a run that this process has just created with `change`.
    pub(crate) fn take_up_new(&self, mut loaded: Loaded, change: &Change) {
        let mut slot = self.open.lock();
        self.engine.shared.seen_journals.created(self.id(), loaded.head);
        Pages::of(self).write_missing(&mut loaded);
        let (view, config) = (self.view_of(&loaded.state), loaded.state.config().clone());
        *slot = Some(loaded);
        drop(slot);
        self.engine.announce(&view, change, &config);
    }

    /// Calls `read` with the run as the store has it now, under its lock.
    pub(crate) fn with_loaded<T>(&self, read: impl FnOnce(&mut Loaded) -> Result<T>) -> Result<T> {
        read(self.engine.catch_up(self.id(), &mut self.open.lock())?)
    }

    /// Like [`with_loaded`](Self::with_loaded), for a caller that needs only the state.
    pub(crate) fn with_state<T>(&self, read: impl FnOnce(&RunState) -> T) -> Result<T> {
        self.with_loaded(|loaded| Ok(read(&loaded.state)))
    }

    /// The run's pins and when it started, with no trip to the store if they are in memory.
    pub(crate) fn pins_and_start(&self) -> Result<(Arc<Pins>, Timestamp)> {
        match self.open.pins_and_start() {
            Some(known) => Ok(known),
            None => self.with_state(|state| (state.pins().clone(), state.started_at())),
        }
    }

    /// Keeps git from collecting a commit that `change` adopts files from, since their contents are not stored.
    fn keep_pulled_commit(&self, state: &RunState, change: &Change) {
        for event in &change.events {
            if let Event::Adopted(adoption) = event
                && let Some(commit) = &adoption.upstream
                && let Ok(Some(folder)) = self.engine.work_folder_of(state)
            {
                keep_commit(&*folder, self.id(), commit);
            }
        }
    }

    /// Refuses a move by a handle that expects another revision.
    pub(crate) fn check_revision(&self, state: &RunState) -> Result<()> {
        match self.expected {
            Some(expected) if expected != state.revision() => {
                let message =
                    format!("the run is at revision {}, not {expected}", state.revision());
                let hint = "Nothing was applied. Compare its current state with what you meant to do before you repeat any side effect.";
                let conflict = Error::new(ErrorCode::RevisionConflict, message, hint);
                Err(conflict.with_current(self.view_of(state)))
            }
            _ => Ok(()),
        }
    }

    /// A caller who was out of date needs to see the run as it is.
    fn with_view_if_conflict(&self, error: Error, state: &RunState) -> Error {
        match error.code() {
            ErrorCode::TicketConflict | ErrorCode::RevisionConflict => {
                error.with_current(self.view_of(state))
            }
            _ => error,
        }
    }
}
