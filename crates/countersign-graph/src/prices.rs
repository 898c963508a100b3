//! A second bound on agent calls, which carries what is left of a budget from one loop to the next.
//!
//! The bound in `walks` assumes that an inner loop has its whole budget each time that a run enters
//! it. Where a decision grants just one more try, that is far too high: for the `handoff` flow it
//! gives 161 calls, while this gives 37 and the longest run makes 36.
//!
//! Give each counter a price in calls. A hop that uses a counter up pays the price, and a hop that
//! refills it gets the price back for all the room that it can make. If no cycle then makes a
//! profit, a run's calls are at most its most profitable path plus the worth of the room that it
//! starts with. That holds for any prices, so a poor choice of them can only loosen the bound.

use countersign_budget::Counter;
use petgraph::visit::EdgeFiltered;

use crate::routes::{Hop, Mover, STEPS, reachable_from};
use crate::walks::Part;

/// Each counter comes before those whose edges usually refill it.
const INNERMOST_FIRST: [usize; STEPS + 1] = [
    Counter::Retries as usize,
    Counter::EvidenceRepairs as usize,
    Counter::PlanRounds as usize,
    STEPS,
    Counter::FinalRounds as usize,
    Counter::Extensions as usize,
    Counter::Replans as usize,
];

/// The search takes time in proportion to vertices times hops, so it leaves out larger flows.
const MOST_WORK: usize = 100_000;

/// The price of each counter, where it is settled. Until then the hops that use it up are closed.
type Prices = [Option<i128>; STEPS + 1];

struct PriceSearch<'r> {
    part: Part<'r>,
    /// For each hop, the counters in which it is sure to take away room.
    used: Vec<u8>,
    starts: Vec<usize>,
    room: [i128; STEPS + 1],
}

/// An upper bound on the agent calls of a walk from one of `starts`, where a counter has room for at
/// most `uses`. There is none for a flow that is too large, or nests its budgets in an unusual order.
pub(crate) fn bound<'r>(
    hops: &[&'r Hop<'r>],
    starts: &[usize],
    uses: [u64; STEPS + 1],
) -> Option<u64> {
    let part = Part::new(hops);
    // With these limits and prices below 2^64, no sum comes near the end of `i128`.
    if part.graph.node_count() * hops.len() > MOST_WORK || uses.iter().any(|n| *n > u32::MAX.into())
    {
        return None;
    }
    let starts: Vec<usize> =
        starts.iter().filter_map(|at| Some(part.index.get(at)?.index())).collect();
    let search =
        PriceSearch { used: used_up(&part, &starts), part, starts, room: uses.map(i128::from) };
    let mut prices: Prices = [None; STEPS + 1];
    for counter in INNERMOST_FIRST {
        prices[counter] = Some(search.lowest_price(prices, counter)?);
    }
    let worth: i128 = prices.iter().flatten().zip(search.room).map(|(price, n)| price * n).sum();
    u64::try_from(search.best_profit(prices)? + worth).ok()
}

/// For each hop, the counters in which it is sure to take away room: it spends them, and on every way
/// to it a guard or a refill came after the last spending.
fn used_up(part: &Part<'_>, starts: &[usize]) -> Vec<u8> {
    let edges = part.graph.raw_edges();
    let mut used = vec![0; edges.len()];
    for bit in (0..=STEPS).map(|at| 1 << at) {
        let spends = |hop: &Hop<'_>| hop.effects.spend & bit != 0;
        let guards = |hop: &Hop<'_>| hop.effects.guard & bit != 0;
        let refills = |hop: &Hop<'_>| hop.effects.refill() & bit != 0;
        let unguarded =
            EdgeFiltered::from_fn(&part.graph, |e| !guards(e.weight()) && !refills(e.weight()));
        let spent = edges.iter().filter(|edge| spends(edge.weight) && !refills(edge.weight));
        let seeds = spent.map(|edge| edge.target().index()).chain(starts.iter().copied());
        let unsure = reachable_from(&unguarded, part.graph.node_count(), seeds);
        for (edge, used) in edges.iter().zip(&mut used) {
            if spends(edge.weight) && (guards(edge.weight) || !unsure[edge.source().index()]) {
                *used |= bit;
            }
        }
    }
    used
}

impl PriceSearch<'_> {
    /// The lowest price of `counter` at which no cycle makes a profit.
    fn lowest_price(&self, mut prices: Prices, counter: usize) -> Option<i128> {
        let mut suffices = |price| {
            prices[counter] = Some(price);
            self.best_profit(prices).is_some()
        };
        // Double the price until it suffices, and then bisect.
        let mut high = (0..64).map(|power| (1 << power) - 1).find(|price| suffices(*price))?;
        let mut low = high / 2;
        while high - low > 1 {
            let middle = (low + high) / 2;
            if suffices(middle) {
                high = middle;
            } else {
                low = middle;
            }
        }
        Some(high)
    }

    /// The calls that `hop` makes, plus the worth of the room that it refills, less that of the room
    /// that it uses. It is `None` while the hop uses a counter that has no price yet.
    fn profit(&self, hop: &Hop<'_>, used: u8, prices: Prices) -> Option<i128> {
        let mut profit = i128::from(hop.mover == Mover::Agent);
        for (at, price) in prices.into_iter().enumerate() {
            let is_in = |counters: u8| counters & (1 << at) != 0;
            if is_in(hop.effects.reset) {
                profit += self.room[at] * price.unwrap_or(0);
            } else if is_in(hop.effects.grant) {
                profit += price.unwrap_or(0);
            }
            if is_in(used) {
                profit -= price?;
            }
        }
        Some(profit)
    }

    /// The most profit on a path from a start, unless some cycle makes a profit. This is the
    /// Bellman-Ford search: only such a cycle keeps it from settling within one round for each vertex.
    fn best_profit(&self, prices: Prices) -> Option<i128> {
        /// Below any real path, so that cycles are found even behind hops that are still closed.
        const FAR: i128 = i128::MIN / 2;
        let edges = self.part.graph.raw_edges().iter().zip(&self.used);
        let open: Vec<(usize, usize, i128)> = edges
            .filter_map(|(edge, used)| {
                let profit = self.profit(edge.weight, *used, prices)?;
                Some((edge.source().index(), edge.target().index(), profit))
            })
            .collect();
        let mut best = vec![FAR; self.part.graph.node_count()];
        for start in &self.starts {
            best[*start] = 0;
        }
        for _ in 0..=best.len() {
            let mut settled = true;
            for &(from, to, profit) in &open {
                if best[from] + profit > best[to] {
                    best[to] = best[from] + profit;
                    settled = false;
                }
            }
            if settled {
                return best.into_iter().max();
            }
        }
        None
    }
}
