use serde_json::{Value, json};

use super::client::*;

pub fn eliciting(project: &Project, revision: &str, wait: &str) -> Client {
    Client::open(project.command(&["mcp", "--wait", wait]), revision, json!({ "elicitation": {} }))
}

/// The `step` call that leads to the approval of the plan.
pub fn pass_the_plan(client: &mut Client) -> Value {
    let view = client.start("robust-task", "interactive");
    honest(&client.answer(&view))
}

pub fn filled(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

#[test]
fn without_elicitation_the_result_names_a_command_that_works() {
    let project = Project::new("");
    let only_urls = json!({ "elicitation": { "url": {} } });
    let mut client = Client::open(project.command(&["mcp"]), LAST_WITH_SESSIONS, only_urls);
    let call = pass_the_plan(&mut client);
    let view = client.ok("step", call);
    assert!(client.forms.is_empty());
    client.refused("step", with(honest(&view), json!({ "actor": "user" })), "wrong_role");
    client.refused("step", with(honest(&view), json!({ "user": true })), "invalid_input");
    let command: Vec<_> =
        view["next"].as_str().unwrap().split('`').nth(1).unwrap().split(' ').collect();
    assert_eq!(command[..2], ["countersign", "approve"]);
    let output = project.run(&command[1..]);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(client.wait(&view)["directive"]["activity"], "execute");
}

#[test]
fn the_command_names_the_servers_store() {
    let project = Project::new("");
    let mut command = project.command(&["mcp", "--folder", "work", "--store", "elsewhere"]);
    command.current_dir(project.path(""));
    let mut client = Client::open(command, LATEST, json!({}));
    let call = pass_the_plan(&mut client);
    let view = client.ok("step", call);
    assert!(view["work_folder"].as_str().unwrap().ends_with("/work"));
    assert_has(&view["next"], "/elsewhere approve");
}

#[test]
fn only_a_filled_form_decides() {
    for revision in ["2025-06-18", LAST_WITH_SESSIONS] {
        let project = Project::new("");
        let mut client = eliciting(&project, revision, "40s");
        let call = pass_the_plan(&mut client);
        let approve = json!({ "decision": "approve" });
        for (asked, answer) in [
            json!({ "action": "decline", "content": approve }),
            json!({ "action": "cancel" }),
            filled(json!({})),
            filled(json!({ "decision": "decide later" })),
            filled(json!({ "decision": "reject" })),
        ]
        .into_iter()
        .enumerate()
        {
            client.user = Some(answer);
            let view = client.ok("step", call.clone());
            assert_eq!(view["directive"]["activity"], "approve");
            assert_has(&view["notes"], "Nothing was decided");
            assert_eq!(client.forms.len(), asked + 1);
        }
        let form = &client.forms[0]["params"];
        assert_has(&form["message"], "A greeting exists");
        assert_eq!(
            form["requestedSchema"]["properties"]["decision"]["enum"],
            json!(["decide later", "approve", "reject"])
        );
        client.user = Some(filled(approve));
        assert_eq!(client.ok("session", json!({}))["directive"]["activity"], "approve");
        assert_eq!(client.ok("step", call)["directive"]["activity"], "execute");
    }
}

#[test]
fn a_slow_user_sees_one_form_and_their_late_answer_counts() {
    let project = Project::new("");
    let mut client = eliciting(&project, LAST_WITH_SESSIONS, "200ms");
    let call = pass_the_plan(&mut client);
    let view = client.ok("step", call);
    assert_has(&client.wait(&view)["notes"], "still open");
    assert_eq!(client.forms.len(), 1);
    let form = client.forms[0].clone();
    client.fill_in(&form, &filled(json!({ "decision": "reject", "reason": "Greet in French" })));
    let view =
        until(|| Some(client.wait(&view)).filter(|view| view["directive"]["role"] != "user"));
    assert_has(&view["directive"]["instruction"], "Greet in French");
}

#[test]
fn the_latest_revision_asks_in_a_result_and_the_retry_outlasts_a_restart() {
    let project = Project::new("");
    let mut client = eliciting(&project, LATEST, "40s");
    let arguments = pass_the_plan(&mut client);
    let asked = client.call("step", arguments.clone());
    assert_eq!(asked["resultType"], "input_required");
    assert_has(&asked["inputRequests"]["decision"]["params"]["message"], "A greeting exists");
    let retry = |client: &mut Client, answer: Value| {
        let call = json!({ "name": "step", "arguments": arguments, "requestState": asked["requestState"], "inputResponses": { "decision": answer } });
        client.request("tools/call", call)["result"]["structuredContent"].take()
    };
    let declined = retry(&mut client, json!({ "action": "decline" }));
    assert_eq!(declined["directive"]["activity"], "approve");

    let mut client = eliciting(&project, LATEST, "40s");
    let approved = retry(&mut client, filled(json!({ "decision": "approve" })));
    assert_eq!(
        (&approved["directive"]["activity"], &approved["replayed"]),
        (&json!("execute"), &json!(false))
    );
    assert_eq!(
        retry(&mut client, filled(json!({ "decision": "approve" })))["revision"],
        approved["revision"]
    );
}

#[test]
fn an_agents_question_reaches_the_user_as_a_form() {
    let project = Project::new("");
    let mut client = eliciting(&project, LAST_WITH_SESSIONS, "40s");
    client.user = Some(filled(json!({ "decision": "answer", "reason": "In French" })));
    let view = client.ok("start", json!({ "workflowId": "robust-task" }));
    let question = json!({ "input": { "question": "In which\u{1b}[31m language?" } });
    let view = client.ok("step", with(honest(&view), question));
    let message = client.forms[0]["params"]["message"].as_str().unwrap();
    assert_has(&json!(message.lines().nth(1)), "In which language?");
    assert_has(&view["directive"]["instruction"], "In French");
}

#[test]
fn a_critical_review_with_no_configured_reviewer_goes_to_the_user() {
    let project = Project::new("mode = \"autonomous\"");
    let mut client = project.client();
    let critical = with(contract(), json!({ "risk": "critical" }));
    let view = client.ok("start", json!({ "workflowId": "robust-task", "contract": critical }));
    let review = client.answer(&view);
    client.refused("step", honest(&review), "wrong_role");
    project.write("verdict.json", &honest(&review)["input"].to_string());
    let command = review["next"].as_str().unwrap().split('`').nth(1).unwrap();
    let command = command.replace("FILE", "../verdict.json");
    assert!(project.run(&command.split(' ').skip(1).collect::<Vec<_>>()).status.success());
    assert_eq!(client.wait(&review)["directive"]["activity"], "execute");
}
