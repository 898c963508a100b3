//! What a form opens with, when it is withdrawn, and which calls may bring its answer.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::client::*;
use super::decisions::{eliciting, filled, pass_the_plan};
use super::flow::{after, create};

fn opening(form: &Value) -> Vec<&str> {
    form["params"]["message"].as_str().unwrap().lines().take(3).collect()
}

fn assert_is_withdrawn(client: &mut Client, form: &Value) {
    let withdraws = |message: &Value| {
        message["method"] == "notifications/cancelled"
            && message["params"]["requestId"] == form["id"]
    };
    if !client.notifications.iter().any(withdraws) {
        client.receive(withdraws);
    }
}

#[test]
fn the_first_three_lines_say_what_is_decided_and_the_first_option_decides_nothing() {
    let project = Project::new("");
    let mut client = eliciting(&project, LAST_WITH_SESSIONS, "40s");
    client.user = Some(filled(json!({ "decision": "approve" })));
    let view = client.start("task-breakdown", "interactive");
    let view = client.answer_until(view, "execute");
    project.write("work/greeting.txt", "hello\n");
    client.answer_until(view, "end");
    let flow = create(&mut client);
    let prompt = format!("Send\n\n\nit?{}", " Really?".repeat(100));
    client.ok("flow", after(&flow, json!({ "action": "request_approval", "prompt": prompt })));

    let [plan, result, checkpoint] = &client.forms[..] else { panic!("{:#?}", client.forms) };
    assert_eq!(
        opening(plan)[..2],
        ["Approve or reject the plan: Greet the reader", "1 step: Write it"]
    );
    assert_eq!(opening(result)[1], "1 changed file: greeting.txt");
    assert!(opening(checkpoint)[1].starts_with("Send it? Really?"));
    for form in &client.forms {
        assert!(opening(form)[2].starts_with("The whole is in `countersign next "), "{form}");
        assert!(opening(form)[1].len() <= 160);
        let decision = &form["params"]["requestedSchema"]["properties"]["decision"];
        assert_eq!(decision["enum"][0], "decide later");
    }
}

#[test]
fn a_form_is_withdrawn_with_its_call_and_a_late_answer_decides_nothing() {
    let project = Project::new("");
    let mut client = eliciting(&project, LAST_WITH_SESSIONS, "40s");
    let arguments = pass_the_plan(&mut client);
    let call = client.begin("tools/call", json!({ "name": "step", "arguments": arguments }));
    let form = client.receive(|message| message["method"] == "elicitation/create");
    client.cancel(&call);
    assert_is_withdrawn(&mut client, &form);
    client.fill_in(&form, &filled(json!({ "decision": "approve" })));

    client.user = Some(json!({ "action": "decline" }));
    let view = client.ok("step", json!({ "processId": arguments["processId"] }));
    assert_eq!((&view["directive"]["activity"], client.forms.len()), (&json!("approve"), 2));
}

#[test]
fn a_form_is_withdrawn_when_its_run_is_cancelled_or_moves_on_elsewhere() {
    for is_cancelled in [true, false] {
        let project = Project::new("");
        let mut client = eliciting(&project, LAST_WITH_SESSIONS, "200ms");
        let call = pass_the_plan(&mut client);
        let view = client.ok("step", call);
        assert_has(&client.wait(&view)["notes"], "still open");
        assert_eq!(client.notifications, [] as [Value; 0]);
        if is_cancelled {
            client.ok("session", json!({ "action": "cancel", "executionId": view["run"] }));
        } else {
            let output = project.run(&["approve", "--ticket", view["attemptId"].as_str().unwrap()]);
            assert!(output.status.success(), "{output:?}");
        }
        let form = client.forms[0].clone();
        assert_is_withdrawn(&mut client, &form);
    }
}

#[test]
fn a_request_state_counts_only_unchanged_with_its_own_call_and_in_time() {
    let project = Project::new("");
    let mut client = eliciting(&project, LATEST, "40s");
    let arguments = pass_the_plan(&mut client);
    let state = client.call("step", arguments.clone())["requestState"].take();
    let waiting = client.ok("session", json!({}));
    let approval = json!({ "decision": filled(json!({ "decision": "approve" })) });
    let mut is_refused = |tool: &str, arguments: &Value, state: &Value| {
        let call = json!({ "name": tool, "arguments": arguments, "requestState": state, "inputResponses": approval });
        let result = client.request("tools/call", call)["result"].take();
        assert_eq!(client.ok("session", json!({}))["revision"], waiting["revision"]);
        result["structuredContent"]["error"]["code"] == "invalid_input"
    };
    assert!(is_refused("help", &json!({}), &state));
    assert!(is_refused("session", &arguments, &state));
    assert!(is_refused("step", &json!({ "processId": waiting["run"] }), &state));
    let made_up = json!({ "run": waiting["run"], "ticket": waiting["attemptId"] }).to_string();
    for other in [made_up, format!("{}0", state.as_str().unwrap())] {
        assert!(is_refused("step", &arguments, &json!(other)));
    }
    for entry in project.path("work/.countersign/.attempts/asked").read_dir().unwrap() {
        let file = std::fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3601)).unwrap();
    }
    assert!(is_refused("step", &arguments, &state));

    // The order of the arguments means nothing, and a repeat that lacks the form is asked again.
    let state = client.call("step", arguments.clone())["requestState"].take();
    let reversed: Value = arguments.as_object().unwrap().clone().into_iter().rev().collect();
    let mut call = json!({ "name": "step", "arguments": reversed, "requestState": state });
    assert_eq!(
        client.request("tools/call", call.clone())["result"]["resultType"],
        "input_required"
    );
    call["inputResponses"] = approval;
    let approved = client.request("tools/call", call)["result"]["structuredContent"].take();
    assert_eq!(approved["directive"]["activity"], "execute");
}
