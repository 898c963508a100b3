//! Masking what a reply says of commands and their output.

use std::borrow::Cow;

use countersign_machine::CommandLine;
use serde_json::Value;

use super::{Masker, mask_command};

/// The fields in which an agent tells what it ran and saw. Paths, files and a plan's steps must stay exact.
const ACCOUNTS: [&str; 12] = [
    "command",
    "detail",
    "evidence",
    "impact",
    "limitations",
    "notes",
    "question",
    "reason",
    "reproduce",
    "reproduced",
    "result",
    "summary",
];

impl Masker {
    /// `reply` without the secrets in its accounts, if it has any.
    pub(crate) fn mask_reply(&self, reply: &Value) -> Option<Value> {
        self.mask_field("", reply)
    }

    fn mask_field(&self, field: &str, value: &Value) -> Option<Value> {
        // A copy is made only once there is something to mask.
        let mut masked = None;
        match value {
            Value::String(text) if ACCOUNTS.contains(&field) => {
                let mut new = self.mask(text);
                if field == "command" {
                    new = Cow::Owned(mask_command(&CommandLine::from(&*new)).to_string());
                }
                if new != *text {
                    masked = Some(Value::from(new));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if let Some(new) = self.mask_field(field, item) {
                        masked.get_or_insert_with(|| value.clone())[index] = new;
                    }
                }
            }
            Value::Object(fields) => {
                for (name, inner) in fields {
                    if let Some(new) = self.mask_field(name, inner) {
                        masked.get_or_insert_with(|| value.clone())[name] = new;
                    }
                }
            }
            _ => {}
        }
        masked
    }
}
