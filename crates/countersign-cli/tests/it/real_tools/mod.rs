//! Tests that need more than Rust and git. `.ci/runners` installs the tools, and runs these.

mod runners;
mod signatures;
