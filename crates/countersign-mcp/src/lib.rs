//! Countersign's MCP server: seven tools through which the agent in an MCP client carries out runs.
//!
//! A [`Server`] speaks on standard input and output, or over streamable HTTP as a part of your own
//! axum service. It translates tool calls into calls on an [`Engine`](countersign::Engine), holds no
//! rule about runs, and prints nothing.
//!
//! ```
//! use axum::Router;
//! use axum::http::request::Parts;
//! use countersign::Engine;
//! use countersign_mcp::{Identity, Server};
//!
//! // Your own login layer has put the caller's `Identity` among the request's extensions.
//! let identify = |request: &Parts| request.extensions.get::<Identity>().cloned();
//!
//! let server = Server::builder(Engine::in_memory()).build()?;
//! let app: Router = Router::new().nest("/agents/mcp", server.http(identify).into_router());
//!
//! // Once the app has stopped serving:
//! server.shut_down();
//! # Ok::<(), countersign::Error>(())
//! ```

mod arguments;
mod attempts;
mod background;
mod batch;
mod call;
mod caller;
mod catalogue;
mod connection;
mod form;
mod http;
mod next_action;
mod open_forms;
mod private_file;
mod progress;
mod request_state;
mod server;
mod standing;
mod stdio;
mod tool_result;
mod tools;

use std::sync::{Mutex, MutexGuard, PoisonError};

use countersign::{Error, Result};

pub use self::http::{Http, Identify, Identity, Origin, Token, TokenFile};
pub use self::server::{Server, ServerBuilder};

/// Calls `work` on a thread that may block. The engine blocks, and its PostgreSQL store must not be
/// called on the runtime's own threads.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => Err(Error::io("finish the call", &error.into())),
    }
}

/// Each lock here guards a map that a panic cannot leave half changed, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
