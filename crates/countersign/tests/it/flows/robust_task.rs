use countersign::{ReportFormat, StageState};

use crate::harness::*;

fn an_autonomous_run_passes_every_review_and_waits_for_nobody(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    assert_eq!(
        task.route_to("ended complete"),
        [
            "plan",
            "review plan",
            "execute s1",
            "review s1",
            "execute s2",
            "review s2",
            "review final",
            "deliver"
        ]
    );
    task.is(Status::Verified);
    assert!(task.unresolved().is_empty());
    assert_eq!(task.result()["delivery_status"], "complete");
    assert_eq!(task.result()["summary"], "Slugs are readable.");
    assert!(task.verify().unwrap().ok);
}

fn an_interactive_run_starts_work_only_once_the_user_approves(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("approve plan").offers(Role::User, &["approve", "reject"]);
    assert_eq!(task.now().state, RunPhase::Waiting);
    task.refuses_from(&lead(), json!({ "decision": "approve" }), WrongRole);
    task.reply(json!({ "decision": "approve" })).awaits("execute s1").complete();
}

fn a_rejected_plan_is_rewritten_reviewed_and_approved_afresh(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    let steps = [step("s1", &["c1"]), step("s2", &["c2"])];
    task.plan(&steps).go_to("approve plan").refuses(json!({ "decision": "reject" }), InvalidInput);
    task.decide("reject", "Do it in one step").awaits("plan");
    mentions(task.instruction(), &["Do it in one step"]);
    task.refuses(json!({ "steps": steps }), Unchanged);
    assert_eq!(task.route_to("execute s1"), ["plan", "review plan", "approve plan"]);
    mentions(task.page("plans/001/decision.md"), &["Do it in one step"]);
    assert_eq!(task.left(Counter::Replans), 5);
}

fn an_approval_with_a_condition_is_a_rejection(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("approve plan");
    task.reply(json!({ "decision": "approve", "condition": "Leave the API alone" })).awaits("plan");
    mentions(task.instruction(), &["Leave the API alone"]);
}

fn a_plan_repair_is_a_new_version_for_the_same_gate(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let steps = [step("s1", &["c1"]), step("s2", &["c2"])];
    task.plan(&steps).fault("s2", "artifact").awaits("repair plan");
    let first = task.page("plans/001/plan.md");
    task.refuses(
        json!({ "outcome": "changed", "reproduced": "Read it", "steps": steps }),
        Unchanged,
    );
    task.comply().awaits("review plan");
    assert_eq!(task.now().progress().plan, 2);
    assert_eq!(task.page("plans/001/plan.md"), first);
    task.complete();
}

fn a_plan_is_repaired_only_when_it_owns_every_finding(scene: &Scene) {
    for cause in ["validation", "evidence", "projection", "criterion", "upstream"] {
        let task = scene.autonomous(Flow::robust_task());
        task.comply().reply(verdict("repair", &[("s1", "artifact"), ("c1", cause)])).awaits("plan");
        assert_eq!(task.left(Counter::Replans), 5, "the plan gate spends no replan");
    }
    let task = scene.autonomous(Flow::robust_task());
    task.comply().reply(verdict("replan", &[("s1", "artifact")])).awaits("plan");
}

fn an_old_reassessment_never_explains_a_later_replan(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.comply().fault("s1", "artifact");
    task.reply(setback("reassess", "The order cannot work")).awaits("plan");
    mentions(task.instruction(), &["The order cannot work"]);
    mentions(task.page("plans/001/repair.md"), &["The order cannot work"]);

    task.comply().fault("c2", "criterion").awaits("plan");
    mentions(task.instruction(), &["A flaw of criterion in c2"]);
    omits(task.instruction(), "The order cannot work");
}

fn a_planner_may_dispute_a_finding(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.comply().fault("s1", "artifact");
    task.reply(setback("disputed", "The step already says so")).awaits("review plan");
    mentions(task.instruction(), &["The step already says so"]);
    task.complete();
}

fn a_plan_that_cannot_be_written_or_judged_stops_for_a_decision(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.reply(setback("blocked", "The schema is missing"))
        .awaits("decide plan")
        .is(Status::Blocked);
    task.decide("retry", "The schema has arrived").awaits("plan").is(Status::InProgress);
    task.comply().reply(verdict("blocked", &[])).awaits("decide plan");
    task.decide("retry", "The reviewer has access now").awaits("review plan");
    task.fault("s1", "artifact")
        .reply(setback("blocked", "The wiki is down"))
        .awaits("decide plan");
    task.decide("retry", "The wiki is back").awaits("repair plan").complete();
}

fn the_causes_of_a_finding_choose_its_route(scene: &Scene) {
    let routes: [(&str, &[&str], _, _); 8] = [
        ("repair", &["artifact"], "repair s1", Status::Rejected),
        ("repair", &["validation"], "repair s1", Status::Rejected),
        ("repair", &["evidence", "artifact"], "repair s1", Status::Rejected),
        ("repair", &["evidence", "projection"], "repair s1", Status::PartiallyVerified),
        ("repair", &["artifact", "criterion"], "plan", Status::Rejected),
        ("repair", &["upstream"], "plan", Status::Rejected),
        ("replan", &["evidence"], "plan", Status::Rejected),
        ("blocked", &[], "decide s1", Status::Blocked),
    ];
    for (judgement, causes, next, status) in routes {
        let findings: Vec<_> = causes.iter().map(|cause| ("c1", *cause)).collect();
        let task = scene.autonomous(Flow::robust_task());
        task.go_to("review s1").reply(verdict(judgement, &findings)).awaits(next);
        assert_eq!(task.steps()[0], format!("s1 {status}"));
    }
}

fn a_result_repair_spends_a_retry_only_once_it_has_changed_something(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault("c1", "artifact").awaits("repair s1");
    task.refuses(claim_of_success(&task.now()), Unchanged);
    assert_eq!(task.left(Counter::Retries), 3);
    task.comply().awaits("review s1");
    assert_eq!(task.left(Counter::Retries), 2);
    task.comply().awaits("execute s2");
    assert_eq!(task.left(Counter::Retries), 3, "each step has its own");
}

fn an_evidence_repair_is_a_new_attempt_that_spends_no_retry(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault("c1", "evidence").claim_success().awaits("review s1");
    assert_eq!((task.left(Counter::Retries), task.left(Counter::EvidenceRepairs)), (3, 4));
    mentions(task.page("steps/s1/plans/001/attempts/002/evidence.md"), &["Did it."]);
}

fn a_replan_keeps_the_accepted_steps_untouched(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s2").fault("c2", "artifact");
    let accepted = task.page("steps/s1/plans/001/attempts/001/evidence.md");
    task.reply(setback("reassess", "The index must come first")).awaits("plan");
    mentions(task.instruction(), &["The index must come first"]);
    assert_eq!(task.due(), ["c2"]);

    let error = task.refuses(json!({ "steps": [step("S1", &[])] }), InvalidInput);
    assert_eq!(places(&error), ["steps", "steps[0].id"]);
    task.refuses(json!({ "steps": [] }), InvalidInput);
    task.plan(&[step("index", &[]), step("s2", &["c2"])]).awaits("review plan");
    assert_eq!(task.steps(), ["s1 ACCEPTED_FOR_HANDOFF", "index IN_PROGRESS", "s2 IN_PROGRESS"]);
    task.comply().awaits("execute index").complete();
    assert_eq!(task.page("steps/s1/plans/001/attempts/001/evidence.md"), accepted);
    task.page("steps/s2/plans/002/attempts/001/verdict.md");
}

fn an_executor_that_finds_the_plan_wrong_asks_for_another(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s1").reply(setback("reassess", "There is no such module")).awaits("plan");
    mentions(task.instruction(), &["There is no such module"]);
    assert_eq!(task.left(Counter::Replans), 4);
}

fn a_blocked_step_is_retried_replanned_or_given_up(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let block = || task.reply(setback("blocked", "The database is down")).awaits("decide s2");
    task.go_to("execute s2");
    block().offers(Role::Coordinator, &["retry", "replan", "finish_incomplete"]);
    assert_eq!(task.now().state, RunPhase::Blocked);
    task.refuses(json!({ "decision": "retry" }), InvalidInput);
    task.decide("retry", "It was restarted").awaits("execute s2");
    mentions(task.instruction(), &["It was restarted"]);

    block().decide("replan", "Use a file instead").awaits("plan");
    mentions(task.instruction(), &["Use a file instead"]);
    task.go_to("execute s2");
    block().decide("finish_incomplete", "Nothing else to try").awaits("deliver");
    task.reply(json!({ "summary": "All done!" })).ended("incomplete").is(Status::Blocked);

    assert_eq!(task.unresolved(), ["criterion c2", "step s2", "review final"]);
    assert_eq!(task.result()["delivery_status"], "incomplete");
    mentions(task.reason(), &["Nothing else to try", "The database is down"]);
    mentions(&task.result()["summary"], &["The run ended incomplete"]);
    mentions(task.page("steps/s2/decisions/003.md"), &["Nothing else to try"]);
}

fn a_question_waits_for_the_user_or_else_blocks(scene: &Scene) {
    let question = setback("question", "Which locale?");
    let task = scene.interactive(Flow::robust_task());
    task.go_to("execute s1").reply(question.clone()).awaits("wait for question");
    task.refuses_from(&lead(), json!({ "decision": "answer", "reason": "Any" }), WrongRole);
    task.decide("answer", "French").awaits("execute s1");
    mentions(task.instruction(), &["Which locale?", "French"]);

    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s1").reply(question).awaits("decide s1").is(Status::Blocked);
}

fn a_jump_keeps_the_accepted_steps_and_bypasses_no_gate(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.refuses_call(OutOfTurn, |run| run.jump(&author(), "Too early"));
    let retired = task.go_to("execute s2").ticket();
    let reviewer = critic().with_roles([Role::Reviewer]);
    task.refuses_call(WrongRole, |run| run.jump(&reviewer, "I would plan it otherwise"));
    task.refuses_call(InvalidInput, |run| run.jump(&author(), " "));

    task.jump(&author(), "The API has moved").unwrap();
    assert!(task.jump(&author(), "The API has moved").unwrap().replayed);
    assert_eq!(task.left(Counter::Replans), 4);
    mentions(task.instruction(), &["The API has moved"]);
    task.refuses_call(TicketConflict, |run| {
        run.submit_json(&author(), &retired, &setback("blocked", "Late"))
    });
    assert_eq!(task.route_to("execute s2"), ["plan", "review plan", "approve plan"]);
}

fn an_agent_cannot_jump_past_a_decision_that_is_the_users(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("execute s1").reply(setback("blocked", "No access")).awaits("decide s1");
    task.refuses_call(WrongRole, |run| run.jump(&author(), "I will find a way round"));
}

fn the_final_review_has_the_result_or_its_evidence_repaired(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review final");
    assert_eq!(task.due(), ["c1", "c2"]);
    assert_eq!(task.changed_files(), ["s1.txt", "s2.txt"]);
    task.fault("c1", "artifact").awaits("repair final").is(Status::Rejected);
    assert_eq!(task.due(), ["c1"]);
    task.refuses(claim_of_success(&task.now()), Unchanged);
    task.comply().awaits("review final");
    task.fault("c2", "projection").awaits("repair final").is(Status::PartiallyVerified);
    task.claim_success().awaits("review final").complete();
    task.page("final/reviews/003/verdict.md");
}

fn a_final_replan_must_cover_the_criterion_that_caused_it(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review final").fault("c1", "upstream").awaits("plan");
    mentions(task.instruction(), &["A flaw of upstream in c1"]);
    task.refuses(json!({ "steps": [step("s3", &["c2"])] }), InvalidInput);
    task.go_to("review final").fault("c2", "artifact");
    task.reply(setback("reassess", "It needs a migration")).awaits("plan");
    mentions(task.instruction(), &["It needs a migration"]);
    omits(task.instruction(), "A flaw of upstream in c1");
    assert_eq!(task.due(), ["c2"]);
    task.complete();
    assert_eq!(task.now().progress().accepted, 4);
}

fn a_blocked_final_gate_is_entered_again_after_a_decision(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review final").reply(verdict("blocked", &[])).awaits("decide final");
    task.is(Status::Blocked).decide("retry", "Staging is up").awaits("review final");
    task.fault("c1", "artifact").reply(setback("blocked", "No licence")).awaits("decide final");
    task.decide("replan", "Do without the library").awaits("plan").complete();
}

fn progress_shows_six_stages_and_never_mixes_two_plans(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let stages = || task.progress().unwrap().stages;
    let titles: Vec<_> = stages().into_iter().map(|stage| stage.title).collect();
    assert_eq!(titles, ["Intake", "Plan", "Execute", "Step Review", "Final Review", "Deliver"]);
    let picture = task.report(ReportFormat::Svg).unwrap();
    titles.iter().for_each(|title| mentions(&picture, &[title]));

    task.go_to("execute s2").comply_with(json!({ "summary": "The abandoned attempt" }));
    let current = &stages()[3];
    assert_eq!(current.state, StageState::Current);
    assert!(current.responsibility.is_some() && current.next.is_some(), "{current:?}");
    task.reply(with(
        verdict("replan", &[("c2", "upstream")]),
        json!({ "summary": "The abandoned verdict" }),
    ));
    task.comply().awaits("review plan");
    omits(format!("{:?}", stages()), "abandoned");
    assert_eq!(stages()[1].state, StageState::Current);
    assert!(
        task.complete()
            .progress()
            .unwrap()
            .stages
            .iter()
            .all(|stage| stage.state == StageState::Done)
    );
}

fn a_new_process_can_make_each_move(scene: &Scene) {
    scene.check("tests", sh("test -f s2.txt"));
    let mut task = scene.interactive(Flow::robust_task());
    while task.now().directive.is_some() {
        task = scene.reopen(&task);
        mentions(task.instruction(), &["Readable slugs"]);
        task.comply();
    }
    task.ended("complete");
}

on_every_store!(
    an_autonomous_run_passes_every_review_and_waits_for_nobody,
    an_interactive_run_starts_work_only_once_the_user_approves,
    a_rejected_plan_is_rewritten_reviewed_and_approved_afresh,
    an_approval_with_a_condition_is_a_rejection,
    a_plan_repair_is_a_new_version_for_the_same_gate,
    a_plan_is_repaired_only_when_it_owns_every_finding,
    an_old_reassessment_never_explains_a_later_replan,
    a_planner_may_dispute_a_finding,
    a_plan_that_cannot_be_written_or_judged_stops_for_a_decision,
    the_causes_of_a_finding_choose_its_route,
    a_result_repair_spends_a_retry_only_once_it_has_changed_something,
    an_evidence_repair_is_a_new_attempt_that_spends_no_retry,
    a_replan_keeps_the_accepted_steps_untouched,
    an_executor_that_finds_the_plan_wrong_asks_for_another,
    a_blocked_step_is_retried_replanned_or_given_up,
    a_question_waits_for_the_user_or_else_blocks,
    a_jump_keeps_the_accepted_steps_and_bypasses_no_gate,
    an_agent_cannot_jump_past_a_decision_that_is_the_users,
    the_final_review_has_the_result_or_its_evidence_repaired,
    a_final_replan_must_cover_the_criterion_that_caused_it,
    a_blocked_final_gate_is_entered_again_after_a_decision,
    progress_shows_six_stages_and_never_mixes_two_plans,
    a_new_process_can_make_each_move,
);
