//! The samples here are written by hand, in the shape of each program's events.

mod failures;
mod invocations;
mod transcripts;
