//! Trees of runs, and cancelling them.

use countersign::{Result, Risk};

use crate::harness::*;

fn try_child(scene: &Scene, parent: &Task, terms: Value) -> Result<Task> {
    scene.try_start(Flow::handoff(), terms, StartOptions::new().parent(parent.id()).by(author()))
}

fn child_of(scene: &Scene, parent: &Task) -> Task {
    try_child(scene, parent, json!({})).unwrap()
}

fn a_child_takes_its_parents_pins_protection_and_least_risk(scene: &Scene) {
    scene.check("tests", sh("false"));
    let terms = json!({ "protected": ["README.md"], "risk": "critical", "authority": ["commit"] });
    let parent = scene.autonomous_with(Flow::managed(), terms);
    scene.check("tests", sh("true"));

    refused(try_child(scene, &parent, json!({ "authority": ["push"] })), AuthorityExceeded);
    refused(try_child(scene, &parent, json!({ "risk": "normal" })), InvalidInput);
    assert!(parent.now().children().is_empty());
    let child = try_child(scene, &parent, json!({ "authority": ["commit"] })).unwrap();
    let view = child.now();
    assert_eq!(
        (view.parent(), parent.now().children()),
        (Some(parent.id()), &[child.id().clone()][..])
    );
    assert_eq!(view.contract().unwrap().risk(), Risk::Critical);
    assert!(view.contract().unwrap().protected().matches("README.md"));
    child.comply().awaits("repair task");
    let more = draft(json!({ "authority": ["push"] }));
    child.refuses_call(AuthorityExceeded, |run| run.amend(&user(), more, "Push it"));
}

fn agents_start_at_most_64_children_in_a_tree_4_deep(scene: &Scene) {
    scene.without_work_folder();
    let (engine, root) = (scene.engine(), scene.autonomous(Flow::managed()));
    let start = |parent: &Task, by| {
        let options = StartOptions::new().parent(parent.id()).by(by);
        engine.start(Flow::mirrored(), draft(contract()), options).map(Task)
    };
    let deepest =
        (1..4).fold(start(&root, author()).unwrap(), |parent, _| start(&parent, author()).unwrap());
    mentions(refused(start(&deepest, author()), LimitExceeded), &["child_depth"]);
    (4..64).for_each(|_| _ = start(&root, author()).unwrap());
    mentions(refused(start(&root, author()), LimitExceeded), &["children"]);
    start(&deepest, user()).unwrap();
}

fn a_child_with_a_key_is_started_once(scene: &Scene) {
    let parent = scene.autonomous(Flow::managed());
    let start = || {
        scene.start(Flow::handoff(), json!({}), StartOptions::new().parent(parent.id()).key("k"))
    };
    assert_eq!(start().id(), start().id());
    assert_eq!(parent.now().children().len(), 1);
}

fn linking_records_an_existing_run_and_starts_nothing(scene: &Scene) {
    let (parent, child) = (scene.autonomous(Flow::managed()), scene.autonomous(Flow::managed()));
    let mighty = scene.autonomous_with(Flow::handoff(), json!({ "authority": ["deploy"] }));
    parent.refuses_call(NotFound, |run| run.link(&author(), &"invented-run".parse().unwrap()));
    parent.refuses_call(AuthorityExceeded, |run| run.link(&author(), mighty.id()));
    parent.refuses_call(InvalidInput, |run| run.link(&author(), parent.id()));
    assert!(!parent.link(&author(), child.id()).unwrap().replayed);
    assert!(parent.link(&author(), child.id()).unwrap().replayed);
    child.refuses_call(InvalidInput, |run| run.link(&author(), parent.id()));
    assert_eq!((scene.run_count(), child.now().revision.0), (3, 1));
}

fn a_run_is_not_complete_while_a_child_is_live(scene: &Scene) {
    let parent = scene.autonomous(Flow::quick_task());
    let child = child_of(scene, &parent);
    parent.go_to("wait for end").advanced().awaits("wait for end");
    child.cancel(&user(), "Not needed").unwrap();
    parent.advanced().ended("complete");
    refused(try_child(scene, &parent, json!({})), Ended);
}

fn a_childs_late_work_is_reviewed_by_the_parent_too(scene: &Scene) {
    let parent = scene.autonomous(Flow::quick_task());
    let child = child_of(scene, &parent);
    parent.go_to("wait for end");
    child.complete();
    parent.advanced().awaits("review final").voided_by("task.txt").complete();
}

fn cancelling_ends_the_whole_tree_and_sticks(scene: &Scene) {
    let parent = scene.autonomous(Flow::managed());
    let (done, child) = (child_of(scene, &parent), child_of(scene, &parent));
    let grandchild = child_of(scene, &child);
    done.complete();
    let (ticket, reply) = (grandchild.ticket(), claim_of_success(&grandchild.now()));

    parent.cancel(&user(), "Plans changed").unwrap();
    assert!(parent.cancel(&user(), "Plans changed").unwrap().replayed);
    mentions(parent.ended("cancelled").reason(), &["Plans changed"]);
    assert!(child.ended("cancelled").unresolved().contains(&"criterion c1".to_owned()));
    grandchild.refuses_call(Ended, |run| run.submit_json(&author(), &ticket, &reply));
    done.ended("complete").refuses_call(Ended, |run| run.cancel(&user(), "Too late"));
    parent.refuses_call(Ended, |run| run.link(&author(), grandchild.id()));
    refused(try_child(scene, &parent, json!({})), Ended);
}

fn cancelling_ends_a_check_that_another_process_is_running(scene: &Scene) {
    scene.check("endless", sh("sleep 600"));
    let task = scene.autonomous(Flow::handoff());
    std::thread::scope(|threads| {
        threads.spawn(|| _ = task.comply().ended("cancelled"));
        eventually(|| scene.times_run("endless") == 1);
        scene.reopen(&task).cancel(&user(), "It hangs").unwrap();
    });
}

fn whoever_worked_on_a_child_is_an_author_of_its_parent(scene: &Scene) {
    scene.without_work_folder();
    let parent = scene.autonomous(Flow::handoff());
    let child = child_of(scene, &parent);
    parent.go_to("review task");
    let helper = countersign::Actor::agent("helper");
    child.reply_as(&helper, claim_of_success(&child.now())).complete();

    mentions(parent.refuses_from(&helper, pass(), SelfReview), &[child.id().as_str()]);
    parent.complete();
    assert!(parent.now().authors().contains(helper.name()));
    parent.refuses_call(SelfReview, |run| run.accept(&helper, None));
}

fn a_review_does_not_count_once_its_reviewer_has_worked_on_a_child(scene: &Scene) {
    scene.without_work_folder();
    let parent = scene.autonomous(Flow::fix());
    let child = child_of(scene, &parent);
    parent.go_to("wait for end");
    child.reply_as(&critic(), claim_of_success(&child.now()));
    child.cancel(&user(), "It is not needed").unwrap();
    mentions(parent.advanced().ended("incomplete").reason(), &["no independent review"]);
}

on_every_store!(
    whoever_worked_on_a_child_is_an_author_of_its_parent,
    a_review_does_not_count_once_its_reviewer_has_worked_on_a_child,
    a_child_takes_its_parents_pins_protection_and_least_risk,
    agents_start_at_most_64_children_in_a_tree_4_deep,
    a_child_with_a_key_is_started_once,
    linking_records_an_existing_run_and_starts_nothing,
    a_run_is_not_complete_while_a_child_is_live,
    a_childs_late_work_is_reviewed_by_the_parent_too,
    cancelling_ends_the_whole_tree_and_sticks,
    cancelling_ends_a_check_that_another_process_is_running,
);

#[test]
fn a_damaged_child_keeps_its_parent_from_completing_but_not_from_being_cancelled() {
    let scene = Scene::new(Backend::Files);
    let parent = scene.autonomous(Flow::quick_task());
    let journal = child_of(&scene, &parent).now().workspace().unwrap().join("journal.jsonl");
    let damaged = std::fs::read_to_string(&journal).unwrap().replace("Readable", "Unreadable");
    std::fs::write(journal, damaged).unwrap();
    let parent = scene.reopen(&parent);
    parent.go_to("wait for end").cancel(&user(), "Its child is damaged").unwrap();
    parent.ended("cancelled");
}
