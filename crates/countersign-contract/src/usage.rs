//! What an agent says that a call took.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const UNITS_PER_DOLLAR: f64 = 1e9;
/// Up to this many dollars, an amount is the same after it was written as a JSON number and read again.
const MOST_DOLLARS: f64 = 1e6;

/// An amount of US dollars. It is kept in billionths, so that sums are exact, and written as a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(u64);

impl Cost {
    /// That many dollars, or `None` if the number is not between zero and a million.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        if (0.0..=MOST_DOLLARS).contains(&dollars) {
            Some(Self((dollars * UNITS_PER_DOLLAR).round() as u64))
        } else {
            None
        }
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / UNITS_PER_DOLLAR
    }

    /// What is left after `other` is taken away, or nothing if that is more.
    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// A sum stops at a million dollars.
impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).min((MOST_DOLLARS * UNITS_PER_DOLLAR) as u64))
    }
}

/// To the cent, or to four places for less than a cent, so that a small cost does not read as none.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.dollars();
        let places = if dollars > 0.0 && dollars < 0.01 { 4 } else { 2 };
        write!(f, "${dollars:.places$}")
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.dollars())
    }
}

impl<'de> Deserialize<'de> for Cost {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_dollars(f64::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("a cost is between 0 and 1000000 dollars"))
    }
}

impl JsonSchema for Cost {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Cost".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "minimum": 0, "maximum": MOST_DOLLARS as u64 })
    }
}

/// What calls on an agent took, by the agent's own report. What it did not report is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens that the model read, from a cache too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// The tokens that the model wrote, its reasoning too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The cost, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

impl Usage {
    /// A report of these numbers of tokens.
    pub fn tokens(input: u64, output: u64) -> Self {
        Self { input_tokens: Some(input), output_tokens: Some(output), cost: None }
    }

    /// Adds the cost, in US dollars. A number that is no [`Cost`], such as a negative one, is no report.
    #[must_use]
    pub fn with_cost(self, dollars: f64) -> Self {
        Self { cost: Cost::from_dollars(dollars), ..self }
    }

    /// Whether it tells of no token and no cost.
    pub fn is_nothing(&self) -> bool {
        self.input_tokens.unwrap_or(0) == 0
            && self.output_tokens.unwrap_or(0) == 0
            && self.cost.unwrap_or_default() == Cost::default()
    }
}

/// Adds up what was reported. A figure stays `None` only if neither side has it.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        if let Some(tokens) = other.input_tokens {
            self.input_tokens = Some(self.input_tokens.unwrap_or(0).saturating_add(tokens));
        }
        if let Some(tokens) = other.output_tokens {
            self.output_tokens = Some(self.output_tokens.unwrap_or(0).saturating_add(tokens));
        }
        if let Some(cost) = other.cost {
            self.cost = Some(self.cost.unwrap_or_default() + cost);
        }
    }
}
