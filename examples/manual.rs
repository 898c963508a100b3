//! Compiles the Rust in the README and the manual as tests.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
mod library {}

#[cfg(doctest)]
#[doc = include_str!("../docs/plans.md")]
mod plans {}

#[cfg(doctest)]
#[doc = include_str!("../docs/mcp.md")]
mod mcp {}

#[cfg(doctest)]
#[doc = include_str!("../docs/deployment.md")]
mod deployment {}

#[cfg(doctest)]
#[doc = include_str!("../docs/live-page.md")]
mod live_page {}

#[cfg(doctest)]
#[doc = include_str!("../docs/parallel-plans.md")]
mod parallel_plans {}
