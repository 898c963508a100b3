//! The live line on standard error, which is hidden unless that is a terminal.

use std::time::Duration;

use countersign::StopSignal;
use indicatif::{ProgressBar, ProgressStyle};

/// A live line in the form of indicatif's `template`.
pub fn new(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// Does `work`, while another thread calls `update` after each `pause`. It is called once more at the end.
pub fn updating_while<T>(pause: Duration, update: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    let done = StopSignal::new();
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.wait(pause) {
                update();
            }
        });
        let _ends_the_thread = StopOnDrop(&done);
        work()
    });
    update();
    result
}

/// Gives its signal when it is dropped, also on a panic.
struct StopOnDrop<'a>(&'a StopSignal);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}
