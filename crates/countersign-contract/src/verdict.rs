use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problems, Ruling, words};

words! {
    /// What a reviewer concludes.
    pub enum Judgement {
        /// Nothing blocks.
        Pass = "pass",
        /// The findings can be mended within the plan.
        Repair = "repair",
        /// The plan or a criterion is at fault.
        Replan = "replan",
        /// An outside cause prevents verification.
        Blocked = "blocked",
    }
}

words! {
    /// The earliest thing that went wrong, which decides who mends it.
    #[derive(Default)]
    pub enum Cause {
        /// The thing under review is wrong.
        #[default]
        Artifact = "artifact",
        /// A test or other validation is wrong or missing.
        Validation = "validation",
        /// The result may be right, but the evidence does not show it.
        Evidence = "evidence",
        /// A summary or description misstates a result that is right.
        Projection = "projection",
        /// A criterion is wrong or cannot be proved.
        Criterion = "criterion",
        /// The plan or process that led here is wrong.
        Upstream = "upstream",
    }
}

words! {
    /// What a finding can be about, besides a criterion or a step.
    #[non_exhaustive]
    pub enum Topic {
        /// Something that worked is broken.
        Regression = "regression",
        /// A change lies outside the task.
        Scope = "scope",
        /// A constraint of the contract was broken.
        Constraint = "constraint",
        /// A side effect had no authority.
        Authority = "authority",
        /// A limitation is hidden or unacceptable.
        Limitation = "limitation",
    }
}

words! {
    /// Where a verdict sends the run, once its causes are taken into account.
    pub enum Route {
        /// Onwards.
        Pass = "pass",
        /// To a repair of the plan or the result.
        Repair = "repair",
        /// To a repair of the evidence, with the result left as it is.
        Evidence = "evidence",
        /// To a new plan.
        Replan = "replan",
        /// To a decision.
        Blocked = "blocked",
    }
}

/// One thing that blocks a pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Finding {
    /// A criterion's id, a step's id, `regression`, `scope`, `constraint`, `authority` or `limitation`.
    pub about: String,
    /// Its earliest cause.
    #[serde(default)]
    pub cause: Cause,
    /// What is wrong, exactly enough to reproduce it.
    pub detail: String,
}

impl Finding {
    /// A finding about a criterion, a step or a [`Topic`].
    pub fn new(about: impl Into<String>, cause: Cause, detail: impl Into<String>) -> Self {
        Self { about: about.into(), cause, detail: detail.into() }
    }
}

/// A reviewer's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Verdict {
    /// The conclusion.
    pub verdict: Judgement,
    /// What was examined and found. For `blocked`, the outside cause.
    pub summary: String,
    /// What blocks. None for `pass`, at least one for `repair` and `replan`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Suggestions and new demands, which block nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// One for each of the directive's exceptions. A `pass` needs them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rulings: Vec<Ruling>,
}

impl Verdict {
    /// A verdict with no notes.
    pub fn new(
        verdict: Judgement,
        summary: impl Into<String>,
        findings: impl IntoIterator<Item = Finding>,
    ) -> Self {
        Self {
            verdict,
            summary: summary.into(),
            findings: findings.into_iter().collect(),
            notes: Vec::new(),
            rulings: Vec::new(),
        }
    }

    /// Adds rulings on exceptions.
    #[must_use]
    pub fn with_rulings(mut self, rulings: impl IntoIterator<Item = Ruling>) -> Self {
        self.rulings.extend(rulings);
        self
    }

    /// Reports what is wrong with the verdict, whatever it is about.
    #[doc(hidden)]
    pub fn check(&self, problems: &mut Problems) {
        problems.require_text(
            &self.summary,
            "summary",
            "Say what you examined and what you found.",
        );
        for (index, finding) in self.findings.iter().enumerate() {
            let hint = "Say what is wrong, exactly enough to reproduce it.";
            problems.require_text(&finding.detail, format_args!("findings[{index}].detail"), hint);
        }
        match (self.verdict, self.findings.is_empty()) {
            (Judgement::Pass, false) => problems.add(
                "findings",
                "a `pass` has no findings",
                "Answer `repair` if they block. If they do not, move them to `notes`.",
            ),
            (Judgement::Repair | Judgement::Replan, true) => problems.add(
                "findings",
                format!("a `{}` needs at least one finding", self.verdict),
                "Give each defect's `about` and `detail`.",
            ),
            _ => {}
        }
    }

    /// The route at a step's gate or the final one. Causes can raise `repair` to `replan`, never the reverse.
    #[doc(hidden)]
    pub fn route_for_work(&self) -> Route {
        let any = |causes: [Cause; 2]| {
            self.findings.iter().any(|finding| causes.contains(&finding.cause))
        };
        match self.verdict {
            Judgement::Pass => Route::Pass,
            Judgement::Blocked => Route::Blocked,
            Judgement::Replan => Route::Replan,
            Judgement::Repair if any([Cause::Criterion, Cause::Upstream]) => Route::Replan,
            Judgement::Repair if any([Cause::Artifact, Cause::Validation]) => Route::Repair,
            Judgement::Repair => Route::Evidence,
        }
    }

    /// The route at the plan's gate, where a local repair needs every defect to be the plan's own.
    #[doc(hidden)]
    pub fn route_for_plan(&self) -> Route {
        match self.route_for_work() {
            Route::Repair
                if self.findings.iter().all(|finding| finding.cause == Cause::Artifact) =>
            {
                Route::Repair
            }
            Route::Repair | Route::Evidence => Route::Replan,
            other => other,
        }
    }
}
