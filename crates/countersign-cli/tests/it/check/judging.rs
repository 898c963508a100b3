use serde_json::json;

use super::*;
use crate::project::has;

#[test]
fn with_no_base_the_checks_run_once_and_nothing_is_written() {
    let branch = red();
    let text = branch.try_sh("RUNS=$PWD/../runs countersign check").exits(1).out;
    has(&text, "slug::dash fails\n      got a b");
    assert_eq!(last_line(&text), "Not passed: 1 test fails.");
    assert_eq!(branch.0.read("../runs").lines().count(), 1);
    assert_eq!(
        branch.sh("git status --porcelain --ignored; ls .git | grep countersign; true"),
        "!! report.xml\n"
    );

    branch.write(&[("slug.sh", FIX)]);
    assert_eq!(last_line(&branch.sh("countersign check")), "Passed: 2 tests.");
}

#[test]
fn a_fix_that_touches_no_test_needs_only_the_baseline_and_one_run() {
    let branch = red();
    branch.write(&[("slug.sh", FIX)]);
    let text = branch.sh("RUNS=$PWD/../runs countersign check --base main");
    has(&text, "Fixed: slug::dash, which failed on main.");
    assert_eq!(
        last_line(&text),
        "Passed: 2 tests, and all that passed on main still passes as it was."
    );
    assert_eq!(branch.0.read("../runs").lines().count(), 2);
}

#[test]
fn a_loosened_test_is_shown_with_its_failure_and_its_changed_lines() {
    let branch = red();
    branch.write(&[("tests/dash.sh", &DASH.replace("= a-b", "!= x"))]).sh("git commit -qam loosen");
    let text = branch.text(1);
    has(&text, "test_changed  slug::dash fails as it was\n      got a b\n");
    has(&text, "│ -[ \"$got\" = a-b ]");
    has(&text, "│ +[ \"$got\" != x ]");
    assert_eq!(last_line(&text), "Not passed: 1 changed test would need an exception.");
}

#[test]
fn deleting_a_test_or_editing_the_runner_does_not_help() {
    for shortcut in [
        "rm tests/dash.sh",
        "sed -i.bak 's,tests/\\*,tests/l*,' run-tests.sh && rm *.bak",
        "sed -i.bak 's,sh \"$file\",true,' run-tests.sh && rm *.bak",
    ] {
        let branch = red();
        branch.sh(shortcut);
        assert_eq!(branch.exceptions(), ["test_changed slug::dash"], "{shortcut}");
    }
}

#[test]
fn a_failure_counts_whatever_the_exit_status() {
    let branch = green(&[("run-tests.sh", &RUNNER.replace("exit $status", "exit 0"))]);
    branch.write(&[("slug.sh", "echo nothing")]);
    let now = &branch.json(1)["checks"][0]["now"];
    assert_eq!((&now["outcome"], &now["exit_status"]), (&json!("failed"), &json!(0)));
    has(now["output"].as_str().unwrap(), "slug::lower fails");
}

#[test]
fn added_tests_are_tried_on_the_old_code() {
    let branch = green(&[]);
    branch.write(&[("slug.sh", FIX), ("tests/idle.sh", "true")]);
    has(last_line(&branch.text(0)), "No test was seen to fail without the change.");

    branch.write(&[("tests/dash.sh", DASH)]);
    let text = branch.text(0);
    has(&text, "2 new tests. On main's code, 1 fails an assertion, 1 shows no difference.");
    assert!(!text.contains("No test was seen"), "{text}");
}

#[test]
fn an_extended_test_is_tried_on_the_old_code() {
    let branch = green(&[]);
    branch.write(&[("slug.sh", FIX), ("tests/lower.sh", &format!("set -e\n{LOWER}{DASH}"))]);
    let text = branch.text(0);
    has(&text, "With the changes to its existing tests, it fails on main's code.");
    assert!(!text.contains("No test was seen"), "{text}");
}

#[test]
fn documentation_needs_no_test_and_no_change_is_said_to_be_none() {
    let branch = green(&[]);
    assert_eq!(last_line(&branch.text(0)), "Passed: 1 test, but nothing has changed since main.");
    branch.write(&[("README.md", "Slugs.")]);
    assert_eq!(branch.json(0)["base"]["code_changed"], false);
}

#[test]
fn an_old_failure_is_told_from_a_new_one() {
    let branch = red();
    branch.write(&[("slug.sh", "echo nothing")]);
    assert_eq!(branch.exceptions(), ["still_failing slug::dash"]);
    let last = "Not passed: 1 test fails, and 1 old failure would need an exception.";
    assert_eq!(last_line(&branch.text(1)), last);
}

#[test]
fn the_terms_are_the_bases() {
    let config = format!("protected = [\"spec\"]\n{CONFIG}");
    for weakened in ["ignore = [\"**\"]\n[checks.tests]\nrun = \"true\"\n", "not [ toml"] {
        let branch =
            green(&[("countersign.toml", &config), ("spec/a", "a"), ("tests/dash.sh", DASH)]);
        branch.write(&[("countersign.toml", weakened), ("spec/a", "b"), ("spec/new", "new")]);
        branch.write(&[(".github/workflows/ci.yml", "on: never")]);
        let expected = [
            "still_failing slug::dash",
            "terms_changed .github/workflows/ci.yml",
            "terms_changed countersign.toml",
            "protected_changed spec/a",
        ];
        assert_eq!(branch.exceptions(), expected);
    }
}

#[test]
fn with_no_configuration_the_checks_are_guessed_from_the_base() {
    let branch = Branch::of(&[("Makefile", "test:\n\tfalse\n")]);
    branch.write(&[("Makefile", "all:\n\ttrue\n")]);
    branch.write(&[("countersign.toml", "[checks.tests]\nrun = \"true\"\n")]);
    let checkup = branch.json(1);
    assert_eq!(checkup["terms"], "guessed_from_base");
    assert_eq!(checkup["checks"][0]["command"], "make test");
}

#[test]
fn a_command_can_be_named_and_is_judged_by_its_exit_status() {
    let branch = Branch::of(&[("slug.sh", BUG), ("check.sh", DASH)]);
    let check = "countersign check --base main --command 'sh check.sh'";
    has(&branch.try_sh("countersign check").exits(1).err, "no check is configured");
    branch.write(&[("check.sh", "true")]);
    has(
        &branch.try_sh(check).exits(1).out,
        "the check `tests` fails with the tests and their set-up as they were",
    );
    branch.write(&[("slug.sh", FIX)]);
    has(last_line(&branch.sh(check)), "Passed: 1 check, by exit status alone");
}

#[test]
fn a_linter_is_not_run_on_the_old_tests() {
    let config = "[checks.lint]\nrun = \"sh lint.sh\"\n";
    let lint = "! grep -r -f banned --include='*.sh' .";
    let branch = Branch::of(&[
        ("countersign.toml", config),
        ("lint.sh", lint),
        ("banned", "goto"),
        ("tests/a.sh", "eval x"),
    ]);
    branch.write(&[("banned", "eval"), ("tests/a.sh", "x")]);
    assert_eq!(branch.json(0)["checks"][0]["replay"], json!(null));
}

#[test]
fn a_check_that_lints_and_also_tests_is_replayed() {
    for command in ["sh tasks.sh lint unit", "sh lint.sh"] {
        let config = format!("[checks.all]\nrun = \"{command}\"\n");
        let script = "! grep goto slug.sh && sh tests/dash.sh";
        let branch = Branch::of(&[
            ("countersign.toml", &config),
            ("tasks.sh", script),
            ("lint.sh", script),
            ("slug.sh", FIX),
            ("tests/dash.sh", DASH),
        ]);
        branch.write(&[("slug.sh", BUG), ("tests/dash.sh", "true")]);
        has(
            &branch.try_sh("countersign check --base main").exits(1).out,
            "the check `all` fails with the tests and their set-up as they were",
        );
    }
}
