use countersign_contract::{ErrorCode, Mode};
use countersign_host::{Project, read_input};

use crate::support::Tree;

const REPOSITORY: &str = "
    export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
    git config --global user.name test; git config --global user.email test@example.invalid
    git config --global protocol.file.allow always
    git init -q main; mkdir main/app; touch main/app/countersign.toml
    git -C main add .; git -C main commit -qm start";

/// The work folder and the store that are found from `from`.
fn places(tree: &Tree, from: &str) -> [String; 2] {
    let project = Project::discover(&tree.at(from)).unwrap();
    [project.work_folder, project.store_folder]
        .map(|path| path.strip_prefix(&tree.root).unwrap().to_string())
}

#[test]
fn the_nearest_configuration_gives_the_work_folder() {
    let tree = Tree::with(&["app/src/deep/a", "bare/a"]);
    tree.write("app/countersign.toml", "\u{feff}mode = \"autonomous\"\r\n");
    tree.link("shortcut", "app/src");
    assert_eq!(places(&tree, "shortcut/deep"), ["app", "app/.countersign"]);
    assert_eq!(places(&tree, "bare"), ["bare", "bare/.countersign"]);
    let mode = |from| Project::discover(&tree.at(from)).unwrap().config().unwrap().mode;
    assert_eq!((mode("app"), mode("bare")), (Some(Mode::Autonomous), None));
    assert_eq!(Project::discover(&tree.at("missing")).unwrap_err().code, ErrorCode::NotFound);
    assert!(Project::discover(&tree.at("bare/a")).is_err());
}

#[test]
fn a_broken_configuration_is_found_and_refused_line_by_line() {
    let tree = Tree::with(&["linked/a"]);
    tree.write(
        "countersign.toml",
        "mode = \"auto\"\nignore = [\"/abs\"]\n[checks.t]\nrun = \"\"\n",
    );
    let refusal = Project::discover(&tree.root).unwrap().config().unwrap_err();
    let lines: Vec<_> = refusal.problems.iter().map(|problem| problem.line).collect();
    assert_eq!(lines, [Some(1), Some(2), Some(4)], "{refusal}");
    tree.link("linked/countersign.toml", "nothing");
    let refusal = Project::discover(&tree.at("linked")).unwrap().config().unwrap_err();
    assert_eq!(refusal.code, ErrorCode::NotFound);
}

#[test]
fn worktrees_share_the_main_ones_store() {
    let tree = Tree::with(&[]);
    tree.shell(&format!(
        "{REPOSITORY}
        git -C main worktree add -q ../side; git -C main worktree add -q trees/inner
        touch main/countersign.toml"
    ));
    assert_eq!(places(&tree, "main/app"), ["main/app", "main/app/.countersign"]);
    assert_eq!(places(&tree, "side/app"), ["side/app", "main/app/.countersign"]);
    assert_eq!(places(&tree, "side"), ["side", "main/.countersign"]);
    assert_eq!(places(&tree, "main/trees/inner"), ["main/trees/inner", "main/.countersign"]);
    tree.shell("mv main moved");
    assert_eq!(places(&tree, "side"), ["side", "side/.countersign"]);
}

#[test]
fn bare_repositories_and_submodules_have_one_store_each() {
    let tree = Tree::with(&[]);
    tree.shell(&format!(
        "{REPOSITORY}
        git clone -q --bare main hub/.git; git -C hub/.git worktree add -q ../../one
        git clone -q --separate-git-dir apart.git main first; git -C first worktree add -q ../second
        git init -q outer; git -C outer submodule -q add ../main part
        git -C outer/part worktree add -q ../../part-side"
    ));
    assert_eq!(places(&tree, "one/app")[1], "hub/.git/countersign/app/.countersign");
    assert_eq!(places(&tree, "first")[1], places(&tree, "second")[1]);
    assert_eq!(places(&tree, "outer/part"), ["outer/part", "outer/part/.countersign"]);
    assert_eq!(places(&tree, "part-side"), ["part-side", "outer/part/.countersign"]);
}

#[test]
fn input_is_bounded_and_its_faults_are_named() {
    let tree = Tree::with(&["four"]);
    let read = |path, most| read_input(&tree.at(path), "the plan", most, "plan_file_bytes");
    assert_eq!(read("four", 4).unwrap(), b"four");
    assert_eq!(read("four", usize::MAX).unwrap(), b"four");
    for (path, code, words) in [
        ("four", ErrorCode::LimitExceeded, "plan_file_bytes"),
        ("/dev/zero", ErrorCode::LimitExceeded, "plan_file_bytes"),
        ("missing", ErrorCode::NotFound, "does not exist"),
        (".", ErrorCode::InvalidInput, "is a folder"),
    ] {
        let refusal = read(path, 3).unwrap_err();
        assert!(refusal.code == code && refusal.message.contains(words), "{refusal}");
    }
}
