//! The built binary, as users and scripts see it. Every agent here is a shell script.
#![cfg(unix)]

mod bad_agents;
mod check;
mod checkout;
mod ci_gate;
mod decisions;
mod diffs;
mod doctor;
mod driving;
#[cfg(feature = "server-tests")]
mod fleet;
mod hook;
mod init;
mod init_mcp;
mod interrupts;
mod judging;
mod landing;
mod limits;
mod listing;
#[cfg(feature = "server-tests")]
mod machines;
mod mcp;
mod moves;
mod parallel;
mod plans;
mod project;
#[cfg(feature = "tool-tests")]
mod real_tools;
mod record;
mod repository;
mod secrets;
mod spending;
mod steps;
mod survival;
mod terminal;
mod trust;
mod ui;
mod undoing;
mod usage;
mod uvx;
mod workers;
