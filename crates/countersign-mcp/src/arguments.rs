//! Reading a call's arguments as models really send them.

use countersign::error::{Problems, choose_from};
use countersign::{Error, ErrorCode, Limits, Result, parse};
use serde_json::{Map, Value};

use crate::catalogue::{Kind, Parameter, Tool};

/// Arguments that have the types of their tool's table. Each is taken once, so that
/// [`finish`](Self::finish) can refuse what the action would otherwise ignore.
pub struct Arguments(Map<String, Value>);

impl Arguments {
    /// Refuses with every problem at once. A null or an empty text counts as left out.
    pub fn read(tool: &Tool, given: Map<String, Value>, limits: &Limits) -> Result<Self> {
        let mut read = Map::new();
        let mut problems = Problems::new();
        for (name, value) in given {
            let Some(parameter) = tool.parameters.iter().find(|known| known.name == name) else {
                let known = tool.parameters.iter().map(|known| known.name);
                let hint = choose_from(&name, known);
                problems.add(format!("{name:.100}"), "there is no such argument", hint);
                continue;
            };
            if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
                continue;
            }
            let value = decode(parameter, value, limits)?;
            if let Some(hint) = misfit(parameter.kind, &value) {
                problems.add(&name, "this is not a value that it takes", hint);
            }
            read.insert(name, value);
        }
        for name in tool.required.iter().filter(|name| !read.contains_key(**name)) {
            problems.add(*name, "this is missing", "The tool's schema says what it is.");
        }
        problems.finish(&format!("the call of `{}`", tool.name))?;
        Ok(Self(read))
    }

    pub fn value(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name)
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.value(name)?.as_str().map(|text| text.trim().to_owned())
    }

    pub fn count(&mut self, name: &str) -> Option<u64> {
        self.value(name)?.as_u64()
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.value(name) == Some(Value::Bool(true))
    }

    /// The number of a page or a part. The default is the first, 1.
    pub fn position(&mut self, name: &str) -> usize {
        self.count(name).map_or(1, |number| number.try_into().unwrap_or(usize::MAX))
    }

    pub fn required_text(&mut self, name: &str, hint: &str) -> Result<String> {
        self.text(name).ok_or_else(|| missing(name, hint))
    }

    /// Takes those of `names` that were given.
    pub fn fields(&mut self, names: &[&str]) -> Map<String, Value> {
        names.iter().filter_map(|name| self.0.remove_entry(*name)).collect()
    }

    /// Refuses any argument that was not taken.
    pub fn finish(self, action: &str) -> Result<()> {
        let mut problems = Problems::new();
        for name in self.0.keys() {
            problems.add(name, format!("this has no meaning for {action}"), "Leave it out.");
        }
        Ok(problems.finish("the call")?)
    }
}

pub fn missing(name: &str, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("`{name}` is missing"), hint)
}

/// Models often send an object, a list, a number or a flag as a string of JSON. This decodes it, once.
fn decode(parameter: &Parameter, value: Value, limits: &Limits) -> Result<Value> {
    if parameter.kind == Kind::Ids {
        return Ok(ids_as_text(value));
    }
    let takes_json = matches!(parameter.kind, Kind::Object | Kind::List | Kind::Count | Kind::Flag);
    let text = match &value {
        Value::String(text) if takes_json => text,
        _ => return Ok(value),
    };
    match parse::json(text, &format!("`{}`", parameter.name), limits) {
        Ok(decoded) => Ok(decoded),
        Err(refusal) if text.trim_start().starts_with(['{', '[']) => Err(refusal.into()),
        // It was never meant as JSON, so saying what kind is wanted helps more than a syntax error.
        Err(_) => Ok(value),
    }
}

/// Models also send one id as a number, and several as a list.
fn ids_as_text(value: Value) -> Value {
    let as_text = |id: &Value| id.as_str().map_or_else(|| id.to_string(), str::to_owned);
    match &value {
        Value::Array(ids) => ids.iter().map(as_text).collect::<Vec<_>>().join(",").into(),
        Value::Number(_) => as_text(&value).into(),
        _ => value,
    }
}

/// What to send instead, if `value` is not of this kind.
fn misfit(kind: Kind, value: &Value) -> Option<String> {
    let (fits, wanted) = match kind {
        Kind::Text | Kind::Ids => (value.is_string(), "text"),
        Kind::Count => (value.is_u64(), "a whole number"),
        Kind::Flag => (value.is_boolean(), "true or false"),
        Kind::Object => (value.is_object(), "an object"),
        Kind::List => (value.is_array(), "a list"),
        Kind::Document => {
            (value.is_string() || value.is_object() || value.is_array(), "text or an object")
        }
        Kind::OneOf(words) => {
            let word = value.as_str().unwrap_or_default().trim();
            if words.contains(&word) {
                return None;
            }
            return Some(choose_from(word, words.iter().copied()));
        }
    };
    if fits { None } else { Some(format!("Give {wanted}.")) }
}
