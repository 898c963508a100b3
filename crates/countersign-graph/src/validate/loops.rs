//! Loops that agents could go round for ever.

use countersign_budget::Counter;
use countersign_contract::Problem;
use petgraph::algo::astar;

use super::Doubts;
use crate::routes::{Hop, Mover, Routes, STEPS};
use crate::walks::{Part, Walks};

pub(super) fn check(routes: &Routes<'_>, doubts: &Doubts) -> Vec<Problem> {
    // A user can change the mode at any node, so a loop counts even where this mode cannot lead.
    let mut hops: Vec<_> = routes.graph.edge_weights().collect();
    hops.retain(|hop| matches!(hop.mover, Mover::Agent | Mover::Engine) && doubts.trusts(hop));
    let mut problems = Vec::new();
    for endless in Walks::endless_in(&hops, true) {
        let unbudgeted = Walks::endless_in(&endless, false);
        if unbudgeted.is_empty() {
            problems.extend(refilled(routes, &endless));
        }
        problems.extend(unbudgeted.iter().filter_map(|hops| without_budget(routes, hops)));
    }
    problems
}

fn counter_in(bits: u8) -> Option<Counter> {
    Counter::ALL.into_iter().find(|counter| bits & 1 << *counter as usize != 0)
}

/// A shortest cycle in `hops` that ends with `last`.
fn cycle<'r>(hops: &[&'r Hop<'r>], last: &'r Hop<'r>) -> Option<Vec<&'r Hop<'r>>> {
    let Part { graph, index } = Part::new(hops);
    let (_, way) = astar(&graph, index[&last.to], |at| at == index[&last.from], |_| 1, |_| 0)?;
    let hops = way.windows(2).filter_map(|pair| graph.find_edge(pair[0], pair[1]));
    Some(hops.map(|edge| graph[edge]).chain([last]).collect())
}

fn without_budget<'r>(routes: &Routes<'_>, hops: &[&'r Hop<'r>]) -> Option<Problem> {
    // A cycle that passes no guard, or spends nothing, is the plainest to show.
    let looping = |keep: fn(&Hop<'_>) -> bool| {
        let kept: Vec<_> = hops.iter().copied().filter(|hop| keep(hop)).collect();
        let parts = Part::new(&kept).components().into_iter();
        parts.map(|part| part.inside).find(|inside| !inside.is_empty())
    };
    let hops = looping(|hop| hop.effects.guard == 0)
        .or_else(|| looping(|hop| hop.effects.spend == 0))
        .unwrap_or_else(|| hops.to_vec());
    let cycle = cycle(&hops, hops.iter().find(|hop| hop.to <= hop.from)?)?;

    let spent = cycle.iter().enumerate().find_map(|(at, hop)| {
        let before = cycle[(at + cycle.len() - 1) % cycle.len()];
        Some((before, counter_in(hop.effects.spend)?))
    });
    let guarded = cycle.iter().find_map(|hop| Some((*hop, counter_in(hop.effects.guard)?)));
    let (hop, hint) = match (guarded, spent) {
        (Some((hop, counter)), _) => {
            (hop, format!("A guard only looks. Add `spend = \"{counter}\"` to this edge."))
        }
        (_, Some((hop, counter))) if hop.edge.is_some() => (
            hop,
            format!(
                "Add `guard = \"{counter}\"` to this edge, and after it one for when that is spent."
            ),
        ),
        _ => (
            *cycle.last()?,
            "Give an edge of it a `guard` and a `spend` of the same budget, such as `extensions`, \
             and add an edge for when that is spent."
                .to_owned(),
        ),
    };
    let message = format!("no budget bounds this loop: {}", routes.describe(&cycle));
    Some(Problem::new(hop.edge?.0.to_string(), message, hint))
}

/// Explains a part whose budgets would bound it, were they not refilled inside it.
fn refilled<'r>(routes: &Routes<'_>, hops: &[&'r Hop<'r>]) -> Option<Problem> {
    let spent = hops.iter().fold(0, |all, hop| all | hop.effects.spend);
    let refills = hops.iter().filter(|hop| hop.effects.refill() & spent != 0);
    // A refill that costs nothing is the likeliest slip.
    let hop =
        refills.min_by_key(|hop| hop.effects.guard & hop.effects.spend != 0).or(hops.first())?;
    let what = match counter_in(hop.effects.refill() & spent) {
        Some(counter) if hop.effects.refill() & spent & 1 << STEPS == 0 => {
            format!("refills `{counter}`")
        }
        _ => "reopens steps".to_owned(),
    };
    Some(Problem::new(
        hop.edge?.0.to_string(),
        format!(
            "this edge {what} inside a loop that nothing else bounds: {}",
            routes.describe(&cycle(hops, hop)?)
        ),
        "Give it a `guard` and a `spend` of a budget that the loop does not refill, such as `extensions`, or drop the refill.",
    ))
}
