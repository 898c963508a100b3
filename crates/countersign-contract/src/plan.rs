use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::draft::normal_paths;
use crate::{
    Authority, CheckName, Contract, CriterionId, ErrorCode, Problems, StepId, choose_from,
    folder_name_fault,
};

/// One step of a plan. It names its result and does not contain it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Step {
    /// A short name, such as `s1`: letters, digits, `-`, `_` and `.`.
    pub id: StepId,
    /// What to do.
    pub action: String,
    /// The observable result that the step is judged on.
    pub expected: String,
    /// Why the step exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// What the executor needs to know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Ids of the criteria that it works towards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<CriterionId>,
    /// Ids of earlier steps that it builds on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StepId>,
    /// Names of the owner's checks that must pass after this step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckName>,
    /// Paths that must exist after this step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// The authority that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Authority>,
}

impl Step {
    /// A step with only the required fields.
    pub fn new(
        id: impl Into<StepId>,
        action: impl Into<String>,
        expected: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            action: action.into(),
            expected: expected.into(),
            purpose: None,
            context: None,
            covers: Vec::new(),
            depends_on: Vec::new(),
            checks: Vec::new(),
            artifacts: Vec::new(),
            needs: Vec::new(),
        }
    }

    /// Sets the criteria that it works towards.
    pub fn covers(self, criteria: impl IntoIterator<Item = impl Into<CriterionId>>) -> Self {
        Self { covers: criteria.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the earlier steps that it builds on.
    pub fn depends_on(self, steps: impl IntoIterator<Item = impl Into<StepId>>) -> Self {
        Self { depends_on: steps.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the checks that must pass after it.
    pub fn checks(self, names: impl IntoIterator<Item = impl Into<CheckName>>) -> Self {
        Self { checks: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the paths that must exist after it.
    pub fn artifacts(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { artifacts: paths.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the authority that it needs.
    pub fn needs(self, authority: impl IntoIterator<Item = Authority>) -> Self {
        Self { needs: authority.into_iter().collect(), ..self }
    }
}

/// What a supplied plan says besides its steps. A run keeps it from its start, through any new plan.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PlanDetails {
    /// The text that belongs to the whole plan. It is shown with every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
    /// Whether any item of the file names a dependency, be it selected or not. If none does, a step
    /// with an empty `depends_on` may still rely on those before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub states_dependencies: bool,
    /// The steps that are marked to run in parallel, in groups of neighbours under one heading.
    /// Each marked step is in exactly one group.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parallel: Vec<Vec<StepId>>,
    /// The steps that are marked as optional. If one fails, the steps after it still start.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub optional: BTreeSet<StepId>,
}

/// What a new plan must fit.
#[derive(Debug, Clone, Copy)]
pub struct PlanRules<'a> {
    /// The contract that it serves.
    pub contract: &'a Contract,
    /// The finished steps, which stay in front of it.
    pub finished: &'a [Arc<Step>],
    /// The criteria that the new steps must cover.
    pub owed: &'a [CriterionId],
    /// The checks that exist.
    pub known_checks: &'a BTreeSet<CheckName>,
    /// The most steps, the finished ones included.
    pub most_steps: usize,
    /// The setting that `most_steps` comes from, which a refusal names.
    pub steps_limit: &'a str,
}

/// The unfinished steps of one plan version: at least one, with sound ids, covering what is owed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Arc<Step>>")]
pub struct Plan(Vec<Arc<Step>>);

impl Plan {
    /// Checks `steps`, and reports all that is wrong with them under `steps`.
    pub fn new(mut steps: Vec<Step>, rules: &PlanRules<'_>) -> Result<Self, Problems> {
        let mut problems = Problems::new();
        let total = rules.finished.len() + steps.len();
        if steps.is_empty() {
            problems.add(
                "steps",
                "there is no step",
                "Give at least one step that is still to be done.",
            );
            return Err(problems);
        } else if total > rules.most_steps {
            problems.classify(ErrorCode::LimitExceeded);
            let message = format!(
                "{total} steps are over the limit `{}` of {}",
                rules.steps_limit, rules.most_steps
            );
            problems.add("steps", message, "Merge steps, or split the task into several runs.");
            return Err(problems);
        }
        let criteria: HashSet<&str> =
            rules.contract.criteria().iter().map(|c| c.id.as_str()).collect();
        check_order(&steps, rules.finished, &mut problems);
        for (index, step) in steps.iter_mut().enumerate() {
            check_step(index, step, &criteria, rules, &mut problems);
        }
        // The only step of a plan covers everything, whether or not it says so.
        if total == 1 {
            steps[0].covers =
                rules.contract.criteria().iter().map(|criterion| criterion.id.clone()).collect();
        }
        let covered: HashSet<&CriterionId> = steps.iter().flat_map(|step| &step.covers).collect();
        let missed: Vec<&str> =
            rules.owed.iter().filter(|id| !covered.contains(id)).map(CriterionId::as_str).collect();
        if !missed.is_empty() {
            let message =
                format!("no step covers `{}`", missed[..missed.len().min(50)].join("`, `"));
            problems.add(
                "steps",
                message,
                "Name each criterion in the `covers` of the step that achieves it.",
            );
        }
        if problems.is_empty() {
            Ok(Self(steps.into_iter().map(Arc::new).collect()))
        } else {
            Err(problems)
        }
    }

    /// The steps, in order.
    pub fn steps(&self) -> &[Arc<Step>] {
        &self.0
    }
}

impl TryFrom<Vec<Arc<Step>>> for Plan {
    type Error = String;

    /// Checks a stored plan only for what readers rely on, since later rules must not strand an old run.
    fn try_from(steps: Vec<Arc<Step>>) -> Result<Self, String> {
        match steps.iter().find_map(|step| folder_name_fault(step.id.as_str())) {
            Some(fault) => Err(format!("a step's id {fault}")),
            None if steps.is_empty() => Err("a plan has no step".to_owned()),
            None => Ok(Self(steps)),
        }
    }
}

/// Reports ids that are unusable or used twice, and dependencies on steps that do not come earlier.
fn check_order(steps: &[Step], finished: &[Arc<Step>], problems: &mut Problems) {
    // Each earlier step by its id in lower case: the id as written, and whether the step is finished.
    let mut earlier: HashMap<String, (&StepId, bool)> =
        finished.iter().map(|step| (step.id.as_str().to_lowercase(), (&step.id, true))).collect();
    for (index, step) in steps.iter().enumerate() {
        for (at, wanted) in step.depends_on.iter().enumerate() {
            if earlier.get(&wanted.as_str().to_lowercase()).is_none_or(|(id, _)| *id != wanted) {
                let message = format!("`{wanted}` is not an earlier step");
                problems.add(
                    format!("steps[{index}].depends_on[{at}]"),
                    message,
                    "A step can only build on steps before it.",
                );
            }
        }
        let id = &step.id;
        let namesake = earlier.insert(id.as_str().to_lowercase(), (id, false));
        let (fault, hint) = match (folder_name_fault(id.as_str()), namesake) {
            (Some(fault), _) => (fault, "Use a short id such as `s1`. It names a folder."),
            (None, Some((_, true))) => (
                "belongs to a finished step",
                "Give only unfinished steps, with new ids. The engine keeps the finished ones.",
            ),
            (None, Some(_)) => ("is used twice", "Ids must differ by more than their case."),
            (None, None) => continue,
        };
        problems.add(format!("steps[{index}].id"), format!("the id `{id}` {fault}"), hint);
    }
}

fn check_step(
    index: usize,
    step: &mut Step,
    criteria: &HashSet<&str>,
    rules: &PlanRules<'_>,
    problems: &mut Problems,
) {
    problems.require_text(&step.action, format_args!("steps[{index}].action"), "Say what to do.");
    problems.require_text(
        &step.expected,
        format_args!("steps[{index}].expected"),
        "Name the result that a reviewer can observe.",
    );
    for (at, id) in step.covers.iter().enumerate() {
        if !criteria.contains(id.as_str()) && !problems.is_full() {
            let hint =
                choose_from(id.as_str(), rules.contract.criteria().iter().map(|c| c.id.as_str()));
            problems.add(
                format!("steps[{index}].covers[{at}]"),
                format!("there is no criterion `{id}`"),
                hint,
            );
        }
    }
    for (at, name) in step.checks.iter().enumerate() {
        if !rules.known_checks.contains(name) && !problems.is_full() {
            let choices =
                choose_from(name.as_str(), rules.known_checks.iter().map(CheckName::as_str));
            let hint =
                format!("{choices} A step names the owner's checks, and cannot give a command.");
            problems.add(
                format!("steps[{index}].checks[{at}]"),
                format!("there is no check named `{name}`"),
                hint,
            );
        }
    }
    for (at, need) in step.needs.iter().enumerate() {
        if !rules.contract.authority().contains(need) {
            problems.classify(ErrorCode::AuthorityExceeded);
            let hint = "Plan without it, or answer `blocked`. Only a user can grant authority, by an amendment.";
            problems.add(
                format!("steps[{index}].needs[{at}]"),
                format!("the run has no authority for `{need}`"),
                hint,
            );
        }
    }
    if !step.artifacts.is_empty() {
        step.artifacts =
            normal_paths(&step.artifacts, &format!("steps[{index}].artifacts"), problems);
    }
}
