//! The text crate, through its public API.

mod import;
mod instructions;
mod scripted;
