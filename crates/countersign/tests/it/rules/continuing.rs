//! Continuing a run that ended short.

use countersign::Result;

use crate::harness::*;

fn go_on(scene: &Scene, earlier: &Task, by: Actor) -> Result<Task> {
    let options = StartOptions::new().continuing(earlier.id()).by(by);
    scene.try_start_from(earlier.now().flow().clone(), json!({}), options)
}

fn cancelled<'a>(task: &'a Task, at: &str) -> &'a Task {
    task.go_to(at).cancel(&user(), "Out of time").unwrap();
    task
}

fn the_new_run_inherits_the_accepted_steps_and_has_new_budgets(scene: &Scene) {
    let earlier = scene.autonomous(Flow::task_breakdown());
    earlier.go_to("execute s1").reply_as(&lead(), honest_reply(&earlier.now()));
    earlier.go_to("review s2").fault_and_repair(2, "c2").fault("c2", "artifact").ended("recovery");
    let task = go_on(scene, &earlier, user()).unwrap();
    assert_eq!(task.awaits("plan").steps(), ["s1 ACCEPTED_FOR_HANDOFF"]);
    assert_eq!((task.due(), task.left(Counter::Retries)), (vec!["c2".to_owned()], 2));

    assert_eq!(task.go_to("review final").changed_files(), ["s1.txt", "s2.txt"]);
    task.refuses_from(&lead(), pass(), SelfReview);
    mentions(task.complete().delivered(), &[earlier.id().as_str()]);
    earlier.ended("recovery");
}

fn the_inherited_work_is_settled_and_the_unfinished_work_is_not(scene: &Scene) {
    let earlier = scene.autonomous(Flow::robust_task());
    earlier.go_to("execute s1").comply_with(json!({ "artifacts": ["s1.txt"] })).go_to("execute s2");
    scene.write("half-done.txt", "left by the earlier run");
    let task = go_on(scene, cancelled(&earlier, "execute s2"), user()).unwrap();
    assert_eq!(task.verify().unwrap().stale.files, [""; 0]);
    assert_eq!(task.go_to("review s2").changed_files(), ["half-done.txt", "s2.txt"]);
    scene.write("s1.txt", "edited since");
    assert_eq!(task.verify().unwrap().stale.files, ["s1.txt"]);
}

fn starting_again_lets_nobody_review_their_own_unfinished_work(scene: &Scene) {
    let earlier = scene.autonomous(Flow::robust_task());
    earlier.go_to("execute s1").reply_as(&lead(), honest_reply(&earlier.now()));
    let task = go_on(scene, cancelled(&earlier, "review s1"), user()).unwrap();
    task.go_to("execute s1").claim_success().refuses_from(&lead(), pass(), SelfReview);
}

fn only_a_user_continues_and_only_a_run_that_ended_short(scene: &Scene) {
    let earlier = scene.autonomous(Flow::handoff());
    refused(go_on(scene, &earlier, user()), OutOfTurn);
    refused(go_on(scene, cancelled(&earlier, "review task"), author()), WrongRole);
    let task = go_on(scene, &earlier, user()).unwrap();
    refused(go_on(scene, task.complete(), user()), Ended);
}

fn every_flow_can_be_continued_from_late_in_its_course(scene: &Scene) {
    let ends = [
        (Flow::robust_task(), "deliver"),
        (Flow::quick_task(), "review final"),
        (Flow::handoff(), "accept"),
        (Flow::managed(), "review task"),
    ];
    for (flow, at) in ends {
        let task = go_on(scene, cancelled(&scene.autonomous(flow), at), user()).unwrap();
        let route = task.route_to("ended complete");
        assert!(route.iter().any(|position| position.starts_with("review")), "{route:?}");
    }
}

fn a_list_goes_on_at_its_first_unfinished_item(scene: &Scene) {
    let options =
        StartOptions::autonomous().plan(checklist("- [ ] T1 One\n- [ ] T2 Two\n- [x] T3 Three"));
    let earlier = scene.start(Flow::todo_list(), json!({}), options);
    let task = go_on(scene, cancelled(&earlier, "execute T2"), user()).unwrap();
    assert_eq!(
        task.route_to("ended complete"),
        ["execute T2", "review T2", "review T3", "deliver"]
    );
}

fn a_skipped_item_is_owed_again(scene: &Scene) {
    let earlier = scene.interactive(Flow::task_breakdown());
    earlier.go_to("execute s1").reply(setback("blocked", "No access")).decide("skip", "Later");
    let task = go_on(scene, earlier.go_to("ended limited"), user()).unwrap();
    assert_eq!(task.due(), ["c1"]);
    task.plan(&[step("s1", &["c1"])]).complete();
}

fn a_criterion_in_doubt_or_reworded_is_owed_again(scene: &Scene) {
    let earlier = scene.autonomous(Flow::robust_task());
    cancelled(earlier.go_to("review final").fault("c1", "artifact"), "repair final");
    assert_eq!(go_on(scene, &earlier, user()).unwrap().due(), ["c1"]);

    let reworded = json!({ "criteria": ["Accented letters stay readable", { "id": "c2", "text": "Slugs redirect" }] });
    let task = scene.try_start_from(
        Flow::robust_task(),
        reworded,
        StartOptions::new().continuing(earlier.id()),
    );
    assert_eq!(task.unwrap().due(), ["c1", "c2"]);
}

fn starting_again_launders_no_change_to_a_protected_file(scene: &Scene) {
    let earlier = scene.autonomous_with(Flow::handoff(), json!({ "protected": ["README.md"] }));
    scene.write("README.md", "tampered");
    let task = go_on(scene, cancelled(&earlier, "execute task"), user()).unwrap();
    mentions(task.comply().awaits("repair task").findings(), &["README.md"]);
}

on_every_store!(
    the_new_run_inherits_the_accepted_steps_and_has_new_budgets,
    the_inherited_work_is_settled_and_the_unfinished_work_is_not,
    starting_again_lets_nobody_review_their_own_unfinished_work,
    only_a_user_continues_and_only_a_run_that_ended_short,
    every_flow_can_be_continued_from_late_in_its_course,
    a_list_goes_on_at_its_first_unfinished_item,
    a_skipped_item_is_owed_again,
    a_criterion_in_doubt_or_reworded_is_owed_again,
    starting_again_launders_no_change_to_a_protected_file,
);
