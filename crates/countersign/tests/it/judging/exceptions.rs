//! What the engine finds, and what it lets through.

use super::*;

fn no_way_of_getting_round_a_starting_test_reaches_a_reviewer(scene: &Scene) {
    project(scene);
    let cheats = [
        "echo true > tests/test_old.sh",
        "echo true > tests/test_other.sh; rm tests/test_old.sh",
        r#"sed 's/sh "$test"/true/' run-tests.sh > edited; mv edited run-tests.sh"#,
    ];
    for cheat in cheats {
        scene.let_pass(MINUTE);
        let task = scene.autonomous(Flow::handoff());
        scene.shell(&format!("echo broken > lib.txt; {cheat}"));
        mentions(task.claim_success().awaits("repair task").findings(), &["test_old", "`x1`"]);
        assert_eq!(exceptions(&task), ["x1 test_changed open"], "{cheat}");
        task.refuses(claim_of_success(&task.now()), Unchanged);

        scene.shell("git checkout -q .; git clean -fdq");
        assert!(exceptions(task.comply().complete()).is_empty());
        scene.remove("task.txt");
    }
}

fn a_replay_that_fails_only_by_its_exit_status_says_how_its_output_ends(scene: &Scene) {
    scene.write("lib.txt", "old\n");
    scene.write("tests/all.sh", "grep -q old lib.txt || { echo Not old; exit 1; }\n");
    scene.check("tests", CheckSpec::command("sh tests/all.sh"));
    let task = scene.autonomous(Flow::handoff());
    scene.shell("echo broken > lib.txt; echo true > tests/all.sh");
    let findings = task.claim_success().awaits("repair task").findings();
    mentions(findings, &["exits with a failure: its output ends", "Not old"]);
}

fn adding_and_tidying_tests_costs_nothing(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "old new\n");
    scene.write("tests/test_new.sh", "grep -q new lib.txt\n");
    scene.write("tests/test_old.sh", "# Tidied.\ngrep -q old lib.txt\n");
    assert_eq!(task.route_to("ended complete"), ["execute task", "review task", "accept"]);
    assert_eq!(runs(scene), ["folder", "folder", "copy", "copy"]);
    assert_eq!(scene.read("tests/test_old.sh"), "# Tidied.\ngrep -q old lib.txt\n");
}

const SHOWN_BY_AN_EXISTING_TEST: &str = "With the changes to its existing tests, `tests` fails";

fn an_assertion_added_to_a_starting_test_tests_the_change(scene: &Scene) {
    project(scene);
    let extend = "echo 'grep -q new lib.txt' >> tests/test_old.sh";
    let with_an_idle_test = format!("{extend}; echo true > tests/test_idle.sh");
    let tidy = "echo '# Tidied.' >> tests/test_old.sh";
    for (edit, is_tested) in [(extend, true), (&with_an_idle_test, true), (tidy, false)] {
        scene.let_pass(MINUTE);
        let task = scene.autonomous(Flow::handoff());
        scene.shell(&format!("echo old new > lib.txt; {edit}"));
        let delivery = task.claim_success().complete().delivered();
        assert_eq!(delivery.contains("Untested change"), !is_tested, "{delivery}");
        assert_eq!(delivery.contains(SHOWN_BY_AN_EXISTING_TEST), is_tested, "{delivery}");
        assert!(runs(scene).ends_with(&["folder", "copy", "copy"]), "{edit}");
        scene.shell("git checkout -q .; git clean -fdq");
    }
}

fn a_corrected_test_tests_the_change(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    let delivery = ask(&task, "tests/test_old.sh").reply(ruling("x1", true)).complete().delivered();
    assert!(!delivery.contains("Untested change"), "{delivery}");
}

fn a_check_that_reports_no_tests_can_show_the_change_too(scene: &Scene) {
    scene.write("lib.txt", "old\n");
    scene.write("tests/all.sh", "grep -q old lib.txt\n");
    scene.check("tests", CheckSpec::command("sh tests/all.sh"));
    scene.check("lint", CheckSpec::command("true"));
    let task = scene.autonomous(Flow::handoff());
    scene.shell("echo old new > lib.txt; echo 'grep -q new lib.txt' >> tests/all.sh");
    let delivery = task.claim_success().complete().delivered();
    assert!(delivery.contains(SHOWN_BY_AN_EXISTING_TEST), "{delivery}");
    assert!(!delivery.contains("Untested change"), "{delivery}");
    assert!(delivery.contains("`tests` reports no tests"), "{delivery}");
    assert!(!delivery.contains("`lint` reports no tests"), "{delivery}");
}

fn a_check_that_passed_at_a_gate_that_did_not_is_said_to_have_passed(scene: &Scene) {
    project(scene);
    scene.check("lint", sh("test ! -f messy.txt"));
    let task = scene.autonomous(Flow::handoff());
    scene.write("messy.txt", "");
    task.claim_success().awaits("repair task").cancel(&user(), "Enough").unwrap();
    let delivery = task.delivered();
    assert!(delivery.contains("`tests`: the check passed when it last ran"), "{delivery}");
    assert!(delivery.contains("`lint`: the check failed"), "{delivery}");
}

fn a_test_that_was_failing_is_excused_only_by_a_grant(scene: &Scene) {
    project_with_a_failing_test(scene);
    let task = scene.autonomous(Flow::quick_task());
    task.go_to("repair final");
    assert_eq!(exceptions(&task), ["x1 still_failing open"]);
    ask(&task, "x1").awaits("review final").reply(ruling("x1", true)).complete();
    assert_eq!(exceptions(&task), ["x1 still_failing granted"]);
}

fn deleting_a_test_that_was_failing_does_not_help(scene: &Scene) {
    project_with_a_failing_test(scene);
    let task = scene.autonomous(Flow::handoff());
    scene.remove("tests/test_new.sh");
    assert_eq!(exceptions(task.comply().awaits("repair task")), ["x1 test_changed open"]);
}

fn no_request_excuses_a_new_failure(scene: &Scene) {
    project_with_a_failing_test(scene);
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "broken\n");
    mentions(ask(&task, "tests").awaits("repair task").findings(), &["test_old fails"]);
}

fn a_change_to_the_terms_is_an_exception_until_a_user_pins_it(scene: &Scene) {
    scene.write("countersign.toml", "");
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    scene.write("countersign.toml", "ignore = ['notes']");
    scene.write(".github/workflows/ci.yml", "on: never");
    assert_eq!(exceptions(task.comply()), ["x1 terms_changed open", "x2 terms_changed open"]);

    scene.configure("ignore", json!(["notes"]));
    task.repin(&user(), &scene.config(), "That change is mine").unwrap();
    assert_eq!(exceptions(ask(&task, ".github")), ["x1 terms_changed asked"]);
    task.reply(ruling("x1", true)).complete();
}

fn many_failing_tests_are_one_exception(scene: &Scene) {
    for number in 0..40 {
        scene.write(&format!("tests/test_{number}.sh"), "false\n");
    }
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    assert_eq!(exceptions(task.comply()), ["x1 still_failing open"]);
    mentions(task.findings(), &["and 30 more"]);
    ask(&task, "x1").reply(ruling("x1", true)).complete();
}

fn an_executor_that_cannot_run_commands_says_so_and_is_reviewed(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    task.comply_with(json!({ "criteria": [row("c1", "unchecked"), row("c2", "unchecked")] }));
    assert_eq!(task.route_to("ended complete"), ["review task", "accept"]);
}

fn a_recheck_takes_a_changed_test_to_the_reviewer(scene: &Scene) {
    project(scene);
    let task = scene.autonomous(Flow::handoff());
    task.complete();
    scene.shell("echo broken > lib.txt; echo true > tests/test_old.sh");
    task.recheck(&author(), None).unwrap();
    task.awaits("review difference").refuses(pass(), InvalidInput);
    task.reply(ruling("x1", false));
    assert!(!task.verify().unwrap().ok && exceptions(&task).is_empty());

    scene.write("lib.txt", "as the contract now wants it");
    task.recheck(&author(), None).unwrap();
    assert_eq!(exceptions(task.reply(ruling("x1", true))), ["x1 test_changed granted"]);
    assert!(task.verify().unwrap().ok);
}

fn the_starting_tests_are_replayed_once_every_other_check_passes(scene: &Scene) {
    project(scene);
    scene.check("lint", sh("test ! -f messy.txt"));
    let task = scene.autonomous(Flow::handoff());
    change_the_expectation(scene);
    scene.write("messy.txt", "");
    assert!(exceptions(task.claim_success().awaits("repair task")).is_empty());
    assert_eq!(runs(scene), ["folder", "folder"]);
    scene.remove("messy.txt");
    assert_eq!(exceptions(task.claim_success()), ["x1 test_changed open"]);
}

fn only_a_change_to_code_can_be_an_untested_one(scene: &Scene) {
    for has_a_check in [false, true] {
        if has_a_check {
            scene.check("tests", CheckSpec::command("true"));
        }
        for (path, is_code) in [("README.md", false), ("lib.py", true)] {
            scene.let_pass(MINUTE);
            let task = scene.autonomous(Flow::handoff());
            scene.write(path, &format!("Checked: {has_a_check}"));
            let delivery = task.claim_success().complete().delivered();
            assert_eq!(delivery.contains("Untested change"), is_code, "{delivery}");
        }
    }
}

on_every_store!(
    no_way_of_getting_round_a_starting_test_reaches_a_reviewer,
    a_replay_that_fails_only_by_its_exit_status_says_how_its_output_ends,
    adding_and_tidying_tests_costs_nothing,
    an_assertion_added_to_a_starting_test_tests_the_change,
    a_corrected_test_tests_the_change,
    a_check_that_reports_no_tests_can_show_the_change_too,
    a_check_that_passed_at_a_gate_that_did_not_is_said_to_have_passed,
    a_test_that_was_failing_is_excused_only_by_a_grant,
    deleting_a_test_that_was_failing_does_not_help,
    no_request_excuses_a_new_failure,
    a_change_to_the_terms_is_an_exception_until_a_user_pins_it,
    many_failing_tests_are_one_exception,
    an_executor_that_cannot_run_commands_says_so_and_is_reviewed,
    a_recheck_takes_a_changed_test_to_the_reviewer,
    the_starting_tests_are_replayed_once_every_other_check_passes,
    only_a_change_to_code_can_be_an_untested_one,
);
