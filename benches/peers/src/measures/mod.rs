//! The measures and their targets.

mod cold;
mod costs;
mod growth;
mod judging;
mod rates;
mod work;

use std::fmt;

use anyhow::Result;

use self::Target::{AtLeast, AtMost};
use crate::bench::Bench;

/// How many runs are in flight in the concurrent measures.
pub const AT_ONCE: usize = 64;

/// Those that fill a large store come last, since the disk is busy for a while afterwards.
pub const MEASURES: &[Measure] = &[
    measure("machine_vs_graph_flow", AtLeast(1.0), rates::machine_vs_graph_flow),
    measure("memory_vs_duroxide", AtLeast(100.0), rates::memory_vs_duroxide),
    measure("journal_vs_limit", AtLeast(0.8), rates::journal_vs_limit),
    measure("default_vs_duroxide", AtLeast(8.0), rates::default_vs_duroxide),
    measure("concurrent_vs_duroxide", AtLeast(30.0), rates::concurrent_vs_duroxide),
    measure("postgres_vs_limit", AtLeast(0.5), rates::postgres_vs_limit),
    measure("syncs_per_advance", AtMost(1.2), costs::syncs_per_advance),
    measure("journal_kb_per_run", AtMost(30.0), costs::journal_kb_per_run),
    measure("late_vs_early", AtMost(1.25), growth::late_vs_early),
    measure("cold_vs_duroxide", AtMost(0.5), cold::cold_vs_duroxide),
    measure("cold_late_vs_early", AtMost(10.0), cold::cold_late_vs_early),
    measure("digest_vs_git_status", AtMost(2.0), work::digest_vs_git_status),
    measure("gate_vs_git_status", AtMost(2.5), work::gate_vs_git_status),
    measure("store_kb_per_start", AtMost(50.0), work::store_kb_per_start),
    measure("bundle_kb", AtMost(50.0), work::bundle_kb),
    measure("review_prompt_kb", AtMost(7.0), work::review_prompt_kb),
    measure("parallel_speedup", AtLeast(3.0), work::parallel_speedup),
    measure("judging_vs_tests", AtMost(2.5), judging::judging_vs_tests),
    measure("list_growth", AtMost(2.0), growth::list_growth),
    measure("list_mb", AtMost(60.0), costs::list_mb),
    measure("peak_mb", AtMost(40.0), costs::peak_mb),
];

/// A reading, or `None` where the measure needs a server that was not given.
type Taken = Result<Option<Reading>>;

pub struct Measure {
    pub name: &'static str,
    pub target: Target,
    pub take: fn(&mut Bench) -> Taken,
}

const fn measure(name: &'static str, target: Target, take: fn(&mut Bench) -> Taken) -> Measure {
    Measure { name, target, take }
}

pub struct Reading {
    pub value: f64,
    /// The raw figures behind the value.
    pub from: String,
}

fn reading(value: f64, from: String) -> Taken {
    Ok(Some(Reading { value, from }))
}

/// The ratio of two rates, in advances a second.
fn ratio_of_rates([ours, theirs]: [f64; 2]) -> Taken {
    reading(ours / theirs, format!("{ours:.0} ÷ {theirs:.0} a second"))
}

/// The ratio of two times, in seconds.
fn ratio_of_times([first, second]: [f64; 2]) -> Taken {
    reading(first / second, format!("{:.2} ÷ {:.2} ms", first * 1e3, second * 1e3))
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            AtLeast(least) => value >= least,
            AtMost(most) => value <= most,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            AtLeast(least) => format!("≥ {least}"),
            AtMost(most) => format!("≤ {most}"),
        })
    }
}
