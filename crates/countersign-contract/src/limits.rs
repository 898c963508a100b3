use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Problems, Refusal};

/// The sizes past which input is refused. The owner can change each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in a reply, contract, flow or configuration file.
    pub input_bytes: usize,
    /// How deeply lists and objects nest in one of those. At most 80.
    pub nesting: usize,
    /// Bytes in an imported plan file, or in all the task files of a folder.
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
    /// Bytes in a file whose content is kept for diffs and undo. A larger one is only digested.
    pub kept_file_bytes: usize,
    /// Bytes of content that one start or hand-in keeps. Generated and vendored files are the first to be left out.
    pub kept_bytes: usize,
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
            kept_file_bytes: 16 << 20,
            kept_bytes: 128 << 20,
        }
    }
}

impl Limits {
    /// The parsers go no deeper, so that no input can overflow the stack.
    pub(crate) const DEEPEST: usize = 80;

    /// Reports the values that could not be kept, or under which no run could start and end.
    pub fn check(&self, problems: &mut Problems) {
        let least = [
            ("steps", self.steps, 1, "a plan needs a step"),
            ("criteria", self.criteria, 1, "a contract needs a criterion"),
            ("view_bytes", self.view_bytes, 8 << 10, "the next action would not fit"),
        ];
        for (name, value, least, why) in least {
            if value < least {
                problems.add(format!("limits.{name}"), why, format!("Give {least} or more."));
            }
        }
        if self.nesting > Self::DEEPEST {
            let hint = format!("Give {} or less.", Self::DEEPEST);
            problems.add("limits.nesting", "the parsers do not go so deep", hint);
        }
    }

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
