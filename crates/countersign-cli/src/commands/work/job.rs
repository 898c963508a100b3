//! One turn of a worker on one run.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign::{
    Agents, Config, DriveEvent, Engine, Error, ErrorCode, Result, Role, Run, RunId, StopReason,
    StopSignal, Ticket, View,
};

use crate::live::describe;
use crate::output::{line, note};

/// What a run is asking for, and with which commands. Other workers' claims change neither.
#[derive(Clone, PartialEq)]
pub struct Mark {
    ticket: Option<Ticket>,
    config: Arc<Config>,
}

impl Mark {
    pub fn of(run: &Run, view: &View) -> Result<Self> {
        Ok(Self { ticket: view.directive.as_ref().map(|open| open.ticket), config: run.config()? })
    }
}

pub struct Job {
    pub id: RunId,
    pub engine: Engine,
    pub roles: Vec<Role>,
    /// When to give up on an agent that has been failing at the open directive.
    pub give_up_at: Option<Instant>,
    pub stop: StopSignal,
}

/// How a turn ended.
pub enum Turnout {
    /// This worker ended the run.
    Ended,
    /// The next move is someone else's.
    Passed,
    /// The agent gave no answer, and has this long from its first failure to give one.
    AgentFailed(Duration),
    /// The store or the work folder failed, which may pass.
    Unlucky(Error),
    /// Trying again would not help until the run changes.
    Stuck(Error),
}

impl Job {
    pub fn run(&self) -> Turnout {
        self.drive().unwrap_or_else(|error| match error.code() {
            ErrorCode::NotFound => Turnout::Passed,
            ErrorCode::Io => Turnout::Unlucky(error),
            _ => Turnout::Stuck(error),
        })
    }

    fn drive(&self) -> Result<Turnout> {
        let run = self.engine.run(self.id.as_str())?.stopping_on(&self.stop);
        let before = run.view()?;
        if before.directive.is_none() {
            return Ok(Turnout::Passed);
        }
        // A run that pins only some agents has its other directives answered by hand.
        let (config, risk) =
            (run.config()?, before.contract().map(|it| it.risk()).unwrap_or_default());
        let can_fill =
            |role: &Role| Agents::new().only([*role]).check(before.flow(), risk, &config).is_ok();
        let mut agents =
            Agents::new().only(self.roles.iter().copied().filter(can_fill)).leave_claimed();
        if let Some(at) = self.give_up_at {
            agents = agents.retry_for(at.saturating_duration_since(Instant::now()));
        }
        let patience = Cell::new(None);
        let stop = run.drive(agents.on_event(|event| match &event {
            // Waiting here would keep every other run waiting too, so the board does the back-off.
            DriveEvent::Retrying { agent, error, .. } => {
                let spec = config.agents.iter().find(|(role, _)| role == agent);
                patience.set(spec.map(|(_, spec)| spec.patience().0));
                self.say(&format!(
                    "! the {agent} gave no answer: {}",
                    line(&error.to_string(), 700)
                ));
                self.stop.stop();
            }
            _ => describe(&event).iter().for_each(|text| self.say(text)),
        }))?;
        Ok(match (stop.reason, patience.get(), &stop.view.result) {
            (StopReason::GaveUp(error), ..) => Turnout::Stuck(error),
            (StopReason::Ended, _, Some(result)) => {
                self.say(&format!("ended {}", line(&result.outcome, 80)));
                Turnout::Ended
            }
            (_, Some(patience), _) => Turnout::AgentFailed(patience),
            _ => Turnout::Passed,
        })
    }

    fn say(&self, text: &str) {
        note(format_args!("{}: {text}", self.id));
    }
}
