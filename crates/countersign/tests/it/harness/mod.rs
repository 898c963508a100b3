//! What scenarios are written with: a [`Scene`] to set up, a [`Task`] to play, and scripted agents.

mod scene;
mod script;
mod task;

pub use std::time::Duration;

pub use countersign::ErrorCode::*;
pub use countersign::{
    Actor, Counter, Engine, Flow, Mode, Role, RunPhase, StartOptions, Status, View,
};
pub use scene::{Backend, Scene, sh};
pub use script::*;
pub use serde_json::{Value, json};
pub use task::Task;

/// Makes a test of each scenario on each store.
macro_rules! on_every_store {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use crate::harness::{Backend, Scene};

            #[test]
            fn memory() {
                Scene::play(Backend::memory(), super::$scenario);
            }

            #[test]
            fn files() {
                Scene::play(Backend::Files, super::$scenario);
            }

            #[cfg(feature = "server-tests")]
            #[test]
            fn postgres() {
                Scene::play(Backend::postgres(), super::$scenario);
            }
        }
    )+};
}

pub const MINUTE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn omits(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// The error of a call that must be refused with `code`.
#[track_caller]
pub fn refused<T>(
    result: countersign::Result<T>,
    code: countersign::ErrorCode,
) -> countersign::Error {
    let Err(error) = result else { panic!("the call was not refused with `{code}`") };
    assert_eq!(error.code(), code, "{error}");
    error
}

/// The places of an error's problems, sorted. Each must come with a hint.
#[track_caller]
pub fn places(error: &countersign::Error) -> Vec<&str> {
    assert!(error.problems().iter().all(|problem| !problem.hint.is_empty()), "{error}");
    let mut places: Vec<_> = error.problems().iter().map(|problem| &*problem.place).collect();
    places.sort_unstable();
    places
}

/// Waits for another thread or process to make `condition` true.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < MINUTE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
