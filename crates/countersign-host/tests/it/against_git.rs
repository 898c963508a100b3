//! Our list of files against git's own, on generated repositories.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Tree;
use crate::work::Run;

const FOLDERS: &[&str] = &["", "", "a/", "b/", "a/b/", "a.b/", "{a,b}/", "a/b/c d/"];
const NAMES: &[&str] = &["x", "y", "x.o", "y.o", "{x,y}", "[x]", "!x", "#x", ":x", "x ", "é", "X"];
const PATTERNS: &[&str] = &[
    "x",
    "/x",
    "*.o",
    "{x,y}",
    "*.{o,p}",
    "{a,b}",
    "[x]",
    "\\[x]",
    "[!x]",
    "[[:upper:]]",
    "\\!x",
    "#x",
    "\\#x",
    "x\\ ",
    "x ",
    "?",
    "*",
    "*/",
    "a",
    "a/",
    "/b",
    "a/*",
    "a/**",
    "**/b",
    "a/**/x",
    "b/*.o",
    "c d",
    "w",
    "w/a",
    "[",
    "**",
];
/// The work folder is `w`.
const RULE_FILES: &[&str] = &[
    ".gitignore",
    "w/.gitignore",
    "w/.gitignore",
    "w/a/.gitignore",
    "w/a/b/.gitignore",
    ".git/info/exclude",
    ".git/global",
];

fn paths() -> impl Strategy<Value = Vec<String>> {
    let path =
        (select(FOLDERS), select(NAMES)).prop_map(|(folder, name)| format!("w/{folder}{name}"));
    vec(path, 1..14)
}

fn rule_files() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    let line = (select(&["", "", "!"][..]), select(PATTERNS), select(&["\n", "\r\n"][..]));
    let line = line.prop_map(|(sign, pattern, end)| format!("{sign}{pattern}{end}"));
    vec((select(RULE_FILES), vec(line, 1..4).prop_map(|lines| lines.concat())), 0..5)
}

/// The files below `w` that `git add` would put in the next commit.
fn what_git_would_commit(top: &Tree) -> BTreeSet<String> {
    top.shell(
        "cp .git/index .git/trial; export GIT_INDEX_FILE=$PWD/.git/trial
         git add -A; git -C w ls-files -z > .git/listed",
    );
    top.text(".git/listed").split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn the_work_is_what_git_would_commit() {
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..Config::default()
    };
    let repositories = (paths(), paths(), rule_files(), paths(), rule_files());
    let outcome = TestRunner::new(config).run(
        &repositories,
        |(tracked, loose, rules, later, later_rules)| {
            let top = Tree::with(&["w/always"]);
            tracked.iter().for_each(|path| top.write(path, "committed"));
            top.shell(
                "git init -q; git config core.excludesFile $PWD/.git/global
             git add -A; git commit -qm first",
            );
            loose.iter().for_each(|path| top.write(path, "loose"));
            rules.iter().for_each(|(path, text)| top.write(path, text));

            let run = Run::start(&Tree::existing(top.at("w")));
            let mut ours: BTreeSet<String> = run.spelled_out().files.into_keys().collect();
            prop_assert_eq!(&ours, &what_git_would_commit(&top));

            std::fs::remove_file(top.at(&tracked[0])).unwrap();
            later.iter().for_each(|path| top.write(path, "later"));
            later_rules.iter().for_each(|(path, text)| top.write(path, text));
            for (path, difference) in run.scan().differing {
                if difference.now.is_some() {
                    ours.insert(path);
                } else {
                    ours.remove(&path);
                }
            }
            prop_assert_eq!(&ours, &what_git_would_commit(&top));
            Ok(())
        },
    );
    outcome.unwrap();
}
