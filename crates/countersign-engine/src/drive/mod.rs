//! Driving a run with agents until it ends or waits for someone else.

mod agent;
mod agent_error;
mod allowance;
mod back_off;
mod blocking;
pub(crate) mod driver;
mod folder_lock;
mod launched;
mod live_call;
mod meter;
mod outcome;
mod overlap;
mod response;
pub(crate) mod roster;
mod trial;

pub use agent::{Agent, Turn};
pub use agent_error::AgentError;
pub(crate) use back_off::BackOff;
pub use blocking::Agents;
pub use live_call::LiveCall;
pub(crate) use meter::PendingCall;
pub use outcome::{DriveEvent, Stop, StopReason};
pub use response::{IntoResponse, Response};
pub use trial::{AgentTrial, TrialEnd};
