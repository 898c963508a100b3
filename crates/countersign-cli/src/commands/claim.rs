//! `claim` and `release`, for a driver of your own and for a mirrored job's heartbeat.

use std::time::Duration;

use clap::Args;
use countersign::{Result, Ticket};

use crate::cli::{Caller, Target, period};
use crate::context::Context;
use crate::exit::Exit;
use crate::present;

#[derive(Debug, Args)]
pub struct Claim {
    #[command(flatten)]
    target: Target,
    /// The directive's ticket. Taking over an expired claim gives a new one
    #[arg(long)]
    ticket: String,
    /// How long the claim lasts unless it is renewed
    #[arg(long, default_value = "10m", value_parser = period)]
    time: Duration,
    #[command(flatten)]
    caller: Caller,
}

impl Claim {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.target.open(context)?;
        let ticket: Ticket = self.ticket.parse()?;
        let actor = self.caller.agent_by_default();
        present::moved_in_full(context, &run, |run| run.claim(&actor, &ticket, self.time))
    }
}

#[derive(Debug, Args)]
pub struct Release {
    #[command(flatten)]
    target: Target,
    /// The directive's ticket
    #[arg(long)]
    ticket: String,
    #[command(flatten)]
    caller: Caller,
}

impl Release {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.target.open(context)?;
        let ticket: Ticket = self.ticket.parse()?;
        present::moved(context, &run, |run| run.release(&self.caller.agent_by_default(), &ticket))
    }
}
