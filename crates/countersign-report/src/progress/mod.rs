//! The one projection of a run that the status card and the reports all show.

mod budget;
mod json;
mod stages;

use countersign_graph::{StageLink, StageProgress};
use countersign_machine::{Baseline, RunState, StaleEvidence, TestReport};
use countersign_text::{
    CheckProgress, CriterionProgress, Disclosure, StepProgress, View, disclosures, judging,
};

pub use budget::BudgetProgress;

/// A run's view, with every step, stage and criterion. It is for display, and never affects the run.
///
/// Its JSON is the view's with these added. Nothing in it is cut but the instruction, so it is where
/// a view sends its reader for the rest.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Progress {
    /// Where the run stands.
    pub view: View,
    /// The steps of the current plan.
    pub steps: Vec<StepProgress>,
    /// What a supplied plan says of the whole task.
    pub plan_background: Option<String>,
    /// The flow's stages, and the run's place among them.
    pub stages: Vec<StageProgress>,
    /// The ways from one stage to another.
    pub links: Vec<StageLink>,
    /// The active criteria, each against its evidence.
    pub criteria: Vec<CriterionProgress>,
    /// The latest result of each check that has run.
    pub checks: Vec<CheckProgress>,
    /// Each check's run on the starting files.
    pub baselines: Vec<Baseline>,
    /// How the work compared with the starting point at the latest gate.
    pub tests: Option<TestReport>,
    /// The baselines and that comparison in words, a fact a line.
    pub(crate) account_of_tests: Vec<String>,
    /// The budgets that the flow uses.
    pub budgets: Vec<BudgetProgress>,
    /// What a reader must know before trusting the outcome, so far.
    pub disclosures: Vec<Disclosure>,
    /// The evidence that later changes to the files have outdated.
    pub stale: StaleEvidence,
    /// The untracked files that are no part of the work: they block nothing, and are not verified.
    pub by_products: Vec<String>,
}

impl Progress {
    /// The progress of the run whose state and view these are, as far as its record tells.
    pub fn new(state: &RunState, view: View) -> Self {
        Self {
            plan_background: state.pins().plan_details.background.clone(),
            steps: StepProgress::all(state),
            stages: stages::project(state, &view),
            links: state.flow().stage_links(),
            criteria: CriterionProgress::all(
                state,
                view.directive.as_ref().map_or(&[], |directive| &directive.due),
            ),
            checks: CheckProgress::all(state),
            baselines: state
                .ledger()
                .baselines()
                .values()
                .map(|one| Baseline::clone(one))
                .collect(),
            tests: state.ledger().test_report().map(|report| TestReport::clone(report)),
            account_of_tests: judging::account(state),
            budgets: BudgetProgress::all(state, &view),
            disclosures: match &view.result {
                Some(result) => result.disclosures.clone(),
                None => disclosures(state),
            },
            stale: StaleEvidence::default(),
            by_products: state.ledger().by_products().keys().cloned().collect(),
            view,
        }
    }
}
