//! Driving a run with agents until it ends or waits for someone else.

mod agent;
mod agents;
#[cfg(feature = "tokio")]
mod asynchronous;
mod back_off;
mod command;
mod driver;
mod roster;

pub use agent::{Agent, AgentError, IntoResponse, Response, Turn};
pub use agents::Agents;
#[cfg(feature = "tokio")]
pub use asynchronous::{AsyncAgent, AsyncAgents};
pub use back_off::BackOff;
pub use driver::{DriveEvent, Stop, StopReason};
