//! JSON-RPC batches on standard input and output.

use serde_json::{Value, json};

use super::client::*;

pub fn request(id: &str, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn start(id: &str) -> Value {
    let arguments =
        json!({ "workflowId": "handoff", "contract": contract(), "mode": "autonomous" });
    request(id, "tools/call", json!({ "name": "start", "arguments": arguments }))
}

pub fn notification() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" })
}

/// Requests that work, that fail and that have no place in a batch, and a notification.
pub fn mixed_batch() -> Value {
    let initialize = request("initialize", "initialize", hello("2025-03-26", &json!({})));
    let (ping, unknown) =
        (request("ping", "ping", json!({})), request("unknown", "sing", json!({})));
    json!([start("start"), notification(), ping, unknown, initialize, 7, start("start")])
}

/// Checks the responses to [`mixed_batch`], which may come in any order.
pub fn assert_each_is_answered(responses: &[Value]) {
    let in_short = |response: &Value| format!("{} {}", response["id"], response["error"]["code"]);
    let mut answers: Vec<String> = responses.iter().map(in_short).collect();
    answers.sort();
    assert_eq!(
        answers.join(", "),
        r#""initialize" -32600, "ping" null, "start" -32600, "start" null, "unknown" -32601, null -32600"#
    );
}

#[test]
fn the_first_two_revisions_answer_a_batch_with_one_array() {
    for revision in ["2024-11-05", "2025-03-26"] {
        let project = Project::new("");
        let mut client = Client::open(project.command(&["mcp"]), revision, json!({}));
        client.send(&json!([notification()]));
        client.send(&mixed_batch());
        assert_each_is_answered(client.receive(|_| true).as_array().unwrap());
        for too_few_or_many in [0, 101] {
            client.send(&json!(vec![start("start"); too_few_or_many]));
            assert_eq!(client.receive(|_| true)["error"]["code"], -32600);
        }
        client.send(&"[this is not JSON");
        assert_eq!(client.receive(|_| true)["error"]["code"], -32700);
        assert_eq!(client.run_count(), 1);
        assert!(client.close().success());
    }
}

#[test]
fn later_revisions_refuse_a_batch_and_carry_none_of_it_out() {
    for revision in ["2025-06-18", LAST_WITH_SESSIONS, LATEST] {
        let project = Project::new("");
        let mut client = Client::open(project.command(&["mcp"]), revision, json!({}));
        client.send(&json!([start("start")]));
        let refusal = client.receive(|_| true);
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&Value::Null, &json!(-32600)));
        assert_eq!(client.run_count(), 0);
    }
}

#[test]
fn a_batch_does_not_wait_for_a_request_that_was_cancelled() {
    let held = "while [ -e countersign.toml ]; do sleep 0.05; done";
    let project = Project::new(&format!("[checks.tests]\nrun = '{held}'"));
    let mut client = Client::open(project.command(&["mcp"]), "2025-03-26", json!({}));
    client.send(&json!([start("held"), request("ping", "ping", json!({}))]));
    client.cancel(&json!("held"));
    assert_eq!(client.receive(|_| true), json!([{ "jsonrpc": "2.0", "id": "ping", "result": {} }]));
    assert!(client.close().success());
}
