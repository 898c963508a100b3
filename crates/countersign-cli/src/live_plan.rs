//! A parallel plan's progress on standard error: a live line for each item in a terminal, and
//! otherwise a plain line whenever an item moves on, or none has for a while.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use countersign::agents::{LiveCall, Usage};
use countersign::parallel::{ItemProgress, ItemStage, PlanDriver};
use countersign::worker::WorkerEvent;
use countersign::{DriveEvent, Period, Result, Revision, Run, RunId, StepId, Stop, View};
use indicatif::ProgressBar;

use crate::live::{Silence, cost_or_tokens, describe, reports_no_cost};
use crate::output::{count, line, note};
use crate::present::{happened, is_news};
use crate::spinner;

/// Follows the journals of a run and its children, so it also shows what other processes do.
pub struct LivePlan {
    run: Run,
    state: Mutex<State>,
}

struct State {
    /// The parent's log is shown up to here.
    shown: Revision,
    /// The stage that was last shown for each item.
    stages: HashMap<StepId, ItemStage>,
    item_of_run: HashMap<RunId, StepId>,
    /// What the agents that this process has launched are doing.
    calls: HashMap<RunId, LiveCall>,
    silence: Silence,
    has_warned_of_cost: bool,
}

impl LivePlan {
    /// Follows `run` from after `revision`.
    pub fn after(run: &Run, revision: Revision) -> Self {
        let state = State {
            shown: revision,
            stages: HashMap::new(),
            item_of_run: HashMap::new(),
            calls: HashMap::new(),
            silence: Silence::begin(),
            has_warned_of_cost: false,
        };
        Self { run: run.clone(), state: Mutex::new(state) }
    }

    /// Drives the plan while showing what happens.
    pub fn drive<'a>(&'a self, driver: PlanDriver<'a>) -> Result<Stop> {
        let board = spinner::new("{msg}");
        let update = || self.catch_up(&board);
        let stop = spinner::updating_while(Duration::from_millis(200), update, || {
            let board = board.clone();
            driver.on_event(move |event| self.follow(event, &board)).drive()
        });
        board.finish_and_clear();
        stop
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn follow(&self, event: WorkerEvent, board: &ProgressBar) {
        let (run, text) = match event {
            WorkerEvent::Driving { run, event } => {
                if matches!(event, DriveEvent::Calling { .. }) {
                    // A quick call could otherwise come and go between two readings.
                    self.catch_up(board);
                }
                let text = self.follow_driver(&run, event, !board.is_hidden());
                (run, text)
            }
            WorkerEvent::SetAside { run, error } | WorkerEvent::Failed { run, error } => {
                (run, Some(format!("! cannot go on: {}", line(error.message(), 400))))
            }
            _ => return,
        };
        let Some(text) = text else { return };
        self.catch_up(board);
        match self.state().item_of_run.get(&run) {
            Some(item) => board.suspend(|| note(format_args!("  {item} {text}"))),
            None => board.suspend(|| note(text)),
        }
    }

    /// Takes in what the driver of `run` does, and gives the line to print for it, unless another shows it.
    fn follow_driver(
        &self,
        run: &RunId,
        event: DriveEvent,
        has_live_lines: bool,
    ) -> Option<String> {
        let mut state = self.state();
        state.calls.remove(run);
        match event {
            DriveEvent::Working(call) => {
                state.calls.insert(run.clone(), call);
                None
            }
            DriveEvent::Calling { .. } if has_live_lines || run != self.run.id() => None,
            DriveEvent::Answered { agent, usage, .. }
                if usage.cost.is_none() && !state.has_warned_of_cost =>
            {
                self.run.config().ok()?.spend.max_cost?;
                state.has_warned_of_cost = true;
                Some(reports_no_cost(agent))
            }
            _ => describe(&event),
        }
    }

    /// Prints what has happened since the last call, and updates the live lines.
    fn catch_up(&self, board: &ProgressBar) {
        let mut state = self.state();
        // The driver reports a store that cannot be read.
        let (Ok(log), Ok(items)) = (self.run.log_after(state.shown), self.run.items()) else {
            return;
        };
        let id_width = id_width(&items);
        for item in &items {
            state.item_of_run.extend(item.run.clone().map(|run| (run, item.id.clone())));
            // An item also waits for a moment between two stages, which is worth no line.
            if item.stage == ItemStage::Waiting {
                continue;
            }
            let has_moved = state.stages.insert(item.id.clone(), item.stage) != Some(item.stage);
            if has_moved && (board.is_hidden() || is_over(item)) {
                board.suspend(|| note(row(item, id_width, None)));
                state.silence = Silence::begin();
            }
        }
        if let Some(last) = log.last() {
            state.shown = last.revision;
        }
        for entry in log.iter().filter(|entry| is_news(entry) && !is_told_by_rows(entry)) {
            board.suspend(|| note(format_args!("  {}", happened(entry))));
        }
        if !board.is_hidden() {
            board.set_message(self.live_lines(&state, &items, id_width));
        } else if state.silence.is_over(Instant::now()) {
            let over = items.iter().filter(|item| is_over(item)).count();
            if let Some(totals) = self.totals(&state, &items, over) {
                note(format_args!("  {totals}"));
            }
        }
    }

    /// A line for each item that is not over, as far as they fit on the screen, and one for the whole.
    fn live_lines(&self, state: &State, items: &[ItemProgress], id_width: usize) -> String {
        let (height, width) = console::Term::stderr().size();
        let room = usize::from(height).saturating_sub(3).max(1);
        let mut open: Vec<&ItemProgress> = items.iter().filter(|item| !is_over(item)).collect();
        open.sort_by_key(|item| item.run.is_none());
        let mut lines = Vec::new();
        for item in open.iter().take(room) {
            let call = item.run.as_ref().and_then(|run| state.calls.get(run));
            lines.push(row(item, id_width, call));
        }
        if open.len() > room {
            lines.push(format!("  and {} more", open.len() - room));
        }
        lines.extend(self.totals(state, items, items.len() - open.len()));
        let cut = |text: &String| {
            console::truncate_str(text, usize::from(width).saturating_sub(1), "…").into_owned()
        };
        lines.iter().map(cut).collect::<Vec<_>>().join("\n")
    }

    fn totals(&self, state: &State, items: &[ItemProgress], over: usize) -> Option<String> {
        let view = self.run.view().ok()?;
        let mut usage = self.run.spent().ok()?.reported();
        for call in state.calls.values() {
            usage += call.usage;
        }
        let mut text =
            format!("{over} of {} items finished{}", items.len(), cost_or_tokens(&usage));
        if over == items.len()
            && let Some(directive) = &view.directive
        {
            text.push_str(&format!(" · {}: {}", directive.role, line(&directive.summary(), 100)));
        }
        Some(text)
    }
}

/// A line for each item, and the branch that has those which landed. It is empty for a run with no items.
pub fn account(view: &View, items: &[ItemProgress]) -> String {
    let (Some(worktree), false) = (view.worktree(), items.is_empty()) else { return String::new() };
    let landed = items.iter().filter(|item| item.stage == ItemStage::Landed).count();
    let mut text = format!(
        "{landed} of {} landed on the branch `{}`:\n",
        count(items.len(), "item"),
        worktree.branch
    );
    let id_width = id_width(items);
    for item in items {
        text.push_str(&row(item, id_width, None));
        text.push('\n');
    }
    let is_left =
        |item: &ItemProgress| !matches!(item.stage, ItemStage::Landed | ItemStage::Ticked);
    if view.result.is_some() && !view.is_complete() && items.iter().any(is_left) {
        let run = &view.run;
        text.push_str(&format!("`countersign run --from {run}` gives the others new runs.\n"));
    }
    text + "\n"
}

fn id_width(items: &[ItemProgress]) -> usize {
    items.iter().map(|item| item.id.as_str().chars().count()).max().unwrap_or(0)
}

fn is_over(item: &ItemProgress) -> bool {
    use ItemStage::{Failed, HeldBack, Landed, Ticked};
    matches!(item.stage, Landed | Failed | HeldBack | Ticked)
}

/// Whether a line of the parent's log only repeats what the items' lines have said.
fn is_told_by_rows(entry: &countersign::LogLine) -> bool {
    let is_of_items = matches!(entry.kind, "linked" | "child" | "item" | "accepted" | "skipped");
    is_of_items || (entry.by.is_none() && matches!(entry.kind, "evidence" | "setback"))
}

/// An item with its stage, its time and its cost, and what its agent is doing or else what it is for.
fn row(item: &ItemProgress, id_width: usize, call: Option<&LiveCall>) -> String {
    let mut usage: Usage = item.spent.reported();
    let mut what = line(&item.action, 72);
    if let Some(call) = call {
        usage += call.usage;
        if !call.doing.is_empty() {
            what = format!("{} · {}", line(&item.action, 32), line(&call.doing, 200));
        }
    }
    if let Some(detail) = &item.detail {
        what.push_str(&format!(" ({})", line(detail, 400)));
    }
    let time = match item.run {
        Some(_) => Period::seconds(item.time.as_secs()).to_string(),
        None => String::new(),
    };
    let (id, stage) = (item.id.as_str(), item.stage.as_str().replace('_', " "));
    let cost = cost_or_tokens(&usage);
    format!("  {id:id_width$}  {stage:10} {time:>6}{cost}  {what}")
}
