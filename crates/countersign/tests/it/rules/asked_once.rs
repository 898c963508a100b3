//! Nothing is asked twice for nothing, and what was said once reaches those who come next.

use crate::harness::*;

fn only_the_first() -> Value {
    json!({ "criteria": ["Accented letters stay readable"] })
}

fn a_constraint() -> Value {
    json!({ "constraints": ["No new dependency"] })
}

fn a_plans_only_step_is_reviewed_once_as_the_whole_result(scene: &Scene) {
    scene.check("tests", sh("test -f s1.txt"));
    let task = scene.autonomous(Flow::robust_task());
    task.plan(&[step("s1", &[])]).comply();
    task.claim_success().awaits("repair s1").comply().awaits("review s1");
    mentions(task.instruction(), &["Judge the whole result"]);
    assert_eq!(task.view().unwrap().directive.unwrap().subject, Some(countersign::Subject::Final));
    assert_eq!(task.route_to("ended complete"), ["review s1", "deliver"]);
}

fn the_same_engine_finding_three_times_ends_an_autonomous_run(scene: &Scene) {
    scene.check("tests", sh("echo took $$ ms; false"));
    for flow in [Flow::fix(), Flow::handoff()] {
        let task = scene.autonomous(flow);
        task.comply().comply();
        mentions(task.instruction(), &["A third time"]);
        task.comply().ended("incomplete");
        mentions(task.reason(), &["three times running", "`tests` failed"]);
    }
}

fn a_new_plan_and_new_words_buy_no_more_attempts(scene: &Scene) {
    let task = scene.autonomous(Flow::quick_task());
    let unmet = |why| json!({ "criteria": [with(row("c1", "unmet"), json!({ "evidence": why }))] });
    task.comply().comply_with(unmet("Too hard")).comply_with(unmet("Still too hard"));
    task.reply(setback("reassess", "Another way"))
        .plan(&[step("t1", &["c1"]), step("t2", &["c2"])]);
    task.comply_with(unmet("Hard in a new way")).ended("incomplete");
}

fn only_a_user_has_a_stalled_run_try_again(scene: &Scene) {
    scene.check("tests", sh("test -f mended"));
    let task = scene.interactive(Flow::fix());
    task.comply().comply().comply().offers(Role::User, &["retry", "finish_incomplete"]);
    mentions(task.instruction(), &["three times running"]);
    task.decide("retry", "The file is called `mended`");
    scene.write("mended", "");
    task.complete();
}

fn a_check_that_says_something_new_each_time_is_no_stall(scene: &Scene) {
    scene.check("lint", sh("cat left.txt; ! test -s left.txt"));
    let task = scene.autonomous(Flow::fix());
    for left in ["a\nb\nc\n", "a\nb\n", "a\n", ""] {
        scene.write("left.txt", left);
        task.claim_success();
    }
    task.awaits("review task");
}

fn an_amendment_that_the_plan_meets_asks_nobody_again(scene: &Scene) {
    let flows = [Flow::robust_task(), Flow::task_breakdown(), Flow::quick_task()];
    for flow in flows {
        for at in ["approve plan", "execute s2", "review final"] {
            // The summary that this flow's final review judges spoke of the old contract.
            let at =
                if at == "review final" && flow == Flow::task_breakdown() { "deliver" } else { at };
            let task = scene.interactive(flow.clone());
            let ticket = task.go_to(at).ticket();
            task.amended(a_constraint(), "Keep it light").awaits(at);
            assert_ne!(task.ticket(), ticket);
            mentions(task.instruction(), &["No new dependency"]);
            assert_eq!(task.complete().now().progress().plan, 1);
        }
    }
}

fn work_that_was_handed_in_meets_its_gate_again_with_no_executor(scene: &Scene) {
    for (flow, at) in [(Flow::robust_task(), "review s2"), (Flow::fix(), "review task")] {
        let task = scene.autonomous(flow);
        task.go_to(at).amended(a_constraint(), "Keep it light").awaits(at);
        mentions(task.instruction(), &["Keep it light"]);
        task.complete();
    }
}

fn evidence_for_the_old_wording_does_not_carry_over(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let criteria =
        json!(["Accented letters stay readable", { "id": "c2", "text": "Old links work" }]);
    task.go_to("review s2").amended(json!({ "criteria": criteria }), "Links are what matters");
    assert_eq!(task.route_to("deliver"), ["execute s2", "review s2", "review final"]);
}

fn a_step_for_a_removed_criterion_is_dropped_and_none_need_be_invented(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.go_to("execute s2").reply(setback("blocked", "No old data"));
    task.amended(only_the_first(), "Then leave it out");
    assert_eq!(task.route_to("ended complete"), ["review final", "deliver"]);
    assert_eq!(task.steps(), ["s1 ACCEPTED_FOR_HANDOFF"]);
}

fn whoever_worked_on_a_dropped_step_cannot_review_the_next(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.plan(&[step("s1", &["c2"]), step("s2", &["c1"]), step("s3", &["c1"])]).go_to("execute s1");
    task.reply_as(&critic(), honest_reply(&task.now())).amended(only_the_first(), "Leave it out");
    task.awaits("execute s2").comply().refuses_from(&critic(), pass(), SelfReview);
}

fn an_amendment_that_the_plan_does_not_meet_needs_a_new_one(scene: &Scene) {
    let mut more = contract();
    more["criteria"].as_array_mut().unwrap().push(json!("Emoji go"));
    for changes in [
        more,
        json!({ "goal": "Short slugs" }),
        json!({ "authority": [] }),
        json!({ "protected": ["s2.txt"] }),
    ] {
        let task = scene.autonomous_with(Flow::robust_task(), json!({ "authority": ["commit"] }));
        let second =
            with(step("s2", &["c2"]), json!({ "needs": ["commit"], "artifacts": ["s2.txt"] }));
        task.plan(&[step("s1", &["c1"]), second]).go_to("execute s2");
        task.amended(changes, "Things have changed").awaits("plan");
    }
}

fn a_plan_that_was_faulted_is_still_replaced(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s2").reply(setback("reassess", "The step is wrong"));
    task.amended(a_constraint(), "Keep it light").awaits("plan");
}

fn the_log_says_what_an_amendment_removed(scene: &Scene) {
    let task = scene.autonomous_with(Flow::robust_task(), a_constraint());
    task.amended(with(only_the_first(), json!({ "constraints": ["Be quick"] })), "Simpler");
    let removed = [
        "removed `c2`, which was \"Existing slugs",
        "removed \"No new dependency\" from `constraints`",
    ];
    mentions(&task.logged("amendment")[0], &removed);
}

fn pinning_again_applies_a_new_check_the_protection_the_authority_and_the_mode(scene: &Scene) {
    scene.configure("protected", json!(["old.lock"]));
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "protected": ["own.lock"] }));
    task.go_to("review final");
    scene.check("lint", sh("test -f tidy"));
    scene.configure("protected", json!(["README.md"]));
    scene.configure("authority", json!(["commit"]));
    scene.configure("mode", json!("interactive"));
    task.repin(&user(), &scene.config(), "Stricter terms").unwrap();
    mentions(task.awaits("repair final").findings(), &["`lint` failed"]);
    let contract = json!(task.now().contract());
    assert_eq!(contract["protected"], json!(["own.lock", "README.md"]));
    assert_eq!(contract["authority"], json!(["commit"]));
    assert_eq!(task.now().mode(), Some(Mode::Interactive));
    scene.write("tidy", "");
    task.complete();
}

fn notes_and_a_users_reasons_reach_those_who_come_next_and_the_delivery(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.comply().comply_with(json!({ "notes": ["Mind the sharp s"] }));
    task.decide("approve", "Keep the table small").reply(setback("question", "Which locale?"));
    task.decide("answer", "German")
        .comply()
        .comply_with(json!({ "notes": ["The table is unsorted"] }));
    let said = [
        "Mind the sharp s",
        "Keep the table small",
        "Which locale?",
        "German",
        "The table is unsorted",
    ];
    for at in ["execute s2", "review s2", "review final", "deliver"] {
        mentions(task.go_to(at).instruction(), &said);
    }
    mentions(task.complete().delivered(), &said);
}

fn a_summary_that_no_reviewer_saw_is_never_shown_as_verified(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("deliver").reply(json!({ "summary": "Deployed to production." }));
    assert_eq!(task.ended("complete").result()["summary_is_unreviewed"], true);
    mentions(task.delivered(), &["No reviewer has judged this"]);
    for flow in [Flow::task_breakdown(), Flow::fix()] {
        assert!(!scene.autonomous(flow).complete().now().result.unwrap().summary_is_unreviewed);
    }
}

fn a_void_pass_needs_no_second_summary(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("deliver");
    scene.write("s1.txt", "edited after the review");
    assert_eq!(task.comply().route_to("ended complete"), ["review final"]);
    assert_eq!(task.result()["summary"], "Slugs are readable.");
}

fn the_user_is_notified_once_whenever_the_run_starts_to_wait_for_them(scene: &Scene) {
    let task = scene.interactive(Flow::quick_task());
    task.go_to("approve plan").propose(&author(), draft(a_constraint()), "Lighter").unwrap();
    assert_eq!(scene.notices(), ["waiting"]);
    task.comply().reply(setback("question", "Which locale?")).decide("answer", "German");
    task.reply(setback("blocked", "No data")).awaits("decide s1");
    assert_eq!(scene.notices(), ["waiting"; 3]);
    scene.interactive(Flow::robust_task()).go_to("approve plan");
    scene.interactive(Flow::task_breakdown()).go_to("approve plan");
    assert_eq!(scene.notices()[3..], ["plan_ready"]);
}

on_every_store!(
    a_plans_only_step_is_reviewed_once_as_the_whole_result,
    the_same_engine_finding_three_times_ends_an_autonomous_run,
    a_new_plan_and_new_words_buy_no_more_attempts,
    only_a_user_has_a_stalled_run_try_again,
    a_check_that_says_something_new_each_time_is_no_stall,
    an_amendment_that_the_plan_meets_asks_nobody_again,
    work_that_was_handed_in_meets_its_gate_again_with_no_executor,
    evidence_for_the_old_wording_does_not_carry_over,
    a_step_for_a_removed_criterion_is_dropped_and_none_need_be_invented,
    whoever_worked_on_a_dropped_step_cannot_review_the_next,
    an_amendment_that_the_plan_does_not_meet_needs_a_new_one,
    a_plan_that_was_faulted_is_still_replaced,
    the_log_says_what_an_amendment_removed,
    pinning_again_applies_a_new_check_the_protection_the_authority_and_the_mode,
    notes_and_a_users_reasons_reach_those_who_come_next_and_the_delivery,
    a_summary_that_no_reviewer_saw_is_never_shown_as_verified,
    a_void_pass_needs_no_second_summary,
    the_user_is_notified_once_whenever_the_run_starts_to_wait_for_them,
);
