//! What a landing does to the user's own checkout.

use super::*;

#[test]
fn staged_and_unstaged_changes_stay_as_they_are() {
    let repository = Repository::new();
    repository.in_worktree(&set("1", "one"));
    repository.sh(&format!("{}; git add list.txt; {}", set("5", "staged"), set("9", "unstaged")));
    repository.sh("echo new > new.txt; git add new.txt; echo mine > mine.txt; rm other.txt");
    let before = repository.uncommitted();
    repository.lands("");
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 9");
    assert_eq!(repository.sh("git show :list.txt"), "one\n2\n3\n4\nstaged\n6\n7\n8\n9\n");
    assert_eq!(repository.read("list.txt"), "one\n2\n3\n4\nstaged\n6\n7\n8\nunstaged\n");
    assert_eq!(repository.uncommitted(), before);
    assert_eq!(repository.sh("git stash list"), "");
}

#[test]
fn a_file_that_the_run_moved_with_git_and_then_edited_lands() {
    let repository = Repository::new();
    repository.finished("", "git mv other.txt moved.txt; echo more >> moved.txt");
    repository.lands("");
    assert_eq!(repository.on_main("moved.txt"), "other more");
    assert_eq!(repository.uncommitted(), "");
}

#[test]
fn a_clash_that_is_only_staged_is_kept_until_it_is_unstaged() {
    let repository = Repository::new();
    repository
        .finished("", &format!("{}; git add list.txt; {}", set("1", "draft"), set("draft", "one")));
    repository.does_not_land("", "stale", &["list.txt", "`git restore --staged FILE`"]);
    has(&repository.sh("git show :list.txt"), "draft");
    repository.sh("git restore --staged list.txt");
    repository.lands("");
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 9");
    assert_eq!(repository.uncommitted(), "");
}

#[test]
fn changes_that_clash_with_the_landing_stop_it() {
    let repository = Repository::new();
    repository.in_worktree(&format!("{}; echo a > a; mkdir b; echo c > b/c", set("1", "one")));
    let clashes = [
        (set("1", "mine"), "list.txt"),
        ("echo mine > a".to_owned(), "`a`"),
        ("mkdir a; echo mine > a/inner".to_owned(), "`a`"),
        ("echo mine > b".to_owned(), "b/c"),
    ];
    for (change, path) in clashes {
        repository.sh(&change);
        let state = "git status --short; git diff; git diff --cached; grep -rs mine a b || true";
        let before = repository.sh(state);
        repository.does_not_land("", "stale", &[path, "`main` has not moved", "stash"]);
        assert_eq!(repository.sh(state), before);
        repository.sh("git reset -q --hard; rm -rf a b");
    }
    repository
        .sh(&format!("{}; git add list.txt; git show HEAD:list.txt > list.txt", set("1", "mine")));
    repository.does_not_land("", "stale", &["a staged version of `list.txt`"]);
    has(&repository.sh("git show :list.txt; git reset -q"), "mine");
    repository.sh("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD");
    repository.does_not_land("", "claimed", &["a rebase"]);
    repository.sh("git rebase --abort");
    repository.lands("");
}

#[test]
fn a_branch_that_is_not_checked_out_moves_alone() {
    let repository = Repository::new();
    repository.in_worktree("echo a > a");
    repository.does_not_land("--into main~0", "not_found", &["no local branch"]);
    repository.sh("git checkout -qb other");
    repository.lands("");
    assert_eq!(repository.on_main("a"), "a");
    repository.sh("test ! -e a");
    assert_eq!(repository.uncommitted(), "");
}

#[test]
fn a_run_in_the_checkout_lands_its_verified_files_and_no_later_edit() {
    let repository = Repository::new();
    let run = repository
        .finished("", &format!("{}; echo a > a; git add -N a; rm other.txt", set("1", "one")));
    repository.sh("echo later >> a");
    let checks = repository.calls("check");
    repository.lands(&run);
    assert_eq!(repository.calls("check"), checks);
    assert_eq!((repository.on_main("a"), repository.read("a")), ("a".into(), "a\nlater\n".into()));
    assert_eq!(repository.uncommitted(), " M a\n");
    repository.is_sound(&run);
}

#[test]
fn what_was_uncommitted_at_the_start_is_kept_and_does_not_land() {
    let repository = Repository::new();
    repository.sh(&format!("{}; echo mine > mine.txt", set("9", "mine")));
    let run = repository.finished("", &set("1", "one"));
    let checks = repository.calls("check");
    repository.lands(&run);
    assert!(repository.calls("check") > checks, "the tree that lands was never checked before");
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 9");
    assert_eq!(repository.read("list.txt"), "one\n2\n3\n4\n5\n6\n7\n8\nmine\n");
    assert_eq!(repository.uncommitted(), " M list.txt\n?? mine.txt\n");
    assert_eq!(repository.worktree_count(), 0);
    repository.is_sound(&run);
}

#[test]
fn the_repair_of_a_run_in_the_checkout_is_made_in_a_worktree() {
    let repository = Repository::new();
    let run = repository.finished("", "echo x > fire");
    repository.sh("echo x > fuel; git add fuel; git commit -qm Fuel");
    repository.returns(&run);
    repository.working("mv fire safe", "resume").exits(0);
    assert_eq!(repository.uncommitted(), "?? fire\n");
    repository.lands(&run);
    assert_eq!(repository.uncommitted(), "");
    repository.run("verify").exits(0);
}

#[test]
fn work_that_the_user_has_committed_already_lands_as_that_commit() {
    let repository = Repository::new();
    repository.finished("", "echo a > a");
    repository.commit("true");
    assert_eq!(repository.lands("")["landing"]["commit"], repository.tip().trim());
    assert_eq!(repository.subjects(), "Theirs, Start");
}

#[test]
fn line_ends_are_converted_as_git_does_and_odd_names_land() {
    let repository = Repository::new();
    repository.commit("echo '*.txt text eol=crlf' > .gitattributes");
    repository.sh("rm *.txt; git checkout .");
    repository.in_worktree(r"printf '10\r\n' >> list.txt; echo a > '-a *é'; rm other.txt; mkdir other.txt; echo b > other.txt/b");
    repository.commit(r"printf '0\r\n' | cat - list.txt > new; mv new list.txt");
    repository.lands("");
    assert_eq!(repository.on_main("list.txt"), "0 1 2 3 4 5 6 7 8 9 10");
    has(&repository.read("list.txt"), "9\r\n10\r\n");
    assert_eq!(
        (repository.read("-a *é"), repository.read("other.txt/b")),
        ("a\n".into(), "b\n".into())
    );
    assert_eq!(repository.uncommitted(), "");
    repository.run("verify").exits(0);
}
