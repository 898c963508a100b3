//! Scripted agents, and their replies as agents write them.

use countersign::{Activity, ContractDraft, ImportOptions, ImportedPlan, Limits, Subject, Waiting};

use super::*;

/// Plans, executes and repairs.
pub fn author() -> Actor {
    Actor::agent("author")
}

/// Reviews.
pub fn critic() -> Actor {
    Actor::agent("critic")
}

/// Decides and accepts.
pub fn lead() -> Actor {
    Actor::agent("lead")
}

pub fn user() -> Actor {
    Actor::user("owner")
}

pub fn actor_for(view: &View) -> Actor {
    match view.directive.as_ref().map(|directive| directive.role) {
        Some(Role::Reviewer) => critic(),
        Some(Role::Coordinator) => lead(),
        Some(Role::User) => user(),
        _ => author(),
    }
}

/// The usual contract. Its criteria are `c1` and `c2`.
pub fn contract() -> Value {
    json!({
        "goal": "Readable slugs",
        "criteria": ["Accented letters stay readable", "Existing slugs stay the same"],
    })
}

pub fn draft(contract: Value) -> ContractDraft {
    serde_json::from_value(contract).unwrap()
}

pub fn checklist(markdown: &str) -> ImportedPlan {
    ImportedPlan::parse(markdown, "tasks.md", &ImportOptions::default(), &Limits::default())
        .unwrap()
}

/// `object`, with `fields` added or replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

pub fn step(id: &str, covers: &[&str]) -> Value {
    json!({ "id": id, "action": format!("Write {id}.txt"), "expected": "It exists", "covers": covers })
}

pub fn row(id: &str, result: &str) -> Value {
    json!({ "id": id, "evidence": "Tried it by hand", "result": result })
}

pub fn pass() -> Value {
    json!({ "verdict": "pass", "summary": "It holds." })
}

/// A verdict with a finding for each pair of what it is about and its cause.
pub fn verdict(verdict: &str, findings: &[(&str, &str)]) -> Value {
    let finding = |(about, cause): &(&str, &str)| json!({ "about": about, "cause": cause, "detail": format!("A flaw of {cause} in {about}") });
    let findings: Vec<_> = findings.iter().map(finding).collect();
    json!({ "verdict": verdict, "summary": "It does not hold.", "findings": findings })
}

pub fn setback(outcome: &str, reason: &str) -> Value {
    json!({ "outcome": outcome, "reason": reason })
}

/// What the run awaits, such as `review plan`, `execute s1`, `repair final` or `ended complete`.
pub fn position(view: &View) -> String {
    use Activity::*;
    let Some(directive) = &view.directive else {
        return format!("ended {}", view.result.as_ref().unwrap().outcome);
    };
    match (directive.waiting(), directive.activity, &directive.step, directive.subject) {
        (Some(Waiting::Recheck), activity, ..) => format!("{activity} difference"),
        (Some(waiting), ..) => format!("wait for {waiting}"),
        (_, activity @ (Check | Execute | Review | Repair | Decide), Some(step), _) => {
            format!("{activity} {step}")
        }
        (_, activity @ (Check | Review | Repair | Decide | Approve), _, Some(subject)) => {
            format!("{activity} {subject}")
        }
        (_, activity, ..) => activity.to_string(),
    }
}

/// A hand-in that claims every due criterion, whether or not any work was done.
pub fn claim_of_success(view: &View) -> Value {
    let directive = view.directive.as_ref().unwrap();
    let rows: Vec<_> = directive.due.iter().map(|id| row(id.as_str(), "met")).collect();
    let form = match directive.activity {
        Activity::Repair => json!({ "outcome": "changed", "reproduced": "Saw it fail" }),
        Activity::Control => json!({ "action": "finish" }),
        _ => json!({ "outcome": "done" }),
    };
    with(form, json!({ "summary": "Did it.", "criteria": rows, "reproduce": "Read the file" }))
}

/// Does what the open directive asks, and returns the reply that moves the run on. Work is a new
/// text in `<step>.txt`, and a plan has a step for each criterion that it owes.
pub fn honest_reply(view: &View) -> Value {
    let directive = view.directive.as_ref().unwrap();
    let choice = directive.options.first();
    match (directive.activity, directive.subject) {
        (Activity::Intake, _) => json!({
            "contract": view.contract().is_none().then(contract),
            "mode": view.mode().is_none().then_some("autonomous"),
        }),
        (Activity::Plan, _) => json!({ "steps": new_steps(view) }),
        (Activity::Repair, Some(Subject::Plan)) => {
            json!({ "outcome": "changed", "reproduced": "Read it again", "steps": new_steps(view) })
        }
        (Activity::Execute | Activity::Repair | Activity::Control, _) => {
            let name = format!("{}.txt", directive.step.as_ref().map_or("final", |id| id.as_str()));
            let text = format!("Written for {}", directive.ticket);
            let Some(folder) = view.work_folder() else {
                let artifacts = json!({ "artifacts": [{ "name": name, "text": text }] });
                return with(claim_of_success(view), artifacts);
            };
            std::fs::write(folder.join(name), text).unwrap();
            claim_of_success(view)
        }
        (Activity::Review, _) => pass(),
        (Activity::Approve | Activity::Accept, _) => json!({ "decision": choice }),
        (Activity::Decide, _) => json!({ "decision": choice, "reason": "There is a new lead." }),
        (Activity::Deliver, _) => json!({ "summary": "Slugs are readable." }),
        _ if directive.role == Role::Engine => panic!("nobody can answer `{}`", position(view)),
        _ => json!({ "exit": choice }),
    }
}

fn new_steps(view: &View) -> Vec<Value> {
    let directive = view.directive.as_ref().unwrap();
    let mut covers: Vec<_> = directive.due.iter().map(|id| vec![id.as_str()]).collect();
    covers.resize(covers.len().max(1), Vec::new());
    let finished = view.progress().accepted + view.progress().skipped;
    let context = json!({ "context": format!("Planned for {}", directive.ticket) });
    let steps = covers.iter().zip(finished + 1..);
    steps.map(|(covers, n)| with(step(&format!("s{n}"), covers), context.clone())).collect()
}

pub const RELEASE_FLOW: &str = include_str!("release.toml");

pub fn release_flow() -> Flow {
    Flow::parse(RELEASE_FLOW, &Limits::default()).unwrap()
}
