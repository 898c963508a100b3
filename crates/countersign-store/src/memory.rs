//! The store that lasts as long as the process.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{
    Commit, Created, Head, Listing, Location, Query, Record, Store, StoreError, check_blob_id,
    check_run_id,
};

/// A store in memory. Clones share their runs.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Runs>>);

#[derive(Default)]
struct Runs {
    by_id: BTreeMap<String, Run>,
    by_key: HashMap<String, String>,
    live: BTreeSet<String>,
}

#[derive(Default)]
struct Run {
    key: Option<String>,
    records: Vec<Record>,
    blobs: HashMap<String, Vec<u8>>,
}

impl Run {
    fn head(&self) -> Head {
        self.records.last().map_or(Head::EMPTY, Record::head)
    }

    fn push(&mut self, commit: Commit) {
        self.blobs.extend(commit.blobs.into_iter().map(|b| (b.id().to_owned(), b.into_bytes())));
        self.records.push(commit.record);
    }

    fn listing(&self, id: &str) -> Listing {
        let labels = self.records.last().map(Record::labels).unwrap_or_default();
        Listing { run: id.into(), revision: self.head().revision, labels }
    }
}

impl Runs {
    fn get(&mut self, run: &str) -> Result<&mut Run, StoreError> {
        // Only valid ids are ever stored, so the check can wait for a miss.
        self.by_id
            .get_mut(run)
            .ok_or_else(|| check_run_id(run).err().unwrap_or_else(|| StoreError::not_found(run)))
    }

    fn set_live(&mut self, run: &str, live: bool) {
        if live {
            self.live.insert(run.into());
        } else {
            self.live.remove(run);
        }
    }
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn runs(&self) -> MutexGuard<'_, Runs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        check_run_id(run)?;
        if first.record.previous() != Head::EMPTY {
            return Err(StoreError::conflict(run, 0));
        }
        let mut runs = self.runs();
        if let Some(existing) = key.and_then(|key| runs.by_key.get(key)) {
            return Ok(Created::KeyUsed(existing.clone()));
        }
        if runs.by_id.contains_key(run) {
            return Ok(Created::IdTaken);
        }
        if let Some(key) = key {
            runs.by_key.insert(key.into(), run.into());
        }
        runs.set_live(run, first.record.is_live());
        let mut new = Run { key: key.map(Into::into), ..Run::default() };
        new.push(first);
        runs.by_id.insert(run.into(), new);
        Ok(Created::New)
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        let mut runs = self.runs();
        let stored = runs.get(run)?;
        if commit.record.previous() != stored.head() {
            return Err(StoreError::conflict(run, stored.head().revision));
        }
        let was_live = stored.records.last().map(Record::is_live);
        let live = commit.record.is_live();
        stored.push(commit);
        if was_live != Some(live) {
            runs.set_live(run, live);
        }
        Ok(())
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        let mut runs = self.runs();
        let stored = runs.get(run)?;
        let later = usize::try_from(after.revision).ok().and_then(|n| stored.records.get(n..));
        match later {
            Some(later) if later.first().map_or(stored.head(), Record::previous) == *after => {
                Ok(later.to_vec())
            }
            _ => Err(StoreError::corrupt(
                run,
                format!("revision {}", after.revision),
                "the journal no longer holds the record that was read here before",
            )),
        }
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        let runs = self.runs();
        let prefix = query.prefix.as_deref().unwrap_or_default();
        let start = prefix.max(query.after.as_deref().unwrap_or_default());
        let range = (Bound::Included(start), Bound::Unbounded);
        let ids: &mut dyn Iterator<Item = &String> = if query.wants_live() {
            &mut runs.live.range::<str, _>(range)
        } else {
            &mut runs.by_id.range::<str, _>(range).map(|(id, _)| id)
        };
        let ids = ids.take_while(|id| id.starts_with(prefix)).filter(|id| query.admits_id(id));
        let listings = ids.filter_map(|id| Some(runs.by_id.get(id)?.listing(id)));
        let listings = listings.filter(|listing| query.admits_labels(listing));
        Ok(listings.take(query.limit.unwrap_or(usize::MAX)).collect())
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        check_blob_id(id)?;
        let bytes = self.runs().get(run)?.blobs.get(id).cloned();
        bytes.ok_or_else(|| StoreError::corrupt(run, format!("blob {id}"), "the blob is missing"))
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        check_run_id(run)?;
        let mut runs = self.runs();
        if let Some(key) = runs.by_id.remove(run).and_then(|removed| removed.key) {
            runs.by_key.remove(&key);
        }
        runs.live.remove(run);
        Ok(())
    }

    fn location(&self) -> Location {
        Location::Memory
    }
}
