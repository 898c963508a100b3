//! Two workers on one PostgreSQL, each with only its own clone.

use std::fs;

use serde_json::Value;

use crate::project::{Project, Running, eventually, has};

/// The agents and the check are in the repository, since the machines share nothing else.
const CONFIG: &str = r#"
mode = "autonomous"
[checks.tests]
run = "grep -qi hello greeting.txt"
[agents.executor]
run = "sh agent.sh"
[agents.reviewer]
run = "sh agent.sh"
[worktree]
folder = "../trees"
"#;

/// The reviewer judges by the file in its own folder, and wants the greeting to be polite.
const AGENT: &str = r#"
evidence='"summary":"Wrote it","reproduce":"cat greeting.txt","criteria":[{"id":"c1","evidence":"It greets","result":"met"}]'
activity=$(sed -n 's/^ *"activity": "\(.*\)",*$/\1/p' "$COUNTERSIGN_DIRECTIVE" | head -n 1)
echo "$activity $PWD" >> "$CALLS"
case $activity in
  execute) echo hello > greeting.txt; echo "{\"outcome\":\"done\",$evidence}" ;;
  repair) echo 'Hello, please' > greeting.txt; echo "{\"outcome\":\"changed\",\"reproduced\":\"It was curt\",$evidence}" ;;
  review)
    if grep -q please greeting.txt; then echo '{"verdict":"pass","summary":"It is polite"}'
    else echo '{"verdict":"repair","summary":"It is curt","findings":[{"about":"c1","cause":"artifact","detail":"It reads '"$(cat greeting.txt)"'"}]}'
    fi ;;
esac
"#;

/// A project with two clones, and the URL of a new database. A worker takes whatever its store has,
/// so no other test may use that.
fn two_clones_and_a_store() -> (Project, String) {
    let server = std::env::var("COUNTERSIGN_TEST_POSTGRES").expect("run this under .ci/postgres");
    let project = Project::configured(CONFIG);
    project.write("agent.sh", AGENT);
    project.commit_all();
    project.sh(&format!(
        "git clone -q . ../off-one/project; git clone -q . ../off-two/src/clone
         psql -q '{server}' -c 'DROP DATABASE IF EXISTS machines WITH (FORCE)' -c 'CREATE DATABASE machines'"
    ));
    let (base, _) = server.split_once('?').unwrap_or((&server, ""));
    let url = server.replace(base, &format!("{}/machines", base.rsplit_once('/').unwrap().0));
    (project, url)
}

#[test]
fn postgres_workers_at_the_same_time() {
    let _server = crate::fleet::hold_the_server();
    let (project, url) = two_clones_and_a_store();
    let within = |folder: &str, line: &str| {
        format!("export COUNTERSIGN_STORE='{url}' CALLS=\"$PWD/../calls\"; cd ../{folder}; {line}")
    };
    project.sh(&within("off-one/project", "countersign start fix --goal Greet --criterion Hello"));
    // With this, the path on record leads nowhere, so the reviewer cannot find the executor's folder.
    project.sh("mv ../off-one ../one");
    let _workers =
        [("one/project", "executor"), ("off-two/src/clone", "reviewer")].map(|(folder, role)| {
            let line = within(folder, &format!("exec countersign work --role {role}"));
            Running(Some(project.shell(&line).spawn().unwrap()))
        });
    let listed = || project.sh(&within("one/project", "countersign list --all"));
    eventually("the end of the run", || listed().contains("complete"));

    let calls = project.read("../calls");
    let activities: Vec<_> = calls.lines().map(|call| call.split(' ').next().unwrap()).collect();
    assert_eq!(activities, ["execute", "review", "repair", "review"]);
    for call in calls.lines() {
        has(call, if call.starts_with("review") { "/off-two/src/trees/" } else { "/one/project" });
    }
    assert_eq!(project.read("../one/project/greeting.txt"), "Hello, please\n");
}

#[test]
fn postgres_workers_in_turn() {
    let _server = crate::fleet::hold_the_server();
    let (project, url) = two_clones_and_a_store();
    let root = project.path("..").canonicalize().unwrap();

    // A machine's folders are where the record says only while that machine is at work.
    let on = |(machine, clone): (&str, &str), line: &str| {
        let (parked, path) = (root.join(format!("off-{machine}")), root.join(machine));
        fs::rename(&parked, &path).unwrap();
        let output = project.sh(&format!(
            "export COUNTERSIGN_STORE='{url}' CALLS=\"$PWD/../calls\"; cd ../{machine}/{clone}; {line}"
        ));
        fs::rename(&path, &parked).unwrap();
        output
    };
    let (one, two) = (("one", "project"), ("two", "src/clone"));

    let started = on(one, "countersign start fix --goal Greet --criterion Hello --json");
    let started: Value = serde_json::from_str(&started).unwrap();
    let run = started["run"].as_str().unwrap();
    for _ in 0..2 {
        on(one, "countersign work --role executor --until-idle");
        let said = on(two, "countersign work --role reviewer --until-idle 2>&1");
        has(&said, "On this machine the run works in");
    }

    let calls = project.read("../calls").replace(root.to_str().unwrap(), "");
    let reviewed = format!("review /two/src/trees/{run}-local");
    let expected = ["execute /one/project", &reviewed, "repair /one/project", &reviewed];
    assert_eq!(calls.lines().collect::<Vec<_>>(), expected);
    for machine in [one, two] {
        has(&on(machine, &format!("countersign verify {run}")), "complete");
        has(&on(machine, &format!("countersign diff {run}")), "+Hello, please");
    }
    has(&on(one, "countersign status"), "complete");
    assert_eq!(on(two, "git status --porcelain"), "");

    on(two, &format!("countersign export {run} --bundle ../bundle.json"));
    on(two, &format!("countersign land {run}"));
    assert_eq!(on(two, "git show main:greeting.txt"), "Hello, please\n");
    on(two, "countersign verify --bundle ../bundle.json");
    on(two, "countersign prune --older-than 0s");
    assert_eq!(on(two, "git worktree list").lines().count(), 1);
}
