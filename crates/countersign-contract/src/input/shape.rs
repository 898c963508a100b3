//! Explains why a value does not fit one of our own types.
//!
//! Serde stops at the first fault. This walks the type's schema instead, reports every fault, and
//! puts a stand-in where each was. It knows only the keywords that our types generate.

use serde_json::{Map, Value};

use super::field_place;
use crate::{Period, Problems, Refusal, RunId, choose_from, nearest};

pub(super) const NO_SUCH_FIELD: &str = "there is no such field";

/// The value with its faults mended, or `None` if it is too far off for that to mean anything.
pub(super) fn mend(value: Value, schema: &Value, problems: &mut Problems) -> Option<Value> {
    walk(value, schema, "", problems)
}

/// The alternatives that a schema allows, less `null`.
fn branches(schema: &Value) -> Vec<&Value> {
    match schema.get("anyOf").or_else(|| schema.get("oneOf")).and_then(Value::as_array) {
        Some(alternatives) => alternatives.iter().flat_map(branches).collect(),
        None if schema["type"] == "null" => Vec::new(),
        None => vec![schema],
    }
}

fn type_of(schema: &Value) -> Option<&str> {
    let declared = &schema["type"];
    declared.as_str().or_else(|| {
        declared.as_array()?.iter().filter_map(Value::as_str).find(|name| *name != "null")
    })
}

/// The fixed words that any of `branches` allows.
fn words<'a>(branches: &[&'a Value]) -> Vec<&'a str> {
    let of = |branch: &&'a Value| {
        branch["enum"].as_array().into_iter().flatten().chain(branch.get("const"))
    };
    branches.iter().flat_map(of).filter_map(Value::as_str).collect()
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn in_plain_words(type_name: &str) -> &'static str {
    match type_name {
        "boolean" => "true or false",
        "number" => "a number with a fraction",
        "integer" => "a whole number",
        "string" => "a text",
        "array" => "a list",
        "object" => "an object",
        _ => "null",
    }
}

/// What `schema` asks for, in words that complete "Give …".
fn expected(schema: &Value) -> String {
    let branches = branches(schema);
    let words = words(&branches);
    if !words.is_empty() {
        return format!("one of `{}`", words.join("`, `"));
    }
    let describe =
        |branch: &&Value| match (branch["required"].as_array(), branch["x-kind"].as_str()) {
            (Some(fields), _) => format!(
                "an object with `{}`",
                fields.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("`, `")
            ),
            (_, Some("period")) => "a length of time with its unit, such as \"10m\"".to_owned(),
            _ => type_of(branch).map_or("a value", in_plain_words).to_owned(),
        };
    branches.iter().map(describe).collect::<Vec<_>>().join(", or ")
}

/// Reports where `value` does not fit `schema`, and returns it with those parts replaced.
fn walk(value: Value, schema: &Value, place: &str, problems: &mut Problems) -> Option<Value> {
    let branches = branches(schema);
    let words = words(&branches);
    if !words.is_empty()
        && let Some(word) = value.as_str()
    {
        if words.contains(&word) {
            return Some(value);
        }
        problems.add(
            place,
            format!("`{word:.100}` is not a known value"),
            choose_from(word, words.iter().copied()),
        );
        return nearest(word, words).map(Value::from);
    }
    let of_type = |name: &str| {
        branches.iter().copied().find(|branch| type_of(branch).is_none_or(|own| own == name))
    };
    let branch = match type_name(&value) {
        "integer" => of_type("integer").or_else(|| of_type("number")),
        name => of_type(name),
    };
    match (branch, value) {
        (Some(branch), value) if type_of(branch).is_none() => Some(value),
        (Some(branch), Value::Object(fields)) => walk_object(fields, branch, place, problems),
        (Some(branch), Value::Array(items)) => {
            let item = |(index, item)| {
                walk(item, &branch["items"], &format!("{place}[{index}]"), problems)
                    .or_else(|| stand_in(&branch["items"]))
            };
            Some(items.into_iter().enumerate().filter_map(item).collect())
        }
        (Some(branch), value) => check_scalar(value, branch, place, problems),
        // People write an id as a number, and a list of one text as that text. Neither is ambiguous.
        (None, Value::Number(number))
            if !number.is_f64() && branches.iter().any(|branch| branch["x-kind"] == "name") =>
        {
            Some(number.to_string().into())
        }
        (None, text @ Value::String(_))
            if of_type("array").is_some_and(|list| holds_only_texts(&list["items"])) =>
        {
            walk(Value::Array(vec![text]), schema, place, problems)
        }
        (None, other) => {
            problems.add(
                place,
                format!("this is {}", in_plain_words(type_name(&other))),
                format!("Give {}.", expected(schema)),
            );
            None
        }
    }
}

fn holds_only_texts(items: &Value) -> bool {
    branches(items).iter().all(|branch| type_of(branch) == Some("string"))
}

fn check_scalar(
    value: Value,
    schema: &Value,
    place: &str,
    problems: &mut Problems,
) -> Option<Value> {
    let fault: Option<Refusal> = match (schema["x-kind"].as_str(), value.as_str()) {
        (Some("period"), Some(text)) => text.parse::<Period>().err(),
        (Some("run id"), Some(text)) => text.parse::<RunId>().err(),
        _ => None,
    };
    if let Some(fault) = fault {
        problems.add(place, fault.message, fault.hint);
        return None;
    }
    let least = schema["minimum"].as_f64().unwrap_or(f64::MIN);
    let most = schema["maximum"].as_f64().unwrap_or(u32::MAX.into());
    if value.as_f64().is_some_and(|number| !(least..=most).contains(&number)) {
        let kind = if type_of(schema) == Some("number") { "a number" } else { "a whole number" };
        problems.add(
            place,
            format!("{value} is out of range"),
            format!("Give {kind} from {} to {most}.", least.max(0.0)),
        );
        return None;
    }
    Some(value)
}

fn walk_object(
    fields: Map<String, Value>,
    schema: &Value,
    place: &str,
    problems: &mut Problems,
) -> Option<Value> {
    let known = schema["properties"].as_object();
    let names = || known.into_iter().flat_map(Map::keys).map(String::as_str);
    let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut mended = Map::new();
    let mut misspelt = Vec::new();
    for (key, value) in fields {
        let here = field_place(place, &key);
        let field = match known.and_then(|known| known.get(&key)) {
            Some(field) => Some(field),
            None => schema.get("additionalProperties").filter(|others| **others != false),
        };
        match field {
            None => {
                let hint =
                    if problems.is_full() { String::new() } else { choose_from(&key, names()) };
                problems.add(here, NO_SUCH_FIELD, hint);
                misspelt.push((key, value));
            }
            // A field that is `null` counts as left out.
            Some(field) if value.is_null() && known.is_some() && type_of(field).is_some() => {}
            Some(field) => {
                if let Some(value) = walk(value, field, &here, problems) {
                    mended.insert(key, value);
                }
            }
        }
    }
    // Reading a misspelt field as what was meant keeps one slip from causing a second problem.
    for (key, value) in misspelt.into_iter().take(20) {
        if let Some(meant) = nearest(&key, names()).filter(|meant| !mended.contains_key(*meant)) {
            let value =
                walk(value, &schema["properties"][meant], &field_place(place, &key), problems);
            if let Some(value) = value {
                mended.insert(meant.to_owned(), value);
            }
        }
    }
    let mut usable = true;
    for name in required() {
        if !mended.contains_key(name) {
            let field = &schema["properties"][name];
            let meaning = field["description"].as_str().unwrap_or_default();
            problems.add(
                field_place(place, name),
                "this is missing",
                format!("Give {}. {meaning}", expected(field)).trim_end(),
            );
            // A word at the top, such as a reply's `outcome`, decides what the rest means. A guess
            // at it would only cause false problems.
            if place.is_empty() && !words(&branches(field)).is_empty() {
                usable = false;
            }
            if let Some(value) = stand_in(field) {
                mended.insert(name.to_owned(), value);
            }
        }
    }
    if usable { Some(Value::Object(mended)) } else { None }
}

/// A harmless value that fits `schema`, to take the place of one that is missing or wrong.
fn stand_in(schema: &Value) -> Option<Value> {
    let branches = branches(schema);
    if let Some(word) = words(&branches).first() {
        return Some((*word).into());
    }
    let branch = branches.first()?;
    match (type_of(branch)?, branch["x-kind"].as_str()) {
        ("string", None | Some("name")) => Some("".into()),
        ("array", _) => Some(Value::Array(Vec::new())),
        ("object", _) => walk_object(Map::new(), branch, "stand-in", &mut Problems::new()),
        _ => None,
    }
}

/// Widens `schema` by the two shorthands that [`walk`] takes.
pub(super) fn admit_shorthands(schema: &mut Value) {
    let is_list_of_texts = type_of(schema) == Some("array") && holds_only_texts(&schema["items"]);
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(admit_shorthands),
        Value::Array(items) => items.iter_mut().for_each(admit_shorthands),
        _ => {}
    }
    if is_list_of_texts {
        let (description, item) = (schema["description"].clone(), schema["items"].clone());
        *schema = serde_json::json!({ "anyOf": [schema.take(), item] });
        if description.is_string() {
            schema["description"] = description;
        }
    } else if schema["x-kind"] == "name" {
        schema["type"] = serde_json::json!(["string", "integer"]);
    }
}
