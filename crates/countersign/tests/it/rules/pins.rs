//! What a run pins at its start, and a user's pinning it again.

use crate::harness::*;

fn a_later_configuration_changes_no_run_until_a_user_pins_it(scene: &Scene) {
    scene.check("tests", sh("false"));
    let id = scene.autonomous(Flow::handoff()).id().clone();
    scene.check("tests", sh("true"));
    scene.configure("budgets", json!({ "max_retries": 9 }));
    let task = scene.task(scene.engine().run(id).unwrap());
    assert_eq!(task.comply().awaits("repair task").left(Counter::Retries), 3);

    task.refuses_call(WrongRole, |run| run.repin(&author(), &scene.config(), "It is easier"));
    task.repin(&user(), &scene.config(), "The command was wrong").unwrap();
    assert!(task.repin(&user(), &scene.config(), "The command was wrong").unwrap().replayed);
    assert_eq!(task.left(Counter::Retries), 9);
    task.reply(setback("disputed", "The check was at fault")).complete();
    mentions(task.delivered(), &["The command was wrong", "changed the check `tests`"]);
}

fn a_pass_of_a_check_that_was_since_redefined_does_not_count(scene: &Scene) {
    for reached in ["review final", "deliver"] {
        scene.check("tests", sh("true"));
        let task = scene.autonomous(Flow::quick_task());
        scene.check("tests", sh("false"));
        task.go_to(reached).repin(&user(), &scene.config(), "A stricter check").unwrap();
        mentions(task.comply().awaits("repair final").findings(), &["`tests` failed"]);
    }
}

fn a_check_that_the_contract_needs_cannot_be_pinned_away(scene: &Scene) {
    let without = scene.config();
    scene.check("tests", sh("false"));
    scene
        .autonomous(Flow::handoff())
        .refuses_call(InvalidInput, |run| run.repin(&user(), &without, "No tests"));
}

fn the_starts_options_come_before_the_configuration_and_that_before_the_flow(scene: &Scene) {
    scene.configure("budgets", json!({ "max_retries": 7, "max_replans": 7 }));
    let budgets = countersign::Budgets::default().with(Counter::Replans, 1);
    let options = StartOptions::autonomous().budgets(budgets).check("extra", sh("true"));
    let task = scene.start(Flow::task_breakdown(), json!({}), options);
    assert_eq!((task.left(Counter::Retries), task.left(Counter::Replans)), (7, 1));
    task.complete();
    assert_eq!(scene.times_run("extra"), 1);
}

on_every_store!(
    a_later_configuration_changes_no_run_until_a_user_pins_it,
    a_pass_of_a_check_that_was_since_redefined_does_not_count,
    a_check_that_the_contract_needs_cannot_be_pinned_away,
    the_starts_options_come_before_the_configuration_and_that_before_the_flow,
);

#[test]
fn an_executor_that_edits_the_configuration_file_gains_nothing() {
    let scene = Scene::new(Backend::Files);
    scene.write("countersign.toml", "[checks.tests]\nrun = 'false'\n");
    let engine = || Engine::discover(&scene.work).unwrap();
    engine().start(Flow::handoff(), draft(contract()), StartOptions::autonomous()).unwrap();
    scene.write("countersign.toml", "[checks.tests]\nrun = 'true'\n");
    Task(engine().current_run().unwrap()).comply().awaits("repair task");
}
