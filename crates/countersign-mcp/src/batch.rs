//! JSON-RPC batches, which the protocol's SDK does not take.
//!
//! Revision 2025-03-26 requires them, and 2025-06-18 removed them. 2024-11-05 only refers to JSON-RPC,
//! which has them.

use std::collections::HashSet;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use serde::Deserialize;
use serde_json::{Value, json};

/// All of a batch's calls are carried out at once, so their number is bounded.
const MOST_MESSAGES: usize = 100;

/// One message of a batch.
pub enum Member {
    /// A request, whose response is a part of the batch's.
    Request { id: Value, message: Value },
    /// A notification or a response, which gets no answer.
    Unanswered(Value),
    /// It cannot be carried out, and this error answers it.
    Refused(Value),
}

pub fn is_batch(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"[")
}

/// If `message` opens a session, whether that session takes batches. The server agrees to either of
/// the two revisions when a client asks for it.
pub fn allowed_by(message: &Value) -> Option<bool> {
    if message["method"] != "initialize" {
        return None;
    }
    let revision = &message["params"]["protocolVersion"];
    Some(revision == "2024-11-05" || revision == "2025-03-26")
}

/// The messages of a batch, or the one error that refuses all of it.
pub fn split(batch: &[u8], is_allowed: bool) -> Result<Vec<Member>, Value> {
    let messages: Vec<Value> = serde_json::from_slice(batch).map_err(|error| {
        let error = ErrorData::parse_error(format!("This is not JSON: {error}."), None);
        json!({ "jsonrpc": "2.0", "id": null, "error": error })
    })?;
    if !is_allowed {
        let why = "Only a session of revision 2024-11-05 or 2025-03-26 takes batches. Send each message by itself.";
        return Err(refusal(&Value::Null, why));
    }
    if !(1..=MOST_MESSAGES).contains(&messages.len()) {
        return Err(refusal(&Value::Null, format!("A batch holds 1 to {MOST_MESSAGES} messages.")));
    }
    let mut ids = HashSet::new();
    let mut members = Vec::new();
    for message in messages {
        let id = message["id"].clone();
        members.push(match ClientJsonRpcMessage::deserialize(&message) {
            Err(_) => Member::Refused(refusal(&id, "This is not a JSON-RPC message.")),
            Ok(_) if allowed_by(&message).is_some() => {
                Member::Refused(refusal(&id, "`initialize` cannot be a part of a batch."))
            }
            Ok(JsonRpcMessage::Request(_)) if !ids.insert(id.to_string()) => {
                Member::Refused(refusal(&id, "Another request of the batch has this id."))
            }
            Ok(JsonRpcMessage::Request(_)) => Member::Request { id, message },
            Ok(_) => Member::Unanswered(message),
        });
    }
    Ok(members)
}

/// The response to an invalid request.
pub fn refusal(id: &Value, why: impl Into<String>) -> Value {
    let id = if id.is_string() || id.is_number() { id } else { &Value::Null };
    json!({ "jsonrpc": "2.0", "id": id, "error": ErrorData::invalid_request(why.into(), None) })
}
