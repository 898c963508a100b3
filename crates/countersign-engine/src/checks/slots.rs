//! Bounds how many checks one engine runs at once.

use std::num::NonZero;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::stop::STOP_CHECK;
use crate::{StopSignal, lock};

pub(crate) struct Slots {
    /// `None` is the number of cores, which is not asked for until a check runs.
    most: Option<usize>,
    taken: Mutex<usize>,
    freed: Condvar,
}

/// The right to run one check, until this is dropped.
pub(super) struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(most: Option<usize>) -> Self {
        Self { most, taken: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits for a free slot. It gives `None` if `stop` is given first.
    pub(super) fn take(&self, stop: &StopSignal) -> Option<Slot<'_>> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let most = self.most.unwrap_or_else(cores).max(1);
        let mut taken = lock(&self.taken);
        while *taken >= most {
            if stop.is_stopped() {
                return None;
            }
            let woken = self.freed.wait_timeout(taken, STOP_CHECK);
            taken = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        *taken += 1;
        Some(Slot(self))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.taken) -= 1;
        self.0.freed.notify_one();
    }
}
