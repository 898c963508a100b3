//! Generated flows: the built-in ones, with nodes added and edges bent at random.

use countersign_budget::Counter;
use countersign_contract::{Authority, Limits, Period, Role};
use countersign_graph::{Activity, CursorMove, EdgeSpec, Flow, FlowSpec, NodeSpec, Subject};
use serde_json::json;

use crate::dice::Dice;

pub fn built_in(dice: &mut Dice) -> Flow {
    Flow::built_in(dice.pick(Flow::BUILT_IN)).unwrap()
}

fn edge(on: &str, to: &str) -> EdgeSpec {
    serde_json::from_value(json!({ "on": [on], "to": to, "label": "why" })).unwrap()
}

fn new_id(spec: &FlowSpec) -> String {
    let is_free = |id: &String| spec.nodes.iter().all(|node| node.id != *id);
    (1..).map(|number| format!("n{number}")).find(is_free).unwrap()
}

fn new_node(spec: &FlowSpec, stage: &str, activity: Activity, edges: Vec<EdgeSpec>) -> NodeSpec {
    let id = new_id(spec);
    let node = json!({ "id": id, "stage": stage, "activity": activity, "edges": edges });
    serde_json::from_value(node).unwrap()
}

/// Puts a question, a wait or a choice by mode on an edge.
fn add_detour(spec: &mut FlowSpec, (node, at): (usize, usize), dice: &mut Dice) {
    let (onward, stage) = (spec.nodes[node].edges[at].to.clone(), spec.nodes[node].stage.clone());
    let aside = if dice.one_in(2) { onward.clone() } else { dice.pick(&spec.nodes).id };
    let (activity, exits) = dice.pick(&[
        (Activity::Ask, ["yes", "no"]),
        (Activity::Ask, ["yes", "unauthorized"]),
        (Activity::Wait, ["came", "timeout"]),
        (Activity::Mode, ["autonomous", "interactive"]),
    ]);
    let edges = vec![edge(exits[0], &onward), edge(exits[1], &aside)];
    let mut added = new_node(spec, &stage, activity, edges);
    let roles = [Role::Executor, Role::Planner, Role::Reviewer, Role::Coordinator, Role::User];
    added.instruction = (activity != Activity::Mode).then(|| "Well?".to_owned());
    added.role = (activity == Activity::Ask).then(|| dice.pick(&roles));
    added.needs.extend((exits[1] == "unauthorized").then_some(Authority::Deploy));
    added.timeout = (activity == Activity::Wait).then_some(Period::seconds(100));
    spec.nodes[node].edges[at].to.clone_from(&added.id);
    spec.nodes.push(added);
}

/// Has a node's first edge lead to a copy of it, such as a second review or a second piece of work.
pub fn repeat_node(spec: &mut FlowSpec, node: usize) {
    let copy = NodeSpec { id: new_id(spec), ..spec.nodes[node].clone() };
    let first = &mut spec.nodes[node].edges[0];
    *first = EdgeSpec { on: first.on.clone(), ..edge("", &copy.id) };
    spec.nodes.push(copy);
}

/// Leads every edge past a node, and removes it.
fn drop_node(spec: &mut FlowSpec, node: usize) {
    let NodeSpec { id, edges, .. } = spec.nodes[node].clone();
    if node == 0 || edges[0].to == id {
        return;
    }
    spec.nodes.remove(node);
    let all = spec.nodes.iter_mut().flat_map(|node| &mut node.edges);
    for edge in all.chain(spec.interrupts.iter_mut().map(|one| &mut one.edge)) {
        if edge.to == id {
            (edge.to, edge.cursor) = (edges[0].to.clone(), edge.cursor.or(edges[0].cursor));
        }
    }
}

/// Removes the nodes that no edge leads to any more, and mends what is mere wording.
fn tidy(spec: &mut FlowSpec) {
    let mut reached = vec![spec.nodes[0].id.clone()];
    reached.extend(spec.interrupts.iter().map(|one| one.edge.to.clone()));
    let mut next = 0;
    while let Some(id) = reached.get(next).cloned() {
        for edge in spec.nodes.iter().filter(|node| node.id == id).flat_map(|node| &node.edges) {
            if !reached.contains(&edge.to) {
                reached.push(edge.to.clone());
            }
        }
        next += 1;
    }
    spec.nodes.retain(|node| reached.contains(&node.id));
    for node in &mut spec.nodes {
        node.until = Some("later".to_owned());
        node.edges.iter_mut().for_each(|edge| edge.label = Some("why".to_owned()));
    }
}

fn change(spec: &mut FlowSpec, dice: &mut Dice) {
    let (node, other) = (dice.below(spec.nodes.len()), dice.pick(&spec.nodes).id);
    if spec.nodes[node].edges.is_empty() {
        return;
    }
    // The first edge is the way on, which matters most.
    let at = if dice.one_in(2) { 0 } else { dice.below(spec.nodes[node].edges.len()) };
    let edge = &mut spec.nodes[node].edges[at];
    match dice.below(16) {
        0..3 => add_detour(spec, (node, at), dice),
        3..5 => repeat_node(spec, node),
        5..7 => drop_node(spec, node),
        7..11 => edge.to = other,
        11 => edge.cursor = dice.one_in(2).then(|| dice.pick(CursorMove::ALL)),
        12 => (edge.guard, edge.spend) = Default::default(),
        13 => edge.reset.push(dice.pick(&Counter::ALL)),
        14 => spec.nodes[node].subject = Some(dice.pick(Subject::ALL)),
        _ => spec.nodes[node].activity = dice.pick(Activity::ALL),
    }
}

fn changed(dice: &mut Dice) -> Flow {
    let mut spec = built_in(dice).spec().clone();
    (0..=dice.below(3)).for_each(|_| change(&mut spec, dice));
    tidy(&mut spec);
    spec.name = "generated".to_owned();
    Flow::unvalidated(spec).unwrap()
}

fn changed_until(dice: &mut Dice, is_sound: bool) -> Flow {
    let is_new = |flow: &Flow| {
        let shape = |flow: &Flow| {
            let mut spec = flow.spec().clone();
            tidy(&mut spec);
            spec.nodes
        };
        Flow::BUILT_IN.iter().all(|name| shape(&Flow::built_in(name).unwrap()) != flow.spec().nodes)
    };
    std::iter::repeat_with(|| changed(dice))
        .find(|flow| flow.validate(&Limits::default()).is_ok() == is_sound && is_new(flow))
        .unwrap()
}

/// A flow that passes validation, and is none of the built-in ones.
pub fn sound(dice: &mut Dice) -> Flow {
    changed_until(dice, true)
}

/// A flow that validation refuses.
pub fn forced(dice: &mut Dice) -> Flow {
    changed_until(dice, false)
}
