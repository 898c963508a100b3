//! Arguments, streams, and the commands that need no run.

use std::process::Stdio;

use crate::project::*;

#[test]
fn a_usage_error_exits_2_and_is_json_when_asked() {
    let project = Project::new();
    for line in [
        "",
        "stat",
        "submit",
        "flow",
        "start quick-task --mode fast",
        "list --limit many",
        "start todo-list --only a",
    ] {
        let ran = project.run(line).exits(2);
        assert!(ran.out.is_empty() && !ran.err.is_empty(), "{ran:?}");
        for line in [format!("--json {line}"), format!("{line} --json")] {
            let ran = project.run(&line).exits(2);
            assert_eq!(
                (ran.json()["error"]["code"].as_str(), &*ran.err),
                (Some("invalid_input"), "")
            );
        }
    }
}

#[test]
fn a_value_without_its_option_is_told_the_option() {
    let project = Project::new();
    has(&project.run("run fix 'Greet the reader'").exits(2).err, "--goal \"...\"");
    has(&project.run("start 'Greet the reader'").exits(1).err, "put `--goal` before it");
    has(&project.run("check main").exits(2).err, "--base REF");
    assert!(!project.run("check --colour").exits(2).err.contains("--base REF"));
}

fn listed_commands(help: &str) -> Vec<&str> {
    let lines = help.lines().take_while(|line| *line != "Options:");
    lines.filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next()).collect()
}

#[test]
fn the_help_puts_every_command_in_one_group_with_the_everyday_ones_first() {
    let help = Project::empty().text("--help");
    assert!(!help.contains("Other commands:"), "add them to GROUPS in src/help.rs:\n{help}");
    has(&help, "<COMMAND>\n\nEvery day:\n  check ");
    has(&help, "--store");
    let commands = listed_commands(&help);
    let distinct: std::collections::BTreeSet<_> = commands.iter().collect();
    assert_eq!(distinct.len(), commands.len(), "{help}");
}

#[test]
fn every_command_has_help_and_a_place_in_the_reference() {
    let project = Project::new();
    let reference =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/command-line.md"))
            .unwrap();
    let help = project.text("--help");
    let commands = listed_commands(&help);
    assert!(commands.len() > 30, "{help}");
    for command in commands {
        let its_help = project.text(&format!("{command} --help"));
        has(&its_help, "--json");
        has(&help, &format!("  {}\n", its_help.lines().next().unwrap()));
        has(&reference, &format!("`{command}"));
    }
}

#[test]
fn the_store_comes_from_the_option_or_the_variable() {
    let project = Project::new();
    project.text(&format!("start handoff {TASK} --store ../store"));
    let runs = |line: &str| {
        Ran::from(project.shell(line).output().unwrap()).json()["runs"].as_array().unwrap().len()
    };
    assert_eq!(runs("COUNTERSIGN_STORE=../store countersign list --json"), 1);
    assert_eq!(runs("COUNTERSIGN_STORE=../store countersign list --json --store ../other"), 0);
    assert_eq!(runs("COUNTERSIGN_STORE= countersign list --json"), 0);
}

#[test]
fn a_stores_password_is_never_shown() {
    let project = Project::new();
    let url = "postgres://app:s3cret-word@127.0.0.1:notaport/db";
    for line in [format!("list --store {url}"), format!("list {url}"), "--help".to_owned()] {
        let ran = Ran::from(project.command(&line).env("COUNTERSIGN_STORE", url).output().unwrap());
        assert!(!format!("{ran:?}").contains("s3cret"), "{ran:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let project = Project::new();
    for line in ["flow show robust-task", "completions bash", "--help", "list --json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(project.command(line).stdout(Stdio::from(writer)).output().unwrap());
        assert_eq!(ran.exits(0).err, "");
    }
}

#[test]
fn a_broken_configuration_stops_a_start_and_nothing_else() {
    let project = Project::new();
    let view = project.start("quick-task", "autonomous");
    project.write("countersign.toml", "mdoe = \"autonomous\"");
    let error = project.refused(&format!("start handoff {TASK}"), "invalid_input");
    has(&error["problems"][0].to_string(), "mode");
    // The run goes on with what it pinned, and to it the edit is an exception like any other.
    let view = project.until(view, "repair");
    assert_eq!(view["exceptions"][0]["kind"], "terms_changed");
    let mut repair = done();
    (repair["outcome"], repair["reproduced"]) = ("changed".into(), "Read it".into());
    repair["exceptions"] =
        serde_json::json!([{ "about": "x1", "reason": "The user made the edit" }]);
    let view = project.submit(&view, "maker", &repair);
    let mut verdict = pass();
    verdict["rulings"] =
        serde_json::json!([{ "about": "x1", "granted": true, "reason": "They did" }]);
    let view = project.submit(&view, "critic", &verdict);
    assert_eq!(project.until(view, "end")["result"]["outcome"], "complete");
}

#[test]
fn flows_are_listed_copied_checked_and_drawn() {
    let project = Project::new();
    assert_eq!(project.json("flow list")["flows"][0]["name"], "robust-task");
    has(&project.text("flow list"), "todo-list");
    let source = project.text("flow show quick-task");
    project.write("mine.toml", &source);
    assert_eq!(project.text("flow show mine.toml"), source);
    let calls = |steps| {
        project.json(&format!("flow check mine.toml --steps {steps}"))["most_agent_calls"]["calls"]
            .as_u64()
    };
    assert!(calls(2) < calls(20));
    has(&project.text("flow check quick-task"), "An autonomous run of 5 steps makes at most");
    has(&project.text("flow graph mine.toml"), "flowchart");
    has(&project.text("flow graph mine.toml --format dot"), "digraph");
    has(project.refused("flow show robust", "not_found")["hint"].as_str().unwrap(), "robust-task");

    project.write("mine.toml", source.replacen("to = \"plan\"", "to = \"nowhere\"", 1));
    assert!(
        project.refused("flow check mine.toml", "invalid_input")["problems"][0]["line"].is_u64()
    );
}

#[test]
fn flow_check_refuses_an_answer_schema_that_a_start_would() {
    let project = Project::new();
    let flow = |kind| crate::terminal::asking_flow(&project).replace("\"integer\"", kind);
    project.write("mine.toml", flow("\"number\""));
    project.text("flow check mine.toml");
    project.write("mine.toml", flow("\"nonsense\""));
    has(&project.refused("flow check mine.toml", "invalid_input").to_string(), "schema");
}

#[test]
fn editors_and_shells_get_what_they_need() {
    let project = Project::new();
    for (file, field) in [("contract", "goal"), ("config", "checks"), ("flow", "nodes")] {
        assert!(
            project.run(&format!("schema {file}")).exits(0).json()["properties"][field].is_object()
        );
    }
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        has(&project.text(&format!("completions {shell}")), "recheck");
    }
}
