//! Tests of contracts, plans, verdicts, the lattice and the reading of input.

mod contract;
mod globs;
mod input;
mod lattice;
mod names;
mod plan;
mod time;
mod verdict;

use countersign_contract::{Authority, Defaults, Problems, Risk};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn defaults() -> Defaults {
    Defaults {
        known_checks: ["lint", "slow", "tests"].map(Into::into).into(),
        checks: ["lint", "tests"].map(Into::into).into(),
        protected: vec!["tests/**".to_owned()],
        authority: [Authority::Commit].into(),
        risk: Risk::Normal,
        most_criteria: 8,
    }
}

/// Asserts that the problems are exactly these, in order: each a place, and some text of its
/// message and hint.
#[track_caller]
fn assert_problems(problems: &Problems, expected: &[(&str, &str)]) {
    let found = problems.as_slice();
    let mut pairs = found.iter().zip(expected);
    let same = pairs.all(|(p, (place, said))| {
        p.place == *place && p.to_string().contains(said) && !p.hint.is_empty()
    });
    assert!(same && found.len() == expected.len(), "expected {expected:?}, found {found:#?}");
}
