//! Where a run stands, and the next call to make, as a tool's result.

use std::fmt::Write;

use countersign::disclosures::Disclosure;
use countersign::{
    Activity, ActorName, Directive, Error, Independence, Result, Role, Run, Ticket, View, Waiting,
};
use serde_json::json;

use crate::caller::Caller;
use crate::tool_result::{ToolResult, clip};
use crate::unblock;

pub struct Standing {
    pub view: View,
    /// The most bytes that a result about this run may take.
    pub limit: usize,
    launches_reviewer: bool,
    launches_examiner: bool,
    /// What the caller should know besides the view.
    pub notes: Vec<String>,
    /// Why the server cannot do its part. It makes the result an error.
    pub stuck: Option<Error>,
    /// The caller has not asked to read the run, so it needs no directive that it will never answer.
    pub is_brief: bool,
}

impl Standing {
    pub fn of(run: &Run) -> Result<Self> {
        let config = run.config()?;
        Ok(Self {
            view: run.view()?,
            limit: config.limits.view_bytes,
            launches_reviewer: config.agents.reviewer.is_some(),
            launches_examiner: config.agents.examiner.is_some(),
            notes: run.folder_notice()?.iter().map(ToString::to_string).collect(),
            stuck: None,
            is_brief: false,
        })
    }

    /// Like [`of`](Self::of), for code that must not block.
    pub async fn read(run: &Run) -> Result<Self> {
        let run = run.clone();
        unblock(move || Self::of(&run)).await
    }

    /// Whether the open directive is the user's, and has this ticket.
    pub fn asks_the_user(&self, ticket: Ticket) -> bool {
        self.for_the_user().is_some_and(|open| open.ticket == ticket)
    }

    /// What a call would wait for, in a line, if anything.
    pub fn wait_in_words(&self) -> Option<String> {
        let directive = self.view.directive.as_ref()?;
        if !self.is_for_the_server() && directive.role != Role::User {
            return None;
        }
        Some(format!("Waiting for the {}: {}", directive.role, directive.summary()))
    }

    /// Whether the open directive is one that the server deals with in the background.
    pub fn is_for_the_server(&self) -> bool {
        let Some(directive) = &self.view.directive else { return false };
        directive.role == Role::Engine
            || (directive.role == Role::Reviewer && self.launches_reviewer)
            || (directive.role == Role::Examiner && self.launches_examiner)
    }

    /// The view as `caller` may see it. A failing test of the exam is for whoever rules on it.
    pub fn view_for(&self, caller: &Caller) -> View {
        let actor = caller.actor(None);
        let may_rule = match &self.view.directive {
            _ if actor.is_user() => true,
            Some(open) if open.role == Role::Reviewer && !self.launches_reviewer => {
                // An author need not give its name in order to read, so a reviewer must.
                actor.may_act_as(Role::Reviewer)
                    && actor.name().as_str() != ActorName::ANONYMOUS
                    && !open.authors().contains(actor.name())
            }
            _ => false,
        };
        if may_rule { self.view.clone() } else { self.view.for_the_executor() }
    }

    /// The directive, if it is the user's.
    pub fn for_the_user(&self) -> Option<&Directive> {
        match &self.view.directive {
            Some(directive) if directive.role == Role::User => Some(directive),
            _ => None,
        }
    }

    /// The view and the directive, in about `room` bytes of data and as much of text.
    pub fn result(&self, caller: &Caller, room: usize) -> ToolResult {
        let mut result = self.heading(caller, room);
        let text = &mut result.text;
        let directive = &result.data["directive"];
        if let Some(instruction) = directive["instruction"].as_str() {
            _ = write!(text, "\n{}\n", instruction.trim_end());
            let is_for_another = self.for_the_user().is_some() && !caller.actor(None).is_user();
            if !self.is_for_the_server() && !is_for_another {
                let schema = &directive["reply_schema"];
                let example = &directive["example"];
                _ = write!(
                    text,
                    "\n## Reply\nThe schema of `input`:\n{schema}\nIts shape (replace every <placeholder>):\n{example}\n"
                );
            }
        } else if !result.data["result"].is_null() {
            _ = write!(text, "\nResult: {}\n", result.data["result"]);
        }
        result
    }

    /// The whole view as data. The text only says where the run is and what to call next.
    pub fn heading(&self, caller: &Caller, room: usize) -> ToolResult {
        let view = &self.view_for(caller);
        let next = self.next(caller);
        let mut data = view.json_within(room);
        if self.is_brief
            && self.is_for_the_server()
            && let Some(open) = &view.directive
            && open.role != Role::Engine
        {
            let directive = &mut data["directive"];
            directive["instruction"] = json!(format!("For the {}: {}.", open.role, open.summary()));
            directive["reply_schema"] = json!({});
            directive["example"] = json!({});
        }
        let mut text = format!(
            "Run {}: {}, {}, stage {}, revision {}.{}\nNext: {next}\n",
            view.run,
            view.state,
            view.status,
            clip(view.stage(), 100),
            view.revision,
            if view.replayed { " This call was a repeat, and changed nothing." } else { "" },
        );
        let notes = self.notes_within(room, data.get("rest").is_some());
        for note in &notes {
            _ = writeln!(text, "Note: {note}");
        }
        data["processId"] = json!(view.run);
        data["attemptId"] = json!(view.directive.as_ref().map(|directive| directive.ticket));
        data["next"] = json!(next);
        if !notes.is_empty() {
            data["notes"] = json!(notes);
        }
        let Some(error) = &self.stuck else { return ToolResult::new(text, data) };
        let error = caller.with_tool_call(error);
        let (message, hint) = (clip(error.message(), room / 8), clip(error.hint(), room / 8));
        let text = format!("Error ({}): {message}\n{hint}\n{text}", error.code());
        data["error"] =
            json!({ "code": error.code(), "message": message, "hint": hint, "problems": [] });
        ToolResult { is_error: true, ..ToolResult::new(text, data) }
    }

    /// The notes, in a small share of `room`, and a last one if the view had to be cut.
    fn notes_within(&self, room: usize, is_view_cut: bool) -> Vec<String> {
        let mut notes: Vec<String> = self.notes.iter().take(room / 512).cloned().collect();
        let left_out = self.notes.len() - notes.len();
        if left_out > 0 {
            notes.push(format!("{left_out} more notes were left out."));
        }
        if is_view_cut {
            notes.push("Parts were cut to fit. `session` with the action `read` has them, in the records `directive` and `status`.".to_owned());
        }
        let each = (room / 8 / notes.len().max(1)).max(160);
        notes.iter().map(|note| clip(note, each).into_owned()).collect()
    }

    /// A refusal that comes with the run as it is now.
    pub fn refusal(&self, error: &Error, caller: &Caller, room: usize) -> ToolResult {
        let mut refusal = ToolResult::refusal(error, caller, room / 4);
        let current = self.result(caller, room);
        _ = write!(refusal.text, "\nThe run as it is now:\n{}", current.text);
        refusal.data["next"] = current.data["next"].clone();
        refusal.data["error"]["current"] = current.data;
        refusal
    }

    /// The call to make now, as a sentence.
    fn next(&self, caller: &Caller) -> String {
        let run = &self.view.run;
        let Some(directive) = &self.view.directive else {
            let outcome = self.view.result.as_ref().map_or("", |result| &result.outcome);
            let disclosures = self.view.result.as_ref().map_or(&[][..], |it| &it.disclosures);
            let headline = match Disclosure::headline(disclosures) {
                Some(headline) => format!(" ({headline})"),
                None => String::new(),
            };
            let read = json!({ "action": "read", "executionId": run, "record": "delivery" });
            return format!(
                "The run has ended `{}`{headline}. Tell the user exactly that. For the delivery, call `session` with {read}.",
                clip(outcome, 100)
            );
        };
        let wait = format!("call `step` with only {}", json!({ "processId": run }));
        let reply = format!(
            "call `step` with processId {}, attemptId \"{}\" and the reply as `input`",
            json!(run),
            directive.ticket
        );
        let read =
            json!({ "action": "current_step", "executionId": run, "actor": "<its own name>" });
        match (directive.role, directive.activity) {
            _ if self.stuck.is_some() => format!(
                "Do not just wait. Tell the user this error word for word, since the run cannot go on while its cause stays. Any move of yours is on record. Once the cause is mended, {wait}."
            ),
            (Role::Engine, _) if directive.waiting() == Some(Waiting::Baseline) => format!(
                "The checks are running on the starting files. Change no file yet, and {wait} to wait for them."
            ),
            (Role::Examiner, _) if self.launches_examiner => {
                format!("The server launches the examiner. Change no file yet, and {wait} to wait.")
            }
            (Role::Examiner, _) => format!(
                "If you take part in this work, hand the exam to a fresh agent that tells you nothing of it. It calls `session` with {read}, and under the same `actor` must {reply}."
            ),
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
                let how = match users_command(caller, directive) {
                    Some(command) => format!("give it with {command} in the work folder"),
                    None => "give it".to_owned(),
                };
                format!(
                    "No agent that merely names itself can give this review. Ask the user to {how}. Then {wait}."
                )
            }
            (Role::Reviewer, _) => format!(
                "If you took part in this work, hand the review to a fresh agent, which calls `session` with {read}. The reviewer gives the same `actor`, and must {reply}."
            ),
            (Role::User, _) if !caller.actor(None).is_user() => {
                let how = match users_command(caller, directive) {
                    Some(command) => format!("run {command} in the work folder"),
                    None => "answer it".to_owned(),
                };
                let other_way = match (directive.waiting(), caller.person()) {
                    (Some(Waiting::Checkpoint), Some(_)) => {
                        " If they give you their decision instead, pass it on with `flow`, the action `resume` and `approve`."
                    }
                    (_, None) => " They can also answer with `step` and a user's token.",
                    _ => "",
                };
                format!(
                    "Only the user can answer. Show them the directive, and ask them to {how}. Then {wait}.{other_way}"
                )
            }
            (_, Activity::Control) => format!(
                "Steer the run: call `flow` with an action, flowId {} and flowExpectedRevision {}.",
                json!(run),
                self.view.revision
            ),
            _ => format!("Do what the directive says, then {reply}."),
        }
    }
}

/// The command with which the user answers `directive`, if they have a command line.
fn users_command(caller: &Caller, directive: &Directive) -> Option<String> {
    let program = caller.server.users_command.as_ref()?;
    let target = format!("{} --ticket {}", directive.run(), directive.ticket);
    Some(match directive.activity {
        Activity::Approve => {
            format!("`{program} approve {target}` or `{program} reject {target} --reason \"WHY\"`")
        }
        // The user must give a name. Without one they are `anonymous`, as an agent that gave none is, and
        // would be refused as an author.
        Activity::Accept => format!(
            "`{program} accept {target} --as NAME --user` or `{program} reject {target} --as NAME --user --reason \"WHY\"`"
        ),
        Activity::Decide if directive.waiting() == Some(Waiting::Ruling) => format!(
            "`{program} decide grant {target} --reason \"WHY\"` or `{program} decide deny {target} --reason \"WHY\"`"
        ),
        Activity::Decide => format!("`{program} decide OPTION {target} --reason \"WHY\"`"),
        _ => format!("`{program} submit {target} --as NAME --user --reply FILE`"),
    })
}
