//! `list`.

use clap::Args;
use countersign::disclosures::DisclosureKind;
use countersign::worktrees::{WorktreeState, WorktreeStatus};
use countersign::{
    Error, Filter, Listed, Result, Role, RunId, RunPhase, RunResult, Status, Utf8Path, Utf8PathBuf,
};
use serde::Serialize;

use super::land::unlanded;
use crate::context::Context;
use crate::exit::Exit;
use crate::next_action::with_command;
use crate::output::{line, note, table};
use crate::present;

/// How many runs a table has unless more are asked for.
const TABLE_ROWS: usize = 50;

#[derive(Debug, Args)]
pub struct List {
    /// Only runs whose directive someone could take up now
    #[arg(long)]
    ready: bool,
    /// Only runs that have not ended
    #[arg(long)]
    live: bool,
    /// Only the latest N [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The next page: only the runs that come after this one
    #[arg(long, value_name = "RUN")]
    after: Option<RunId>,
    /// Every run, however many there are
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

#[derive(Serialize)]
struct Page {
    runs: Vec<Row>,
    /// What `--after` takes for the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_after: Option<RunId>,
    /// The worktrees that hold work which has not landed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    worktrees: Vec<WorktreeStatus>,
}

/// What is shown of a run. It borrows nothing, so the run's state is freed before the next is read.
#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Readable {
        run: RunId,
        flow: String,
        goal: Option<String>,
        state: RunPhase,
        status: Status,
        stage: String,
        role: Option<Role>,
        outcome: Option<String>,
        /// The kinds of disclosure that weaken the outcome.
        headline: Vec<DisclosureKind>,
        /// The state or the outcome, as the table has it.
        #[serde(skip)]
        standing: String,
        work_folder: Option<Utf8PathBuf>,
        /// Whether the work folder was in a worktree of the run's own, which has been removed.
        #[serde(skip)]
        is_removed: bool,
    },
    Damaged {
        run: RunId,
        error: Error,
    },
}

impl Row {
    fn of(Listed { run, view, .. }: Listed) -> Self {
        match view {
            Ok(view) => Self::Readable {
                run,
                flow: view.flow().name().to_owned(),
                goal: view.goal().map(|goal| line(goal, 500)),
                state: view.state,
                status: view.status,
                stage: view.stage().to_owned(),
                role: view.directive.as_ref().map(|directive| directive.role),
                outcome: view.result.as_ref().map(|result| result.outcome.to_string()),
                headline: view.result.as_ref().map(RunResult::headline).unwrap_or_default(),
                standing: view.result.as_ref().map_or(view.state.to_string(), present::outcome),
                work_folder: view.work_folder().map(Utf8Path::to_owned),
                is_removed: view.worktree().is_some()
                    && view.work_folder().is_some_and(|folder| !folder.exists()),
            },
            Err(error) => Self::Damaged { run, error: with_command(&error) },
        }
    }

    fn run(&self) -> &RunId {
        match self {
            Self::Readable { run, .. } | Self::Damaged { run, .. } => run,
        }
    }

    fn cells(&self, here: Option<&Utf8Path>) -> [String; 5] {
        match self {
            Self::Readable { run, flow, goal, role, standing, work_folder, is_removed, .. } => {
                let mut goal = line(goal.as_deref().unwrap_or("-"), 60);
                if !is_removed {
                    goal.push_str(&elsewhere(work_folder.as_deref(), here));
                }
                let role = role.map_or("-", Role::as_str).to_owned();
                [run.to_string(), line(flow, 24), standing.clone(), role, goal]
            }
            Self::Damaged { run, error } => {
                [run.as_str(), "-", error.code().as_str(), "-", &line(error.message(), 300)]
                    .map(str::to_owned)
            }
        }
    }
}

/// Names the run's work folder, unless it is the one that the user is in.
fn elsewhere(work_folder: Option<&Utf8Path>, here: Option<&Utf8Path>) -> String {
    match work_folder {
        Some(folder) if work_folder != here => format!(" (in {})", line(folder.as_str(), 200)),
        _ => String::new(),
    }
}

impl List {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (mut filter, which) = match (self.ready, self.live) {
            (true, _) => (Filter::ready(), "ready "),
            (false, true) => (Filter::live(), "live "),
            (false, false) => (Filter::all(), ""),
        };
        if let Some(run) = &self.after {
            filter = filter.after(run.clone());
        }
        // A program that sets no limit may not know of pages, and must not take one for the whole.
        let is_whole = self.all || context.out.json;
        let limit = self.limit.unwrap_or(if is_whole { usize::MAX } else { TABLE_ROWS });
        let engine = context.engine()?;
        let mut listed = engine.list_each(&filter)?;
        let runs: Vec<Row> = listed.by_ref().take(limit).map(Row::of).collect();
        let next_after = match (runs.last(), listed.next()) {
            (Some(last), Some(_)) => Some(last.run().clone()),
            _ => None,
        };
        let mut worktrees =
            if self.after.is_some() || self.ready { Vec::new() } else { engine.worktrees()? };
        worktrees.retain(|worktree| worktree.state != WorktreeState::Spare);
        let page = Page { runs, next_after, worktrees };
        context.out.show(&page, || {
            if page.runs.is_empty() {
                let older = if self.after.is_some() { "older " } else { "" };
                return format!("There are no {older}{which}runs.{}", unlanded(&page.worktrees));
            }
            let mut cells = vec![["RUN", "FLOW", "STATE", "AWAITS", "GOAL"].map(str::to_owned)];
            cells.extend(page.runs.iter().map(|row| row.cells(engine.work_folder())));
            table(&cells).trim_end().to_owned() + &unlanded(&page.worktrees)
        })?;
        if let Some(last) = &page.next_after
            && !context.out.json
        {
            note(format_args!("There are more: `--after {last}` lists the next, and `--all` all."));
        }
        Ok(Exit::Done)
    }
}
