//! `work`: the library's worker on the store, with what it does shown on standard error.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use countersign::agents::spent_in_words;
use countersign::worker::{Summary, WorkerEvent};
use countersign::{DriveEvent, Engine, Result, Role, RunId};
use serde_json::json;

use crate::cli::{AGENT_ROLES, one_of, period};
use crate::context::Context;
use crate::exit::Exit;
use crate::live::describe;
use crate::next_action::with_command;
use crate::output::{count, line, note};
use crate::present;

#[derive(Debug, Args)]
pub struct Work {
    /// Take only directives for this role. Repeat it for each [default: every agent's role]
    #[arg(long, value_delimiter = ',', value_parser = one_of(AGENT_ROLES, Role::as_str))]
    role: Vec<Role>,
    /// How many runs to drive at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Exit once nothing is ready for these roles, and no other worker holds such a directive
    #[arg(long)]
    until_idle: bool,
    /// How long a claim lasts between renewals, and so how long a dead worker holds a run up
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = period)]
    claim_time: Duration,
}

impl Work {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let engine = context.engine_with(|builder| builder.claim_time(self.claim_time))?;
        let notices = FolderNotices { engine: engine.clone(), told: Mutex::default() };
        let on_event = move |event| {
            notices.tell(&event);
            show_event(event);
        };
        let mut worker =
            engine.worker().jobs(self.jobs.into()).stopping_on(context.stop()).on_event(on_event);
        if !self.role.is_empty() {
            worker = worker.roles(self.role);
        }
        note(format_args!("Working on the runs in {}", engine.location()));
        let summary = if self.until_idle { worker.run_until_idle()? } else { worker.run() };
        show_summary(context, &summary)?;
        Ok(context.done())
    }
}

/// Says that a run is driven in another folder than this one, and again only if there is news.
struct FolderNotices {
    engine: Engine,
    told: Mutex<HashMap<RunId, String>>,
}

impl FolderNotices {
    fn tell(&self, event: &WorkerEvent) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            WorkerEvent::Driving { run, event: DriveEvent::Calling { .. } } => {
                if let Ok(Some(notice)) = self.engine.run(run).and_then(|run| run.folder_notice()) {
                    let notice = notice.to_string();
                    if told.insert(run.clone(), notice.clone()).as_ref() != Some(&notice) {
                        note(format_args!("{run}: {notice}"));
                    }
                }
            }
            WorkerEvent::Ended { view } => _ = told.remove(&view.run),
            _ => {}
        }
    }
}

/// Tells on standard error what a worker does.
pub fn show_event(event: WorkerEvent) {
    match event {
        WorkerEvent::Driving { run, event: DriveEvent::Retrying { agent, error, .. } } => {
            let why = line(&error.to_string(), 700);
            note(format_args!("{run}: ! the {agent} gave no answer: {why}"));
        }
        WorkerEvent::Driving { run, event } => {
            if let Some(text) = describe(&event) {
                note(format_args!("{run}: {text}"));
            }
        }
        WorkerEvent::Ended { view } => {
            if let Some(result) = &view.result {
                note(format_args!("{}: ended {}", view.run, present::outcome(result)));
            }
            if let Some(totals) = spent_in_words(&view.spent()) {
                note(format_args!("{}: spent {totals}", view.run));
            }
        }
        WorkerEvent::Failed { run, error } => {
            note(format_args!("{run}: ! {}", line(error.message(), 700)));
        }
        WorkerEvent::SetAside { run, error } => {
            let why = line(&with_command(&error).to_string(), 1000);
            note(format_args!("{run}: ! set aside: {why}"));
        }
        WorkerEvent::StoreAway { error } => {
            note(format_args!("! waiting for the store: {}", error.message()));
        }
        WorkerEvent::StoreBack => note("The store is back."),
        _ => {}
    }
}

fn show_summary(context: &Context, summary: &Summary) -> Result<()> {
    let mut text = format!(
        "Drove {} to the end, and set {} aside.",
        count(summary.ended, "run"),
        summary.set_aside.len()
    );
    let mut set_aside = Vec::new();
    for (run, error) in &summary.set_aside {
        _ = write!(text, "\n  {run}: {}", line(error.message(), 300));
        set_aside.push(json!({ "run": run, "error": with_command(error) }));
    }
    context.out.show(&json!({ "ended": summary.ended, "set_aside": set_aside }), || text)
}
