//! Running checks. A gate's checks run under a claim, with no lock held.

mod baseline;
mod code;
mod compare;
mod exceptions;
mod gate;
mod output;
mod results;
mod runner;
mod setting;
mod slots;

use std::time::Duration;

pub(crate) use self::baseline::BASELINE_LIFE;
pub use code::{Check, CheckReport, CheckRequest};
pub(crate) use output::head_and_tail;
pub(crate) use results::for_the_record;
pub(crate) use runner::{Ended, Runner, Site};
pub(crate) use setting::Setting;
pub(crate) use slots::Slots;

/// How soon a check that is running or waiting notices a stop signal.
const STOP_CHECK: Duration = Duration::from_millis(50);
