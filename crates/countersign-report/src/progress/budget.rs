//! What is left of a run's budgets.

use countersign_budget::Counter;
use countersign_machine::RunState;
use countersign_text::View;
use schemars::JsonSchema;
use serde::Serialize;

/// How much of a budget is left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BudgetProgress {
    /// What is counted.
    pub counter: Counter,
    /// How much is left.
    pub left: u32,
    /// How much there is when none is spent.
    pub limit: u32,
}

impl BudgetProgress {
    pub(super) fn all(state: &RunState, view: &View) -> Vec<Self> {
        let budgets = &state.config().budgets;
        let left = view.budgets_left().into_iter();
        left.map(|(counter, left)| Self { counter, left, limit: budgets.limit(counter) }).collect()
    }
}
