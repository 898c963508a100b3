use crate::harness::*;

fn start(scene: &Scene, options: StartOptions) -> Task {
    scene.try_start_from(Flow::fix(), json!({ "goal": "Fold accents" }), options).unwrap()
}

fn a_goal_alone_takes_two_calls(scene: &Scene) {
    scene.check("tests", sh("test -f task.txt"));
    let task = start(scene, StartOptions::new());
    assert_eq!(task.now().mode(), Some(Mode::Interactive));
    assert_eq!(task.route_to("ended complete"), ["execute task", "review task"]);
    assert_eq!((scene.times_run("tests"), &task.result()["summary"]), (1, &json!("Did it.")));
}

fn criteria_that_are_given_are_the_only_ones(scene: &Scene) {
    assert_eq!(scene.autonomous(Flow::fix()).due(), ["c1", "c2"]);
}

fn with_no_goal_intake_needs_only_that(scene: &Scene) {
    let task = scene.try_start_from(Flow::fix(), json!({}), StartOptions::new()).unwrap();
    task.reply(json!({ "contract": { "goal": "Fold accents" } })).awaits("execute task");
}

fn it_needs_the_checks_and_someone_elses_review(scene: &Scene) {
    scene.check("tests", sh("test -f task.txt"));
    let task = start(scene, StartOptions::autonomous());
    task.claim_success().awaits("repair task").comply().refuses_from(&author(), pass(), SelfReview);
    task.complete();
}

fn its_repairs_are_bounded_and_then_the_user_decides(scene: &Scene) {
    let task = start(scene, StartOptions::new());
    task.comply().fault_and_repair(3, "c1").fault("c1", "artifact");
    task.offers(Role::User, &["retry", "finish_incomplete"]);
    task.decide("finish_incomplete", "It is no small change").ended("incomplete");
}

on_every_store!(
    a_goal_alone_takes_two_calls,
    criteria_that_are_given_are_the_only_ones,
    with_no_goal_intake_needs_only_that,
    it_needs_the_checks_and_someone_elses_review,
    its_repairs_are_bounded_and_then_the_user_decides,
);
