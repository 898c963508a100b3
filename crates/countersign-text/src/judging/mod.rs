//! Tests, baselines, exceptions and rulings in words, the same wherever they are shown.
//!
//! Nothing here escapes: the lines hold tests' names and agents' reasons.

mod exceptions;
mod results;

pub(crate) use exceptions::{as_readable, found, found_by, is_withheld, ruling, unless_secret};
pub use exceptions::{exception, exceptions};
pub use results::{account, counts};
pub(crate) use results::{baseline, comparison, comparison_at, tail, why_it_did_not_start};
