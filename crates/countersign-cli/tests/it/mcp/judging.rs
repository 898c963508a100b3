use serde_json::json;

use super::client::*;
use crate::judging::{RUNNER, SUITE};

fn with_a_suite(config: &str) -> Project {
    let project = Project::new(&format!("{config}\n{SUITE}"));
    std::fs::create_dir(project.path("work/tests")).unwrap();
    project.write("work/run.sh", RUNNER);
    project.write("work/tests/test_old.sh", "true");
    project
}

#[test]
fn a_ruling_is_a_form_that_says_what_is_ruled_on() {
    let project = with_a_suite("protected = ['*.lock']");
    let locks = ["work/a.lock", "work/b.lock"];
    locks.iter().for_each(|path| project.write(path, "old\n"));
    let mut client =
        Client::open(project.command(&["mcp"]), LAST_WITH_SESSIONS, json!({ "elicitation": {} }));
    let view = client.start("handoff", "autonomous");
    locks.iter().for_each(|path| project.write(path, "new\n"));
    let mut call = honest(&view);
    call["input"]["exceptions"] = json!([{ "about": "a.lock", "reason": "It pins the greeting" }, { "about": "b.lock", "reason": "This too" }]);
    let content = json!({ "decision": "deny", "about": "x2", "reason": "Leave the second" });
    client.user = Some(json!({ "action": "accept", "content": content }));
    let view = client.ok("step", call);
    let form = &client.forms[0]["params"];
    for part in ["`x1` (protected_changed)", "It pins the greeting", "+new"] {
        assert_has(&form["message"], part);
    }
    assert_has(&json!(form["message"].as_str().unwrap().lines().nth(1)), "2 exceptions: ");
    assert_eq!(form["requestedSchema"]["properties"]["decision"]["enum"][0], "decide later");
    assert_eq!(form["requestedSchema"]["properties"]["about"]["enum"], json!(["x1", "x2"]));
    assert_eq!(view["directive"]["activity"], "repair");
    assert_eq!(view["exceptions"][0]["state"], "asked");
    assert_eq!(view["exceptions"][1]["ruling"]["reason"], "Leave the second");
}

#[test]
fn the_examiner_is_launched_and_the_agent_never_sees_the_exam() {
    let exam = r#"{"files": [{"path": "tests/test_secret.sh", "text": "false secret"}]}"#;
    // The reviewer never answers, so its directive stays open.
    let project = with_a_suite(&format!(
        "[agents.examiner]\nrun = '''cat >/dev/null; echo '{exam}' '''\n[agents.reviewer]\nrun = ['./no-such-reviewer']"
    ));
    let mut client = project.client();
    let start = json!({ "workflowId": "handoff", "contract": contract(), "exam": "../exam" });
    client.refused("start", start, "invalid_input");
    let view = client.start("handoff", "autonomous");
    assert_eq!(view["directive"]["role"], "executor", "{}", view["notes"]);
    assert_has(&view["directive"]["instruction"], "must also pass an exam");
    project.write("work/greeting.txt", "hello\n");
    let view = client.refused("step", honest(&view), "unavailable");
    assert_eq!(view["directive"]["exceptions"][0]["kind"], "exam_failed");
    let mut shown = vec![view.to_string()];
    for action in ["current_step", "execution_context", "progress"] {
        shown.push(client.call("session", json!({ "action": action })).to_string());
    }
    for record in ["directive", "status", "log", "delivery", "checks/tests"] {
        shown.push(client.record(&view["run"], record));
    }
    for text in shown {
        assert!(!text.contains("secret"), "{text}");
    }
}

#[test]
fn a_failing_test_of_the_exam_is_shown_only_to_a_caller_who_may_rule_on_it() {
    let exam = r#"{"files": [{"path": "tests/test_secret.sh", "text": "false secret"}]}"#;
    let project =
        with_a_suite(&format!("[agents.examiner]\nrun = '''cat >/dev/null; echo '{exam}' '''"));
    let mut client = project.client();
    let view = client.start("handoff", "autonomous");
    project.write("work/greeting.txt", "hello\n");
    assert_has(&client.answer(&view)["next"], r#""actor":"<its own name>""#);
    for (actor, may_rule) in [(None, false), (Some("writer"), false), (Some("critic"), true)] {
        let read = json!({ "action": "read", "record": "directive", "actor": actor });
        for call in [json!({ "actor": actor }), read] {
            assert_eq!(client.call("session", call).to_string().contains("secret"), may_rule);
        }
    }
}
