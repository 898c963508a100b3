//! Damage that leaves JSON well formed, so that it gets past the parser to the code behind.

use serde_json::{Value, json};

use crate::choices::Choices;

/// A value's JSON pointer, split into its parent's and its own key.
type Place = (String, String);

fn places(value: &Value, pointer: &str, found: &mut Vec<Place>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|at: usize| at.to_string()).zip(items).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => return,
    };
    for (key, child) in children.into_iter().filter(|(key, _)| !key.contains(['/', '~'])) {
        places(child, &format!("{pointer}/{key}"), found);
        found.push((pointer.to_owned(), key));
    }
}

fn is_index(key: &str) -> bool {
    key.parse::<usize>().is_ok()
}

fn last_key(pointer: &str) -> &str {
    pointer.rsplit('/').next().unwrap_or_default()
}

/// A value of `donor` that could stand at `place`: under the same key, or in a list of the same name.
fn lookalike(donor: &Value, (parent, key): &Place, choices: &mut Choices) -> Option<Value> {
    let mut alike = Vec::new();
    places(donor, "", &mut alike);
    alike.retain(|(other_parent, other_key)| match is_index(key) {
        true => is_index(other_key) && last_key(other_parent) == last_key(parent),
        false => other_key == key,
    });
    let (parent, key) = alike.get(choices.below(alike.len()))?;
    donor.pointer(&format!("{parent}/{key}")).cloned()
}

fn extreme(old: &Value, choices: &mut Choices) -> Value {
    match old {
        Value::Bool(flag) => json!(!flag),
        Value::Number(_) => {
            json!(choices.pick(&[0, 1, 2, 7, u32::MAX.into(), i64::MAX as u64, u64::MAX]))
        }
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        _ => json!(choices.text()),
    }
}

/// Removes, replaces or adds one value somewhere in `value`. New parts come from `donor`.
pub fn edit(value: &mut Value, donor: &Value, choices: &mut Choices) -> Option<()> {
    let mut found = Vec::new();
    places(value, "", &mut found);
    let place = found.get(choices.below(found.len()))?;
    let (pointer, key) = (format!("{}/{}", place.0, place.1), &place.1);
    match choices.below(4) {
        0 => match value.pointer_mut(&place.0)? {
            Value::Array(items) => _ = items.remove(key.parse().ok()?),
            parent => _ = parent.as_object_mut()?.remove(key),
        },
        1 => *value.pointer_mut(&pointer)? = lookalike(donor, place, choices)?,
        2 => {
            let old = value.pointer_mut(&pointer)?;
            *old = extreme(old, choices);
        }
        _ => match (lookalike(donor, place, choices)?, value.pointer_mut(&place.0)?) {
            (new, Value::Array(items)) => items.insert(key.parse().ok()?, new),
            (Value::Object(new), parent) => parent[key].as_object_mut()?.extend(new),
            _ => return None,
        },
    }
    Some(())
}

/// Replaces a few runs of `bytes` with the fuzzer's own, and may cut off the end.
pub fn splice(bytes: &mut Vec<u8>, choices: &mut Choices) {
    while !choices.is_spent() {
        // Counting from the end as well makes it easy to hit the last line.
        let offset = choices.below(bytes.len() + 1);
        let start = if choices.one_in(2) { bytes.len() - offset } else { offset };
        let end = if choices.one_in(8) { usize::MAX } else { start + choices.below(8) };
        bytes.splice(start..end.min(bytes.len()), choices.bytes().iter().copied());
    }
}
