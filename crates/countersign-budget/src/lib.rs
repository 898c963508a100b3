//! The budgets that bound a run's repairs, reviews and replans, and the counters that spend them.
//!
//! This crate is pure arithmetic. A flow's edges say when a counter is consulted, spent or refilled.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that a run counts.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    /// Verdicts other than a pass at the plan's gate, up to `max_review_rounds`.
    PlanRounds,
    /// Verdicts other than a pass at the final gate, up to `max_review_rounds`.
    FinalRounds,
    /// Changed result repairs of the current step, up to `max_retries`.
    Retries,
    /// Evidence repairs, disputes and void verdicts of the current step, up to `max_evidence_repairs`.
    EvidenceRepairs,
    /// Replans and jumps of the whole run, up to `max_replans`.
    Replans,
    /// `retry` decisions by agents in the whole run, up to `max_extensions`.
    Extensions,
}

impl Counter {
    /// Every counter.
    pub const ALL: [Counter; 6] = [
        Self::PlanRounds,
        Self::FinalRounds,
        Self::Retries,
        Self::EvidenceRepairs,
        Self::Replans,
        Self::Extensions,
    ];

    /// The name that flow files use.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::PlanRounds => "plan_rounds",
            Self::FinalRounds => "final_rounds",
            Self::Retries => "retries",
            Self::EvidenceRepairs => "evidence_repairs",
            Self::Replans => "replans",
            Self::Extensions => "extensions",
        }
    }

    /// The name of the budget that limits it.
    pub const fn budget_name(self) -> &'static str {
        match self {
            Self::PlanRounds | Self::FinalRounds => "max_review_rounds",
            Self::Retries => "max_retries",
            Self::EvidenceRepairs => "max_evidence_repairs",
            Self::Replans => "max_replans",
            Self::Extensions => "max_extensions",
        }
    }

    /// Whether it spans the whole run. Nothing refills such a counter, and a user's moves do not spend it.
    pub const fn is_run_wide(self) -> bool {
        matches!(self, Self::Replans | Self::Extensions)
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Budgets as a flow, a configuration or a caller sets them. One that is not set has its default.
///
/// ```
/// # use countersign_budget::{Budgets, Counter};
/// let budgets = Budgets::default().max_retries(1).max_replans(0);
/// assert_eq!(Counter::ALL.map(|counter| budgets.limit(counter)), [5, 5, 1, 5, 0, 3]);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budgets {
    /// Verdicts other than a pass at the plan's gate, or at the final one. The last leads to a decision. Default 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_review_rounds: Option<u32>,
    /// Changed result repairs of one step, so a step gets one attempt more than this. Default 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    /// Evidence repairs, disputes and void verdicts of one step. Default 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_evidence_repairs: Option<u32>,
    /// Replans and jumps in one run, less those that a user orders or that arise at the plan's gate. Default 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_replans: Option<u32>,
    /// `retry` decisions that agents make in one run. Default 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_extensions: Option<u32>,
}

impl Budgets {
    /// Sets the verdicts other than a pass that a plan's gate or the final one takes.
    pub fn max_review_rounds(self, limit: u32) -> Self {
        Self { max_review_rounds: Some(limit), ..self }
    }

    /// Sets the changed result repairs that a step may have.
    pub fn max_retries(self, limit: u32) -> Self {
        Self { max_retries: Some(limit), ..self }
    }

    /// Sets the evidence repairs, disputes and void verdicts that a step may have.
    pub fn max_evidence_repairs(self, limit: u32) -> Self {
        Self { max_evidence_repairs: Some(limit), ..self }
    }

    /// Sets the replans and jumps that a run may have.
    pub fn max_replans(self, limit: u32) -> Self {
        Self { max_replans: Some(limit), ..self }
    }

    /// Sets the `retry` decisions that agents may make in a run.
    pub fn max_extensions(self, limit: u32) -> Self {
        Self { max_extensions: Some(limit), ..self }
    }

    /// Sets the budget that limits `counter`.
    pub fn with(mut self, counter: Counter, limit: u32) -> Self {
        let budget = match counter {
            Counter::PlanRounds | Counter::FinalRounds => &mut self.max_review_rounds,
            Counter::Retries => &mut self.max_retries,
            Counter::EvidenceRepairs => &mut self.max_evidence_repairs,
            Counter::Replans => &mut self.max_replans,
            Counter::Extensions => &mut self.max_extensions,
        };
        *budget = Some(limit);
        self
    }

    /// These budgets, with the ones that are not set taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            max_review_rounds: self.max_review_rounds.or(other.max_review_rounds),
            max_retries: self.max_retries.or(other.max_retries),
            max_evidence_repairs: self.max_evidence_repairs.or(other.max_evidence_repairs),
            max_replans: self.max_replans.or(other.max_replans),
            max_extensions: self.max_extensions.or(other.max_extensions),
        }
    }

    /// These budgets with every default written out, so that a later change of default cannot alter a run.
    #[doc(hidden)]
    pub fn pinned(self) -> Self {
        let mut pinned = self;
        for counter in Counter::ALL {
            pinned = pinned.with(counter, self.limit(counter));
        }
        pinned
    }

    /// The limit of `counter`.
    pub fn limit(&self, counter: Counter) -> u32 {
        match counter {
            Counter::PlanRounds | Counter::FinalRounds => self.max_review_rounds.unwrap_or(5),
            Counter::Retries => self.max_retries.unwrap_or(3),
            Counter::EvidenceRepairs => self.max_evidence_repairs.unwrap_or(5),
            Counter::Replans => self.max_replans.unwrap_or(5),
            Counter::Extensions => self.max_extensions.unwrap_or(3),
        }
    }

    /// How often a guard on `counter` lets a run through between two refills.
    #[doc(hidden)]
    pub fn allowance(&self, counter: Counter) -> u32 {
        match counter {
            // The last round's verdict is counted, but it leads to a decision and not to a repair.
            Counter::PlanRounds | Counter::FinalRounds => self.limit(counter).saturating_sub(1),
            _ => self.limit(counter),
        }
    }
}

/// A change to a counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Charge {
    /// Counts one.
    Spend(Counter),
    /// Makes room for exactly one more, if there is none.
    Grant(Counter),
    /// Starts the count again.
    Reset(Counter),
}

/// What a run has spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Counters(
    // A grant where the budget allows none takes its count to -1.
    [i64; Counter::ALL.len()],
);

impl Counters {
    /// How much of `counter` is spent.
    pub fn spent(&self, counter: Counter) -> u32 {
        self.0[counter as usize].clamp(0, u32::MAX.into()) as u32
    }

    /// How much of `counter` is left.
    pub fn left(&self, counter: Counter, budgets: &Budgets) -> u32 {
        let left = budgets.limit(counter).saturating_sub(self.spent(counter));
        // A grant makes room for one more even where the budget is zero.
        if left == 0 && self.has_room(counter, budgets) { 1 } else { left }
    }

    /// Whether a guard on `counter` lets the run through.
    pub fn has_room(&self, counter: Counter, budgets: &Budgets) -> bool {
        self.0[counter as usize] < budgets.allowance(counter).into()
    }

    /// Applies `charge`. A run-wide counter is never refilled, whatever a flow asks.
    pub fn apply(&mut self, charge: Charge, budgets: &Budgets) {
        let (Charge::Spend(counter) | Charge::Grant(counter) | Charge::Reset(counter)) = charge;
        let spent = &mut self.0[counter as usize];
        match charge {
            Charge::Spend(_) => *spent = spent.saturating_add(1),
            _ if counter.is_run_wide() => {}
            Charge::Grant(_) => *spent = (*spent).min(i64::from(budgets.allowance(counter)) - 1),
            Charge::Reset(_) => *spent = 0,
        }
    }
}
