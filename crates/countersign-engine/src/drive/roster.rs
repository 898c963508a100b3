//! Which agent answers which directive.

use std::time::Duration;

use countersign_contract::{ErrorCode, Mode, NextAction, Risk, Role};
use countersign_graph::{Activity, Exit, Flow, Node};
use countersign_machine::Config;

use crate::{Error, Result};

/// What a driver knows of its agents, without the agents themselves.
#[derive(Debug, Clone, Default)]
pub(crate) struct Roster {
    /// The roles that the program fills with code. The run's pinned commands fill the rest.
    pub in_code: Vec<Role>,
    /// The only roles to answer, if the driver is limited to some.
    pub only: Option<Vec<Role>>,
    /// Whether to return, and not wait, when someone else holds the directive.
    pub leaves_claimed: bool,
    pub retry_for: Option<Duration>,
}

/// Whether a driver answers this node at all. A controller and a detached job are programs of their own.
pub(super) fn is_driven(node: Node<'_>) -> bool {
    node.activity() != Activity::Control && !node.handles(Exit::Lost)
}

impl Roster {
    fn has(&self, agent: Role, config: &Config) -> bool {
        self.in_code.contains(&agent) || config.agents.iter().any(|(role, _)| role == agent)
    }

    pub fn answers(&self, role: Role) -> bool {
        !matches!(role, Role::User | Role::Engine)
            && self.only.as_ref().is_none_or(|only| only.contains(&role))
    }

    /// The agent that takes a directive for `role`, named by its own role.
    pub fn agent_for(
        &self,
        role: Role,
        activity: Activity,
        risk: Risk,
        config: &Config,
    ) -> Result<Role> {
        let stand_in = match (role, activity, risk) {
            (Role::Reviewer, _, Risk::Low) if !config.checks.is_empty() => Some(Role::Coordinator),
            (Role::Coordinator, Activity::Accept, Risk::Critical)
            | (Role::Reviewer | Role::Executor | Role::Examiner, ..) => None,
            (_, Activity::Accept, _) => Some(Role::Reviewer),
            _ => Some(Role::Executor),
        };
        if self.has(role, config) {
            return Ok(role);
        }
        let (needed, because) = match stand_in {
            Some(stand_in) if self.has(stand_in, config) => return Ok(stand_in),
            Some(Role::Executor) => (Role::Executor, ""),
            None if activity == Activity::Accept => {
                (role, ", since at critical risk the reviewer cannot also accept")
            }
            _ => (role, ""),
        };
        let message = format!("this run needs an agent as its {needed}{because}, and none is set");
        let hint = format!(
            "Set [agents.{needed}] in countersign.toml, or answer the directives yourself."
        );
        Err(Error::new(ErrorCode::Unavailable, message, hint)
            .with_next_action(NextAction::SetAgents))
    }

    /// Refuses a role that the flow may come to, and that nobody can fill.
    pub fn check(&self, flow: &Flow, risk: Risk, config: &Config) -> Result<()> {
        // A controller or a job comes with its own contract and makes its own decisions.
        let needs_only_reviews = flow.nodes().any(|node| !is_driven(node));
        for node in flow.nodes() {
            let (role, activity) = (node.role(Mode::Autonomous), node.activity());
            let is_needed =
                is_driven(node) && (!needs_only_reviews || activity == Activity::Review);
            if is_needed && self.answers(role) {
                self.agent_for(role, activity, risk, config)?;
            }
        }
        Ok(())
    }
}

/// The setters that the blocking and the async set of agents share.
macro_rules! roster_setters {
    ($agent:ty) => {
        /// Sets the agent that does the work. It also plans and decides, unless those roles are set.
        pub fn executor(self, agent: $agent) -> Self {
            self.with_agent(Role::Executor, agent)
        }

        /// Sets the agent that reviews. It also accepts a handoff, unless there is a coordinator.
        pub fn reviewer(self, agent: $agent) -> Self {
            self.with_agent(Role::Reviewer, agent)
        }

        /// Sets the agent that writes the contract and the plan.
        pub fn planner(self, agent: $agent) -> Self {
            self.with_agent(Role::Planner, agent)
        }

        /// Sets the agent that decides at limits, and accepts a handoff.
        pub fn coordinator(self, agent: $agent) -> Self {
            self.with_agent(Role::Coordinator, agent)
        }

        /// Sets the agent that writes the exam, in a run that was started
        /// [`with_examiner`](crate::StartOptions::with_examiner).
        pub fn examiner(self, agent: $agent) -> Self {
            self.with_agent(Role::Examiner, agent)
        }

        /// Answers only directives for these roles, and returns at any other.
        pub fn only(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
            self.roster.only = Some(roles.into_iter().collect());
            self
        }

        /// Returns when someone else holds the directive. By default the driver waits for them.
        pub fn leave_claimed(mut self) -> Self {
            self.roster.leaves_claimed = true;
            self
        }

        /// Sets how long transient failures are retried. Default: a command's own `retry_for`, or 6 hours.
        pub fn retry_for(mut self, time: std::time::Duration) -> Self {
            self.roster.retry_for = Some(time);
            self
        }
    };
}
pub(crate) use roster_setters;
