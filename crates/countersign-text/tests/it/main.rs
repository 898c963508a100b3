//! The text crate, through its public API.

mod bounds;
mod hostile;
mod import;
mod instructions;
mod replies;
mod reports;
mod scripted;
mod walks;
mod workspace;
