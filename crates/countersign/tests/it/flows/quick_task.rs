use crate::harness::*;

fn there_is_one_review_at_the_end(scene: &Scene) {
    assert_eq!(
        scene.autonomous(Flow::quick_task()).route_to("ended complete"),
        ["plan", "execute s1", "execute s2", "review final", "deliver"]
    );
    assert_eq!(
        scene.interactive(Flow::quick_task()).route_to("execute s1"),
        ["plan", "approve plan"]
    );
}

fn a_steps_checks_verify_it_and_the_final_review_verifies_the_criteria(scene: &Scene) {
    scene.check("first", sh("test -f s1.txt"));
    let task = scene.autonomous(Flow::quick_task());
    task.plan(&[with(step("s1", &["c1"]), json!({ "checks": ["first"] })), step("s2", &["c2"])]);
    task.claim_success().awaits("repair s1").comply().awaits("execute s2");
    task.comply().is(Status::ReadyForVerification).cancel(&user(), "No time").unwrap();
    assert_eq!(task.unresolved(), ["criterion c1", "criterion c2", "review final"]);
}

fn a_supplied_plan_that_the_user_rejects_goes_to_a_planner(scene: &Scene) {
    let options =
        StartOptions::interactive().plan(checklist("- [ ] Fold accents\n- [ ] Keep old slugs"));
    let task = scene.start(Flow::quick_task(), json!({}), options);
    task.awaits("approve plan").decide("reject", "Add a migration").awaits("plan");
    mentions(task.instruction(), &["Add a migration"]);
    task.comply().awaits("approve plan").complete();
}

on_every_store!(
    there_is_one_review_at_the_end,
    a_steps_checks_verify_it_and_the_final_review_verifies_the_criteria,
    a_supplied_plan_that_the_user_rejects_goes_to_a_planner,
);
