//! Stale evidence after the end, and renewing it.

use countersign::disclosures::DisclosureKind;

use crate::harness::*;

fn finished(scene: &Scene) -> Task {
    scene.check("first", sh("test -s s1.txt").inputs(["s1.txt"]));
    scene.check("docs", sh("test -s README.md").inputs(["README.md"]));
    let task = scene.autonomous(Flow::robust_task());
    task.complete();
    task
}

fn recheck(task: &Task) -> &Task {
    task.recheck(&author(), Some("It was rebased")).unwrap();
    assert!(task.log().unwrap().iter().any(|line| line.text == "began a recheck: It was rebased"));
    task
}

fn is_fresh(task: &Task) -> bool {
    task.verify().unwrap().ok
}

fn verify_names_the_stale_steps_and_checks_and_the_files_that_made_them_so(scene: &Scene) {
    let task = finished(scene);
    let original = scene.read("s1.txt");
    scene.write("s1.txt", "reformatted");
    scene.write("new.txt", "merged in");
    let stale = task.verify().unwrap().stale;
    assert_eq!(stale.files, ["new.txt", "s1.txt"]);
    assert_eq!(json!(stale.steps), json!({ "s1": ["s1.txt"] }));
    assert_eq!(json!(stale.checks), json!({ "first": ["s1.txt"] }));
    assert!(!is_fresh(&task));
    scene.write("s1.txt", &original);
    scene.remove("new.txt");
    assert!(is_fresh(&task) && task.recheck(&author(), None).unwrap().replayed);
}

fn a_change_to_other_files_needs_the_stale_checks_and_a_review(scene: &Scene) {
    let task = finished(scene);
    let before = task.log().unwrap();
    scene.write("README.md", "rebased");
    assert_eq!(recheck(&task).awaits("review difference").changed_files(), ["README.md"]);
    assert!(is_fresh(task.comply().ended("complete")));
    assert_eq!((scene.times_run("first"), scene.times_run("docs")), (1, 2));
    assert!(task.log().unwrap().starts_with(&before));
    task.accept(&lead(), None).unwrap();
}

fn a_change_to_the_runs_own_files_needs_one_review_of_the_difference(scene: &Scene) {
    let task = finished(scene);
    scene.write("s2.txt", "reformatted");
    assert_eq!(recheck(&task).awaits("review difference").changed_files(), ["s2.txt"]);
    task.refuses_from(&author(), pass(), SelfReview);
    task.refuses_call(Stale, |run| run.accept(&lead(), None));
    assert!(is_fresh(task.comply().ended("complete")));
    task.accept(&lead(), None).unwrap();
}

fn a_failed_recheck_leaves_the_evidence_stale(scene: &Scene) {
    let task = finished(scene);
    scene.write("README.md", "");
    assert!(!is_fresh(recheck(&task).ended("complete")));
    task.refuses_call(Stale, |run| run.accept(&lead(), None));
    let headline = || task.view().unwrap().result.unwrap().headline();
    assert_eq!(headline()[0], DisclosureKind::RecheckRefused);
    scene.write("README.md", "mended");
    assert!(is_fresh(recheck(&task).comply()));
    assert!(!headline().contains(&DisclosureKind::RecheckRefused));
}

fn a_difference_that_was_turned_down_cannot_be_taken_to_another_reviewer(scene: &Scene) {
    let task = finished(scene);
    scene.write("s2.txt", "badly merged");
    assert!(!is_fresh(recheck(&task).fault("c2", "artifact")));
    task.refuses_call(Unchanged, |run| run.recheck(&author(), None));
    scene.write("s2.txt", "well merged");
    assert!(is_fresh(recheck(&task).comply()));
}

fn a_change_during_the_review_of_the_difference_voids_it(scene: &Scene) {
    let task = finished(scene);
    scene.write("s2.txt", "reformatted");
    recheck(&task);
    scene.write("s1.txt", "");
    assert!(!is_fresh(task.comply()));
    assert!(!is_fresh(recheck(&task).ended("complete")));
}

fn only_a_complete_run_is_rechecked(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.refuses_call(OutOfTurn, |run| run.recheck(&user(), None));
    task.cancel(&user(), "Not needed").unwrap();
    task.refuses_call(Ended, |run| run.recheck(&user(), None));
}

on_every_store!(
    verify_names_the_stale_steps_and_checks_and_the_files_that_made_them_so,
    a_change_to_other_files_needs_the_stale_checks_and_a_review,
    a_change_to_the_runs_own_files_needs_one_review_of_the_difference,
    a_failed_recheck_leaves_the_evidence_stale,
    a_difference_that_was_turned_down_cannot_be_taken_to_another_reviewer,
    a_change_during_the_review_of_the_difference_voids_it,
    only_a_complete_run_is_rechecked,
);
