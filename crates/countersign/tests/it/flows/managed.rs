use countersign::Control;

use crate::harness::*;

fn update(state: Value) -> Control {
    Control::Update { step: Some("triage".to_owned()), state: Some(state) }
}

fn pause(task: &Task) -> &Task {
    task.reply(json!({ "action": "request_approval", "prompt": "Archive these?", "items": ["m1", "m2"], "token": "k1" }))
}

fn a_controller_saves_its_place_and_another_process_goes_on(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    task.reply(json!({ "action": "update", "step": "triage", "state": { "cursor": 7 } }));
    task.reply(json!({ "action": "wait", "reason": "CI is running" }));

    scene.let_pass(MINUTE * 60 * 24);
    let task = scene.reopen(&task);
    assert_eq!(task.advanced().now().state, RunPhase::Waiting, "nothing wakes a stored run");
    assert_eq!(
        json!(task.now().managed()),
        json!({ "step": "triage", "state": { "cursor": 7 }, "waiting": "CI is running" })
    );
    task.reply(json!({ "action": "resume" }));
    assert_eq!(task.now().state, RunPhase::Running);
    task.refuses(json!({ "action": "resume" }), OutOfTurn);
    assert_eq!(task.route_to("ended complete"), ["control", "review task"]);
}

fn a_stale_revision_applies_nothing_and_returns_the_current_state(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    let old = task.now().revision;
    let new = task.control(&author(), old, update(json!(1))).unwrap().revision;
    let error =
        task.refuses_call(RevisionConflict, |run| run.control(&author(), old, update(json!(2))));
    assert_eq!(error.current().unwrap().revision, new);
    assert_eq!(json!(error.current().unwrap().managed().state), 1);
}

fn a_run_has_one_controller(scene: &Scene) {
    let change = json!({ "action": "update", "step": "mine" });
    let task = scene.autonomous(Flow::managed());
    task.reply(change.clone()).refuses_from(&lead(), change.clone(), WrongRole);
    let named =
        scene.start(Flow::managed(), json!({}), StartOptions::autonomous().controller("Lead"));
    named.refuses_from(&author(), change.clone(), WrongRole);
    named.reply_as(&lead(), change);
}

fn state_is_bounded(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    let of_size = |bytes: usize| json!({ "action": "update", "state": "x".repeat(bytes - 2) });
    mentions(task.refuses(of_size((64 << 10) + 1), LimitExceeded), &["state_bytes"]);
    task.reply(of_size(64 << 10));
    assert!(json!(task.now()).to_string().len() <= 32 << 10);
}

fn a_checkpoint_holds_the_controller_until_the_user_answers(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    pause(&task).awaits("wait for checkpoint").offers(Role::User, &["approve", "reject"]);
    mentions(task.instruction(), &["Archive these?", "m2"]);
    task.refuses_from(&author(), json!({ "action": "update", "step": "archive" }), OutOfTurn);
    task.refuses_from(&author(), json!({ "decision": "approve" }), InvalidInput);
    scene.reopen(&task).reply(json!({ "decision": "approve" })).awaits("control");
    omits(task.complete().delivered(), "only its claim");
}

fn an_approval_that_the_controller_passes_on_is_recorded_as_relayed(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    let resume = |token: &str| json!({ "action": "resume", "approve": true, "token": token });
    pause(&task).refuses_from(&author(), resume("k0"), InvalidInput);
    task.refuses_from(&author(), json!({ "action": "resume" }), InvalidInput);
    task.refuses_from(&lead(), resume("k1"), WrongRole);
    task.reply_as(&author(), resume("k1")).awaits("control");
    pause(&task).reply_as(&author(), json!({ "action": "resume", "approve": true }));
    mentions(task.complete().delivered(), &["only its claim"]);
}

fn a_denial_cancels_the_run_and_its_children(scene: &Scene) {
    let denials = [
        (user(), json!({ "decision": "reject", "reason": "Keep them" })),
        (author(), json!({ "action": "resume", "approve": false })),
    ];
    for (actor, denial) in denials {
        let task = scene.autonomous(Flow::managed());
        let child = scene.start(Flow::handoff(), json!({}), StartOptions::new().parent(task.id()));
        pause(&task).reply_as(&actor, denial).ended("cancelled");
        mentions(task.reason(), &["Archive these?"]);
        child.ended("cancelled");
    }
}

fn a_childs_end_never_ends_the_run(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    let child = scene.autonomous(Flow::handoff());
    task.link(&author(), child.id()).unwrap();
    mentions(task.refuses(claim_of_success(&task.now()), OutOfTurn), &[child.id().as_str()]);
    child.complete();
    task.advanced().awaits("control").complete();
}

fn finishing_leads_to_checks_and_a_review_whose_findings_return_to_the_controller(scene: &Scene) {
    scene.check("merged", sh("test -f merged.txt"));
    let task = scene.autonomous(Flow::managed());
    task.refuses(
        json!({ "action": "finish", "summary": "Done", "criteria": [row("c1", "met")] }),
        InvalidInput,
    );
    task.claim_success().awaits("control").is(Status::Rejected);
    task.refuses(claim_of_success(&task.now()), Unchanged);
    scene.write("merged.txt", "yes");
    task.claim_success().awaits("review task").refuses_from(&author(), pass(), SelfReview);
    task.refuses_call(OutOfTurn, |run| {
        run.control(&author(), task.now().revision, update(json!(1)))
    });
    task.fault("c2", "artifact").awaits("control");
    mentions(task.instruction(), &["A flaw of artifact in c2"]);
    task.complete();
}

fn a_controller_fails_with_a_reason_or_runs_out_of_budget(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    task.reply(json!({ "action": "fail", "reason": "The request was closed" })).ended("failed");
    mentions(task.reason(), &["The request was closed"]);

    scene.configure("budgets", json!({ "max_retries": 1, "max_extensions": 1 }));
    let task = scene.autonomous(Flow::managed());
    let fall_short = || task.comply().fault("c1", "artifact");
    fall_short().awaits("control");
    fall_short().offers(Role::Coordinator, &["retry", "fail"]).comply().awaits("control");
    fall_short().ended("failed");
}

on_every_store!(
    a_controller_saves_its_place_and_another_process_goes_on,
    a_stale_revision_applies_nothing_and_returns_the_current_state,
    a_run_has_one_controller,
    state_is_bounded,
    a_checkpoint_holds_the_controller_until_the_user_answers,
    an_approval_that_the_controller_passes_on_is_recorded_as_relayed,
    a_denial_cancels_the_run_and_its_children,
    a_childs_end_never_ends_the_run,
    finishing_leads_to_checks_and_a_review_whose_findings_return_to_the_controller,
    a_controller_fails_with_a_reason_or_runs_out_of_budget,
);
