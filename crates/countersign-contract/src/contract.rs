use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Authority, CheckName, CriterionId, Globs, Kind, RunId, words};

words! {
    /// Who decides when a run stops.
    pub enum Mode {
        /// The coordinator decides, and nothing waits for approval. Reviews and budgets stay the same.
        Autonomous = "autonomous",
        /// The user approves and decides.
        Interactive = "interactive",
    }
}

words! {
    /// How much independence a review needs.
    #[derive(Default)]
    pub enum Risk {
        /// The coordinator may verify, when the contract has checks and they pass.
        Low = "low",
        /// A reviewer who is not an author verifies.
        #[default]
        Normal = "normal",
        /// An agent that merely names itself cannot review, and the reviewer cannot also accept.
        Critical = "critical",
    }
}

/// One thing that must be true for the task to be done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Criterion {
    /// Its name, which is never given to another criterion.
    pub id: CriterionId,
    /// What must be true.
    pub text: String,
}

/// What a run must achieve and may do. It is made from a [`ContractDraft`](crate::ContractDraft).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub(crate) goal: String,
    #[serde(deserialize_with = "at_least_one")]
    pub(crate) criteria: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) constraints: Vec<String>,
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub(crate) scope: Globs,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) artifacts: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) checks: BTreeSet<CheckName>,
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub(crate) protected: Globs,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) authority: BTreeSet<Authority>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) blocked_when: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) depends_on: Vec<RunId>,
    pub(crate) risk: Risk,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<Kind>,
    /// Ids that earlier versions used and this one dropped.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) retired: BTreeSet<CriterionId>,
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Criterion>, D::Error> {
    let criteria = Vec::deserialize(deserializer)?;
    if criteria.is_empty() {
        Err(serde::de::Error::invalid_length(0, &"at least one criterion"))
    } else {
        Ok(criteria)
    }
}

impl Contract {
    /// Whether an amendment removed the criterion that had this id.
    #[doc(hidden)]
    pub fn has_retired(&self, id: &str) -> bool {
        self.retired.contains(id)
    }

    /// What the task is for.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// What must be true at the end. There is at least one.
    pub fn criteria(&self) -> &[Criterion] {
        &self.criteria
    }

    /// Rules that the work must keep to.
    pub fn constraints(&self) -> &[String] {
        &self.constraints
    }

    /// The patterns for where changes are expected. None means the whole work folder.
    pub fn scope(&self) -> &Globs {
        &self.scope
    }

    /// Whether a change to `path` is expected.
    pub fn is_in_scope(&self, path: &str) -> bool {
        self.scope.is_empty() || self.scope.matches(path)
    }

    /// Paths that must exist at the end.
    pub fn artifacts(&self) -> &[String] {
        &self.artifacts
    }

    /// The checks that must pass at the last gate.
    pub fn checks(&self) -> &BTreeSet<CheckName> {
        &self.checks
    }

    /// The patterns for files that must not be changed or deleted.
    pub fn protected(&self) -> &Globs {
        &self.protected
    }

    /// The side effects that the run may cause.
    pub fn authority(&self) -> &BTreeSet<Authority> {
        &self.authority
    }

    /// Conditions under which the executor should report that it is blocked.
    pub fn blocked_when(&self) -> &[String] {
        &self.blocked_when
    }

    /// Runs that must be accepted for handoff before work starts.
    pub fn depends_on(&self) -> &[RunId] {
        &self.depends_on
    }

    /// How much independence a review needs.
    pub fn risk(&self) -> Risk {
        self.risk
    }

    /// The kind of work, if the contract asks for evidence in proportion to it.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }
}
