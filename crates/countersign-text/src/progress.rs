//! What has become of each step, criterion and check.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use countersign_contract::{
    Actor, ActorName, CheckName, CriterionId, Evidence, Revision, RowResult, Status, Step, StepId,
    Timestamp, words,
};
use countersign_machine::{CheckOutcome, RunState, TestCounts};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{judging, phrase};

/// A step of the current plan, and what has become of it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StepProgress {
    /// Its id.
    pub id: StepId,
    /// What it does.
    pub action: String,
    /// Its place in the lattice. A step that has not begun is `IN_PROGRESS` too.
    pub status: Status,
    /// Whether the run is at it, or was when it stopped.
    pub current: bool,
    /// How often evidence was handed in for it.
    pub attempts: u32,
    /// The criteria that fall due at it.
    pub due: Vec<CriterionId>,
    /// Who worked on it.
    pub authors: Vec<ActorName>,
    /// Who passed it.
    pub reviewer: Option<Actor>,
    /// Why it was skipped, if it was.
    pub skipped: Option<String>,
    /// The step as it was planned.
    pub planned: Arc<Step>,
    /// Its latest evidence, which is the executor's claim.
    pub evidence: Option<Evidence>,
}

words! {
    /// What is known of a criterion.
    #[non_exhaustive]
    pub enum CriterionState {
        /// There is no evidence for it.
        Open = "open",
        /// The executor says that it is met, and no review that stands has confirmed that.
        Claimed = "claimed",
        /// An open finding is about it, and no new evidence has answered that.
        Rejected = "rejected",
        /// The executor says that it is not met.
        Unmet = "unmet",
        /// The executor did not check it, and no review that stands has confirmed it.
        Unchecked = "unchecked",
        /// An independent review confirmed it.
        Verified = "verified",
    }
}

/// An active criterion against its evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CriterionProgress {
    /// Its id.
    pub id: CriterionId,
    /// What must be true.
    pub text: String,
    /// What is known of it.
    pub state: CriterionState,
    /// Whether the open directive has it due.
    pub due: bool,
    /// The step at which it falls due.
    pub step: Option<StepId>,
    /// What the executor says shows it.
    pub evidence: Option<String>,
    /// Who says so.
    pub executor: Option<ActorName>,
    /// The checks of its step and of the contract that have run since there was evidence for it.
    pub checks: Vec<CheckName>,
    /// Who verified it.
    pub reviewer: Option<Actor>,
}

/// The latest result of a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckProgress {
    /// The check.
    pub name: CheckName,
    /// How it ended.
    pub outcome: CheckOutcome,
    /// The same in words, such as "passed in 1.2 s".
    pub summary: String,
    /// Whether it once failed and then passed with nothing changed.
    pub passed_on_rerun: bool,
    /// The start and end of its output, if it did not pass.
    pub output: Option<String>,
    /// The last few lines of its output, if it passed.
    pub tail: Option<String>,
    /// Its tests, if it reported them.
    pub counts: Option<TestCounts>,
    /// Whether it fails, but only where it did on the starting files.
    pub fails_as_at_start: bool,
}

impl StepProgress {
    /// The steps of the current plan.
    pub fn all(state: &RunState) -> Vec<Self> {
        let current = state.ledger().current_step().map(|record| &record.step.id);
        let steps = state.ledger().steps().iter().map(|record| Self {
            id: record.step.id.clone(),
            action: record.step.action.clone(),
            status: record.status,
            current: current == Some(&record.step.id),
            attempts: record.attempts,
            due: record.due.clone(),
            authors: record.authors.clone(),
            reviewer: record.review.as_ref().and_then(|review| review.by.clone()),
            skipped: record.skipped.as_deref().map(str::to_owned),
            planned: record.step.clone(),
            evidence: record.evidence.as_ref().map(|hand_in| hand_in.evidence.clone()),
        });
        steps.collect()
    }

    /// Its status in a word or two for people, which tells a skipped step and one not begun from the rest.
    pub fn standing(&self) -> &'static str {
        if self.skipped.is_some() {
            "skipped"
        } else if self.status == Status::InProgress && !self.current {
            "pending"
        } else {
            phrase::status(self.status)
        }
    }
}

impl CriterionProgress {
    /// The active criteria. `due` names those that the open directive has due.
    pub fn all(state: &RunState, due: &[CriterionId]) -> Vec<Self> {
        let ledger = state.ledger();
        let Some(contract) = ledger.contract() else { return Vec::new() };
        let due: HashSet<&CriterionId> = due.iter().collect();
        let mut latest_finding: HashMap<&str, Moment> = HashMap::new();
        for record in ledger.open_verdicts() {
            for finding in &record.verdict.findings {
                latest_finding.entry(&finding.about).or_insert((record.at, record.revision));
            }
        }
        let mut all = Vec::new();
        for (criterion, record) in contract.criteria().iter().zip(ledger.criteria()) {
            let step =
                record.due_at.and_then(|at| ledger.steps().get(at)).map(|record| &record.step);
            let hand_in = record.evidence.as_ref().map(|(hand_in, _)| hand_in);
            let claimed_at = hand_in.map(|hand_in| (hand_in.at, hand_in.revision));
            let has_later_finding =
                latest_finding.get(criterion.id.as_str()).copied() >= claimed_at;
            let criterion_state = match record.row().map(|row| row.result) {
                None => CriterionState::Open,
                Some(RowResult::Unmet) => CriterionState::Unmet,
                Some(_) if record.verified.is_some() => CriterionState::Verified,
                Some(RowResult::Unchecked) => CriterionState::Unchecked,
                Some(RowResult::Met) if has_later_finding => CriterionState::Rejected,
                Some(RowResult::Met) => CriterionState::Claimed,
            };
            let reviewer = match (&record.verified, criterion_state) {
                (Some(review), CriterionState::Verified) => review.by.clone(),
                _ => None,
            };
            let named = step.iter().flat_map(|step| &step.checks).chain(contract.checks());
            let checks = match claimed_at {
                Some(claimed_at) => checks_run_since(state, named.collect(), claimed_at),
                None => Vec::new(),
            };
            all.push(Self {
                id: criterion.id.clone(),
                text: criterion.text.clone(),
                state: criterion_state,
                due: due.contains(&criterion.id),
                step: step.map(|step| step.id.clone()),
                evidence: record.row().map(|row| row.evidence.clone()),
                executor: hand_in.and_then(|hand_in| Some(hand_in.by.as_ref()?.name().clone())),
                checks,
                reviewer,
            });
        }
        all
    }

    /// Its checks with their latest outcomes: "`tests` passed".
    pub fn checks_in_words(&self, state: &RunState) -> String {
        let latest = self.checks.iter().filter_map(|name| state.ledger().checks().get(name));
        phrase::joined(
            latest.map(|check| {
                let latest = &check.latest;
                if latest.fails_as_at_start {
                    format!("{} failed as at the start", latest.name)
                } else {
                    format!("{} {}", latest.name, latest.outcome.as_str().replace('_', " "))
                }
            }),
            ", ",
        )
    }
}

/// When something was recorded. The time comes first, because inherited evidence has the revisions
/// of another run.
type Moment = (Timestamp, Revision);

fn checks_run_since(
    state: &RunState,
    names: BTreeSet<&CheckName>,
    since: Moment,
) -> Vec<CheckName> {
    let mut run_since = Vec::new();
    for name in names {
        if let Some(check) = state.ledger().checks().get(name)
            && (check.latest.at, check.latest.revision) >= since
        {
            run_since.push(name.clone());
        }
    }
    run_since
}

impl CheckProgress {
    /// Each check that has run.
    pub fn all(state: &RunState) -> Vec<Self> {
        let checks = state.ledger().checks().values().map(|check| {
            let latest = &check.latest;
            // A runner can report an old failure and still exit with 0.
            let outcome = match latest.outcome {
                CheckOutcome::Passed if latest.fails_as_at_start => CheckOutcome::Failed,
                outcome => outcome,
            };
            let (output, tail) = match outcome {
                CheckOutcome::Passed => (None, Some(judging::tail(&latest.excerpt))),
                _ => (Some(latest.excerpt.clone()), None),
            };
            Self {
                name: latest.name.clone(),
                outcome,
                summary: phrase::check(latest),
                passed_on_rerun: check.passed_on_rerun,
                output,
                tail,
                counts: latest.counts,
                fails_as_at_start: latest.fails_as_at_start,
            }
        });
        checks.collect()
    }
}
