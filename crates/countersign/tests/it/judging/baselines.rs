//! Each check runs on the starting files, once, and each gate compares with that.

use std::cell::RefCell;

use countersign::{Agents, CheckReport, CheckRequest, Turn};

use super::*;

fn a_change_that_touches_no_test_runs_the_check_once_after_the_baseline(scene: &Scene) {
    project_with_a_failing_test(scene);
    let task = scene.autonomous(Flow::quick_task());
    assert_eq!(runs(scene), ["folder"]);
    scene.write("lib.txt", "old new\n");
    task.complete();
    assert_eq!(runs(scene), ["folder", "folder"]);
    assert!(exceptions(&task).is_empty());
    assert_eq!(task.progress().unwrap().by_products, ["report.xml"]);
}

fn the_first_step_waits_for_the_baseline(scene: &Scene) {
    project(scene);
    let options = StartOptions::autonomous();
    let run = scene.engine().start_deferring_checks(Flow::handoff(), draft(contract()), options);
    let task = scene.task(run.unwrap());
    let held = task.awaits("wait for baseline").ticket();
    task.refuses_from(&author(), json!({ "outcome": "done", "summary": "Early." }), WrongRole);
    assert_ne!(task.advanced().awaits("execute task").ticket(), held);
}

fn a_driver_takes_the_baseline_while_the_planner_works(scene: &Scene) {
    // The check ends only once the planner has been called, and the planner sees that it has begun.
    let wait = "touch ../checking; until test -f ../planning; do sleep 0.02; done";
    scene.check("tests", CheckSpec::command(wait));
    let options = StartOptions::autonomous();
    let run =
        scene.engine().start_deferring_checks(Flow::robust_task(), draft(contract()), options);
    let task = scene.task(run.unwrap());
    let calls = RefCell::new(Vec::new());
    let agent = |turn: &Turn| {
        eventually(|| scene.root.join("checking").exists());
        std::fs::write(scene.root.join("planning"), "").unwrap();
        calls.borrow_mut().push(position(turn.view()));
        honest_reply(turn.view())
    };
    assert!(task.drive(Agents::new().executor(agent).reviewer(agent)).unwrap().is_complete());
    assert_eq!(calls.borrow()[..3], ["plan", "review plan", "execute s1"]);
    assert_eq!(task.logged("baseline").len(), 1);
}

fn a_baseline_is_reused_only_while_it_is_known_to_hold(scene: &Scene) {
    scene.write(".gitignore", ".env\nreport.xml\n");
    project(scene);
    scene.configure("ignore", json!(["report.xml"]));
    let baselines_after_a_start = || {
        scene.let_pass(MINUTE);
        scene.autonomous(Flow::handoff()).cancel(&user(), "Only the start matters").unwrap();
        runs(scene).len()
    };
    assert_eq!([baselines_after_a_start(), baselines_after_a_start()], [1, 1]);
    scene.write("lib.txt", "old, and edited\n");
    assert_eq!([baselines_after_a_start(), baselines_after_a_start()], [2, 2]);
    scene.write(".env", "MODE=other\n");
    assert_eq!(baselines_after_a_start(), 3);
    scene.let_pass(60 * MINUTE);
    assert_eq!(baselines_after_a_start(), 4);
}

fn work_that_is_there_already_is_compared_with_its_base(scene: &Scene) {
    project(scene);
    scene.shell("git checkout -qb work; echo new > lib.txt; echo true > tests/test_old.sh");
    let task = scene.start(Flow::handoff(), json!({}), StartOptions::autonomous().base("main"));
    assert_eq!(runs(scene), ["copy"]);
    assert_eq!(exceptions(task.claim_success()), ["x1 test_changed open"]);
}

fn an_adopted_change_moves_the_baseline(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    scene.write("tests/test_old.sh", "grep -q other lib.txt\n");
    task.adopt(&user(), ["tests/test_old.sh"], None).unwrap();
    assert_eq!(exceptions(task.comply()), ["x1 still_failing open"]);
    assert_eq!(runs(scene), ["folder", "folder", "copy"]);
}

fn a_baseline_that_could_not_start_is_taken_again_once_its_tool_is_there(scene: &Scene) {
    let tool = scene.root.join("tool");
    scene.check("tests", CheckSpec::command([tool.as_str()]));
    let task = scene.autonomous(Flow::handoff());
    scene.shell(&format!("printf '#!/bin/sh\\nexit 1' > '{tool}'; chmod +x '{tool}'"));
    assert_eq!(exceptions(task.comply()), ["x1 still_failing open"]);
}

fn a_baseline_that_could_not_start_says_why(scene: &Scene) {
    scene.check("tests", CheckSpec::command("no-such-runner"));
    let task = scene.autonomous(Flow::fix());
    mentions(task.logged("baseline").concat(), &["could not start: ", "no-such-runner"]);
    mentions(task.progress().unwrap().card(200), &["could not start: ", "no-such-runner"]);
}

fn a_check_that_is_code_has_a_baseline_only_if_it_opts_in(scene: &Scene) {
    for (spec, baselines) in [(CheckSpec::default(), 0), (CheckSpec::default().baseline(true), 1)] {
        let passes = |_: &CheckRequest<'_>| CheckReport::Passed(String::new());
        let engine = scene.builder().check("code", passes).build().unwrap();
        let options = StartOptions::autonomous().check("code", spec);
        let task = Task(engine.start(Flow::handoff(), draft(contract()), options).unwrap());
        assert_eq!(task.complete().logged("baseline").len(), baselines);
    }
}

fn a_check_that_stops_reporting_has_failed(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    // The baseline's report is still there, and must not be read again.
    scene.write("run-tests.sh", "exit 0\n");
    mentions(task.comply().awaits("repair task").findings(), &["`tests` failed"]);
    assert!(exceptions(&task).is_empty(), "nobody can overrule it");
}

on_every_store!(
    a_change_that_touches_no_test_runs_the_check_once_after_the_baseline,
    the_first_step_waits_for_the_baseline,
    a_driver_takes_the_baseline_while_the_planner_works,
    a_baseline_is_reused_only_while_it_is_known_to_hold,
    work_that_is_there_already_is_compared_with_its_base,
    an_adopted_change_moves_the_baseline,
    a_baseline_that_could_not_start_is_taken_again_once_its_tool_is_there,
    a_baseline_that_could_not_start_says_why,
    a_check_that_is_code_has_a_baseline_only_if_it_opts_in,
    a_check_that_stops_reporting_has_failed,
);
