//! Tests of the stores through their public API.

mod backends;
