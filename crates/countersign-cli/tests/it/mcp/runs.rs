use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::client::*;

fn prepare(client: &mut Client, more: Value) -> Value {
    let request = json!({ "action": "prepare", "workflowId": "moira/robust-task", "parentExecutionId": "none" });
    let id = client.ok("start", with(request, more))["startAttemptId"].take();
    json!({ "action": "execute", "startAttemptId": id })
}

fn attempt_files(project: &Project) -> Vec<std::path::PathBuf> {
    let folders =
        ["prepared", "executed"].map(|name| project.path("work/.countersign/.attempts").join(name));
    folders
        .iter()
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn an_attempt_makes_one_run_across_restarts() {
    let project = Project::new("");
    let mut client = project.client();
    let execute = prepare(&mut client, json!({}));
    assert_eq!(client.run_count(), 0);
    let first = project.client().ok("start", execute.clone());
    assert_eq!((&first["flow"], &first["replayed"]), (&json!("robust-task"), &json!(false)));
    assert_eq!(first["directive"]["activity"], "intake");
    let again = project.client().ok("start", execute);
    assert_eq!((&again["run"], &again["replayed"]), (&first["run"], &json!(true)));
    assert_eq!(client.run_count(), 1);
    assert_eq!(project.read("work/.countersign/.gitignore").trim(), "*");

    let one_call =
        json!({ "workflowId": "moira/task-breakdown-flow", "parentExecutionId": "none" });
    assert_eq!(client.ok("start", one_call)["flow"], "task-breakdown");
}

#[test]
fn servers_that_execute_one_attempt_at_once_make_one_run() {
    let project = Project::new("");
    let mut clients: Vec<_> = (0..4).map(|_| project.client()).collect();
    let execute = prepare(&mut clients[0], json!({}));
    std::thread::scope(|scope| {
        for client in &mut clients {
            scope.spawn(|| client.ok("start", execute.clone()));
        }
    });
    assert_eq!(clients[0].run_count(), 1);
}

#[test]
fn an_expired_attempt_makes_no_run_but_still_finds_the_one_it_made() {
    let project = Project::new("");
    let mut client = project.client();
    let (used, unused) = (prepare(&mut client, json!({})), prepare(&mut client, json!({})));
    let run = client.ok("start", used.clone())["run"].take();
    for path in attempt_files(&project) {
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(15 * 60 + 1)).unwrap();
    }
    client.refused("start", unused, "not_found");
    client.refused("start", json!({ "action": "execute", "startAttemptId": "../x" }), "not_found");
    prepare(&mut client, json!({}));
    assert_eq!(attempt_files(&project).len(), 2, "the expired one is swept");
    assert_eq!(client.ok("start", used)["run"], run);
    assert_eq!(client.run_count(), 1);
}

#[test]
fn a_callers_contract_only_tightens_even_in_an_edited_attempt() {
    let project = Project::new("mode = \"interactive\"\n[checks.tests]\nrun = \"true\"");
    let mut client = project.client();
    let greedy = with(contract(), json!({ "authority": ["deploy"] }));
    let start = json!({ "action": "prepare", "workflowId": "robust-task" });
    let mut refuse = |more, code| client.refused("start", with(start.clone(), more), code);
    refuse(json!({ "contract": greedy }), "authority_exceeded");
    refuse(json!({ "mode": "autonomous" }), "wrong_role");
    refuse(json!({ "parentExecutionId": "nowhere" }), "not_found");

    let execute = prepare(&mut client, json!({ "contract": contract() }));
    client.refused("start", with(execute.clone(), json!({ "contract": greedy })), "invalid_input");
    let path = &attempt_files(&project)[0];
    let mut attempt: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    attempt["request"]["contract"] = greedy;
    fs::write(path, attempt.to_string()).unwrap();
    client.refused("start", execute, "authority_exceeded");
    assert_eq!(client.run_count(), 0);
}

#[test]
fn flow_and_plan_files_come_only_from_the_work_folder() {
    let project = Project::new("mode = \"autonomous\"");
    let flow = String::from_utf8(project.run(&["flow", "show", "handoff"]).stdout).unwrap();
    for (name, text) in [("flow.toml", &*flow), ("plan.md", "- [ ] Private item")] {
        project.write(name, text);
        project.write(&format!("work/{name}"), text);
        std::os::unix::fs::symlink(project.path(name), project.path(&format!("work/link-{name}")))
            .unwrap();
    }
    let mut client = project.client();
    for place in ["../", "link-", project.path("").to_str().unwrap()] {
        client.refused("start", json!({ "workflowId": format!("{place}flow.toml") }), "not_found");
        let start = json!({ "workflowId": "todo-list", "plan": format!("{place}plan.md") });
        assert_has(
            &client.refused("start", start, "invalid_input")["error"],
            "no file in the work folder",
        );
    }
    assert_eq!(client.ok("start", json!({ "workflowId": "flow.toml" }))["flow"], "handoff");
    let steps =
        json!({ "steps": [{ "id": "a", "action": "Private item", "expected": "It is done" }] });
    for plan in [json!("plan.md"), json!("- [ ] Private item"), json!(steps.to_string()), steps] {
        let view = client.ok("start", json!({ "workflowId": "todo-list", "plan": plan }));
        assert_has(&view["directive"]["instruction"], "Private item");
    }
}

#[test]
fn refusals_leave_the_ticket_usable_and_conflicts_show_the_run() {
    let project = Project::new("");
    let mut client = project.client();
    let planning = client.start("robust-task", "autonomous");
    let review = client.answer(&planning);
    client.refused("step", with(honest(&review), json!({ "actor": " Writer" })), "self_review");
    client.refused(
        "step",
        with(honest(&review), json!({ "input": { "verdict": "pas" } })),
        "invalid_input",
    );
    let conflict = client.refused(
        "step",
        with(honest(&planning), json!({ "actor": "other" })),
        "ticket_conflict",
    );
    assert_eq!(conflict["error"]["current"]["directive"], review["directive"]);
    assert_eq!(client.answer(&review)["directive"]["activity"], "execute");
}

#[test]
fn a_jump_needs_a_reason_and_has_one_effect() {
    let project = Project::new("");
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    let view = client.answer_until(view, "execute");
    let jump = json!({ "processId": view["run"], "attemptId": view["attemptId"], "teleportTo": "teleport-replan", "actor": "writer" });
    client.refused("step", jump.clone(), "invalid_input");
    let jump = with(jump, json!({ "reason": "The file has moved" }));
    let replanning = client.ok("step", jump.clone());
    assert_has(&replanning["directive"]["instruction"], "The file has moved");
    assert_eq!(client.ok("step", jump.clone())["replayed"], true);
    client.answer_until(replanning, "execute");
    client.refused("step", jump, "ticket_conflict");
}

#[test]
fn one_session_call_recovers_a_run_and_reading_writes_nothing() {
    let project = Project::new("");
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    let view = client.answer_until(view, "execute");
    let journal = format!("work/.countersign/{}/journal.jsonl", view["run"].as_str().unwrap());
    let before = project.read(&journal);

    let mut client = project.client();
    let result = client.call("session", json!({}));
    assert_eq!(result["structuredContent"]["directive"], view["directive"]);
    for part in [view["attemptId"].as_str().unwrap(), "The greeting says hello", "\"outcome\""] {
        assert!(text(&result).contains(part), "the text lacks {part}");
    }
    assert_eq!(client.ok("session", json!({ "action": "progress" }))["steps"][0]["id"], "s1");
    let context = client.ok("session", json!({ "action": "execution_context" }));
    assert_eq!(context["contract"]["goal"], "Greet the reader");
    for line in client.record(&view["run"], "").lines() {
        assert!(!client.record(&view["run"], line.split(':').next().unwrap()).is_empty(), "{line}");
    }
    client.refused(
        "session",
        json!({ "action": "read", "record": "../../countersign.toml" }),
        "not_found",
    );
    assert!(!before.is_empty() && project.read(&journal) == before);

    let child =
        client.ok("start", json!({ "workflowId": "handoff", "parentExecutionId": view["run"] }));
    assert_eq!(
        client.refused("session", json!({}), "ambiguous")["runs"].as_array().unwrap().len(),
        2
    );
    client.refused("session", json!({ "action": "cancel" }), "invalid_input");
    client.ok(
        "session",
        json!({ "action": "cancel", "executionId": view["run"], "reason": "Not needed" }),
    );
    let child = client.ok("session", json!({ "executionId": child["run"] }));
    assert_eq!(child["result"]["outcome"], "cancelled");
}

#[test]
fn a_tag_and_some_items_of_a_plan_can_be_chosen() {
    let project = Project::new("mode = \"autonomous\"");
    let tasks = |tag: &str| {
        let task =
            |id| json!({ "id": id, "title": format!("Task {id} of {tag}"), "status": "pending" });
        json!({ "tasks": [task(1), task(2), task(3)] })
    };
    project
        .write("work/tasks.json", &json!({ "one": tasks("one"), "two": tasks("two") }).to_string());
    let mut client = project.client();
    let start = json!({ "workflowId": "todo-list", "plan": "tasks.json" });
    assert_has(&client.refused("start", start.clone(), "invalid_input")["error"], "as `tag`");
    client.refused("start", json!({ "workflowId": "handoff", "tag": "two" }), "invalid_input");
    for (only, count) in [(json!("2, 3"), 2), (json!([2, "3"]), 2), (json!(2), 1)] {
        let execute =
            prepare(&mut client, with(start.clone(), json!({ "tag": "two", "only": only })));
        let run = client.ok("start", execute)["run"].take();
        let steps =
            client.ok("session", json!({ "action": "progress", "executionId": run }))["steps"]
                .take();
        assert_eq!(steps.as_array().unwrap().len(), count);
        assert_has(&steps[0]["action"], "Task 2 of two");
    }
}

#[test]
fn a_new_run_takes_the_configuration_as_it_is_now() {
    let project = Project::new("not TOML");
    let mut client = project.client();
    client.refused("start", json!({ "workflowId": "handoff" }), "invalid_input");
    project.write("work/countersign.toml", "[checks.tests]\nrun = 'test ! -e greeting.txt'");
    let view = client.start("handoff", "autonomous");
    project.write("work/greeting.txt", "hello\n");
    assert_eq!(client.answer(&view)["directive"]["activity"], "repair");
}
