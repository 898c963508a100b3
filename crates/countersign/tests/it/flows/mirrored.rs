use countersign::Control;

use crate::harness::*;

fn register(scene: &Scene) -> Task {
    scene.start(Flow::mirrored(), json!({}), StartOptions::autonomous().job("author", MINUTE))
}

fn a_jobs_success_is_only_ready_for_verification(scene: &Scene) {
    let task = register(scene);
    task.comply().awaits("review task").is(Status::ReadyForVerification);
    task.refuses_from(&author(), pass(), SelfReview);
    scene.let_pass(MINUTE * 2);
    task.advanced().comply().ended("complete").is(Status::Verified);
}

fn a_failure_a_failed_check_or_a_failed_review_fails_it(scene: &Scene) {
    register(scene).reply(setback("blocked", "Out of memory")).ended("failed");
    register(scene).comply().fault("c1", "artifact").ended("failed");
    scene.check("tests", sh("false"));
    let task = register(scene);
    mentions(task.comply().ended("failed").reason(), &["`tests` failed"]);
}

fn only_the_job_reports_and_no_controller_changes_it(scene: &Scene) {
    let (task, other) = (register(scene), scene.autonomous(Flow::handoff()));
    task.refuses_from(&lead(), claim_of_success(&task.now()), WrongRole);
    let wait = Control::Wait { reason: "Hold on".to_owned() };
    task.refuses_call(OutOfTurn, |run| run.control(&author(), task.now().revision, wait));
    task.refuses_call(OutOfTurn, |run| run.link(&author(), other.id()));
}

fn it_is_lost_once_its_claim_expires(scene: &Scene) {
    let task = register(scene);
    let (ticket, report) = (task.ticket(), claim_of_success(&task.now()));
    scene.let_pass(MINUTE - Duration::from_millis(1));
    task.advanced().claim(&author(), &ticket, MINUTE).unwrap();
    scene.let_pass(MINUTE - Duration::from_millis(1));
    task.advanced().awaits("execute task");
    scene.let_pass(Duration::from_millis(1));
    task.refuses_call(OutOfTurn, |run| run.submit_json(&author(), &ticket, &report));
    task.refuses_call(OutOfTurn, |run| run.claim(&author(), &ticket, MINUTE));
    task.advanced().ended("lost");
    task.refuses_call(Ended, |run| run.submit_json(&author(), &ticket, &report));
}

fn an_examiner_is_refused_since_the_job_cannot_wait_for_one(scene: &Scene) {
    scene.configure("agents", json!({ "examiner": { "run": "true" } }));
    let start = scene.try_start(Flow::mirrored(), json!({}), StartOptions::autonomous());
    mentions(refused(start, InvalidInput), &["cannot wait for an examiner"]);
}

on_every_store!(
    an_examiner_is_refused_since_the_job_cannot_wait_for_one,
    a_jobs_success_is_only_ready_for_verification,
    a_failure_a_failed_check_or_a_failed_review_fails_it,
    only_the_job_reports_and_no_controller_changes_it,
    it_is_lost_once_its_claim_expires,
);
