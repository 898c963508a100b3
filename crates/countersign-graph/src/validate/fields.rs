//! The fields of the flow, its stages and its nodes, each by itself.

use std::collections::HashSet;

use countersign_contract::{Mode, Role, folder_name_fault};

use super::Report;
use crate::{Activity, Flow, Node, PlanSource, Subject};

pub(super) fn check(flow: &Flow, report: &mut Report<'_>) {
    let spec = flow.spec();
    report.problems.require_text(&spec.name, "name", "Give the flow a short name.");
    if spec.max_steps == Some(0) {
        report.add("max_steps", "no plan can have 0 steps", "Give 1 or more, or leave it out.");
    }
    check_stages(flow, report);
    for node in flow.nodes() {
        if !report.doubts.nodes.contains(&node.id().0) {
            check_id(node, report);
            check_subject(node, report);
        }
        // Checking the subject may have put the node in doubt.
        if !report.doubts.nodes.contains(&node.id().0) {
            check_position(flow, node, report);
            check_belonging(node, report);
            check_question(node, report);
            check_outcome(node, report);
        }
    }
}

fn place(node: Node<'_>, field: &str) -> String {
    format!("nodes[{}].{field}", node.id().0)
}

fn check_stages(flow: &Flow, report: &mut Report<'_>) {
    let used: HashSet<&str> = flow.spec().nodes.iter().map(|node| &*node.stage).collect();
    let mut seen = HashSet::new();
    for (index, stage) in flow.spec().stages.iter().enumerate() {
        for (field, text, hint) in [
            ("id", &stage.id, "Give the name that nodes refer to."),
            ("title", &stage.title, "Give the name that people see."),
            ("purpose", &stage.purpose, "Say what the stage is for."),
        ] {
            report.problems.require_text(text, format_args!("stages[{index}].{field}"), hint);
        }
        let (message, hint) = if !seen.insert(&stage.id) {
            ("is given twice", "Rename or remove one of the stages.")
        } else if !used.contains(&*stage.id) && !report.doubts.stages {
            ("has no node", "Name it in a node's `stage`, or remove it.")
        } else {
            continue;
        };
        let message = format!("the stage `{:.100}` {message}", stage.id);
        report.problems.add(format!("stages[{index}].id"), message, hint);
    }
}

fn check_id(node: Node<'_>, report: &mut Report<'_>) {
    if let Some(fault) = folder_name_fault(node.name()) {
        let message = format!("the id `{:.100}` {fault}", node.name());
        report.add(place(node, "id"), message, "Use a short id such as `review-step`.");
    }
}

fn check_subject(node: Node<'_>, report: &mut Report<'_>) {
    let (activity, possible) = (node.activity(), node.activity().subjects());
    let message = match node.spec().subject {
        None if possible.len() > 1 => format!("this `{activity}` node does not say what it is for"),
        Some(given) if !possible.contains(&given) => {
            format!("`{activity}` cannot have the subject `{given}`")
        }
        _ => return,
    };
    let hint = if possible.len() > 1 {
        report.doubts.add_node(node.id().0);
        let words: Vec<&str> = possible.iter().map(|subject| subject.as_str()).collect();
        format!("Set `subject` to one of `{}`.", words.join("`, `"))
    } else {
        "Remove `subject`.".to_owned()
    };
    report.add(place(node, "subject"), message, hint);
}

fn check_position(flow: &Flow, node: Node<'_>, report: &mut Report<'_>) {
    let planless = flow.spec().plan == PlanSource::None && !report.doubts.plan;
    let (message, hint) = match (node.id().0, node.activity()) {
        (0, Activity::Intake) => return,
        (0, _) => (
            "a run starts at the first node, which is not an intake",
            "Put a node with `activity = \"intake\"` first.",
        ),
        (_, Activity::Intake) if flow.spec().nodes[0].activity == Activity::Intake => {
            ("only the first node can be an intake", "Remove it. A user amends a settled contract.")
        }
        _ if planless && node.subject() == Some(Subject::Plan) => {
            report.doubts.plan = true;
            (
                "this node is about the plan, and the flow has none",
                "Remove it, or `plan = \"none\"`.",
            )
        }
        _ => return,
    };
    report.add(place(node, "activity"), message, hint);
}

/// Finds fields that the node's activity would ignore.
fn check_belonging(node: Node<'_>, report: &mut Report<'_>) {
    let (spec, activity) = (node.spec(), node.activity());
    let (ask, wait) = (activity == Activity::Ask, activity == Activity::Wait);
    let answered = ask || node.role(Mode::Autonomous) != Role::Engine;
    let (end, complete) = (activity == Activity::End, "an end whose outcome is `complete`");
    let unsure_outcome = end && spec.outcome.as_deref().is_none_or(|o| outcome_fault(o).is_some());
    for (field, given, belongs, owner) in [
        ("instruction", spec.instruction.is_some(), answered, "a node that somebody answers"),
        ("role", spec.role.is_some(), ask, "an `ask` node"),
        ("needs", !spec.needs.is_empty(), ask, "an `ask` node"),
        ("schema", spec.schema.is_some(), ask || wait, "an `ask` or `wait` node"),
        ("timeout", spec.timeout.is_some(), wait, "a `wait` node"),
        ("outcome", spec.outcome.is_some(), end, "an `end` node"),
        ("otherwise", spec.otherwise.is_some(), node.is_complete_end() || unsure_outcome, complete),
    ] {
        if given && !belongs {
            let message = format!("`{field}` has no meaning on this `{activity}` node");
            report.add(place(node, field), message, format!("Remove it. It belongs on {owner}."));
        }
    }
}

fn check_question(node: Node<'_>, report: &mut Report<'_>) {
    let spec = node.spec();
    if !matches!(spec.activity, Activity::Ask | Activity::Wait) {
        return;
    }
    if spec.instruction.as_deref().is_none_or(|text| text.trim().is_empty()) {
        let hint = "Say in `instruction` what is asked or awaited.";
        report.add(place(node, "instruction"), "there is no question", hint);
    }
    if spec.role == Some(Role::Engine) && spec.activity == Activity::Ask {
        let hint = "Choose `executor`, `planner`, `reviewer`, `coordinator` or `user`.";
        report.add(place(node, "role"), "the engine answers no questions", hint);
    }
    if spec.schema.as_ref().is_some_and(|schema| !schema.is_object()) {
        let hint = "Give a table, such as `{ type = \"string\" }`.";
        report.add(place(node, "schema"), "this is not a JSON Schema", hint);
    }
    if spec.timeout.is_some_and(|period| period.0.is_zero()) && spec.activity == Activity::Wait {
        let hint = "Give a length of time such as \"10m\", or leave it out to wait without end.";
        report.add(place(node, "timeout"), "a wait of no time is no wait", hint);
    }
}

fn check_outcome(node: Node<'_>, report: &mut Report<'_>) {
    let spec = node.spec();
    if spec.activity != Activity::End {
        return;
    }
    let hint = "Give `complete`, or a word for a way of falling short, such as `incomplete`.";
    let fault = match spec.outcome.as_deref() {
        None => Some("this end has no outcome".to_owned()),
        Some(name) => outcome_fault(name).map(|fault| format!("the outcome `{name:.100}` {fault}")),
    };
    if let Some(message) = fault {
        report.add(place(node, "outcome"), message, hint);
        report.doubts.add_node(node.id().0);
    }
    if !node.is_complete_end() {
        return;
    }
    let Some(name) = spec.otherwise.as_deref() else { return };
    let fault = match name {
        Flow::COMPLETE => Some("is one that only the ledger grants"),
        _ => outcome_fault(name),
    };
    if let Some(fault) = fault {
        let hint = "Give a word for a way of falling short, such as `incomplete`.";
        report.add(place(node, "otherwise"), format!("the outcome `{name:.100}` {fault}"), hint);
    }
}

fn outcome_fault(name: &str) -> Option<&'static str> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '_' | '-');
    if name.len() > 64 || !name.starts_with(char::is_lowercase) || !name.chars().all(plain) {
        Some("is not one short word of a to z, digits, `_` and `-`")
    } else if name == Flow::CANCELLED {
        Some("is kept for runs that are cancelled")
    } else if name != Flow::COMPLETE && name.starts_with(Flow::COMPLETE) {
        Some("could be taken for `complete`")
    } else {
        None
    }
}
