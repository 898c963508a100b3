//! `list`.

use clap::Args;
use countersign::disclosures::DisclosureKind;
use countersign::{
    Error, Filter, Listed, Result, Role, RunId, RunPhase, RunResult, Status, Utf8Path,
};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::next_action::with_command;
use crate::output::{line, table};
use crate::present;

#[derive(Debug, Args)]
pub struct List {
    /// Only runs whose directive someone could take up now
    #[arg(long)]
    ready: bool,
    /// Only runs that have not ended
    #[arg(long)]
    live: bool,
    /// Only the latest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row<'a> {
    Readable {
        run: &'a RunId,
        flow: &'a str,
        goal: Option<String>,
        state: RunPhase,
        status: Status,
        stage: &'a str,
        role: Option<Role>,
        outcome: Option<&'a str>,
        /// The kinds of disclosure that weaken the outcome.
        headline: Vec<DisclosureKind>,
        /// The state or the outcome, as the table has it.
        #[serde(skip)]
        standing: String,
        work_folder: Option<&'a Utf8Path>,
    },
    Damaged {
        run: &'a RunId,
        error: Error,
    },
}

impl<'a> Row<'a> {
    fn of(Listed { run, view, .. }: &'a Listed) -> Self {
        match view {
            Ok(view) => Self::Readable {
                run,
                flow: view.flow().name(),
                goal: view.goal().map(|goal| line(goal, 500)),
                state: view.state,
                status: view.status,
                stage: view.stage(),
                role: view.directive.as_ref().map(|directive| directive.role),
                outcome: view.result.as_ref().map(|result| &*result.outcome),
                headline: view.result.as_ref().map(RunResult::headline).unwrap_or_default(),
                standing: view.result.as_ref().map_or(view.state.to_string(), present::outcome),
                work_folder: view.work_folder(),
            },
            Err(error) => Self::Damaged { run, error: with_command(error) },
        }
    }

    fn cells(&self, here: Option<&Utf8Path>) -> [String; 5] {
        match self {
            Self::Readable { run, flow, goal, role, standing, work_folder, .. } => [
                run.to_string(),
                line(flow, 24),
                standing.clone(),
                role.map_or("-", Role::as_str).to_owned(),
                line(goal.as_deref().unwrap_or("-"), 60) + &elsewhere(*work_folder, here),
            ],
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
        if let Some(limit) = self.limit {
            filter = filter.limit(limit);
        }
        let engine = context.engine()?;
        let listed = engine.list(&filter)?;
        let rows: Vec<Row<'_>> = listed.iter().map(Row::of).collect();
        context.out.show(&json!({ "runs": rows }), || {
            if rows.is_empty() {
                return format!("There are no {which}runs.");
            }
            let mut cells = vec![["RUN", "FLOW", "STATE", "AWAITS", "GOAL"].map(str::to_owned)];
            cells.extend(rows.iter().map(|row| row.cells(engine.work_folder())));
            table(&cells)
        })?;
        Ok(Exit::Done)
    }
}
