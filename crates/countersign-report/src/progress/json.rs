//! A run's progress as JSON.

use std::borrow::Cow;

use countersign_contract::Contract;
use countersign_graph::{StageLink, StageProgress};
use countersign_machine::{Baseline, ChangedFile, Spent, StaleEvidence, TestReport};
use countersign_text::{CheckProgress, CriterionProgress, Disclosure, StepProgress, ViewJson};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value;

use super::{BudgetProgress, Progress};

/// A run's view with nothing cut, and every step, stage and criterion.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Progress")]
struct ProgressJson<'a> {
    #[serde(flatten)]
    view: ViewJson<'a, &'a [CriterionProgress]>,
    steps: &'a [StepProgress],
    /// What a supplied plan says of the whole task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    plan_background: Option<&'a str>,
    stages: &'a [StageProgress],
    links: &'a [StageLink],
    checks: &'a [CheckProgress],
    /// Each check's run on the starting files.
    baselines: &'a [Baseline],
    /// How the work compared with the starting point at the latest gate.
    tests: Option<&'a TestReport>,
    budgets: &'a [BudgetProgress],
    spent: Spent,
    /// Whether a driver has stopped at a cap, so that the run waits for a fresh allowance.
    capped: bool,
    #[schemars(with = "Option<Value>")]
    contract: Option<&'a Contract>,
    /// The files that the open directive is told have changed.
    #[schemars(with = "Vec<Value>")]
    changed_files: &'a [ChangedFile],
    /// What a reader must know before trusting the outcome.
    disclosures: &'a [Disclosure],
    /// The evidence that later changes to the files have outdated.
    stale: &'a StaleEvidence,
    /// The untracked files that are no part of the work.
    by_products: &'a [String],
    /// The worktree that the engine made for the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    worktree: Option<&'a countersign_machine::Worktree>,
    /// Where its work went, if it has landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    landing: Option<&'a countersign_machine::Landing>,
}

impl Serialize for Progress {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = ProgressJson {
            view: self.view.whole_json(&self.criteria[..]),
            steps: &self.steps,
            plan_background: self.plan_background.as_deref(),
            stages: &self.stages,
            links: &self.links,
            checks: &self.checks,
            baselines: &self.baselines,
            tests: self.tests.as_ref(),
            budgets: &self.budgets,
            spent: self.view.spent(),
            capped: self.view.is_capped(),
            disclosures: &self.disclosures,
            stale: &self.stale,
            by_products: &self.by_products,
            worktree: self.view.worktree(),
            landing: self.view.landing(),
            contract: self.view.contract(),
            changed_files: self
                .view
                .directive
                .as_ref()
                .map_or(&[], |directive| directive.changed_files()),
        };
        json.serialize(serializer)
    }
}

impl JsonSchema for Progress {
    fn schema_name() -> Cow<'static, str> {
        ProgressJson::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        ProgressJson::json_schema(generator)
    }
}
