use serde_json::{Value, json};

use super::client::*;

#[test]
fn every_revision_carries_a_run_to_its_end() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", LAST_WITH_SESSIONS, LATEST] {
        let project = Project::new("");
        let mut client = Client::open(project.command(&["mcp"]), revision, json!({}));
        let field = if revision == LATEST { "supportedVersions" } else { "protocolVersion" };
        assert_has(&client.greeting[field], revision);
        assert_has(&client.greeting["instructions"], "`session` with no arguments");
        let view = client.start("robust-task", "autonomous");
        assert_eq!(client.answer_until(view, "")["result"]["outcome"], "complete");
        assert!(client.close().success());
        assert!(project.run(&["verify", "--require", "complete"]).status.success());
    }
}

#[test]
fn schemas_are_flat_and_have_the_fixed_names() {
    let project = Project::new("");
    let listed = project.client().request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let fixed = [
        ("list", ""),
        ("help", "topic"),
        ("start", "action workflowId parentExecutionId startAttemptId contract mode plan base"),
        ("step", "processId attemptId input actor teleportTo reason"),
        ("session", "action executionId"),
        ("diff", "executionId step stat page"),
        ("flow", "action flowId flowExpectedRevision approve token"),
    ];
    assert_eq!(tools.len(), fixed.len());
    for (tool, (name, arguments)) in tools.iter().zip(fixed) {
        let schema = &tool["inputSchema"];
        assert_eq!((&tool["name"], &schema["type"]), (&json!(name), &json!("object")));
        for keyword in ["oneOf", "anyOf", "allOf", "$ref", "$defs", "\"type\":["] {
            assert!(!schema.to_string().contains(keyword), "{name} has {keyword}");
        }
        let properties = schema["properties"].as_object().unwrap();
        assert!(arguments.split_whitespace().all(|argument| properties.contains_key(argument)));
        assert!(
            properties
                .values()
                .all(|one| one["type"].is_string() && one["description"].is_string())
        );
    }
}

#[test]
fn each_listed_flow_and_topic_exists() {
    let project = Project::new("");
    let mut client = project.client();
    let flows = client.ok("list", json!({}))["flows"].take();
    assert_eq!(flows.as_array().unwrap().len(), 9);
    for flow in flows.as_array().unwrap() {
        let needs_a_plan = flow["workflowId"] == "todo-list" || flow["workflowId"] == "parallel";
        let plan = needs_a_plan.then_some("- [ ] Greet");
        let request = json!({ "action": "prepare", "contract": contract(), "mode": "autonomous", "plan": plan });
        client.ok("start", with(request, json!({ "workflowId": flow["workflowId"] })));
    }
    let topics = client.ok("help", json!({}))["topics"].take();
    let texts = topics.as_array().unwrap().iter();
    let texts = texts.map(|topic| client.ok("help", json!({ "topic": topic }))["text"].to_string());
    assert_eq!(texts.collect::<std::collections::HashSet<_>>().len(), 8);
}

#[test]
fn bad_calls_are_refused_with_every_problem_and_the_server_goes_on() {
    let project = Project::new("");
    let mut client = project.client();
    client.send(&"this is not JSON");
    let unknown = client.request("tools/call", json!({ "name": "stpe" }));
    assert_has(&unknown["error"]["message"], "Did you mean `step`?");
    let refusal = client.refused("step", json!({ "procesId": "a", "input": 3 }), "invalid_input");
    assert_eq!(refusal["error"]["problems"].as_array().unwrap().len(), 3, "{refusal}");
    assert_has(&refusal["error"], "Did you mean `processId`?");
    client.refused("session", json!({ "action": "delete" }), "invalid_input");
    client.refused("session", json!({ "record": "log" }), "invalid_input");
    client.refused("session", json!({}), "not_found");
    let typo = json!({ "workflowId": "handoff", "contract": { "gaol": "Greet" } });
    assert_has(&client.refused("start", typo, "invalid_input")["error"], "Did you mean `goal`?");
    assert_eq!(client.run_count(), 0);
}

#[test]
fn an_object_that_arrives_as_a_string_is_decoded_once() {
    let project = Project::new("");
    let mut client = project.client();
    let start = json!({ "workflowId": "robust-task", "contract": contract().to_string(), "mode": "autonomous", "plan": null, "key": "" });
    let view = client.ok("start", start);
    let call = honest(&view);
    let once = call["input"].to_string();
    for bad in [Value::from(once.clone()).to_string(), once[..20].to_owned()] {
        client.refused("step", with(call.clone(), json!({ "input": bad })), "invalid_input");
    }
    let next = client.ok("step", with(call.clone(), json!({ "input": once })));
    assert_eq!(next["directive"]["activity"], "review");
    assert_eq!(client.ok("step", call)["replayed"], true);
}

#[test]
fn a_server_inside_a_launched_agent_only_reads() {
    let project = Project::new("");
    let view = project.client().start("robust-task", "autonomous");
    let mut command = project.command(&["mcp"]);
    command.env("COUNTERSIGN_RUN", view["run"].as_str().unwrap());
    command.env("COUNTERSIGN_ROLE", "planner").env("COUNTERSIGN_DIRECTIVE", "directive.json");
    let mut client = Client::open(command, LATEST, json!({}));
    client.refused("step", honest(&view), "wrong_role");
    client.refused(
        "session",
        json!({ "action": "cancel", "executionId": view["run"] }),
        "wrong_role",
    );
    client.refused("flow", json!({ "action": "cancel", "flowId": view["run"] }), "wrong_role");
    assert_eq!(client.ok("session", json!({}))["revision"], view["revision"]);
}

#[test]
fn only_the_tools_that_launch_and_change_nothing_say_so() {
    let project = Project::new("");
    let listed = project.client().request("tools/list", json!({}));
    for tool in listed["result"]["tools"].as_array().unwrap() {
        let only_reads = ["list", "help", "diff"].contains(&tool["name"].as_str().unwrap());
        let hints = ["readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint"];
        let hints = hints.map(|hint| tool["annotations"][hint].as_bool().unwrap());
        assert_eq!(hints, [only_reads, only_reads, !only_reads, !only_reads], "{}", tool["name"]);
    }
}

#[test]
fn codex_gets_only_the_text_and_that_is_enough_to_end_a_run() {
    let project = Project::new("");
    let mut client = Client::open(project.command(&["mcp"]), LATEST, json!({}));
    let codex = json!({ "io.modelcontextprotocol/clientInfo": { "name": "codex-mcp-client", "version": "1" } });
    let mut call = |tool: &str, arguments: Value| {
        let call = json!({ "name": tool, "arguments": arguments, "_meta": codex });
        let result = client.request("tools/call", call)["result"].take();
        assert_eq!((result.get("structuredContent"), &result["isError"]), (None, &json!(false)));
        text(&result).to_owned()
    };
    let start =
        json!({ "workflowId": "robust-task", "contract": contract(), "mode": "autonomous" });
    let mut shown = call("start", start);
    for activity in ["plan", "review", "execute", "review", "deliver"] {
        let quoted_after = |label: &str| shown.split(label).nth(1).unwrap().split('"').nth(1);
        let (run, ticket) = (quoted_after("with processId "), quoted_after(", attemptId "));
        let reply =
            honest(&json!({ "run": run, "directive": { "ticket": ticket, "activity": activity } }));
        for field in reply["input"].as_object().unwrap().keys() {
            assert!(shown.contains(&format!("\"{field}\"")), "no `{field}` in {shown}");
        }
        shown = call("step", reply);
    }
    assert!(shown.contains("The run has ended `complete`"), "{shown}");
}
