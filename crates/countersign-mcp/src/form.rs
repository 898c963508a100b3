//! A user's directive as an elicitation form, and the filled form as the user's reply.

use std::borrow::Cow;

use countersign::{
    Activity, Actor, Directive, Error, ErrorCode, Result, Run, Ticket, Waiting, plain,
};
use rmcp::model::{ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};

use crate::standing::Standing;
use crate::tool_result::{clip, whole_within};

/// The form that shows what is being decided. `None` if the reply is more than a form can hold.
pub fn request(standing: &Standing, users_command: Option<&str>) -> Option<ElicitRequest> {
    let directive = standing.for_the_user()?;
    // No option is the default, so a form that is confirmed unread decides nothing.
    let choice = json!({ "type": "string", "title": "Decision", "enum": directive.options });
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
    let rest = match users_command {
        Some(program) => {
            let run = directive.run();
            format!(
                "\n\nThe whole is in `{program} next {run}`, and the changes in `{program} diff {run}`."
            )
        }
        None => "\n\nThe whole is in the run's directive, which the agent can read out.".to_owned(),
    };
    let question = plain(&directive.question()).into_owned();
    let message = match clip(&question, room) {
        Cow::Borrowed(_) => question,
        Cow::Owned(start) => start + &rest,
    };
    let requested_schema = serde_json::from_value(schema).ok()?;
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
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
