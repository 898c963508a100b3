//! In a repository, the work is what git would commit.

use std::io::ErrorKind;

use countersign_engine::host::work::{ContentKind, Standing, StartingFiles};

use crate::support::Tree;
use crate::work::{NOTHING, Patterns, Run, file, repository};

#[test]
fn a_clean_start_is_only_its_commit_and_git_gives_the_contents_back() {
    let tree = repository(&["a", "dir/b", "dir.c", "gone"], "ln -s a link; seq 300 | xargs touch");
    let run = Run::start(&tree);
    assert!(run.stored_bytes() < 500, "{:?}", run.point);
    assert_eq!(run.point.to_keep, NOTHING);
    assert_eq!(run.changes(), NOTHING);

    tree.shell("echo x > dir/b; rm gone; echo y > new; chmod +x a; ln -sf dir.c link");
    assert_eq!(run.changes(), ["~a", "~dir/b", "-gone", "~link", "+new"]);
    assert_eq!(run.starting_content("dir/b"), Some(file("dir/b")));
    assert_eq!(run.starting_content("link").unwrap().kind, ContentKind::Link);
    assert_eq!(
        [run.standing("gone"), run.standing("new")],
        [Standing::Tracked, Standing::Untracked]
    );
    for (path, difference) in run.scan().differing {
        let content = run.folder.content(&path, 100).unwrap();
        assert_eq!(content.map(|content| content.digest()), difference.now, "{path}");
    }
    let before = run.scan().differing["dir/b"].start.unwrap();
    let give =
        |path, most| run.folder.committed(run.commit(), &[(path, before)], most).unwrap().len();
    assert_eq!([give("dir/b", 5), give("dir/b", 4), give("a", 100)], [1, 0, 0]);

    tree.shell("git add -A; git commit -qm second");
    assert_eq!(
        run.changes(),
        ["~a", "~dir/b", "-gone", "~link", "+new"],
        "a commit changes nothing"
    );
}

#[test]
fn uncommitted_changes_are_part_of_the_start() {
    let tree = repository(&["edited", "deleted", "same"], "");
    tree.shell("echo mine > edited; rm deleted; echo n > notes");
    let run = Run::start(&tree);
    assert_eq!(run.point.uncommitted, ["deleted", "edited", "notes"]);
    assert_eq!(run.point.to_keep, ["edited", "notes"]);
    assert_eq!(run.changes(), NOTHING);
    tree.shell("git stash -qu");
    assert_eq!(run.changes(), ["+deleted", "~edited", "-notes"]);
}

#[test]
fn nothing_in_the_index_or_the_rules_hides_an_edit_to_a_tracked_file() {
    let tree =
        repository(&["a", "b", "c", "d", "out/kept"], "echo out > .gitignore; git add -f out");
    let run = Run::start(&tree);
    tree.shell(
        "git update-index --assume-unchanged a; git update-index --skip-worktree b c
         echo d >> .git/info/exclude; for f in a b d out/kept out/new; do echo x > $f; done; rm c
         git replace $(git rev-parse HEAD:a) $(git hash-object -w a)",
    );
    assert_eq!(run.changes(), ["~a", "~b", "-c", "~d", "~out/kept"]);
    assert_eq!(run.starting_content("a"), Some(file("a")));
}

#[test]
fn a_sparse_checkout_has_deleted_nothing_but_cannot_be_narrowed_to_hide_a_file() {
    let tree = repository(&["in/a", "out/b", "tests/c"], "");
    tree.shell("git sparse-checkout set --sparse-index in tests");
    let run = Run::start(&tree);
    assert_eq!((run.changes(), &run.point.uncommitted), (vec![], &vec![]));
    assert_eq!(run.moved(&tree, run.spelled_out()).changes(), NOTHING);
    tree.shell("git sparse-checkout set in out");
    assert_eq!(run.changes(), ["-tests/c"]);
}

#[test]
fn a_subfolder_follows_the_rules_above_it_and_sees_nothing_beside_it() {
    let top = repository(&["packages/p/a", "packages/other"], "echo .env > .gitignore");
    let tree = Tree::existing(top.at("packages/p"));
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, NOTHING);
    tree.shell("echo x > a; echo x > .env; echo x > ../other; echo x > ':odd*'");
    assert_eq!(run.changes(), ["+:odd*", "~a"]);
    assert_eq!(run.starting_content("a"), Some(file("packages/p/a")));
}

#[test]
fn a_folder_that_its_repository_ignores_whole_is_outside_git() {
    let top = repository(&["a", "scratch/p/b"], "echo scratch > .gitignore");
    let run = Run::start(&Tree::existing(top.at("scratch/p")));
    assert_eq!((&run.point.files.git, &run.point.to_keep), (&None, &vec!["b".to_owned()]));
}

#[test]
fn a_linked_worktree_is_a_work_folder_of_its_own_and_no_part_of_the_one_around_it() {
    let tree = repository(&["a", "test_a"], "");
    let outer = Run::start(&tree);
    tree.shell("git worktree add -q trees/one");
    let inner = Run::start(&Tree::existing(tree.at("trees/one")));
    tree.write("trees/one/a", "x");
    assert_eq!(outer.changes(), NOTHING);
    assert_eq!(inner.changes(), ["~a"]);
}

#[test]
fn a_submodule_is_its_commit_and_its_uncommitted_changes() {
    let library = repository(&["x", "y"], "echo junk > .gitignore");
    let add = format!("git -c protocol.file.allow=always submodule -q add {} lib", library.root);
    let tree = repository(&["a"], &add);
    let run = Run::start(&tree);
    assert_eq!(run.point.to_keep, NOTHING);
    tree.shell("cd lib; echo 1 > x; rm y; echo 1 > z; echo 1 > junk");
    assert_eq!(run.changes(), ["~lib/x", "-lib/y", "+lib/z"]);
    assert_eq!(run.starting_content("lib/x"), Some(file("x")));
    tree.shell("cd lib; git add -A; git commit -qm more");
    assert_eq!(run.changes(), ["~lib"]);
    assert_eq!(run.starting_content("lib").unwrap().kind, ContentKind::Submodule);

    tree.shell("git commit -qam bump");
    let clone = Tree::with(&[]);
    clone.shell(&format!("git clone -q --depth 1 file://{} .", tree.root));
    assert_eq!(run.moved(&clone, run.spelled_out()).scan(), run.scan(), "not checked out");
}

#[test]
fn a_nested_repository_is_like_a_submodule_and_a_false_one_hides_nothing() {
    let tree = repository(&["a", "src/b"], "");
    let run = Run::start(&tree);
    tree.shell(
        "git init -q inner; touch inner/old; git -C inner add .; git -C inner commit -qm c
         touch inner/new; git init -q unborn; touch unborn/c; mkdir -p false/.git; touch false/d
         git init -q src; echo x > src/b; git -C src add .; git -C src commit -qm c",
    );
    assert_eq!(run.changes(), ["+false/d", "+inner", "+inner/new", "~src/b", "+unborn/c"]);
}

#[test]
fn a_spelled_out_start_needs_neither_the_commit_nor_a_repository() {
    let tree = repository(&["a", "b", "kept.o"], "echo '*.o' > .gitignore; git add -f kept.o");
    let run = Run::start(&tree);
    tree.shell("echo x > a; rm b; echo x > c; git add -A; git commit -qm work");
    let (shallow, archive) = (Tree::with(&[]), Tree::with(&["built.o"]));
    shallow.shell(&format!("git clone -q --depth 1 file://{} .", tree.root));
    archive.shell(&format!("git -C {} archive HEAD | tar x", tree.root));
    for copy in [&shallow, &archive] {
        assert_eq!(run.moved(copy, run.spelled_out()).changes(), ["~a", "-b", "+c"]);
        let error = run.moved(copy, run.point.files.clone()).try_scan().unwrap_err().to_string();
        assert!(error.contains(run.commit()), "{error}");
    }
}

#[test]
fn with_a_base_the_branch_is_the_work() {
    let tree = repository(&["a", "b", "c"], "");
    tree.shell(
        "git switch -qc topic; echo x > a; git rm -q b; git commit -qam t
         git switch -q main; echo x > c; git commit -qam m; git switch -q topic; touch new",
    );
    let run = Run::try_start(&tree, Patterns::default(), Some("main")).unwrap();
    assert_eq!(run.changes(), ["~a", "-b", "+new"]);
    assert_eq!(run.starting_content("a"), Some(file("a")));
    for (tree, base) in
        [(&tree, "nowhere"), (&tree, "--all"), (&tree, "@{u}"), (&Tree::with(&[]), "main")]
    {
        let error = Run::try_start(tree, Patterns::default(), Some(base)).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
}

#[test]
fn a_kept_commit_outlives_collection_until_it_is_released() {
    let tree = repository(&["a"], "");
    let run = Run::start(&tree);
    run.folder.keep_commit("any text: ..~", run.commit()).unwrap();
    let collect = "git reflog expire --expire=now --all; git gc -q --prune=now";
    tree.shell(&format!("echo x > a; git commit -qa --amend -m other; {collect}"));
    run.folder.release_commits("another keeper").unwrap();
    assert_eq!(run.starting_content("a"), Some(file("a")));
    run.folder.release_commits("any text: ..~").unwrap();
    tree.shell(collect);
    assert!(run.try_scan().unwrap_err().to_string().contains("lacks the commit"));
}

#[test]
fn a_start_of_format_1_keeps_its_bytes_and_its_own_rules() {
    let digest = file("a").digest();
    let stored = format!(r#"{{"files":{{"a":"{digest}"}},"rules":{{".gitignore":"test_*\n"}}}}"#);
    let start: StartingFiles = serde_json::from_str(&stored).unwrap();
    assert_eq!(serde_json::to_string(&start).unwrap(), stored);

    let tree =
        repository(&["a", "b", "test_c"], "echo 'test_*' > .gitignore; echo b > .git/info/exclude");
    let run = Run::start(&tree).moved(&tree, start);
    assert_eq!(run.changes(), ["+.gitignore", "+b"]);
    assert_eq!(run.ignored_changes(), NOTHING);
}
