//! The async driver.

use std::pin::Pin;
use std::sync::Arc;

use countersign_contract::Role;

use super::on_blocking_thread;
use crate::drive::driver::{Call, Driver, Next};
use crate::drive::roster::{Roster, roster_setters};
use crate::stop::StopOnDrop;
use crate::{AgentError, DriveEvent, IntoResponse, Response, Result, Run, Stop, StopSignal, Turn};

type Answering<'a> = Pin<Box<dyn Future<Output = Result<Response, AgentError>> + Send + 'a>>;

/// An agent that answers asynchronously. A closure from a [`Turn`] to a future is one.
pub trait AsyncAgent: Send + Sync + 'static {
    /// Does what the directive asks, and answers it. The future is dropped if the answer is no longer wanted.
    fn respond(&self, turn: Turn) -> impl Future<Output = Result<Response, AgentError>> + Send;
}

impl<F, Fut> AsyncAgent for F
where
    F: Fn(Turn) -> Fut + Send + Sync + 'static,
    Fut: Future<Output: IntoResponse> + Send,
{
    async fn respond(&self, turn: Turn) -> Result<Response, AgentError> {
        self(turn).await.into_response()
    }
}

/// An [`AsyncAgent`] in a form that can be a trait object.
trait Boxed: Send + Sync {
    fn respond_boxed(&self, turn: Turn) -> Answering<'_>;
}

impl<A: AsyncAgent> Boxed for A {
    fn respond_boxed(&self, turn: Turn) -> Answering<'_> {
        Box::pin(self.respond(turn))
    }
}

/// The agents that [`Run::drive_async`] calls. Clones share them, so one set can drive many runs at once.
/// A role that is not set here is filled by the command that the run pinned for it.
#[derive(Clone, Default)]
#[must_use]
pub struct AsyncAgents {
    roster: Roster,
    agents: Vec<(Role, Arc<dyn Boxed>)>,
    watcher: Option<Arc<dyn Fn(DriveEvent) + Send + Sync>>,
}

impl AsyncAgents {
    /// No agents but the configured ones.
    pub fn new() -> Self {
        Self::default()
    }

    roster_setters!(impl AsyncAgent);

    /// Calls `watcher` with each thing that the driver does.
    pub fn on_event(self, watcher: impl Fn(DriveEvent) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watcher)), ..self }
    }

    fn with_agent(mut self, role: Role, agent: impl AsyncAgent) -> Self {
        self.roster.in_code.push(role);
        self.agents.insert(0, (role, Arc::new(agent)));
        self
    }
}

impl std::fmt::Debug for AsyncAgents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("AsyncAgents").field(&self.roster.in_code).finish()
    }
}

/// Driving, with the `tokio` feature.
impl Run {
    /// Like [`drive`](Self::drive), with async agents.
    ///
    /// The future is safe to drop at any point: running checks and commands are ended, the claim is
    /// released, the directive is marked as interrupted, and the run can be driven again.
    pub async fn drive_async(&self, agents: AsyncAgents) -> Result<Stop> {
        // This stops whatever is on a blocking thread when the future is dropped.
        let own_stop = StopOnDrop(StopSignal::new());
        let mut driving = std::pin::pin!(drive(self.stopping_on(&own_stop.0), agents));
        tokio::select! {
            stop = &mut driving => return stop,
            () = self.stop.stopped() => own_stop.0.stop(),
        }
        // The caller's signal has been passed on, and the driver winds down by itself.
        driving.await
    }
}

async fn drive(run: Run, agents: AsyncAgents) -> Result<Stop> {
    let roster = agents.roster.clone();
    let driver = run.unblock(|run| Driver::new(run, roster)).await?;
    let (mut driver, mut next) = step(driver, Driver::next).await?;
    loop {
        for event in driver.events.drain(..) {
            if let Some(watcher) = &agents.watcher {
                watcher(event);
            }
        }
        (driver, next) = match next {
            Next::Stop(stop) => return Ok(stop),
            Next::Pause(time) => {
                if !time.is_zero() {
                    _ = tokio::time::timeout(time, run.stop.stopped()).await;
                }
                step(driver, Driver::next).await?
            }
            Next::Call(call) => call_agent(driver, &agents, call).await?,
        };
    }
}

async fn call_agent(
    driver: Driver,
    agents: &AsyncAgents,
    call: Box<Call>,
) -> Result<(Driver, Next)> {
    let Some((_, agent)) = agents.agents.iter().find(|(role, _)| *role == call.agent) else {
        let watcher = agents.watcher.clone();
        let launch = move |driver: &mut Driver| {
            let response = driver.launch(&call, |event| {
                if let Some(watcher) = &watcher {
                    watcher(event);
                }
            });
            driver.report(call, response)
        };
        return step(driver, launch).await;
    };
    let response = tokio::select! {
        response = agent.respond_boxed(call.turn.clone()) => response,
        () = call.turn.stop.stopped() => Err(AgentError::transient("it was stopped")),
    };
    step(driver, move |driver| driver.report(call, response)).await
}

/// Lends the driver to a blocking thread for one step.
async fn step(
    mut driver: Driver,
    step: impl FnOnce(&mut Driver) -> Result<Next> + Send + 'static,
) -> Result<(Driver, Next)> {
    on_blocking_thread(move || {
        let next = step(&mut driver)?;
        Ok((driver, next))
    })
    .await
}
