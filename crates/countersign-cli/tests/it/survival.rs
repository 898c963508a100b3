//! Runs survive `git clean`, and follow a project that is renamed, copied or merged from a worktree.

use countersign::{Engine, Filter};
use serde_json::{Value, json};

use crate::project::*;

const GIT: &str = "export HOME=/nonexistent GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_NAME=test \
    GIT_COMMITTER_NAME=test GIT_AUTHOR_EMAIL=test@example.invalid GIT_COMMITTER_EMAIL=test@example.invalid";
const INIT: &str = "git init -q -b main . && git add -A && git commit -qm start";
const START: &str = "countersign start quick-task --goal Greet --criterion Hello";
const RUN: &str = "countersign run quick-task --goal Greet --criterion Hello";

/// Runs a script that must succeed.
#[track_caller]
fn sh(project: &Project, script: &str) -> Ran {
    Ran::from(project.shell(&format!("set -e; {GIT}; {script}")).output().unwrap()).exits(0)
}

/// A project whose executor names its folder in its summary, as real ones do.
fn project(is_repository: bool) -> Project {
    let project = Project::with_agents(
        r#"on_execute() { echo hello > greeting.txt; say_done | sed "s|Wrote it|Wrote $PWD/greeting.txt|"; }"#,
    );
    if is_repository {
        sh(&project, INIT);
    }
    project
}

fn only_run(project: &Project) -> String {
    let runs = project.json("list")["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    id(&runs[0]).to_owned()
}

#[test]
fn a_run_goes_on_when_its_executor_cleans_the_checkout() {
    let project = Project::with_agents(
        "on_execute() { git clean -qffdx; echo hello > greeting.txt; say_done; }",
    );
    sh(&project, &format!("{INIT}; {RUN}; countersign verify --require complete"));
    let pages = format!(".countersign/{}", only_run(&project));
    has(&project.read(&format!("{pages}/process-id.txt")), "greet");
    assert!(!project.path(&format!("{pages}/journal.jsonl")).exists());
    assert_eq!(sh(&project, "git status --porcelain").out, "?? greeting.txt\n");

    sh(&project, &format!("rm {pages}/final/delivery.md"));
    has(&project.run("verify").exits(1).out, "final/delivery.md (missing)");
}

#[test]
fn a_clean_during_a_review_loses_no_work_and_no_call() {
    let project = Project::with_agents(
        r#"on_review() { git clean -qffdx; echo '{"verdict":"pass","summary":"It holds"}'; }"#,
    );
    sh(&project, &format!("{INIT}; {RUN}; countersign verify --require complete"));
    assert_eq!(project.read("greeting.txt"), "hello\n");
    assert_eq!([project.calls("execute"), project.calls("review")], [1, 1]);
}

#[test]
fn a_stashed_file_is_left_for_the_stash_to_bring_back() {
    let project = project(true);
    let until_the_review = "countersign resume --role planner --role executor || true";
    sh(&project, &format!("{START}; {until_the_review}; test -f greeting.txt"));
    sh(&project, "git stash -qu; git clean -qffdx; countersign advance || true; git stash pop -q");
    sh(&project, "countersign resume; countersign verify --require complete");
}

#[test]
fn a_run_with_no_check_saves_the_digests_of_its_files() {
    let project = Project::configured("mode = \"autonomous\"");
    // Only a file that has been at rest for a moment is cached.
    sh(&project, &format!("{INIT}; sleep 2.1; {START}"));
    has(&sh(&project, "ls .git/countersign/.countersign/.cache").out, "digests-");
}

#[test]
fn cleaned_pages_are_not_missed_and_only_a_write_brings_them_back() {
    let project = project(true);
    sh(&project, &format!("{RUN}; git add -A; git clean -qffdx"));
    sh(&project, "countersign verify --require complete; countersign status; countersign next");
    let run = only_run(&project);
    let engine = Engine::open(project.path(".countersign")).unwrap();
    assert_eq!(engine.list(&Filter::all()).unwrap()[0].run.as_str(), run);
    has(&project.text("--store .countersign list"), &run);
    assert!(Engine::open(project.path("runs")).unwrap().list(&Filter::all()).unwrap().is_empty());
    assert!(!project.path(".countersign").exists());

    sh(
        &project,
        &format!("countersign --store '{}' export; countersign verify", engine.location()),
    );
    has(&project.read(&format!(".countersign/{run}/final/delivery.md")), "Greet");
    assert_eq!(project.read(".countersign/.gitignore"), "*\n");
    project.text("prune --older-than 0s");
    assert!(!project.path(&format!(".countersign/{run}")).exists());
}

#[test]
fn a_project_that_becomes_a_repository_keeps_its_runs() {
    for outer in ["true", "git init -q .."] {
        let project = project(false);
        sh(&project, &format!("{outer}; {START}; {INIT}; countersign status; countersign verify"));
        assert!(!project.path(".git/countersign").exists());
        sh(&project, "countersign resume; git add -A; rm -rf ../.git; git clean -qffdx");
        project.text("verify --require complete");
    }
}

#[test]
fn a_copy_drives_itself_and_leaves_the_original_alone() {
    for is_repository in [true, false] {
        let project = project(is_repository);
        let said =
            sh(&project, &format!("{START}; cp -R . ../copy; cd ../copy; countersign resume"));
        has(&said.err, "Its work folder is now");
        assert_eq!(project.read("../copy/greeting.txt"), "hello\n");
        assert!(!project.path("greeting.txt").exists());
        assert_eq!(sh(&project, "cd ../copy; countersign verify --require complete").err, "");
        has(&project.text("verify"), "It has not ended");
    }
}

#[test]
fn a_renamed_project_verifies_its_own_files_and_pages() {
    for is_repository in [true, false] {
        let project = project(is_repository);
        sh(&project, &format!("{RUN}; mv ../work ../renamed; mkdir ../work"));
        sh(&project, "cd ../renamed; countersign verify --require complete");
        let stale = "cd ../renamed; echo bye > greeting.txt; ! countersign verify";
        has(&sh(&project, stale).out, "greeting.txt");
    }
}

#[test]
fn a_project_that_is_renamed_within_its_repository_keeps_its_runs() {
    let project = project(false);
    sh(
        &project,
        &format!(
            "git init -q ..; {START}; mv ../work ../renamed; cd ../renamed
            countersign export; countersign resume
            rm -r .countersign; countersign verify --require complete"
        ),
    );
}

#[test]
fn a_merged_worktrees_run_is_verified_and_rechecked_in_the_main_checkout() {
    let project = project(true);
    sh(
        &project,
        &format!("git worktree add -q ../side; cd ../side; {RUN}; git add -A; git commit -qm work"),
    );
    let run = only_run(&project);
    has(&project.run(&format!("verify {run}")).exits(0).err, "side\", not to this folder");
    has(&project.text("list"), "side)");

    sh(&project, "git worktree remove ../side");
    has(&project.run("verify").exits(1).out, "greeting.txt");
    sh(&project, "git merge -q side");
    has(&project.run("verify --require complete").exits(0).err, "This run started in");
    sh(&project, "echo hello again > greeting.txt; countersign recheck; countersign resume");
    // The run is now the main checkout's, whatever takes the worktree's place.
    sh(&project, "git worktree add -q ../side side");
    assert_eq!(project.run("verify --require complete").exits(0).err, "");
}

#[test]
fn an_abandoned_worktrees_run_is_not_taken_up_unasked() {
    let project = project(true);
    let own = project.start("quick-task", "autonomous");
    sh(&project, &format!("git worktree add -q ../side; cd ../side; {START}; cd ../work"));
    sh(&project, "git worktree remove ../side");
    assert_eq!(project.json("next")["run"], own["run"]);
    assert_eq!(project.json("work --until-idle")["ended"], json!(1));
}

#[test]
fn a_moved_worktree_keeps_its_run() {
    let project = project(true);
    sh(&project, &format!("git worktree add -q ../side; cd ../side; {START}; cd ../work"));
    sh(&project, "git worktree move ../side ../moved; cd ../moved; countersign resume");
    let verified: Value = project.json(&format!("verify {}", only_run(&project)));
    assert!(verified["work_folder"].as_str().unwrap().ends_with("/moved"));
}

#[test]
fn a_run_of_another_folder_never_follows_the_store() {
    let (project, other) = (project(true), project(false));
    let store = project.path(".countersign");
    sh(&other, &format!("{START} --store '{}'", store.display()));
    let run = only_run(&project);
    has(&project.run(&format!("next {run}")).exits(0).err, "not to this folder");
    drop(other);
    project.run(&format!("verify {run}")).exits(1);
    project.refused("next", "not_found");
}
