//! The CI gate, on real git.

mod action;
mod branches;
pub mod pull_request;
mod shortcuts;
mod without_a_base;
