//! Settings in JSON, which may have comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Addition, Content, Needs, not_a};

/// No client reads the looser forms, so a file that has one is broken already.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// `text` with what it needs, or `None` if it has all that.
pub fn merge(text: &str, needs: Needs<'_>) -> Result<Option<String>, String> {
    let document = CstRootNode::parse(text, &JSON_WITH_COMMENTS)
        .map_err(|error| format!("it is not valid JSON: {error}"))?;
    let root = document.object_value_or_create().ok_or("it is not a JSON object")?;
    for addition in needs(&root.to_serde_value().unwrap_or_default()) {
        add(&root, &addition)?;
    }
    let merged = document.to_string();
    Ok(if merged == text { None } else { Some(merged) })
}

fn add(root: &CstObject, addition: &Addition) -> Result<(), String> {
    let mut object = root.clone();
    for key in addition.tables {
        property(&object, key)?;
        object = object.object_value_or_create(key).ok_or_else(|| not_a("an object", key))?;
    }
    let key = addition.key;
    let existing = property(&object, key)?;
    match &addition.content {
        Content::Value(_) if existing.is_some() => {}
        Content::Value(value) => _ = object.append(key, input(value)),
        Content::Item(item) => {
            let list = object.array_value_or_create(key).ok_or_else(|| not_a("a list", key))?;
            if !list.elements().iter().any(|other| other.to_serde_value().as_ref() == Some(item)) {
                list.append(input(item));
            }
        }
    }
    Ok(())
}

/// The property `key`. If there are two, an addition to one might not be the one that counts.
fn property(object: &CstObject, key: &str) -> Result<Option<CstObjectProp>, String> {
    let mut found = object.properties();
    found.retain(|property| property.decoded_name().as_deref() == Some(key));
    if found.len() > 1 { Err(format!("it has `{key}` twice")) } else { Ok(found.pop()) }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
