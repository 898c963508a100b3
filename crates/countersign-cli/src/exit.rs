//! The exit statuses.

use std::process::ExitCode;

use countersign::disclosures::DisclosureKind;
use countersign::{Stop, StopReason, View};

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    /// It did what was asked.
    Done = 0,
    /// It was refused, or `check`, `doctor` or `verify` found a fault.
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

impl Exit {
    /// For a run that has ended. A complete one falls short too, while a recheck stands against its files.
    pub fn of_ended(view: &View) -> Self {
        let Some(result) = &view.result else { return Self::Waiting };
        let is_turned_down = result.headline().contains(&DisclosureKind::RecheckRefused);
        if result.is_complete() && !is_turned_down { Self::Done } else { Self::EndedShort }
    }
}

impl From<&Stop> for Exit {
    fn from(stop: &Stop) -> Self {
        match stop.reason {
            StopReason::Ended => Self::of_ended(&stop.view),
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
