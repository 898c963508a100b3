use crate::harness::*;

fn an_agent_may_propose_and_only_a_user_amends(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let easier = || draft(json!({ "criteria": ["Accented letters stay readable"] }));
    let ticket = task.go_to("execute s2").ticket();
    task.refuses_call(WrongRole, |run| run.amend(&author(), easier(), "It is hard"));
    task.refuses_call(InvalidInput, |run| run.amend(&user(), easier(), ""));
    task.refuses_call(Unchanged, |run| run.amend(&user(), draft(contract()), "No change"));

    task.propose(&author(), easier(), "Old slugs are gone anyway").unwrap();
    assert_eq!(task.now().proposal().unwrap().1, "Old slugs are gone anyway");
    assert_eq!((task.ticket(), task.due()), (ticket, vec!["c2".to_owned()]));

    task.amend(&user(), easier(), "Agreed").unwrap();
    assert!(task.amend(&user(), easier(), "Agreed").unwrap().replayed);
    assert!(task.awaits("review final").now().proposal().is_none());
    task.refuses_call(TicketConflict, |run| {
        run.submit_json(&author(), &ticket, &setback("blocked", "Late"))
    });
    assert_eq!(task.left(Counter::Replans), 5);
    mentions(task.complete().delivered(), &["Agreed", "Existing slugs stay the same"]);
    task.refuses_call(Ended, |run| run.amend(&user(), draft(contract()), "Too late"));
}

fn a_reworded_criterion_is_unverified_again(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let criteria =
        json!([{ "id": "c1", "text": "Greek stays readable" }, "Existing slugs stay the same"]);
    task.go_to("deliver").amended(json!({ "criteria": criteria }), "Greek matters");
    task.awaits("plan").is(Status::InProgress);
    mentions(task.instruction(), &["Greek matters"]);
    assert_eq!(task.due(), ["c1"]);
    task.refuses(json!({ "steps": [step("s3", &["c2"])] }), InvalidInput);
    assert_eq!(
        task.route_to("deliver"),
        ["plan", "review plan", "execute s3", "review s3", "review final"]
    );
}

fn an_id_is_never_given_to_another_criterion(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.amended(json!({ "criteria": ["Existing slugs stay the same", "Emoji go"] }), "New scope");
    assert_eq!(task.due(), ["c2", "c3"]);
    let reusing = draft(json!({ "criteria": [{ "id": "c1", "text": "Something else" }] }));
    task.refuses_call(InvalidInput, |run| run.amend(&user(), reusing, "Again"));
}

fn a_step_that_covers_only_removed_criteria_loses_its_checks_and_artifacts(scene: &Scene) {
    scene.check("first", sh("test -f s1.txt"));
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "checks": [] }));
    let first = with(step("s1", &["c1"]), json!({ "checks": ["first"], "artifacts": ["s1.txt"] }));
    task.plan(&[first, step("s2", &["c2"])]).go_to("execute s2");
    task.amended(json!({ "criteria": ["Existing slugs stay the same"] }), "Drop the accents");
    scene.remove("s1.txt");
    task.complete();
    assert_eq!(scene.times_run("first"), 1);
}

fn an_amendment_rescues_a_run_that_is_giving_up(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("execute s2").reply(setback("blocked", "No old data"));
    task.decide("finish_incomplete", "Stop").awaits("deliver");
    task.amended(json!({ "criteria": ["Accented letters stay readable"] }), "Then leave it out");
    task.complete();
}

on_every_store!(
    an_agent_may_propose_and_only_a_user_amends,
    a_reworded_criterion_is_unverified_again,
    an_id_is_never_given_to_another_criterion,
    a_step_that_covers_only_removed_criteria_loses_its_checks_and_artifacts,
    an_amendment_rescues_a_run_that_is_giving_up,
);
