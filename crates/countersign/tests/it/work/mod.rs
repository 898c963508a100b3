//! A run in a git repository: whose change is whose, by-products, diffs, adopting and undoing.

mod by_products;
mod diffs;
mod disclosures;
mod landing;
mod leftovers;
mod machines;
mod prompts;
mod round_trips;
mod sources;
mod undoing;

use std::cell::RefCell;

use countersign::{Agents, Turn};

use crate::harness::*;

const TWELVE_LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n";

/// Makes the work folder a repository with one commit.
fn repository(scene: &Scene) {
    scene.write("lib.txt", TWELVE_LINES);
    scene.write("tests/check.sh", "true\n");
    scene.shell("git init -q -b main; git add -A; git commit -qm Start");
}

/// Each file of the run's diff, with its source.
fn sources(task: &Task) -> Vec<String> {
    let diff = task.diff().unwrap();
    diff.files().iter().map(|file| format!("{} {}", file.path, file.source)).collect()
}

/// Drives the run with honest scripted agents, after `meddle` has seen each call. It returns the calls.
fn drive(task: &Task, meddle: impl Fn(&str)) -> Vec<String> {
    let calls = RefCell::new(Vec::new());
    let agent = |turn: &Turn| {
        let call = position(turn.view());
        meddle(&call);
        calls.borrow_mut().push(call);
        honest_reply(turn.view())
    };
    task.drive(Agents::new().executor(agent).reviewer(agent)).unwrap();
    calls.into_inner()
}

/// Claims the open directive, as an executor does before it starts.
fn begin(task: &Task) -> &Task {
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    task
}
