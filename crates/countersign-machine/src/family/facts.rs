//! What a run records of its children. These types are part of the journal's format.

use countersign_contract::{Actor, ActorName, Row, RunId, StepId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::is_default;
use crate::{Exception, Spent};

/// What the engine has read of a child. It replaces the earlier report on that child.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChildReport {
    /// The child.
    pub run: RunId,
    /// Everyone who worked on it or on its children. They are authors of the parent too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authors: Vec<ActorName>,
    /// What it and its children have spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: Spent,
    /// Its outcome, if it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Option<String>,
}

/// What became of an item of the plan that a child run worked on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemRecord {
    /// The item.
    pub step: StepId,
    /// The child.
    pub run: RunId,
    /// Whether its work is on the parent's branch.
    pub end: ItemEnd,
    /// How long it took from the child's start, in milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub millis: u64,
    /// The child's disclosures.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disclosures: Vec<ItemDisclosure>,
}

/// Whether an item's work is on its parent's branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ItemEnd {
    /// It is.
    Landed {
        /// The commit that holds it.
        commit: String,
        /// What the executor said of it.
        summary: String,
        /// The executor's report on the item's expected result.
        claim: Row,
        /// The exceptions that it was granted.
        #[serde(default, skip_serializing_if = "is_default")]
        grants: Vec<ItemGrant>,
    },
    /// It is not, and this run will not get it there.
    Failed {
        /// Why.
        reason: String,
    },
}

/// An exception that a child was granted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemGrant {
    /// The exception, as the child's gate found it.
    pub exception: Exception,
    /// Who granted it.
    pub by: Actor,
    /// Why.
    pub reason: String,
}

/// A disclosure of a child's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemDisclosure {
    /// Its kind, such as `untested_change`.
    pub kind: String,
    /// What happened.
    pub detail: String,
}

impl ItemRecord {
    /// Whether the item's work is on its parent's branch.
    pub fn has_landed(&self) -> bool {
        matches!(self.end, ItemEnd::Landed { .. })
    }

    /// The exceptions that the work on the branch was granted.
    pub fn grants(&self) -> &[ItemGrant] {
        match &self.end {
            ItemEnd::Landed { grants, .. } => grants,
            ItemEnd::Failed { .. } => &[],
        }
    }
}
