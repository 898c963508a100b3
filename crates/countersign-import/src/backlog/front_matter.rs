//! The YAML at the top of a task file, as far as Backlog.md uses it: texts and lists of texts.

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};
use serde_json::{Map, Value};

/// The fields of `yaml`. Whatever is nested in a field becomes one flat list of its texts. The
/// parser's events are used, and not a tree, so that no alias is ever expanded.
pub(super) fn parse(yaml: &str) -> Result<Value, ScanError> {
    let yaml: Vec<String> = yaml.lines().map(without_bare_handles).collect();
    let yaml = yaml.join("\n");
    let mut fields = Map::new();
    let (mut depth, mut name, mut list) = (0, None, Vec::new());
    for event in Parser::new_from_str(&yaml) {
        let value = match event?.0 {
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                if depth != 1 {
                    continue;
                }
                Value::Array(std::mem::take(&mut list))
            }
            Event::Scalar(text, ScalarStyle::Plain, ..) if matches!(&*text, "" | "~" | "null") => {
                Value::Null
            }
            Event::Scalar(text, ..) => Value::String(text.into_owned()),
            Event::Alias(_) => Value::Null,
            _ => continue,
        };
        if depth > 1 {
            list.push(value);
        } else if let Some(name) = name.take() {
            fields.insert(name, value);
        } else {
            name = Some(value.as_str().unwrap_or_default().to_owned());
        }
    }
    Ok(Value::Object(fields))
}

/// Backlog.md accepts `assignee: @name`, though in YAML no bare text can start with `@`.
fn without_bare_handles(line: &str) -> String {
    if line.starts_with("assignee:") || line.starts_with("reporter:") {
        line.replace('@', "")
    } else {
        line.to_owned()
    }
}
