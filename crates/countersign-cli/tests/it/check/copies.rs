//! What a scratch copy has, and what it leaves alone.

use rustix::process::Signal;

use super::*;
use crate::project::{Running, has};

const LIST_SCRATCH: &str = "find ../scratch* -mindepth 2";

/// Fails unless the baseline, which runs in a copy, passes.
#[track_caller]
fn passes_in_a_copy(branch: &Branch, line: &str) {
    let checkup = branch.try_sh(&format!("{line} --base main --json")).exits(0).json();
    assert_eq!(checkup["checks"][0]["baseline"]["outcome"], "passed", "{checkup:#}");
}

#[test]
fn a_copy_has_installed_packages_and_its_own_git_and_leaves_the_original_alone() {
    let test = r#"set -e
        [ -f node_modules/left/index.js ] && [ -f .env ] && [ "$(git describe --tags --abbrev=0)" = v1 ] || exit 1
        if [ -n "$COUNTERSIGN_COPY" ]; then
          [ "$(cat node_modules/@own/lib/version)" = old ] && [ "$(cat absolute)" = old ] || exit 1
          [ -z "$(git status --porcelain --untracked-files=no)" ] && [ ! -e target ] || exit 1
          echo spoiled | tee .env absolute; mkdir -p node_modules/.cache/x locked/in; chmod 500 locked
          git commit -qam spoiled; git tag -f v1
        fi"#;
    let ignored = "report.xml\nnode_modules\n.env\nabsolute\ntarget\n";
    let branch = green(&[("tests/env.sh", test), (".gitignore", ignored), ("lib/version", "old")]);
    branch.write(&[("node_modules/left/index.js", ""), (".env", "A=1"), ("target/x", "")]);
    branch.write(&[("lib/version", "new")]);
    branch.sh("git tag v1; mkdir node_modules/@own; ln -s ../../lib node_modules/@own/lib; ln -s \"$(pwd -P)/lib/version\" absolute");
    let state =
        "cat .env lib/version slug.sh; git for-each-ref; cksum .git/index; ls -A node_modules";
    let before = branch.sh(state);
    // As in a git hook.
    passes_in_a_copy(&branch, "GIT_DIR=$PWD/.git countersign check");
    assert_eq!(branch.sh(state), before);
    assert_eq!(branch.sh(LIST_SCRATCH), "");
    has(&branch.sh("ls -ld ../scratch*/*"), "drwx------");
}

#[test]
fn a_project_inside_a_larger_repository_finds_what_lies_around_it() {
    let config = "[checks.tests]\nrun = \"cat ../../root ../shared/file own && git ls-files --error-unmatch own\"\n";
    let branch = Branch::of(&[
        ("root", ""),
        ("packages/shared/file", ""),
        ("packages/slug/own", "old"),
        ("packages/slug/countersign.toml", config),
    ]);
    branch.write(&[("packages/slug/own", "new")]);
    passes_in_a_copy(&branch, "cd packages/slug; countersign check");
}

#[test]
fn a_file_and_a_folder_can_change_places_and_no_edit_follows_a_link() {
    let config =
        "[checks.tests]\nrun = \"test -z \\\"$COUNTERSIGN_COPY\\\" || cat a b/file c/file\"\n";
    let branch =
        Branch::of(&[("countersign.toml", config), ("a", ""), ("b/file", ""), ("c/file", "old")]);
    branch.sh("rm -r a b c; mkdir a ../outside; touch a/file b; echo mine > ../outside/file; ln -s ../outside c");
    passes_in_a_copy(&branch, "countersign check");
    assert_eq!(branch.0.read("../outside/file"), "mine\n");
}

#[test]
fn a_test_that_fails_in_any_copy_is_told_from_one_that_the_branch_broke() {
    let at_home = "[ -d ../sibling ]\n";
    let branch = green(&[("tests/home.sh", at_home)]);
    branch.write(&[("../sibling/file", ""), ("tests/more.sh", LOWER)]);
    has(&branch.text(1), "slug::home cannot be tried as it was, since it fails in any copy");
}

#[test]
fn what_a_killed_process_left_is_removed_by_the_next() {
    let hangs = "[ -z \"$COUNTERSIGN_COPY\" ] || [ -z \"$PID\" ] || { echo $$ > \"$PID\"; exec sleep 100; }";
    let branch = green(&[("tests/hangs.sh", hangs)]);
    branch.write(&[("slug.sh", FIX)]);
    let line = "PID=$PWD/../pid exec countersign check --base main";
    let running = Running(Some(branch.shell(line).spawn().unwrap()));
    branch.0.process_in("../pid");
    // A copy that is in use is not taken for a leftover.
    branch.text(0);
    has(&branch.sh(LIST_SCRATCH), "slug.sh");
    running.signal(Signal::KILL);
    running.wait();
    branch.sh("countersign check");
    assert_eq!(branch.sh(LIST_SCRATCH), "");
}

#[test]
fn a_scratch_space_that_cannot_be_used_is_named() {
    let branch = green(&[]);
    let text = branch.try_sh("COUNTERSIGN_SCRATCH=$PWD/inside countersign check").exits(1).out;
    has(&text, "is in the work folder). Name one in COUNTERSIGN_SCRATCH");
}
