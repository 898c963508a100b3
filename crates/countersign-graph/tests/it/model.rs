//! An exhaustive model of autonomous runs, which shares no logic with the analyses.

use std::collections::{HashMap, HashSet};

use countersign_budget::{Budgets, Counters};
use countersign_contract::{Mode, Role};
use countersign_graph::{
    Activity, CursorMove, Edge, Flow, Interrupt, Node, NodeId, PlanSource, Subject,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    node: NodeId,
    counters: Counters,
    finished: usize,
    planned: usize,
}

struct Search<'a> {
    flow: &'a Flow,
    steps: usize,
    budgets: Budgets,
}

impl Search<'_> {
    fn open<'e>(
        &self,
        state: State,
        mut edges: impl Iterator<Item = Edge<'e>>,
    ) -> Option<Edge<'e>> {
        edges
            .find(|edge| edge.spec.guard.iter().all(|c| state.counters.has_room(*c, &self.budgets)))
    }

    fn follow(&self, mut state: State, edge: Edge<'_>) -> Vec<State> {
        edge.charges().for_each(|charge| state.counters.apply(charge, &self.budgets));
        state.node = edge.to.id();
        let finished = match edge.spec.cursor {
            None => state.finished..state.finished + 1,
            Some(CursorMove::Reopen) => 0..state.finished,
            Some(_) => state.finished + 1..(state.finished + 1).min(state.planned) + 1,
        };
        finished.map(|finished| State { finished, ..state }).collect()
    }

    /// Each next state, and the agent calls that it takes.
    fn moves(&self, state: State) -> Vec<(u64, State)> {
        let node = self.flow.node(state.node);
        let by_agent = !matches!(node.role(Mode::Autonomous), Role::Engine | Role::User);
        let way = |exit: &str| self.open(state, node.edges_on(exit));
        let giving_up = node.activity() == Activity::Decide
            && node.named_exits().into_iter().filter_map(way).all(|edge| !edge.to.can_complete());
        let exits: HashSet<&str> =
            node.spec().edges.iter().flat_map(|e| &e.on).map(String::as_str).collect();
        let mut moves = Vec::new();
        for exit in exits {
            let possible = match (node.activity(), exit) {
                (Activity::Mode, _) => exit == "autonomous",
                (Activity::Plan, "unchanged") => false,
                (Activity::Cursor, "reviewed") => (state.finished, state.planned) == (1, 1),
                (Activity::Cursor, _) => (exit == "more") == (state.finished < state.planned),
                (Activity::Decide, _) => (exit == "exhausted") == giving_up,
                _ => true,
            };
            let Some(edge) = way(exit).filter(|_| possible) else { continue };
            let calls = u64::from(by_agent && !["exhausted", "unauthorized"].contains(&exit));
            let replans =
                node.subject() == Some(Subject::Plan) && ["planned", "changed"].contains(&exit);
            let lengths = if replans {
                state.finished + 1..=self.steps
            } else {
                state.planned..=state.planned
            };
            let next = lengths.flat_map(|planned| self.follow(State { planned, ..state }, edge));
            moves.extend(next.map(|next| (calls, next)));
        }
        let may_jump = by_agent && !giving_up && node.activity() != Activity::Intake;
        if let Some(edge) = self.open(state, node.interrupts(Interrupt::Jump)).filter(|_| may_jump)
        {
            moves.extend(self.follow(state, edge).into_iter().map(|next| (1, next)));
        }
        moves
    }
}

/// The most agent calls of any autonomous run. Panics if a run can come back to the same state.
pub fn most_calls(flow: &Flow, steps: usize, budgets: Budgets) -> u64 {
    let search = Search { flow, steps, budgets: budgets.or(flow.spec().budgets) };
    let planned = usize::from(flow.spec().plan == PlanSource::None);
    let start =
        State { node: NodeId::default(), counters: Counters::default(), finished: 0, planned };
    // A state that is known with no value lies on the path that is being searched.
    let mut best = HashMap::from([(start, None)]);
    let mut path = vec![(start, search.moves(start), 0)];
    while let Some((state, moves, most)) = path.last_mut() {
        let Some(&(calls, next)) = moves.last() else {
            best.insert(*state, Some(*most));
            path.pop();
            continue;
        };
        if let Some(rest) = best.get(&next) {
            *most = (calls + rest.expect("a run can loop for ever")).max(*most);
            moves.pop();
        } else {
            best.insert(next, None);
            path.push((next, search.moves(next), 0));
            assert!(path.len() < 100_000, "a run can go on for ever");
        }
    }
    best[&start].unwrap()
}

/// Whether some path reaches a `complete` end, with no skipped step, without a passing check and
/// then a passing review after its last work.
pub fn can_cheat(flow: &Flow, mode: Mode) -> bool {
    let gates_after =
        |node: Node<'_>, exit: &str, gates: u8| match (node.activity(), node.subject()) {
            (_, Some(Subject::Plan)) => gates,
            (Activity::Execute | Activity::Repair | Activity::Control, _) => 0,
            (Activity::Check, _) if exit == "pass" => gates.max(1),
            (Activity::Review, _) if exit == "pass" && gates > 0 => 2,
            (Activity::Review, _) if exit == "blocked" => gates.min(1),
            (Activity::Check | Activity::Review, _) => 0,
            _ => gates,
        };
    let mut seen = HashSet::new();
    let mut todo = vec![(NodeId::default(), 0, false)];
    while let Some((id, gates, advanced)) = todo.pop() {
        let node = flow.node(id);
        if node.is_complete_end() && gates < 2 {
            return true;
        }
        for edge in node
            .edges()
            .filter(|e| node.can_take(*e, mode) && e.spec.cursor != Some(CursorMove::Skip))
        {
            // No run is out of steps while it is still at one.
            let possible =
                |exit: &&String| advanced || node.activity() != Activity::Cursor || *exit == "more";
            let advanced = edge
                .spec
                .cursor
                .map_or(advanced && !edge.is_on("more"), |to| to == CursorMove::Advance);
            let exits = edge.spec.on.iter().filter(possible);
            let exits = exits.filter(|exit| *exit != "reviewed" || gates == 2);
            let next = exits.map(|exit| (edge.to.id(), gates_after(node, exit, gates), advanced));
            todo.extend(next.filter(|next| seen.insert(*next)));
        }
    }
    false
}
