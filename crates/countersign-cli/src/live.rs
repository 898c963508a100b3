//! A driven run's progress on standard error: plain lines, with a live one below them in a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use countersign::{Agents, DriveEvent, Period, Result, Revision, Run, Stop, StopSignal, View};
use indicatif::{ProgressBar, ProgressStyle};

use crate::next_action::with_command;
use crate::output::{line, note};
use crate::present::{happened, is_news};

/// Follows a run's journal, so it also shows what other processes do.
pub struct Live {
    run: Run,
    shown: Mutex<Revision>,
}

impl Live {
    /// Follows `run` from after `revision`.
    pub fn after(run: &Run, revision: Revision) -> Self {
        Self { run: run.clone(), shown: Mutex::new(revision) }
    }

    /// Drives the run while showing what happens.
    pub fn drive(&self, agents: Agents<'_>) -> Result<Stop> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let bar = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let done = StopSignal::new();
        let stop = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.wait(Duration::from_millis(120)) {
                    self.catch_up(&bar);
                    bar.tick();
                }
            });
            let _ends_the_thread = StopOnDrop(&done);
            self.run.drive(agents.on_event(|event| {
                self.catch_up(&bar);
                // In a terminal the live line says who is being called.
                let is_in_live_line =
                    !bar.is_hidden() && matches!(event, DriveEvent::Calling { .. });
                if !is_in_live_line && let Some(text) = describe(&event) {
                    bar.suspend(|| note(text));
                }
            }))
        });
        self.catch_up(&bar);
        bar.finish_and_clear();
        stop
    }

    /// Prints what has happened since the last call, and updates the live line.
    fn catch_up(&self, bar: &ProgressBar) {
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        // The driver reports a store that cannot be read.
        let (Ok(log), Ok(view)) = (self.run.log_after(*shown), self.run.view()) else { return };
        if let Some(last) = log.last() {
            *shown = last.revision;
        }
        for entry in log.iter().filter(|entry| is_news(entry)) {
            bar.suspend(|| note(format_args!("  {}", happened(entry))));
        }
        let doing = doing(&view);
        if doing != bar.message() {
            bar.reset_elapsed();
            bar.set_message(doing);
        }
    }
}

struct StopOnDrop<'a>(&'a StopSignal);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// The text of the live line.
fn doing(view: &View) -> String {
    let Some(directive) = &view.directive else { return String::new() };
    let mut text = format!("{}: {}", directive.role, directive.summary());
    let counts = view.progress();
    if counts.steps > 0 {
        text.push_str(&format!(" ({}/{} accepted)", counts.accepted, counts.steps));
    }
    line(&text, 200)
}

/// What the driver is doing, in a line.
pub fn describe(event: &DriveEvent) -> Option<String> {
    Some(match event {
        DriveEvent::Calling { agent, directive } => {
            format!("> {}: calling the {agent}", directive.summary())
        }
        DriveEvent::Refused { agent, error } => {
            let why = line(&with_command(error).to_string(), 400);
            format!("! the {agent}'s reply was refused: {why}")
        }
        DriveEvent::Retrying { agent, error, after } => format!(
            "! the {agent} gave no answer, and is called again in {}: {}",
            Period::seconds(after.as_secs_f64().ceil() as u64),
            line(&error.to_string(), 700)
        ),
        _ => return None,
    })
}
