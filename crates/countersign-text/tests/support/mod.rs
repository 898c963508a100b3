//! Scripted runs, for the tests of this crate and of `countersign-report`.

#![allow(dead_code, reason = "each of the two crates uses a part")]

pub mod hostile;
pub mod moves;
pub mod scripted;
