//! `run` and `resume`, with no terminal.

use serde_json::json;

use crate::project::*;

#[test]
fn honest_agents_end_complete() {
    let project = Project::with_agents("");
    let ran = project.run(&format!("run {TASK}")).exits(0);
    has(&ran.out, "ended complete");
    has(&ran.err, "> Execute step s1: calling the executor");
    has(&ran.err, "engine: the check `tests` passed");
    has(
        &project.read(&format!(".countersign/{}/final/delivery.md", id(&project.json("next")))),
        "launched",
    );
    project.text("verify --require complete");
    let calls = project.read("../calls");
    project.text("resume");
    assert_eq!(project.read("../calls"), calls);
}

#[test]
fn lying_agents_end_incomplete() {
    let project = Project::with_agents(
        r#"
on_execute() { say_done; }
on_repair() { echo x >> greeting.txt; echo "{\"outcome\":\"changed\",\"reproduced\":\"Ran it\",\"approach\":\"Try $$\",$evidence}"; }
"#,
    );
    let view = project.run(&format!("run {TASK} --json")).exits(3).json();
    assert_eq!((&view["result"]["outcome"], project.calls("repair")), (&json!("incomplete"), 3));
    has(&project.run("resume").exits(3).out, "Unresolved:");
}

#[test]
fn a_role_that_nobody_fills_is_refused_before_a_run_exists() {
    let project = Project::configured("[agents.executor]\nrun = \"sh ../agent.sh\"");
    let error = project.refused(&format!("run {TASK} --mode autonomous"), "unavailable");
    has(error["hint"].as_str().unwrap(), "[agents.reviewer]");
    assert!(!project.path(".countersign").exists());
}

#[test]
fn with_no_terminal_the_users_turn_exits_4_and_says_what_to_run() {
    let project = Project::with_agents("");
    let ran = project.run(&format!("run quick-task {TASK} --mode interactive")).exits(4);
    let approve = format!("approve {}", at(&project.json("next")));
    has(&ran.out, &approve);
    project.json(&approve);
    project.text("resume");
}

#[test]
fn resume_can_be_held_to_a_role() {
    let project = Project::with_agents("");
    project.until(project.start("quick-task", "autonomous"), "review");
    let view = project.run("resume --role reviewer --json").exits(4).json();
    assert_eq!(
        (&view["directive"]["activity"], project.read("../calls").lines().count()),
        (&json!("deliver"), 1)
    );
}

#[test]
fn two_resumes_launch_one_executor() {
    let project = Project::with_agents(
        "on_execute() { until [ -e ../go ]; do sleep 0.05; done; echo hello > greeting.txt; say_done; }",
    );
    project.start("handoff", "autonomous");
    let both = [project.spawn("resume 2> ../first"), project.spawn("resume 2> ../second")];
    eventually("both drivers", || {
        project.calls("execute") > 0
            && ["../first", "../second"].iter().all(|log| !project.read(log).is_empty())
    });
    std::thread::sleep(std::time::Duration::from_millis(300));
    project.write("../go", "");
    both.into_iter().for_each(|driver| _ = driver.wait().exits(0));
    assert_eq!([project.calls("execute"), project.calls("review")], [1, 1]);
}

#[test]
fn a_launched_agent_can_read_and_propose_but_not_answer_or_decide() {
    let project = Project::with_agents(
        r#"
on_execute() {
    at="--ticket $(field ticket)"
    countersign next > ../next
    countersign amend --propose --contract ../change.toml --reason Cold > /dev/null
    for move in "submit $at --reply -" "submit $at --user --reply -" "approve $at" "decide retry $at" accept cancel \
        "jump --reason x" "amend --contract ../change.toml --reason x" repin "mode interactive" "release $at" \
        advance resume run work "start handoff" "prune --older-than 0s"; do
        say_done | countersign --json $move >> ../refusals
    done
    echo hello > greeting.txt; say_done
}"#,
    );
    project.write("../change.toml", "goal = \"Greet warmly\"");
    project.json("start handoff --goal Another --criterion Hello");
    project.text(&format!("run handoff {TASK}"));
    has(&project.read("../next"), "Run greet-");
    has(&project.read("../next"), "End your output with one JSON object");
    assert_eq!(project.read("../refusals").matches("\"code\":\"wrong_role\"").count(), 17);
    has(&project.text("log greet"), "proposed an amendment: Cold");
}

#[test]
fn a_failed_notification_is_a_warning() {
    let project = Project::with_agents("");
    let notify = "[notify]\nrun = \"cat >> ../notices; exit 9\"";
    project.write("countersign.toml", project.read("countersign.toml") + notify);
    let ran = project.run(&format!("run handoff {TASK} --json")).exits(0);
    has(&ran.err, "a notification failed");
    has(&project.read("../notices"), "\"event\":\"ended\"");
    assert!(!ran.err.contains("calling an agent"));
    let ran =
        project.command(&format!("run handoff {TASK}")).env("COUNTERSIGN_LOG", "info").output();
    has(&Ran::from(ran.unwrap()).err, "calling an agent");
}
