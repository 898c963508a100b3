//! Taking a run's baselines while its planner works.

use std::thread::JoinHandle;
use std::time::Duration;

use crate::stop::STOP_CHECK;
use crate::{Run, StopSignal};

/// How long the planner waits. A quick suite is done by then, and the planner is told what fails.
const HEAD_START: Duration = Duration::from_secs(3);

/// Baselines that are being taken on a thread of their own. Dropping this stops them.
pub(super) struct Overlap {
    thread: Option<JoinHandle<()>>,
    stop: StopSignal,
    done: StopSignal,
}

impl Overlap {
    /// Begins, and returns once the baselines are taken or have had their head start.
    pub fn begin(run: &Run) -> Self {
        let (stop, done) = (StopSignal::new(), StopSignal::new());
        let task = {
            let (run, stop, done) = (run.clone(), stop.clone(), done.clone());
            move || {
                // The run takes what is missing before its first step, and reports any failure then.
                if let Err(error) = run.take_baselines(&stop) {
                    tracing::debug!(run = %run.id(), %error, "the baselines are left for later");
                }
                done.stop();
            }
        };
        let thread = std::thread::Builder::new().name("countersign-baseline".to_owned());
        let overlap = Self { thread: thread.spawn(task).ok(), stop, done };
        overlap.wait(run, HEAD_START);
        overlap
    }

    /// Waits for the baselines, so that the files which their checks wrote are not taken for the planner's.
    pub fn finish(mut self, run: &Run) {
        self.wait(run, Duration::MAX);
        self.stop.stop();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }

    fn wait(&self, run: &Run, longest: Duration) {
        let started = std::time::Instant::now();
        let is_running = || self.thread.as_ref().is_some_and(|thread| !thread.is_finished());
        while is_running() && !run.stop.is_stopped() && started.elapsed() < longest {
            if self.done.wait(STOP_CHECK) {
                break;
            }
        }
    }
}

impl Drop for Overlap {
    fn drop(&mut self) {
        self.stop.stop();
    }
}
