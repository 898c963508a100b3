use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Refusal};

/// The sizes past which input is refused. The owner can change each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in a reply, contract, flow or configuration file.
    pub input_bytes: usize,
    /// How deeply lists and objects nest in one of those. The parsers stop at 80 whatever this says.
    pub nesting: usize,
    /// Bytes in an imported plan file.
    pub plan_file_bytes: usize,
    /// Steps in a plan.
    pub steps: usize,
    /// Criteria in a contract.
    pub criteria: usize,
    /// Nodes in a flow.
    pub nodes: usize,
    /// Children that agents start in one tree of runs.
    pub children: usize,
    /// How many generations of children there may be.
    pub child_depth: usize,
    /// Bytes of JSON in a managed run's state.
    pub state_bytes: usize,
    /// Bytes kept of a check's or an agent's output: its head and its tail.
    pub output_bytes: usize,
    /// Bytes of JSON in a run's view.
    pub view_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            input_bytes: 1 << 20,
            nesting: 64,
            plan_file_bytes: 16 << 20,
            steps: 2000,
            criteria: 2000,
            nodes: 2000,
            children: 64,
            child_depth: 4,
            state_bytes: 64 << 10,
            output_bytes: 1 << 20,
            view_bytes: 32 << 10,
        }
    }
}

impl Limits {
    /// Refuses `what` if its `size` is over `most`, the value of the limit called `setting`.
    #[doc(hidden)]
    pub fn enforce(what: &str, size: usize, most: usize, setting: &str) -> Result<(), Refusal> {
        if size <= most {
            return Ok(());
        }
        Err(Refusal::new(
            ErrorCode::LimitExceeded,
            format!("{what} is over the limit `{setting}` of {most}"),
            format!(
                "Make it smaller, or have the owner raise `{setting}` under [limits] in countersign.toml."
            ),
        ))
    }
}
