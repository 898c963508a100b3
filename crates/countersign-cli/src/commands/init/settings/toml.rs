//! Settings in TOML.

use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::{Addition, Content, Needs, not_a};

/// `text` with what it needs, or `None` if it has all that.
pub fn merge(text: &str, needs: Needs<'_>) -> Result<Option<String>, String> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let line = before.split(|byte| *byte == b'\n').count();
        format!("it is not valid TOML: {} on line {line}", error.message())
    })?;
    let settings: Value =
        toml_edit::de::from_document(document.clone()).map_err(|error| error.to_string())?;
    let before = document.to_string();
    for addition in needs(&settings) {
        add(document.as_table_mut(), &addition)?;
    }
    let merged = document.to_string();
    if merged == before {
        return Ok(None);
    }
    // The editor ends each line that it writes with a bare line feed.
    if text.contains("\r\n") {
        return Ok(Some(merged.replace("\r\n", "\n").replace('\n', "\r\n")));
    }
    Ok(Some(merged))
}

fn add(mut table: &mut dyn TableLike, addition: &Addition) -> Result<(), String> {
    for key in addition.tables {
        if !table.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(key, Item::Table(new));
        }
        let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
        table = inner.ok_or_else(|| not_a("a table", key))?;
    }
    let key = addition.key;
    match &addition.content {
        Content::Value(value) => _ = table.entry(key).or_insert(Item::Value(in_toml(value)?)),
        Content::Item(item) => {
            let list = table.entry(key).or_insert(toml_edit::value(Array::new()));
            let list = list.as_array_mut().ok_or_else(|| not_a("a list", key))?;
            if !list.iter().any(|other| other.as_str() == item.as_str()) {
                list.push(in_toml(item)?);
            }
        }
    }
    Ok(())
}

fn in_toml(value: &Value) -> Result<toml_edit::Value, String> {
    value.serialize(ValueSerializer::new()).map_err(|error| error.to_string())
}
