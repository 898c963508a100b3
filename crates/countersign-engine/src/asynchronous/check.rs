//! Checks that are async code.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{CheckName, ErrorCode, RunId};
use tokio::runtime::Handle;

use crate::{Check, CheckReport, CheckRequest, Error, Result};

/// A check that a program supplies as async code. A closure from an [`AsyncCheckRequest`] to a future is one.
pub trait AsyncCheck: Send + Sync + 'static {
    /// Examines the work. The future is dropped when its time is up, or its result is no longer wanted.
    fn run(&self, request: AsyncCheckRequest) -> impl Future<Output = CheckReport> + Send;
}

impl<F, Fut> AsyncCheck for F
where
    F: Fn(AsyncCheckRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = CheckReport> + Send,
{
    async fn run(&self, request: AsyncCheckRequest) -> CheckReport {
        self(request).await
    }
}

/// What an [`AsyncCheck`] is given.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AsyncCheckRequest {
    /// The run.
    pub run: RunId,
    /// The check's name.
    pub name: CheckName,
    /// The run's work folder, if it has one.
    pub work_folder: Option<Utf8PathBuf>,
    /// The inline artifacts by name, in a run that has no work folder.
    pub artifacts: BTreeMap<String, Arc<str>>,
}

/// Makes a blocking check of `check`, which runs it as a task of the runtime that this is called on.
pub fn on_runtime(check: impl AsyncCheck) -> Result<impl Check> {
    match Handle::try_current() {
        Ok(runtime) => Ok(OnRuntime { check: Arc::new(check), runtime }),
        Err(error) => {
            let message = "an async check was added outside a tokio runtime";
            let hint = "Build the engine inside the runtime that is to run the check.";
            Err(Error::new(ErrorCode::InvalidInput, message, hint).with_source(error))
        }
    }
}

struct OnRuntime<C> {
    check: Arc<C>,
    runtime: Handle,
}

impl<C: AsyncCheck> Check for OnRuntime<C> {
    fn run(&self, request: &CheckRequest<'_>) -> CheckReport {
        let (check, stop) = (self.check.clone(), request.stop.clone());
        let request = AsyncCheckRequest {
            run: request.run.clone(),
            name: request.name.clone(),
            work_folder: request.work_folder.map(Utf8Path::to_owned),
            artifacts: request.artifacts.clone(),
        };
        let task = self.runtime.spawn(async move {
            tokio::select! {
                report = check.run(request) => report,
                () = stop.stopped() => CheckReport::CannotStart("it was stopped".to_owned()),
            }
        });
        // The engine gives each check a thread of its own, so blocking here holds no task up.
        match self.runtime.block_on(task) {
            Ok(report) => report,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => CheckReport::CannotStart("its runtime has shut down".to_owned()),
        }
    }
}
