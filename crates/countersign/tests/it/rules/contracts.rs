//! Intake, the mode and authority.

use crate::harness::*;

fn at_intake(scene: &Scene, given: Value, options: StartOptions) -> Task {
    let task = scene.try_start_from(Flow::robust_task(), given, options).unwrap();
    task.awaits("intake");
    task
}

fn terms_of(task: &Task) -> Value {
    json!(task.now().contract())
}

fn intake_supplies_what_the_start_left_out(scene: &Scene) {
    let given = json!({ "goal": "Fix the login", "constraints": ["No downtime"] });
    let task = at_intake(scene, given, StartOptions::new());
    assert_eq!(places(&task.refuses(json!({}), InvalidInput)), ["contract", "mode"]);
    task.reply(json!({ "contract": contract(), "mode": "interactive" })).awaits("plan");
    assert_eq!(task.now().goal(), Some("Fix the login"));
    assert_eq!(terms_of(&task)["constraints"], json!(["No downtime"]));
    assert_eq!(task.due(), ["c1", "c2"]);
}

fn a_question_at_intake_waits_for_the_user_in_either_mode(scene: &Scene) {
    for options in [StartOptions::autonomous(), StartOptions::interactive(), StartOptions::new()] {
        let task = at_intake(scene, json!({ "goal": "Make it faster" }), options);
        task.reply(json!({ "question": "How much faster?" })).offers(Role::User, &["answer"]);
        task.decide("answer", "Twice as fast").awaits("intake");
        mentions(task.instruction(), &["Twice as fast"]);
        task.comply().awaits("plan");
    }
}

fn the_mode_comes_from_the_start_the_configuration_the_parent_or_a_question(scene: &Scene) {
    let mode = |options| scene.start(Flow::handoff(), json!({}), options).now().mode();
    let parent = scene.autonomous(Flow::managed());
    assert_eq!(mode(StartOptions::new()), None);
    assert_eq!(mode(StartOptions::new().parent(parent.id())), Some(Mode::Autonomous));

    scene.configure("mode", json!("interactive"));
    assert_eq!(mode(StartOptions::new()), Some(Mode::Interactive));
    assert_eq!(mode(StartOptions::autonomous().by(user())), Some(Mode::Autonomous));
    let overriding = StartOptions::autonomous().by(author());
    refused(scene.try_start(Flow::handoff(), json!({}), overriding), WrongRole);
    let task = at_intake(scene, json!({}), StartOptions::new());
    task.refuses(json!({ "contract": contract(), "mode": "autonomous" }), InvalidInput);
}

fn only_a_user_changes_the_mode_later(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.refuses_call(WrongRole, |run| run.set_mode(&author(), Mode::Autonomous));
    task.set_mode(&user(), Mode::Autonomous).unwrap();
    assert_eq!(task.route_to("execute s1"), ["plan", "review plan"]);
    task.set_mode(&user(), Mode::Interactive).unwrap();
    task.reply(setback("blocked", "No access"));
    assert_eq!(task.directive().role, Role::User);
    mentions(task.complete().delivered(), &["changed the mode"]);
}

fn an_agents_contract_can_only_tighten_the_owners_defaults(scene: &Scene) {
    scene.check("tests", sh("true"));
    scene.configure("protected", json!(["tests/**"]));
    scene.configure("authority", json!(["commit"]));
    let by_agent = || StartOptions::autonomous().by(author());
    let loosenings = [
        (json!({ "checks": [] }), InvalidInput),
        (json!({ "risk": "low" }), InvalidInput),
        (json!({ "authority": ["commit", "push"] }), AuthorityExceeded),
    ];
    let task = at_intake(scene, json!({}), by_agent());
    for (terms, code) in loosenings {
        refused(scene.try_start(Flow::handoff(), terms.clone(), by_agent()), code);
        refused(scene.try_start_from(Flow::handoff(), terms.clone(), by_agent()), code);
        task.refuses(json!({ "contract": with(contract(), terms) }), code);
    }
    let tighter = json!({ "risk": "critical", "authority": [], "protected": ["Cargo.toml"] });
    task.reply(json!({ "contract": with(contract(), tighter) }));
    mentions(&terms_of(&task)["protected"], &["tests/**", "Cargo.toml"]);
}

fn only_a_users_empty_list_lifts_the_configured_protection(scene: &Scene) {
    scene.configure("protected", json!(["tests/**"]));
    let protects = |given: &Value, options: StartOptions| {
        let given = with(given.clone(), json!({ "protected": [] }));
        let task =
            scene.try_start_from(Flow::handoff(), given, options.mode(Mode::Autonomous)).unwrap();
        task.go_to("execute task").now().contract().unwrap().protected().matches("tests/a.rs")
    };
    let parent = scene.autonomous(Flow::managed());
    for given in [contract(), json!({ "goal": "The criteria are left to intake" })] {
        assert!(!protects(&given, StartOptions::new().by(user())));
        assert!(protects(&given, StartOptions::new().by(author())));
        assert!(protects(&given, StartOptions::new().parent(parent.id())));
    }
}

fn no_verdict_approval_or_retry_grants_authority(scene: &Scene) {
    let terms = json!({ "authority": ["commit"] });
    let task = scene.start(Flow::robust_task(), terms, StartOptions::interactive());
    let needing = |need| json!({ "steps": [with(step("s1", &[]), json!({ "needs": [need] }))] });
    task.refuses(needing("push"), AuthorityExceeded);
    task.reply(needing("commit")).go_to("approve plan").decide("approve", "And push it too");
    mentions(task.instruction(), &["`commit`"]);
    task.reply(setback("blocked", "It must be pushed")).decide("replan", "You may push");
    task.refuses(needing("push"), AuthorityExceeded);
    task.amended(json!({ "authority": ["commit", "push"] }), "Pushing is fine");
    task.reply(needing("push")).complete();
}

fn a_criterion_falls_due_at_the_last_step_that_covers_it(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    mentions(
        task.refuses(json!({ "steps": [step("a", &["c1"]), step("b", &[])] }), InvalidInput),
        &["c2"],
    );
    task.plan(&[step("a", &["c1", "c2"]), step("b", &["c2"])]).go_to("execute a");
    assert_eq!(task.due(), ["c1"]);
    task.comply_with(json!({ "criteria": [row("c1", "met"), row("c2", "unmet")] }))
        .awaits("review a");
    assert_eq!(task.comply().due(), ["c2"]);

    let single = scene.autonomous(Flow::robust_task());
    assert_eq!(single.plan(&[step("only", &[])]).go_to("execute only").due(), ["c1", "c2"]);
}

fn a_kinds_evidence_is_owed_by_the_last_step(scene: &Scene) {
    let task = scene.autonomous_with(Flow::quick_task(), json!({ "kind": "docs" }));
    let shown = |items: &[&str]| json!({ "shown": items.iter().map(|item| json!({ "item": item, "evidence": "Seen" })).collect::<Vec<_>>() });
    task.comply().comply_with(shown(&["diff", "links"])).awaits("execute s2");
    task.refuses(with(claim_of_success(&task.now()), shown(&["consistency"])), InvalidInput);
    task.comply_with(shown(&["consistency", "secrets_and_size"])).complete();
}

on_every_store!(
    intake_supplies_what_the_start_left_out,
    a_question_at_intake_waits_for_the_user_in_either_mode,
    the_mode_comes_from_the_start_the_configuration_the_parent_or_a_question,
    only_a_user_changes_the_mode_later,
    an_agents_contract_can_only_tighten_the_owners_defaults,
    only_a_users_empty_list_lifts_the_configured_protection,
    no_verdict_approval_or_retry_grants_authority,
    a_criterion_falls_due_at_the_last_step_that_covers_it,
    a_kinds_evidence_is_owed_by_the_last_step,
);
