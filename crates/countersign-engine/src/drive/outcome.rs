//! What a driver tells its caller, on the way and when it stops.

use std::time::Duration;

use countersign_contract::{Role, Usage};
use countersign_text::{Directive, View};

use super::{AgentError, LiveCall};
use crate::Error;

/// Where driving stopped.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stop {
    /// Why.
    pub reason: StopReason,
    /// The run as it stands.
    pub view: View,
}

impl Stop {
    /// Whether the run has ended `complete`.
    pub fn is_complete(&self) -> bool {
        self.view.is_complete()
    }
}

/// Why driving stopped. In every case but the first, the run can be driven again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum StopReason {
    /// The run has ended. Its view has the result.
    Ended,
    /// The next move is someone else's: a user's, a controller's, another run's, or a role's that this driver leaves alone.
    Waiting,
    /// Someone else holds the directive or the work folder, and this driver was told not to wait.
    Claimed,
    /// The stop signal was given.
    Interrupted,
    /// An agent kept failing, or kept giving replies that were refused.
    GaveUp(Error),
    /// A cap on what agents may spend is reached. [`Run::renew_allowance`](crate::Run::renew_allowance) lets the run go on.
    Capped(Error),
}

/// Something that a driver does, for a program that shows progress.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum DriveEvent {
    /// Another driver has agents at work in the run's folder, so this one calls none until that stops.
    WaitingForFolder {
        /// The work folder.
        folder: camino::Utf8PathBuf,
    },
    /// An agent is being called.
    Calling {
        /// The agent, by its own role.
        agent: Role,
        /// What it is asked.
        directive: Directive,
    },
    /// A launched agent has done something new. This comes five times a second at most.
    Working(LiveCall),
    /// An agent has answered. Its reply is submitted next.
    Answered {
        /// The agent, by its own role.
        agent: Role,
        /// How long the call took.
        time: Duration,
        /// What the agent says that it took.
        usage: Usage,
    },
    /// An agent's reply was refused.
    Refused {
        /// The agent, by its own role.
        agent: Role,
        /// Why.
        error: Error,
    },
    /// An agent gave no answer, and will be called again.
    Retrying {
        /// The agent, by its own role.
        agent: Role,
        /// What went wrong.
        error: AgentError,
        /// When it is called again.
        after: Duration,
    },
}
