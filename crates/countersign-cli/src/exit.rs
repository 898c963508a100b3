//! The exit statuses.

use std::process::ExitCode;

use countersign::{Stop, StopReason};

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    /// It did what was asked.
    Done = 0,
    /// It was refused, or `check` or `verify` found a fault.
    Refused = 1,
    /// The arguments make no sense.
    Usage = 2,
    /// The driven run ended short of `complete`.
    EndedShort = 3,
    /// The driven run waits for someone or has reached a cap, and can be resumed.
    Waiting = 4,
    /// A signal stopped it, and the run can be resumed.
    Interrupted = 130,
}

impl From<&Stop> for Exit {
    fn from(stop: &Stop) -> Self {
        match stop.reason {
            StopReason::Ended if stop.is_complete() => Self::Done,
            StopReason::Ended => Self::EndedShort,
            StopReason::Interrupted => Self::Interrupted,
            _ => Self::Waiting,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
