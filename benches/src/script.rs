//! The review loop: a `robust-task` run in which every third step is sent back once.

use countersign::Actor;
use serde_json::{Value, json};

/// The node at which a run starts.
pub const FIRST: &str = "intake";
/// The node at which it ends.
pub const END: &str = "complete";

/// One advance.
#[derive(Debug, Clone)]
pub struct Turn {
    /// The step that it concerns, counted from 1.
    pub step: Option<usize>,
    /// Who answers.
    pub actor: Actor,
    /// The reply, as JSON.
    pub reply: String,
    /// The node at which the run must then wait.
    pub next: &'static str,
}

/// Every advance of a run, from intake to delivery.
#[derive(Debug, Clone)]
pub struct Script {
    /// The advances, in order.
    pub turns: Vec<Turn>,
}

impl Script {
    /// The standard workload: 10 steps, and 31 advances.
    pub fn review_loop() -> Self {
        Self::with_steps(10)
    }

    /// The same loop, for a plan of any length.
    pub fn with_steps(steps: usize) -> Self {
        let (author, critic) = (Actor::agent("author"), Actor::agent("critic"));
        let mut turns = Vec::new();
        let mut add = |step, actor: &Actor, reply: Value, next| {
            turns.push(Turn { step, actor: actor.clone(), reply: reply.to_string(), next });
        };
        add(None, &author, intake(), "plan");
        add(None, &author, plan(steps), "review-plan");
        add(None, &critic, pass("the plan"), "execute");
        for step in 1..=steps {
            let is_last = step == steps;
            add(Some(step), &author, work(step, is_last), "review-step");
            if step % 3 == 0 {
                add(Some(step), &critic, send_back(step), "repair-result");
                add(Some(step), &author, repair(step, is_last), "review-step");
            }
            let next = match (is_last, steps) {
                (false, _) => "execute",
                // The review of a plan's only step is also the final one.
                (true, 1) => "deliver",
                (true, _) => "review-final",
            };
            add(Some(step), &critic, pass(&format!("table {step}")), next);
        }
        if steps > 1 {
            add(None, &critic, pass("the whole result"), "deliver");
        }
        add(None, &author, delivery(), END);
        Self { turns }
    }

    /// How many advances come before the first that concerns `step`.
    pub fn turns_before(&self, step: usize) -> usize {
        self.turns.iter().position(|turn| turn.step == Some(step)).expect("the plan has the step")
    }
}

fn intake() -> Value {
    json!({
        "mode": "autonomous",
        "contract": {
            "goal": "Move the billing tables to the new schema",
            "criteria": ["Each billing table has a migration that keeps all of its rows, and that can be rolled back without any loss"],
            "constraints": ["The service stays up while a table is being moved"],
        },
    })
}

fn plan(steps: usize) -> Value {
    let step = |step| {
        json!({
            "id": format!("s{step}"),
            "action": format!("Migrate table {step}"),
            "expected": "No row is lost",
            "covers": ["c1"],
        })
    };
    json!({ "steps": (1..=steps).map(step).collect::<Vec<_>>() })
}

fn evidence(step: usize, is_last: bool, mut reply: Value, statement: &str) -> Value {
    let text = format!("ALTER TABLE billing_{step} {statement};");
    reply["artifacts"] = json!([{ "name": format!("migration-{step}.sql"), "text": text }]);
    if is_last {
        reply["criteria"] =
            json!([{ "id": "c1", "evidence": "All counts match", "result": "met" }]);
    }
    reply
}

fn work(step: usize, is_last: bool) -> Value {
    let summary = format!(
        "Wrote the migration for table {step} and ran it on a copy of last night's data. The row \
         counts are the same before and after, and rolling back restores the old columns."
    );
    let reply = json!({ "outcome": "done", "summary": summary });
    evidence(step, is_last, reply, "ADD COLUMN cents bigint")
}

fn repair(step: usize, is_last: bool) -> Value {
    let reply = json!({
        "outcome": "changed",
        "reproduced": "Inserted a row with no amount, and it was accepted",
        "summary": format!("The new column of table {step} now refuses a row that has no amount."),
    });
    evidence(step, is_last, reply, "ADD COLUMN cents bigint NOT NULL DEFAULT 0")
}

fn send_back(step: usize) -> Value {
    json!({
        "verdict": "repair",
        "summary": "The rows are kept, but the new column is weaker than the old one was.",
        "findings": [{
            "about": format!("s{step}"),
            "cause": "artifact",
            "detail": "The new column allows a null where the old one did not, so an invoice with no amount can be stored, and rolling back would drop it.",
        }],
    })
}

fn pass(subject: &str) -> Value {
    let summary = format!(
        "Read {subject} against the contract, then checked it on a fresh copy of the data. The row \
         counts and the sums of the amounts agree before and after, rolling back restores the old \
         columns, and no statement holds a lock for long enough to stop the service."
    );
    json!({ "verdict": "pass", "summary": summary })
}

fn delivery() -> Value {
    json!({
        "summary": "Every billing table has a migration to the new schema. Each was run and rolled \
                    back on a copy of the data, and kept all of its rows. Some first allowed an \
                    invoice with no amount, which the review caught. Those were mended, and then \
                    passed a second review.",
    })
}
