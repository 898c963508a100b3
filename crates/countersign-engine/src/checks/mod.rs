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

pub(crate) use self::baseline::BASELINE_LIFE;
pub use code::{Check, CheckReport, CheckRequest};
pub(crate) use output::head_and_tail;
pub(crate) use results::{NOTHING_WRONG, for_the_record};
pub(crate) use runner::{Ended, Runner, Site};
pub(crate) use setting::Setting;
pub(crate) use slots::Slots;
