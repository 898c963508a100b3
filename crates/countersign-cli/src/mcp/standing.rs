//! Where a run stands, and the next call to make, as a tool's result.

use std::fmt::Write;

use countersign::{Activity, Directive, Error, Independence, Result, Role, Run, View, Waiting};
use serde_json::{Value, json};

use super::answer::{Answer, clip};
use super::caller::Caller;

pub struct Standing {
    pub view: View,
    /// The most bytes that a result about this run may take.
    pub limit: usize,
    launches_reviewer: bool,
    /// What the caller should know besides the view.
    pub notes: Vec<String>,
}

impl Standing {
    pub fn of(run: &Run) -> Result<Self> {
        let config = run.config()?;
        Ok(Self {
            view: run.view()?,
            limit: config.limits.view_bytes,
            launches_reviewer: config.agents.reviewer.is_some(),
            notes: Vec::new(),
        })
    }

    /// Whether the open directive is one that the server sees to.
    pub fn is_the_servers(&self) -> bool {
        self.view.directive.as_ref().is_some_and(|directive| match directive.role {
            Role::Reviewer => self.launches_reviewer,
            role => role == Role::Engine,
        })
    }

    /// The directive, if it is the user's.
    pub fn for_the_user(&self) -> Option<&Directive> {
        self.view.directive.as_ref().filter(|directive| directive.role == Role::User)
    }

    /// The view and the directive, in about `room` bytes of data and as much of text.
    pub fn answer(&self, caller: &Caller, room: usize) -> Answer {
        let mut answer = self.heading(caller, room);
        let (text, directive) = (&mut answer.text, &answer.data["directive"]);
        if let Some(instruction) = directive["instruction"].as_str() {
            _ = write!(text, "\n{}\n", instruction.trim_end());
            let is_for_another = self.for_the_user().is_some() && !caller.actor(None).is_user();
            if !self.is_the_servers() && !is_for_another {
                let (schema, example) = (&directive["reply_schema"], &directive["example"]);
                _ = write!(
                    text,
                    "\n## Reply\nThe schema of `input`:\n{schema}\nIts shape (replace every <placeholder>):\n{example}\n"
                );
            }
        } else if !answer.data["result"].is_null() {
            _ = write!(text, "\nResult: {}\n", answer.data["result"]);
        }
        answer
    }

    /// The whole view as data. The text only says where the run is and what to call next.
    pub fn heading(&self, caller: &Caller, room: usize) -> Answer {
        let (view, next) = (&self.view, self.next(caller));
        let mut data = view.json_within(room);
        let mut text = format!(
            "Run {}: {}, {}, stage {}, revision {}.{}\nNext: {next}\n",
            view.run,
            view.state,
            view.status,
            clip(view.stage(), 100),
            view.revision,
            if view.replayed { " This call was a repeat, and changed nothing." } else { "" },
        );
        let mut notes: Vec<_> = self.notes.iter().take(room / 512).collect();
        let cut = "Parts were cut to fit. `session` with the action `read` has them, in the records `directive` and `status`.".to_owned();
        let more = format!("{} more notes were left out.", self.notes.len() - notes.len());
        notes.extend((notes.len() < self.notes.len()).then_some(&more));
        notes.extend(data.get("rest").map(|_| &cut));
        let each = (room / 8 / notes.len().max(1)).max(160);
        let notes: Vec<_> = notes.into_iter().map(|note| clip(note, each)).collect();
        notes.iter().for_each(|note| _ = writeln!(text, "Note: {note}"));
        data["processId"] = json!(view.run);
        data["attemptId"] = json!(view.directive.as_ref().map(|directive| directive.ticket));
        data["next"] = json!(next);
        if !notes.is_empty() {
            data["notes"] = json!(notes);
        }
        Answer::new(text, data)
    }

    /// A refusal that comes with the run as it is now.
    pub fn refusal(&self, error: &Error, caller: &Caller, room: usize) -> Answer {
        let (mut refusal, current) = (Answer::refusal(error, room / 4), self.answer(caller, room));
        _ = write!(refusal.text, "\nThe run as it is now:\n{}", current.text);
        refusal.data["next"] = current.data["next"].clone();
        refusal.data["error"]["current"] = current.data;
        refusal
    }

    fn next(&self, caller: &Caller) -> String {
        let run = &self.view.run;
        let Some(directive) = &self.view.directive else {
            let outcome = self.view.result.as_ref().map_or("", |result| &result.outcome);
            let read = json!({ "action": "read", "executionId": run, "record": "delivery" });
            return format!(
                "The run has ended `{}`. Tell the user exactly that. For the delivery, call `session` with {read}.",
                clip(outcome, 100)
            );
        };
        let wait = format!("call `step` with only {}", json!({ "processId": run }));
        let answer = format!(
            "call `step` with processId {}, attemptId \"{}\" and the reply as `input`",
            json!(run),
            directive.ticket
        );
        match (directive.role, directive.activity) {
            (Role::Engine, Activity::Check) => {
                format!("The checks are not done yet. Change no file, and {wait} to wait for them.")
            }
            (Role::Engine, _) => format!(
                "The engine has the next move. Once any runs that it waits for have ended, {wait}."
            ),
            (Role::Reviewer, _) if self.launches_reviewer => format!(
                "The server launches the reviewer. Change no file, and {wait} to wait for the verdict."
            ),
            (Role::Reviewer, _)
                if directive.needs_known_reviewer()
                    && caller.actor(None).independence() == Independence::Declared =>
            {
                format!(
                    "No agent that merely names itself can give this review. Ask the user to give it with {} in the work folder. Then {wait}.",
                    users_command(&caller.service.program, directive)
                )
            }
            (Role::Reviewer, _) => format!(
                "If you took part in this work, hand the review to a fresh agent, which calls `session` with {}. The reviewer gives its own `actor`, and must {answer}.",
                json!({ "action": "current_step", "executionId": run })
            ),
            (Role::User, _) if !caller.actor(None).is_user() => format!(
                "Only the user can answer. Show them the directive, and ask them to run {} in the work folder. Then {wait}.{}",
                users_command(&caller.service.program, directive),
                match (directive.waiting(), caller.person()) {
                    (Some(Waiting::Checkpoint), Some(_)) =>
                        " If they give you their decision instead, pass it on with `flow`, the action `resume` and `approve`.",
                    (_, None) => " They can also answer with `step` and a user's token.",
                    _ => "",
                },
            ),
            (_, Activity::Control) => format!(
                "Steer the run: call `flow` with an action, flowId {} and flowExpectedRevision {}.",
                json!(run),
                self.view.revision
            ),
            _ => format!("Do what the directive says, then {answer}."),
        }
    }
}

fn users_command(program: &str, directive: &Directive) -> String {
    let target = format!("{} --ticket {}", directive.run(), directive.ticket);
    match directive.activity {
        Activity::Approve => {
            format!("`{program} approve {target}` or `{program} reject {target} --reason \"WHY\"`")
        }
        // An agent that gave no name is an author under the name that a user would get by default.
        Activity::Accept => format!(
            "`{program} accept {target} --as NAME --user` or `{program} reject {target} --as NAME --user --reason \"WHY\"`"
        ),
        Activity::Decide => format!("`{program} decide OPTION {target} --reason \"WHY\"`"),
        _ => format!("`{program} submit {target} --as NAME --user --reply FILE`"),
    }
}

/// A value if it fits in `room`. Data is given whole or not at all.
pub fn whole_within(value: Value, room: usize) -> Option<Value> {
    (super::answer::json_size(&value) <= room).then_some(value)
}
