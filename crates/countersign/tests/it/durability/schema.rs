//! The schema of everything that is stored, so that no change to the format goes unnoticed.
//!
//! If the snapshot differs, read "Changing the format" in `docs/storage.md` before you accept it.

use std::collections::BTreeSet;
use std::fmt::Write;

use countersign::Bundle;
use countersign::store::FORMAT_VERSION;
use countersign_machine::{Change, RecordFormat};
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value};

/// The schema of each stored type, by name. Descriptions are left out, since they are not stored.
fn stored_types() -> Map<String, Value> {
    let without_descriptions = RecursiveTransform(|schema: &mut Schema| {
        schema.remove("title");
        schema.remove("description");
    });
    let settings = SchemaSettings::draft2020_12().with_transform(without_descriptions);
    let mut generator = settings.into_generator();
    generator.subschema_for::<Change>();
    generator.subschema_for::<Bundle>();
    generator.subschema_for::<countersign_suite::CheckRun>();
    let mut types = generator.take_definitions(true);
    types.sort_keys();
    for schema in types.values_mut() {
        schema.sort_all_objects();
    }
    types
}

/// The name of every kind of event, as a journal spells it.
pub fn kinds_of_event() -> BTreeSet<String> {
    let types = stored_types();
    let mut kinds = BTreeSet::new();
    for variant in types["Event"]["oneOf"].as_array().unwrap() {
        // An event is a bare word, or an object with one field.
        let kind = variant.get("const").unwrap_or(&variant["required"][0]);
        kinds.insert(kind.as_str().unwrap().to_owned());
    }
    kinds
}

/// One line for each field or variant, so that a change shows as a short difference.
fn listing(types: &Map<String, Value>) -> String {
    let mut text = String::new();
    for (name, schema) in types {
        let mut rest = schema.as_object().unwrap().clone();
        let fields = rest.remove("properties").unwrap_or_default();
        let variants = rest.remove("oneOf").unwrap_or_default();
        rest.sort_keys();
        writeln!(text, "{name} {}", Value::Object(rest)).unwrap();
        for (field, schema) in fields.as_object().into_iter().flatten() {
            writeln!(text, "  {field}: {schema}").unwrap();
        }
        for variant in variants.as_array().into_iter().flatten() {
            writeln!(text, "  | {variant}").unwrap();
        }
    }
    text.replace("#/$defs/", "")
}

/// Whether `schema`, or any part of it, lists fields and yet admits others.
fn admits_unknown_fields(schema: &Value) -> bool {
    match schema {
        Value::Object(keywords) => {
            let is_open =
                keywords.contains_key("properties") && schema["additionalProperties"] != false;
            is_open || keywords.values().any(admits_unknown_fields)
        }
        Value::Array(items) => items.iter().any(admits_unknown_fields),
        _ => false,
    }
}

#[test]
fn the_stored_types_are_those_of_this_format() {
    assert_eq!(RecordFormat::CURRENT.number(), FORMAT_VERSION);
    insta::assert_snapshot!(format!("format_{FORMAT_VERSION}"), listing(&stored_types()));
}

#[test]
fn every_stored_type_refuses_unknown_fields() {
    for (name, schema) in stored_types() {
        assert!(!admits_unknown_fields(&schema), "`{name}` needs `#[serde(deny_unknown_fields)]`");
    }
}
