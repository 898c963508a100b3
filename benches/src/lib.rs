//! The workload that the benchmarks share, and Countersign's two drivers for it.
//!
//! Each driver panics when a run is not at the node that the script expects, so that a wrong run
//! is never timed.

mod engine;
mod machine;
mod script;

pub use engine::Player;
pub use machine::TypedScript;
pub use script::{END, FIRST, Script, Turn};

#[cfg(test)]
mod tests {
    use countersign::Engine;

    use super::*;

    #[test]
    fn the_review_loop_completes_in_31_advances_on_both_drivers() {
        let script = Script::review_loop();
        assert_eq!(script.turns.len(), 31);
        assert!(Player::play(&Engine::in_memory(), &script).view().is_complete());

        let mut changes = 0;
        let state = TypedScript::new(&script).play(|_| changes += 1);
        assert!(state.ending().is_some_and(|ending| ending.is_complete()));
        assert_eq!(changes, 32);
    }
}
