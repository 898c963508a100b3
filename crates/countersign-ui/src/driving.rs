//! Having runs driven for the user, and remembering how that went.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use countersign::worker::Waker;
use countersign::worktrees::LandOptions;
use countersign::{
    Actor, Engine, Error, ErrorCode, Result, Revision, Role, Run, Stop, StopReason, StopSignal,
};

use crate::lock;

/// Drives a parallel plan, and blocks until it stops.
pub type DrivePlan = dyn Fn(&Run) -> Result<Stop> + Send + Sync;

pub struct Driving {
    pub waker: Option<Waker>,
    pub drive_plan: Arc<DrivePlan>,
    handed_over: Arc<Mutex<HashMap<String, HandOver>>>,
}

enum HandOver {
    /// A driver has the run, though it may be waiting for a folder or for an agent's back-off.
    UnderWay,
    /// The driver could not go on from this revision.
    Stopped(Revision, Error),
}

impl Driving {
    pub fn new() -> Self {
        let drive_plan = Arc::new(|run: &Run| run.plan_driver().drive());
        Self { waker: None, drive_plan, handed_over: Arc::default() }
    }

    pub fn is_offered(&self) -> bool {
        self.waker.is_some()
    }

    /// Has `run` driven in the background. An item of a parallel plan goes on with its whole plan,
    /// since only the plan's driver lands it and starts the items that follow.
    pub fn go_on(&self, engine: &Engine, run: &Run, stop: &StopSignal) -> Result<()> {
        let Some(waker) = &self.waker else { return Ok(()) };
        match plan_of(engine, run)? {
            None => waker.wake_and_then(run, self.hand_over(run)),
            Some(plan) => {
                let (done, drive_plan) = (self.hand_over(&plan), self.drive_plan.clone());
                let plan = plan.stopping_on(stop);
                // A runtime that shuts down waits for this, so the driver gets to release its claims.
                tokio::task::spawn_blocking(move || {
                    done(drive_plan(&plan).and_then(|stop| match stop.reason {
                        StopReason::GaveUp(error) | StopReason::Capped(error) => Err(error),
                        _ => Ok(()),
                    }));
                });
            }
        }
        Ok(())
    }

    /// Has the merge that has gone back to `run` repaired in the background, and then lands it.
    pub fn repair_and_land(&self, run: &Run, user: Actor, options: LandOptions) {
        let Some(waker) = self.waker.clone() else { return };
        let (done, run) = (self.hand_over(run), run.clone());
        let drive = move |run: &Run| {
            let (sender, answer) = mpsc::channel();
            waker.wake_and_then(run, move |result| _ = sender.send(result));
            // A worker that is stopping gives no answer.
            answer.recv().unwrap_or(Ok(()))
        };
        tokio::task::spawn_blocking(move || {
            done(run.land_with_repairs(&user, &options, drive).map(drop));
        });
    }

    /// Notes that `run` is being driven, and gives what to call when that is over.
    fn hand_over(&self, run: &Run) -> impl FnOnce(Result<()>) + Send + use<> {
        let (id, run) = (run.id().to_string(), run.clone());
        lock(&self.handed_over).insert(id.clone(), HandOver::UnderWay);
        let handed_over = self.handed_over.clone();
        move |result| {
            match why_it_stopped(&run, result) {
                Some(stopped) => lock(&handed_over).insert(id, stopped),
                None => lock(&handed_over).remove(&id),
            };
        }
    }

    pub fn is_under_way(&self, run: &str) -> bool {
        matches!(lock(&self.handed_over).get(run), Some(HandOver::UnderWay))
    }

    /// Why the driver left the run, if nothing has happened to it since.
    pub fn failure(&self, run: &str, revision: Revision) -> Option<Error> {
        match lock(&self.handed_over).get(run) {
            Some(HandOver::Stopped(at, error)) if *at == revision => Some(error.clone()),
            _ => None,
        }
    }
}

/// The live parallel plan that `run` is, or is an item of.
fn plan_of(engine: &Engine, run: &Run) -> Result<Option<Run>> {
    let view = run.view()?;
    if view.jobs().is_some() {
        return Ok(Some(run.clone()));
    }
    let Some(parent) = view.parent() else { return Ok(None) };
    let parent = engine.run(parent)?;
    let is_an_item = parent.items()?.iter().any(|item| item.run.as_ref() == Some(run.id()));
    Ok(if is_an_item && parent.view()?.result.is_none() { Some(parent) } else { None })
}

/// `None` if the driver took the run as far as it can go without a user.
fn why_it_stopped(run: &Run, result: Result<()>) -> Option<HandOver> {
    let view = run.view().ok()?;
    let error = match (result, view.directive.map(|directive| directive.role)) {
        (Err(error), _) => error,
        (Ok(()), None | Some(Role::User | Role::Engine)) => return None,
        (Ok(()), Some(role)) => Error::new(
            ErrorCode::Unavailable,
            format!("the run has no {role} that can be launched"),
            "Have your own agent take it up, or configure one and pin the configuration again.",
        ),
    };
    Some(HandOver::Stopped(view.revision, error))
}
