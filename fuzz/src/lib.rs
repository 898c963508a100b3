//! What the fuzz targets share: a machine in memory, scripted agents, edits to JSON, and the invariants.
//!
//! No input can reach a real file or start a process, whatever paths and commands it names.

pub mod choices;
pub mod edits;
pub mod invariants;
pub mod machine;
mod moves;
pub mod play;
pub mod samples;
