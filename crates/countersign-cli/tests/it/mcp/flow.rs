use serde_json::{Value, json};

use super::client::*;

pub fn create(client: &mut impl Tools) -> Value {
    client.ok("flow", json!({ "action": "create", "contract": contract(), "mode": "autonomous" }))
}

/// The arguments of a move that follows `result`.
pub fn after(result: &Value, more: Value) -> Value {
    let flow = &result["mutation"]["flow"];
    with(json!({ "flowId": flow["flowId"], "flowExpectedRevision": flow["revision"] }), more)
}

pub fn pause(client: &mut impl Tools, flow: &Value) -> Value {
    let request =
        json!({ "action": "request_approval", "prompt": "Route these?", "items": [{ "id": 1 }] });
    client.ok("flow", after(flow, request))
}

fn finish() -> Value {
    json!({ "action": "finish", "summary": "Greeted", "criteria": rows(), "evidence": { "limitations": ["Only English"] } })
}

#[test]
fn a_managed_run_waits_pauses_and_is_reviewed() {
    let project = Project::new("");
    let mut client = project.client();
    let created = create(&mut client);
    let update = after(
        &created,
        json!({ "action": "update", "step": "triage", "state": "{\"cursor\": 3}" }),
    );
    let flow = client.ok("flow", update.clone());
    assert_eq!((&flow["status"], &flow["mutation"]["applied"]), (&json!("ok"), &json!(true)));
    assert_eq!(flow["view"]["managed"]["state"], json!({ "cursor": 3 }));

    let conflict = client.refused("flow", update, "revision_conflict");
    let unapplied = json!({ "applied": false, "code": "revision_conflict", "cancelled": false, "flow": flow["flow"] });
    assert_eq!((&conflict["mutation"], &conflict["flow"]), (&unapplied, &flow["flow"]));
    let wait = after(&flow, json!({ "action": "wait", "reason": "The build" }));
    client.refused("flow", with(wait.clone(), json!({ "actor": "other" })), "wrong_role");
    client.refused("flow", with(wait.clone(), json!({ "state": {} })), "invalid_input");
    client.refused(
        "flow",
        with(wait.clone(), json!({ "flowExpectedRevision": null })),
        "invalid_input",
    );
    let flow = client.ok("flow", wait);
    assert_eq!(flow["flow"]["status"], "waiting");
    let flow = client.ok("flow", after(&flow, json!({ "action": "resume" })));

    let flow = pause(&mut client, &flow);
    let (status, approval) = (&flow["status"], &flow["requiresApproval"]);
    assert_eq!((status, &approval["items"]), (&json!("needs_approval"), &json!([{ "id": 1 }])));
    let mut client = project.client();
    let got = client.ok("flow", json!({ "action": "get", "flowId": flow["flow"]["flowId"] }));
    assert_eq!((&got["requiresApproval"], &got["mutation"]["applied"]), (approval, &json!(false)));
    client.refused("flow", after(&flow, finish()), "out_of_turn");
    let resume = after(&flow, json!({ "action": "resume", "approve": true }));
    client.refused("flow", with(resume.clone(), json!({ "token": "other" })), "invalid_input");
    let flow = client.ok("flow", with(resume, json!({ "token": approval["token"] })));

    let flow = client.ok("flow", after(&flow, finish()));
    let view = client.answer(&flow["view"]);
    assert_eq!(view["result"]["outcome"], "complete");
    assert!(client.record(&view["run"], "log").contains("relayed"));
    assert!(client.record(&view["run"], "delivery").contains("Only English"));
}

#[test]
fn a_denial_or_a_cancel_cancels_and_a_failure_fails() {
    let project = Project::new("");
    let mut client = project.client();
    for (end, outcome) in [
        (json!({ "action": "resume", "approve": false }), "cancelled"),
        (json!({ "action": "cancel" }), "cancelled"),
        (json!({ "action": "fail", "reason": "No reader" }), "failed"),
    ] {
        let flow = create(&mut client);
        let flow = pause(&mut client, &flow);
        let flow = client.ok("flow", after(&flow, end));
        assert_eq!(
            (&flow["flow"]["status"], &flow["requiresApproval"]),
            (&json!(outcome), &Value::Null)
        );
        assert_eq!(flow["mutation"]["cancelled"], outcome == "cancelled");
    }
    let unknown = client.refused("flow", json!({ "action": "get", "flowId": "none" }), "not_found");
    assert_eq!(unknown["mutation"]["applied"], false);
}

#[test]
fn a_form_answers_a_checkpoint_as_the_user() {
    let project = Project::new("");
    let mut client =
        Client::open(project.command(&["mcp"]), LAST_WITH_SESSIONS, json!({ "elicitation": {} }));
    client.user = Some(json!({ "action": "accept", "content": { "decision": "approve" } }));
    let flow = create(&mut client);
    let flow = pause(&mut client, &flow);
    assert_has(&client.forms[0]["params"]["message"], "Route these?");
    assert_eq!((&flow["status"], &flow["flow"]["status"]), (&json!("ok"), &json!("running")));
    assert!(!client.record(&flow["flow"]["flowId"], "log").contains("relayed"));
}

#[test]
fn children_and_jobs_hold_a_flow_open_and_never_end_it() {
    let project = Project::new("");
    let mut client = project.client();
    let (created, other) = (create(&mut client), client.start("robust-task", "autonomous"));
    let flow =
        client.ok("flow", after(&created, json!({ "action": "link", "childId": other["run"] })));
    let register = json!({ "action": "register", "job": "Indexer", "contract": contract() });
    client.refused("flow", after(&created, register.clone()), "revision_conflict");
    let register = after(&flow, register);
    let flow = client.ok("flow", register.clone());
    assert_eq!(client.ok("flow", register)["job"], flow["job"]);
    let job = flow["job"].clone();
    assert_eq!(flow["flow"]["children"], json!([other["run"], job["processId"]]));
    client.refused("flow", after(&flow, finish()), "out_of_turn");

    let renew = json!({ "action": "renew", "flowId": job["processId"], "timeout": "2h" });
    client.refused("flow", renew.clone(), "wrong_role");
    client.ok("flow", with(renew, json!({ "actor": "indexer" })));
    let report = json!({ "outcome": "done", "summary": "Indexed", "criteria": rows() });
    let view = client.ok("step", with(job, json!({ "actor": "indexer", "input": report })));
    assert_eq!(view["status"], "READY_FOR_VERIFICATION");
    assert_eq!(client.answer(&view)["result"]["outcome"], "complete");
    client.answer_until(other, "");
    let flow = client.ok("flow", after(&flow, json!({ "action": "get" })));
    assert_eq!(flow["flow"]["status"], "running");

    let silent =
        json!({ "action": "register", "job": "mute", "contract": contract(), "timeout": "1ms" });
    let job = client.ok("flow", after(&flow, silent))["job"].take();
    let wait = json!({ "processId": job["processId"] });
    until(|| (client.ok("step", wait.clone())["result"]["outcome"] == "lost").then_some(()));
}
