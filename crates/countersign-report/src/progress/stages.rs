//! What each stage has confirmed. All of it comes from the ledger or names the current plan, so two
//! versions of a plan never mix.

use countersign_graph::{Activity, Node, PlanSource, StageProgress, StageState, Subject};
use countersign_machine::{Entry, Event, RunState};
use countersign_text::View;
use countersign_text::phrase::{self, count};
use countersign_text::safe::line;

pub(super) fn project(state: &RunState, view: &View) -> Vec<StageProgress> {
    let responsibility = view.directive.as_ref().map(|directive| {
        format!("{}: {}", phrase::capital(directive.role.as_str()), directive.summary())
    });
    let results = Results::of(state);
    let mut stages = state.flow().project(&state.position(responsibility), |node| {
        results.at(node).map(|result| line(&result).into_owned())
    });
    // The graph has passed the stage that executes, but the run comes back to it while steps remain.
    let steps = state.ledger().steps();
    if steps.iter().any(|record| record.evidence.is_none() && record.skipped.is_none()) {
        for node in state.flow().nodes().filter(|node| node.activity() == Activity::Execute) {
            let stage = &mut stages[node.stage_index()];
            if stage.state == StageState::Done {
                stage.state = StageState::Underway;
            }
        }
    }
    stages
}

/// The latest entries under the current plan that a stage's result can come from.
struct Results<'a> {
    state: &'a RunState,
    plan_gate: Option<&'a Entry>,
    final_gate: Option<&'a Entry>,
    answers: Vec<&'a Entry>,
}

impl<'a> Results<'a> {
    fn of(state: &'a RunState) -> Self {
        let since_plan = || {
            state
                .history()
                .iter()
                .rev()
                .take_while(|entry| !matches!(entry.event, Event::Planned(_)))
        };
        let is_at_gate = |entry: &Entry, subject| {
            entry.place.subject == Some(subject)
                && match &entry.event {
                    Event::Verdict(_) => true,
                    Event::Decision(decision) => {
                        decision.activity == Activity::Approve && subject == Subject::Plan
                    }
                    _ => false,
                }
        };
        Self {
            state,
            plan_gate: since_plan().find(|entry| is_at_gate(entry, Subject::Plan)),
            final_gate: since_plan().find(|entry| is_at_gate(entry, Subject::Final)),
            answers: since_plan().filter(|entry| matches!(entry.event, Event::Answer(_))).collect(),
        }
    }

    fn at(&self, node: Node<'_>) -> Option<String> {
        let (state, ledger) = (self.state, self.state.ledger());
        let has_plan = state.flow().spec().plan != PlanSource::None;
        match (node.activity(), node.subject()) {
            // Where intake and execution share a stage, the evidence is that stage's result.
            (Activity::Intake, _) if shares_its_stage_with_execution(state, node) => None,
            (Activity::Intake, _) => Some(format!(
                "{}, {}",
                count(ledger.contract()?.criteria().len(), "criterion", "criteria"),
                state.mode()?
            )),
            (_, Some(Subject::Plan)) if ledger.plan_version() > 0 => {
                let gate =
                    self.plan_gate.map_or(String::new(), |entry| format!(", {}", judged(entry)));
                Some(format!(
                    "Plan {}: {}{gate}",
                    ledger.plan_version(),
                    count(ledger.steps().len(), "step", "steps")
                ))
            }
            (Activity::Execute | Activity::Control, _) => {
                let record = ledger.steps().iter().rfind(|record| record.evidence.is_some())?;
                let subject =
                    if has_plan { format!(" for {}", record.step.id) } else { String::new() };
                Some(format!("Evidence{subject}, attempt {}", record.attempts.max(1)))
            }
            (Activity::Check | Activity::Review, Some(Subject::Step)) => self.step_gate(has_plan),
            (Activity::Check | Activity::Review, Some(Subject::Final)) => {
                match ledger.last_review() {
                    Some(review) => Some(format!("Passed by {}", phrase::who(review.by.as_ref()))),
                    None => self.final_gate.map(|entry| phrase::capital(&judged(entry))),
                }
            }
            (Activity::Accept, _) => {
                Some(format!("Accepted by {}", phrase::who(ledger.acceptance()?.by.as_ref())))
            }
            (Activity::Ask | Activity::Wait, _) => {
                self.answers.iter().find_map(|entry| match &entry.event {
                    Event::Answer(answer) if answer.node == **node.name() => {
                        Some(format!("{}: {}", answer.node, answer.exit))
                    }
                    _ => None,
                })
            }
            (Activity::Deliver | Activity::End, _) => {
                Some(format!("Ended {}", state.ending()?.outcome))
            }
            _ => None,
        }
    }

    fn step_gate(&self, has_plan: bool) -> Option<String> {
        let (ledger, counts) = (self.state.ledger(), self.state.counts());
        let is_current = |step| {
            ledger
                .current_step()
                .is_some_and(|record| record.attempts > 0 && Some(&record.step.id) == step)
        };
        let open = ledger.open_verdicts().find(|record| is_current(record.step.as_ref()));
        if !has_plan {
            let record = open.or(ledger.last_review())?;
            return Some(format!(
                "{} by {}",
                phrase::capital(phrase::verdict(record)),
                phrase::who(record.by.as_ref())
            ));
        }
        let mut parts = Vec::new();
        if counts.accepted > 0 {
            parts.push(format!("{} of {} accepted", counts.accepted, counts.steps));
        }
        if counts.skipped > 0 {
            parts.push(format!("{} skipped", counts.skipped));
        }
        if let Some(open) = open
            && let Some(step) = &open.step
        {
            parts.push(format!("{step} {}", phrase::verdict(open)));
        }
        if parts.is_empty() { None } else { Some(parts.join(", ")) }
    }
}

fn shares_its_stage_with_execution(state: &RunState, node: Node<'_>) -> bool {
    let mut neighbours =
        state.flow().nodes().filter(|other| other.stage_index() == node.stage_index());
    neighbours.any(|other| other.activity() == Activity::Execute)
}

fn judged(entry: &Entry) -> String {
    let verb = match &entry.event {
        Event::Verdict(record) => phrase::verdict(record),
        Event::Decision(decision) if decision.choice == "approve" => "approved",
        _ => "rejected",
    };
    format!("{verb} by {}", phrase::who(entry.by.as_ref()))
}
