//! The built-in flows, which are files in the same format as a user's, and the reading of such files.

use std::sync::OnceLock;

use countersign_contract::input::Document;
use countersign_contract::{ErrorCode, Limits, Refusal};

use crate::{Flow, validate};

macro_rules! built_in {
    ($($(#[$meta:meta])* $function:ident = $name:literal,)+) => {
        impl Flow {
            /// The names of the built-in flows.
            pub const BUILT_IN: &'static [&'static str] = &[$($name),+];

            $($(#[$meta])*
            pub fn $function() -> Self {
                static PARSED: OnceLock<Flow> = OnceLock::new();
                let parse = || Self::parse(include_str!(concat!("../flows/", $name, ".toml")), &Limits::default());
                PARSED.get_or_init(|| parse().expect("the built-in flows are tested to be sound")).clone()
            })+

            /// The built-in flow called `name`.
            pub fn built_in(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$function()),)+
                    _ => None,
                }
            }

            /// The file of the built-in flow called `name`, to read or to copy from.
            pub fn built_in_source(name: &str) -> Option<&'static str> {
                match name {
                    $($name => Some(include_str!(concat!("../flows/", $name, ".toml"))),)+
                    _ => None,
                }
            }
        }
    };
}

built_in! {
    /// A reviewed plan, a review of every step, and a final review, with bounded repair and replanning.
    robust_task = "robust-task",
    /// Up to 32 reviewed items, with the user's choice of recovery when one fails.
    task_breakdown = "task-breakdown",
    /// A plan, each step with its checks, and one final review.
    quick_task = "quick-task",
    /// A small change in two calls: it is made, checked and reviewed. A goal alone is its contract.
    fix = "fix",
    /// The caller's own list, with each item executed and reviewed.
    todo_list = "todo-list",
    /// The caller's own list, for several jobs at once, with one review of the merged whole.
    parallel = "parallel",
    /// One task with no plan, verified and then accepted by a coordinator.
    handoff = "handoff",
    /// Long work that one controller steers through waits, approvals and children.
    managed = "managed",
    /// The record of a detached job, whose success is verified before it counts.
    mirrored = "mirrored",
}

impl Flow {
    /// Reads a flow file, in TOML or JSON, and reports all that is wrong with it.
    pub fn parse(file: impl AsRef<[u8]>, limits: &Limits) -> Result<Self, Refusal> {
        let document = Document::parse(file.as_ref(), "the flow", limits)?;
        let nodes = document.value()["nodes"].as_array().map_or(0, Vec::len);
        validate::enforce_node_limit(nodes, limits)?;
        let flow = document.read(|spec, problems| {
            let flow = Self::resolve(spec, problems);
            validate::check(&flow, problems);
            flow
        })?;
        flow.validation().get_or_init(|| Ok(()));
        Ok(flow)
    }

    /// Refuses a flow that has a built-in flow's name and is not that flow. Readers of a result go by
    /// the name to know which gates it passed.
    pub fn check_name(&self) -> Result<(), Refusal> {
        match Self::built_in(self.name()) {
            Some(built_in) if built_in != *self => Err(Refusal::new(
                ErrorCode::InvalidInput,
                format!(
                    "the flow calls itself `{}`, and differs from the built-in flow of that name",
                    self.name()
                ),
                format!("Give it a `name` of its own, such as `my-{}`.", built_in.name()),
            )),
            _ => Ok(()),
        }
    }
}
