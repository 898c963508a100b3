//! Plans, replans and plan repairs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use countersign_budget::Counter;
use countersign_contract::{
    Actor, Contract, ErrorCode, Plan, PlanRules, Problems, Refusal, Step, StepId,
};
use countersign_graph::{Exit, Subject};

use super::ReplyContext;
use crate::transition::Conclusion;
use crate::{Event, FilesVersion, Ledger, PathSeen, PlanVersion, RepairNote, RunState};

impl RunState {
    pub(super) fn plan(
        &self,
        steps: Vec<Step>,
        repair: Option<RepairNote>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        if let Some(note) = &repair {
            context.problems.require_text(
                &note.reproduced,
                "reproduced",
                "Say how you confirmed the findings before mending them.",
            );
        }
        let steps = match self.check_plan(steps) {
            Ok(steps) => steps,
            Err(problems) => {
                context.problems.nest("", problems);
                return Err(std::mem::take(&mut context.problems).refuse("the reply"));
            }
        };
        self.check_spares_protected_files(steps.steps(), context);
        context.refuse_if_faulty()?;
        let ledger = &self.ledger;
        let unfinished = &ledger.steps[ledger.cursor..];
        let was_turned_down = self
            .notes
            .cause
            .is_some_and(|at| self.history[at].place.subject == Some(Subject::Plan));
        if (repair.is_some() || was_turned_down)
            && ledger.is_plan_current()
            && unfinished.iter().map(|record| &record.step).eq(steps.steps())
        {
            let hint = "Change what was objected to. If it cannot be changed, answer `blocked`; if a finding is wrong, a repair can answer `disputed`.";
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                "this is the plan that was just turned down",
                hint,
            ));
        }
        // A step keeps its tick only if it is unchanged, and has not been to its gate yet.
        let ticked_before: HashMap<_, _> = unfinished
            .iter()
            .filter(|old| old.ticked && old.attempts == 0)
            .map(|old| (&old.step.id, &old.step))
            .collect();
        let ticked = steps
            .steps()
            .iter()
            .filter(|step| ticked_before.get(&step.id) == Some(step))
            .map(|step| step.id.clone())
            .collect();
        let exit = if repair.is_some() { Exit::Changed } else { Exit::Planned };
        Ok(Conclusion::exit(
            [Event::Planned(Arc::new(PlanVersion { steps, supplied: false, ticked, repair }))],
            exit,
        ))
    }

    /// Says now that a step promises to change a protected file, and not after its work is done.
    fn check_spares_protected_files(&self, steps: &[Arc<Step>], context: &mut ReplyContext<'_>) {
        let (Some(contract), Some(files)) = (&self.ledger.contract, &context.observed.files) else {
            return;
        };
        // The run's own new files under a protected pattern may be changed again.
        let changes = self.ledger.files.since(FilesVersion::default(), &files.changes);
        let is_new = |path: &String| {
            changes.iter().any(|change| change.path == *path && change.before.is_none())
        };
        for (index, step) in steps.iter().enumerate() {
            for path in &step.artifacts {
                let is_a_file = matches!(files.paths.get(path), Some(PathSeen::Present(_)));
                if is_a_file && contract.protected().matches(path) && !is_new(path) {
                    context.problems.add(
                        format!("steps[{index}].artifacts"),
                        format!("`{path}` is protected, so no step can change it"),
                        "Plan the work without changing it; a new file beside it is allowed. If it must change, answer `question` or `blocked`, since only a user can allow that.",
                    );
                }
            }
        }
    }

    /// Checks that `steps`, following the finished steps, make a plan for the contract.
    pub(crate) fn check_plan(&self, steps: Vec<Step>) -> Result<Plan, Problems> {
        let ledger = &self.ledger;
        let Some(contract) = &ledger.contract else {
            let mut problems = Problems::new();
            problems.add("steps", "there is no contract to plan for", "Settle the contract first.");
            return Err(problems);
        };
        let finished: Vec<_> =
            ledger.steps[..ledger.cursor].iter().map(|record| record.step.clone()).collect();
        let rules = PlanRules {
            contract,
            finished: &finished,
            owed: &ledger.owed_criteria(),
            known_checks: &self.config.checks.keys().cloned().collect(),
            most_steps: self.most_steps(),
            steps_limit: match self.flow().spec().max_steps {
                Some(most) if most < self.config.limits.steps => "max_steps",
                _ => "steps",
            },
        };
        let mut problems = Problems::new();
        for (index, step) in steps.iter().enumerate() {
            let is_skipped = |id: &&StepId| {
                ledger.skipped.contains(*id) && finished.iter().any(|step| step.id == **id)
            };
            if let Some(id) = step.depends_on.iter().find(is_skipped) {
                problems.add(
                    format!("steps[{index}].depends_on"),
                    format!("`{id}` was skipped, so nothing can build on it"),
                    "Plan its work as a new step, or do without it.",
                );
            }
        }
        match Plan::new(steps, &rules) {
            Ok(plan) if problems.is_empty() => return Ok(plan),
            Ok(_) => {}
            Err(more) => problems.nest("", more),
        }
        Err(problems)
    }

    /// The most steps that a plan may have. Once that many are finished, a replan that a user
    /// ordered or that `max_replans` paid for may still add one, so the limit still ends any loop.
    pub fn most_steps(&self) -> usize {
        let (ledger, notes) = (&self.ledger, &self.notes);
        let limit =
            self.config.limits.steps.min(self.flow().spec().max_steps.unwrap_or(usize::MAX));
        let spent = self.counters.spent(Counter::Replans);
        let is_paid_for =
            spent > notes.replans_at_plan && spent <= self.config.budgets.limit(Counter::Replans);
        let is_ordered = !ledger.is_plan_current()
            || notes
                .cause
                .is_some_and(|at| self.history[at].by.as_ref().is_some_and(Actor::is_user));
        let extra_step = if is_paid_for || is_ordered { 1 } else { 0 };
        limit.max(ledger.steps.len()).max(ledger.cursor + extra_step)
    }
}

/// The one step of a flow that has no plan: the whole contract.
pub(crate) fn single_step_plan(contract: &Contract, ledger: &Ledger) -> Option<Event> {
    let is_free = |id: &String| {
        !ledger.steps[..ledger.cursor]
            .iter()
            .any(|record| record.step.id.as_str().eq_ignore_ascii_case(id))
    };
    let id = std::iter::once("task".to_owned())
        .chain((2..).map(|n| format!("task-{n}")))
        .find(is_free)?;
    let step = Step::new(id, contract.goal(), "Every criterion of the contract is met.");
    let rules = PlanRules {
        contract,
        finished: &[],
        owed: &[],
        known_checks: &BTreeSet::new(),
        most_steps: 1,
        steps_limit: "steps",
    };
    let steps = Plan::new(vec![step], &rules).ok()?;
    Some(Event::Planned(Arc::new(PlanVersion {
        steps,
        supplied: true,
        ticked: BTreeSet::new(),
        repair: None,
    })))
}
