//! Wrong replies, contracts and configurations get all their problems at once, and change nothing.

use crate::harness::*;

fn a_wrong_plan(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    let steps = json!([
        { "id": "../up", "action": "Do", "expected": " ", "covers": ["c9"] },
        { "id": "b", "action": "Do", "expected": "Done", "checks": ["rm -rf ."], "depends_on": ["c"] },
        { "id": "B", "action": "Do", "expected": "Done", "artifacts": ["../out"], "cover": ["c1"] },
    ]);
    let error = task.refuses(json!({ "steps": steps }), InvalidInput);
    assert_eq!(
        places(&error),
        [
            "steps",
            "steps[0].covers[0]",
            "steps[0].expected",
            "steps[0].id",
            "steps[1].checks[0]",
            "steps[1].depends_on[0]",
            "steps[2].artifacts[0]",
            "steps[2].cover",
            "steps[2].id"
        ]
    );
    mentions(error, &["`covers`"]);
}

fn wrong_evidence(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let reply = json!({
        "outcome": "done", "sumary": "Did it", "reproduce": "Look",
        "criteria": [row("c1", "met"), row("c1", "met"), row("c7", "met")],
        "artifacts": ["absent.txt"],
    });
    let error = task.refuses(reply, InvalidInput);
    assert_eq!(
        places(&error),
        ["artifacts[0]", "criteria", "criteria[1].id", "criteria[2].id", "sumary"]
    );
    task.refuses(pass(), InvalidInput);
    task.refuses(json!("done"), InvalidInput);
    task.refuses(json!({ "outcome": "blocked" }), InvalidInput);
    task.complete();
}

fn a_wrong_verdict_or_decision(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.comply().refuses(verdict("pass", &[("c1", "artifact")]), InvalidInput);
    task.refuses(verdict("repair", &[]), InvalidInput);
    task.refuses(verdict("replan", &[]), InvalidInput);
    let error =
        task.refuses(verdict("repair", &[("style", "artifact"), ("c1", "taste")]), InvalidInput);
    assert_eq!(places(&error), ["findings[0].about", "findings[1].cause"]);
    task.reply(verdict("blocked", &[]));
    let error = task.refuses(json!({ "decision": "complete" }), InvalidInput);
    assert_eq!(places(&error), ["decision", "reason"]);
}

fn a_reply_past_a_limit(scene: &Scene) {
    let task = scene.autonomous(Flow::managed());
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    mentions(
        task.refuses(json!({ "action": "update", "state": deep }), LimitExceeded),
        &["nesting"],
    );
    let long = json!({ "action": "fail", "reason": "x".repeat(1 << 20) });
    mentions(task.refuses(long.clone(), LimitExceeded), &["input_bytes"]);
    task.refuses_call(LimitExceeded, |run| {
        run.submit_bytes(&author(), &task.ticket(), long.to_string())
    });
}

fn a_reply_as_windows_saves_it_is_the_same_reply(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let (ticket, text) = (task.ticket(), format!("{:#}", honest_reply(&task.now())));
    task.refuses_call(InvalidInput, |run| run.submit_bytes(&author(), &ticket, &text[..20]));
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(!task.submit_bytes(&author(), &ticket, utf16).unwrap().replayed);
    assert!(task.submit_bytes(&author(), &ticket, marked).unwrap().replayed);
    assert!(task.submit_bytes(&author(), &ticket, text).unwrap().replayed);
}

fn a_wrong_contract(scene: &Scene) {
    let terms = json!({
        "criteria": [{ "id": "a", "text": "One" }, { "id": "A", "text": "" }],
        "checks": ["lint"], "scope": ["src/[a"], "artifacts": ["../out"], "depends_on": ["no-such-run"],
    });
    let expected = [
        "artifacts[0]",
        "checks[0]",
        "criteria[1].id",
        "criteria[1].text",
        "depends_on[0]",
        "scope[0]",
    ];
    let error = refused(
        scene.try_start(Flow::handoff(), terms.clone(), StartOptions::autonomous()),
        InvalidInput,
    );
    assert_eq!(places(&error), expected);
    assert_eq!(scene.run_count(), 0);

    let task = scene.autonomous(Flow::handoff());
    assert_eq!(task.id().as_str(), "readable-slugs-20300102-0304");
    let error =
        task.refuses_call(InvalidInput, |run| run.amend(&user(), draft(terms.clone()), "Why not"));
    assert_eq!(places(&error), expected);
    let error =
        task.refuses_call(InvalidInput, |run| run.propose(&author(), draft(terms), "Why not"));
    assert_eq!(places(&error), expected);
}

fn a_wrong_configuration(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    scene.configure("protected", json!(["tests/[a"]));
    scene.configure("checks", json!({ "tests": {}, "lint": { "run": " " } }));
    scene.configure("budgets", json!({ "max_review_rounds": 0 }));
    let expected =
        ["budgets.max_review_rounds", "checks.lint.run", "checks.tests.run", "protected[0]"];
    assert_eq!(places(&refused(scene.builder().build(), InvalidInput)), expected);
    let error =
        task.refuses_call(InvalidInput, |run| run.repin(&user(), &scene.config(), "New checks"));
    assert_eq!(places(&error), expected);
}

on_every_store!(
    a_wrong_plan,
    wrong_evidence,
    a_wrong_verdict_or_decision,
    a_reply_past_a_limit,
    a_reply_as_windows_saves_it_is_the_same_reply,
    a_wrong_contract,
    a_wrong_configuration,
);

#[test]
fn a_broken_configuration_file_names_its_lines_and_strands_no_run() {
    let scene = Scene::new(Backend::Files);
    let start = || {
        Engine::discover(&scene.work)?.start(
            Flow::handoff(),
            draft(contract()),
            StartOptions::autonomous(),
        )
    };
    scene.write("countersign.toml", "mode = 'autonomous'\n");
    let id = start().unwrap().id().clone();

    scene.write(
        "countersign.toml",
        "mode = 'automatic'\n\n[checks.tests]\nrun = 'true'\ntimout = '1m'\n",
    );
    let error = refused(start(), InvalidInput);
    let lines: Vec<_> = error.problems().iter().map(|problem| problem.line).collect();
    assert_eq!(lines, [Some(1), Some(5)], "{error}");
    let task = Task(Engine::discover(&scene.work).unwrap().run(id).unwrap());
    mentions(task.comply().findings(), &["countersign.toml", "If you did not"]);
    task.adopt(&user(), ["countersign.toml"], None).unwrap();
    task.claim_success().complete();
}
