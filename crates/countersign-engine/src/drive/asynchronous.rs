//! The async driver, on tokio. The store and the checks block, so they run on its blocking threads.

use std::pin::Pin;
use std::time::Duration;

use countersign_contract::{ErrorCode, Role};

use super::driver::{Driver, Next};
use super::roster::{Roster, roster_setters};
use super::{AgentError, DriveEvent, IntoResponse, Response, Stop, Turn};
use crate::{Error, Result, Run, StopSignal};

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
    agents: Vec<(Role, std::sync::Arc<dyn Boxed>)>,
    watcher: Option<std::sync::Arc<dyn Fn(DriveEvent) + Send + Sync>>,
}

impl AsyncAgents {
    /// No agents but the configured ones.
    pub fn new() -> Self {
        Self::default()
    }

    roster_setters!(impl AsyncAgent);

    /// Calls `watcher` with each thing that the driver does.
    pub fn on_event(self, watcher: impl Fn(DriveEvent) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(std::sync::Arc::new(watcher)), ..self }
    }

    fn seat(mut self, role: Role, agent: impl AsyncAgent) -> Self {
        self.roster.in_code.push(role);
        self.agents.insert(0, (role, std::sync::Arc::new(agent)));
        self
    }
}

impl std::fmt::Debug for AsyncAgents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("AsyncAgents").field(&self.roster.in_code).finish()
    }
}

/// Stops whatever is on a blocking thread when the future that waits for it is dropped.
struct StopOnDrop(StopSignal);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Driving, with the `tokio` feature.
impl Run {
    /// Like [`drive`](Self::drive), with async agents.
    ///
    /// The future is safe to drop at any point: running checks and commands are ended, the claim is
    /// released, the directive is marked as interrupted, and the run can be driven again.
    pub async fn drive_async(&self, agents: AsyncAgents) -> Result<Stop> {
        let guard = StopOnDrop(StopSignal::new());
        tokio::select! {
            stop = drive(self.stopping_on(&guard.0), agents) => stop,
            // The caller's signal is passed on, and the driver then winds down by itself.
            never = async { until_stopped(&self.stop).await; guard.0.stop(); std::future::pending().await } => never,
        }
    }

    /// Calls `work` with this run on a blocking thread, which is how async code uses the other methods.
    pub async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Run) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = self.clone();
        blocking(move || work(&run)).await
    }
}

async fn drive(run: Run, agents: AsyncAgents) -> Result<Stop> {
    let roster = agents.roster.clone();
    let mut driver = run.unblock(|run| Driver::new(run, roster)).await?;
    let mut next = Next::Pause(Duration::ZERO);
    loop {
        driver
            .events
            .drain(..)
            .for_each(|event| agents.watcher.iter().for_each(|watcher| watcher(event.clone())));
        let answered = match next {
            Next::Stop(stop) => return Ok(stop),
            Next::Pause(time) => {
                if !time.is_zero() {
                    _ = tokio::time::timeout(time, until_stopped(&run.stop)).await;
                }
                None
            }
            Next::Call(call) => match agents.agents.iter().find(|(role, _)| *role == call.seat) {
                None => Some((call, None)),
                Some((_, agent)) => {
                    let response = tokio::select! {
                        response = agent.respond_boxed(call.turn.clone()) => response,
                        () = until_stopped(&call.turn.stop) => Err(AgentError::transient("it was stopped")),
                    };
                    Some((call, Some(response)))
                }
            },
        };
        (driver, next) = blocking(move || {
            let next = match answered {
                None => driver.next(),
                Some((call, response)) => {
                    let response = response.unwrap_or_else(|| driver.launch(&call));
                    driver.report(call, response)
                }
            };
            next.map(|next| (driver, next))
        })
        .await?;
    }
}

async fn until_stopped(signal: &StopSignal) {
    while !signal.is_stopped() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(_) => Err(Error::new(
            ErrorCode::Unavailable,
            "the runtime is shutting down",
            "The run is stored, and can be driven again.",
        )),
    }
}
