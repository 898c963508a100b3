//! Schemas in the strict form of OpenAI's structured outputs, in which every field is required.

use serde_json::{Map, Value, json};

/// The keywords that say the same in the strict form. The others only narrow a value, and the engine checks those.
const KEPT: [&str; 3] = ["type", "enum", "description"];

/// `schema` with each optional field required and nullable, or `None` if a part of it is free-form.
pub(crate) fn strict(schema: &Value) -> Option<Value> {
    let mut form = Map::new();
    for keyword in KEPT {
        if let Some(value) = schema.get(keyword) {
            form.insert(keyword.to_owned(), value.clone());
        }
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        form.insert("anyOf".to_owned(), branches.iter().map(strict).collect::<Option<_>>()?);
        return Some(form.into());
    }
    let types: Vec<&str> = match &schema["type"] {
        Value::String(only) => vec![only],
        Value::Array(several) => several.iter().filter_map(Value::as_str).collect(),
        _ => return None,
    };
    if types.contains(&"array") {
        form.insert("items".to_owned(), strict(&schema["items"])?);
    }
    if types.contains(&"object") {
        let fields = strict_fields(schema)?;
        form.insert("required".to_owned(), fields.keys().cloned().collect());
        form.insert("properties".to_owned(), fields.into());
        form.insert("additionalProperties".to_owned(), false.into());
    }
    Some(form.into())
}

fn strict_fields(schema: &Value) -> Option<Map<String, Value>> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut fields = Map::new();
    for (name, field) in schema["properties"].as_object()? {
        let mut field = strict(field)?;
        if !required.iter().any(|other| other == name) {
            field = json!({ "anyOf": [field, { "type": "null" }] });
        }
        fields.insert(name.clone(), field);
    }
    Some(fields)
}

/// Takes out the fields that are null, which a strict schema made the model write.
pub(crate) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}
