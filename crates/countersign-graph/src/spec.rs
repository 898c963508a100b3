//! The flow file, field by field. A run pins this same structure in its first record.

use countersign_budget::{Budgets, Counter};
use countersign_contract::{Authority, Mode, Period, Role, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Activity, Subject};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A flow: stages, nodes and edges.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlowSpec {
    /// The name that views and lists show.
    pub name: String,
    /// What the flow is for, in a sentence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Where the plan comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: PlanSource,
    /// The most steps in a plan, where that is fewer than the owner's limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_steps: Option<usize>,
    /// Whether a goal with no criteria is a whole contract, whose one criterion is that the goal is met.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goal_suffices: bool,
    /// The mode of a run for which nothing else names one. Without it, intake asks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_mode: Option<Mode>,
    /// Whether evidence must say how to reproduce the key check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_reproduce: bool,
    /// Whether the end of a run is notified.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify_end: bool,
    /// How the pages are laid out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace: Layout,
    /// The fields that the result has besides its outcome, reason, unresolved scope and summary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Vec<ResultField>,
    /// This flow's default budgets. The owner's take precedence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub budgets: Budgets,
    /// The stages that progress is shown in, in order.
    pub stages: Vec<Stage>,
    /// The nodes. A run starts at the first, which is the intake.
    pub nodes: Vec<NodeSpec>,
    /// Edges that leave from any node of whole stages. Every run can also be cancelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupts: Vec<InterruptSpec>,
}

words! {
    /// Where a flow's plan comes from.
    #[derive(Default)]
    pub enum PlanSource {
        /// A planner writes it, unless the caller supplies one.
        #[default]
        Written = "written",
        /// The caller must supply it.
        Supplied = "supplied",
        /// There is none: the task is one step.
        None = "none",
    }
}

words! {
    /// How the pages are laid out.
    #[derive(Default)]
    pub enum Layout {
        /// A file for every plan, attempt, verdict and decision.
        #[default]
        History = "history",
        /// Five fixed files that show the current state.
        CurrentState = "current_state",
    }
}

words! {
    /// A field that a flow can add to its result.
    #[non_exhaustive]
    pub enum ResultField {
        /// The path of the run's folder.
        WorkspacePath = "workspace_path",
        /// The delivery's path within that folder.
        DeliveryFile = "delivery_file",
        /// `complete` or `incomplete`.
        DeliveryStatus = "delivery_status",
        /// How many steps there are, and how they ended.
        Counts = "counts",
        /// The mode.
        OperatingMode = "operating_mode",
        /// The kind of store.
        StorageMode = "storage_mode",
        /// Where the records are, relative to the store's parent folder.
        ArtifactLocation = "artifact_location",
    }
}

/// A group of nodes that a person sees as one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// The name that nodes refer to.
    pub id: String,
    /// The name that people see.
    pub title: String,
    /// What the stage is for.
    pub purpose: String,
}

/// One node and the edges that leave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    /// The name that edges refer to.
    pub id: String,
    /// The stage that it belongs to.
    pub stage: String,
    /// What happens here.
    pub activity: Activity,
    /// What it works on, where the activity has a choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<Subject>,
    /// When a run that came back here from a later stage goes on. Every target of a return needs it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<String>,
    /// Text that is added to the directive. For `ask` and `wait` it is the question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instruction: Option<String>,
    /// For `ask`: who answers. Default `executor`, whose answers count as work on the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Option<Role>,
    /// For `ask` and `wait`: the JSON Schema of the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<serde_json::Value>,
    /// For `ask`: the authority that it needs. Without it the run leaves by `unauthorized`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<Authority>,
    /// For `wait`: after this long the run leaves by `timeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
    /// For `end`: the outcome. `complete` stands only if the ledger agrees.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Option<String>,
    /// For a `complete` end: the outcome if the ledger does not agree. Default `incomplete`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub otherwise: Option<String>,
    /// The ways out. Of the edges for an exit, the first whose guard has room is taken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edges: Vec<EdgeSpec>,
}

/// An edge and its effects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EdgeSpec {
    /// The exit that it leaves by. A list stands for one such edge for each exit.
    pub on: Vec<String>,
    /// The node that it leads to.
    pub to: String,
    /// Why a run goes this way. An edge between stages and an option of a decision need it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// Budgets that must all have room.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guard: Vec<Counter>,
    /// Budgets that it counts against.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spend: Vec<Counter>,
    /// Budgets in which it makes room for exactly one more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant: Vec<Counter>,
    /// Budgets that it refills.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reset: Vec<Counter>,
    /// How it moves the cursor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cursor: Option<CursorMove>,
    /// The name of the notification that it sends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: Option<String>,
}

words! {
    /// How an edge moves the cursor.
    pub enum CursorMove {
        /// Accepts the current step, which must be verified, and goes to the next.
        Advance = "advance",
        /// Leaves the current step and those that depend on it blocked, and goes to the next.
        Skip = "skip",
        /// Goes back to the earliest step that the open findings concern, or else the last.
        Reopen = "reopen",
    }
}

/// An edge that leaves from any node of whole stages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InterruptSpec {
    /// The stages that it leaves from.
    pub from: Vec<String>,
    /// The edge, which is `on` `jump` or `amend`.
    pub edge: EdgeSpec,
}

words! {
    /// A move that does not answer a directive, and retires it.
    pub enum Interrupt {
        /// Someone finds that the plan no longer fits.
        Jump = "jump",
        /// The user changes the contract.
        Amend = "amend",
    }
}
