//! `hook`, with the input that the clients send.

use serde_json::{Value, json};

use crate::project::*;

fn blocks(project: &Project, input: &Value) -> bool {
    let ran = project.feed("hook", input.to_string()).exits(0);
    assert!(ran.out.is_empty() || ran.json()["decision"] == "block", "{ran:?}");
    !ran.out.is_empty()
}

/// The stop of an agent that has been shown these views.
fn stop(project: &Project, event: &str, seen: &[&Value]) -> Value {
    let lines: String =
        seen.iter().map(|view| format!("{}\n", json!({ "content": view.to_string() }))).collect();
    project.write("../transcript.jsonl", format!("{{\"content\":\"Hello\"}}\n{lines}"));
    let field = if event == "SubagentStop" { "agent_transcript_path" } else { "transcript_path" };
    json!({ "hook_event_name": event, "cwd": project.path("."), "stop_hook_active": true, field: project.path("../transcript.jsonl") })
}

#[test]
fn it_blocks_three_times_for_each_ticket_and_leaves_the_record_alone() {
    let project = Project::new();
    let view = project.start("quick-task", "autonomous");
    let input = stop(&project, "Stop", &[&view]);
    let first = Project::empty().feed("hook", input.to_string()).json();
    has(first["reason"].as_str().unwrap(), &format!("countersign next {}", id(&view)));
    assert_eq!([(); 4].map(|()| blocks(&project, &input)), [true, true, false, false]);
    assert_eq!(project.json("verify")["revision"], view["revision"]);
    project.submit(&view, "maker", &plan());
    assert!(blocks(&project, &json!({ "hook_event_name": "Stop" })));
}

#[test]
fn gemini_is_held_as_any_session_is_and_its_user_is_told_of_the_end() {
    let project = Project::new();
    let view = project.start("quick-task", "autonomous");
    assert!(!blocks(&project, &stop(&project, "AfterAgent", &[])), "it never saw the run");
    let input = stop(&project, "AfterAgent", &[&view]);
    assert!(blocks(&project, &input));
    project.json("cancel --reason enough");
    let told = project.feed("hook", input.to_string()).exits(0).json();
    has(told["systemMessage"].as_str().unwrap(), "ended cancelled");
}

#[test]
fn a_session_may_stop_when_the_directive_is_not_its_own() {
    let project = Project::new();
    assert!(!blocks(&project, &stop(&project, "Stop", &[])), "no run");
    let view = project.start("robust-task", "interactive");
    assert!(!blocks(&project, &stop(&project, "Stop", &[])), "it never saw the run");
    let input = stop(&project, "Stop", &[&view]);
    let with = |field: &str, value| {
        let mut input = input.clone();
        input[field] = value;
        input
    };
    assert!(
        !blocks(&project, &with("background_tasks", json!([{ "id": "1" }]))),
        "it is only paused"
    );
    assert!(!blocks(&project, &with("hook_event_name", json!("PreToolUse"))));
    project.write("../input.json", input.to_string());
    let launched =
        project.command("hook < ../input.json").env("COUNTERSIGN_DIRECTIVE", "view.json").output();
    assert_eq!(Ran::from(launched.unwrap()).exits(0).out, "");
    project.json(&format!("claim {} --as other", at(&view)));
    assert!(!blocks(&project, &input), "it is claimed");
    let view = project.submit(&view, "other", &plan());
    assert!(!blocks(&project, &input), "a review");
    let view = project.until(view, "approve");
    assert!(!blocks(&project, &input), "the user's");
    let view = project.until(view, "execute");
    assert!(blocks(&project, &input));
    project.until(view, "end");
    assert!(!blocks(&project, &input), "it has ended");
}

#[test]
fn a_subagent_is_held_only_to_the_directive_that_it_was_sent_for() {
    let project = Project::new();
    let planning = project.start("robust-task", "autonomous");
    let reviewing = project.submit(&planning, "maker", &plan());
    let held = |seen: &[&Value]| blocks(&project, &stop(&project, "SubagentStop", seen));
    assert!(!held(&[]), "it has nothing to do with the run");
    assert!(!blocks(&project, &json!({ "hook_event_name": "SubagentStop" })));
    assert!(!held(&[&planning, &reviewing]), "it wrote the plan");
    assert!(held(&[&reviewing]));
    let executing = project.submit(&reviewing, "critic", &pass());
    assert!(!held(&[&reviewing, &executing]), "it has given its review");
}

#[test]
fn nobody_is_held_to_what_a_driver_launches() {
    let project = Project::with_agents("");
    let view = project.start("robust-task", "autonomous");
    let view = project.run(&format!("resume {} --role planner --json", id(&view))).exits(4).json();
    assert!(
        !blocks(&project, &stop(&project, "SubagentStop", &[&view])),
        "the reviewer is configured"
    );
    project.run("resume --role reviewer").exits(4);
    assert!(!blocks(&project, &stop(&project, "Stop", &[&view])), "the work is a driver's");
}

#[test]
fn no_failure_reads_as_a_block() {
    let project = Project::new();
    project.start("quick-task", "autonomous");
    for line in [
        "hook --bad",
        "--bad hook",
        "hook extra",
        "hook --store",
        "--owner hook",
        "hook --store ftp://x",
        "--json hook --bad",
    ] {
        assert!(!project.feed(line, "{}").exits(1).out.contains("block"));
    }
    for input in ["", "not json", "[1"] {
        assert_eq!(project.feed("hook", input).exits(1).out, "");
    }
    project.write(".countersign/.cache/hook", "a file is in the way");
    assert_eq!(project.feed("hook", "{}").exits(1).out, "");
}
