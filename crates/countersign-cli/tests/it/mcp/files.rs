use serde_json::json;

use super::client::*;

#[test]
fn the_diff_is_read_by_page_within_the_limit_and_loses_no_line() {
    let project = Project::new("");
    let mut client = project.client();
    client.start("handoff", "autonomous");
    // Quotes take twice their room in JSON.
    let line = format!("{}\n", "\"".repeat(60));
    project.write("work/long.txt", &line.repeat(1000));
    let (mut whole, mut more) = (String::new(), json!({}));
    while !more.is_null() {
        let mut result = client.call("diff", more);
        assert!(result.to_string().len() <= 32 << 10);
        whole.push_str(result["structuredContent"]["text"].as_str().unwrap());
        more = result["structuredContent"]["more"].take();
    }
    assert_eq!(whole.matches(&format!("+{line}")).count(), 1000);
    assert_has(&client.ok("diff", json!({ "stat": true }))["text"], "added +1000 -0 \"long.txt\"");
    client.refused("diff", json!({ "page": 0 }), "invalid_input");
    client.refused("diff", json!({ "step": "s9" }), "not_found");
}

#[test]
fn an_executor_undoes_and_redoes_only_while_the_move_is_its_own() {
    let project = Project::new("");
    let mut client = project.client();
    let view = client.start("handoff", "autonomous");
    project.write("work/greeting.txt", "hello\n");
    let call = |action| json!({ "action": action, "executionId": view["run"], "actor": "writer" });
    client.refused("session", json!({ "action": "undo" }), "invalid_input");

    assert_has(&client.ok("session", call("undo"))["notes"], "greeting.txt");
    assert!(!project.path("work/greeting.txt").exists());
    let redone = client.ok("session", call("redo"));
    assert_eq!(project.read("work/greeting.txt"), "hello\n");

    client.answer_until(redone, "review");
    client.refused("session", call("undo"), "wrong_role");
    assert_eq!(project.read("work/greeting.txt"), "hello\n");
}

#[test]
fn a_start_notes_uncommitted_changes_unless_a_base_makes_them_its_work() {
    let project = crate::project::Project::configured("");
    project.commit_all();
    project.write("draft.txt", "A draft\n");
    let mut client = Client::open(project.command("mcp"), LATEST, json!({}));
    assert_has(&client.start("handoff", "autonomous")["notes"], "`draft.txt`");

    let start = json!({ "workflowId": "handoff", "contract": contract(), "mode": "autonomous" });
    client.refused("start", with(start.clone(), json!({ "base": "nowhere" })), "invalid_input");
    let prepared = client.ok("start", with(start, json!({ "base": "main", "action": "prepare" })));
    let execute = json!({ "action": "execute", "startAttemptId": prepared["startAttemptId"] });
    let run = client.ok("start", execute)["run"].take();
    assert_has(&client.ok("diff", json!({ "executionId": run }))["text"], "+A draft");
}

#[test]
fn a_run_that_changed_nothing_says_so_with_its_outcome() {
    let project = Project::new("");
    let mut client = project.client();
    let view = client.start("quick-task", "autonomous");
    assert_has(&client.answer_until(view, "end")["next"], "`complete` (no change)");
    let listed = client.ok("session", json!({ "action": "executions" }));
    assert_eq!(listed["runs"][0]["headline"], json!(["no_change"]));
}

#[test]
fn the_user_approves_a_result_with_its_diff_in_view() {
    let project = Project::new("");
    let elicits = json!({ "elicitation": {} });
    let mut client = Client::open(project.command(&["mcp"]), LAST_WITH_SESSIONS, elicits);
    client.user = Some(json!({ "action": "accept", "content": { "decision": "approve" } }));
    let view = client.start("task-breakdown", "interactive");
    let view = client.answer_until(view, "execute");
    project.write("work/greeting.txt", "hello, reader\n");
    client.answer_until(view, "end");
    assert_has(client.forms.last().unwrap(), "+hello, reader");
}
