//! Polling that slows down as it gets costly.

use std::time::{Duration, Instant};

/// Says when to repeat a costly read, for a change that nothing announces.
#[derive(Default)]
pub struct Pace {
    due_at: Option<Instant>,
}

impl Pace {
    pub fn is_due(&self) -> bool {
        self.due_at.is_none_or(|due_at| due_at <= Instant::now())
    }

    /// Reads now. The next read is due late enough that reading takes a twentieth of the time at most.
    pub fn read<T>(&mut self, read: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = read();
        self.due_at = Some(Instant::now() + Duration::from_secs(2).max(started.elapsed() * 20));
        result
    }
}
