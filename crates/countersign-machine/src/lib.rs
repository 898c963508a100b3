//! One run as data.

mod config;

pub use config::{AgentSpec, AgentSpecs, CheckSpec, CommandLine, Config, NotifySpec};
