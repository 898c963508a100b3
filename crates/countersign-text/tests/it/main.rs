//! The text crate, through its public API.

mod bounds;
mod hostile;
mod instructions;
mod judging;
mod log;
mod pages;
mod replies;
#[path = "../support/mod.rs"]
mod support;
mod walks;
