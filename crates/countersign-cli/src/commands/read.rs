//! `next`, `status`, `log` and `report`.

use clap::Args;
use countersign::parallel::ItemProgress;
use countersign::{LogLine, Progress, ReportFormat, Result};
use serde::Serialize;
use serde_json::json;

use crate::cli::{Named, one_of};
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{line, table};
use crate::{live_plan, present};

#[derive(Debug, Args)]
pub struct Next {
    #[command(flatten)]
    named: Named,
}

impl Next {
    pub fn run(self, context: &Context) -> Result<Exit> {
        // Anyone can ask, the executor too. Whoever rules on a test of the exam reads it with `claim`.
        let view = self.named.open(context)?.view()?.for_the_executor();
        context.out.show(&view, || present::next(context, &view))?;
        Ok(Exit::Done)
    }
}

#[derive(Debug, Args)]
pub struct Status {
    #[command(flatten)]
    named: Named,
}

#[derive(Serialize)]
struct WithItems<'a> {
    #[serde(flatten)]
    progress: &'a Progress,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    items: &'a [ItemProgress],
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        let (progress, items) = (run.progress()?, run.items()?);
        let columns = console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns);
        context.out.show(&WithItems { progress: &progress, items: &items }, || {
            let card = progress.card(columns.min(120).into());
            format!("{}{card}", live_plan::account(&progress.view, &items))
        })?;
        Ok(Exit::Done)
    }
}

#[derive(Debug, Args)]
pub struct Log {
    #[command(flatten)]
    named: Named,
    /// Show the output of this check's latest run instead
    #[arg(long, value_name = "NAME")]
    check: Option<String>,
}

impl Log {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        if let Some(check) = &self.check {
            let output = run.check_output(check)?;
            let value = json!({ "run": run.id(), "check": check, "output": output });
            context.out.show(&value, || output)?;
            return Ok(Exit::Done);
        }
        let log = run.log()?;
        let text = || table(&log.iter().map(row).collect::<Vec<_>>());
        context.out.show(&json!({ "run": run.id(), "log": log }), text)?;
        Ok(Exit::Done)
    }
}

fn row(entry: &LogLine) -> [String; 4] {
    let by = entry.by.as_ref().map_or("engine", |actor| actor.name().as_str());
    [
        entry.revision.to_string(),
        format!("{:.19}Z", entry.at.to_string()),
        line(by, 24),
        entry.text.clone(),
    ]
}

#[derive(Debug, Args)]
pub struct Report {
    #[command(flatten)]
    named: Named,
    /// Markdown for a pull request, one self-contained page, or a picture of the stages
    #[arg(long, default_value = "md", value_parser = one_of(ReportFormat::ALL, ReportFormat::as_str))]
    format: ReportFormat,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        let report = run.report(self.format)?;
        let value = json!({ "run": run.id(), "format": self.format, "report": report });
        context.out.show(&value, || report)?;
        Ok(Exit::Done)
    }
}
