//! Reads what people and agents write: bytes to text, text to a value, and a value to a type, with
//! every problem reported at once.

mod json;
mod lines;
mod shape;
mod toml;

use std::borrow::Cow;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::lines::Lines;
use crate::{ErrorCode, Limits, Problem, Problems, Refusal};

/// Turns a file's bytes into text: UTF-8, or UTF-16 with its byte order mark.
pub fn decode<'a>(bytes: &'a [u8], what: &str) -> Result<Cow<'a, str>, Refusal> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let fault =
        if malformed { text.find(['\0', char::REPLACEMENT_CHARACTER]) } else { text.find('\0') };
    match fault {
        None => Ok(text),
        Some(at) => Err(Refusal::new(
            ErrorCode::InvalidInput,
            format!("{what} is not UTF-8 text (line {})", text[..at].matches('\n').count() + 1),
            "Save it in the UTF-8 encoding and try again.",
        )),
    }
}

/// The text of a file that another program owns, however an editor saved it: with no byte order mark,
/// and with `\n` at the ends of its lines. What is not valid in its encoding is replaced.
pub fn decode_leniently(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The JSON Schema of `T`, in one piece with no references.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The JSON Schema of a file that is read as a `T`. Like the reader, it takes one text for a list of
/// texts, and a number for a name.
pub fn file_schema<T: JsonSchema>() -> Value {
    let mut schema = schema_of::<T>();
    shape::admit_shorthands(&mut schema);
    schema
}

/// Reads `value` as a `T`, and adds all that is wrong with its shape to `problems`.
///
/// Where it can, it still returns a `T` with stand-ins for the wrong parts, so that the caller can
/// go on to find the problems of meaning too. Use the `T` for nothing else unless `problems` is empty.
pub fn read<T: DeserializeOwned + JsonSchema>(value: &Value, problems: &mut Problems) -> Option<T> {
    // Serde would also read a struct from a list, which no file of ours may be.
    if value.is_object()
        && let Ok(read) = T::deserialize(value)
    {
        return Some(read);
    }
    let mended = shape::mend(value.clone(), &schema_of::<T>(), problems)?;
    match serde_json::from_value(mended) {
        Ok(read) => Some(read),
        Err(error) => {
            if problems.is_empty() {
                problems.add("", error.to_string(), "Compare it with the schema.");
            }
            None
        }
    }
}

/// A parsed JSON or TOML file that remembers which line each value came from.
#[derive(Debug, Clone)]
pub struct Document {
    what: String,
    value: Value,
    source: Source,
}

#[derive(Debug, Clone)]
enum Source {
    Toml(Lines),
    /// The text, whose lines are worked out only for a refusal.
    Json(String),
    /// JSON on one line, where naming the line would not help.
    OneLine,
}

impl Document {
    /// Parses JSON if the text opens with `{`, and TOML otherwise. `what` names it in refusals.
    pub fn parse(bytes: &[u8], what: &str, limits: &Limits) -> Result<Self, Refusal> {
        Limits::enforce(what, bytes.len(), limits.input_bytes, "input_bytes")?;
        let text = decode(bytes, what)?;
        // No TOML opens with a slash, so a comment there is better explained as a fault in JSON.
        if unfenced(&text).trim_start().starts_with(['{', '/']) {
            Self::json(&text, what, limits)
        } else {
            Self::toml(&text, what, limits)
        }
    }

    /// Parses JSON. A key that is given twice is refused, since either value could be meant.
    pub fn json(text: &str, what: &str, limits: &Limits) -> Result<Self, Refusal> {
        let text = &*unfenced(text);
        let source = if text.trim().contains('\n') {
            Source::Json(text.to_owned())
        } else {
            Source::OneLine
        };
        let parsed = json::parse(text, limits.nesting).map(|value| (value, source));
        Self::from_parsed(parsed, what, limits)
    }

    /// Parses TOML.
    pub fn toml(text: &str, what: &str, limits: &Limits) -> Result<Self, Refusal> {
        let parsed = toml::parse(&unfenced(text), limits.nesting);
        Self::from_parsed(parsed.map(|(value, lines)| (value, Source::Toml(lines))), what, limits)
    }

    fn from_parsed(
        parsed: Result<(Value, Source), Unparsed>,
        what: &str,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let mut problems = Problems::new();
        match parsed {
            Ok((value, source)) => return Ok(Self { what: what.to_owned(), value, source }),
            Err(Unparsed::TooDeep) => Limits::enforce(
                &format!("the nesting of {what}"),
                usize::MAX,
                limits.nesting.min(Limits::DEEPEST),
                "nesting",
            )?,
            Err(Unparsed::Syntax(faults)) => {
                for fault in faults {
                    problems.push(fault);
                }
            }
        }
        Err(problems.refuse(what))
    }

    /// The parsed value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The parsed value, without its lines.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// Reads the document as a `T` and hands that to `check`, which adds the problems of meaning.
    /// The refusal lists both kinds, each on its line.
    pub fn read<T: DeserializeOwned + JsonSchema, U>(
        &self,
        check: impl FnOnce(T, &mut Problems) -> U,
    ) -> Result<U, Refusal> {
        let mut problems = Problems::new();
        match read(&self.value, &mut problems).map(|draft| check(draft, &mut problems)) {
            Some(checked) if problems.is_empty() => Ok(checked),
            _ => {
                let mut refusal = problems.refuse(&self.what);
                if matches!(self.source, Source::Toml(_)) {
                    point_to_the_top(&mut refusal, &schema_of::<T>());
                }
                Err(self.locate(refusal))
            }
        }
    }

    /// Gives each problem of `refusal` the line of its place, or of the nearest value around it.
    pub fn locate(&self, mut refusal: Refusal) -> Refusal {
        let lines = match &self.source {
            Source::Toml(lines) => lines,
            Source::Json(text) => &json::lines(text),
            Source::OneLine => &Lines::default(),
        };
        for problem in &mut refusal.problems {
            problem.line = problem.line.or_else(|| lines.find(&problem.place));
        }
        refusal.problems.sort_by_key(|problem| problem.line);
        refusal
    }
}

/// Explains keys of the top level that stand in a table, as a line added at the end of a TOML file does.
fn point_to_the_top(refusal: &mut Refusal, schema: &Value) {
    for problem in &mut refusal.problems {
        if problem.message == shape::NO_SUCH_FIELD
            && let Some((_, key)) = problem.place.rsplit_once('.')
            && schema["properties"].get(key).is_some()
        {
            problem.hint = format!(
                "If you mean the file's own `{key}`, move it above the first `[table]`. {}",
                problem.hint
            );
        }
    }
}

/// A text that is one fenced block, as copied from a chat or a page, without the fence. Its lines keep their numbers.
fn unfenced(text: &str) -> Cow<'_, str> {
    let fenced = text.trim_start();
    let leading_space = &text[..text.len() - fenced.len()];
    if fenced.starts_with("```")
        && let Some(end_of_line) = fenced.find('\n')
        && let Some(body) = fenced[end_of_line..].trim_end().strip_suffix("```")
    {
        return format!("{leading_space}{}", body.trim_end_matches('`')).into();
    }
    text.into()
}

enum Unparsed {
    TooDeep,
    Syntax(Vec<Problem>),
}

fn field_place(place: &str, key: &str) -> String {
    let key: String = key.chars().take(100).collect();
    if place.is_empty() { key } else { format!("{place}.{key}") }
}
