//! Every move that a run can make in one mode, as a graph for the analyses to walk.

use std::collections::HashMap;
use std::fmt;

use countersign_budget::Counter;
use countersign_contract::{Mode, Role};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, IntoNeighbors, Visitable};

use crate::{Activity, CursorMove, EdgeSpec, Exit, Flow, Interrupt, Node, NodeId, Shape, Subject};

/// Where an edge stands in the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Edge { node: usize, at: usize },
    Interrupt(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edge { node, at } => write!(f, "nodes[{node}].edges[{at}]"),
            Self::Interrupt(at) => write!(f, "interrupts[{at}].edge"),
        }
    }
}

/// What makes a run take a hop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mover {
    /// An agent's answer or jump.
    Agent,
    /// The engine, with nobody asked.
    Engine,
    /// A user's answer, or the end of a wait.
    Outside,
    /// A user's amendment or jump, or a move that only an amendment leads to.
    Intervention,
}

/// What an edge does to the things that run out, with one bit for each counter and one for the
/// steps that are left.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Effects {
    pub guard: u8,
    pub spend: u8,
    pub grant: u8,
    pub reset: u8,
}

/// The position of the steps' bit.
pub(crate) const STEPS: usize = Counter::ALL.len();

/// A set of counters, as one bit for each.
pub(crate) fn bits(counters: impl IntoIterator<Item = Counter>) -> u8 {
    counters.into_iter().fold(0, |bits, counter| bits | 1 << counter as usize)
}

fn run_wide() -> u8 {
    bits(Counter::ALL.into_iter().filter(|counter| counter.is_run_wide()))
}

impl Effects {
    fn of(edge: &EdgeSpec) -> Self {
        let of = |counters: &[Counter]| bits(counters.iter().copied());
        let (forward, back) = match edge.cursor {
            Some(CursorMove::Advance | CursorMove::Skip) => (1 << STEPS, 0),
            Some(CursorMove::Reopen) => (0, 1 << STEPS),
            None => (0, 0),
        };
        Self {
            guard: of(&edge.guard) | forward,
            spend: of(&edge.spend) | forward,
            grant: of(&edge.grant) & !run_wide(),
            reset: of(&edge.reset) & !run_wide() | back,
        }
    }

    pub fn refill(self) -> u8 {
        self.grant | self.reset
    }

    /// A user's move neither consults nor spends the run-wide counters.
    fn for_mover(self, mover: Mover) -> Self {
        let kept = if mover == Mover::Outside { !run_wide() } else { u8::MAX };
        Self { guard: self.guard & kept, spend: self.spend & kept, ..self }
    }
}

/// One move of a run: an edge of the flow, taken by one of its exits. `from` and `to` are vertices
/// of the [`Routes`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Hop<'a> {
    pub from: usize,
    pub to: usize,
    pub exit: &'a str,
    pub mover: Mover,
    pub effects: Effects,
    /// The edge, unless this is the way from a node to its stage's interrupts.
    pub edge: Option<(Place, &'a EdgeSpec)>,
}

/// The hops of a flow in one mode.
///
/// The vertices are the flow's nodes, and then a junction for each stage and kind of interrupt. An
/// interrupt goes from a node to its stage's junction, and from there to its target. That keeps the
/// graph as small as the file, however many nodes share however many interrupts.
pub(crate) struct Routes<'a> {
    pub flow: &'a Flow,
    pub mode: Mode,
    pub graph: DiGraph<(), Hop<'a>, usize>,
}

impl<'a> Routes<'a> {
    /// Leaves out the edges whose target does not exist.
    pub fn new(flow: &'a Flow, mode: Mode) -> Self {
        let spec = flow.spec();
        let mut routes = Self { flow, mode, graph: DiGraph::default() };
        for _ in 0..spec.nodes.len() + spec.stages.len() * Interrupt::ALL.len() {
            routes.graph.add_node(());
        }
        let stages: HashMap<&str, usize> =
            spec.stages.iter().enumerate().map(|(index, stage)| (&*stage.id, index)).collect();
        let junction = |stage: &str, interrupt: Interrupt| {
            Some(spec.nodes.len() + stages.get(stage)? * Interrupt::ALL.len() + interrupt as usize)
        };
        for (at, one) in spec.interrupts.iter().enumerate() {
            let Some(to) = flow.find(&one.edge.to) else { continue };
            let (to, effects) = (to.id().0, Effects::of(&one.edge));
            let edge = Some((Place::Interrupt(at), &one.edge));
            for &interrupt in Interrupt::ALL {
                let exit = interrupt.as_str();
                if one.edge.on.iter().any(|name| name == exit) {
                    for from in one.from.iter().filter_map(|stage| junction(stage, interrupt)) {
                        routes.add(Hop { from, to, exit, mover: Mover::Engine, effects, edge });
                    }
                }
            }
        }
        for node in flow.nodes() {
            routes.add_edges(node);
            for &interrupt in Interrupt::ALL {
                if let Some(to) = junction(&node.spec().stage, interrupt)
                    && routes.hops_from(to).next().is_some()
                    && let Some(mover) = interrupter(node, interrupt, mode)
                {
                    let (from, exit) = (node.id().0, interrupt.as_str());
                    let effects = Effects::default();
                    routes.add(Hop { from, to, exit, mover, effects, edge: None });
                }
            }
        }
        routes
    }

    fn add(&mut self, hop: Hop<'a>) {
        self.graph.add_edge(NodeIndex::new(hop.from), NodeIndex::new(hop.to), hop);
    }

    fn add_edges(&mut self, node: Node<'a>) {
        let from = node.id().0;
        for (at, spec) in node.spec().edges.iter().enumerate() {
            let Some(to) = self.flow.find(&spec.to) else { continue };
            let (edge, effects) = (Some((Place::Edge { node: from, at }, spec)), Effects::of(spec));
            for exit in &spec.on {
                if let Some(mover) = mover(node, exit, self.mode) {
                    let effects = effects.for_mover(mover);
                    self.add(Hop { from, to: to.id().0, exit, mover, effects, edge });
                }
            }
        }
    }

    /// The node that `vertex` stands for, unless it is a stage's junction.
    pub fn node(&self, vertex: usize) -> Option<Node<'a>> {
        if vertex < self.flow.spec().nodes.len() {
            Some(self.flow.node(NodeId(vertex)))
        } else {
            None
        }
    }

    pub fn hops_from(&self, vertex: usize) -> impl Iterator<Item = &Hop<'a>> {
        self.graph.edges(NodeIndex::new(vertex)).map(|edge| edge.weight())
    }

    /// For each vertex, whether a run can come to it.
    pub fn reachable(&self) -> Vec<bool> {
        reachable_from(&self.graph, self.graph.node_count(), [0])
    }

    /// The gates that a run can come to.
    pub fn shape(&self) -> Shape {
        let mut shape = Shape::default();
        for (node, _) in self.flow.nodes().zip(self.reachable()).filter(|(_, reached)| *reached) {
            match (node.activity(), node.subject()) {
                (Activity::Review, Some(Subject::Plan)) => shape.plan_review = true,
                (Activity::Review, Some(Subject::Step)) => shape.step_review = true,
                (Activity::Review, _) => shape.final_review = true,
                (Activity::Approve, Some(Subject::Plan)) => shape.plan_approval = true,
                (Activity::Approve, _) => shape.result_approval = true,
                (Activity::Accept, _) => shape.acceptance = true,
                (Activity::Cursor, _) if node.handles(Exit::Reviewed) => {
                    shape.reviews_only_step_once = true;
                }
                _ => {}
            }
        }
        shape.reviews_only_step_once &= shape.step_review;
        shape
    }

    /// A path as messages show it, `a (exit) → b`, with the start of a long one left out.
    pub fn describe(&self, path: &[&Hop<'_>]) -> String {
        const SHOWN: usize = 12;
        let shown = &path[path.len().saturating_sub(SHOWN)..];
        let mut parts = Vec::new();
        if path.len() > SHOWN {
            parts.push("…".to_owned());
        }
        for hop in shown {
            if let Some(node) = self.node(hop.from) {
                parts.push(format!("{:.100} ({:.100})", node.name(), hop.exit));
            }
        }
        if let Some(last) = shown.last().and_then(|hop| self.node(hop.to)) {
            parts.push(format!("{:.100}", last.name()));
        }
        parts.join(" → ")
    }
}

/// For each of `count` vertices, whether `graph` leads to it from one of `seeds`.
pub(crate) fn reachable_from<G>(
    graph: G,
    count: usize,
    seeds: impl IntoIterator<Item = usize>,
) -> Vec<bool>
where
    G: IntoNeighbors<NodeId = NodeIndex<usize>> + Visitable,
{
    let mut reached = vec![false; count];
    let mut search = Dfs::empty(graph);
    search.stack.extend(seeds.into_iter().map(NodeIndex::new));
    while let Some(vertex) = search.next(graph) {
        reached[vertex.index()] = true;
    }
    reached
}

/// Who makes a run leave `node` by `exit`, if it can in `mode`.
fn mover(node: Node<'_>, exit: &str, mode: Mode) -> Option<Mover> {
    let is = |known: Exit| exit == known.as_str();
    match (node.activity(), node.role(mode)) {
        (Activity::Mode, _) => {
            let is_for_other_mode =
                Mode::ALL.iter().any(|other| *other != mode && exit == other.as_str());
            if is_for_other_mode { None } else { Some(Mover::Engine) }
        }
        (Activity::Decide, _) if is(Exit::Exhausted) => match mode {
            Mode::Autonomous => Some(Mover::Engine),
            Mode::Interactive => None,
        },
        (Activity::Plan, _) if is(Exit::Unchanged) => Some(Mover::Intervention),
        (Activity::Ask, _) if is(Exit::Unauthorized) => Some(Mover::Engine),
        (Activity::Approve, _) if is(Exit::Stale) => Some(Mover::Engine),
        (_, Role::Engine) => Some(Mover::Engine),
        (_, Role::User) => Some(Mover::Outside),
        _ => Some(Mover::Agent),
    }
}

/// Who can interrupt a run at `node`. Nobody can before there is a contract, or where a run never rests.
fn interrupter(node: Node<'_>, interrupt: Interrupt, mode: Mode) -> Option<Mover> {
    use Activity::{Cursor, End, Intake, Resume};
    match (node.activity(), node.role(mode), interrupt) {
        (Intake | Activity::Mode | Cursor | Resume | End, ..) => None,
        (_, Role::User | Role::Engine, _) | (.., Interrupt::Amend) => Some(Mover::Intervention),
        _ => Some(Mover::Agent),
    }
}
