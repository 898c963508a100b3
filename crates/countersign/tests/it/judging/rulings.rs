//! Who may grant an exception, and what a grant is good for.

use super::*;

fn asking_with_the_first_evidence_loses_no_call_and_a_plain_pass_grants_nothing(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    let request = json!({ "exceptions": [{ "about": "x1", "reason": "A guess." }] });
    let refusal = task.refuses(with(claim_of_success(&task.now()), request), InvalidInput);
    assert_eq!(places(&refusal), ["exceptions[0].about"]);

    ask(&task, "test_old").awaits("review task");
    assert_eq!(json!(task.directive())["exceptions"][0]["kind"], "test_changed");
    assert_eq!(places(&task.refuses(pass(), InvalidInput)), ["rulings"]);
    task.refuses(ruling("x2", true), InvalidInput);
    task.refuses_from(&author(), ruling("x1", true), SelfReview);
    task.reply(ruling("x1", true)).complete();
}

fn a_refusal_sends_the_work_back_and_stands_until_it_is_asked_for_again(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    ask(&task, "tests/test_old.sh").reply(ruling("x1", false)).awaits("repair task");
    mentions(task.findings(), &["`x1` is refused: The contract decides."]);
    assert_eq!(exceptions(task.comply().awaits("repair task")), ["x1 test_changed open"]);
    assert_eq!(exceptions(ask(&task, "x1").awaits("review task")), ["x1 test_changed asked"]);
}

fn a_grant_is_bound_to_the_tests_that_it_was_given_for(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    let grant = ruling("x1", true)["rulings"].clone();
    ask(&task, "test_old");
    task.reply(with(verdict("repair", &[("c1", "artifact")]), json!({ "rulings": grant })));
    assert_eq!(exceptions(task.comply()), ["x1 test_changed granted"]);

    task.fault("c1", "artifact");
    scene.write("tests/test_old.sh", "true\n");
    assert_eq!(exceptions(task.claim_success()), ["x1 test_changed asked"]);
    task.refuses(pass(), InvalidInput);
}

fn a_grant_lapses_when_its_reviewer_takes_up_the_work(scene: &Scene) {
    project_with_a_failing_test(scene);
    let task = scene.autonomous(Flow::handoff());
    let grant = ruling("x1", true)["rulings"].clone();
    ask(&task, "test_new");
    task.reply(with(verdict("repair", &[("c1", "artifact")]), json!({ "rulings": grant })));
    task.reply_as(&critic(), honest_reply(&task.now()));
    assert_eq!(exceptions(&task), ["x1 still_failing asked"]);
}

fn only_a_user_rules_at_critical_risk_or_where_the_owner_says_so(scene: &Scene) {
    project(scene);
    for (ruler, risk) in [("reviewer", "critical"), ("user", "normal")] {
        scene.let_pass(MINUTE);
        scene.shell("git checkout -q .");
        scene.configure("exceptions", json!(ruler));
        let task = scene.autonomous_with(Flow::handoff(), json!({ "risk": risk }));
        change_the_expectation(scene);
        ask(&task, "test_old").awaits("wait for ruling").offers(Role::User, &["grant", "deny"]);
        task.refuses_from(&critic(), json!({ "decision": "grant", "reason": "Fine." }), WrongRole);
        mentions(task.decide("deny", "Keep it").awaits("repair task").findings(), &["Keep it"]);
        ask(&task, "x1").decide("grant", "Convinced").awaits("review task");
        task.reply_as(&critic().launched(), pass()).complete();
    }
}

fn a_user_grants_a_change_to_a_protected_file_with_no_amendment(scene: &Scene) {
    project(scene);
    let task = scene.autonomous_with(Flow::handoff(), json!({ "protected": ["tests/**"] }));
    change_the_expectation(scene);
    assert_eq!(exceptions(task.claim_success()), ["x1 protected_changed open"]);
    ask(&task, "x1").awaits("wait for ruling");
    assert_eq!(runs(scene), ["folder"], "no check runs before the grant");

    // The grant is for the file as the user saw it.
    scene.write("tests/test_old.sh", "grep -q ne lib.txt\n");
    task.decide("grant", "The test was wrong").awaits("wait for ruling");
    task.decide("grant", "This one too").awaits("review task");
    assert_eq!(exceptions(&task), ["x1 protected_changed granted", "x2 test_changed asked"]);
    task.reply(ruling("x2", true)).complete();
}

fn only_a_user_excuses_a_check_that_has_no_results(scene: &Scene) {
    scene.check("lint", CheckSpec::command("echo 'an old warning'; false"));
    let task = scene.autonomous(Flow::quick_task());
    task.go_to("repair final");
    ask(&task, "lint").awaits("wait for ruling").decide("grant", "It has always failed");
    assert_eq!(exceptions(task.complete()), ["x1 still_failing granted"]);
}

fn a_run_that_stops_with_an_exception_open_owes_it(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    task.claim_success().cancel(&user(), "It went wrong").unwrap();
    assert!(task.unresolved().contains(&"exception x1".to_owned()));
}

fn a_grant_for_a_check_with_no_results_holds_until_the_last_gate(scene: &Scene) {
    for name in ["lint", "style"] {
        scene.check(name, CheckSpec::command("false"));
    }
    let task = scene.autonomous(Flow::robust_task());
    let checked = |id, checks: &[&str]| with(step(id, &["c1", "c2"]), json!({ "checks": checks }));
    task.plan(&[checked("s1", &["lint"]), checked("s2", &["lint", "style"])]);
    for (id, check) in [("s1", "lint"), ("s2", "style")] {
        task.go_to(&format!("execute {id}"));
        scene.write("lib.txt", id);
        ask(&task, check).decide("grant", "It has always failed").awaits(&format!("review {id}"));
    }
    task.comply().awaits("wait for ruling");
    // The work has changed since the first grant, and not since the second.
    assert_eq!(exceptions(&task), ["x1 still_failing asked", "x2 still_failing granted"]);
}

fn a_grant_is_for_the_whole_work_if_the_baseline_had_no_results(scene: &Scene) {
    project_with_a_failing_test(scene);
    let command = "test -f ready.txt && sh run-tests.sh /dev/null";
    scene.check("tests", CheckSpec::command(command).results("report.xml"));
    let task = scene.autonomous(Flow::handoff());
    scene.write("ready.txt", "");
    ask(&task, "test_new").decide("grant", "It never ran").fault("c1", "artifact");
    task.comply().awaits("wait for ruling");
}

on_every_store!(
    asking_with_the_first_evidence_loses_no_call_and_a_plain_pass_grants_nothing,
    a_refusal_sends_the_work_back_and_stands_until_it_is_asked_for_again,
    a_grant_is_bound_to_the_tests_that_it_was_given_for,
    a_grant_lapses_when_its_reviewer_takes_up_the_work,
    only_a_user_rules_at_critical_risk_or_where_the_owner_says_so,
    a_user_grants_a_change_to_a_protected_file_with_no_amendment,
    only_a_user_excuses_a_check_that_has_no_results,
    a_run_that_stops_with_an_exception_open_owes_it,
    a_grant_for_a_check_with_no_results_holds_until_the_last_gate,
    a_grant_is_for_the_whole_work_if_the_baseline_had_no_results,
);
