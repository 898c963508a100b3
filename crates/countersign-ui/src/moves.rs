//! The user's moves. Each names what the page showed, and is refused if the run or its files differ now.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use countersign::work::{Diff, UndoTo, Undone};
use countersign::worktrees::{LandOptions, LandOutcome, LandReport};
use countersign::{
    Activity, Actor, ContractDraft, Directive, Error, ErrorCode, Reply, Result, Revision, Run,
    RunId, StartOptions, View, html,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::server::Visit;

/// The choices that let the work pass as it is, so that nobody would read a comment.
const ASSENTS: [&str; 3] = ["approve", "accept", "grant"];

#[derive(Deserialize)]
pub struct MoveRequest {
    run: String,
    /// The revision that the page showed.
    revision: u64,
    /// The [`files_digest`] that it showed.
    files: String,
    /// Whether the worker is to take the run up afterwards.
    #[serde(default)]
    go_on: bool,
    /// The user's own words: a reason or an answer.
    #[serde(default)]
    text: String,
    #[serde(default)]
    comments: Vec<Comment>,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "move", rename_all = "snake_case")]
enum Action {
    /// Answers the open directive with one of its options. A ruling is `about` one exception.
    Answer {
        choice: String,
        about: Option<String>,
    },
    /// Starts a run that continues a complete one, with what is wrong with it.
    SendBack,
    Land {
        into: String,
    },
    UndoStep,
    UndoAll,
    Redo,
    Cancel,
    /// Gives a fresh allowance if the run is at a cap, and hands it to the worker.
    GoOn,
}

/// A comment on a line of the diff.
#[derive(Deserialize)]
struct Comment {
    path: String,
    line: usize,
    /// Whether the line was removed, so that its number is the old file's.
    is_removed: bool,
    code: String,
    text: String,
}

/// What came of a move.
#[derive(Serialize)]
pub struct Made {
    /// The run to show now.
    run: RunId,
    /// What to tell the user, as HTML.
    html: String,
}

/// Stands for the content of every changed file. The files of a live run can change with no new revision.
pub fn files_digest(diff: &Diff) -> String {
    let mut hasher = DefaultHasher::new();
    for file in diff.files() {
        (&file.path, file.before, file.after).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

impl MoveRequest {
    pub fn make(self, visit: &Visit) -> Result<Made> {
        match self.try_to_make(visit) {
            // A driver's bookkeeping may have come between our comparison and the engine's. A change
            // that matters is refused again.
            Err(error)
                if error.code() == ErrorCode::RevisionConflict && !self.judges_the_work() =>
            {
                self.try_to_make(visit)
            }
            made => made,
        }
    }

    fn judges_the_work(&self) -> bool {
        matches!(self.action, Action::Answer { .. } | Action::SendBack | Action::Land { .. })
    }

    fn try_to_make(&self, visit: &Visit) -> Result<Made> {
        let user = &visit.visitor.actor;
        if !user.is_user() || visit.engine.is_inside_a_launch() {
            let hint = "Ask a user to make the move.";
            return Err(Error::new(ErrorCode::WrongRole, "you can only read this page", hint));
        }
        let mut run = visit.engine.run(&self.run)?;
        let view = run.view()?;
        self.require_what_was_shown(&run, &view)?;
        let driving = &visit.site.driving;
        let mut goes_on =
            driving.is_offered() && (self.go_on || matches!(self.action, Action::GoOn));

        // The engine compares the revision again, under its lock.
        let mut as_shown = run.at_revision(view.revision).stopping_on(&visit.site.stop);
        if goes_on && matches!(self.action, Action::Answer { .. }) {
            as_shown = as_shown.deferring_checks();
        }
        let notice = match &self.action {
            Action::Answer { choice, about } => {
                self.answer(&as_shown, &view, user, choice, about.clone())?
            }
            Action::SendBack => {
                run = self.continue_in_a_new_run(visit, &view)?;
                "This new run continues the earlier one, and has your findings to mend.".to_owned()
            }
            Action::Land { into } => {
                let options = LandOptions::new().into_branch(into);
                let report = as_shown.land(user, &options)?;
                let has_returned = report.outcome == LandOutcome::Returned;
                let is_repaired = goes_on && has_returned && report.view.directive.is_some();
                if is_repaired {
                    let run = run.stopping_on(&visit.site.stop);
                    driving.repair_and_land(&run, user.clone(), options);
                }
                goes_on = false;
                landed(report, into, is_repaired)
            }
            Action::UndoStep => rewritten(&run, &view, as_shown.undo(user, UndoTo::LastAccepted)?)?,
            Action::UndoAll => rewritten(&run, &view, as_shown.undo(user, UndoTo::Start)?)?,
            Action::Redo => rewritten(&run, &view, as_shown.redo(user)?)?,
            Action::Cancel => {
                let reason = self.words().unwrap_or_else(|| "No reason was given.".to_owned());
                as_shown.cancel(user, &reason)?;
                "The run is cancelled. Its files are as it left them.".to_owned()
            }
            Action::GoOn if run.renew_allowance(user)? => {
                "The run has a fresh allowance.".to_owned()
            }
            Action::GoOn => String::new(),
        };
        visit.site.listings.forget();
        if goes_on {
            driving.go_on(&visit.engine, &run, &visit.site.stop)?;
        }
        Ok(Made { run: run.id().clone(), html: html::prose(&notice) })
    }

    fn require_what_was_shown(&self, run: &Run, view: &View) -> Result<()> {
        // An agent at work keeps changing the files, and that must not keep a user from stopping it.
        let rests_on_the_files = !matches!(self.action, Action::Cancel | Action::GoOn);
        let (code, message) = if self.has_moved_on(run, view)? {
            (ErrorCode::RevisionConflict, "the run has changed since this was shown")
        } else if rests_on_the_files && files_digest(&run.diff()?) != self.files {
            (ErrorCode::Stale, "the files have changed since they were shown")
        } else {
            return Ok(());
        };
        Err(Error::new(code, message, "Nothing was done. Read it as it is now, and choose again."))
    }

    /// A driver renews its claim every few seconds, and records a call after the run was cancelled. That
    /// changes nothing which a user weighs before stopping, resuming or undoing the work.
    fn has_moved_on(&self, run: &Run, view: &View) -> Result<bool> {
        let shown = Revision(self.revision);
        if self.judges_the_work() || shown >= view.revision {
            return Ok(shown != view.revision);
        }
        let since = run.log_after(shown)?;
        Ok(since.iter().any(|line| !matches!(line.kind, "claimed" | "call" | "notice")))
    }

    fn answer(
        &self,
        run: &Run,
        view: &View,
        user: &Actor,
        choice: &str,
        about: Option<String>,
    ) -> Result<String> {
        let Some(directive) = &view.directive else {
            return Err(Error::new(ErrorCode::Ended, "the run has ended", "It awaits no answer."));
        };
        if ASSENTS.contains(&choice) && !self.comments.is_empty() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("nobody would act on your comments on lines if you {choice} this"),
                "Send the work back with them, or remove them first.",
            ));
        }
        let reply = match directive.activity {
            Activity::Ask | Activity::Wait => {
                Reply::Answer { exit: choice.to_owned(), answer: self.typed_answer(directive)? }
            }
            _ => Reply::Decision {
                choice: choice.to_owned(),
                reason: self.words(),
                condition: None,
                about,
            },
        };
        run.submit(user, &directive.ticket, reply)?;
        Ok(format!("Your `{choice}` is on the record."))
    }

    /// The answer to a flow's own question: a text, unless the flow asks for other JSON.
    fn typed_answer(&self, directive: &Directive) -> Result<Value> {
        let example = &directive.example()["answer"];
        if self.text.trim().is_empty() {
            return Ok(Value::Null);
        } else if example.is_null() || example.is_string() {
            return Ok(Value::from(self.text.trim()));
        }
        serde_json::from_str(&self.text).map_err(|error| {
            let message = format!("the answer is not JSON: {error}");
            Error::new(ErrorCode::InvalidInput, message, format!("Write it like `{example}`."))
        })
    }

    fn continue_in_a_new_run(&self, visit: &Visit, earlier: &View) -> Result<Run> {
        let Some(finding) = self.words() else {
            let hint = "Write it down, or comment on lines of the diff.";
            return Err(Error::new(ErrorCode::InvalidInput, "nothing says what is wrong", hint));
        };
        let mut options = StartOptions::default()
            .continuing(&earlier.run)
            .finding(finding)
            .by(visit.visitor.actor.clone());
        if let Some(mode) = earlier.mode() {
            options = options.mode(mode);
        }
        visit.engine.start_deferring_checks(
            earlier.flow().clone(),
            ContractDraft::default(),
            options,
        )
    }

    /// The user's text and comments as one reason. Each comment quotes its line, since numbers shift.
    fn words(&self) -> Option<String> {
        let mut words = self.text.trim().to_owned();
        for Comment { path, line, is_removed, code, text } in &self.comments {
            let side = if *is_removed { "removed line" } else { "line" };
            let (code, text) = (code.trim(), text.trim());
            _ = write!(words, "\nOn `{path}`, {side} {line} (`{code:.200}`): {text}");
        }
        if words.is_empty() { None } else { Some(words.trim_start().to_owned()) }
    }
}

fn landed(report: LandReport, into: &str, is_repaired: bool) -> String {
    match (report.outcome, report.view.landing()) {
        (LandOutcome::Landed, Some(landing)) => match report.kept_worktree {
            Some(kept) => format!(
                "The work has {landing}. Its worktree, `{}`, is kept for what else it holds.",
                kept.folder
            ),
            None => format!("The work has {landing}. Nothing was pushed."),
        },
        (LandOutcome::Returned, _) if is_repaired => format!(
            "The merge with `{into}` has a conflict or fails a check. It goes to the agents, and lands once their repair is verified."
        ),
        (LandOutcome::Returned, _) => format!(
            "Nothing has landed. The merge with `{into}` has a conflict or fails a check, so it has gone back to the run."
        ),
        _ => "Nothing has landed, and nothing is lost. Land it again.".to_owned(),
    }
}

/// What an undo or a redo did since `before`. The log tells that, since `undone` names no file if a driver
/// was the first to write them.
fn rewritten(run: &Run, before: &View, undone: Undone) -> Result<String> {
    let since = run.log_after(before.revision)?;
    let verb = match since.iter().rfind(|line| matches!(line.kind, "undo" | "redo")) {
        Some(line) if line.kind == "undo" => "Took back",
        Some(_) => "Brought back",
        None => return Ok("There was nothing to change.".to_owned()),
    };
    Ok(match &undone.files[..] {
        [] => format!("{verb} the run's changes."),
        [file] => format!("{verb} the run's changes to `{}`.", file.path),
        files => format!("{verb} the run's changes to {} files.", files.len()),
    })
}
