//! Tests that the executor has not seen.

use countersign::{Agents, Turn};

use super::*;

const HIDDEN: &str = "tests/test_hidden.sh";
const WANTS_NEW: &str = "grep -q new lib.txt # unseen\n";

fn with_exam(scene: &Scene, path: &str) -> StartOptions {
    let file = scene.root.join("exam").join(path);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, WANTS_NEW).unwrap();
    StartOptions::autonomous().exam(scene.root.join("exam"))
}

fn exam_of(path: &str) -> Value {
    json!({ "files": [{ "path": path, "text": WANTS_NEW }] })
}

fn a_failure_goes_to_the_reviewer_and_then_to_the_executor(scene: &Scene) {
    project(scene);
    let task = scene.start(Flow::handoff(), json!({}), with_exam(scene, HIDDEN));
    omits(task.directive().prompt(1 << 20), "hidden");
    task.refuses_call(WrongRole, |run| run.exam(&author()));
    assert_eq!(exceptions(task.comply().awaits("review task")), ["x1 exam_failed asked"]);
    assert!(!scene.work.join(HIDDEN).exists());

    mentions(task.reply(ruling("x1", false)).awaits("repair task").findings(), &["test_hidden"]);
    assert_eq!(task.directive().exceptions()[0].found.exam_text, WANTS_NEW);
    task.comply().awaits("repair task");
    scene.write("lib.txt", "old new\n");
    assert!(exceptions(task.claim_success().complete()).is_empty());

    assert_eq!(task.copy_exam(&user()).unwrap(), [HIDDEN]);
    assert_eq!(scene.read(HIDDEN), WANTS_NEW);
    scene.write(HIDDEN, "The user's own");
    task.refuses_call(InvalidInput, |run| run.copy_exam(&user()));
}

fn a_wrong_test_is_dropped_and_stays_unseen(scene: &Scene) {
    project(scene);
    let task = scene.start(Flow::handoff(), json!({}), with_exam(scene, HIDDEN));
    let grant = json!({ "rulings": ruling("x1", true)["rulings"] });
    task.comply().reply(with(verdict("repair", &[("c1", "artifact")]), grant));
    omits(task.directive().prompt(1 << 20), "hidden");
    assert_eq!(exceptions(task.comply().complete()), ["x1 exam_failed granted"]);
}

fn a_supplied_exam_replaces_no_file_and_lies_outside_the_project(scene: &Scene) {
    project(scene);
    let start =
        |options| refused(scene.try_start(Flow::handoff(), json!({}), options), InvalidInput);
    mentions(start(with_exam(scene, "tests/test_old.sh")), &["would replace a file"]);
    mentions(start(StartOptions::autonomous().exam(scene.work.join("tests"))), &["overlap"]);
    let mistyped = StartOptions::autonomous().exam(scene.work.join("../no such exam"));
    mentions(start(mistyped), &["the exam ", "cannot be opened"]);
    assert_eq!(scene.run_count(), 0);
}

fn a_continued_run_keeps_its_exam(scene: &Scene) {
    project(scene);
    let first = scene.start(Flow::handoff(), json!({}), with_exam(scene, HIDDEN));
    first.cancel(&user(), "Later").unwrap();
    first.refuses_call(WrongRole, |run| run.exam(&author()));
    let options = StartOptions::autonomous().continuing(first.id());
    let second = scene.try_start_from(Flow::handoff(), json!({}), options).unwrap();
    assert_eq!(exceptions(second.comply()), ["x1 exam_failed asked"]);
}

fn an_examiner_writes_new_files_inside_the_project_and_does_none_of_the_work(scene: &Scene) {
    project(scene);
    scene.shell("ln -s .. out");
    let task =
        scene.start(Flow::robust_task(), json!({}), StartOptions::autonomous().with_examiner());
    task.go_to("wait for exam").refuses_from(&author(), exam_of(HIDDEN), SelfReview);
    let examiner = Actor::agent("examiner");
    for path in ["../test.sh", "/etc/test.sh", "out/test.sh", ".git/hooks/x", "tests/test_old.sh"] {
        let refusal = task.refuses_from(&examiner, exam_of(path), InvalidInput);
        assert_eq!(places(&refusal), ["files[0].path"], "{path}");
    }
    task.reply_as(&examiner, exam_of(HIDDEN)).awaits("execute s1");
    task.refuses_from(&examiner, claim_of_success(&task.now()), WrongRole);
    assert_eq!(exceptions(task.go_to("review final")), ["x1 exam_failed asked"]);
}

fn a_launched_examiner_sees_the_starting_files_alone(scene: &Scene) {
    project(scene);
    scene.shell("git checkout -qb work; echo 'old new' > lib.txt; git commit -qam Work");
    let reply = scene.root.join("reply.json");
    std::fs::write(&reply, exam_of(HIDDEN).to_string()).unwrap();
    let examiner = format!("! grep -q new lib.txt && touch draft.sh && cat '{reply}'");
    scene.configure("agents", json!({ "examiner": { "run": examiner, "retry_for": "1s" } }));
    let task = scene.start(Flow::handoff(), json!({}), StartOptions::autonomous().base("main"));
    task.refuses_from(&critic(), exam_of(HIDDEN), WrongRole);
    let honest = |turn: &Turn| honest_reply(turn.view());
    assert!(task.drive(Agents::new().executor(honest).reviewer(honest)).unwrap().is_complete());
    assert_eq!(task.exam(&author()).unwrap()[0].0, HIDDEN);
    assert!(!scene.work.join("draft.sh").exists());
}

fn a_check_with_no_results_sits_the_exam_too(scene: &Scene) {
    scene.write("tests/test_old.sh", "true\n");
    scene.check("tests", CheckSpec::command("cat tests/*.sh | sh -e"));
    let task = scene.start(Flow::handoff(), json!({}), with_exam(scene, HIDDEN));
    assert_eq!(exceptions(task.comply()), ["x1 exam_failed asked"]);
    task.reply(ruling("x1", false));
    scene.write("lib.txt", "new\n");
    assert!(exceptions(task.comply().awaits("review task")).is_empty());
}

fn an_exam_with_no_test_is_not_sat(scene: &Scene) {
    project(scene);
    let task = scene.start(Flow::handoff(), json!({}), StartOptions::autonomous().with_examiner());
    let examiner = Actor::agent("examiner");
    task.refuses_from(&examiner, json!({ "files": [] }), InvalidInput);
    task.reply_as(&examiner, json!({ "files": [], "reason": "It is only prose." })).complete();
    assert_eq!(runs(scene), ["folder", "folder"]);
}

on_every_store!(
    a_failure_goes_to_the_reviewer_and_then_to_the_executor,
    a_wrong_test_is_dropped_and_stays_unseen,
    a_supplied_exam_replaces_no_file_and_lies_outside_the_project,
    a_continued_run_keeps_its_exam,
    an_examiner_writes_new_files_inside_the_project_and_does_none_of_the_work,
    a_launched_examiner_sees_the_starting_files_alone,
    a_check_with_no_results_sits_the_exam_too,
    an_exam_with_no_test_is_not_sat,
);
