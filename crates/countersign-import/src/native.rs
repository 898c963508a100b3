//! Our own format: the `steps` of a plan reply, in JSON or TOML, with less that is required.

use countersign_contract::input;
use countersign_contract::{Problems, Refusal, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Draft, Item, Origin, Source, paragraphs};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    /// What the plan is called.
    #[serde(default)]
    title: Option<String>,
    /// The steps, each with an `action`.
    steps: Vec<Step>,
}

pub(super) fn read(written: &Value, source: &Source<'_>) -> Result<Draft, Refusal> {
    source.refuse_any_tag()?;
    let list = written.get("steps").unwrap_or(written);
    source.admit_items(list.as_array().map_or(0, Vec::len))?;

    let mut value = if written.is_array() { json!({ "steps": written }) } else { written.clone() };
    let mut problems = Problems::new();
    let steps = value.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
    let ticks: Vec<bool> =
        steps.enumerate().map(|(index, step)| complete(index, step, &mut problems)).collect();
    let file = input::read::<PlanFile>(&value, &mut problems);
    for (index, step) in file.iter().flat_map(|file| &file.steps).enumerate() {
        let place = format_args!("steps[{index}].action");
        problems.require_text(&step.action, place, "Say what to do.");
    }
    let file = match file {
        Some(file) if problems.is_empty() => file,
        _ => return Err(problems.refuse(source.what)),
    };
    let item = |(index, (step, ticked))| {
        let origin = Origin { place: format!("steps[{index}]"), line: None };
        Item { step, ticked, shelved: None, origin }
    };
    let items = file.steps.into_iter().zip(ticks).enumerate().map(item).collect();
    Ok(Draft { title: paragraphs(file.title), items, ..Draft::default() })
}

/// Gives `step` the shape of a [`Step`], and says whether it was marked as done.
fn complete(index: usize, step: &mut Value, problems: &mut Problems) -> bool {
    if step.is_string() {
        *step = json!({ "action": step.take() });
    }
    let Some(fields) = step.as_object_mut() else { return false };
    for optional in ["id", "expected"] {
        if fields.get(optional).is_none_or(Value::is_null) {
            fields.insert(optional.to_owned(), "".into());
        }
    }
    let done = fields.remove("done").unwrap_or_default();
    if !done.is_null() && !done.is_boolean() {
        let hint = "Give true or false, without quotes.";
        problems.add(format!("steps[{index}].done"), "this is neither true nor false", hint);
    }
    done == true
}
