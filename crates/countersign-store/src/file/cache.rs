//! A bounded map from run ids. Its lock is never held across I/O.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) struct Cache<T> {
    capacity: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// Counts the calls of `put`. Each entry keeps the count at which it was stored.
    clock: u64,
    entries: HashMap<String, (u64, T)>,
}

impl<T> Cache<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::new(State { clock: 0, entries: HashMap::new() }) }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, run: &str) -> Option<T>
    where
        T: Copy,
    {
        self.state().entries.get(run).map(|(_, value)| *value)
    }

    pub(super) fn take(&self, run: &str) -> Option<T> {
        self.state().entries.remove(run).map(|(_, value)| value)
    }

    /// Stores `value`, and drops the entry that was stored longest ago if there are too many.
    pub(super) fn put(&self, run: &str, value: T) {
        let mut state = self.state();
        state.clock += 1;
        let now = state.clock;
        let mut displaced = state.entries.insert(run.into(), (now, value));
        if state.entries.len() > self.capacity {
            let oldest = state.entries.iter().min_by_key(|(_, (stored, _))| *stored);
            let oldest = oldest.map(|(run, _)| run.clone());
            displaced = oldest.and_then(|run| state.entries.remove(&run));
        }
        // Dropping an entry may close files, so the lock is released first.
        drop(state);
        drop(displaced);
    }
}
