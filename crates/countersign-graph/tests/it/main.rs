//! Tests of the flow format, its validation and what is derived from it.

mod bound;
mod built_in;
mod diagram;
mod docs;
mod fields;
mod generated;
mod model;
mod paths;
mod projection;
mod support;
