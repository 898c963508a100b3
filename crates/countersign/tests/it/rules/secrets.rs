//! Secrets in what a program supplies: its commands, and the output of its checks.

use std::sync::Arc;

use countersign::store::{Head, MemoryStore, Store};
use countersign::{CheckReport, CheckRequest, CheckSpec};

use crate::harness::*;

fn journal_of(store: &MemoryStore, task: &Task) -> String {
    let records = store.read(task.id().as_str(), &Head::EMPTY).unwrap();
    records.iter().map(|record| record.line()).collect()
}

#[test]
fn a_given_command_runs_with_its_secret_and_an_engine_that_lacks_it_says_so() {
    let scene = Scene::new(Backend::memory());
    scene.write(".env", "API_TOKEN=Zq7-from-file\n");
    let store = Arc::new(MemoryStore::new());
    let engine = || scene.builder().store(store.clone()).build().unwrap();
    let (first, other) = (engine(), engine());
    let check = CheckSpec::command("grep -q Zq7-from-file .env").baseline(false);
    let start = || {
        let options = StartOptions::autonomous().check("login", check.clone());
        scene.task(first.start(Flow::handoff(), draft(contract()), options).unwrap())
    };

    let here = start();
    here.complete().ended("complete");
    let pinned = here.config().unwrap().checks[&countersign::CheckName::from("login")].run.clone();
    assert_eq!(pinned, Some("grep -q [masked:API_TOKEN] .env".into()));

    let elsewhere = scene.task(other.run(start().id().as_str()).unwrap());
    scene.write("more.txt", "a change");
    elsewhere.comply();
    mentions(journal_of(&store, &elsewhere), &["the record does not keep"]);
}

#[test]
fn the_output_of_a_check_that_is_code_is_masked() {
    let scene = Scene::new(Backend::memory());
    scene.write(".env", "API_TOKEN=Zq7-from-file\n");
    let check = |_: &CheckRequest<'_>| CheckReport::Passed("sent Zq7-from-file".to_owned());
    let store = Arc::new(MemoryStore::new());
    let engine = scene.builder().store(store.clone()).check("login", check).build().unwrap();
    let run = engine.start(Flow::handoff(), draft(contract()), StartOptions::autonomous());
    let history = journal_of(&store, scene.task(run.unwrap()).complete());
    mentions(&history, &["sent [masked:API_TOKEN]"]);
    omits(history, "Zq7");
}
