//! Files that are covered though git would not commit them, and files that are only by-products.

use std::fs::File;

use countersign_engine::host::work::Standing;

use crate::support::{Tree, again, given};
use crate::work::{NOTHING, Patterns, Run, both, repository};

#[test]
fn watched_files_are_covered_where_they_are_ignored_or_left_out() {
    let files = ["data/in.csv", "data/other", "gen/golden", "gen/other", "local/test_a", "local/b"];
    for tree in both(&files, "data\nlocal\n") {
        let patterns = Patterns {
            leave_out: &["gen"],
            protected: &["gen/golden", "missing/**"],
            watched: &["{data,x/y}/*.csv"],
            ..Patterns::default()
        };
        let run = Run::covering(&tree, patterns);
        assert_eq!(Vec::from_iter(&run.point.unmatched), ["missing/**"]);
        assert_eq!(Vec::from_iter(&run.point.files.ignored), ["data/in.csv", "local/test_a"]);
        assert_eq!(run.changes(), NOTHING);
        assert!(!run.spelled_out().files.contains_key("data/in.csv"));
        files.iter().for_each(|path| tree.write(path, "edited"));
        assert_eq!(run.changes(), ["~data/in.csv", "~gen/golden", "~local/test_a"]);
        tree.shell("rm gen/* local/test_a");
        assert_eq!(run.changes(), ["~data/in.csv", "-gen/golden", "-local/test_a"]);
        assert_eq!(
            [run.standing("data/in.csv"), run.standing("local/test_a")],
            [Standing::Ignored; 2]
        );
    }
}

#[test]
fn a_wildcard_leads_into_no_cache_and_no_dependency() {
    for tree in both(&["tests/a"], "__pycache__\nnode_modules\nbuild\n.DS_Store\nhtmlcov\n") {
        let patterns = Patterns {
            protected: &["tests", "**/*.snap"],
            watched: &["node_modules/mine"],
            ..Patterns::default()
        };
        let run = Run::covering(&tree, patterns);
        for path in [
            "tests/__pycache__/test_a.pyc",
            "tests/.DS_Store",
            "tests/htmlcov/index.html",
            "tests/htmlcov/conftest.py",
            "node_modules/p/a.snap",
            "node_modules/p/test_p",
            "node_modules/mine/index.js",
            "build/test_copy",
            "build/b.snap",
        ] {
            tree.write(path, "");
        }
        assert_eq!(
            run.changes(),
            ["+build/b.snap", "+node_modules/mine/index.js", "+tests/htmlcov/conftest.py"]
        );
    }
}

#[test]
fn watched_files_are_covered_behind_links() {
    for tree in both(&["tests/a"], "") {
        let outside = Tree::with(&["one", "many/two"]);
        tree.link("tests/file", outside.at("one"));
        tree.link("tests/folder", outside.at("many"));
        tree.link("tests/circle", "..");
        tree.link("unwatched", &outside.root);
        outside.link("many/again", ".");
        let run = Run::covering(&tree, Patterns { protected: &["tests"], ..Patterns::default() });
        outside.shell("echo x > one; echo x > many/two");
        assert_eq!(run.changes(), ["~tests/file/(target)", "~tests/folder/two"]);
        assert_eq!(run.standing("tests/folder/two"), Standing::Ignored);
        assert_eq!(run.folder.content("tests/folder/two", 99).unwrap(), None);
    }
}

#[test]
fn a_commit_in_a_submodule_hides_no_change_to_a_protected_file() {
    let inner = "git init -q lib; git -C lib add .; git -C lib commit -qm c";
    let tree = repository(&["lib/golden"], inner);
    let run = Run::covering(&tree, Patterns { protected: &["lib/golden"], ..Patterns::default() });
    tree.shell("echo x > lib/golden; git -C lib commit -qam changed");
    assert_eq!(run.changes(), ["~lib", "~lib/golden"]);
}

#[test]
fn what_tools_write_by_themselves_is_disposable_and_source_code_never_is() {
    let disposable = [
        "__pycache__/a.pyc",
        ".pytest_cache/v/cache/nodeids",
        ".coverage",
        ".coverage.host.12.X",
        "coverage.xml",
        "htmlcov/coverage_html_cb.js",
        "target/CACHEDIR.TAG",
        "target/debug/app",
        "src/.DS_Store",
        "run.log",
        "nohup.out",
        ".a.py.swp",
        ".aider.chat.history.md",
    ];
    let work = [
        ".coveragerc",
        "__pycache__/helper.py",
        "htmlcov/a.js",
        "src/target/CACHEDIR.TAG",
        "target/lib.rs",
        "Cargo.lock",
        "tests/expected.log",
    ];
    for tree in both(&["Cargo.toml"], "") {
        let run = Run::covering(&tree, Patterns { protected: &["tests"], ..Patterns::default() });
        disposable.iter().chain(&work).for_each(|path| tree.write(path, ""));
        let differing = run.scan().differing;
        disposable
            .iter()
            .for_each(|path| assert_eq!(differing[*path].standing, Standing::Disposable, "{path}"));
        work.iter()
            .for_each(|path| assert_eq!(differing[*path].standing, Standing::Untracked, "{path}"));
    }
    for tree in both(&["expected.log"], "") {
        let run = Run::start(&tree);
        tree.write("expected.log", "edited");
        assert_eq!(run.standing("expected.log"), Standing::Tracked);
    }
}

#[test]
fn our_own_output_is_known_by_its_identity() {
    if let Some(root) = given() {
        let tree = Tree::existing(root);
        let run = Run::start(&tree);
        tree.shell("echo more >> printed.txt; cp printed.txt copy.txt");
        let standings = [run.standing("printed.txt"), run.standing("copy.txt")];
        return assert_eq!(standings, [Standing::OwnOutput, Standing::Untracked]);
    }
    for tree in both(&["a"], "") {
        let mut command =
            again("watching::our_own_output_is_known_by_its_identity", tree.root.as_str());
        command.stdout(File::create(tree.at("printed.txt")).unwrap());
        assert!(command.status().unwrap().success(), "{}", tree.text("printed.txt"));
    }
}
