//! Repositories in unusual states, and files that are hard to read.

use std::process::Command;

use countersign_contract::Digest;
use countersign_engine::host::work::{ContentKind, Standing};

use crate::support::{Tree, again, given};
use crate::work::{NOTHING, Patterns, Run, file, repository};

fn passes(mut command: Command) {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

fn error_of_start(tree: &Tree) -> String {
    Run::try_start(tree, Patterns::default(), None).err().unwrap().to_string()
}

#[test]
fn a_repository_needs_git_and_another_folder_does_not() {
    if let Some(root) = given() {
        let error = error_of_start(&Tree::existing(root));
        assert!(error.contains("not on the PATH. Install git"), "{error}");
        return assert_eq!(Run::start(&Tree::with(&["a"])).point.to_keep, ["a"]);
    }
    let tree = repository(&["a"], "");
    let name = "odd_repositories::a_repository_needs_git_and_another_folder_does_not";
    let mut command = again(name, tree.root.as_str());
    command.env("PATH", tree.at("nothing"));
    passes(command);
}

#[test]
fn another_users_repository_is_refused_with_the_remedy() {
    if let Some(root) = given() {
        let error = error_of_start(&Tree::existing(root));
        return assert!(error.contains("another user owns it"), "{error}");
    }
    let tree = repository(&["a"], "");
    let name = "odd_repositories::another_users_repository_is_refused_with_the_remedy";
    let mut command = again(name, tree.root.as_str());
    command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    passes(command);
}

#[test]
fn a_broken_repository_is_an_error() {
    let tree = repository(&["a"], "");
    tree.write(".git/index", "damaged");
    assert!(error_of_start(&tree).contains("git status"));
    let worktree = Tree::with(&[]);
    worktree.write(".git", "gitdir: missing");
    assert!(error_of_start(&worktree).contains("git status"));
}

#[test]
fn a_read_is_not_steered_by_the_environment_and_neither_locks_nor_runs_anything() {
    if let Some(root) = given() {
        let tree = Tree::existing(root);
        let run = Run::start(&tree);
        run.folder.keep_commit("run", run.commit()).unwrap();
        tree.shell("echo x > a; touch personal");
        assert_eq!((run.changes(), run.standing("a")), (vec!["~a".to_owned()], Standing::Tracked));
        return;
    }
    let (tree, other) = (repository(&["a"], ""), repository(&["b"], ""));
    other.write("settings/git/ignore", "personal");
    tree.shell(
        "printf '#!/bin/sh\ntouch ran\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*
         git config core.fsmonitor $PWD/.git/hooks/reference-transaction
         cp .git/index .git/before; touch .git/index.lock",
    );
    let name = "odd_repositories::a_read_is_not_steered_by_the_environment_and_neither_locks_nor_runs_anything";
    let mut command = again(name, tree.root.as_str());
    command.env("GIT_DIR", other.at(".git")).env("GIT_INDEX_FILE", other.at(".git/index"));
    command.env("XDG_CONFIG_HOME", other.at("settings")).env("HOME", &other.root);
    passes(command);
    tree.shell("cmp .git/index .git/before; test ! -e ran");
}

#[test]
fn with_no_commit_every_file_is_listed() {
    let tree = Tree::with(&["a", "b", "c"]);
    tree.shell("git init -q; git add a; echo c > .git/info/exclude");
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, ["a", "b"]);
    tree.shell("echo x > b; git add -A; git commit -qm first");
    assert_eq!(run.changes(), ["~b"]);
    assert_eq!(run.folder.history(&run.point.files).unwrap().moves.len(), 1);
}

#[test]
fn a_merge_in_progress_is_a_start_like_any_other() {
    let tree = repository(&["a"], "");
    tree.shell(
        "git switch -qc topic; echo 1 > a; touch b; git add -A; git commit -qm t; git switch -q main
         echo 2 > a; git commit -qam m; git merge topic || true",
    );
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, ["a", "b"]);
    tree.write("a", "resolved");
    assert_eq!(run.changes(), ["~a"]);
}

#[test]
fn a_shallow_clone_works_but_for_a_base_that_it_lacks() {
    let origin = repository(&["a"], "");
    origin.shell("git branch old; echo x > a; git commit -qam second");
    let tree = Tree::with(&[]);
    tree.shell(&format!("git clone -q --depth 1 --no-single-branch file://{} .", origin.root));
    let run = Run::start(&tree);
    tree.write("a", "y");
    assert_eq!(run.starting_content("a"), Some(file("x\n")));
    let error = Run::try_start(&tree, Patterns::default(), Some("origin/old")).err().unwrap();
    assert!(error.to_string().contains("--unshallow"), "{error}");
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let origin = repository(&["a"], "git config uploadpack.allowFilter true");
    origin.shell("echo x > a; git commit -qam second");
    let tree = Tree::with(&[]);
    tree.shell(&format!("git clone -q --filter=blob:none file://{} .", origin.root));
    let scan =
        Run::try_start(&tree, Patterns::default(), Some("HEAD~")).and_then(|run| run.try_scan());
    assert!(scan.is_err(), "the old content of `a` is only at the origin");
}

#[test]
fn a_sha256_repository_works() {
    let tree = Tree::with(&["a", "b"]);
    tree.shell("git init -q --object-format=sha256; git add -A; git commit -qm first");
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, NOTHING);
    tree.write("a", "x");
    assert_eq!(run.changes(), ["~a"]);
    assert_eq!(run.starting_content("a"), Some(file("a")));
}

#[test]
fn converted_line_ends_cost_no_room_and_come_back_exactly() {
    for setting in
        ["git config core.autocrlf true", "echo '* text=auto eol=crlf' > .git/info/attributes"]
    {
        let tree = repository(
            &[],
            r"for n in $(seq 100); do printf 'a\nb\n' > $n; done; printf '\0\n' > bin",
        );
        tree.shell(&format!(r"{setting}; rm *; git checkout -q .; printf 'a\nb\n' > 7"));
        let run = Run::start(&tree);
        assert!(run.stored_bytes() < 500 && run.point.to_keep.is_empty(), "{:?}", run.point);
        assert_eq!(run.changes(), NOTHING);
        tree.shell(r"printf 'a\nb\n' > 1; printf 'a\r\nb\r\n' > 7");
        assert_eq!(run.changes(), ["~1", "~7"]);
        assert_eq!(run.starting_content("1"), Some(file("a\r\nb\r\n")));
        assert_eq!(run.starting_content("7"), Some(file("a\nb\n")));
        let from_base = Run::try_start(&tree, Patterns::default(), Some("HEAD")).unwrap();
        assert_eq!(from_base.changes(), NOTHING);
    }
}

#[test]
fn modes_that_git_does_not_heed_cost_no_room() {
    let tree = repository(&["a", "b"], "git config core.fileMode false");
    tree.shell("chmod +x a b");
    let run = Run::start(&tree);
    assert_eq!((run.changes(), &run.point.to_keep), (vec![], &vec![]));
    tree.write("a", "x");
    assert_eq!(run.starting_content("a").unwrap().kind, ContentKind::Executable);
}

#[test]
fn an_lfs_file_comes_back_from_the_local_objects_with_no_filter_run() {
    let id = Digest::of("large").to_string();
    let tree = Tree::with(&[]);
    tree.write(
        "big",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 5\n"),
    );
    tree.shell(
        "git init -q; echo 'big filter=lfs' > .gitattributes; git add -A; git commit -qm first",
    );
    tree.write(&format!(".git/lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]), "large");
    tree.write("big", "large");
    tree.shell("git config filter.lfs.clean 'touch ran'; git config filter.lfs.smudge 'touch ran'");
    let run = Run::start(&tree);
    assert_eq!((&run.point.to_keep, &run.point.uncommitted), (&vec![], &vec![]));
    tree.write("big", "other");
    assert_eq!(run.changes(), ["~big"]);
    assert_eq!(run.starting_content("big"), Some(file("large")));
    assert_eq!(Run::start(&tree).point.to_keep, ["big"], "git does not have this content");
}

#[test]
fn a_file_that_only_a_filter_could_make_again_is_kept_but_is_no_change() {
    let filter =
        "git config filter.upper.clean 'tr a-z A-Z'; echo '[ab] filter=upper' > .gitattributes";
    let tree = repository(&["a", "b"], filter);
    tree.write("b", "edited");
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, ["a", "b"]);
    assert_eq!(run.point.uncommitted, ["b"]);
    assert_eq!(Run::try_start(&tree, Patterns::default(), Some("HEAD")).unwrap().changes(), ["~b"]);
}

#[test]
fn a_large_binary_file_is_compared_but_not_handed_out() {
    let tree = repository(&[], "head -c 3000000 /dev/zero > big");
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, NOTHING);
    tree.shell("echo >> big");
    let start = Digest::of([b"file\0".as_slice(), &vec![0; 3_000_000]].concat());
    assert_eq!(run.scan().differing["big"].start, Some(start));
    assert_eq!(run.starting_content("big"), None);
    assert_eq!(run.folder.content("big", 1 << 20).unwrap(), None);
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_text_work_in_a_repository() {
    let tree = repository(&[], r#"echo 1 > "$(printf 'a\377\nb')"; printf '\376*' > .gitignore"#);
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, NOTHING);
    tree.shell(r#"echo 2 > "$(printf 'a\377\nb')"; touch "$(printf '\376x')""#);
    assert_eq!(run.changes(), ["~a\u{fffd}FF\nb"]);
    assert_eq!(run.starting_content("a\u{fffd}FF\nb"), Some(file("1\n")));
}

#[test]
fn a_path_that_is_too_long_fails_by_itself() {
    for tree in [repository(&["a"], ""), Tree::with(&["a"])] {
        let run = Run::start(&tree);
        tree.shell(
            "name=$(printf %0200d 0); mkdir $name; touch $name/file; echo x > a
             for n in $(seq 25); do mkdir up; mv $name up; mv up $name; done",
        );
        let differing = run.scan().differing;
        let faults: Vec<_> = differing.values().map(|found| found.fault.as_deref()).collect();
        assert_eq!(faults, [Some("its path is too long"), None]);
        let path = differing.keys().next().unwrap();
        assert_eq!(run.folder.content(path, 10).unwrap(), None);
        assert_eq!(run.ignored_changes(), NOTHING);
    }
}
