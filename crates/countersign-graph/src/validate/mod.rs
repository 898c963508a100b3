//! Everything that a flow is held to before a run starts on it.

mod edges;
mod fields;
mod gates;
mod loops;
mod reach;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use countersign_contract::{Limits, Mode, Problem, Problems, Refusal, choose_from};

use crate::routes::{Hop, Place, Routes};
use crate::{Activity, Flow};

impl Flow {
    /// Reports all that is wrong with the flow, in either mode. Only the first call on a flow or
    /// any of its clones does the work.
    pub fn validate(&self, limits: &Limits) -> Result<(), Refusal> {
        enforce_node_limit(self.spec().nodes.len(), limits)?;
        let examine = || {
            let mut problems = Problems::new();
            check(self, &mut problems);
            problems.finish("the flow")
        };
        self.validation().get_or_init(examine).clone()
    }
}

pub(crate) fn enforce_node_limit(nodes: usize, limits: &Limits) -> Result<(), Refusal> {
    if nodes <= limits.nodes {
        return Ok(());
    }
    Limits::enforce(&format!("a flow of {nodes} nodes"), nodes, limits.nodes, "nodes")
}

/// Adds the flow's problems to those that reading and resolving it have found.
pub(crate) fn check(flow: &Flow, problems: &mut Problems) {
    // Once the list of problems is full, it no longer tells which parts were misread, and checking
    // those parts would report faults that are not there.
    if flow.spec().nodes.is_empty() || flow.spec().stages.is_empty() || problems.is_full() {
        return;
    }
    let mut report = Report { doubts: Doubts::from_reading(problems), problems };
    fields::check(flow, &mut report);
    edges::check(flow, &mut report);
    let mut mode_nodes = flow.nodes().filter(|node| node.activity() == Activity::Mode);
    report.doubts.modes = mode_nodes.any(|node| report.doubts.open_ended.contains(&node.id().0));
    let modes = [Mode::Autonomous, Mode::Interactive].map(|mode| Routes::new(flow, mode));
    reach::check(&modes, &mut report);
    report.for_each_mode(&modes, reach::check_mode);
    report.for_each_mode(&modes, loops::check);
    report.for_each_mode(&modes, gates::check);
}

/// The hint for an unknown name. Finding the nearest name is slow, so none is made once there are
/// too many problems for it to be shown.
pub(crate) fn choices<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
    problems: &Problems,
) -> String {
    if problems.is_full() { String::new() } else { choose_from(word, known) }
}

/// The parts of a flow that already have a problem, and so may not say what their author meant.
/// Later checks conclude nothing from them, so that one typing error is reported once.
#[derive(Default)]
struct Doubts {
    /// Where the plan comes from.
    plan: bool,
    /// Which nodes belong to which mode.
    modes: bool,
    /// Which stages there are.
    stages: bool,
    /// Nodes whose activity, subject or other fields are unsure.
    nodes: HashSet<usize>,
    /// Nodes that may have ways out besides those that were read.
    open_ended: HashSet<usize>,
    /// Edges whose exit, target or effects are unsure.
    edges: HashSet<Place>,
}

impl Doubts {
    fn from_reading(problems: &Problems) -> Self {
        let mut doubts = Self::default();
        for problem in problems.as_slice() {
            let parts: Vec<&str> =
                problem.place.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect();
            let number = |at: usize| parts.get(at).and_then(|part| part.parse().ok());
            match (parts.as_slice(), number(1), number(3)) {
                (["plan"], ..) => doubts.plan = true,
                (["stages", ..] | ["nodes", _, "stage"], ..) => doubts.stages = true,
                (["interrupts", ..], Some(at), _) => doubts.add_edge(Place::Interrupt(at)),
                (["nodes", _, "edges", ..], Some(node), Some(at)) => {
                    doubts.add_edge(Place::Edge { node, at });
                }
                (["nodes", ..], Some(node), _) => doubts.add_node(node),
                _ => {}
            }
        }
        doubts
    }

    fn add_node(&mut self, node: usize) {
        self.nodes.insert(node);
        self.open_ended.insert(node);
    }

    fn add_edge(&mut self, place: Place) {
        self.edges.insert(place);
        if let Place::Edge { node, .. } = place {
            self.open_ended.insert(node);
        }
    }

    fn trusts(&self, hop: &Hop<'_>) -> bool {
        !self.nodes.contains(&hop.from)
            && hop.edge.is_none_or(|(place, _)| !self.edges.contains(&place))
    }

    /// Whether the graph is certain to be the whole of what was meant.
    fn is_whole(&self) -> bool {
        self.open_ended.is_empty() && self.edges.is_empty()
    }
}

struct Report<'p> {
    problems: &'p mut Problems,
    doubts: Doubts,
}

impl Report<'_> {
    fn add(&mut self, place: impl Display, message: impl Into<String>, hint: impl Into<String>) {
        self.problems.push(Problem::new(place.to_string(), message, hint));
    }

    /// Reports once what holds in both modes, and otherwise says in which mode it holds.
    fn for_each_mode(
        &mut self,
        modes: &[Routes<'_>; 2],
        find: fn(&Routes<'_>, &Doubts) -> Vec<Problem>,
    ) {
        let mut merged: Vec<(Problem, Option<Mode>)> = Vec::new();
        let mut known: HashMap<_, usize> = HashMap::new();
        for routes in modes {
            for problem in find(routes, &self.doubts) {
                let key = (problem.place.clone(), problem.hint.clone());
                match known.get(&key) {
                    None => {
                        known.insert(key, merged.len());
                        merged.push((problem, Some(routes.mode)));
                    }
                    Some(&at) => {
                        let (_, only_in) = &mut merged[at];
                        if *only_in != Some(routes.mode) {
                            *only_in = None;
                        }
                    }
                }
            }
        }
        for (mut problem, only) in merged {
            if let Some(mode) = only {
                problem.message = format!("in {mode} mode, {}", problem.message);
            }
            self.problems.push(problem);
        }
    }
}
