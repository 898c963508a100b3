//! JSON to a value, stricter than `serde_json` in two ways: repeated keys and nesting.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Lines, Unparsed, field_place};
use crate::{Limits, Problem};

pub(super) fn parse(text: &str, nesting: usize) -> Result<Value, Unparsed> {
    let too_deep = Cell::new(false);
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = Strict { levels_left: nesting.min(Limits::DEEPEST), too_deep: &too_deep }
        .deserialize(&mut deserializer);
    let error = match value {
        Ok(value) => match deserializer.end() {
            Ok(()) => return Ok(value),
            Err(error) => error,
        },
        Err(error) => error,
    };
    if too_deep.get() {
        return Err(Unparsed::TooDeep);
    }
    let hint =
        "Write one JSON value, with straight double quotes, no comments and no trailing commas.";
    let problem = Problem::new("", format!("this is not valid JSON: {error}"), hint);
    Err(Unparsed::Syntax(vec![problem.on_line(error.line().max(1))]))
}

/// The lines of a text that has been parsed before. Each raw value is a slice of it.
pub(super) fn lines(text: &str) -> Lines {
    let mut lines = Lines::of(text);
    let mut todo = vec![(String::new(), text.trim_start())];
    while let Some((place, raw)) = todo.pop() {
        let parts: Vec<(String, &RawValue)> = if raw.starts_with('{') {
            let fields: BTreeMap<String, _> = serde_json::from_str(raw).unwrap_or_default();
            fields.into_iter().map(|(key, part)| (field_place(&place, &key), part)).collect()
        } else if raw.starts_with('[') {
            let items: Vec<_> = serde_json::from_str(raw).unwrap_or_default();
            items
                .into_iter()
                .enumerate()
                .map(|(at, part)| (format!("{place}[{at}]"), part))
                .collect()
        } else {
            continue;
        };
        for (place, part) in parts {
            let offset = part.get().as_ptr().addr() - text.as_ptr().addr();
            if let Some(place) = lines.note(place, offset) {
                todo.push((place, part.get()));
            }
        }
    }
    lines
}

/// Reads one value, and refuses a repeated key or more than `levels_left` levels of nesting.
#[derive(Clone, Copy)]
struct Strict<'a> {
    levels_left: usize,
    too_deep: &'a Cell<bool>,
}

impl Strict<'_> {
    /// The reader for the values inside a list or an object.
    fn inner<E: Error>(self) -> Result<Self, E> {
        if self.levels_left == 0 {
            self.too_deep.set(true);
            return Err(E::custom("nested too deeply"));
        }
        Ok(Self { levels_left: self.levels_left - 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })+
    };
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if fields.contains_key(&key) {
                return Err(A::Error::custom(format_args!("the key `{key:.100}` is given twice")));
            }
            fields.insert(key, access.next_value_seed(inner)?);
        }
        Ok(Value::Object(fields))
    }
}
