//! The contents that a run keeps, and the diffs that it gives.

use countersign::work::Diff;

use super::*;

fn text(diff: &Diff) -> String {
    diff.pages(64 << 10).map(|page| page.text).collect()
}

fn a_steps_diff_and_a_repairs_outlast_later_changes_to_the_file(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s1");
    scene.write("lib.txt", "first\n");
    task.claim_success().fault("c1", "artifact");
    scene.write("lib.txt", "mended\n");
    let review = task.claim_success().directive();
    task.go_to("execute s2");
    scene.write("lib.txt", "second\n");

    mentions(text(&review.repair_diff().unwrap()), &["-first\n+mended"]);
    mentions(text(&task.diff_of_step("s1").unwrap()), &["-12\n+mended"]);
    mentions(text(&task.diff_of_step("s2").unwrap()), &["-mended\n+second"]);
    mentions(text(&task.diff().unwrap()), &["-12\n+second"]);
    refused(task.diff_of_step("s3"), NotFound);
}

fn the_starting_commit_outlasts_its_branch_until_the_run_is_pruned(scene: &Scene) {
    repository(scene);
    scene.shell("git rev-parse HEAD > ../start");
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "new\n");
    task.claim_success().complete();
    let collect = "git reflog expire --expire=now --all; git gc -q --prune=now";
    scene.shell(&format!("git commit -qa --amend -m Rewritten; {collect}"));
    mentions(text(&scene.reopen(&task).diff().unwrap()), &["-12\n+new"]);

    assert_eq!(scene.engine().prune(Duration::ZERO).unwrap().len(), 1);
    scene.shell(&format!("{collect}; if git cat-file -e $(cat ../start); then exit 1; fi"));
}

fn an_ignored_files_text_is_never_shown(scene: &Scene) {
    scene.write(".gitignore", ".env\ndist/\n");
    scene.write(".env", "TOKEN=old-secret\n");
    repository(scene);
    scene.check("tests", sh("true").inputs([".env"]));
    let task = scene.autonomous(Flow::handoff());
    scene.write(".env", "TOKEN=new-secret\n");
    scene.write("dist/app.js", "built-secret");
    task.comply_with(json!({ "artifacts": ["dist/app.js", ".env"] })).awaits("review task");
    assert_eq!(task.changed_files(), [".env", "dist/app.js", "task.txt"]);
    let diff = task.diff().unwrap();
    omits(text(&diff), "secret");
    omits(String::from_utf8(diff.patch().unwrap()).unwrap(), "secret");
    omits(task.directive().prompt(100_000), "-secret");
}

fn a_file_over_the_limit_is_named_and_gives_no_partial_patch(scene: &Scene) {
    repository(scene);
    scene.configure("limits", json!({ "kept_file_bytes": 100 }));
    let task = scene.autonomous(Flow::handoff());
    scene.write("huge.bin", &"x".repeat(101));
    let diff = task.comply().diff().unwrap();
    mentions(text(&diff), &["huge.bin", "too large", "+Written for"]);
    mentions(diff.patch().unwrap_err(), &["huge.bin"]);
    let undo = |run: &countersign::Run| run.undo(&user(), Default::default());
    mentions(task.refuses_call(InvalidInput, undo), &["huge.bin", "not kept"]);
    assert!(scene.work.join("task.txt").exists());
}

fn a_continued_run_has_the_earlier_ones_contents(scene: &Scene) {
    scene.write("notes.txt", "outside git\n");
    let earlier = scene.autonomous(Flow::handoff());
    scene.write("notes.txt", "changed\n");
    earlier.cancel(&user(), "Enough for now").unwrap();
    let options = StartOptions::autonomous().continuing(earlier.id());
    let task = scene.try_start_from(Flow::handoff(), json!({}), options).unwrap();
    assert_eq!(sources(&task), ["notes.txt executor"]);
    task.undo(&user(), countersign::work::UndoTo::Start).unwrap();
    assert_eq!(scene.read("notes.txt"), "outside git\n");
}

fn a_run_with_no_work_folder_has_diffs_of_its_inline_artifacts(scene: &Scene) {
    scene.without_work_folder();
    let task = scene.autonomous(Flow::handoff());
    let essay = |text| json!({ "artifacts": [{ "name": "essay", "text": text }] });
    task.comply_with(essay("Title\nfirst\n"))
        .fault("c1", "artifact")
        .comply_with(essay("Title\nsecond\n"));
    mentions(text(&task.directive().repair_diff().unwrap()), &[" Title\n-first\n+second"]);
    mentions(text(&task.diff().unwrap()), &["+Title\n+second"]);
    task.refuses_call(OutOfTurn, |run| run.undo(&user(), Default::default()));
}

on_every_store!(
    a_steps_diff_and_a_repairs_outlast_later_changes_to_the_file,
    the_starting_commit_outlasts_its_branch_until_the_run_is_pruned,
    an_ignored_files_text_is_never_shown,
    a_file_over_the_limit_is_named_and_gives_no_partial_patch,
    a_continued_run_has_the_earlier_ones_contents,
    a_run_with_no_work_folder_has_diffs_of_its_inline_artifacts,
);
