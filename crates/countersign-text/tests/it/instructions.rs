//! What each activity's reader is told.

use countersign_contract::{Actor, Mode, Period};
use countersign_graph::Flow;
use countersign_machine::{Command, DependencySeen, Observed};
use serde_json::json;

use crate::support::scripted::{Scripted, Setup, draft, flow, two_steps, user};

/// Snapshots the instruction, and holds the example and the view to their schemas.
#[track_caller]
pub fn told(name: &str, run: &Scripted) {
    let (view, directive) = (run.view(), run.directive());
    let (schema, example) = (directive.reply_schema(), directive.example());
    jsonschema::validate(&schema, &example).unwrap();
    if let Some(form) = run.state.awaited().unwrap().form() {
        form.parse(&example).unwrap();
        assert!(
            directive.extract_reply(&directive.prompt(20_000)).is_err(),
            "an echo was taken for a reply"
        );
    }
    let json = json!(view);
    jsonschema::validate(&schemars::schema_for!(countersign_text::View).to_value(), &json).unwrap();
    assert_eq!(json["directive"]["instruction"], directive.instruction());
    assert!(json.get("rest").is_none());
    insta::assert_snapshot!(name, format!("{}\n--- example\n{example}", directive.instruction()));
}

#[test]
fn intake_and_a_question() {
    let mut run = Setup { mode: None, ..Setup::new(Flow::robust_task()) }
        .contract(json!({ "goal": "Fix the slugs" }))
        .start();
    told("intake", &run);
    run.reply(json!({ "question": "Which alphabets matter?" }));
    told("question", &run);
    run.reply(json!({ "decision": "answer", "reason": "Latin only." }));
    assert!(
        run.directive()
            .instruction()
            .contains("Which alphabets matter?\n  The user's answer: Latin only.")
    );
    told("intake_mode", &Setup { mode: None, ..Setup::new(Flow::robust_task()) }.start());
}

#[test]
fn the_plan_and_its_gate() {
    let mut run = Setup::new(Flow::robust_task()).interactive().start();
    told("plan", &run);
    run.reply(two_steps());
    told("review_plan", &run);
    run.fault("docs", "artifact", "Nothing in this step shows that old slugs are unchanged.");
    told("repair_plan", &run);
    let mut mended = two_steps();
    mended["steps"][1]["expected"] =
        json!("A page describes it, and the recorded slugs are the same");
    (mended["outcome"], mended["reproduced"]) = (json!("changed"), json!("Read the step again."));
    run.reply(mended);
    assert!(run.directive().instruction().contains("Reproduced: Read the step again."));
    run.pass();
    told("approve_plan", &run);
    run.reply(json!({ "decision": "reject", "reason": "Write the page first." }));
    assert!(
        run.directive().instruction().contains("ada (user) chose `reject`: Write the page first.")
    );
}

#[test]
fn a_step_and_its_repairs() {
    let mut run = Scripted::planned();
    told("execute", &run);
    run.write("src/lib.rs", "// first try").hand_in("Folded the accents");
    told("check", &run);
    run.checks(Some("test cafe ... FAILED\nleft: \"caf\"\nright: \"cafe\""));
    told("repair_failed_check", &run);
    let mut evidence = run.evidence("slugify(\"Café\") gives cafe");
    evidence["limitations"] = json!(["Only Latin letters are folded"]);
    evidence["commands"] = json!([{ "command": "cargo test", "result": "12 passed" }]);
    evidence["artifacts"] = json!(["src/lib.rs"]);
    run.write("src/lib.rs", "fn slugify() {}")
        .write("Cargo.toml", "new")
        .write("tests/more.rs", "new")
        .reply(evidence)
        .checks(None);
    told("review_step", &run);
    insta::assert_snapshot!("review_prompt", run.directive().prompt(20_000));
    run.fault("c1", "evidence", "No output is shown for upper case.");
    told("repair_evidence", &run);
    run.hand_in("CAFÉ gives cafe").checks(None);
    told("review_follow_up", &run);
    run.fault("c1", "evidence", "Still none for ß.");
    assert!(run.directive().instruction().contains("An earlier verdict found the same about `c1`"));
    run.hand_in("ß gives ss")
        .checks(None)
        .write("src/lib.rs", "// edited under the reviewer")
        .pass();
    // The pass is void, and the work meets its gate again with no executor.
    assert!(run.checks(None).directive().instruction().contains("+// edited under the reviewer"));
    run.pass();
    told("execute_later_step", &run);
    run.reply(json!({ "outcome": "reassess", "reason": "There is no record of old slugs to compare with." }));
    told("replan", &run);
}

#[test]
fn a_limit_and_an_incomplete_end() {
    let mut setup = Setup::new(Flow::robust_task());
    setup.config["budgets"] = json!({ "max_retries": 0 });
    let mut run = setup.start();
    run.reply(two_steps())
        .pass()
        .write("src/lib.rs", "// wrong")
        .hand_in("Done")
        .checks(Some("1 failed"));
    told("decide", &run);
    run.reply(json!({ "decision": "finish_incomplete", "reason": "Nothing new to try." }));
    told("deliver_incomplete", &run);
}

#[test]
fn the_final_gate_and_a_recheck() {
    let mut run = Scripted::at_final_review();
    told("review_final", &run);
    run.fault("regression", "artifact", "An empty title now panics.");
    told("repair_final", &run);
    run.work("src/lib.rs", "An empty title gives an empty slug").pass();
    told("deliver", &run);
    run.reply(json!({ "summary": "Accents are folded." }));
    run.write("src/lib.rs", "// formatted")
        .command(Command::Recheck { actor: user(), reason: None })
        .checks(None);
    told("review_recheck", &run);
}

#[test]
fn a_users_recovery_and_approval() {
    let mut run = Setup::new(Flow::task_breakdown()).interactive().start();
    let mut steps = two_steps();
    steps["steps"][1]["depends_on"] = json!([]);
    run.reply(steps).pass().reply(json!({ "decision": "approve" }));
    run.reply(json!({ "outcome": "blocked", "reason": "The Unicode tables cannot be fetched." }));
    told("decide_user", &run);
    run.reply(json!({ "decision": "skip", "reason": "No network this week." }));
    assert!(
        run.directive().instruction().contains(
            "## Skipped steps, whose results do not exist\n- `fold`: `skip` was chosen: No network this week"
        )
    );

    let mut run = Setup::new(Flow::task_breakdown()).interactive().start();
    run.reply(two_steps()).pass().reply(json!({ "decision": "approve" }));
    run.work("src/lib.rs", "Folded").pass().work("docs/slugs.md", "Written").pass().checks(None);
    told("deliver_before_review", &run);
    run.reply(json!({ "summary": "Accents are folded." })).pass();
    told("approve_result", &run);
}

#[test]
fn a_handoff_in_memory() {
    let contract = json!({ "goal": "Describe the slug rules", "criteria": ["It covers accents"], "kind": "docs", "authority": ["commit"], "blocked_when": ["The rules are unknown."] });
    let mut run = Setup::new(Flow::handoff()).contract(contract).in_memory().start();
    told("execute_in_memory", &run);
    let mut evidence = run.directive().example();
    evidence["summary"] = json!("Wrote the page");
    evidence["artifacts"][0]["text"] = json!("Accents are folded.");
    evidence["shown"].as_array_mut().unwrap().pop();
    evidence["skipped"] =
        json!([{ "check": "secrets_and_size", "impact": "None: it is one sentence" }]);
    run.reply(evidence);
    assert!(
        run.directive()
            .prompt(20_000)
            .contains("File \"result.md\":\n```text\nAccents are folded.\n```")
    );
    run.pass();
    told("accept", &run);
}

#[test]
fn a_controller_and_its_checkpoint() {
    let mut run = Setup::new(Flow::managed()).start();
    run.reply(json!({ "action": "update", "step": "triage", "state": { "seen": 4 } }));
    told("control", &run);
    run.reply(json!({ "action": "request_approval", "prompt": "Rename 4 pages?", "items": ["a.md", { "path": "b.md" }] }));
    told("checkpoint", &run);
    run.reply(json!({ "decision": "approve" }))
        .reply(json!({ "action": "wait", "reason": "the site's rebuild" }));
    assert!(run.directive().instruction().contains("waiting for this: the site's rebuild"));
    assert_eq!(run.directive().example(), json!({ "action": "resume" }));
}

/// The handoff flow with an `ask` and a `wait` before its work.
fn flow_with_questions() -> Flow {
    let source = Flow::built_in_source("handoff").unwrap().replacen(
        "on = \"ready\", to = \"execute\"",
        "on = \"ready\", to = \"triage\"",
        1,
    );
    flow(
        &(source
            + r##"
[[nodes]]
id = "triage"
stage = "intake"
activity = "ask"
instruction = "Say whether this change is visible to users."
schema = { type = "object", required = ["visible"], properties = { visible = { "$ref" = "#/$defs/flag" } }, "$defs" = { flag = { type = "boolean" } } }
edges = [{ on = "known", to = "freeze", label = "you can tell" }]

[[nodes]]
id = "freeze"
stage = "intake"
activity = "wait"
instruction = "Wait for the release freeze to end."
timeout = "2h"
edges = [{ on = ["lifted", "timeout"], to = "execute", label = "work may start" }]
"##),
    )
}

#[test]
fn a_flows_own_nodes() {
    let mut run = Setup::new(flow_with_questions()).start();
    told("ask", &run);
    let directive = run.directive();
    assert_eq!(directive.reply_schema()["properties"]["answer"]["required"], json!(["visible"]));
    // This example has no placeholder, so an honest answer can equal it.
    let answer = directive.extract_reply(&directive.example().to_string()).unwrap();
    run.reply(answer);
    told("wait", &run);
}

#[test]
fn dependencies_amendments_and_interruptions() {
    let mut setup = Setup::new(Flow::handoff());
    setup.contract["depends_on"] = json!(["tables-20261230-0900"]);
    let mut run = setup.start();
    told("dependencies", &run);
    let handover = json!({ "run": "tables-20261230-0900", "goal": "Add the tables", "summary": "Added", "work_folder": "/home/ada/tables", "lacking": ["src/tables.rs"] });
    let dependencies = vec![DependencySeen::Accepted(serde_json::from_value(handover).unwrap())];
    run.state
        .transact(Command::Advance, &Observed { dependencies, ..Observed::default() })
        .unwrap();
    run.take_baselines();
    told("execute_after_handover", &run);

    let mut run = Scripted::planned();
    let (actor, ticket) = (Some(Actor::agent("coder")), run.state.ticket());
    run.command(Command::Claim {
        actor: actor.clone(),
        ticket,
        holder: None,
        time: Period::seconds(600),
    });
    run.command(Command::Release { actor, ticket, holder: None });
    assert!(run.directive().instruction().contains("Someone began this and did not finish"));
    run.command(Command::SetMode { actor: user(), mode: Mode::Interactive });
    run.command(Command::Amend {
        actor: user(),
        contract: draft(json!({ "constraints": [] })),
        reason: "A crate is fine.".into(),
    });
    assert!(
        run.directive()
            .instruction()
            .contains("amended by ada (user), and is shown as it now stands: A crate is fine.")
    );
}

#[test]
fn the_schema_offers_only_what_is_legal() {
    let mut run = Scripted::planned();
    insta::assert_snapshot!("execute_schema", run.directive().reply_schema().to_string());
    run.write("src/lib.rs", "// new").hand_in("Done").checks(Some("flaky"));
    let outcomes =
        |run: &Scripted| run.directive().reply_schema()["properties"]["outcome"]["enum"].clone();
    assert_eq!(outcomes(&run), json!(["changed", "reassess", "blocked", "disputed", "question"]));
    // A coordinator's rejection cannot be disputed.
    let mut rejected = Setup::new(Flow::handoff()).start();
    rejected.work("src/lib.rs", "Done").pass();
    rejected.reply(json!({ "decision": "reject", "reason": "Not this way." }));
    assert_eq!(outcomes(&rejected), json!(["changed", "reassess", "blocked", "question"]));
    assert!(!rejected.directive().instruction().contains("`disputed`"));
    run.reply(json!({ "outcome": "blocked", "reason": "No disk." }));
    assert_eq!(
        run.directive().reply_schema()["properties"]["decision"]["enum"],
        json!(["retry", "replan", "finish_incomplete"])
    );
}
