//! A tool's result, held to a size.

use std::borrow::Cow;

use countersign::{Error, ErrorCode, plain};
use serde::Serialize;
use serde_json::{Value, json};

use crate::caller::Caller;

/// The bytes that are kept free for the JSON-RPC message around a result.
const ENVELOPE: usize = 512;

/// Some clients show a model only the text and others only the data, so each is enough to go on.
#[derive(Serialize)]
pub struct ToolResult {
    pub text: String,
    pub data: Value,
    pub is_error: bool,
}

impl ToolResult {
    pub fn new(text: impl AsRef<str>, data: Value) -> Self {
        Self { text: plain(text.as_ref()).into_owned(), data, is_error: false }
    }

    /// The fullest result that takes at most `limit` bytes. `write` is called with less and less room,
    /// until what it writes fits.
    pub fn fitted(limit: usize, write: impl Fn(usize) -> Self) -> Self {
        let mut room = limit;
        loop {
            let mut result = write(room);
            let excess = (json_size(&result) + ENVELOPE).saturating_sub(limit);
            if excess == 0 {
                return result;
            }
            if room <= 1024 {
                // The text opens with the next action, so its end can give way.
                let kept = json_size(&result.text).saturating_sub(excess);
                result.text = clip(&result.text, kept).into_owned();
                return result;
            }
            room = room * 3 / 4;
        }
    }

    /// A refusal in about `room` bytes, with the way on in terms of the tools.
    pub fn refusal(error: &Error, caller: &Caller, room: usize) -> Self {
        let error = caller.with_tool_call(error);
        let message = clip(error.message(), room / 8);
        let hint = clip(error.hint(), room / 8);
        let mut text = format!("Refused ({}): {message}.\n{hint}\n", error.code());
        let next = way_on(error.code());
        text.push_str(&format!("Next: {next}\n"));
        let mut problems = Vec::new();
        let mut used = 0;
        for problem in error.problems() {
            let mut problem = problem.clone();
            for part in [&mut problem.place, &mut problem.message, &mut problem.hint] {
                *part = clip(part, room / 16).into_owned();
            }
            used += json_size(&problem);
            if used > room / 2 {
                text.push_str(&format!("- and {} more\n", error.problems().len() - problems.len()));
                break;
            }
            text.push_str(&format!("- {problem}\n"));
            problems.push(problem);
        }
        let mut fields =
            json!({ "code": error.code(), "message": message, "hint": hint, "problems": problems });
        if problems.len() < error.problems().len() {
            fields["problems_omitted"] = json!(error.problems().len() - problems.len());
        }
        Self { is_error: true, ..Self::new(text, json!({ "error": fields, "next": next })) }
    }
}

/// What a caller does after any refusal with this code.
fn way_on(code: ErrorCode) -> &'static str {
    match code {
        ErrorCode::InvalidInput
        | ErrorCode::Unchanged
        | ErrorCode::AuthorityExceeded
        | ErrorCode::LimitExceeded => "Mend the call and send it again. A ticket stays usable.",
        ErrorCode::NotFound | ErrorCode::Ambiguous => {
            "Check the name. `session` with the action `executions` lists the runs, and `list` the flows."
        }
        ErrorCode::SelfReview => {
            "Have a fresh agent call `session` for the directive, and `step` with its own `actor`."
        }
        ErrorCode::Claimed => "Call `step` with only `processId` to wait for the answer.",
        ErrorCode::Io | ErrorCode::Unavailable => {
            "Call `session` to see where the run stands. If the cause stays, tell the user."
        }
        _ => "Call `session` with the action `current_step`, and go on from that directive.",
    }
}

pub fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}

/// `value` if it fits in `room`. Data is given whole or not at all.
pub fn whole_within(value: Value, room: usize) -> Option<Value> {
    if json_size(&value) <= room { Some(value) } else { None }
}

/// The longest start of `text` that takes at most `room` bytes inside a JSON string.
pub fn start_within(text: &str, room: usize) -> &str {
    let mut used = 0;
    for (at, character) in text.char_indices() {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => character.len_utf8(),
        };
        if used > room {
            return &text[..at];
        }
    }
    text
}

/// `text` in at most `room` bytes of JSON. If it had to be cut, its end says so.
pub fn clip(text: &str, room: usize) -> Cow<'_, str> {
    const CUT: &str = "… [cut]";
    if start_within(text, room).len() == text.len() {
        return text.into();
    }
    format!("{}{CUT}", start_within(text, room.saturating_sub(CUT.len() + 2))).into()
}
