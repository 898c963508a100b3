//! Countersign's live page: every run as it happens, and the user's moves with the diff in view.
//!
//! [`LivePage`] becomes an axum router, which works under any path. Its [`Login`] says who is
//! looking. That is your service's own, or else an [`AccessToken`].
//!
//! ```
//! use axum::Router;
//! use axum::http::request::Parts;
//! use countersign::{Actor, Engine};
//! use countersign_ui::{LivePage, Visitor};
//!
//! /// What your own middleware puts on a request once it has identified the person.
//! #[derive(Clone)]
//! struct Session {
//!     name: String,
//!     team: String,
//! }
//!
//! let login = |request: &Parts| {
//!     let session = request.extensions.get::<Session>()?;
//!     Some(Visitor::new(Actor::user(&session.name), &session.team))
//! };
//! let page = LivePage::new(Engine::in_memory(), login).allow_host("tasks.example");
//! let service: Router = Router::new().nest("/runs", page.into_router());
//! ```
//!
//! # How it works
//!
//! The browser loads a shell that holds no data. Its script opens a stream of server-sent events, on
//! which the server sends the screen as HTML whenever that differs, and it posts each move as JSON.
//! The server finds changes by reading the store, so it makes no difference which process made them.

mod driving;
mod guard;
mod listing;
mod login;
mod moves;
mod pace;
mod screens;
mod server;
mod stream;
mod summary;
mod templates;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use login::{AccessToken, Login, Visitor};
pub use server::LivePage;

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
