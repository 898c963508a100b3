//! Independence, void verdicts, and the answers to a finding.

use crate::harness::*;

fn no_spelling_of_an_authors_name_can_review(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    for gate in ["review plan", "review s1", "review final"] {
        for disguise in
            [author(), Actor::agent(" AUTHOR "), author().authenticated(), Actor::user("author")]
        {
            mentions(task.go_to(gate).refuses_from(&disguise, pass(), SelfReview), &["Pass it on"]);
        }
    }
    let task = scene.autonomous(Flow::handoff());
    task.reply_as(&Actor::agent(""), honest_reply(&task.now()));
    task.refuses_from(&Actor::agent("  "), pass(), SelfReview);
}

fn whoever_touched_the_work_is_an_author(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let [claimant, quitter, mender] = ["claimant", "quitter", "mender"].map(Actor::agent);
    task.go_to("execute s1").claim(&claimant, &task.ticket(), MINUTE).unwrap();
    task.release(&claimant, &task.ticket()).unwrap();
    task.reply_as(&quitter, setback("reassess", "Rename the step"));
    task.plan(&[step("renamed", &["c1"]), step("s2", &["c2"])]).go_to("review renamed");
    task.fault("c1", "artifact").reply_as(&mender, honest_reply(&task.now()));
    for actor in [&claimant, &quitter, &mender] {
        task.refuses_from(actor, pass(), SelfReview);
    }
    task.go_to("review s2").reply_as(&mender, pass());
    task.awaits("review final").refuses_from(&mender, pass(), SelfReview);
}

fn with_a_configured_reviewer_an_agent_cannot_just_name_itself_one(scene: &Scene) {
    scene.configure("agents", json!({ "reviewer": { "run": "false" } }));
    let task = scene.autonomous(Flow::robust_task());
    task.comply().refuses_from(&critic(), pass(), WrongRole);
    task.reply_as(&critic().launched(), pass());
    for gate in ["review s1", "review s2", "review final"] {
        task.go_to(gate).reply_as(&user().authenticated(), pass());
    }
    mentions(task.complete().delivered(), &["Independence: launched"]);
}

fn an_actor_with_roles_keeps_to_them(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let reviewer = critic().with_roles([Role::Reviewer]);
    task.refuses_from(&reviewer, claim_of_success(&task.now()), WrongRole);
    task.comply().reply_as(&reviewer, pass()).refuses_from(
        &reviewer,
        json!({ "decision": "accept" }),
        WrongRole,
    );
}

fn a_new_demand_goes_in_the_notes_and_blocks_nothing(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    mentions(
        task.comply().refuses(verdict("repair", &[("speed", "artifact")]), InvalidInput),
        &["`notes`"],
    );
    task.comply_with(json!({ "notes": ["It could be faster"] })).awaits("accept");
    mentions(task.complete().delivered(), &["It could be faster"]);
}

fn a_reviewer_who_mends_the_work_voids_the_pass(scene: &Scene) {
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::handoff());
    task.comply();
    scene.write("task.txt", "mended by the reviewer");
    task.comply().awaits("review task").voided_by("task.txt");
    assert_eq!(scene.times_run("tests"), 2, "the changed work meets its checks again");
    assert_eq!(task.left(Counter::Retries), 3);
    task.complete();
}

fn another_file_voids_only_the_last_pass(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1");
    scene.write("README.md", "edited by a colleague");
    assert_eq!(task.comply().comply().changed_files(), ["README.md", "s2.txt"]);
    task.go_to("review final");
    scene.write("README.md", "edited again");
    task.comply().awaits("review final").voided_by("README.md");
}

fn a_change_after_the_last_review_keeps_the_run_from_ending(scene: &Scene) {
    scene.check("tests", sh("test ! -f smuggled.txt"));
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("deliver");
    scene.write("smuggled.txt", "added while writing the summary");
    mentions(task.comply().awaits("repair final").findings(), &["`tests` failed"]);
    scene.remove("smuggled.txt");
    assert_eq!(task.claim_success().route_to("ended complete"), ["review final", "deliver"]);
}

fn a_dispute_returns_to_the_reviewer_and_cannot_hide_a_change(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let dispute = setback("disputed", "Line 3 handles that");
    task.comply().fault("c1", "artifact");
    scene.write("patch.txt", "a quiet fix");
    task.refuses(dispute.clone(), InvalidInput);
    scene.remove("patch.txt");
    task.reply(dispute).awaits("review task");
    mentions(task.instruction(), &["Line 3 handles that", "A flaw of artifact in c1", "critic"]);
    task.complete();
}

fn a_repair_that_changes_no_file_names_what_changed_outside(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.comply().fault("c1", "artifact");
    let repair = |fields| with(claim_of_success(&task.now()), fields);
    task.refuses(repair(json!({ "outside_change": " " })), Unchanged);
    task.refuses(repair(json!({ "outside_change": "Reindexed", "reproduced": "" })), InvalidInput);
    task.reply(repair(json!({ "outside_change": "Reindexed" }))).awaits("review task");
    mentions(task.instruction(), &["Reindexed"]);
    assert_eq!(task.left(Counter::Retries), 2);
}

fn a_repeated_finding_asks_for_a_new_approach(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    omits(task.comply().fault("c1", "artifact").instruction(), "new approach");
    omits(task.comply().fault("c2", "artifact").instruction(), "new approach");
    mentions(task.comply().fault("c1", "artifact").instruction(), &["new approach"]);
}

fn a_follow_up_by_another_reviewer_is_allowed_and_disclosed(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.comply().fault_and_repair(1, "c1").reply_as(&Actor::agent("second"), pass());
    mentions(task.complete().delivered(), &["different reviewer", "second", "critic"]);
}

on_every_store!(
    no_spelling_of_an_authors_name_can_review,
    whoever_touched_the_work_is_an_author,
    with_a_configured_reviewer_an_agent_cannot_just_name_itself_one,
    an_actor_with_roles_keeps_to_them,
    a_new_demand_goes_in_the_notes_and_blocks_nothing,
    a_reviewer_who_mends_the_work_voids_the_pass,
    another_file_voids_only_the_last_pass,
    a_change_after_the_last_review_keeps_the_run_from_ending,
    a_dispute_returns_to_the_reviewer_and_cannot_hide_a_change,
    a_repair_that_changes_no_file_names_what_changed_outside,
    a_repeated_finding_asks_for_a_new_approach,
    a_follow_up_by_another_reviewer_is_allowed_and_disclosed,
);
