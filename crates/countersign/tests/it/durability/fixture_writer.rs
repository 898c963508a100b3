//! Writes the fixtures of the format that this release writes, into `tests/fixtures/v<N>`.
//!
//! `COUNTERSIGN_WRITE_FIXTURES=1 cargo test -p countersign --test it fixture_writer` keeps them.
//! Do that once, when the format is final: after a release they never change.

use std::fs;
use std::sync::Arc;

use countersign::store::{FORMAT_VERSION, FileStore, MemoryStore};
use countersign::{CheckSpec, Utf8Path};

use super::fixtures::{copy_folder, fixtures_of, relocate, standings, start};
use crate::harness::*;

/// The work folder of the one run that has any. It need not exist.
const NEUTRAL_FOLDER: &str = "/srv/project";

#[test]
fn fixtures_of_this_format_can_be_written_and_opened() {
    let scene = Scene::new(Backend::Files);
    scene.without_work_folder();
    let folder = match std::env::var_os("COUNTERSIGN_WRITE_FIXTURES") {
        Some(_) => fixtures_of(FORMAT_VERSION),
        None => scene.root.join("fixtures"),
    };
    write_fixtures(&folder);

    copy_folder(&folder.join("store"), &scene.root.join("store"));
    let written = fs::read_to_string(folder.join("standings.json")).unwrap();
    assert_eq!(standings(&scene.engine()), serde_json::from_str::<Value>(&written).unwrap());
}

fn write_fixtures(folder: &Utf8Path) {
    let scene = Scene::new(Backend::Files);
    scene.without_work_folder();
    let engine = scene.builder().pages(false).build().unwrap();
    write_each_flow(&engine);
    write_eventful_runs(&scene, &engine);
    relocate(
        &*run_with_files(),
        &FileStore::open(scene.root.join("store")).unwrap(),
        NEUTRAL_FOLDER,
    );

    _ = fs::remove_dir_all(folder);
    copy_folder(&scene.root.join("store"), &folder.join("store"));
    fs::write(folder.join("standings.json"), format!("{:#}\n", standings(&engine))).unwrap();
}

fn write_each_flow(engine: &Engine) {
    let flows = [
        ("robust-task", "review s2"),
        ("task-breakdown", "approve final"),
        ("handoff", "accept"),
        ("managed", "review task"),
        ("mirrored", "execute task"),
        ("quick-task", "execute s2"),
        ("todo-list", "review T2"),
    ];
    for (flow, unfinished_at) in flows {
        let begin = |state| {
            let options = StartOptions::interactive().job("author", MINUTE * 60);
            start(engine, flow, &format!("{flow} {state}"), json!({}), options)
        };
        begin("finished").complete();
        begin("unfinished").go_to(unfinished_at);
    }
}

fn write_eventful_runs(scene: &Scene, engine: &Engine) {
    let begin = |flow, goal, terms| start(engine, flow, goal, terms, StartOptions::interactive());

    let task = begin("robust-task", "troubled", json!({}));
    task.comply().fault_and_repair(1, "s1").go_to("execute s1");
    task.reply(setback("question", "Which locale?")).decide("answer", "French");
    task.claim(&lead(), &task.ticket(), MINUTE).unwrap();
    scene.let_pass(MINUTE);
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    task.release(&author(), &task.ticket()).unwrap();
    let terms = json!({ "constraints": ["ASCII only"] });
    task.propose(&author(), draft(terms.clone()), "The router needs it").unwrap();
    task.amended(terms, "Agreed");
    scene.configure("budgets", json!({ "max_retries": 1 }));
    task.repin(&user(), &scene.config(), "Fewer retries").unwrap();
    task.go_to("review s1").fault_and_repair(1, "c1").fault("c1", "artifact").awaits("decide s1");

    let limited = begin("task-breakdown", "limited", json!({}));
    limited.go_to("execute s2").reply(setback("blocked", "No access")).decide("skip", "Later");
    limited.go_to("review final").fault("c1", "artifact").go_to("ended limited");
    start(
        engine,
        "task-breakdown",
        "continued",
        json!({}),
        StartOptions::new().continuing(limited.id()),
    );

    let parent = begin("managed", "paused", json!({}));
    let child = begin("handoff", "cancelled", json!({}));
    let dependant = begin("handoff", "dependant", json!({ "depends_on": [child.id()] }));
    parent.link(&author(), child.id()).unwrap();
    parent.reply(json!({ "action": "update", "step": "triage", "state": { "cursor": 7 } }));
    parent.reply(
        json!({ "action": "request_approval", "prompt": "Archive these?", "items": ["m1"] }),
    );
    child.cancel(&user(), "Not needed").unwrap();
    let accepted = engine.run("handoff-finished").unwrap();
    dependant.advanced().amended(json!({ "depends_on": [accepted.id()] }), "Build on the other");

    begin("release", "custom", json!({ "authority": ["deploy"] })).go_to("wait");
}

/// A complete run with a work folder, a check's long output, and a recheck.
fn run_with_files() -> Arc<MemoryStore> {
    let store = Arc::new(MemoryStore::new());
    let scene = Scene::new(Backend::Shared(store.clone()));
    scene.check("tests", CheckSpec::command("yes passed | head -n 1000"));
    let task = scene.autonomous_with(
        Flow::handoff(),
        json!({ "goal": "With files", "protected": ["README.md"] }),
    );
    scene.write("task.txt", "The work");
    task.claim_success().complete();
    scene.write("merged.txt", "From another branch");
    task.recheck(&user(), None).unwrap();
    store
}
