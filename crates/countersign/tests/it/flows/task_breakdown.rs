use crate::harness::*;

/// Three items, of which the third builds on the second.
fn three_items(task: &Task) -> &Task {
    let third = with(step("s3", &["c2"]), json!({ "depends_on": ["s2"] }));
    task.plan(&[step("s1", &["c1"]), step("s2", &[]), third])
}

fn exhaust(task: &Task) -> &Task {
    task.fault_and_repair(2, "s2").fault("s2", "artifact")
}

fn the_user_decides_on_the_plan_and_on_the_result(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    assert_eq!(
        task.route_to("ended complete"),
        [
            "plan",
            "review plan",
            "approve plan",
            "execute s1",
            "review s1",
            "execute s2",
            "review s2",
            "deliver",
            "review final",
            "approve final"
        ]
    );
    assert_eq!(
        task.result()["counts"],
        json!({ "total": 2, "accepted": 2, "skipped": 0, "unfinished": 0 })
    );
    assert_eq!(task.result()["operating_mode"], "interactive");
    assert_eq!(
        task.page_paths(),
        ["evidence.md", "final-report.md", "plan.md", "reviews.md", "task.md"]
    );
}

fn autonomy_skips_only_the_waits_and_nothing_is_notified(scene: &Scene) {
    assert_eq!(
        scene.autonomous(Flow::task_breakdown()).route_to("ended complete"),
        [
            "plan",
            "review plan",
            "execute s1",
            "review s1",
            "execute s2",
            "review s2",
            "deliver",
            "review final"
        ]
    );
    exhaust(scene.autonomous(Flow::task_breakdown()).go_to("review s2"));
    assert!(scene.notices().is_empty());
}

fn a_plan_has_at_most_32_items_which_depend_only_on_earlier_ones(scene: &Scene) {
    let items =
        |count| (0..count).map(|n| step(&format!("i{n}"), &["c1", "c2"])).collect::<Vec<_>>();
    let task = scene.autonomous(Flow::task_breakdown());
    task.refuses(json!({ "steps": items(33) }), LimitExceeded);
    let mut backwards = items(2);
    backwards[0]["depends_on"] = json!(["i1"]);
    task.refuses(json!({ "steps": backwards }), InvalidInput);
    task.plan(&items(32)).go_to("execute i1").jump(&author(), "More is needed").unwrap();
    task.refuses(json!({ "steps": items(33)[1..] }), LimitExceeded);
}

fn a_blocked_plan_repair_ends_in_recovery_in_either_mode(scene: &Scene) {
    for task in
        [scene.autonomous(Flow::task_breakdown()), scene.interactive(Flow::task_breakdown())]
    {
        task.comply().fault_and_repair(1, "s1").fault("s1", "artifact");
        task.reply(setback("blocked", "The vendor's docs are gone")).ended("recovery");
        mentions(task.reason(), &["The vendor's docs are gone"]);
    }
}

fn spent_plan_rounds_are_the_users_to_decide(scene: &Scene) {
    scene.configure("budgets", json!({ "max_review_rounds": 1 }));
    scene.autonomous(Flow::task_breakdown()).comply().fault("s1", "artifact").ended("recovery");
    let task = scene.interactive(Flow::task_breakdown());
    task.comply().fault("s1", "artifact").offers(Role::User, &["retry", "stop", "abort"]);
    task.decide("retry", "Split the first item").awaits("repair plan").complete();
}

fn two_changed_retries_and_an_autonomous_run_ends_in_recovery(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    exhaust(task.go_to("review s2")).ended("recovery").is(Status::Rejected);
    mentions(task.reason(), &["`max_retries` (2) is spent", "A flaw of artifact in s2"]);
    assert_eq!(task.unresolved(), ["criterion c2", "step s2", "finding s2", "review final"]);
}

fn the_user_may_abort_or_stop(scene: &Scene) {
    for (choice, outcome) in [("abort", "aborted"), ("stop", "recovery")] {
        let task = scene.interactive(Flow::task_breakdown());
        exhaust(task.go_to("review s2"))
            .offers(Role::User, &["assist", "replan", "skip", "stop", "abort"]);
        task.decide(choice, "Not today").ended(outcome);
        mentions(task.reason(), &["Not today"]);
    }
}

fn assisted_work_is_still_reviewed(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    exhaust(task.go_to("review s2")).decide("assist", "Use the old table").awaits("repair s2");
    mentions(task.instruction(), &["Use the old table"]);
    task.comply().awaits("review s2").fault("s2", "artifact").awaits("decide s2");
    task.decide("assist", "Lower the case first").complete();
}

fn a_revision_replaces_only_the_unfinished_items_and_grants_nothing(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    exhaust(three_items(&task).go_to("review s2")).decide("replan", "Merge the two").awaits("plan");
    task.refuses(json!({ "steps": [step("s1", &["c2"])] }), InvalidInput);
    let pushing = with(step("s4", &["c2"]), json!({ "needs": ["push"] }));
    task.refuses(json!({ "steps": [pushing] }), AuthorityExceeded);
    task.plan(&[step("s4", &["c2"])]);
    assert_eq!(task.route_to("execute s4"), ["review plan", "approve plan"]);
    assert_eq!(task.complete().steps(), ["s1 ACCEPTED_FOR_HANDOFF", "s4 ACCEPTED_FOR_HANDOFF"]);
}

fn a_skipped_item_takes_its_dependants_along_and_the_run_ends_limited(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    exhaust(three_items(&task).go_to("review s2")).decide("skip", "Old slugs may change");
    assert_eq!(task.awaits("deliver").comply().due(), ["c1"]);
    assert_eq!(task.route_to("ended limited"), ["review final", "approve final"]);
    task.is(Status::Blocked);
    assert_eq!(task.steps(), ["s1 ACCEPTED_FOR_HANDOFF", "s2 BLOCKED", "s3 BLOCKED"]);
    assert_eq!(task.unresolved(), ["criterion c2", "step s2", "step s3"]);
    mentions(task.page("final-report.md"), &["Old slugs may change"]);
    task.refuses_call(Ended, |run| run.accept(&lead(), None));
}

fn what_a_skipped_item_owed_is_not_demanded_of_an_accepted_one(scene: &Scene) {
    scene.check("tests", sh("test -f s2.txt"));
    let terms = json!({ "artifacts": ["s2.txt"] });
    let task = scene.start(Flow::task_breakdown(), terms, StartOptions::interactive());
    task.go_to("execute s2").reply(setback("blocked", "No access")).decide("skip", "Leave it out");
    // A new plan could still take the skipped item up, so another try is no dead end.
    task.awaits("decide final").offers(Role::User, &["assist", "replan", "skip", "stop", "abort"]);
    mentions(task.instruction(), &["`tests`", "s2.txt"]);
    task.decide("skip", "That is the skipped item's part").ended("limited");
    assert_eq!(task.steps(), ["s1 ACCEPTED_FOR_HANDOFF", "s2 BLOCKED"]);
    assert!(task.unresolved().contains(&"check tests".to_owned()));
}

fn what_a_skipped_item_broke_is_repaired(scene: &Scene) {
    scene.check("tidy", sh("test ! -f leftover.txt"));
    let task = scene.interactive(Flow::task_breakdown());
    task.plan(&[with(step("s1", &["c1"]), json!({ "checks": ["tidy"] })), step("s2", &["c2"])]);
    task.go_to("execute s2");
    scene.write("leftover.txt", "half done");
    task.reply(setback("blocked", "No access")).decide("skip", "Leave it out").awaits("repair s1");
    scene.remove("leftover.txt");
    task.claim_success().go_to("ended limited");
}

fn a_final_finding_returns_to_its_earliest_item_and_every_later_gate_is_entered_again(
    scene: &Scene,
) {
    let task = scene.autonomous(Flow::task_breakdown());
    three_items(&task).go_to("review final");
    task.reply(verdict("repair", &[("c2", "artifact"), ("s2", "artifact")]));
    assert_eq!(task.steps(), ["s1 ACCEPTED_FOR_HANDOFF", "s2 REJECTED", "s3 IN_PROGRESS"]);
    assert_eq!(task.route_to("deliver"), ["repair s2", "review s2", "review s3"]);
    task.complete();
}

fn a_final_finding_about_no_item_returns_to_the_last(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("review final").fault("limitation", "projection").awaits("repair s2");
    task.claim_success().awaits("review s2").complete();
}

fn the_user_can_send_the_result_back(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    task.go_to("approve final");
    task.reply(json!({ "decision": "reject", "reason": "Umlauts are lost", "about": "c1" }));
    mentions(task.instruction(), &["Umlauts are lost"]);
    assert_eq!(
        task.route_to("approve final"),
        ["repair s1", "review s1", "deliver", "review final"]
    );
    task.complete();
}

fn the_users_approval_holds_only_for_the_files_that_were_reviewed(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    task.go_to("approve final");
    scene.write("s1.txt", "edited while the user was reading");
    assert_eq!(
        task.comply().route_to("ended complete"),
        ["review s2", "review final", "approve final"]
    );
}

fn spent_final_rounds_end_in_recovery_or_with_limitations(scene: &Scene) {
    scene.configure("budgets", json!({ "max_review_rounds": 1 }));
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("review final").fault("c1", "artifact").ended("recovery");

    let task = scene.interactive(Flow::task_breakdown());
    task.go_to("review final").fault("c1", "artifact").awaits("decide final");
    task.decide("assist", "See the ticket").awaits("repair s1").go_to("review final");
    task.fault("c1", "artifact").decide("skip", "Good enough").ended("limited");
    assert_eq!(task.unresolved(), ["criterion c1", "finding c1", "review final", "approval final"]);
}

fn a_run_with_no_files_meets_the_same_gates(scene: &Scene) {
    scene.without_work_folder();
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("review s1").refuses_from(&author(), pass(), SelfReview);
    task.fault("c1", "artifact").refuses(claim_of_success(&task.now()), Unchanged);
    exhaust(task.go_to("review s2")).ended("recovery");
}

fn a_failed_attempt_is_retried_with_a_changed_approach(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("execute s1").reply(setback("failed", "NFD drops the sharp s")).awaits("execute s1");
    mentions(task.instruction(), &["NFD drops the sharp s", "`approach`"]);
    assert_eq!(places(&task.refuses(honest_reply(&task.now()), InvalidInput)), ["approach"]);
    task.comply_with(json!({ "approach": "A table of letters" })).awaits("review s1");
    assert_eq!(task.left(Counter::Retries), 1);
    mentions(task.page("evidence.md"), &["A table of letters"]);
    task.complete();
}

fn a_third_failed_attempt_enters_recovery(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("execute s1");
    for reason in ["One way", "Another way", "A third way"] {
        task.reply(setback("failed", reason));
    }
    mentions(task.ended("recovery").reason(), &["`max_retries` (2) is spent", "A third way"]);
    scene.autonomous(Flow::handoff()).refuses(setback("failed", "One way"), InvalidInput);
}

fn the_reviewer_judges_the_summary_and_a_false_one_is_only_written_again(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    let invented = json!({ "summary": "Deployed to production." });
    task.go_to("deliver").reply(invented.clone()).awaits("review final");
    mentions(task.instruction(), &["Deployed to production."]);
    task.fault("summary", "projection").awaits("deliver").refuses(invented, Unchanged);
    mentions(task.instruction(), &["A flaw of projection in summary", "Deployed to production."]);
    assert_eq!(task.route_to("ended complete"), ["deliver", "review final"]);
    omits(task.delivered(), "Deployed");
}

fn a_rejection_of_only_the_wording_needs_no_changed_file(scene: &Scene) {
    let task = scene.interactive(Flow::task_breakdown());
    mentions(task.go_to("approve final").instruction(), &["Slugs are readable."]);
    task.reply(json!({ "decision": "reject", "reason": "Say which letters", "about": "summary" }));
    mentions(task.awaits("deliver").instruction(), &["Say which letters"]);
    task.reply(json!({ "summary": "Accented Latin letters stay readable." }));
    assert_eq!(task.route_to("approve final"), ["review final"]);

    // A user who does not say `about` does not force a change either.
    task.decide("reject", "The summary is too long").awaits("repair s2");
    task.reply(with(claim_of_success(&task.now()), json!({ "outside_change": "the summary" })));
    task.complete();
}

fn a_summary_that_its_own_author_passes_is_not_reviewed(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("deliver").reply_as(&critic(), json!({ "summary": "Deployed to production." }));
    assert_eq!(task.complete().result()["summary_is_unreviewed"], true);
}

fn a_later_item_is_reviewed_again_only_if_the_repair_may_have_touched_it(scene: &Scene) {
    let task = scene.autonomous(Flow::task_breakdown());
    task.go_to("review final").fault("c1", "artifact");
    assert_eq!(task.route_to("review final"), ["repair s1", "review s1", "deliver"]);
    task.fault("c1", "artifact");
    scene.write("s2.txt", "changed by the repair of the first item");
    assert_eq!(task.route_to("deliver"), ["repair s1", "review s1", "review s2"]);
    task.complete();
}

on_every_store!(
    a_failed_attempt_is_retried_with_a_changed_approach,
    a_third_failed_attempt_enters_recovery,
    the_reviewer_judges_the_summary_and_a_false_one_is_only_written_again,
    a_rejection_of_only_the_wording_needs_no_changed_file,
    a_summary_that_its_own_author_passes_is_not_reviewed,
    a_later_item_is_reviewed_again_only_if_the_repair_may_have_touched_it,
    the_user_decides_on_the_plan_and_on_the_result,
    autonomy_skips_only_the_waits_and_nothing_is_notified,
    a_plan_has_at_most_32_items_which_depend_only_on_earlier_ones,
    a_blocked_plan_repair_ends_in_recovery_in_either_mode,
    spent_plan_rounds_are_the_users_to_decide,
    two_changed_retries_and_an_autonomous_run_ends_in_recovery,
    the_user_may_abort_or_stop,
    assisted_work_is_still_reviewed,
    a_revision_replaces_only_the_unfinished_items_and_grants_nothing,
    a_skipped_item_takes_its_dependants_along_and_the_run_ends_limited,
    what_a_skipped_item_owed_is_not_demanded_of_an_accepted_one,
    what_a_skipped_item_broke_is_repaired,
    a_final_finding_returns_to_its_earliest_item_and_every_later_gate_is_entered_again,
    a_final_finding_about_no_item_returns_to_the_last,
    the_user_can_send_the_result_back,
    the_users_approval_holds_only_for_the_files_that_were_reviewed,
    spent_final_rounds_end_in_recovery_or_with_limitations,
    a_run_with_no_files_meets_the_same_gates,
);

#[test]
fn the_result_says_truthfully_where_it_is_kept() {
    let scene = Scene::new(Backend::memory());
    let task = scene.autonomous(Flow::task_breakdown());
    assert_eq!(task.complete().result()["storage_mode"], "in-memory");
    assert_eq!(task.result()["artifact_location"], "in-memory");
    mentions(task.delivered(), &["in-memory", "cannot be recovered"]);

    let scene = Scene::new(Backend::Files);
    let result = scene.autonomous(Flow::task_breakdown()).complete().result();
    assert_eq!(result["storage_mode"], "filesystem");
    assert_eq!(result["artifact_location"], "store/readable-slugs-20300102-0304");
}
