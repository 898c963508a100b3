//! The pages and the delivery.

use countersign_contract::{Actor, Mode};
use countersign_graph::Flow;
use countersign_machine::Command;
use countersign_text::{Storage, delivery};
use serde_json::json;

use crate::support::scripted::{Scripted, Setup, WORK_FOLDER, draft, long_run, two_steps, user};

fn listing(run: &Scripted) -> String {
    run.pages.iter().map(|(path, text)| format!("=== {path}\n{text}\n")).collect()
}

/// A run with one of nearly everything that a delivery must disclose.
fn eventful() -> Scripted {
    let mut run = Setup::new(Flow::robust_task()).interactive().start();
    run.reply(two_steps()).pass().reply(json!({ "decision": "approve" }));
    run.command(Command::SetMode { actor: user(), mode: Mode::Autonomous });
    let output = format!("error at {WORK_FOLDER}/src/lib.rs, not {WORK_FOLDER}-old");
    run.write("src/lib.rs", "// new")
        .write("Cargo.toml", "new")
        .hand_in("Folded")
        .checks(Some(&output));
    run.reply(json!({ "outcome": "disputed", "reason": "The test is flaky." })).checks(None);
    run.fault("c1", "artifact", "É is dropped.");
    let mut evidence = run.evidence("É gives e");
    evidence["limitations"] = json!(["Only Latin letters"]);
    evidence["skipped"] = json!([{ "check": "fuzzing", "impact": "Odd input may panic" }]);
    run.write("src/lib.rs", "// newer").write("tests/more.rs", "new").reply(evidence).checks(None);
    run.try_reply_as(Actor::agent("second"), json!({ "verdict": "pass", "summary": "Mended." }))
        .unwrap();
    run.reply(json!({ "outcome": "blocked", "reason": "The wiki is down." }));
    run.reply(json!({ "decision": "retry", "reason": "It is up again." }));
    let criteria = json!([{ "id": "c1", "text": "Café becomes cafe" }, { "id": "page", "text": "A page has the rules" }]);
    run.command(Command::Amend {
        actor: user(),
        contract: draft(json!({ "criteria": criteria })),
        reason: "Old slugs may change.".into(),
    });
    run.reply(json!({ "steps": [{ "id": "docs", "action": "Write the page", "expected": "It exists", "covers": ["page"] }] })).pass();
    let config =
        serde_json::from_value(json!({ "checks": { "tests": { "run": "cargo test --all" } } }))
            .unwrap();
    run.command(Command::Repin { actor: user(), config, reason: "Test everything.".into() });
    run.work("docs/slugs.md", "It lists them")
        .pass()
        .checks(None)
        .pass()
        .reply(json!({ "summary": "Folded and documented." }));
    run.write("src/lib.rs", "// formatted")
        .command(Command::Recheck { actor: user(), reason: None })
        .checks(None)
        .pass();
    run.command(Command::Accept { actor: Actor::agent("lead"), reason: None });
    run
}

#[test]
fn the_history_layout() {
    let run = eventful();
    assert!(run.view().is_complete());
    insta::assert_snapshot!("history_layout", listing(&run));
    assert_eq!(run.pages["final/delivery.md"], delivery(&run.state, &run.storage));
    assert!(delivery(&run.state, &Storage::Memory).contains("kept in-memory"));
}

#[test]
fn the_current_state_layout() {
    let mut run = Setup::new(Flow::task_breakdown()).interactive().start();
    run.reply(two_steps()).pass().reply(json!({ "decision": "approve" }));
    run.work("src/lib.rs", "Folded").pass();
    run.reply(json!({ "outcome": "blocked", "reason": "The wiki is down." }));
    run.reply(json!({ "decision": "skip", "reason": "Next week." })).checks(None);
    run.reply(json!({ "summary": "Everything is complete." })).pass();
    run.reply(json!({ "decision": "approve" }));
    insta::assert_snapshot!("current_state_layout", listing(&run));
}

#[test]
fn an_advance_writes_one_page_however_long_the_run() {
    let mut run = long_run(40);
    run.most_pages = 0;
    for _ in 0..40 {
        run.work("src/lib.rs", "Moved").pass();
    }
    assert_eq!(run.most_pages, 1);
}

#[test]
fn a_step_with_no_review_gets_the_engines_verdict() {
    let mut run = Setup::new(Flow::quick_task()).start();
    run.reply(two_steps()).work("src/lib.rs", "Folded");
    let verdict = &run.pages["steps/fold/plans/001/attempts/001/verdict.md"];
    assert!(
        verdict.contains("No reviewer judged this step")
            && verdict.contains("`tests` passed in 1.2 s"),
        "{verdict}"
    );
}

#[test]
fn inherited_steps_and_relayed_approvals_are_disclosed() {
    let mut first = Scripted::planned();
    first
        .work("src/lib.rs", "Folded")
        .pass()
        .command(Command::Cancel { actor: user(), reason: "Later.".into() });
    let mut second =
        Setup::new(Flow::robust_task()).contract(json!({})).start_from(Some(&first.state));
    second.reply(json!({ "steps": [two_steps()["steps"][1]] }));
    assert!(second.pages["plans/001/plan.md"].contains("## Step fold (finished earlier)"));
    let text = delivery(&second.state, &second.storage);
    assert!(
        text.contains("**Not finished.**") && text.contains("inherits its accepted steps `fold`"),
        "{text}"
    );

    let mut managed = Setup::new(Flow::managed()).start();
    managed.reply(json!({ "action": "request_approval", "prompt": "Go on?" }));
    managed
        .try_reply_as(Actor::agent("coder"), json!({ "action": "resume", "approve": true }))
        .unwrap();
    assert!(
        delivery(&managed.state, &managed.storage)
            .contains("coder relayed the user's `approve`, so the user's part is only its claim")
    );
}

#[test]
fn a_pass_on_a_rerun_is_disclosed_to_the_reviewer_and_in_the_delivery() {
    let mut run = Scripted::planned();
    run.write("src/lib.rs", "// new").hand_in("Folded").checks(Some("timeout"));
    run.reply(json!({ "outcome": "disputed", "reason": "Flaky." })).checks(None);
    assert!(run.directive().instruction().contains("but once failed with nothing changed"));
    assert!(
        delivery(&run.state, &run.storage)
            .contains("## Checks that passed only on a rerun\n\n- `tests` failed")
    );
}
