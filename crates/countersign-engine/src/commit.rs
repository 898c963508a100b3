//! The one way in which a run changes: catch up, observe, decide, append, project.

use std::sync::{Arc, Mutex, MutexGuard};

use countersign_contract::{ErrorCode, RunId};
use countersign_machine::{Change, Command, Event, Observed, RunState};
use countersign_store::{Blob, Commit, Head, Record, StoreError};
use countersign_text::{FileReader, Storage, View};

use crate::look::KnownFiles;
use crate::{Error, Result, Run, labels};

/// A run that this process has in memory.
pub(crate) struct OpenRun {
    pub id: RunId,
    pub storage: Arc<Storage>,
    /// Empty until it is first read, and whenever it may be ahead of the store.
    loaded: Mutex<Option<Loaded>>,
}

pub(crate) struct Loaded {
    pub state: RunState,
    pub files: Option<KnownFiles>,
    pub head: Head,
    labels: Vec<String>,
    /// The history before this entry is known to have its pages. Another process may have died
    /// between its last append and its pages.
    pub projected: usize,
}

/// A command with what it needs.
pub(crate) struct Prepared {
    pub command: Command,
    pub observed: Observed,
    pub blobs: Vec<Blob>,
}

impl Prepared {
    pub fn new(command: Command, observed: Observed) -> Option<Self> {
        Some(Self { command, observed, blobs: Vec::new() })
    }
}

impl OpenRun {
    pub fn new(id: RunId, storage: Storage) -> Self {
        Self { id, storage: Arc::new(storage), loaded: Mutex::new(None) }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Loaded>> {
        self.loaded.lock().unwrap_or_else(|poisoned| {
            // A panic may have struck halfway through a change, so the state is read again.
            let mut slot = poisoned.into_inner();
            *slot = None;
            self.loaded.clear_poison();
            slot
        })
    }

    /// The limits as last read, which spares a trip to the store before a reply is parsed.
    pub fn limits(&self) -> Option<countersign_contract::Limits> {
        self.lock().as_ref().map(|loaded| loaded.state.config().limits)
    }

    pub fn forget(&self) {
        *self.lock() = None;
    }
}

impl Loaded {
    pub fn new(state: RunState, head: Head) -> Self {
        Self { labels: labels::fixed(&state), state, files: None, head, projected: 0 }
    }
}

/// Reads the change that a record holds.
pub(crate) fn read_change(run: &RunId, record: &Record) -> Result<Change> {
    serde_json::from_str(record.body()).map_err(|error| damaged(run, record.revision(), error))
}

pub(crate) fn damaged(run: &RunId, line: u64, detail: impl std::fmt::Display) -> Error {
    StoreError::corrupt(run.as_str(), format!("line {line} of its journal"), detail.to_string())
        .into()
}

pub(crate) fn seal(
    state: &RunState,
    fixed_labels: &[String],
    after: &Head,
    change: &Change,
) -> Result<Record> {
    Ok(Record::seal(after, &labels::current(state, fixed_labels), change)?)
}

impl Run {
    /// Brings the state in `slot` up to the store's head.
    pub(crate) fn catch_up<'a>(&self, slot: &'a mut Option<Loaded>) -> Result<&'a mut Loaded> {
        let id = self.id();
        let mut loaded = slot.take();
        for record in self
            .engine
            .parts()
            .store
            .read(id.as_str(), loaded.as_ref().map_or(&Head::EMPTY, |loaded| &loaded.head))?
        {
            let change = read_change(id, &record)?;
            let unusable = |refusal: countersign_contract::Refusal| {
                damaged(id, record.revision(), refusal.message)
            };
            match &mut loaded {
                None => {
                    loaded = Some(Loaded::new(
                        RunState::from_first(&change).map_err(unusable)?,
                        record.head(),
                    ))
                }
                Some(loaded) => {
                    (loaded.projected, loaded.head) = (loaded.state.history().len(), record.head());
                    loaded.state.apply(&change).map_err(unusable)?;
                }
            }
        }
        let loaded = slot.insert(loaded.ok_or_else(|| StoreError::not_found(id.as_str()))?);
        if loaded.state.id() != id {
            return Err(damaged(
                id,
                1,
                format!("it is the journal of `{}`, copied or renamed", loaded.state.id()),
            ));
        }
        if !self.may_see(loaded) {
            return Err(StoreError::not_found(id.as_str()).into());
        }
        Ok(loaded)
    }

    fn may_see(&self, loaded: &Loaded) -> bool {
        let owner = self.engine.owner.as_deref();
        owner.is_none() || owner == loaded.state.pins().owner.as_deref()
    }

    /// Reads the run as the store has it now.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&mut Loaded) -> Result<T>) -> Result<T> {
        read(self.catch_up(&mut self.open.lock())?)
    }

    pub(crate) fn peek<T>(&self, peek: impl FnOnce(&RunState) -> T) -> Result<T> {
        self.read(|loaded| Ok(peek(&loaded.state)))
    }

    pub(crate) fn view_of(&self, state: &RunState) -> View {
        let reader = state.pins().work_folder.is_some().then(|| {
            let (host, pins) = (self.engine.parts().reading_host.clone(), state.pins().clone());
            let read = move |path: &str, most: usize| {
                host.work_folder(pins.work_folder.as_ref()?).ok()?.read(path, most).ok()?
            };
            Arc::new(read) as FileReader
        });
        View::new(state.situation(), &self.open.storage, reader)
    }

    /// Takes up a run that this process has just created.
    pub(crate) fn adopt(&self, mut loaded: Loaded, change: &Change) {
        let mut slot = self.open.lock();
        self.write_pages(self.unprojected_pages(&loaded), loaded.head);
        loaded.projected = loaded.state.history().len();
        let view = self.view_of(&loaded.state);
        let config = loaded.state.config().clone();
        *slot = Some(loaded);
        drop(slot);
        self.announce(&view, change, &config);
    }

    /// Makes one change. `prepare` is called again if another process wins the race to append, and
    /// returns `None` for a call that is known to be a repeat. The view says whether it was one.
    ///
    /// A read from a server costs a round trip, so there the first try builds on the state in hand.
    /// Its append succeeds only if that state was current, and any other answer waits for a read.
    pub(crate) fn change(
        &self,
        mut prepare: impl FnMut(&mut Loaded) -> Result<Option<Prepared>>,
    ) -> Result<View> {
        let mut may_presume = matches!(*self.open.storage, Storage::Remote);
        loop {
            let mut slot = self.open.lock();
            let (mut loaded, presumed) = match &mut *slot {
                Some(loaded) if may_presume && self.may_see(loaded) => {
                    let head = loaded.head;
                    (loaded, Some(head))
                }
                slot => (self.catch_up(slot)?, None),
            };
            may_presume = false;
            let unprojected = self.unprojected_pages(loaded);
            let decided = self.decide(loaded, &mut prepare);
            if presumed.is_some() && !matches!(decided, Ok(Some(_))) {
                loaded = self.catch_up(&mut slot)?;
                if presumed != Some(loaded.head) {
                    continue;
                }
            }
            let change = match decided {
                Ok(change) => change,
                Err(error)
                    if matches!(
                        error.code(),
                        ErrorCode::TicketConflict | ErrorCode::RevisionConflict
                    ) =>
                {
                    return Err(error.with_current(self.view_of(&loaded.state)));
                }
                Err(error) => return Err(error),
            };
            self.write_pages(unprojected, loaded.head);
            let Some((change, blobs, first_new_entry)) = change else {
                loaded.projected = loaded.state.history().len();
                let mut view = self.view_of(&loaded.state);
                view.replayed = true;
                return Ok(view);
            };
            loaded.projected = first_new_entry;
            let due = self.unprojected_pages(loaded);
            self.expect_pages(due.as_ref());
            match self.append(loaded, &change, blobs) {
                Ok(()) => self.write_pages(due, loaded.head),
                Err(error) => {
                    *slot = None;
                    if error.code() != ErrorCode::RevisionConflict {
                        return Err(error);
                    }
                    // A journal that has lost records conflicts too, and only this read tells.
                    if let Some(head) = presumed {
                        self.engine.parts().store.read(self.id().as_str(), &head)?;
                    }
                    continue;
                }
            }
            loaded.projected = loaded.state.history().len();
            let (view, config) = (self.view_of(&loaded.state), loaded.state.config().clone());
            drop(slot);
            self.announce(&view, &change, &config);
            return Ok(view);
        }
    }

    fn decide(
        &self,
        loaded: &mut Loaded,
        prepare: &mut impl FnMut(&mut Loaded) -> Result<Option<Prepared>>,
    ) -> Result<Option<(Change, Vec<Blob>, usize)>> {
        let Some(Prepared { command, observed, blobs }) = prepare(loaded)? else { return Ok(None) };
        self.check_revision(&loaded.state)?;
        let first_new_entry = loaded.state.history().len();
        Ok(loaded
            .state
            .transact(command, &observed)?
            .map(|change| (change, blobs, first_new_entry)))
    }

    pub(crate) fn check_revision(&self, state: &RunState) -> Result<()> {
        match self.expected {
            Some(expected) if expected != state.revision() => Err(Error::new(
                ErrorCode::RevisionConflict,
                format!("the run is at revision {}, not {expected}", state.revision()),
                "Nothing was applied. Compare its current state with what you meant to do before you repeat any side effect.",
            )),
            _ => Ok(()),
        }
    }

    fn append(&self, loaded: &mut Loaded, change: &Change, blobs: Vec<Blob>) -> Result<()> {
        let (store, id) = (&self.engine.parts().store, self.id().as_str());
        let record = seal(&loaded.state, &loaded.labels, &loaded.head, change)?;
        let head = record.head();
        match store.append(id, Commit { record, blobs }) {
            // The outcome is unknown, so the journal decides.
            Err(StoreError::Io { .. })
                if store
                    .read(id, &loaded.head)
                    .is_ok_and(|news| news.first().is_some_and(|first| first.head() == head)) => {}
            other => other?,
        }
        tracing::debug!(run = id, revision = head.revision, events = change.events.len(), "stored");
        loaded.head = head;
        Ok(())
    }

    fn announce(&self, view: &View, change: &Change, config: &countersign_machine::Config) {
        self.engine.shared.subscribers.tell(view);
        for event in &change.events {
            if let Event::Notice(name) = event {
                self.engine.notify(name, None, view, config);
            }
        }
    }
}
