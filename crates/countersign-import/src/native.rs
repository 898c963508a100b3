//! Our own format: the `steps` of a plan reply, in JSON or TOML, with less that is required.

use countersign_contract::input;
use countersign_contract::{Problems, Refusal, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Source;
use crate::draft::{Draft, Item, Origin, paragraphs};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    /// What the plan is called.
    #[serde(default)]
    title: Option<String>,
    /// What holds for every step.
    #[serde(default)]
    background: Option<String>,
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
    let flags: Vec<Flags> =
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
    let mut items = Vec::new();
    for (index, (step, flags)) in file.steps.into_iter().zip(flags).enumerate() {
        let item = Item::new(step, Origin::place(format!("steps[{index}]")));
        items.push(Item { ticked: flags.done, is_parallel: flags.parallel, ..item });
    }
    let title = paragraphs(file.title.as_deref().map(str::trim));
    Ok(Draft { title, background: paragraphs(file.background), items, ..Draft::default() })
}

/// What a file can say of a step, and a plan reply cannot.
#[derive(Default)]
struct Flags {
    done: bool,
    parallel: bool,
}

/// Gives `step` the shape of a [`Step`], and returns the fields that this took out of it.
fn complete(index: usize, step: &mut Value, problems: &mut Problems) -> Flags {
    if step.is_string() {
        *step = json!({ "action": step.take() });
    }
    let Some(fields) = step.as_object_mut() else { return Flags::default() };
    for optional in ["id", "expected"] {
        if fields.get(optional).is_none_or(Value::is_null) {
            fields.insert(optional.to_owned(), "".into());
        }
    }
    let [done, parallel] = ["done", "parallel"].map(|name| {
        let value = fields.remove(name).unwrap_or_default();
        if !value.is_null() && !value.is_boolean() {
            let hint = "Give true or false, without quotes.";
            problems.add(format!("steps[{index}].{name}"), "this is neither true nor false", hint);
        }
        value == true
    });
    Flags { done, parallel }
}
