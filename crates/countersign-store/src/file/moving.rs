//! A file store that takes over the runs of the folders where it was kept before.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::transfer::Overlap;
use super::{FileStore, StoreFolder};
use crate::{
    Commit, Created, Head, Listing, Location, Query, Record, Store, StoreError, check_run_id,
    key_digest,
};

/// This file is in the new folder from the start of a move until its end.
const UNFINISHED: &str = ".moving";

/// A [`FileStore`] together with the folders where it was kept before.
///
/// Reads find a run wherever it is. The first write moves every run to the new folder, which may be on
/// another file system. Other programs may go on using an earlier folder: what they store there is
/// found, and moved in its turn.
#[derive(Debug)]
pub struct MovingStore {
    store: FileStore,
    earlier: Vec<FileStore>,
    is_in_use: fn(&Record) -> bool,
    has_moved_all: AtomicBool,
}

impl MovingStore {
    /// The store that keeps its runs in `store`, and takes those of `earlier`. This writes nothing.
    pub fn new(store: FileStore, earlier: Vec<FileStore>) -> Self {
        Self { store, earlier, is_in_use: |_| false, has_moved_all: AtomicBool::new(false) }
    }

    /// Leaves a run where it is while its latest record says that another program is at work on it,
    /// since that program could not store its result after a move. A write to the run itself still moves it.
    #[must_use]
    pub fn leaving_runs_in_use(self, is_in_use: fn(&Record) -> bool) -> Self {
        Self { is_in_use, ..self }
    }

    fn earlier_folders(&self) -> impl Iterator<Item = &StoreFolder> {
        self.earlier.iter().map(|store| &*store.0)
    }

    /// Makes sure that neither `run` nor the run that `key` has started is in an earlier folder.
    fn prepare_to_write(&self, run: &str, key: Option<&str>) -> Result<(), StoreError> {
        check_run_id(run)?;
        if !self.has_moved_all.swap(true, Ordering::Relaxed) {
            // A run that cannot be moved must not hold up the others. It can still be read where it
            // is, and a write to it reports the cause.
            let _ = self.move_all();
        }
        for earlier in self.earlier_folders() {
            let failed = |source| {
                let (from, to) = (&earlier.path, &self.store.0.path);
                StoreError::io(format!("move run {run:?} from {from} to {to}"), source)
            };
            self.move_one(earlier, run).map_err(failed)?;
            if let Some(key) = key
                && let Some(started) = earlier.indexed_run(&key_digest(key)).map_err(failed)?
            {
                self.move_one(earlier, &started).map_err(failed)?;
            }
        }
        Ok(())
    }

    fn move_one(&self, earlier: &StoreFolder, run: &str) -> io::Result<()> {
        if !earlier.is_run(run)? {
            return Ok(());
        }
        let _lock = self.store.0.lock("move")?;
        self.store.0.take_run(earlier, run)
    }

    fn move_all(&self) -> io::Result<()> {
        let folder = &*self.store.0;
        let unfinished = folder.path.join(UNFINISHED);
        if !folder.exists(&unfinished)? && !self.has_runs_to_move()? {
            return Ok(());
        }
        let _lock = folder.lock("move")?;
        folder.touch(&unfinished)?;
        folder.disk.sync_folder(&folder.path)?;
        let mut is_finished = true;
        for earlier in self.earlier_folders() {
            for run in earlier.candidates(false)? {
                let records = earlier.read(&run, &Head::EMPTY).unwrap_or_default();
                if records.last().is_some_and(self.is_in_use)
                    || folder.take_run(earlier, &run).is_err()
                {
                    is_finished = false;
                }
            }
        }
        if is_finished { folder.delete(&unfinished) } else { Ok(()) }
    }

    /// A run that has moved leaves its pages behind, so only the names that are new need a closer check.
    fn has_runs_to_move(&self) -> io::Result<bool> {
        let moved = BTreeSet::from_iter(self.store.0.candidates(false)?);
        for earlier in self.earlier_folders() {
            for run in earlier.candidates(false)? {
                if !moved.contains(&run) && earlier.is_run(&run)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the run is to be read from `earlier`. After a crash in a move, both folders have it.
    fn is_latest_in(&self, earlier: &StoreFolder, run: &str) -> io::Result<bool> {
        if !earlier.is_run(run)? {
            return Ok(false);
        }
        Ok(matches!(self.store.0.overlap(earlier, run)?, Overlap::NotHere | Overlap::Behind))
    }

    fn read_where_it_is<T>(
        &self,
        run: &str,
        read: impl Fn(&FileStore) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        check_run_id(run)?;
        for earlier in &self.earlier {
            let is_there = || {
                let found = self.is_latest_in(&earlier.0, run);
                found.map_err(|source| earlier.0.explain(source.into(), "read", run))
            };
            if is_there()? {
                let found = read(earlier);
                // An error may only mean that the run has just moved.
                if found.is_ok() || is_there()? {
                    return found;
                }
            }
        }
        read(&self.store)
    }

    /// Whoever stores a live run in an earlier folder gives that a live index. So once the runs have
    /// moved, a folder without one holds only pages, and a list of live runs need not open each.
    fn may_hold_live_runs(&self, earlier: &StoreFolder) -> io::Result<bool> {
        let folder = &self.store.0;
        Ok(earlier.has_live_index()?
            || !folder.has_live_index()?
            || folder.exists(&folder.path.join(UNFINISHED))?)
    }

    fn list_all(&self, query: &Query) -> io::Result<Vec<Listing>> {
        let query = &Query { limit: None, ..query.clone() };
        // The earlier folders come first, so that a run which moves meanwhile is seen at least once.
        let mut unmoved = Vec::new();
        for earlier in self.earlier_folders() {
            if !query.wants_live() || self.may_hold_live_runs(earlier)? {
                for listing in earlier.list(query)? {
                    if self.is_latest_in(earlier, &listing.run).unwrap_or(true) {
                        unmoved.push(listing);
                    }
                }
            }
        }
        let mut by_id = BTreeMap::new();
        for listing in self.store.0.list(query)?.into_iter().chain(unmoved) {
            by_id.insert(listing.run.clone(), listing);
        }
        Ok(by_id.into_values().collect())
    }
}

impl Store for MovingStore {
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        self.prepare_to_write(run, key)?;
        self.store.create(run, key, first)
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        self.prepare_to_write(run, None)?;
        self.store.append(run, commit)
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        self.read_where_it_is(run, |store| store.read(run, after))
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        let failed =
            |source| StoreError::io(format!("list the runs in {}", self.location()), source);
        let mut listings = self.list_all(query).map_err(failed)?;
        listings.truncate(query.limit.unwrap_or(usize::MAX));
        Ok(listings)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        self.read_where_it_is(run, |store| store.blob(run, id))
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        self.prepare_to_write(run, None)?;
        self.store.remove(run)
    }

    fn location(&self) -> Location {
        self.store.location()
    }
}
