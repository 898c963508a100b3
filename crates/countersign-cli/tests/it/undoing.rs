//! `undo` and `adopt`.

use std::fs;

use rustix::process::Signal;

use crate::project::*;

#[test]
fn an_undo_says_what_it_took_and_prints_the_command_that_brings_it_back() {
    let project = Project::with_agents(
        "on_execute() { echo hello > greeting.txt; echo new > lib.txt; say_done; }",
    );
    project.write("lib.txt", "old\n");
    project.commit_all();
    project.run(&format!("run quick-task {TASK}")).exits(0);
    project.write("mine.txt", "The user's\n");
    has(&project.text("undo"), "--to start");
    project.refused("undo --redo", "out_of_turn");
    project.refused("undo --to s9", "not_found");
    project.refused("undo --to start --as maker", "wrong_role");

    let said = project.text("undo --to start");
    has(&said, "  removed greeting.txt\n  restored lib.txt\n");
    assert_eq!(project.sh("git status --porcelain"), "?? mine.txt\n");
    project.run("verify").exits(1);

    has(&project.sh(said.split('`').nth(1).unwrap()), "restored greeting.txt");
    assert_eq!(project.read("lib.txt"), "new\n");
    project.run("verify --require complete").exits(0);
}

#[test]
fn an_undo_that_is_killed_is_finished_by_repeating_it_and_can_still_be_redone() {
    const FILES: usize = 3000;
    let project = Project::new();
    project.commit_all();
    let view = project.start("handoff", "autonomous");
    for number in 0..FILES {
        project.write(&format!("made/{number}.txt"), format!("{number}\n"));
    }
    project.until(view, "review");
    let left = || fs::read_dir(project.path("made")).map_or(0, Iterator::count);

    let undoing = project.spawn("undo --to start");
    eventually("a removed file", || !project.path("made/0.txt").exists());
    undoing.signal(Signal::KILL);
    undoing.wait();

    project.run("undo --to start").exits(0);
    assert_eq!(left(), 0);
    has(&project.text("undo --redo"), "in 3001 files");
    assert_eq!(project.read("greeting.txt"), "hello\n");
    assert_eq!(left(), FILES);
    for number in 0..FILES {
        assert_eq!(project.read(&format!("made/{number}.txt")), format!("{number}\n"));
    }
}

#[test]
fn adopted_paths_start_at_the_current_folder_and_leave_the_work() {
    let project = Project::new();
    for path in ["docs/guide.md", "old/gone.txt", "guide.md"] {
        project.write(path, "At the start\n");
    }
    project.commit_all();
    let view = project.start("handoff", "autonomous");
    project.sh("echo mine > docs/guide.md; rm -r old; echo work > guide.md");
    project.refused("adopt docs/gide.md", "not_found");
    project.refused("adopt ../check.sh", "invalid_input");

    let adopt = format!("adopt guide.md ../old/gone.txt --run {} --reason 'My notes'", id(&view));
    has(&project.sh(&format!("cd docs; countersign {adopt}")), "starting point: My notes");
    let files = project.json("diff --stat")["files"].take();
    assert_eq!(files.as_array().unwrap().len(), 1);
    assert_eq!(files[0]["path"], "guide.md");
    project.run("undo").exits(0);
    assert_eq!(project.read("guide.md"), "At the start\n");
    assert_eq!(project.read("docs/guide.md"), "mine\n");
}

#[test]
fn a_launched_agent_reads_the_diff_and_can_neither_adopt_nor_undo() {
    let project = Project::with_agents(
        r#"on_execute() {
            echo hello > greeting.txt
            countersign diff > ../seen
            for move in "adopt greeting.txt" "adopt . --user" "undo --to start --user"; do
                countersign $move 2>> ../said
            done
            say_done
        }"#,
    );
    project.run(&format!("run quick-task {TASK}")).exits(0);
    has(&project.read("../seen"), "+hello\n");
    assert_eq!(project.read("../said").matches("error (wrong_role)").count(), 3);
    has(&project.text("diff"), "+hello\n");
}

#[test]
fn a_refusal_names_every_file_that_could_not_be_brought_back() {
    let project = Project::configured("[limits]\nkept_file_bytes = 4096\n");
    project.start("handoff", "autonomous");
    for path in ["one.bin", "two.bin"] {
        project.write(path, path.repeat(1000));
    }
    project.write("small.txt", "small\n");
    let said = project.run("undo").exits(1).err;
    has(&said, "`one.bin`");
    has(&said, "`two.bin`");
    assert_eq!(project.read("small.txt"), "small\n");
}
