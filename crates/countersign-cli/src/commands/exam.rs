//! `exam`: reading a run's exam, and copying it into the project.

use std::fmt::Write;

use clap::Args;
use countersign::judging::{ExceptionKind, ExceptionState, ExceptionStatus};
use countersign::{Actor, Error, ErrorCode, Result, Run, View};
use serde_json::json;

use crate::cli::{Caller, Named};
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, line, listed};
use crate::prompt::Terminal;

#[derive(Debug, Args)]
pub struct Exam {
    #[command(flatten)]
    named: Named,
    /// Put its files in the project. The run must have ended complete
    #[arg(long)]
    copy: bool,
    #[command(flatten)]
    caller: Caller,
}

impl Exam {
    pub fn run(self, context: &Context) -> Result<Exit> {
        // Even an ended run's exam may be that of a run which continues it.
        if context.is_launched() {
            let message = "a launched agent cannot see an exam";
            return Err(Error::new(ErrorCode::WrongRole, message, "Go on without it."));
        }
        let run = self.named.open(context)?;
        // An executor that works step by step has a shell too, so a caller is no user by default.
        let is_user =
            self.caller.user || (self.caller.name.is_none() && Terminal::open(context).is_some());
        let actor = if is_user { self.caller.person() } else { self.caller.agent_by_default() };
        let done =
            if self.copy { copy(context, &run, &actor) } else { print(context, &run, &actor) };
        done.map_err(|error| match error.code() {
            ErrorCode::WrongRole if !is_user => error.with_hint(
                "An agent goes on without it. A person runs this on a terminal, or gives `--user`.",
            ),
            _ => error,
        })?;
        Ok(Exit::Done)
    }
}

fn print(context: &Context, run: &Run, actor: &Actor) -> Result<()> {
    let (files, view) = (run.exam(actor)?, run.view()?);
    let texts: Vec<_> =
        files.iter().map(|(path, bytes)| (path, String::from_utf8_lossy(bytes))).collect();
    let listed: Vec<_> =
        texts.iter().map(|(path, text)| json!({ "path": path, "text": text })).collect();
    let dropped = dropped_tests(&view);
    context.out.show(&json!({ "run": run.id(), "files": listed, "dropped": dropped }), || {
        let mut shown = String::new();
        for (path, text) in &texts {
            _ = writeln!(shown, "==> {} <==\n{}\n", line(path, 400), text.trim_end());
        }
        shown + &in_words(&dropped)
    })
}

fn copy(context: &Context, run: &Run, actor: &Actor) -> Result<()> {
    let (paths, view) = (run.copy_exam(actor)?, run.view()?);
    let dropped = dropped_tests(&view);
    context.out.show(&json!({ "run": run.id(), "copied": paths, "dropped": dropped }), || {
        let mut text = format!(
            "Copied {} into the project:\n{}\n",
            count(paths.len(), "file"),
            listed(&paths)
        );
        if !dropped.is_empty() {
            text.push_str(&in_words(&dropped));
            text.push_str("Those are in the files too, and fail. Mend or delete them first.\n");
        }
        let (program, id) = (context.program(), run.id());
        text + &format!(
            "New files make the run's evidence stale. `{program} recheck {id}` renews it."
        )
    })
}

/// The tests that a ruling found to be wrong.
fn dropped_tests(view: &View) -> Vec<&ExceptionStatus> {
    let is_dropped = |status: &&ExceptionStatus| {
        status.kind == ExceptionKind::ExamFailed && status.state == ExceptionState::Granted
    };
    view.exceptions().iter().filter(is_dropped).collect()
}

fn in_words(dropped: &[&ExceptionStatus]) -> String {
    let mut text = String::new();
    for status in dropped {
        let reason = status.ruling.as_ref().map_or("", |ruling| &ruling.reason);
        _ = writeln!(
            text,
            "Dropped as wrong: {}: {}",
            line(&status.found.about, 300),
            line(reason, 400)
        );
    }
    text
}
