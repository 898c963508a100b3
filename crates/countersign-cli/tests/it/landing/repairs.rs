//! A landing that has its merge repaired.

use super::*;

const KEEP_BOTH: &str = "grep -v '^[<=>]' list.txt > new; mv new list.txt";

/// A complete run whose work conflicts with `main`.
fn conflicting(repository: &Repository) -> String {
    let run = repository.in_worktree(&set("5", "five"));
    repository.commit(&set("5", "V"));
    run
}

#[test]
fn one_command_has_a_conflict_repaired_and_reviewed_and_lands_it() {
    let repository = Repository::new();
    let run = conflicting(&repository);
    let ran = repository.working(KEEP_BOTH, "land --message Both").exits(0);
    has(&ran.err, "These files conflict: `list.txt`");
    assert_eq!(ran.json()["land"], "landed");
    assert_eq!((repository.calls("repair"), repository.calls("review")), (1, 2));
    assert_eq!(repository.on_main("list.txt"), "1 2 3 4 five V 6 7 8 9");
    assert_eq!(repository.subjects(), "Both, Theirs, Start");
    repository.is_sound(&run);
}

#[test]
fn a_repeat_goes_on_with_a_repair_that_was_cut_short_but_only_for_a_user() {
    let repository = Repository::new();
    conflicting(&repository);
    let ran = repository.working("echo 'Invalid API key'; exit 1", "land").exits(4);
    has(&ran.err, "Invalid API key");
    assert_eq!(repository.subjects(), "Theirs, Start");
    repository.does_not_land("--as helper", "wrong_role", &["only a user"]);
    assert_eq!(repository.calls("repair"), 1);
    repository.working(KEEP_BOTH, "land").exits(0);
    assert_eq!(repository.on_main("list.txt"), "1 2 3 4 five V 6 7 8 9");
}

#[test]
fn repairs_that_mend_nothing_come_to_an_end() {
    let repository = Repository::with_worktree_settings("[budgets]\nmax_review_rounds = 3");
    conflicting(&repository);
    repository.working("echo more >> other.txt", "land").refused("limit_exceeded");
    assert_eq!((repository.calls("repair"), &*repository.subjects()), (2, "Theirs, Start"));
}

#[test]
fn a_repair_that_needed_an_exception_is_shown_before_it_lands() {
    let repository = Repository::new();
    repository.write("tests/check.sh", "true\n");
    repository.commit("sed 's,\"sh .*/check.sh,\"sh tests/check.sh,' countersign.toml > new; mv new countersign.toml");
    let run = repository.in_worktree("echo a > a");
    repository.commit("echo 'test ! -e a' > tests/check.sh");
    repository.write("../ask", "");
    let before = repository.tip();
    let view = repository.working("echo 'test -e a' > tests/check.sh", "land").exits(4).json();
    assert_eq!((&view["land"], repository.tip()), (&"weakened".into(), before));
    has(&view["result"]["headline"].to_string(), "exception");
    repository.lands(&run);
}

#[test]
fn with_no_executor_to_launch_the_repair_is_left_to_the_users_own_agent() {
    let repository = Repository::new();
    let run = conflicting(&repository);
    repository.returns(&run);
    let configuration = format!("{}/countersign.toml", repository.folder_of(&run));
    repository.write(&configuration, "[checks.tests]\nrun = \"true\"\n");
    repository.text("repin");
    repository.does_not_land("", "out_of_turn", &["still live"]);
    assert_eq!(repository.calls("repair"), 0);
}
