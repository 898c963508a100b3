//! Telling a worker of a run, so that it need not find it.

use std::sync::mpsc::Sender;

use super::dispatcher::Message;
use crate::{Result, Run};

/// Is told once how the work that followed a wake went.
pub(super) type Listener = Box<dyn FnOnce(Result<()>) + Send>;

/// Has a [`Worker`](super::Worker) take a run up at once. It never blocks, and does nothing once the
/// worker has returned.
#[derive(Debug, Clone)]
pub struct Waker(Sender<Message>);

impl Waker {
    pub(super) fn new(sender: Sender<Message>) -> Self {
        Self(sender)
    }

    /// Has `run` driven as soon as a job is free, until it ends or waits for someone else. Call this
    /// after you have started or moved a run.
    ///
    /// A run that was set aside gets another try. The back-off of a failing agent is not cut short.
    pub fn wake(&self, run: &Run) {
        _ = self.0.send(Message::Wake(run.clone(), None));
    }

    /// Like [`wake`](Self::wake), and calls `done` on the worker's thread when the run has ended, waits
    /// for someone else, or could not be driven. If the worker is stopped first, `done` is only dropped.
    pub fn wake_and_then(&self, run: &Run, done: impl FnOnce(Result<()>) + Send + 'static) {
        _ = self.0.send(Message::Wake(run.clone(), Some(Box::new(done))));
    }
}
