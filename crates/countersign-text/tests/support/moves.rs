//! The moves of a random walk through a built-in flow.

use countersign_contract::{Actor, Mode};
use countersign_graph::{Activity, Flow, Subject};
use countersign_machine::Command;
use serde_json::{Value, json};

use super::scripted::{Scripted, Setup, draft, user};

pub fn setup(flow: usize, interactive: bool) -> Setup {
    let flows =
        [Flow::robust_task, Flow::task_breakdown, Flow::quick_task, Flow::handoff, Flow::managed];
    Setup {
        mode: Some(if interactive { Mode::Interactive } else { Mode::Autonomous }),
        ..Setup::new(flows[flow % flows.len()]())
    }
}

fn steps(run: &Scripted, text: &str) -> Value {
    let first = run.state.counts().accepted + run.state.counts().skipped;
    let action = format!("{text} {}", run.state.revision());
    let step = |n| json!({ "id": format!("s{}", first + n), "action": action, "expected": text, "context": text, "covers": run.directive().due, "checks": ["tests"] });
    json!([step(1), step(2)])
}

/// Makes the move that `roll` picks, with `text` wherever someone writes. A refused move is no move.
pub fn make_move(run: &mut Scripted, roll: u8, text: &str) {
    let (reason, revision) = (text.to_owned(), run.state.revision());
    let Some(directive) = run.view().directive else {
        run.write("src/lib.rs", &format!("{text} {revision}"));
        _ = run.try_command(if roll.is_multiple_of(2) {
            Command::Recheck { actor: user(), reason: None }
        } else {
            Command::Accept { actor: user(), reason: Some(reason) }
        });
        return;
    };
    let setback = |outcome| json!({ "outcome": outcome, "reason": text });
    let verdict = |cause| json!({ "verdict": "repair", "summary": text, "notes": [text], "findings": [{ "about": "c1", "cause": cause, "detail": text }] });
    let reply = match (directive.activity, roll) {
        (_, 30) => {
            _ = run.try_command(Command::Jump { actor: Actor::agent("coder"), reason });
            return;
        }
        (_, 31) => {
            _ = run.try_command(Command::Amend {
                actor: user(),
                contract: draft(json!({ "scope": [format!("r{revision}/**")] })),
                reason,
            });
            return;
        }
        (Activity::Check, _) => {
            _ = run.checks((roll < 8).then_some(text));
            return;
        }
        (Activity::Plan | Activity::Execute | Activity::Repair, 0 | 1) => setback("blocked"),
        (Activity::Plan | Activity::Execute | Activity::Repair, 2) => setback("question"),
        (Activity::Execute | Activity::Repair, 3) => setback("reassess"),
        (Activity::Repair, 4..10) => setback("disputed"),
        (Activity::Plan, _) => json!({ "steps": steps(run, text) }),
        (Activity::Repair, _) if directive.subject == Some(Subject::Plan) => {
            json!({ "outcome": "changed", "reproduced": text, "steps": steps(run, text) })
        }
        (Activity::Control, 0..5) => {
            json!({ "action": "request_approval", "prompt": text, "items": [text] })
        }
        (Activity::Control, 5..10) => json!({ "action": "update", "step": text, "state": [text] }),
        (Activity::Execute | Activity::Repair | Activity::Control, _) => {
            let mut evidence = run
                .write("src/lib.rs", &format!("{text} {revision}"))
                .write(text, "new")
                .evidence(text);
            (evidence["limitations"], evidence["behaviour"]) = (json!([text]), json!([text]));
            evidence["commands"] = json!([{ "command": text, "result": text }]);
            evidence["skipped"] = json!([{ "check": text, "impact": text }]);
            evidence
        }
        (Activity::Review, 0..6) => verdict("artifact"),
        (Activity::Review, 6..8) => verdict("evidence"),
        (Activity::Review, 8) => verdict("upstream"),
        (Activity::Review, 9) => json!({ "verdict": "blocked", "summary": text }),
        (Activity::Review, _) => {
            if roll == 10 {
                run.write("src/lib.rs", &format!("edited at {revision}"));
            }
            json!({ "verdict": "pass", "summary": text, "notes": [text] })
        }
        (Activity::Deliver, _) => json!({ "summary": text }),
        (Activity::Wait, _) => {
            _ = run.try_command(Command::Advance);
            return;
        }
        _ => {
            json!({ "decision": directive.options[if roll < 12 { usize::from(roll) % directive.options.len() } else { 0 }], "reason": text })
        }
    };
    _ = run.try_reply_as(run.usual_actor(), reply);
}
