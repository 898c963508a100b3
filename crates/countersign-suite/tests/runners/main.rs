//! Each real runner, on tiny projects. `.ci/runners` installs the runners and starts these tests.

mod go;
mod host;
mod node;
mod others;
mod python;
mod rust;
