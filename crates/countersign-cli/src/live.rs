//! A driven run's progress on standard error: plain lines, with a live one below them in a terminal.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use countersign::agents::{LiveCall, Usage};
use countersign::{Agents, DriveEvent, Period, Result, Revision, Role, Run, Stop, View};
use indicatif::ProgressBar;

use crate::next_action::with_command;
use crate::output::{line, note};
use crate::present::{happened, is_news};
use crate::spinner;

/// With no terminal, the least time between two lines about one call or gate, so that a log stays short.
const LOG_PAUSE: Duration = Duration::from_secs(10);

/// With no terminal, says when a line is due to show that the work goes on.
pub struct Silence {
    since: Instant,
}

impl Silence {
    /// A silence that begins now.
    pub fn begin() -> Self {
        Self { since: Instant::now() }
    }

    /// Whether it has lasted long enough by `now`, in which case it begins again.
    pub fn is_over(&mut self, now: Instant) -> bool {
        let is_over = now.duration_since(self.since) >= LOG_PAUSE;
        if is_over {
            self.since = now;
        }
        is_over
    }
}

/// Follows a run's journal, so it also shows what other processes do.
pub struct Live {
    run: Run,
    state: Mutex<State>,
}

struct State {
    /// The log is shown up to here.
    shown: Revision,
    /// What the live line is timing: a directive, in a few words.
    task: String,
    silence: Silence,
    /// What the agent that this process has launched is doing.
    call: Option<LiveCall>,
    call_started: Instant,
    call_logged: Option<Instant>,
    has_warned_of_cost: bool,
}

impl Live {
    /// Follows `run` from after `revision`.
    pub fn after(run: &Run, revision: Revision) -> Self {
        let state = State {
            shown: revision,
            task: String::new(),
            silence: Silence::begin(),
            call: None,
            call_started: Instant::now(),
            call_logged: None,
            has_warned_of_cost: false,
        };
        Self { run: run.clone(), state: Mutex::new(state) }
    }

    /// Drives the run while showing what happens.
    pub fn drive(&self, agents: Agents<'_>) -> Result<Stop> {
        let bar = spinner::new("{spinner} {elapsed:>3}{prefix} {wide_msg}");
        let update = || {
            self.catch_up(&bar);
            bar.tick();
        };
        let stop = spinner::updating_while(Duration::from_millis(120), update, || {
            self.run.drive(agents.on_event(|event| {
                self.catch_up(&bar);
                if let Some(text) = self.follow(&event, !bar.is_hidden()) {
                    bar.suspend(|| note(text));
                }
            }))
        });
        bar.finish_and_clear();
        stop
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in what the driver does, and gives the line to print for it, unless the live line shows it.
    fn follow(&self, event: &DriveEvent, has_live_line: bool) -> Option<String> {
        let mut state = self.state();
        state.call = None;
        match event {
            DriveEvent::Calling { .. } => {
                state.call_started = Instant::now();
                state.call_logged = None;
                if has_live_line { None } else { describe(event) }
            }
            DriveEvent::Working(call) => {
                state.call = Some(call.clone());
                let is_due = state.call_logged.is_none_or(|at| at.elapsed() >= LOG_PAUSE);
                if has_live_line || !is_due || call.doing.is_empty() {
                    return None;
                }
                state.call_logged = Some(Instant::now());
                let time = Period::seconds(state.call_started.elapsed().as_secs());
                let spent = spent_so_far(&self.run.view().ok()?, Some(call));
                Some(format!("  [{time}{spent}] {}: {}", call.agent, line(&call.doing, 200)))
            }
            DriveEvent::Answered { agent, usage, .. }
                if usage.cost.is_none() && !state.has_warned_of_cost =>
            {
                self.run.config().ok()?.spend.max_cost?;
                state.has_warned_of_cost = true;
                Some(reports_no_cost(*agent))
            }
            _ => describe(event),
        }
    }

    /// Prints what has happened since the last call, and updates the live line.
    fn catch_up(&self, bar: &ProgressBar) {
        let mut state = self.state();
        // The driver reports a store that cannot be read.
        let (Ok(log), Ok(view)) = (self.run.log_after(state.shown), self.run.view()) else {
            return;
        };
        if let Some(last) = log.last() {
            state.shown = last.revision;
        }
        for entry in log.iter().filter(|entry| is_news(entry)) {
            bar.suspend(|| note(format_args!("  {}", happened(entry))));
        }
        let task = task(&view);
        if task != state.task {
            bar.reset_elapsed();
            state.task = task;
            state.silence = Silence::begin();
        }
        let is_at_a_gate = view.directive.as_ref().is_some_and(|open| open.role == Role::Engine);
        if bar.is_hidden() && is_at_a_gate && state.silence.is_over(Instant::now()) {
            let time = Period::seconds(bar.elapsed().as_secs());
            note(format_args!("  [{time}{}] {}", spent_so_far(&view, None), state.task));
        }
        // The reply is stored before the driver says that the call is over.
        let ticket = view.directive.as_ref().map(|directive| directive.ticket);
        state.call.take_if(|call| Some(call.ticket) != ticket);
        bar.set_prefix(spent_so_far(&view, state.call.as_ref()));
        bar.set_message(match &state.call {
            Some(call) if !call.doing.is_empty() => {
                format!("{} · {}", line(&state.task, 48), line(&call.doing, 200))
            }
            _ => state.task.clone(),
        });
    }
}

/// What the agents report of the whole run, to follow the time: the cost, or else the tokens.
fn spent_so_far(view: &View, call: Option<&LiveCall>) -> String {
    let mut usage = view.spent().reported();
    if let Some(call) = call {
        usage += call.usage;
    }
    cost_or_tokens(&usage)
}

/// What agents report, to follow a time.
pub fn cost_or_tokens(usage: &Usage) -> String {
    let tokens = usage.input_tokens.unwrap_or(0).saturating_add(usage.output_tokens.unwrap_or(0));
    match usage.cost {
        Some(cost) => format!(" · {cost}"),
        None if tokens > 0 => format!(" · {}k tokens", tokens.div_ceil(1000)),
        None => String::new(),
    }
}

/// The warning for an agent whose calls a cap on cost cannot count.
pub fn reports_no_cost(agent: Role) -> String {
    format!(
        "! the {agent} reports no cost, so `max_cost` does not count its calls. `max_calls` and `max_time` do."
    )
}

/// Who has the next move, and what it is.
fn task(view: &View) -> String {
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
        DriveEvent::WaitingForFolder { folder } => {
            format!(
                "! waiting: another driver has agents at work in {}",
                line(folder.as_str(), 400)
            )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_due_after_every_ten_seconds_of_silence() {
        let mut silence = Silence::begin();
        let start = silence.since;
        let mut due: Vec<u64> = (0..35).collect();
        due.retain(|seconds| silence.is_over(start + Duration::from_secs(*seconds)));
        assert_eq!(due, [10, 20, 30]);
    }
}
