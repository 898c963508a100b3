//! By-products cost no call, and a change to the work during a review costs only that review.

use super::*;

const EVERY_CALL: [&str; 3] = ["execute task", "review task", "accept"];

fn a_report_that_a_check_keeps_rewriting_is_set_aside_whoever_made_it_first(scene: &Scene) {
    repository(scene);
    scene.check("tests", sh("echo line >> report.out"));
    let task = scene.autonomous(Flow::handoff());
    assert_eq!(drive(&task, |_| scene.shell("echo line >> report.out")), EVERY_CALL);
    assert_eq!(sources(task.ended("complete")), ["task.txt executor"]);
    assert_eq!(task.progress().unwrap().by_products, ["report.out"]);
    assert!(task.verify().unwrap().ok);

    // Committed, it would pass for part of the verified work.
    scene.shell("git add -A; git commit -qm Everything");
    assert_eq!(task.verify().unwrap().stale.files, ["report.out"]);
    assert_eq!(task.progress().unwrap().stale.files, ["report.out"]);
}

fn caches_and_what_a_reviewer_leaves_behind_void_nothing(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    let calls = drive(&task, |call| {
        scene.shell(
            "mkdir -p tests/__pycache__; echo x >> tests/__pycache__/a.pyc; echo x >> .coverage",
        );
        if call != "execute task" {
            scene.shell("echo x >> reviewer-notes.txt");
        }
    });
    assert_eq!(calls, EVERY_CALL);
    assert_eq!(
        task.ended("complete").progress().unwrap().by_products,
        [".coverage", "reviewer-notes.txt", "tests/__pycache__/a.pyc"]
    );
}

fn a_file_from_nowhere_is_work_if_it_sets_tests_up_or_an_executor_takes_it_up(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    for path in ["conftest.py", "changed.txt", "named.txt", "notes.txt"] {
        scene.write(path, "From nowhere");
    }
    begin(&task);
    scene.write("changed.txt", "The executor's now");
    task.comply_with(json!({ "artifacts": ["named.txt"] }));
    assert_eq!(task.changed_files(), ["changed.txt", "conftest.py", "named.txt", "task.txt"]);
    assert_eq!(task.progress().unwrap().by_products, ["notes.txt"]);
}

fn a_change_during_a_review_enters_the_gate_again_with_no_executor(scene: &Scene) {
    repository(scene);
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::handoff());
    let calls = drive(&task, |call| {
        if call == "review task" {
            scene.write("lib.txt", "Changed by whoever reviews");
        }
    });
    assert_eq!(calls, ["execute task", "review task", "review task", "accept"]);
    assert_eq!(sources(task.ended("complete")), ["lib.txt unknown", "task.txt executor"]);
    assert_eq!(task.logged("check").len(), 2);
}

fn a_change_before_a_review_begins_costs_no_call(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    task.comply().awaits("review task");
    scene.write("lib.txt", "Changed while nobody reviewed");
    assert_eq!(drive(&task, |_| ()), ["review task", "accept"]);
    task.ended("complete");
}

fn a_second_void_by_one_file_stops_the_run_until_it_is_ignored(scene: &Scene) {
    repository(scene);
    let task = scene.interactive(Flow::handoff());
    let keep_history = |_: &str| scene.shell("echo call >> tool-state.txt");
    assert_eq!(drive(&task, keep_history), ["execute task", "review task", "review task"]);
    mentions(task.awaits("decide task").instruction(), &["`tool-state.txt`", "`ignore`"]);

    scene.configure("ignore", json!(["tool-state.txt"]));
    task.repin(&user(), &scene.config(), "A tool writes it").unwrap();
    task.decide("retry", "It is ignored now");
    assert_eq!(drive(&task, keep_history)[0], "review task");
    task.complete();
}

on_every_store!(
    a_report_that_a_check_keeps_rewriting_is_set_aside_whoever_made_it_first,
    caches_and_what_a_reviewer_leaves_behind_void_nothing,
    a_file_from_nowhere_is_work_if_it_sets_tests_up_or_an_executor_takes_it_up,
    a_change_during_a_review_enters_the_gate_again_with_no_executor,
    a_change_before_a_review_begins_costs_no_call,
    a_second_void_by_one_file_stops_the_run_until_it_is_ignored,
);
