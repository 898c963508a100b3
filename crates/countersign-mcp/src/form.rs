//! A user's directive as an elicitation form, and the filled form as the user's reply.

use std::borrow::Cow;
use std::time::Duration;

use countersign::{
    Activity, Actor, Directive, Error, ErrorCode, Result, Run, Subject, Ticket, View, Waiting,
    plain,
};
use rmcp::model::{ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};

use crate::standing::Standing;
use crate::tool_result::{clip, whole_within};

/// How long a form can be answered.
pub const LIFETIME: Duration = Duration::from_secs(3600);

/// The option that decides nothing. It comes first, since some clients preselect the first.
const LATER: &str = "decide later";

/// The form that shows what is being decided. `None` if the reply is more than a form can hold.
pub fn request(standing: &Standing, users_command: Option<&str>) -> Option<ElicitRequest> {
    let directive = standing.for_the_user()?;
    let mut options: Vec<&str> = directive.options.iter().map(String::as_str).collect();
    // A question's one option does nothing without the answer that the user types.
    if directive.waiting() != Some(Waiting::Question) {
        options.insert(0, LATER);
    }
    let choice = json!({ "type": "string", "title": "Decision", "enum": options });
    let (properties, required) = match directive.activity {
        Activity::Approve | Activity::Accept => {
            let reason =
                json!({ "type": "string", "title": "Reason", "description": "Needed to reject." });
            (json!({ "decision": choice, "reason": reason }), json!(["decision"]))
        }
        Activity::Decide if directive.waiting() == Some(Waiting::Ruling) => {
            let reason = json!({ "type": "string", "title": "Reason", "description": "The delivery repeats it." });
            let mut properties = json!({ "decision": choice, "reason": reason });
            let ids: Vec<&str> = directive.exceptions().iter().map(|one| &*one.id).collect();
            if ids.len() > 1 {
                properties["about"] = json!({ "type": "string", "title": "Exception", "enum": ids, "description": "Leave it empty to rule on all of them." });
            }
            (properties, json!(["decision", "reason"]))
        }
        Activity::Decide => {
            let reason = json!({ "type": "string", "title": "Your reason or answer" });
            (json!({ "decision": choice, "reason": reason }), json!(["decision", "reason"]))
        }
        Activity::Ask | Activity::Wait => {
            let answer =
                json!({ "type": "string", "title": "Answer", "description": "Text, or JSON." });
            (json!({ "decision": choice, "answer": answer }), json!(["decision"]))
        }
        _ => return None,
    };
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let schema = whole_within(schema, standing.limit / 8)?;
    let room = standing.limit * 3 / 4;
    let run = directive.run();
    let whole = match users_command {
        Some(program) => {
            format!(
                "The whole is in `{program} next {run}`, and the changes in `{program} diff {run}`."
            )
        }
        None => format!("The whole is in the directive of {run}, which the agent can read out."),
    };
    let question = plain(&directive.question()).into_owned();
    // Some clients show only about three lines, so those must say what is being decided.
    let title = one_line(&format!(
        "{}: {}",
        directive.summary(),
        standing.view.goal().unwrap_or(run.as_str())
    ));
    let gist = one_line(&gist(&standing.view, directive, &question));
    let opening = format!("{title}\n{gist}\n{whole}");
    let message = match clip(&question, room.saturating_sub(opening.len() + whole.len())) {
        Cow::Borrowed(_) => format!("{opening}\n\n{question}"),
        Cow::Owned(start) => format!("{opening}\n\n{start}\n\n{whole}"),
    };
    let requested_schema = serde_json::from_value(schema).ok()?;
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
}

/// What is at stake in the decision, with what matters most first.
fn gist(view: &View, directive: &Directive, question: &str) -> String {
    match (directive.waiting(), directive.activity, &view.managed().checkpoint) {
        (Some(Waiting::Checkpoint), _, Some(checkpoint)) => checkpoint.prompt.clone(),
        (Some(Waiting::Ruling), ..) => {
            counted("exception", directive.exceptions().iter().map(|one| one.detail.as_str()))
        }
        (_, Activity::Approve, _) if directive.subject == Some(Subject::Plan) => {
            counted("step", directive.plan().map(|step| step.action.as_str()))
        }
        (_, Activity::Approve | Activity::Accept, _) => {
            counted("changed file", directive.changed_files().iter().map(|file| file.path.as_str()))
        }
        // Any other question opens with its point, below its heading.
        _ => {
            let mut paragraphs = question.split("\n\n").map(str::trim);
            paragraphs.find(|paragraph| !paragraph.starts_with('#')).unwrap_or_default().to_owned()
        }
    }
}

/// Such as "2 steps: Write it; Test it". The count comes first, since the list may be cut.
fn counted<'a>(noun: &str, items: impl ExactSizeIterator<Item = &'a str>) -> String {
    let count = items.len();
    let list = items.collect::<Vec<_>>().join("; ");
    match count {
        0 => format!("No {noun}."),
        1 => format!("1 {noun}: {list}"),
        _ => format!("{count} {noun}s: {list}"),
    }
}

/// `text` on one short line, so that an agent's words cannot push the other lines out of sight.
fn one_line(text: &str) -> String {
    const MOST_BYTES: usize = 160;
    let line = plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
    clip(&line, MOST_BYTES).into_owned()
}

/// Submits the filled form in the person's name, if the directive that it showed is still open.
/// An error says why that directive stays open.
pub fn submit(run: &Run, person: &Actor, ticket: Ticket, filled: &ElicitResult) -> Result<()> {
    let standing = Standing::of(run)?;
    let directive = match standing.for_the_user() {
        Some(directive) if directive.ticket == ticket => directive,
        _ => return Ok(()),
    };
    match (&filled.action, &filled.content) {
        (ElicitationAction::Accept, Some(content)) if content["decision"] == LATER => {
            Err(unanswered("the user chose to decide later"))
        }
        (ElicitationAction::Accept, Some(content)) => {
            run.deferring_checks().submit_json(person, &ticket, &reply(directive, content))?;
            Ok(())
        }
        _ => Err(unanswered("the user closed the form without deciding")),
    }
}

pub fn unanswered(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::Unavailable, why, "Do not take this for a decision.")
}

fn reply(directive: &Directive, content: &Value) -> Value {
    if directive.waiting() == Some(Waiting::Ruling) {
        return json!({ "decision": content["decision"], "reason": content["reason"], "about": content["about"] });
    }
    if !matches!(directive.activity, Activity::Ask | Activity::Wait) {
        return json!({ "decision": content["decision"], "reason": content["reason"] });
    }
    let wants_text = directive.reply_schema()["properties"]["answer"]["type"] == "string";
    let mut answer = content["answer"].clone();
    // A form has only a text field, so any other kind of answer is typed into it as JSON.
    if !wants_text
        && let Some(typed) = answer.as_str()
        && let Ok(parsed) = serde_json::from_str(typed)
    {
        answer = parsed;
    }
    json!({ "exit": content["decision"], "answer": answer })
}
