//! What is particular to each ecosystem: how its runners are asked for results, what it calls its tests
//! and their set-up, and which parts of its manifests are about tests.
//!
//! A `splice` takes two versions of a file, and returns the first with the test-related parts of the
//! second, or `None` if it has them already.

pub mod cmake;
pub mod go;
pub mod jvm;
pub mod make;
pub mod node;
pub mod python;
pub mod python_source;
pub mod rust;
pub mod rust_items;
pub mod rust_source;
