//! Reads the fields of another tool's JSON. Such a format grows, so no field is refused for its name.

use std::collections::BTreeSet;

use countersign_contract::{Problems, Refusal};
use serde_json::Value;

use crate::Source;
use crate::draft::labelled;
use crate::notes::{Notes, list, quote};

/// The fields that say who did something to a task and when, and nothing of the work.
const BOOKKEEPING: &[&str] = &[
    "assignee",
    "closed_at",
    "closed_by_session",
    "comment_count",
    "compacted_at",
    "compacted_at_commit",
    "compaction_level",
    "content_hash",
    "created",
    "createdAt",
    "created_at",
    "created_by",
    "created_date",
    "dependency_count",
    "dependent_count",
    "lastModified",
    "original_size",
    "owner",
    "reporter",
    "source_repo",
    "started_at",
    "updated",
    "updatedAt",
    "updated_at",
    "updated_date",
];

#[derive(Default)]
pub(crate) struct Fields {
    pub problems: Problems,
    pub notes: Notes,
    left_out: BTreeSet<String>,
}

impl Fields {
    /// A text or a number, as text. What is missing is empty.
    pub fn text(&mut self, object: &Value, place: &str, field: &str) -> String {
        self.as_text(&object[field], || join(place, field))
    }

    fn as_text(&mut self, value: &Value, place: impl Fn() -> String) -> String {
        match value {
            Value::String(text) => text.trim().to_owned(),
            // Some tools write the id 1 as 1.0.
            Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            Value::Null => String::new(),
            _ => {
                self.problems.add(place(), "this is not a text", "Give a text or a number.");
                String::new()
            }
        }
    }

    pub fn list<'a>(&mut self, object: &'a Value, place: &str, field: &str) -> &'a [Value] {
        let value = &object[field];
        if !value.is_array() && !value.is_null() {
            let hint = "Put its items in square brackets.";
            self.problems.add(join(place, field), "this is not a list", hint);
        }
        value.as_array().map_or(&[], Vec::as_slice)
    }

    /// A list of texts or numbers.
    pub fn texts(&mut self, object: &Value, place: &str, field: &str) -> Vec<String> {
        let mut texts = Vec::new();
        for (at, value) in self.list(object, place, field).iter().enumerate() {
            texts.push(self.as_text(value, || format!("{}[{at}]", join(place, field))));
        }
        texts
    }

    /// A number, which may be written as a text, if the field has one.
    pub fn number(&mut self, object: &Value, place: &str, field: &str) -> Option<f64> {
        let text = self.text(object, place, field);
        let number = text.parse().ok();
        if number.is_none() && !text.is_empty() {
            self.problems.add(join(place, field), "this is not a number", "Give one, such as 1.");
        }
        number
    }

    /// A field that is true or false. What is missing is false.
    pub fn flag(&mut self, object: &Value, place: &str, field: &str) -> bool {
        let value = &object[field];
        if !value.is_null() && !value.is_boolean() {
            let hint = "Give true or false, without quotes.";
            self.problems.add(join(place, field), "this is neither true nor false", hint);
        }
        *value == true
    }

    /// The `title` that a task must have.
    pub fn title(&mut self, task: &Value, place: &str) -> String {
        let title = self.text(task, place, "title");
        if title.is_empty() {
            self.problems.add(place, "the task has no title", "Give an object with a `title`.");
        }
        title
    }

    /// Every field but those that are `used`, as lines of `name: value`.
    pub fn rest(&mut self, object: &Value, used: &[&str]) -> String {
        let mut lines = Vec::new();
        for (name, value) in object.as_object().into_iter().flatten() {
            if used.contains(&name.as_str()) {
                continue;
            }
            let text = display(value);
            if text.is_empty() {
                continue;
            }
            if BOOKKEEPING.contains(&name.as_str()) {
                self.left_out.insert(name.clone());
            } else {
                lines.push(labelled(name, &text));
            }
        }
        lines.join("\n")
    }

    /// The notes, or a refusal with every problem.
    pub fn finish(mut self, source: &Source<'_>) -> Result<Notes, Refusal> {
        self.problems.finish(source.what)?;
        if !self.left_out.is_empty() {
            let names = list(self.left_out.iter().map(quote));
            self.notes
                .add(format_args!("Fields that say nothing of the work were left out: {names}."));
        }
        Ok(self.notes)
    }
}

fn join(place: &str, field: &str) -> String {
    if place.is_empty() { field.to_owned() } else { format!("{place}.{field}") }
}

/// A value for a reader. It is empty if the value holds nothing.
fn display(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(items) => bullets(items.iter().map(display)),
        Value::Object(fields) if fields.is_empty() => String::new(),
        other => other.to_string(),
    }
}

/// One text as it is, or several as a list.
pub(crate) fn bullets(texts: impl IntoIterator<Item = String>) -> String {
    let mut texts: Vec<String> = texts.into_iter().filter(|text| !text.is_empty()).collect();
    if texts.len() == 1 {
        return texts.remove(0);
    }
    texts.iter().map(|text| format!("- {text}")).collect::<Vec<_>>().join("\n")
}
