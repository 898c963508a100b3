//! The most agent calls that an autonomous run can make.

use std::fmt;

use countersign_budget::{Budgets, Counter};
use countersign_contract::Mode;
use schemars::JsonSchema;
use serde::Serialize;

use crate::routes::{Mover, Routes, STEPS, bits};
use crate::walks::Walks;
use crate::{Activity, Flow, PlanSource};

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
        let most_steps = if spec.plan == PlanSource::None { Some(1) } else { spec.max_steps };
        let mut uses = [steps.min(most_steps.unwrap_or(steps)) as u64; STEPS + 1];
        for counter in Counter::ALL {
            // A grant makes room for one even where the budget has none.
            uses[counter as usize] = budgets.allowance(counter).max(1).into();
        }

        let routes = Routes::new(self, Mode::Autonomous);
        let mut hops = routes.live_hops();
        let granted = hops.iter().fold(0, |all, hop| all | hop.effects.grant);
        let shut = bits(Counter::ALL.into_iter().filter(|c| budgets.allowance(*c) == 0)) & !granted;
        hops.retain(|hop| hop.mover != Mover::Intervention && hop.effects.guard & shut == 0);
        let besides_control = hops
            .iter()
            .any(|hop| routes.node(hop.from).is_some_and(|n| n.activity() == Activity::Control));

        let mut walks = Walks::new(uses);
        let calls = walks.longest(&hops).starting_at(0);
        if walks.endless.is_empty() {
            return CallBound { calls, between_waits: false, besides_control };
        }
        hops.retain(|hop| hop.mover != Mover::Outside);
        CallBound { calls: walks.longest(&hops).anywhere(), between_waits: true, besides_control }
    }
}
