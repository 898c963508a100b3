//! The most agent calls that an autonomous run can make.

use std::fmt;

use countersign_budget::{Budgets, Counter};
use countersign_contract::Mode;
use petgraph::visit::EdgeFiltered;
use schemars::JsonSchema;
use serde::Serialize;

use crate::routes::{Hop, Mover, Routes, STEPS, bits, spread};
use crate::walks::Walks;
use crate::{Activity, Flow, PlanSource, prices};

/// A number of agent calls that no autonomous run exceeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CallBound {
    /// The directives that agents answer, with a jump counted as one. It saturates.
    pub calls: u64,
    /// Whether a user's answers or outside waits can keep the run going, so that `calls` holds
    /// only from one of them to the next.
    pub between_waits: bool,
    /// Whether the flow has a controller, whose own updates and waits are not counted.
    pub besides_control: bool,
}

impl fmt::Display for CallBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.calls {
            u64::MAX => f.write_str("too many agent calls to count")?,
            1 => f.write_str("at most 1 agent call")?,
            calls => write!(f, "at most {calls} agent calls")?,
        }
        if self.between_waits {
            f.write_str(" between a user's moves or outside waits")?;
        }
        if self.besides_control {
            f.write_str(", besides the controller's own updates")?;
        }
        Ok(())
    }
}

impl Flow {
    /// An upper bound on the agent calls of an autonomous run whose plans have at most `steps`
    /// steps, the finished ones included. Budgets that `budgets` leaves unset are the flow's.
    ///
    /// A refused reply is not a call, and a user who amends the contract or orders a replan starts
    /// the count again.
    pub fn most_agent_calls(&self, steps: usize, budgets: &Budgets) -> CallBound {
        let spec = self.spec();
        let budgets = budgets.or(spec.budgets);
        // Each counted replan may add one step to a plan that is full of finished ones.
        let replans = budgets.limit(Counter::Replans) as usize;
        let most_steps = match spec.plan {
            PlanSource::None => Some(1),
            _ => spec.max_steps.map(|most| most.saturating_add(replans)),
        };
        let mut uses = [steps.min(most_steps.unwrap_or(steps)) as u64; STEPS + 1];
        for counter in Counter::ALL {
            // A grant makes room for one even where the budget has none.
            uses[counter as usize] = budgets.allowance(counter).max(1).into();
        }

        let routes = Routes::new(self, Mode::Autonomous);
        let mut hops = open_hops(&routes, &budgets);
        let besides_control = hops
            .iter()
            .any(|hop| routes.node(hop.from).is_some_and(|n| n.activity() == Activity::Control));

        let mut walks = Walks::new(uses);
        let by_nesting = walks.longest(&hops).anywhere();
        if !walks.endless.is_empty() {
            hops.retain(|hop| hop.mover != Mover::Outside);
            let calls = walks.longest(&hops).anywhere();
            return CallBound { calls, between_waits: true, besides_control };
        }
        let interrupted = spec.interrupts.iter().filter_map(|one| self.find(&one.edge.to));
        let starts: Vec<usize> = interrupted.map(|node| node.id().0).chain([0]).collect();
        let calls = prices::bound(&hops, &starts, uses).unwrap_or(u64::MAX).min(by_nesting);
        CallBound { calls, between_waits: false, besides_control }
    }
}

/// The hops that a run can take under `budgets`, less a user's interrupts.
fn open_hops<'r>(routes: &'r Routes<'r>, budgets: &Budgets) -> Vec<&'r Hop<'r>> {
    // A guard on an empty budget is shut, unless a run can come to a grant of it.
    let mut shut =
        bits(Counter::ALL.into_iter().filter(|counter| budgets.allowance(*counter) == 0));
    loop {
        // A user's jump passes guards that stop an agent's.
        let passable =
            |hop: &Hop<'_>| hop.effects.guard & shut == 0 || routes.node(hop.from).is_none();
        let graph = EdgeFiltered::from_fn(&routes.graph, |edge| passable(edge.weight()));
        let reached = spread(&graph, routes.graph.node_count(), [0]);
        let mut hops: Vec<_> =
            routes.graph.edge_weights().filter(|hop| reached[hop.from] && passable(hop)).collect();
        let granted = hops.iter().fold(0, |all, hop| all | hop.effects.grant);
        if shut & granted == 0 {
            hops.retain(|hop| hop.mover != Mover::Intervention && hop.effects.guard & shut == 0);
            return hops;
        }
        shut &= !granted;
    }
}
