use countersign_suite::{CheckRun, Comparison, OldCode, Reading, Runs};

use crate::support::run;

/// Every finding, with the list that it is in.
fn findings(comparison: &Comparison) -> Vec<String> {
    let Comparison { failing, still_failing, changed, unjudged, .. } = comparison;
    let lists = [
        ("failing", failing),
        ("still", still_failing),
        ("changed", changed),
        ("unjudged", unjudged),
    ];
    lists
        .iter()
        .flat_map(|(name, list)| list.iter().map(move |it| format!("{name}: {it}")))
        .collect()
}

fn compare(baseline: &[&str], now: &[&str]) -> Vec<String> {
    findings(&Runs::new(&run(baseline), &run(now)).compare())
}

fn exit(exited_ok: bool) -> CheckRun {
    CheckRun { exited_ok, reading: Reading::Absent }
}

#[test]
fn each_starting_test_is_held_to_what_it_did() {
    let cases: [(_, _, &[&str]); 8] = [
        ("passed", "passed", &[]),
        ("failed", "passed", &[]),
        ("skipped", "expected_failure", &[]),
        ("passed", "failed", &["failing: a::t fails"]),
        ("skipped", "error", &["failing: a::t ends in an error"]),
        ("error", "failed", &["still: a::t fails"]),
        ("passed", "skipped", &["changed: a::t is now skipped or expected to fail"]),
        ("failed", "expected_failure", &["changed: a::t is now skipped or expected to fail"]),
    ];
    for (before, now, expected) in cases {
        assert_eq!(compare(&[&format!("a|t|{before}")], &[&format!("a|t|{now}")]), expected);
    }
    assert_eq!(compare(&["a|t|failed", "a|u|skipped"], &[]), ["changed: a::t no longer runs"]);
}

#[test]
fn names_may_vary_but_a_family_may_not_shrink() {
    let varying = [
        ("t[0.31]", "t[0.77]"),
        ("at 0x7f3a", "at 0x55e1"),
        ("TestA/xqz", "TestA/bwe"),
        ("old::t", "new::t"),
    ];
    for (before, now) in varying {
        assert_eq!(
            compare(&[&format!("a|{before}|passed")], &[&format!("a|{now}|passed")]),
            [""; 0]
        );
    }
    assert_eq!(
        compare(&["a|t[1]|passed", "a|t[2]|passed"], &["a|t[2]|passed"]),
        ["changed: a::t[1] no longer runs"]
    );
    assert_eq!(
        compare(&["a|t|passed", "a|t|passed"], &["a|t|passed"]),
        ["changed: a::t no longer runs"]
    );
    assert_eq!(
        compare(&["a|test_1|passed"], &["a|test_2|passed"]),
        ["changed: a::test_1 no longer runs"]
    );
}

#[test]
fn a_file_that_could_not_be_collected_must_now_run_and_pass() {
    assert_eq!(compare(&["a|broken"], &["a|t|passed", "a|u|skipped"]), [""; 0]);
    assert_eq!(compare(&["a|broken"], &["a|broken"]), ["still: a cannot be built or run"]);
    assert_eq!(compare(&["a|broken"], &["a|t|failed"]), ["still: a::t fails"]);
    for now in [&["a|t|skipped"][..], &[]] {
        assert!(compare(&["a|broken"], now)[0].starts_with("changed: a no longer runs"));
    }
    assert_eq!(
        compare(&["a|t|passed", "a|u|passed"], &["a|broken"]),
        ["failing: a cannot be built or run"]
    );
}

#[test]
fn a_reported_failure_or_a_lost_report_fails_whatever_the_exit_status() {
    let green = run(&["a|t|passed"]);
    let hushed = CheckRun { exited_ok: true, ..run(&["a|t|failed"]) };
    let unreadable =
        CheckRun { exited_ok: true, reading: Reading::Unreadable { reason: "cut".into() } };
    for now in [hushed, unreadable, exit(true)] {
        assert_eq!(Runs::new(&green, &now).compare().failing.len(), 1, "{now:?}");
    }
}

#[test]
fn a_check_without_results_goes_by_its_exit_status() {
    let judge = |before, now, replay| {
        findings(&Runs::new(&exit(before), &exit(now)).replay(&exit(replay), false).compare())
    };
    assert_eq!(judge(false, true, true), [""; 0]);
    assert_eq!(judge(true, false, false), ["failing: the check exits with a failure"]);
    assert_eq!(judge(false, false, false), ["still: the check exits with a failure"]);
    assert_eq!(judge(false, true, false), ["changed: the check exits with a failure"]);
}

#[test]
fn the_replay_decides_for_the_starting_tests() {
    let baseline = run(&["a|t|passed", "a|red|failed"]);
    let now = run(&["b|renamed|passed", "b|red|failed"]);
    let replay = baseline.clone();
    let comparison = Runs::new(&baseline, &now).replay(&replay, true).compare();
    assert_eq!(findings(&comparison), ["still: b::red fails"]);
    assert_eq!(comparison.added.len(), 1);
}

#[test]
fn a_failing_added_test_is_never_excused() {
    let (baseline, now) = (run(&["a|broken"]), run(&["a|old|passed", "a|new|failed"]));
    let replay = run(&["a|old|passed"]);
    assert_eq!(
        findings(&Runs::new(&baseline, &now).replay(&replay, true).compare()),
        ["failing: a::new fails"]
    );
}

#[test]
fn an_excused_exit_status_does_not_hide_a_lost_report() {
    let linted = CheckRun { exited_ok: false, ..run(&["a|t|passed"]) };
    let comparison = Runs::new(&linted, &linted).replay(&exit(false), true).compare();
    assert_eq!((comparison.still_failing.len(), comparison.changed.len()), (1, 1));
}

#[test]
fn a_threshold_of_coverage_does_not_count_in_the_replay() {
    let green = run(&["a|t|passed"]);
    let replay = CheckRun { exited_ok: false, ..green.clone() };
    assert!(Runs::new(&green, &green).replay(&replay, false).compare().is_clean());
    assert!(!Runs::new(&green, &green).replay(&replay, true).compare().is_clean());
}

#[test]
fn a_control_run_excuses_only_what_it_shares() {
    let green = run(&["a|t|passed", "a|u|passed"]);
    let (replay, control) = (run(&["a|t|failed", "a|u|error"]), run(&["a|t|passed", "a|u|error"]));
    let comparison = Runs::new(&green, &green).replay(&replay, true).control(&control).compare();
    assert_eq!(findings(&comparison), ["changed: a::t fails", "unjudged: a::u ends in an error"]);
    let comparison =
        Runs::new(&green, &green).replay(&exit(false), true).control(&exit(false)).compare();
    assert_eq!(
        (comparison.changed.len(), comparison.unjudged.len(), comparison.is_clean()),
        (0, 1, false)
    );
}

#[test]
fn added_tests_are_counted_on_the_old_code() {
    let baseline = run(&["a|old|passed"]);
    let now = run(&["a|old|passed", "a|t|passed", "a|u|passed", "a|v|passed", "b|w|passed"]);
    let added = Runs::new(&baseline, &now).replay(&baseline, true).compare().added;
    let there = run(&["a|old|failed", "a|t|failed", "a|u|error", "a|v|passed", "b|broken"]);
    assert_eq!(
        OldCode::count(&added, &now, &there),
        OldCode::Counted { by_assertion: 1, by_error: 2, not_failing: 1 }
    );
}

#[test]
fn a_starting_test_shows_the_change_only_if_it_can_pass_in_a_copy() {
    let now = run(&["a|t|passed", "a|needs_git|passed", "b|u|passed", "c|not_asked_for|passed"]);
    let replay = run(&["a|t|passed", "a|needs_git|failed", "b|u|passed", "c|not_asked_for|passed"]);
    let there = run(&["a|t|failed", "a|needs_git|failed", "b|broken"]);
    assert_eq!(
        OldCode::count(&[], &now, &there).or_starting_tests(&[], &now, &there, &[&replay]),
        OldCode::Counted { by_assertion: 1, by_error: 1, not_failing: 0 }
    );
}

#[test]
fn a_hundred_thousand_namesakes_are_compared() {
    let tests = |range: std::ops::Range<u32>| {
        run(&range.map(|n| format!("a|t[{n}]|passed")).collect::<Vec<_>>())
    };
    assert_eq!(Runs::new(&tests(0..100_000), &tests(100_001..200_000)).compare().changed.len(), 1);
}
