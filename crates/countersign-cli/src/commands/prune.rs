//! `prune`.

use std::fmt::Display;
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
    /// Delete the ended runs, and the worktrees with nothing to lose, that are this old. Without it
    /// the age is 30d, and no run is deleted until you confirm on a terminal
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
        let (worktrees, runs) = if self.dry_run {
            (engine.prunable_worktrees(age)?, engine.prunable(age)?)
        } else {
            context.refuse_if_launched()?;
            if self.older_than.is_none() {
                confirm(context, &engine.prunable(age)?)?;
            }
            (engine.prune_worktrees(age)?, engine.prune(age)?)
        };
        let value = json!({ "runs": runs, "worktrees": worktrees, "dry_run": self.dry_run });
        context.out.show(&value, || {
            let verb = if self.dry_run { "This would delete" } else { "Deleted" };
            let folders: Vec<_> = worktrees.iter().map(|worktree| &worktree.folder).collect();
            let mut lists = Vec::new();
            if !runs.is_empty() {
                lists.push(listing(verb, "run", &runs));
            }
            if !folders.is_empty() {
                lists.push(listing(verb, "worktree", &folders));
            }
            if lists.is_empty() {
                "There is nothing to delete.".to_owned()
            } else {
                lists.join("\n")
            }
        })?;
        Ok(Exit::Done)
    }
}

fn listing(verb: &str, noun: &str, items: &[impl Display]) -> String {
    let lines: String = items.iter().map(|item| format!("\n  {item}")).collect();
    format!("{verb} {}:{lines}", count(items.len(), noun))
}

/// A deleted record cannot be restored, so the bare word `prune` is not enough to delete one.
fn confirm(context: &Context, runs: &[RunId]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    if let Some(terminal) = Terminal::open(context) {
        note(listing("This deletes the whole record of", "run", runs));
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
