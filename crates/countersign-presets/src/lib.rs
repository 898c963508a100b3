//! What Countersign knows of the agent programs that it launches: their flags, their output and their failures.
//!
//! This crate is pure. [`Invocation::of`] says how to launch a program for one directive, and a
//! [`Transcript`] makes sense of what it prints. Each program has a module in `clients/`.

mod clients;
mod commands;
mod failure;
mod invocation;
mod strict;
mod transcript;
mod wait;

pub use commands::allowed_prefixes;
pub use failure::Failure;
pub use invocation::{Access, Invocation, Request};
pub use transcript::{Answer, Transcript};
pub use wait::Wait;
