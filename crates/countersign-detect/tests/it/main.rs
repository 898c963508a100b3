//! Detection, on projects that are made of a few lines each.

mod node;
mod others;
mod python;
mod support;
