//! `prune`.

use std::time::Duration;

use clap::Args;
use countersign::{Error, ErrorCode, Result, RunId};
use serde_json::json;

use crate::cli::period;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, note};
use crate::prompt::Terminal;

const DEFAULT_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, Args)]
pub struct Prune {
    /// Delete the ended runs that have not changed for this long. Without it the age is 30d, and
    /// nothing is deleted until you confirm on a terminal
    #[arg(long, value_name = "TIME", value_parser = period)]
    older_than: Option<Duration>,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let engine = context.engine()?;
        let age = self.older_than.unwrap_or(DEFAULT_AGE);
        let runs = if self.dry_run {
            engine.prunable(age)?
        } else {
            context.refuse_if_launched()?;
            if self.older_than.is_none() {
                confirm(context, &engine.prunable(age)?)?;
            }
            engine.prune(age)?
        };
        context.out.show(&json!({ "runs": runs, "dry_run": self.dry_run }), || {
            if runs.is_empty() {
                "There is nothing to delete.".to_owned()
            } else if self.dry_run {
                listing("This would delete", &runs)
            } else {
                listing("Deleted", &runs)
            }
        })?;
        Ok(Exit::Done)
    }
}

fn listing(verb: &str, runs: &[RunId]) -> String {
    let ids: String = runs.iter().map(|run| format!("\n  {run}")).collect();
    format!("{verb} {}:{ids}", count(runs.len(), "run"))
}

/// A deleted record cannot be restored, so the bare word `prune` is not enough to delete one.
fn confirm(context: &Context, runs: &[RunId]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    if let Some(terminal) = Terminal::open(context) {
        note(listing("This deletes the whole record of", runs));
        if terminal.confirm("Delete them?") {
            return Ok(());
        }
    }
    Err(Error::new(
        ErrorCode::InvalidInput,
        format!("deleting {} for good was not confirmed", count(runs.len(), "run")),
        "`--dry-run` lists them, and `--older-than 30d` deletes them without asking.",
    ))
}
