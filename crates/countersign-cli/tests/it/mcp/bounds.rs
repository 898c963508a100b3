//! The client checks the size of every result. These tests make the results want to be large.

use serde_json::{Value, json};

use super::client::*;
use super::flow::{after, create};

/// Text that JSON makes longer.
fn awkward(repeats: usize) -> String {
    "\"é\\\" ".repeat(repeats)
}

fn under_each_limit(config: &str, test: impl Fn(&mut Client)) {
    for limit in [32 << 10, 8 << 10] {
        let project = Project::new(&format!("{config}\n[limits]\nview_bytes = {limit}"));
        let mut client = project.client();
        client.limit = limit;
        test(&mut client);
    }
}

#[test]
fn a_huge_run_is_cut_and_paged_with_its_next_action() {
    under_each_limit("", |client| {
        let criteria: Vec<_> = (0..60).map(|at| format!("{at} {}", awkward(100))).collect();
        let contract = json!({ "goal": awkward(3000), "criteria": criteria });
        let view = client.ok(
            "start",
            json!({ "workflowId": "robust-task", "contract": contract, "mode": "autonomous" }),
        );
        assert_has(&view["notes"], "Parts were cut");
        let step = |at: usize| json!({ "id": format!("s{at}"), "action": awkward(100), "expected": "Done", "covers": [format!("c{at}")] });
        let steps: Vec<_> = (1..=60).map(step).collect();
        let review = client.ok("step", with(honest(&view), json!({ "input": { "steps": steps } })));
        let conflict = client.refused("step", honest(&view), "ticket_conflict");
        assert_eq!(conflict["error"]["current"]["attemptId"], review["attemptId"]);
        let view = client.answer(&review);
        for action in ["current_step", "execution_context", "progress"] {
            let result = client.call("session", json!({ "action": action }));
            assert!(text(&result).contains(view["attemptId"].as_str().unwrap()));
            assert_has(&result["structuredContent"]["directive"]["reply_schema"], "outcome");
        }
        let page = |client: &mut Client, page| {
            client.ok("session", json!({ "action": "progress", "page": page }))
        };
        let pages = page(client, 1)["pages"].as_u64().unwrap();
        let listed: usize =
            (1..=pages).map(|at| page(client, at)["steps"].as_array().unwrap().len()).sum();
        assert_eq!(listed, 60);
        client.refused(
            "session",
            json!({ "action": "progress", "page": pages + 1 }),
            "invalid_input",
        );
        let read: Value = serde_json::from_str(&client.record(&view["run"], "contract")).unwrap();
        assert_eq!(read["criteria"][59]["text"].as_str().unwrap().trim(), criteria[59].trim());
    });
}

#[test]
fn refusals_and_lists_are_bounded() {
    under_each_limit("", |client| {
        let view = client.start("robust-task", "autonomous");
        let junk: Value = (0..200).map(|at| (format!("{at}{}", awkward(300)), json!(1))).collect();
        client.refused("step", with(honest(&view), json!({ "input": junk })), "invalid_input");
        client.refused("step", junk, "invalid_input");
        client.refused("step", json!({ "processId": awkward(20_000) }), "not_found");
        let huge = json!({ "input": { "reason": "x".repeat(1 << 20) } });
        client.refused("step", with(honest(&view), huge), "limit_exceeded");
        for _ in 0..17 {
            client.ok(
                "start",
                json!({ "workflowId": "handoff", "contract": { "goal": awkward(500) } }),
            );
        }
        let (mut page, mut runs) = (json!(1), std::collections::HashSet::new());
        while !page.is_null() {
            let listed = client.ok("session", json!({ "action": "executions", "page": page }));
            runs.extend(
                listed["runs"].as_array().unwrap().iter().map(|run| run["run"].to_string()),
            );
            page = listed["nextPage"].clone();
        }
        assert_eq!(runs.len(), 18);
        assert_has(&client.refused("session", json!({}), "ambiguous")["next"], "`live` and page 2");
        client.refused("session", json!({ "action": "executions", "page": 99 }), "invalid_input");
    });
}

#[test]
fn large_state_and_check_output_are_read_by_page() {
    under_each_limit("[checks.tests]\nrun = 'seq 20000; false'", |client| {
        let state = json!({ "cursor": awkward(6000) });
        let flow = create(client);
        let flow = client.ok(
            "flow",
            after(&flow, json!({ "action": "update", "step": awkward(1000), "state": state })),
        );
        let saved = client.record(&flow["flow"]["flowId"], "state");
        assert_eq!(serde_json::from_str::<Value>(&saved).unwrap()["state"], state);
        let request = after(
            &flow,
            json!({ "action": "request_approval", "prompt": awkward(2000), "items": [awkward(2000)] }),
        );
        let flow = client.ok("flow", request.clone());
        assert_eq!(
            client.refused("flow", request, "revision_conflict")["flow"]["revision"],
            flow["flow"]["revision"]
        );
        let flow = client.ok("flow", after(&flow, json!({ "action": "resume", "approve": true })));
        let flow = client.ok(
            "flow",
            after(&flow, json!({ "action": "finish", "summary": "Done", "criteria": rows() })),
        );
        assert_eq!(flow["view"]["status"], "REJECTED");
        assert_eq!(client.record(&flow["flow"]["flowId"], "checks/tests").lines().count(), 20_000);
    });
}

#[test]
fn a_long_item_of_a_plan_is_whole_in_the_record_of_the_directive() {
    under_each_limit("", |client| {
        let code = format!("```\n{}```", "    one more line\n".repeat(3000));
        let plan = format!("Use no new crate.\n\n- [ ] Parse\n\n{code}\n");
        let start = json!({ "workflowId": "todo-list", "plan": plan, "mode": "autonomous" });
        let view = client.ok("start", start);
        assert_has(&view["notes"], "Parts were cut");
        let directive = client.record(&view["run"], "directive");
        assert!(directive.contains(&code) && directive.contains("Use no new crate."));
    });
}
