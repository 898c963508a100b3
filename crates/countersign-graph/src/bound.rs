//! The most agent calls that an autonomous run can make.

use std::fmt;

use countersign_budget::{Budgets, Counter};
use countersign_contract::Mode;
use petgraph::visit::EdgeFiltered;
use schemars::JsonSchema;
use serde::Serialize;

use crate::routes::{Hop, Mover, Routes, STEPS, bits, reachable_from};
use crate::walks::Walks;
use crate::{Activity, Exit, Flow, PlanSource, prices};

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
    /// the count again. Exceptions add no call: a request comes with evidence, a reviewer's ruling with
    /// a verdict, and a refusal leads to a repair that a budget pays for.
    pub fn most_agent_calls(&self, steps: usize, budgets: &Budgets) -> CallBound {
        let spec = self.spec();
        let budgets = budgets.or(spec.budgets);
        let uses = self.uses(steps, &budgets);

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
        let with_the_same_plan =
            self.nodes().flat_map(|node| node.edges_for(Exit::Unchanged)).map(|edge| edge.to);
        let starts: Vec<usize> =
            interrupted.chain(with_the_same_plan).map(|node| node.id().0).chain([0]).collect();
        // Both are upper bounds, so the lower one is too.
        let calls = match prices::bound(&hops, &starts, uses) {
            Some(by_prices) => by_prices.min(by_nesting),
            None => by_nesting,
        };
        CallBound { calls, between_waits: false, besides_control }
    }

    /// Like [`most_agent_calls`](Self::most_agent_calls), for a run that has an examiner write its
    /// exam. That is one call before the first step, unless the work is a detached job.
    pub fn most_agent_calls_with_examiner(&self, steps: usize, budgets: &Budgets) -> CallBound {
        let can_wait_for_an_exam = self.nodes().any(|node| {
            matches!(node.activity(), Activity::Execute | Activity::Control)
                && !node.handles(Exit::Lost)
        });
        let bound = self.most_agent_calls(steps, budgets);
        CallBound { calls: bound.calls.saturating_add(can_wait_for_an_exam.into()), ..bound }
    }

    /// How often each counter, and last the plan's steps, can be used up between two refills.
    fn uses(&self, steps: usize, budgets: &Budgets) -> [u64; STEPS + 1] {
        // Each counted replan may add one step to a plan that is full of finished ones.
        let replans = budgets.limit(Counter::Replans) as usize;
        let most_steps = match (self.spec().plan, self.spec().max_steps) {
            (PlanSource::None, _) => 1,
            (_, Some(most)) => most.saturating_add(replans),
            (_, None) => usize::MAX,
        };
        let mut uses = [0; STEPS + 1];
        uses[STEPS] = steps.min(most_steps) as u64;
        for counter in Counter::ALL {
            // A grant makes room for one even where the budget has none.
            uses[counter as usize] = budgets.allowance(counter).max(1).into();
        }
        uses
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
        let reached = reachable_from(&graph, routes.graph.node_count(), [0]);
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
