//! `undo`: taking a run's own changes back, and bringing them back again.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use countersign::work::{UndoTo, Undone};
use countersign::{ChangedFile, FileStatus, Result, View};
use serde::Serialize;

use crate::cli::{Caller, Target};
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, listed};

#[derive(Debug, Args)]
pub struct Undo {
    #[command(flatten)]
    target: Target,
    /// Go back to the starting files, or to what this step left [default: the last accepted step]
    #[arg(long, value_name = "start|STEP", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// Bring back what the latest undo took
    #[arg(long, conflicts_with = "to")]
    redo: bool,
    #[command(flatten)]
    caller: Caller,
}

/// The view, with the files that were written or removed.
#[derive(Serialize)]
struct Rewritten<'a> {
    #[serde(flatten)]
    view: &'a View,
    rewritten: &'a [ChangedFile],
}

impl Undo {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.target.open(context)?.stopping_on(context.stop());
        let actor = self.caller.person_by_default();
        let undone = match self.to.as_deref() {
            _ if self.redo => run.redo(&actor)?,
            None => run.undo(&actor, UndoTo::LastAccepted)?,
            Some("start") => run.undo(&actor, UndoTo::Start)?,
            Some(step) => run.undo(&actor, UndoTo::Step(step.into()))?,
        };
        let value = Rewritten { view: &undone.view, rewritten: &undone.files };
        context.out.show(&value, || self.describe(context, &undone))?;
        Ok(context.done())
    }

    fn describe(&self, context: &Context, Undone { files, view, .. }: &Undone) -> String {
        let command = format!("{} undo {}", context.program(), view.run);
        let since = match self.to.as_deref() {
            None if view.progress().accepted > 0 => "the last accepted step".to_owned(),
            None | Some("start") => "the start".to_owned(),
            Some(step) => format!("step {step}"),
        };
        let amount = count(files.len(), "file");
        let each = listed(&files.iter().map(what_became_of).collect::<Vec<_>>());
        match (self.redo, files.is_empty()) {
            (true, true) => "There is nothing more to bring back.".to_owned(),
            (true, false) => format!("Brought back what was undone, in {amount}:\n{each}"),
            (false, true) if self.to.is_none() && view.progress().accepted > 0 => format!(
                "The run has no change of its own to take back since {since}.\n`{command} --to start` takes back accepted work too."
            ),
            (false, true) => {
                format!("The run has no change of its own to take back since {since}.")
            }
            (false, false) => format!(
                "Took back the run's own changes since {since}, in {amount}:\n{each}\n`{command} --redo` brings them back."
            ),
        }
    }
}

fn what_became_of(file: &ChangedFile) -> String {
    let verb = match file.status {
        FileStatus::Deleted => "removed",
        _ => "restored",
    };
    format!("{verb} {}", file.path)
}
