//! Bounds the walks through a set of hops, or finds the loops that nothing bounds.
//!
//! A walk passes through each strongly connected part once. If no hop inside a part refills a
//! counter, the hops that use that counter up are taken a limited number of times there. Without
//! them the part falls into smaller ones, which are bounded in the same way. A part with no such
//! hop is endless. The steps of the plan count as one more counter.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeFiltered;

use crate::routes::{Hop, Mover, STEPS, reachable_from};

/// Nested budgets take one level each, so this is ample, and it keeps the time linear.
const DEEPEST: usize = 16;

/// A set of hops as a graph of its own, which has only the vertices that they touch.
pub(crate) struct Part<'r> {
    pub graph: DiGraph<usize, &'r Hop<'r>, usize>,
    pub index: HashMap<usize, NodeIndex<usize>>,
}

impl<'r> Part<'r> {
    pub fn new(hops: &[&'r Hop<'r>]) -> Self {
        let mut part = Self { graph: DiGraph::default(), index: HashMap::new() };
        for hop in hops {
            let [from, to] = [hop.from, hop.to].map(|vertex| {
                *part.index.entry(vertex).or_insert_with(|| part.graph.add_node(vertex))
            });
            part.graph.add_edge(from, to, hop);
        }
        part
    }

    /// The strongly connected parts, each after all that it leads to.
    pub fn components(&self) -> Vec<Component<'r>> {
        let groups = kosaraju_scc(&self.graph);
        let mut group_of = vec![0; self.graph.node_count()];
        let mut components = Vec::with_capacity(groups.len());
        for (number, group) in groups.iter().enumerate() {
            for vertex in group {
                group_of[vertex.index()] = number;
            }
            let vertices = group.iter().map(|vertex| self.graph[*vertex]).collect();
            components.push(Component { vertices, inside: Vec::new(), leaving: Vec::new() });
        }
        for edge in self.graph.raw_edges() {
            let [from, to] = [edge.source(), edge.target()].map(|end| group_of[end.index()]);
            if from == to {
                components[from].inside.push(edge.weight);
            } else {
                components[from].leaving.push(edge.weight);
            }
        }
        components
    }

    /// For each hop, which of the counters in `among` it uses up: it spends them, and since the
    /// last spending a guard has found room.
    fn progress(&self, among: u8) -> Vec<u8> {
        let edges = self.graph.raw_edges();
        let mut progress = vec![0; edges.len()];
        for bit in (0..=STEPS).map(|at| 1 << at).filter(|bit| among & bit != 0) {
            let spends = |hop: &Hop<'_>| hop.effects.spend & bit != 0;
            let guards = |hop: &Hop<'_>| hop.effects.guard & bit != 0;
            let unguarded = EdgeFiltered::from_fn(&self.graph, |edge| !guards(edge.weight()));
            let spent = edges.iter().filter(|edge| spends(edge.weight));
            let unsure = reachable_from(
                &unguarded,
                self.graph.node_count(),
                spent.map(|edge| edge.target().index()),
            );
            for (edge, progress) in edges.iter().zip(&mut progress) {
                if spends(edge.weight) && (guards(edge.weight) || !unsure[edge.source().index()]) {
                    *progress |= bit;
                }
            }
        }
        progress
    }
}

/// A strongly connected part: vertices that can all be reached from each other.
pub(crate) struct Component<'r> {
    vertices: Vec<usize>,
    pub inside: Vec<&'r Hop<'r>>,
    leaving: Vec<&'r Hop<'r>>,
}

/// For each vertex, an upper bound on the agent calls of a walk that starts there.
#[derive(Default)]
pub(crate) struct Longest(HashMap<usize, u64>);

impl Longest {
    fn starting_at(&self, vertex: usize) -> u64 {
        self.0.get(&vertex).copied().unwrap_or(0)
    }

    pub fn anywhere(&self) -> u64 {
        self.0.values().copied().max().unwrap_or(0)
    }

    /// The bound for a walk that starts with `hop`.
    fn through(&self, hop: &Hop<'_>) -> u64 {
        self.starting_at(hop.to).saturating_add((hop.mover == Mover::Agent).into())
    }
}

pub(crate) struct Walks<'r> {
    /// How often each counter can be used up between two refills.
    uses: [u64; STEPS + 1],
    /// If this is false, the hops are judged as if none of them refilled a counter.
    heed_refills: bool,
    /// The hops of each part that nothing bounds.
    pub endless: Vec<Vec<&'r Hop<'r>>>,
}

impl<'r> Walks<'r> {
    pub fn new(uses: [u64; STEPS + 1]) -> Self {
        Self { uses, heed_refills: true, endless: Vec::new() }
    }

    /// The parts of `hops` that nothing bounds, or that nothing would bound even with no refills.
    pub fn endless_in(hops: &[&'r Hop<'r>], heed_refills: bool) -> Vec<Vec<&'r Hop<'r>>> {
        let mut walks = Self { heed_refills, ..Self::new([1; STEPS + 1]) };
        walks.longest(hops);
        walks.endless
    }

    pub fn longest(&mut self, hops: &[&'r Hop<'r>]) -> Longest {
        self.across(hops, 0)
    }

    /// Bounds the walks through `hops`. The parts come last first, so that what follows a part is
    /// known when it is reached.
    fn across(&mut self, hops: &[&'r Hop<'r>], depth: usize) -> Longest {
        let mut longest = Longest::default();
        for component in Part::new(hops).components() {
            let onward =
                component.leaving.iter().map(|hop| longest.through(hop)).max().unwrap_or(0);
            let (first_stretch, rounds) = self.within(component.inside, depth);
            for vertex in component.vertices {
                let inside = first_stretch.starting_at(vertex).saturating_add(rounds);
                longest.0.insert(vertex, inside.saturating_add(onward));
            }
        }
        longest
    }

    /// A walk inside one strongly connected part is a stretch that uses nothing up, and then
    /// rounds that each begin by using something up. Returns the bounds of the two.
    fn within(&mut self, hops: Vec<&'r Hop<'r>>, depth: usize) -> (Longest, u64) {
        if hops.is_empty() {
            return (Longest::default(), 0);
        }
        // Only a counter that is spent here, and not refilled here, limits the walk.
        let mut limiting = hops.iter().fold(0, |all, hop| all | hop.effects.spend);
        if self.heed_refills {
            for hop in &hops {
                limiting &= !hop.effects.refill();
            }
        }
        let progress = Part::new(&hops).progress(limiting);
        let free: Vec<_> = hops
            .iter()
            .zip(&progress)
            .filter(|(_, used)| **used == 0)
            .map(|(hop, _)| *hop)
            .collect();
        if free.len() == hops.len() || depth == DEEPEST {
            self.endless.push(hops);
            return (Longest::default(), u64::MAX);
        }
        let stretch = self.across(&free, depth + 1);
        // Each round is charged to the scarcest counter that its first hop uses up.
        let mut longest_round = [0; STEPS + 1];
        for (hop, used) in hops.iter().zip(progress) {
            let counters = (0..=STEPS).filter(|at| used & 1 << at != 0);
            if let Some(scarcest) = counters.min_by_key(|at| self.uses[*at]) {
                longest_round[scarcest] = stretch.through(hop).max(longest_round[scarcest]);
            }
        }
        let rounds = longest_round.iter().zip(self.uses).map(|(calls, n)| calls.saturating_mul(n));
        (stretch, rounds.fold(0, u64::saturating_add))
    }
}
