//! Scenarios through the public API. Each runs on the memory store and the file store, and with
//! `.ci/postgres cargo test -p countersign --features server-tests` on PostgreSQL too.

#[macro_use]
mod harness;

mod bundles;
mod durability;
mod flows;
mod judging;
mod rules;
mod work;
mod worker;
