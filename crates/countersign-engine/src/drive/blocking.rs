//! The blocking driver.

use countersign_contract::{Risk, Role};
use countersign_graph::Flow;
use countersign_machine::Config;

use super::driver::{Driver, Failing, Next};
use super::roster::{Roster, roster_setters};
use super::{Agent, DriveEvent, Stop};
use crate::{Result, Run};

type Watcher<'a> = Box<dyn FnMut(DriveEvent) + 'a>;

/// The agents that [`Run::drive`] calls. A role that is not set here is filled by the command that the
/// run pinned for it, so `Agents::new()` alone drives a run with its configured agents.
#[derive(Default)]
#[must_use]
pub struct Agents<'a> {
    roster: Roster,
    agents: Vec<(Role, Box<dyn Agent + 'a>)>,
    watcher: Option<Watcher<'a>>,
}

impl<'a> Agents<'a> {
    /// No agents but the configured ones.
    pub fn new() -> Self {
        Self::default()
    }

    roster_setters!(impl Agent + 'a);

    /// Calls `watcher` with each thing that the driver does.
    pub fn on_event(self, watcher: impl FnMut(DriveEvent) + 'a) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// Refuses, before any run exists, a role that `flow` needs and that neither these agents nor `config` fill.
    pub fn check(&self, flow: &Flow, risk: Risk, config: &Config) -> Result<()> {
        self.roster.check(flow, risk, config)
    }

    pub(crate) fn answers(&self, role: Role) -> bool {
        self.roster.answers(role)
    }

    fn with_agent(mut self, role: Role, agent: impl Agent + 'a) -> Self {
        self.roster.in_code.push(role);
        self.agents.insert(0, (role, Box::new(agent)));
        self
    }
}

impl std::fmt::Debug for Agents<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Agents").field(&self.roster.in_code).finish()
    }
}

/// Driving.
impl Run {
    /// Calls agents and runs checks until the run ends or waits for someone else.
    ///
    /// Each directive is claimed first, so several drivers never do the same work. A refused reply goes
    /// back to its agent with the problems, three times at most. A role that nobody fills is refused at once.
    pub fn drive(&self, agents: Agents<'_>) -> Result<Stop> {
        let (stop, _) = self.drive_after_failures(agents, None)?;
        Ok(stop)
    }

    /// Drives on from the failures of an earlier drive, and hands back how they stand when it stops.
    /// So a worker can leave a run during a back-off, and the agent's time to recover still runs out.
    pub(crate) fn drive_after_failures(
        &self,
        mut agents: Agents<'_>,
        failing: Option<Failing>,
    ) -> Result<(Stop, Option<Failing>)> {
        let _span = tracing::info_span!("drive", run = %self.id()).entered();
        let mut driver = Driver::new(self, agents.roster)?;
        driver.failing = failing;
        let mut next = driver.next()?;
        loop {
            for event in driver.events.drain(..) {
                if let Some(watcher) = &mut agents.watcher {
                    watcher(event);
                }
            }
            next = match next {
                Next::Stop(stop) => return Ok((stop, driver.failing)),
                Next::Pause(time) => {
                    self.stop.wait(time);
                    driver.next()?
                }
                Next::Call(call) => {
                    let response =
                        match agents.agents.iter_mut().find(|(role, _)| *role == call.agent) {
                            Some((_, agent)) => agent.respond(&call.turn),
                            None => driver.launch(&call, |event| {
                                if let Some(watcher) = &mut agents.watcher {
                                    watcher(event);
                                }
                            }),
                        };
                    driver.report(call, response)?
                }
            };
        }
    }
}
