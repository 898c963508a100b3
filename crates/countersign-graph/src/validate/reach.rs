//! Which nodes a run can come to, and whether it can end from there.

use countersign_contract::{Mode, Problem, nearest};
use petgraph::visit::{EdgeFiltered, Reversed};

use super::{Doubts, Report};
use crate::routes::{Place, Routes, reachable_from};
use crate::{Activity, Exit, Flow, Node, Subject};

pub(super) fn check(modes: &[Routes<'_>; 2], report: &mut Report<'_>) {
    check_unreachable(modes, report);
    let flow = modes[0].flow;
    let [autonomous, interactive] = modes.each_ref().map(Routes::reachable);
    check_exhausted_exits(flow, &autonomous, report);
    if report.doubts.is_whole() {
        check_same_reviews(flow, &autonomous, &interactive, report);
    }
}

/// A decision that an autonomous run can come to needs a way on for when its budgets are spent.
fn check_exhausted_exits(flow: &Flow, autonomous: &[bool], report: &mut Report<'_>) {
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
}

/// What is reviewed in one mode must be reviewed in the other.
fn check_same_reviews(
    flow: &Flow,
    autonomous: &[bool],
    interactive: &[bool],
    report: &mut Report<'_>,
) {
    for &subject in Subject::ALL {
        let is_review =
            |n: &Node<'_>| (n.activity(), n.subject()) == (Activity::Review, Some(subject));
        let [first, second] = [autonomous, interactive]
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

/// For each vertex, whether either mode leads to it from one of `seeds`.
fn reachable_in_either(modes: &[Routes<'_>; 2], seeds: &[usize]) -> Vec<bool> {
    let [first, second] = modes.each_ref().map(|routes| {
        reachable_from(&routes.graph, routes.graph.node_count(), seeds.iter().copied())
    });
    first.iter().zip(second).map(|(first, second)| *first || second).collect()
}

/// The start, and the nodes that the doubtful parts of the flow were probably meant to lead to.
/// It is `None` if there is no telling where one of them leads.
fn presumed_reachable(modes: &[Routes<'_>; 2], doubts: &Doubts) -> Option<Vec<usize>> {
    let flow = modes[0].flow;
    let mut seeds = vec![0];
    for node in flow.nodes() {
        let repeats_an_id = flow.find(node.name()).is_some_and(|first| first.id() != node.id());
        if repeats_an_id || node.activity() == Activity::Intake {
            seeds.push(node.id().0);
        }
        let is_unsure = doubts.open_ended.contains(&node.id().0);
        if is_unsure && node.spec().edges.is_empty() && node.activity() != Activity::End {
            return None;
        }
    }
    let reached = reachable_in_either(modes, &[0]);
    for place in &doubts.edges {
        let edge = match *place {
            Place::Edge { node, at } => flow.spec().nodes.get(node)?.edges.get(at)?,
            Place::Interrupt(at) => &flow.spec().interrupts.get(at)?.edge,
        };
        let nearest_among = |is_reached: bool| {
            let nodes = flow.nodes().filter(|node| reached[node.id().0] == is_reached);
            nearest(&edge.to, nodes.map(|node| &**node.name())).and_then(|name| flow.find(name))
        };
        // A misspelt target most likely means a node that nothing else leads to.
        let meant =
            flow.find(&edge.to).or_else(|| nearest_among(false)).or_else(|| nearest_among(true))?;
        seeds.push(meant.id().0);
    }
    Some(seeds)
}

fn check_unreachable(modes: &[Routes<'_>; 2], report: &mut Report<'_>) {
    let flow = modes[0].flow;
    let Some(seeds) = presumed_reachable(modes, &report.doubts) else { return };
    let reached = reachable_in_either(modes, &seeds);
    let stranded: Vec<Node<'_>> = flow.nodes().filter(|node| !reached[node.id().0]).collect();
    // A node that only stranded nodes lead to is mended along with them.
    let mut follows = vec![false; reached.len()];
    for node in &stranded {
        for edge in node.edges() {
            if edge.to.id() > node.id() {
                follows[edge.to.id().0] = true;
            }
        }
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
    let can_end = reachable_from(Reversed(&own), reached.len(), ends.chain(unsure));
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
