//! Tests of the flow format, its validation and what is derived from it.

mod built_in;
