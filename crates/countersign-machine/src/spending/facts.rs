//! What the journal records of calls on agents.

use std::ops::AddAssign;
use std::time::Duration;

use countersign_contract::{Cost, Role, Usage, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::is_default;

words! {
    /// What came of a call on an agent.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum CallEnd {
        /// Its reply was taken.
        #[default]
        Answered = "answered",
        /// Its reply was refused.
        Refused = "refused",
        /// It gave no reply.
        Failed = "failed",
        /// The driver was stopped, or the run moved on without it.
        Stopped = "stopped",
    }
}

/// One call that a driver made on an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallRecord {
    /// The agent, by its own role.
    pub agent: Role,
    /// How long it took, in milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub millis: u64,
    /// Whether the agent is a command, and not the embedding program's code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launched: bool,
    /// What came of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: CallEnd,
    /// What the agent says that it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported: Usage,
}

/// What calls on agents have taken. The tokens and the cost are the agents' own reports, and are null if none made one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Spent {
    /// How many calls were made, with those that were refused or failed.
    pub calls: u64,
    /// How long they took in all.
    #[serde(rename = "seconds", with = "seconds")]
    #[schemars(with = "f64")]
    pub time: Duration,
    /// The tokens that models read.
    pub input_tokens: Option<u64>,
    /// The tokens that models wrote.
    pub output_tokens: Option<u64>,
    /// The cost, in US dollars.
    pub cost: Option<Cost>,
    /// How many of the calls reported no cost, and so are not in `cost`.
    pub calls_without_cost: u64,
}

impl Spent {
    /// The tokens and the cost.
    pub fn reported(&self) -> Usage {
        let mut usage = Usage::default();
        usage.input_tokens = self.input_tokens;
        usage.output_tokens = self.output_tokens;
        usage.cost = self.cost;
        usage
    }
}

impl From<&CallRecord> for Spent {
    fn from(call: &CallRecord) -> Self {
        Self {
            calls: 1,
            time: Duration::from_millis(call.millis),
            input_tokens: call.reported.input_tokens,
            output_tokens: call.reported.output_tokens,
            cost: call.reported.cost,
            calls_without_cost: u64::from(call.reported.cost.is_none()),
        }
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        let mut reported = self.reported();
        reported += other.reported();
        *self = Self {
            calls: self.calls + other.calls,
            time: self.time.saturating_add(other.time),
            input_tokens: reported.input_tokens,
            output_tokens: reported.output_tokens,
            cost: reported.cost,
            calls_without_cost: self.calls_without_cost + other.calls_without_cost,
        };
    }
}

/// A time of whole milliseconds as a number of seconds.
mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(time.as_millis() as f64 / 1000.0)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Ok(Duration::from_millis((f64::deserialize(deserializer)? * 1000.0).round() as u64))
    }
}
