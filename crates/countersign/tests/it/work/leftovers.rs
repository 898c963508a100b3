//! A run that starts on what a cancelled one has left in the folder.

use super::*;

/// Time passes afterwards, so that the next run is the later one.
fn cancel(scene: &Scene, task: &Task) {
    task.cancel(&author(), "Again").unwrap();
    scene.let_pass(MINUTE);
}

/// Cancels a run whose executor has edited a test and the code, added a file and deleted one.
fn cancel_after_edits(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    begin(&task);
    scene.shell("echo : > tests/check.sh; echo 13 >> lib.txt; echo new > new.txt; rm README.md");
    cancel(scene, &task);
}

const ALL_OF_THEM: [&str; 4] =
    ["README.md run", "lib.txt run", "new.txt run", "tests/check.sh run"];

fn they_are_no_part_of_the_starting_point_however_often_a_run_is_cancelled(scene: &Scene) {
    repository(scene);
    cancel_after_edits(scene);
    scene.write("mine.txt", "The user's own.");
    for _ in 0..2 {
        let task = scene.autonomous(Flow::handoff());
        assert_eq!(sources(&task), ALL_OF_THEM);
        let notes = task.now().start_notes();
        mentions(&notes[0], &["ended short", "unless a user adopts them"]);
        assert!(notes[1].ends_with("not the run's work: `mine.txt`"), "{notes:?}");
        cancel(scene, &task);
    }
}

fn outside_git_the_starting_contents_come_from_the_cancelled_run(scene: &Scene) {
    scene.write("lib.txt", TWELVE_LINES);
    scene.write("tests/check.sh", "true\n");
    cancel_after_edits(scene);
    scene.write("tests/check.sh", ": Edited once more\n");
    let task = scene.autonomous(Flow::handoff());
    assert_eq!(sources(&task)[3], "tests/check.sh unknown");
    assert_eq!(scene.engine().prune(Duration::ZERO).unwrap().len(), 1);
    mentions(
        String::from_utf8(task.diff().unwrap().patch().unwrap()).unwrap(),
        &["-true\n+: Edited once more"],
    );
}

fn a_commit_keeps_the_code_but_hides_no_change_to_a_test(scene: &Scene) {
    repository(scene);
    cancel_after_edits(scene);
    scene.shell("git add -A; git commit -qm Keep");
    assert_eq!(sources(&scene.autonomous(Flow::handoff())), ["tests/check.sh run"]);
}

fn what_a_confirmed_user_adopts_or_takes_back_is_left_alone_from_then_on(scene: &Scene) {
    repository(scene);
    cancel_after_edits(scene);
    scene.shell("git checkout -q lib.txt");
    let task = scene.autonomous(Flow::handoff());
    task.adopt(&user(), ["tests", "README.md"], None).unwrap();
    task.adopt(&Actor::unconfirmed_user("owner"), ["new.txt"], None).unwrap();
    assert!(sources(&task).is_empty());
    cancel(scene, &task);

    let task = scene.autonomous(Flow::handoff());
    assert_eq!(sources(&task), ["new.txt run"]);
    task.complete();
    assert!(sources(&scene.autonomous(Flow::handoff())).is_empty());
}

on_every_store!(
    they_are_no_part_of_the_starting_point_however_often_a_run_is_cancelled,
    outside_git_the_starting_contents_come_from_the_cancelled_run,
    a_commit_keeps_the_code_but_hides_no_change_to_a_test,
    what_a_confirmed_user_adopts_or_takes_back_is_left_alone_from_then_on,
);
