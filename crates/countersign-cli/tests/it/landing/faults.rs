//! Hooks, crashes, a full disk and other things that go wrong in a landing.

use super::*;

#[test]
fn only_a_user_lands_and_only_the_verified_files() {
    let repository = Repository::new();
    let run = repository.in_worktree("echo a > a");
    repository.does_not_land("--as agent", "wrong_role", &["only a user"]);
    repository.sh(&format!("echo unseen >> {}/a", repository.folder_of(&run)));
    repository.does_not_land("", "stale", &["`a` changed after", "countersign recheck"]);
}

#[test]
fn a_hook_that_refuses_or_rewrites_stops_the_landing() {
    let repository = Repository::new();
    let run = repository.in_worktree("echo untidy > a");
    repository.script(
        ".git/hooks/commit-msg",
        "grep -q ^feat: \"$1\" || { echo Name a type; exit 1; }; echo 'Change-Id: 1' >> \"$1\"",
    );
    repository.does_not_land("", "invalid_input", &["`commit-msg` hook refused", "Name a type"]);

    repository.script(
        ".git/hooks/pre-commit",
        "for file in $(git diff --cached --name-only); do echo tidy > $file; git add $file; done",
    );
    repository.does_not_land(
        "-m 'feat: a'",
        "invalid_input",
        &["rewrote `a`", "countersign recheck"],
    );
    repository.run("recheck");
    repository.working("false", "resume").exits(0);
    repository.lands("-m 'feat: a'");
    assert_eq!(repository.on_main("a"), "tidy");
    has(&repository.sh("git log -1"), "Change-Id: 1");
    repository.run(&format!("verify {run}")).exits(0);

    repository.in_worktree("echo untidy > b");
    repository.lands("--no-hooks");
    assert_eq!(repository.on_main("b"), "untidy");
}

#[test]
fn with_no_git_identity_nothing_changes() {
    let repository = Repository::new();
    let run = repository.in_worktree("echo a > a");
    repository.commit("echo b > b; git config user.useConfigOnly true");
    let revision = repository.status(&run)["revision"].clone();
    let land = "unset GIT_COMMITTER_EMAIL GIT_AUTHOR_EMAIL EMAIL; countersign --json land";
    let error = Ran::from(repository.shell(land).output().unwrap()).refused("unavailable");
    has(&error.to_string(), "user.email");
    assert_eq!(repository.status(&run)["revision"], revision);
    repository.lands("");
}

#[test]
fn a_landing_that_can_write_no_byte_says_so_and_is_repeated() {
    let repository = Repository::new();
    repository.in_worktree("echo a > a");
    let before = repository.tip();
    let land = "trap '' XFSZ; ulimit -f 0; exec countersign --json land";
    let error = Ran::from(repository.shell(land).output().unwrap()).refused("io");
    has(&error.to_string(), "`main` has not moved");
    assert_eq!(repository.tip(), before);
    repository.lands("");
}

/// Lands again and again behind a git that does `fault` the first time that it meets each call that
/// writes. After each failure, `main` must be as it was or as it finally is, and no edit may be lost.
fn lands_despite(options: &str, fault: &str, each_failure: impl Fn(&Ran)) {
    let repository = Repository::new();
    let run = repository.finished(options, &format!("{}; echo a > a", set("1", "one")));
    repository.sh("echo b > b; git add b; git commit -qm Theirs");
    repository.sh(&format!("{}; echo staged > other.txt; git add other.txt", set("9", "mine")));
    let real = repository.sh("command -v git");
    let notes = repository.path("..").display().to_string();
    let wrapper = format!(
        r#"real() {{ {} "$@"; }}
        call=$(echo "$*" | grep -oE 'worktree add|read-tree --reset|checkout-index|update-ref -[md] [a-z]*|commit-tree [0-9a-f]|core.fsync=committed update-index -.|for-each-ref --[cf]')
        call="$(basename "$2") ${{call%% [0-9a-f]}}"
        case $call in *" ") ;; *) grep -qxF "$call" {notes}/met || {{ echo "$call" >> {notes}/met; {fault}; }};; esac
        real "$@""#,
        real.trim()
    );
    repository.script("../bin/git", &wrapper);
    repository.write("../met", "");
    repository.write(
        "../during-check",
        "rm $NOTES/during-check; [ ! -e $NOTES/lander ] || kill -9 $(cat $NOTES/lander)",
    );

    let mut tips = vec![repository.tip()];
    let note_id = if fault.contains("kill") { "echo $$ > ../lander;" } else { "" };
    let land = format!("{note_id} PATH={notes}/bin:$PATH exec countersign land {run}");
    loop {
        let ran = Ran::from(repository.shell(&land).output().unwrap());
        tips.push(repository.tip());
        has(&repository.read("list.txt"), "mine");
        if ran.status == Some(0) {
            break;
        }
        each_failure(&ran);
        assert!(tips.len() < 40, "{ran:#?}");
    }
    assert!(tips.len() > 7, "too few faults: {}", repository.read("../met"));
    tips.dedup();
    assert_eq!(tips.len(), 2);
    assert_eq!(repository.subjects(), "Change the list, Theirs, Start");
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 9");
    assert_eq!(repository.uncommitted(), " M list.txt\nM  other.txt\n");
    repository.lands(&run);
    assert_eq!(repository.worktree_count(), 0);
    repository.is_sound(&run);
}

#[test]
fn a_landing_that_is_killed_before_each_write_is_finished_once() {
    lands_despite("--worktree", "kill -9 $PPID; exit 1", |ran| {
        assert_eq!(ran.status, None, "{ran:#?}")
    });
}

#[test]
fn a_landing_that_is_killed_after_each_write_is_finished_once() {
    for options in ["--worktree", ""] {
        let fault = "real \"$@\"; kill -9 $PPID; exit 1";
        lands_despite(options, fault, |ran| assert_eq!(ran.status, None, "{ran:#?}"));
    }
}

#[test]
fn a_disk_that_fills_at_each_write_is_named_with_where_the_branch_is() {
    let fault = "echo 'fatal: No space left on device' >&2; exit 128";
    lands_despite("--worktree", fault, |ran| {
        has(&ran.err, "No space left on device");
        assert!(ran.err.contains("has not moved") || ran.err.contains("landed on"), "{ran:#?}");
    });
}

#[test]
fn the_next_landing_finishes_the_checkout_of_one_that_was_killed() {
    let repository = Repository::new();
    let runs =
        [repository.in_worktree(&set("1", "one")), repository.in_worktree(&set("9", "nine"))];
    let real = repository.sh("command -v git");
    repository.script("../bin/git", &format!("{} \"$@\"; status=$?; case \"$*\" in *'countersign: land'*) kill -9 $PPID;; esac; exit $status", real.trim()));
    let land = format!("PATH=$PWD/../bin:$PATH exec countersign land {}", runs[0]);
    assert_eq!(repository.shell(&land).output().unwrap().status.code(), None);
    repository.lands(&runs[1]);
    assert_eq!(repository.uncommitted(), "");
    repository.lands(&runs[0]);
    assert_eq!(repository.subjects(), "Change the list, Change the list, Start");
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 nine");
}
