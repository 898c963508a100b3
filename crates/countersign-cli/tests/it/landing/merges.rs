//! A target that has moved since the run began.

use super::*;

#[test]
fn a_clean_merge_is_checked_and_keeps_its_review() {
    let repository = Repository::new();
    let run = repository.in_worktree(&set("1", "one"));
    repository
        .commit(&format!("{}; echo '# Terms' >> countersign.toml; rm other.txt", set("9", "nine")));
    let checks = repository.calls("check");
    repository.lands(&run);
    assert!(repository.calls("check") > checks);
    assert_eq!(repository.calls("review"), 1);
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 nine");
    assert_eq!(repository.subjects(), "Change the list, Theirs, Start");
    assert_eq!(repository.uncommitted(), "");
    repository.run("verify").exits(0);
    assert!(!repository.text("diff").contains("+nine"));
}

#[test]
fn a_conflict_returns_as_a_repair_which_is_reviewed() {
    let repository = Repository::new();
    let run = repository.in_worktree(&set("5", "five"));
    repository.commit(&format!("{}; echo '# Terms' >> countersign.toml", set("5", "V")));
    has(&repository.returns(&run), "These files conflict: `list.txt`");
    has(
        &repository.read(&format!("{}/list.txt", repository.folder_of(&run))),
        "five\n=======\nV\n",
    );
    has(&repository.read(&format!(".countersign/{run}/final/delivery.md")), "Not finished");
    repository.does_not_land(&format!("{run} --no-repair"), "out_of_turn", &["still live"]);

    repository.working("grep -v '^[<=>]' list.txt > new; mv new list.txt", "resume").exits(0);
    assert_eq!(repository.calls("review"), 2);
    let diff = repository.text("diff");
    assert!(diff.contains("+five") && !diff.contains("+V") && !diff.contains("Terms"), "{diff}");
    repository.lands(&run);
    assert_eq!(repository.on_main("list.txt"), "1 2 3 4 five V 6 7 8 9");
    repository.run("verify").exits(0);
}

#[test]
fn conflict_markers_never_land_and_the_repairs_are_bounded() {
    let repository = Repository::with_worktree_settings("[budgets]\nmax_review_rounds = 3");
    let run = repository.in_worktree(&set("5", "five"));
    repository.commit(&set("5", "V"));
    // The scripted reviewer passes anything, and the executor only ever adds a line.
    for _ in 0..2 {
        has(&repository.returns(&run), "list.txt");
        repository.working("echo more >> other.txt", "resume").exits(0);
    }
    repository.does_not_land(&run, "limit_exceeded", &["list.txt", "no repair left"]);
    repository.is_sound(&run);
}

#[test]
fn two_changes_that_pass_alone_and_fail_together_do_not_both_land() {
    let repository = Repository::new();
    let runs = [repository.in_worktree("echo x > fire"), repository.in_worktree("echo x > fuel")];
    let landings = runs.each_ref().map(|run| repository.spawn(&format!("land {run} --no-repair")));
    let ended = landings.map(|landing| landing.wait());
    let returned = ended.iter().position(|ran| ran.status == Some(4)).expect("one must return");
    assert_eq!(ended[1 - returned].status, Some(0), "{ended:#?}");
    has(&ended[returned].out, "The check `tests` failed");
    assert_eq!(repository.subjects(), "Change the list, Start");

    let own = ["fire", "fuel"][returned];
    repository.working(&format!("mv {own} safe"), "resume").exits(0);
    repository.lands(&runs[returned]);
    repository.sh(&format!("test -e safe; test ! -e {own}"));
    repository.run(&format!("verify {}", runs[returned])).exits(0);
}

#[test]
fn the_merge_is_judged_by_the_tests_as_the_target_has_them() {
    let repository = Repository::new();
    repository.write("tests/check.sh", "# Nothing yet.\n\n\n\n\ntrue\n");
    repository.commit("sed 's,\"sh .*/check.sh,\"sh tests/check.sh,' countersign.toml > new; mv new countersign.toml");
    // The run cuts the script short, which is harmless until the target adds a test below the cut.
    let run = repository.in_worktree(
        "echo x > fire; sed '1s/.*/exit 0/' tests/check.sh > new; mv new tests/check.sh",
    );
    repository.commit("echo 'test ! -e fire' >> tests/check.sh");
    has(&repository.returns(&run), "With the tests as they were");
}

#[test]
fn an_exception_that_was_granted_holds_for_the_merge() {
    let repository = Repository::new();
    repository.write("tests/check.sh", "test ! -e a\n");
    repository.commit("sed 's,\"sh .*/check.sh,\"sh tests/check.sh,' countersign.toml > new; mv new countersign.toml");
    repository.write("../ask", "");
    let run = repository.in_worktree("echo a > a; echo 'test -e a' > tests/check.sh");
    repository.commit("echo b > b");
    repository.lands(&run);
    assert_eq!(repository.calls("review"), 1);
    has(&repository.sh("git log -1"), "Countersign-Disclosure: exception");
    repository.run("verify").exits(0);
}

#[test]
fn a_target_that_moves_during_the_landing_is_merged_and_checked_again() {
    let repository = Repository::new();
    let run = repository.in_worktree("echo x > fire");
    repository.commit("echo a > a");
    let commit_once = "rm $NOTES/during-check; (cd $NOTES/work; echo x > fuel; git add fuel; git commit -qm Fuel)";
    repository.write("../during-check", commit_once);
    has(&repository.run("land --no-repair").exits(4).out, "The check `tests` failed");
    assert_eq!(repository.subjects(), "Fuel, Theirs, Start");

    repository.working("mv fire safe", "resume").exits(0);
    repository.commit("echo b > b");
    repository.write("../during-check", "(cd $NOTES/work; echo x >> a; git commit -qam Again)");
    has(&repository.refused("land", "revision_conflict").to_string(), "keeps moving");
    repository.sh("rm ../during-check; test ! -e safe");
    repository.lands(&run);
    repository.run("verify").exits(0);
}

#[test]
fn a_check_that_cannot_start_stops_the_landing_and_leaves_the_run_complete() {
    let repository = Repository::new();
    repository.script("../runner", "true");
    repository
        .commit("printf '[checks.more]\\nrun = \"%s\"\\n' $PWD/../runner >> countersign.toml");
    let run = repository.in_worktree("echo a > a");
    repository.commit("echo b > b");
    repository.sh("mv ../runner ../elsewhere");
    repository.does_not_land(&run, "unavailable", &["could not start", "`main` has not moved"]);
    assert_eq!(repository.status(&run)["result"]["outcome"], "complete");
    repository.sh("mv ../elsewhere ../runner");
    repository.lands(&run);
    repository.run("verify").exits(0);
}

#[test]
fn a_file_that_changes_while_the_merge_is_checked_goes_to_a_reviewer() {
    let repository = Repository::new();
    let run = repository.in_worktree("echo a > a");
    repository.commit("echo b > b");
    repository.write("../during-check", "rm $NOTES/during-check; echo slipped >> b");
    repository.returns(&run);
    assert_eq!(repository.status(&run)["directive"]["activity"], "review");
}

#[test]
fn the_setup_runs_again_when_the_target_has_changed_the_dependencies() {
    let repository = Repository::with_worktree_settings("setup = 'echo setup >> ../../calls'");
    let runs = [repository.in_worktree("echo a > a"), repository.in_worktree("echo b > b")];
    repository.commit("echo c > c");
    repository.lands(&runs[0]);
    assert_eq!(repository.calls("setup"), 2);
    repository.commit("echo {} > package-lock.json");
    repository.lands(&runs[1]);
    assert_eq!(repository.calls("setup"), 3);
}
