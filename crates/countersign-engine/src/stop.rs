use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use event_listener::{Event, Listener};

/// How soon work that waits for something else notices a stop signal.
pub(crate) const STOP_CHECK: Duration = Duration::from_millis(50);

/// Asks work that is under way to stop. Clones share one signal.
#[derive(Debug, Clone, Default)]
pub struct StopSignal(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    is_given: AtomicBool,
    given: Event,
}

impl StopSignal {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the signal. It cannot be taken back.
    pub fn stop(&self) {
        self.0.is_given.store(true, Ordering::SeqCst);
        self.0.given.notify(usize::MAX);
    }

    /// Whether the signal has been given.
    pub fn is_stopped(&self) -> bool {
        self.0.is_given.load(Ordering::SeqCst)
    }

    /// Sleeps for `time` or until the signal is given, and says whether it was.
    pub fn wait(&self, time: Duration) -> bool {
        if time.is_zero() {
            return self.is_stopped();
        }
        // Listening comes first, so that a signal which is given in between is not missed.
        let listener = self.0.given.listen();
        if !self.is_stopped() {
            listener.wait_timeout(time);
        }
        self.is_stopped()
    }

    /// Completes when the signal is given. It works on any async runtime.
    pub async fn stopped(&self) {
        let listener = self.0.given.listen();
        if !self.is_stopped() {
            listener.await;
        }
    }
}

/// Gives a signal when it is dropped, as on a panic or when a future is cancelled.
pub(crate) struct StopOnDrop(pub StopSignal);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}
