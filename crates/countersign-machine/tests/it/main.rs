//! The machine under scripted agents, in a simulated world.

mod comparisons;
mod crew;
mod dice;
mod doctored;
mod exceptions;
mod flows;
mod gates;
mod grants;
mod grounds;
mod interventions;
mod moves;
mod properties;
mod rogues;
mod rules;
mod rulings;
mod search;
mod sim;
mod smoke;
mod suite;
mod truth;
mod world;

/// `COUNTERSIGN_LONG=1` asks for the long run, whose counts `--nocapture` shows.
fn is_long() -> bool {
    std::env::var_os("COUNTERSIGN_LONG").is_some_and(|value| value == "1")
}
