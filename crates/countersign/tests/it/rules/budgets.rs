//! Each budget at its default, and at its exact boundary.

use crate::harness::*;

const ALL_OPTIONS: &[&str] = &["retry", "replan", "finish_incomplete"];

fn the_fifth_plan_verdict_leads_to_a_decision_and_never_to_work(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.comply().fault_and_repair(3, "s1").fault("c1", "criterion").awaits("plan").comply();
    task.fault("s1", "artifact")
        .awaits("decide plan")
        .offers(Role::Coordinator, &["retry", "finish_incomplete"]);
    task.decide("retry", "A new source turned up").awaits("repair plan").comply();
    task.fault("s1", "artifact").awaits("decide plan");
    task.decide("finish_incomplete", "No plan will do").comply().ended("incomplete");
    assert_eq!(task.now().progress().accepted, 0);
    assert!(task.unresolved().contains(&"review plan".to_owned()));
}

fn the_fifth_final_verdict_leads_to_a_decision_whoever_gave_it(scene: &Scene) {
    scene.check("tests", sh("test -s README.md"));
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review final").fault_and_repair(1, "c1");
    scene.write("README.md", "");
    // The void pass is the second verdict, and the check that then fails is the third.
    task.comply().awaits("repair final");
    scene.write("README.md", "Mended");
    task.claim_success().fault("c1", "evidence").claim_success();
    task.fault("c1", "artifact").awaits("decide final").offers(Role::Coordinator, ALL_OPTIONS);
    task.decide("retry", "Found the cause").comply().fault("c1", "artifact").awaits("decide final");
    task.decide("finish_incomplete", "Accept the gap").comply().ended("incomplete");
    assert_eq!(task.unresolved(), ["criterion c1", "finding c1", "check tests", "review final"]);
}

fn three_retries_are_four_attempts_and_a_retry_buys_exactly_one_more(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault_and_repair(3, "c1");
    task.fault("c1", "artifact").awaits("decide s1").offers(Role::Coordinator, ALL_OPTIONS);
    task.decide("retry", "A new hypothesis").awaits("repair s1").comply();
    task.fault("c1", "artifact").awaits("decide s1");
    task.decide("retry", "Another").complete();
    assert_eq!(task.progress().unwrap().steps[0].attempts, 6);
}

fn with_no_retries_the_first_finding_leads_to_a_decision(scene: &Scene) {
    scene.configure("budgets", json!({ "max_retries": 0 }));
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault("c1", "artifact").awaits("decide s1");
    task.comply().awaits("repair s1").comply().fault("c1", "artifact").awaits("decide s1");
}

fn evidence_repairs_disputes_and_void_verdicts_share_five(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1");
    for _ in 0..3 {
        task.fault("c1", "evidence").claim_success();
    }
    task.fault("c1", "artifact").reply(setback("disputed", "It works here"));
    scene.write("s1.txt", "touched during the review");
    task.comply().awaits("review s1");
    assert_eq!((task.left(Counter::EvidenceRepairs), task.left(Counter::Retries)), (0, 3));

    task.fault("c1", "artifact").refuses(setback("disputed", "It still works"), InvalidInput);
    task.comply().fault("c1", "evidence").awaits("decide s1");
    task.comply().claim_success().fault("c1", "evidence").awaits("decide s1");
}

fn an_evidence_repair_that_changes_the_result_is_a_retry(scene: &Scene) {
    scene.configure("budgets", json!({ "max_retries": 1 }));
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault("c1", "evidence").comply().awaits("review s1");
    assert_eq!((task.left(Counter::EvidenceRepairs), task.left(Counter::Retries)), (5, 0));
    task.fault("c1", "evidence").comply().awaits("decide s1").comply().awaits("review s1");
}

fn five_replans_of_any_cause_and_then_only_the_user_can_order_one(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s1").jump(&author(), "One").unwrap();
    task.go_to("execute s1").reply(setback("reassess", "Two"));
    task.go_to("review s1").fault("c1", "upstream");
    task.go_to("execute s1").reply(setback("blocked", "Stuck")).decide("replan", "Four");
    task.go_to("review final").fault("c2", "criterion").awaits("plan").go_to("execute s3");

    task.refuses_call(LimitExceeded, |run| run.jump(&author(), "Six"));
    task.reply(setback("reassess", "Six"))
        .offers(Role::Coordinator, &["retry", "finish_incomplete"]);
    task.refuses(json!({ "decision": "replan", "reason": "Six" }), LimitExceeded);
    task.jump(&user(), "I want another plan").unwrap();
    assert_eq!(task.awaits("plan").left(Counter::Replans), 0, "nothing refills it");
    task.complete();
}

fn a_replan_refills_the_step_and_gate_budgets(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let full = task.now().budgets_left();
    task.comply().fault_and_repair(2, "s1").go_to("review s1").fault_and_repair(2, "c1");
    task.fault("c1", "evidence").claim_success().jump(&author(), "Start over").unwrap();
    let mut expected = full;
    expected.insert(Counter::Replans, 4);
    assert_eq!(task.now().budgets_left(), expected);
}

fn after_three_extensions_an_autonomous_run_gives_up_by_itself(scene: &Scene) {
    scene.configure("budgets", json!({ "max_replans": 0 }));
    let task = scene.autonomous(Flow::robust_task());
    let block = || task.reply(setback("blocked", "The service is down"));
    task.go_to("execute s1");
    for _ in 0..3 {
        block().offers(Role::Coordinator, &["retry", "finish_incomplete"]).comply();
    }
    block().ended("incomplete");
    assert_eq!(
        task.reason(),
        "`max_extensions` (3) is spent; the work stopped as `blocked`: The service is down"
    );
}

fn a_users_retries_are_not_counted(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("execute s1");
    for _ in 0..4 {
        task.reply(setback("blocked", "The service is down"))
            .offers(Role::User, ALL_OPTIONS)
            .comply();
    }
    assert_eq!(task.left(Counter::Extensions), 3);
}

fn work_that_never_passes_ends_short(scene: &Scene) {
    scene.without_work_folder();
    scene.configure("budgets", json!({ "max_replans": 1 }));
    for flow in [Flow::robust_task(), Flow::task_breakdown(), Flow::handoff(), Flow::managed()] {
        let task = scene.autonomous(flow.clone());
        let mut calls = 0;
        while task.now().directive.is_some() {
            match &*position(&task.now()) {
                "review s1" | "review task" => task.fault("c1", "artifact"),
                _ => task.comply(),
            };
            calls += 1;
            assert!(calls < 60, "{} goes on and on", flow.name());
        }
        assert!(!task.now().is_complete());
        assert!(task.unresolved().contains(&"criterion c1".to_owned()));
    }
}

on_every_store!(
    the_fifth_plan_verdict_leads_to_a_decision_and_never_to_work,
    the_fifth_final_verdict_leads_to_a_decision_whoever_gave_it,
    three_retries_are_four_attempts_and_a_retry_buys_exactly_one_more,
    with_no_retries_the_first_finding_leads_to_a_decision,
    evidence_repairs_disputes_and_void_verdicts_share_five,
    an_evidence_repair_that_changes_the_result_is_a_retry,
    five_replans_of_any_cause_and_then_only_the_user_can_order_one,
    a_replan_refills_the_step_and_gate_budgets,
    after_three_extensions_an_autonomous_run_gives_up_by_itself,
    a_users_retries_are_not_counted,
    work_that_never_passes_ends_short,
);
