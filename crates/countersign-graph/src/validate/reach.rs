//! Which nodes a run can come to, and whether it can end from there.

use countersign_contract::{Mode, Problem, nearest};
use petgraph::visit::{EdgeFiltered, Reversed};

use super::{Doubts, Report};
use crate::routes::{Place, Routes, spread};
use crate::{Activity, Exit, Node, Subject};

pub(super) fn check(modes: &[Routes<'_>; 2], report: &mut Report<'_>) {
    check_unreachable(modes, report);
    let [autonomous, interactive] = modes.each_ref().map(Routes::reachable);
    let flow = modes[0].flow;
    for node in flow.nodes().filter(|node| autonomous[node.id().0]) {
        let unsure = report.doubts.modes || report.doubts.open_ended.contains(&node.id().0);
        if node.activity() == Activity::Decide && !node.handles(Exit::Exhausted) && !unsure {
            report.add(
                format_args!("nodes[{}].edges", node.id().0),
                format!("in autonomous mode, `{:.100}` has no edge for its exit `exhausted`", node.name()),
                "Add { on = \"exhausted\", to = \"…\" }, to the end for a run whose budgets are spent.",
            );
        }
    }
    if !report.doubts.is_whole() {
        return;
    }
    for &subject in Subject::ALL {
        let is_review =
            |n: &Node<'_>| (n.activity(), n.subject()) == (Activity::Review, Some(subject));
        let [first, second] = [&autonomous, &interactive]
            .map(|reached| flow.nodes().filter(is_review).find(|node| reached[node.id().0]));
        let (node, mode) = match (first, second) {
            (Some(node), None) => (node, Mode::Autonomous),
            (None, Some(node)) => (node, Mode::Interactive),
            _ => continue,
        };
        report.add(
            format_args!("nodes[{}].id", node.id().0),
            format!("the {subject} review `{:.100}` happens only in {mode} mode", node.name()),
            "Lead both modes through a review. A mode changes who decides, never what is reviewed.",
        );
    }
}

fn check_unreachable(modes: &[Routes<'_>; 2], report: &mut Report<'_>) {
    let flow = modes[0].flow;
    let from = |seeds: &[usize]| -> Vec<bool> {
        let [first, second] = modes
            .each_ref()
            .map(|routes| spread(&routes.graph, routes.graph.node_count(), seeds.iter().copied()));
        first.iter().zip(second).map(|(first, second)| *first || second).collect()
    };
    let reached = from(&[0]);
    // Whatever a doubtful part may have been meant to lead to gets the benefit of the doubt.
    let mut seeds = vec![0];
    for node in flow.nodes() {
        let twin = flow.find(node.name()).is_some_and(|first| first.id() != node.id());
        let unsure = report.doubts.open_ended.contains(&node.id().0);
        if twin || node.activity() == Activity::Intake {
            seeds.push(node.id().0);
        }
        if unsure && node.spec().edges.is_empty() && node.activity() != Activity::End {
            return;
        }
    }
    for place in &report.doubts.edges {
        let edge = match *place {
            Place::Edge { node, at } => flow.spec().nodes.get(node).and_then(|n| n.edges.get(at)),
            Place::Interrupt(at) => flow.spec().interrupts.get(at).map(|one| &one.edge),
        };
        let Some(edge) = edge else { return };
        let among = |is_reached: bool| {
            let nodes = flow.nodes().filter(|node| reached[node.id().0] == is_reached);
            nearest(&edge.to, nodes.map(|node| &**node.name())).and_then(|name| flow.find(name))
        };
        match flow.find(&edge.to).or_else(|| among(false)).or_else(|| among(true)) {
            Some(meant) => seeds.push(meant.id().0),
            None => return,
        }
    }
    let reached = from(&seeds);
    let stranded: Vec<Node<'_>> = flow.nodes().filter(|node| !reached[node.id().0]).collect();
    // A node that only stranded nodes lead to is mended along with them.
    let mut follows = vec![false; reached.len()];
    for node in &stranded {
        let onward = node.edges().filter(|edge| edge.to.id() > node.id());
        onward.for_each(|edge| follows[edge.to.id().0] = true);
    }
    for node in stranded.iter().filter(|node| !follows[node.id().0]) {
        report.add(
            format_args!("nodes[{}].id", node.id().0),
            format!("no run can reach `{:.100}`, in either mode", node.name()),
            "Lead an edge to it, or remove it and whatever only it leads to.",
        );
    }
}

pub(super) fn check_mode(routes: &Routes<'_>, doubts: &Doubts) -> Vec<Problem> {
    let (flow, reached) = (routes.flow, routes.reachable());
    // An interrupt is nobody's duty, so it does not count as a way to an end.
    let own = EdgeFiltered::from_fn(&routes.graph, |edge| edge.weight().edge.is_some());
    let ends = flow.nodes().filter(|node| node.activity() == Activity::End).map(|node| node.id().0);
    let unsure = doubts.open_ended.iter().copied().filter(|node| *node < flow.nodes().len());
    let can_end = spread(Reversed(&own), reached.len(), ends.chain(unsure));
    let trapped = flow.nodes().filter(|node| reached[node.id().0] && !can_end[node.id().0]);
    let mut problems: Vec<Problem> = trapped
        .map(|node| {
            Problem::new(
                format!("nodes[{}].id", node.id().0),
                format!("no end can be reached from `{:.100}`", node.name()),
                "Give it, or a node after it, an edge that leads to an `end` node.",
            )
        })
        .collect();
    let completes = flow.nodes().any(|node| node.is_complete_end() && reached[node.id().0]);
    if !completes && problems.is_empty() && doubts.is_whole() {
        problems.push(Problem::new(
            "nodes",
            "no run can end `complete`",
            "Lead the last review's `pass` to an `end` node with `outcome = \"complete\"`.",
        ));
    }
    problems
}
