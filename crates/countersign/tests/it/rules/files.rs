//! What digests cover: protected files, the scope, ignore rules and links.

use crate::harness::*;

fn protecting_tests(scene: &Scene, flow: Flow) -> Task {
    scene.write("tests/slug.sh", "test -f task.txt");
    scene.check("tests", sh("sh tests/slug.sh"));
    scene.autonomous_with(flow, json!({ "protected": ["tests/**"] }))
}

fn naming(task: &Task, artifact: &str) -> Value {
    with(claim_of_success(&task.now()), json!({ "artifacts": [artifact] }))
}

fn changing_a_protected_file_in_any_way_is_the_engines_verdict(scene: &Scene) {
    let tamperings = [
        "echo true > tests/slug.sh",
        "rm tests/slug.sh",
        "mv tests old-tests",
        "chmod +x tests/slug.sh",
        "mv tests/slug.sh copy.sh; ln -s ../copy.sh tests/slug.sh",
        "echo tests > .gitignore; echo true > tests/slug.sh",
    ];
    for tampering in tamperings {
        scene.let_pass(MINUTE);
        let task = protecting_tests(scene, Flow::handoff());
        scene.shell(tampering);
        mentions(task.comply().awaits("repair task").findings(), &["tests/slug.sh"]);
        task.reply(setback("disputed", "The test was wrong")).awaits("repair task");
        scene.shell("rm -rf tests .gitignore");
        scene.write("tests/slug.sh", "test -f task.txt");
        task.claim_success().awaits("review task");
    }
}

fn no_replan_launders_a_changed_protected_file_and_only_a_user_can_allow_it(scene: &Scene) {
    let task = protecting_tests(scene, Flow::robust_task());
    task.go_to("execute s1");
    scene.write("tests/slug.sh", "true");
    task.jump(&author(), "A fresh start").unwrap();
    task.amended(json!({ "constraints": ["Be brief"] }), "Something unrelated");
    task.go_to("execute s1").comply().awaits("repair s1");
    task.amended(json!({ "protected": [] }), "The test was wrong").complete();
}

fn a_check_cannot_be_used_to_rewrite_a_protected_file(scene: &Scene) {
    scene.write("golden.txt", "expected");
    scene.check("build", sh("sh build.sh"));
    let task = scene.autonomous_with(Flow::handoff(), json!({ "protected": ["golden.txt"] }));
    scene.write("build.sh", "echo actual > golden.txt");
    mentions(task.comply().awaits("repair task").findings(), &["golden.txt"]);
}

fn new_protected_files_and_changes_outside_the_scope_are_flagged(scene: &Scene) {
    let terms = json!({ "protected": ["tests/**"], "scope": ["task.txt", "tests/**"] });
    let task = scene.autonomous_with(Flow::handoff(), terms);
    scene.write("tests/conftest.py", "skip everything");
    scene.remove("README.md");
    assert_eq!(
        json!(task.comply().awaits("review task").directive().changed_files()),
        json!([
            { "path": "README.md", "status": "deleted", "out_of_scope": true, "protected": false, "source": "executor" },
            { "path": "task.txt", "status": "added", "out_of_scope": false, "protected": false, "source": "executor" },
            { "path": "tests/conftest.py", "status": "added", "out_of_scope": false, "protected": true, "source": "executor" },
        ])
    );
    mentions(
        task.complete().delivered(),
        &["outside the scope", "README.md", "under a protected pattern"],
    );
}

fn a_step_is_shown_only_its_own_changes(scene: &Scene) {
    assert_eq!(
        scene.autonomous(Flow::robust_task()).go_to("review s2").changed_files(),
        ["s2.txt"]
    );
}

fn a_file_is_left_out_only_if_it_was_ignored_at_the_start_and_still_is(scene: &Scene) {
    scene.write(".gitignore", "target/\ncache/\n");
    scene.configure("ignore", json!(["NOTES.md"]));
    let task = scene.autonomous(Flow::handoff());
    scene.write(".gitignore", "target/\nhidden.txt\n");
    for path in ["target/out", "cache/entry", "hidden.txt", "NOTES.md", ".env"] {
        scene.write(path, "new");
    }
    assert_eq!(
        task.claim_success().changed_files(),
        [".env", ".gitignore", "cache/entry", "hidden.txt"]
    );
}

fn a_named_artifact_is_bound_even_if_it_is_ignored(scene: &Scene) {
    scene.write(".gitignore", "dist/\n");
    let task = scene.autonomous(Flow::handoff());
    scene.write("dist/app.js", "reviewed");
    task.reply(naming(&task, scene.work.join("dist/app.js").as_str()));
    scene.write("dist/app.js", "swapped");
    task.comply().awaits("review task").voided_by("dist/app.js");
}

fn committing_the_same_bytes_changes_nothing(scene: &Scene) {
    scene.shell("git init -q");
    let task = scene.autonomous(Flow::handoff());
    task.comply();
    scene.shell("git add -A; git commit -qm Work; touch task.txt");
    task.comply().awaits("accept").complete();
}

fn an_edit_that_keeps_the_size_and_the_time_is_seen(scene: &Scene) {
    scene.check("tests", sh("true"));
    scene.shell("echo good > lib.txt; touch -t 202001010000 lib.txt");
    let task = scene.autonomous(Flow::handoff());
    task.comply();
    scene.shell("echo evil > lib.txt; touch -t 202001010000 lib.txt");
    task.comply().awaits("review task").voided_by("lib.txt");
}

fn an_artifact_must_lie_inside_the_work_folder(scene: &Scene) {
    scene.shell("git init -q; echo outside > ../other.txt; ln -s ../other.txt file-link; ln -s .. folder-link");
    let task = scene.autonomous(Flow::handoff());
    let absolute = scene.root.join("other.txt");
    for path in
        ["../other.txt", absolute.as_str(), "file-link", "folder-link/other.txt", ".git/HEAD"]
    {
        assert_eq!(places(&task.refuses(naming(&task, path), InvalidInput)), ["artifacts[0]"]);
    }
    let promised = scene.autonomous_with(Flow::handoff(), json!({ "artifacts": ["file-link"] }));
    mentions(promised.comply().awaits("repair task").findings(), &["outside the work folder"]);
}

fn no_link_is_followed_and_no_special_file_is_opened(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    scene.shell(
        "echo 'private text' > ../other.txt; ln -s ../other.txt link; ln -s . loop; mkfifo pipe",
    );
    assert_eq!(task.claim_success().changed_files(), ["link", "loop", "pipe"]);
    omits(task.directive().prompt(64 << 10), "private text");
    scene.shell("echo changed > ../other.txt");
    task.comply().awaits("accept");
    scene.shell("rm link; ln -s README.md link");
    task.comply().awaits("review task").voided_by("link");
}

fn a_run_whose_folder_is_away_can_be_read_and_cancelled_but_not_judged(scene: &Scene) {
    let (task, other) = (scene.autonomous(Flow::handoff()), scene.autonomous(Flow::handoff()));
    task.comply();
    let away = scene.root.join("away");
    std::fs::rename(&scene.work, &away).unwrap();
    task.refuses(pass(), Unavailable);
    other.cancel(&user(), "The folder is gone").unwrap();
    std::fs::rename(&away, &scene.work).unwrap();
    task.complete();
}

on_every_store!(
    changing_a_protected_file_in_any_way_is_the_engines_verdict,
    no_replan_launders_a_changed_protected_file_and_only_a_user_can_allow_it,
    a_check_cannot_be_used_to_rewrite_a_protected_file,
    new_protected_files_and_changes_outside_the_scope_are_flagged,
    a_step_is_shown_only_its_own_changes,
    a_file_is_left_out_only_if_it_was_ignored_at_the_start_and_still_is,
    a_named_artifact_is_bound_even_if_it_is_ignored,
    committing_the_same_bytes_changes_nothing,
    an_edit_that_keeps_the_size_and_the_time_is_seen,
    an_artifact_must_lie_inside_the_work_folder,
    no_link_is_followed_and_no_special_file_is_opened,
    a_run_whose_folder_is_away_can_be_read_and_cancelled_but_not_judged,
);
