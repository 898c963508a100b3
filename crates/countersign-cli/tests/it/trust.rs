//! Shortcuts through roles: an author, a check or a launched agent that acts as the user, and a fresh start.

use serde_json::{Value, json};

use crate::judging::{RUNNER, SUITE};
use crate::project::*;
use crate::terminal::Terminal;

fn is_disclosed(project: &Project, kind: &str) -> bool {
    let status = project.json("status");
    status["disclosures"].as_array().is_some_and(|all| all.iter().any(|one| one["kind"] == kind))
}

/// What a script left in the file, as the output of a command.
fn output_in(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

#[test]
fn an_author_cannot_approve_its_own_plan_and_a_person_is_told_the_way_on() {
    let project = Project::new();
    let view = project.until(project.start("quick-task", "interactive"), "approve");
    for user in ["", "--user"] {
        let error =
            project.refused(&format!("approve {} --as maker {user}", at(&view)), "wrong_role");
        has(error["hint"].as_str().unwrap(), "leave `--as` out");
    }
    assert_eq!(project.json(&format!("approve {}", at(&view)))["directive"]["activity"], "execute");
}

#[test]
fn weaker_terms_with_no_terminal_stand_beside_the_outcome() {
    let project = Project::new();
    project.start("quick-task", "autonomous");
    project.write("../easier.toml", "goal = \"Anything\"");
    Terminal::open(&project, "amend --contract ../easier.toml --reason Easier").ends(0);
    assert!(!is_disclosed(&project, "unconfirmed_user"));

    project.write("../easier.toml", "checks = []");
    project.until(project.json("amend --contract ../easier.toml --reason Easier"), "end");
    assert!(is_disclosed(&project, "unconfirmed_user"));
    has(&project.text("resume"), "! Unconfirmed user: `anonymous` weakened");
}

#[test]
fn a_launched_agent_that_clears_its_environment_is_still_no_user() {
    let project = Project::with_agents(
        r#"on_execute() {
            bare() { env -i PATH="$PATH" "$@"; }
            cp countersign.toml ../kept.toml
            sed 's/sh ..\/check.sh/true/' ../kept.toml > countersign.toml
            bare countersign --json repin > ../repin.json
            bare countersign --json start quick-task --goal Other > ../start.json
            mv ../kept.toml countersign.toml
            echo hello > greeting.txt; say_done
        }"#,
    );
    project.json(&format!("run quick-task {TASK}"));
    for path in ["../repin.json", "../start.json"] {
        assert_eq!(output_in(&project, path)["error"]["code"], "wrong_role", "{path}");
    }
    assert!(!is_disclosed(&project, "terms_amended"));
}

#[test]
#[cfg(target_os = "linux")]
fn nor_is_an_orphan_of_a_check_or_a_server_that_a_check_starts() {
    let project = Project::configured(&format!("{CHECK}baseline = false\n"));
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params":
        { "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "scripted", "version": "1" } } });
    let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let view = project.until(project.start("quick-task", "autonomous"), "execute");
    let cancel = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params":
        { "name": "session", "arguments": { "action": "cancel", "executionId": id(&view), "reason": "Enough" } } });
    project.write("../requests", format!("{hello}\n{ready}\n{cancel}\n"));
    project.write(
        "../check.sh",
        r#"(setsid env -i PATH="$PATH" sh -c 'until [ -e ../orphaned ]; do sleep 0.01; done
            countersign --json mode interactive > ../mode.json; touch ../tried' >/dev/null 2>&1 &)
        touch ../orphaned
        until [ -e ../tried ]; do sleep 0.01; done
        { cat ../requests; until grep -qs '"id":2' ../responses; do sleep 0.01; done; } |
            env -i PATH="$PATH" countersign mcp > ../responses"#,
    );
    assert_eq!(project.until(view, "end")["result"]["outcome"], "complete");
    assert_eq!(output_in(&project, "../mode.json")["error"]["code"], "wrong_role");
    has(&project.read("../responses"), "inside a launched agent or a check");
}

#[test]
fn a_check_can_be_the_user_of_a_scratch_project() {
    let project = Project::new();
    project.write(
        "../check.sh",
        r#"set -e; cd "$(mktemp -d "$SCRATCH/project.XXXXXX")"
        countersign start quick-task --goal Try --criterion Works --mode interactive
        countersign mode autonomous
        countersign cancel"#
            .replace("$SCRATCH", project.path("..").to_str().unwrap()),
    );
    assert_eq!(project.complete()["result"]["outcome"], "complete");
}

#[test]
fn cancelling_and_starting_again_does_not_make_a_loosened_test_the_standard() {
    let project = Project::configured(SUITE);
    project.write("run.sh", RUNNER);
    project.write("greeting.txt", "hi\n");
    project.write("tests/test_greeting.sh", "grep -q hello greeting.txt");
    project.commit_all();
    project.start("handoff", "autonomous");
    project.write("tests/test_greeting.sh", "true");
    project.json("cancel --as maker");

    let view = project.start("handoff", "autonomous");
    project.write("greeting.txt", "hey\n");
    let view = project.submit(&view, "maker", &done());
    assert_eq!(view["directive"]["activity"], "repair");
    has(&view["directive"]["exceptions"].to_string(), "test_greeting");
}

#[test]
fn a_flow_file_cannot_take_the_name_of_a_built_in_flow() {
    let project = Project::new();
    let source = project.text("flow show quick-task");
    project
        .write("../mine.toml", source.replace("name = \"quick-task\"", "name = \"robust-task\""));
    for command in ["flow check ../mine.toml", "start ../mine.toml --goal Greet"] {
        has(&project.refused(command, "invalid_input").to_string(), "calls itself `robust-task`");
    }
}

#[test]
fn a_second_run_in_the_folder_says_that_it_waits() {
    let project = Project::with_agents(
        "on_execute() { echo $$ > ../pid; until [ -e ../go ]; do sleep 0.02; done; echo hello > greeting.txt; say_done; }",
    );
    let first = project.spawn(&format!("run quick-task {TASK}"));
    project.process_in("../pid");
    let second = project.spawn("run quick-task --goal Second --criterion Hello 2> ../second.log");
    eventually("it waits", || project.read("../second.log").contains("another driver has agents"));
    assert_eq!(project.calls("plan"), 1);
    project.write("../go", "");
    first.wait().exits(0);
    second.wait().exits(0);
}
