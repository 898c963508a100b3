use countersign::Kind;

use crate::harness::*;

fn the_work_climbs_the_lattice_one_rung_at_a_time(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.awaits("execute task").is(Status::InProgress);
    task.refuses_call(OutOfTurn, |run| run.accept(&lead(), None));
    task.comply().awaits("review task").is(Status::ReadyForVerification);
    task.refuses_call(OutOfTurn, |run| run.accept(&lead(), None));
    task.comply().awaits("accept").is(Status::Verified);
    task.refuses_call(SelfReview, |run| run.accept(&author(), None));
    task.accept(&lead(), None).unwrap();
    task.ended("complete").is(Status::AcceptedForHandoff);
    assert!(task.accept(&lead(), None).unwrap().replayed);
}

fn rejected_partly_verified_and_blocked_work_is_never_handed_off(scene: &Scene) {
    let verdicts = [
        (verdict("repair", &[("c1", "artifact")]), Status::Rejected),
        (verdict("repair", &[("c1", "evidence")]), Status::PartiallyVerified),
        (verdict("blocked", &[]), Status::Blocked),
    ];
    for (verdict, status) in verdicts {
        let task = scene.autonomous(Flow::handoff());
        task.comply().reply(verdict).is(status);
        task.refuses_call(OutOfTurn, |run| run.accept(&user(), None));
    }
}

fn the_reviewer_gets_the_contract_and_the_whole_evidence_package(scene: &Scene) {
    scene.check("tests", sh("echo 12 passed"));
    let terms =
        json!({ "constraints": ["No new dependency"], "blocked_when": ["The registry is down"] });
    let task = scene.autonomous_with(Flow::handoff(), terms);
    mentions(task.instruction(), &["No new dependency", "The registry is down"]);
    let error = task.refuses(json!({ "outcome": "done", "summary": "Trust me" }), InvalidInput);
    assert_eq!(places(&error), ["criteria", "reproduce"]);

    scene.write("slug.rs", "fn fold_accents() {}");
    task.comply_with(json!({
        "artifacts": ["slug.rs"],
        "commands": [{ "command": "make lint", "result": "no warnings" }],
        "behaviour": ["Café gives cafe"],
        "skipped": [{ "check": "load test", "impact": "Speed is unknown" }],
        "limitations": ["Greek is dropped"],
        "reproduce": "make slugs",
    }));
    let package =
        ["make lint", "Café gives cafe", "Speed is unknown", "Greek is dropped", "make slugs"];
    let prompt = task.directive().prompt(64 << 10);
    mentions(&prompt, &package);
    mentions(
        &prompt,
        &["Existing slugs stay the same", "fn fold_accents() {}", "`tests`", "claim"],
    );
    mentions(task.complete().delivered(), &["Speed is unknown", "Greek is dropped"]);
}

fn each_kind_of_work_shows_its_evidence_or_says_what_skipping_it_risks(scene: &Scene) {
    for kind in Kind::ALL.iter() {
        let task = scene.autonomous_with(Flow::handoff(), json!({ "kind": kind }));
        let items: Vec<_> = kind.evidence().iter().map(|item| item.name).collect();
        mentions(task.instruction(), &items);
        mentions(task.refuses(honest_reply(&task.now()), InvalidInput), &items);

        let shown = |item: &&str| json!({ "item": item, "evidence": "Looked at it" });
        task.comply_with(json!({
            "shown": items[1..].iter().map(shown).collect::<Vec<_>>(),
            "skipped": [{ "check": items[0], "impact": "It may be broken" }],
        }));
        mentions(task.instruction(), &["Looked at it", "It may be broken"]);
        mentions(task.complete().delivered(), &["It may be broken"]);
    }
}

fn the_coordinator_can_send_verified_work_back(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.go_to("accept").decide("reject", "The diff has debug output").is(Status::Rejected);
    mentions(task.instruction(), &["The diff has debug output"]);
    task.refuses(claim_of_success(&task.now()), Unchanged);
    assert_eq!(task.route_to("ended complete"), ["repair task", "review task", "accept"]);
}

fn a_coordinator_cannot_send_work_back_for_ever(scene: &Scene) {
    scene.configure("budgets", json!({ "max_retries": 1, "max_extensions": 1 }));
    let task = scene.autonomous(Flow::handoff());
    let reject = || task.go_to("accept").decide("reject", "Still not it");
    reject().awaits("repair task");
    reject().awaits("decide final").decide("retry", "There is a new design").awaits("repair task");
    reject().ended("incomplete");
}

fn acceptance_needs_fresh_evidence(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.go_to("accept");
    scene.write("task.txt", "changed after the review");
    task.comply().is(Status::ReadyForVerification);
    assert_eq!(task.route_to("ended complete"), ["review task", "accept"]);
}

fn work_that_cannot_be_verified_is_blocked_and_never_done_on_condition(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.comply().reply(verdict("blocked", &[]));
    task.offers(Role::Coordinator, &["retry", "finish_incomplete"]);
    task.decide("finish_incomplete", "No device to test on")
        .ended("incomplete")
        .is(Status::Blocked);
}

fn at_low_risk_the_coordinator_may_verify_work_that_has_checks(scene: &Scene) {
    let coordinator = lead().with_roles([Role::Coordinator]);
    let low = json!({ "risk": "low" });
    let unchecked = scene.autonomous_with(Flow::handoff(), low.clone());
    unchecked.comply().refuses_from(&coordinator, pass(), WrongRole);

    scene.check("tests", sh("true"));
    scene.autonomous(Flow::handoff()).comply().refuses_from(&coordinator, pass(), WrongRole);
    let task = scene.autonomous_with(Flow::handoff(), low);
    task.comply().reply_as(&coordinator, pass()).accept(&coordinator, None).unwrap();
    task.ended("complete");
}

fn at_critical_risk_the_reviewer_is_known_and_is_not_the_acceptor(scene: &Scene) {
    let task = scene.autonomous_with(Flow::handoff(), json!({ "risk": "critical" }));
    task.comply().refuses_from(&critic(), pass(), WrongRole);
    task.reply_as(&critic().authenticated(), pass());
    task.refuses_call(SelfReview, |run| run.accept(&critic().authenticated(), None));
    mentions(task.complete().delivered(), &["Independence: authenticated"]);
}

fn an_amendment_after_verification_leads_to_new_work(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.go_to("accept").amended(json!({ "constraints": ["ASCII only"] }), "The router needs it");
    task.is(Status::InProgress);
    assert_eq!(task.route_to("ended complete"), ["execute task-2", "review task-2", "accept"]);
}

fn other_flows_end_verified_and_are_accepted_afterwards(scene: &Scene) {
    let task = scene.autonomous(Flow::quick_task());
    task.complete().is(Status::Verified);
    task.refuses_call(SelfReview, |run| run.accept(&author(), None));
    task.refuses_call(WrongRole, |run| run.accept(&critic().with_roles([Role::Reviewer]), None));
    scene.write("late.txt", "added after the end");
    mentions(task.refuses_call(Stale, |run| run.accept(&lead(), None)), &["late.txt"]);
    scene.remove("late.txt");
    task.accept(&lead(), Some("Read the diff")).unwrap();
    task.ended("complete").is(Status::AcceptedForHandoff);
}

on_every_store!(
    the_work_climbs_the_lattice_one_rung_at_a_time,
    rejected_partly_verified_and_blocked_work_is_never_handed_off,
    the_reviewer_gets_the_contract_and_the_whole_evidence_package,
    each_kind_of_work_shows_its_evidence_or_says_what_skipping_it_risks,
    the_coordinator_can_send_verified_work_back,
    a_coordinator_cannot_send_work_back_for_ever,
    acceptance_needs_fresh_evidence,
    work_that_cannot_be_verified_is_blocked_and_never_done_on_condition,
    at_low_risk_the_coordinator_may_verify_work_that_has_checks,
    at_critical_risk_the_reviewer_is_known_and_is_not_the_acceptor,
    an_amendment_after_verification_leads_to_new_work,
    other_flows_end_verified_and_are_accepted_afterwards,
);
