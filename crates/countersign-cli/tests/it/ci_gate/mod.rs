//! The CI gate, on real git.

mod action;
mod branches;
mod pull_request;
mod shortcuts;
mod without_a_base;
