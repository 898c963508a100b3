//! Reading a run's journal into its state, and adding to it.

use countersign_contract::{Refusal, RunId};
use countersign_machine::{Change, RunState};
use countersign_store::{Blob, Commit, Head, Record, StoreError};

use super::{Loaded, labels};
use crate::lookup::Binding;
use crate::{Engine, Error, Result};

/// Reads the change that a record holds.
pub(crate) fn read_change(run: &RunId, record: &Record) -> Result<Change> {
    serde_json::from_str(record.body()).map_err(|error| damaged(run, record.revision(), error))
}

pub(crate) fn damaged(run: &RunId, line: u64, detail: impl std::fmt::Display) -> Error {
    StoreError::corrupt(run.as_str(), format!("line {line} of its journal"), detail.to_string())
        .into()
}

/// The record of `change`, which follows `after` and has led to `state`.
pub(crate) fn seal(
    state: &RunState,
    fixed_labels: &[String],
    after: &Head,
    change: &Change,
) -> Result<Record> {
    Ok(Record::seal(after, &labels::current(state, fixed_labels), change)?)
}

impl Engine {
    /// Brings the state in `slot` up to the store's head. After an error the slot may be empty.
    pub(crate) fn catch_up<'a>(
        &self,
        id: &RunId,
        slot: &'a mut Option<Loaded>,
    ) -> Result<&'a mut Loaded> {
        let mut loaded = slot.take();
        let head = loaded.as_ref().map_or(Head::EMPTY, |loaded| loaded.head);
        let records = self.store().read(id.as_str(), &head)?;
        if head == Head::EMPTY {
            self.shared.seen_journals.check(id, &records)?;
        }
        if let Some(latest) = records.last() {
            self.shared.seen_journals.advanced(id, latest.head());
        }
        let latest_labels = records.last().map(Record::labels);
        for record in records {
            let change = read_change(id, &record)?;
            let unusable = |refusal: Refusal| damaged(id, record.revision(), refusal.message);
            match &mut loaded {
                None => {
                    let state = RunState::from_first(&change).map_err(unusable)?;
                    loaded = Some(Loaded::new(state, record.head(), Vec::new()));
                }
                Some(loaded) => {
                    // Whoever adds a record first writes the pages that earlier ones lack. So only
                    // the last record's pages can be missing, if its writer was killed.
                    loaded.entries_with_pages = loaded.state.history().len();
                    loaded.state.apply(&change).map_err(unusable)?;
                    loaded.head = record.head();
                }
            }
            if let Some(Loaded { itinerary, state, .. }) = &mut loaded
                && (record.revision() == 1 || itinerary.is_kept())
            {
                itinerary.add(state, &change, &record.labels());
            }
        }
        let loaded = slot.insert(loaded.ok_or_else(|| StoreError::not_found(id.as_str()))?);
        // Another process may have taken the run to another folder.
        if loaded.itinerary.is_kept() {
            if latest_labels.is_some() {
                self.bind_by_notes(loaded);
            }
        } else if let Some(labels) = latest_labels
            && (head == Head::EMPTY || !loaded.fixed_labels.iter().all(|it| labels.contains(it)))
        {
            self.bind_to_folder(loaded, &labels);
        }
        if loaded.state.id() != id {
            let detail = format!("it is the journal of `{}`, copied or renamed", loaded.state.id());
            return Err(damaged(id, 1, detail));
        }
        if !self.may_see(&loaded.state) {
            return Err(StoreError::not_found(id.as_str()).into());
        }
        Ok(loaded)
    }

    /// Whether the run exists for this engine's owner.
    pub(super) fn may_see(&self, state: &RunState) -> bool {
        self.owner.is_none() || self.owner.as_deref() == state.pins().owner.as_deref()
    }

    /// Adds `change`, which the loaded state already reflects, to the journal. When this returns, it is synced.
    pub(super) fn append(
        &self,
        loaded: &mut Loaded,
        change: &Change,
        blobs: Vec<Blob>,
    ) -> Result<()> {
        let id = loaded.state.id().as_str();
        let record = seal(&loaded.state, &loaded.fixed_labels, &loaded.head, change)?;
        let head = record.head();
        match self.store().append(id, Commit { record, blobs }) {
            Ok(()) => {}
            // After a failure of the disk or the network, only the journal can say whether it was stored.
            Err(StoreError::Io { .. }) if self.follows(id, &loaded.head, &head) => {}
            Err(conflict @ StoreError::Conflict { .. }) => {
                // A journal that has lost records conflicts too. This read then reports the damage.
                self.store().read(id, &loaded.head)?;
                return Err(conflict.into());
            }
            Err(error) => return Err(error.into()),
        }
        tracing::debug!(run = id, revision = head.revision, events = change.events.len(), "stored");
        self.shared.seen_journals.advanced(loaded.state.id(), head);
        loaded.head = head;
        if loaded.itinerary.is_kept() {
            loaded.itinerary.add(&loaded.state, change, &loaded.fixed_labels);
        } else {
            loaded.binding = Binding::Same;
        }
        Ok(())
    }

    /// Whether the stored record after `earlier` is the one with the head `later`.
    fn follows(&self, id: &str, earlier: &Head, later: &Head) -> bool {
        let records = self.store().read(id, earlier).unwrap_or_default();
        records.first().is_some_and(|record| record.head() == *later)
    }
}
