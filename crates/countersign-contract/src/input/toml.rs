//! TOML to a JSON value, with the line of every place.

use ::toml::de::{DeTable, DeValue};
use serde_json::Value;

use super::{Lines, Unparsed, field_place};
use crate::Problem;

pub(super) fn parse(text: &str, nesting: usize) -> Result<(Value, Lines), Unparsed> {
    let mut reader = Reader { lines: Lines::of(text) };
    let (table, errors) = DeTable::parse_recoverable(text);
    if errors.iter().any(|error| error.message().contains("recurs")) {
        return Err(Unparsed::TooDeep);
    }
    if !errors.is_empty() {
        return Err(Unparsed::Syntax(syntax_problems(text, &errors, &reader.lines)));
    }
    let value = reader.convert(DeValue::Table(table.into_inner()), Some(""), nesting)?;
    Ok((value, reader.lines))
}

/// One problem for each line that has an error.
fn syntax_problems(text: &str, errors: &[::toml::de::Error], lines: &Lines) -> Vec<Problem> {
    let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
    let has_odd_space: Vec<bool> = text.lines().map(|line| line.contains(is_odd_space)).collect();
    let mut problems = Vec::new();
    for error in errors.iter().take(1000) {
        let line = lines.line_at(error.span().map_or(0, |span| span.start));
        let hint = if has_odd_space.get(line - 1) == Some(&true) {
            "The line has a no-break or wide space. Outside quotes, type a plain one."
        } else {
            "Texts go in straight quotes, and a backslash inside double quotes is doubled."
        };
        let message = format!("this is not valid TOML: {}", error.message());
        problems.push(Problem::new("", message, hint).on_line(line));
    }
    // One slip sets off several errors on its line, and the first is the cause.
    problems.sort_by_key(|problem| problem.line);
    problems.dedup_by_key(|problem| problem.line);
    problems
}

/// Converts TOML values to JSON, and notes the line of each on the way.
struct Reader {
    lines: Lines,
}

impl Reader {
    fn convert(
        &mut self,
        value: DeValue<'_>,
        place: Option<&str>,
        levels_left: usize,
    ) -> Result<Value, Unparsed> {
        let inner = levels_left.checked_sub(1).ok_or(Unparsed::TooDeep);
        Ok(match value {
            // A text that spans lines reads the same whichever line endings the file was saved with.
            DeValue::String(text) => text.replace("\r\n", "\n").into(),
            DeValue::Boolean(flag) => flag.into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string().into(), Value::from),
            DeValue::Float(number) => number
                .as_str()
                .parse::<f64>()
                .ok()
                .filter(|n| n.is_finite())
                .map_or_else(|| number.to_string().into(), Value::from),
            DeValue::Array(items) => {
                let inner = inner?;
                let mut values = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    let offset = item.span().start;
                    let place =
                        place.and_then(|at| self.lines.note(format!("{at}[{index}]"), offset));
                    values.push(self.convert(item.into_inner(), place.as_deref(), inner)?);
                }
                Value::Array(values)
            }
            DeValue::Table(table) => {
                let inner = inner?;
                let mut fields = serde_json::Map::new();
                for (key, value) in table {
                    let place = place.and_then(|at| {
                        self.lines.note(field_place(at, key.get_ref()), key.span().start)
                    });
                    let value = self.convert(value.into_inner(), place.as_deref(), inner)?;
                    fields.insert(key.into_inner().into_owned(), value);
                }
                Value::Object(fields)
            }
        })
    }
}
