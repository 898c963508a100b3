//! The caps on calls, cost and time.

use std::fmt;

use countersign_contract::{Cost, Period, Problems};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Spent;
use crate::config::is_default;

/// What agents may spend on a run and its children before the driver stops and tells the user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SpendCaps {
    /// The most calls. Default: 20 launches of a command, and 10 more for each step of the plan.
    #[serde(skip_serializing_if = "is_default")]
    pub max_calls: Option<u32>,
    /// The most US dollars, as the agents report them. Default: no cap.
    #[serde(skip_serializing_if = "is_default")]
    pub max_cost: Option<Cost>,
    /// The most time that the calls may take in all. Default: no cap.
    #[serde(skip_serializing_if = "is_default")]
    pub max_time: Option<Period>,
}

/// A cap that has been reached. It reads as what was spent, and which setting that meets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReachedCap {
    /// `max_calls`.
    Calls {
        /// The cap.
        most: u32,
    },
    /// The cap on launches where `max_calls` is not set.
    DefaultCalls {
        /// The cap.
        most: u64,
    },
    /// `max_cost`.
    Cost {
        /// What the agents reported.
        spent: Cost,
        /// The cap.
        most: Cost,
    },
    /// `max_time`.
    Time {
        /// The cap.
        most: Period,
    },
}

impl SpendCaps {
    pub(super) fn default_launches(steps: usize) -> u64 {
        20 + 10 * steps as u64
    }

    /// Whether any cap is set.
    pub fn is_set(&self) -> bool {
        !is_default(self)
    }

    /// The cap that is reached by what was spent between `before` and `now`.
    pub(super) fn reached(&self, now: &Spent, before: &Spent) -> Option<ReachedCap> {
        if let Some(most) = self.max_calls
            && now.calls.saturating_sub(before.calls) >= u64::from(most)
        {
            return Some(ReachedCap::Calls { most });
        }
        let spent = now.cost.unwrap_or_default().saturating_sub(before.cost.unwrap_or_default());
        if let Some(most) = self.max_cost
            && spent >= most
        {
            return Some(ReachedCap::Cost { spent, most });
        }
        if let Some(most) = self.max_time
            && now.time.saturating_sub(before.time) >= most.0
        {
            return Some(ReachedCap::Time { most });
        }
        None
    }

    pub(crate) fn check(&self, problems: &mut Problems) {
        let caps = [
            ("spend.max_calls", self.max_calls == Some(0)),
            ("spend.max_cost", self.max_cost == Some(Cost::default())),
            ("spend.max_time", self.max_time == Some(Period::default())),
        ];
        for (place, is_zero) in caps {
            if is_zero {
                problems.add(place, "a cap of zero allows no call", "Give more, or leave it out.");
            }
        }
    }
}

impl fmt::Display for ReachedCap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls { most } => {
                write!(f, "its calls on agents have reached `max_calls`, which is {most}")
            }
            Self::DefaultCalls { most } => write!(
                f,
                "its launches of agents have reached {most}, the default of `max_calls` for a plan of this size"
            ),
            Self::Cost { spent, most } => {
                write!(f, "its agents report a cost of {spent}, and `max_cost` is {most}")
            }
            Self::Time { most } => {
                write!(f, "its agents' time has reached `max_time`, which is {most}")
            }
        }
    }
}
