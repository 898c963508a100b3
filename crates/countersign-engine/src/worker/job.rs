//! One drive of one run. It ends where a driver would wait, so that other runs get their turn.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use countersign_contract::{ErrorCode, Role};
use countersign_machine::{Config, Ticket};
use countersign_text::View;

use crate::drive::driver::Failing;
use crate::{Agents, DriveEvent, Error, Result, Run, StopReason, StopSignal};

/// Who does a worker's work.
pub(super) struct Staff<'a> {
    pub roles: Vec<Role>,
    pub agents_for: Box<dyn Fn(&Run) -> Agents<'a> + Send + Sync + 'a>,
}

/// What a run asks for, and with which commands. While this stays the same, another try is a repeat of
/// the last. The revision would not do, since every claim raises it.
#[derive(Clone, PartialEq)]
pub(super) struct Request {
    ticket: Option<Ticket>,
    config: Arc<Config>,
    waits_for_allowance: bool,
}

impl Request {
    /// `None` if the run cannot be read.
    pub fn of(run: &Run) -> Option<Self> {
        let ticket = run.view().ok()?.directive.map(|directive| directive.ticket);
        Some(Self {
            ticket,
            config: run.config().ok()?,
            waits_for_allowance: run.waits_for_allowance().ok()?,
        })
    }
}

pub(super) struct Job {
    pub run: Run,
    /// How the agent has been failing at the open directive in earlier jobs, if it has.
    pub failing: Option<Failing>,
    /// Whether the last job has reported that the run waits for its folder.
    pub was_waiting_for_folder: bool,
    pub stop: StopSignal,
}

/// How a job ended.
pub(super) enum Outcome {
    /// This job ended the run.
    Ended(Box<View>),
    /// The next move is someone else's.
    Waiting,
    /// Someone else holds the directive.
    Claimed,
    /// Another driver has agents at work in the run's folder.
    FolderInUse,
    /// The worker is stopping.
    Interrupted,
    /// The agent gave no answer, and is called again `after` this long.
    AgentFailed { failing: Failing, after: Duration },
    /// The store or the work folder failed, which may pass.
    Failed(Error),
    /// The run's files cannot be brought here until someone supplies what is missing, such as a commit.
    LacksFiles(Error),
    /// Trying again would not help until the run changes.
    SetAside(Error),
}

impl Job {
    pub fn run(self, staff: &Staff<'_>, report: impl Fn(DriveEvent)) -> Outcome {
        let run = self.run.clone();
        // A panic in one run's agent must not end the work on all the others.
        match catch_unwind(AssertUnwindSafe(|| self.drive(staff, report))) {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => match error.code() {
                // The run was pruned after it was listed.
                ErrorCode::NotFound => Outcome::Waiting,
                ErrorCode::Io => Outcome::Failed(error),
                _ if run.is_away() => Outcome::LacksFiles(error),
                _ => Outcome::SetAside(error),
            },
            Err(_) => Outcome::SetAside(Error::new(
                ErrorCode::Unavailable,
                "the driver panicked",
                "This is a fault in an agent that was supplied as code, or else in Countersign.",
            )),
        }
    }

    fn drive(self, staff: &Staff<'_>, report: impl Fn(DriveEvent)) -> Result<Outcome> {
        let run = self.run.stopping_on(&self.stop);
        let view = run.view()?;
        if view.directive.is_none() {
            return Ok(Outcome::Waiting);
        }
        let back_off = Cell::new(None);
        let waits_for_folder = Cell::new(false);
        let agents = staff.agents(&run, &view)?.leave_claimed().on_event(|event| {
            if let DriveEvent::Retrying { after, .. } = &event {
                // Waiting here would keep other runs waiting too, so the job ends and is repeated later.
                back_off.set(Some(*after));
                self.stop.stop();
            }
            waits_for_folder.set(matches!(event, DriveEvent::WaitingForFolder { .. }));
            if !(waits_for_folder.get() && self.was_waiting_for_folder) {
                report(event);
            }
        });
        let (stop, failing) = run.drive_after_failures(agents, self.failing)?;
        Ok(match stop.reason {
            StopReason::Ended => Outcome::Ended(Box::new(stop.view)),
            StopReason::Waiting => Outcome::Waiting,
            StopReason::Claimed if waits_for_folder.get() => Outcome::FolderInUse,
            StopReason::Claimed => Outcome::Claimed,
            StopReason::GaveUp(error) | StopReason::Capped(error) => Outcome::SetAside(error),
            StopReason::Interrupted => match (failing, back_off.get()) {
                (Some(failing), Some(after)) => Outcome::AgentFailed { failing, after },
                _ => Outcome::Interrupted,
            },
        })
    }
}

impl<'a> Staff<'a> {
    /// The agents for `run`, limited to the roles that they can fill. A driver would refuse a run that
    /// lacks an agent, but here its other directives may be answered by hand or by another worker.
    fn agents(&self, run: &Run, view: &View) -> Result<Agents<'a>> {
        let config = run.config()?;
        let risk = view.contract().map(|contract| contract.risk()).unwrap_or_default();
        let mut agents = (self.agents_for)(run);
        let mut wanted = self.roles.clone();
        wanted.retain(|role| agents.answers(*role));
        let mut filled = Vec::new();
        for role in wanted {
            agents = agents.only([role]);
            if agents.check(view.flow(), risk, &config).is_ok() {
                filled.push(role);
            }
        }
        Ok(agents.only(filled))
    }
}
