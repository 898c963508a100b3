//! Using the engine from tokio. The store, the files and the checks block, so they run on its blocking threads.

mod check;
mod drive;

use countersign_contract::ErrorCode;

pub use self::check::{AsyncCheck, AsyncCheckRequest, on_runtime};
pub use self::drive::{AsyncAgent, AsyncAgents};
use crate::{Error, Result, Run, Turn};

/// Calls `work` on one of the runtime's blocking threads. If the future is dropped, `work` still runs to its end.
pub async fn on_blocking_thread<T: Send + 'static>(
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

/// Async code, with the `tokio` feature.
impl Run {
    /// Calls `work` with this run on a blocking thread, which is how async code uses the other methods.
    pub async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Run) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = self.clone();
        on_blocking_thread(move || work(&run)).await
    }
}

/// Async code, with the `tokio` feature.
impl Turn {
    /// Like [`prompt`](Self::prompt), but reads the files on a blocking thread.
    pub async fn prompt_async(&self, max_bytes: usize) -> Result<String> {
        let turn = self.clone();
        on_blocking_thread(move || Ok(turn.prompt(max_bytes))).await
    }
}
