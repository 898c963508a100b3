//! `doctor`. Its PATH holds only the few tools that are linked here, so no real agent can be found.

use rustix::process::Signal;
use serde_json::Value;

use crate::project::*;

const TOOLS: &str = "cat countersign cp git grep head sed sh sleep";
/// A check whose results are those in `../results.xml`.
const TESTS: &str = "[checks.tests]\nrun = \"cp ../results.xml out.xml\"\nresults = \"out.xml\"\noutputs = [\"out.xml\"]\n";
/// Notes each call, and answers in the form of each role.
const AGENT: &str = r#"
echo "$COUNTERSIGN_ROLE" >> "$NOTES/calls"
case $COUNTERSIGN_ROLE in
executor) echo hello > countersign-trial.txt
  echo 'countersign-usage {"cost": 0.25}' >&2
  echo '{"outcome":"done","summary":"Wrote it","criteria":[{"id":"c1","evidence":"Read it","result":"met"}]}' ;;
reviewer) echo '{"verdict":"pass","summary":"It holds"}' ;;
planner) echo '{"steps":[{"id":"s1","action":"Write it","expected":"It exists"}]}' ;;
coordinator) echo '{"decision":"finish_incomplete","reason":"It is a trial"}' ;;
examiner) echo '{"files":[{"path":"test_a.py","text":"def test_a(): pass"}]}' ;;
esac
"#;

fn project_with(config: &str) -> Project {
    let project = Project::configured(config);
    project.write("agent.sh", AGENT);
    with_results(&project, r#"<testcase name="greets"/>"#);
    project.commit_all();
    project.sh(&format!(
        "mkdir ../bin; for tool in {TOOLS}; do ln -s \"$(command -v $tool)\" ../bin/$tool; done"
    ));
    project
}

fn with_results(project: &Project, cases: &str) {
    project.write("../results.xml", format!(r#"<testsuite name="all">{cases}</testsuite>"#));
}

fn spawn(project: &Project, arguments: &str) -> Running {
    let line =
        format!("export NOTES=$PWD/.. PATH=$PWD/../bin; exec countersign doctor {arguments}");
    Running(Some(project.shell(&line).spawn().unwrap()))
}

fn doctor(project: &Project, arguments: &str) -> Ran {
    spawn(project, arguments).wait()
}

/// Asserts the health of the part or the name `of`, the words of its diagnosis, and the exit status.
#[track_caller]
fn finds(project: &Project, of: &str, health: &str, words: &[&str]) {
    let report = doctor(project, "--json").exits(i32::from(health == "fault")).json();
    assert_eq!(report["passed"], health != "fault");
    let is_it = |it: &&Value| it["part"] == of || it["name"] == of;
    let diagnosis = report["diagnoses"].as_array().unwrap().iter().find(is_it).unwrap();
    assert_eq!(diagnosis["health"], health, "{diagnosis:#}");
    for part in words {
        has(&diagnosis.to_string(), part);
    }
}

#[test]
fn each_role_gets_one_call_in_its_own_form_and_no_file_changes() {
    let roles = ["executor", "reviewer", "planner", "coordinator", "examiner"];
    let agents = roles.map(|role| format!("[agents.{role}]\nrun = \"sh agent.sh\"\n")).concat();
    let project = project_with(&format!("{TESTS}{agents}"));
    let files =
        || project.sh("rm -f out.xml; find . -type f -exec cksum {} + | sort; find . | sort");
    let before = files();
    let ran = doctor(&project, "").exits(0);
    has(&ran.err, "the executor, which costs one small call");
    has(&ran.out, "check `tests`: it passes, with 1 test\n");
    has(&ran.out, "0 faults, 0 warnings. The agents report a cost of $0.25.");
    assert_eq!(Vec::from_iter(project.read("../calls").lines()), roles);
    assert_eq!(files(), before);

    let ran = doctor(&project, "--no-agents --no-checks").exits(0);
    assert_eq!((ran.out.matches("not tried").count(), ran.err.as_str()), (6, ""));
    assert_eq!(project.read("../calls").lines().count(), roles.len());
}

#[test]
fn it_says_what_is_wrong_with_a_check() {
    let cases = [
        ("run = [\"no-such-tool\"]", "fault", "it cannot start"),
        ("run = \"sleep 100\"\ntimeout = \"1s\"", "fault", "did not finish"),
        ("run = \"echo 3 faults; exit 1\"", "fault", "3 faults"),
        ("run = \"exit 0\"", "warning", "gives no result"),
    ];
    for (check, health, words) in cases {
        finds(&project_with(&format!("[checks.tests]\n{check}")), "tests", health, &[words]);
    }
    let project = project_with(&format!("{TESTS}[checks.lint]\nrun = \"exit 0\"\n"));
    finds(&project, "lint", "ok", &["it passes"]);
    with_results(&project, r#"<testcase name="greets"><skipped/></testcase>"#);
    finds(&project, "tests", "fault", &["it runs no test"]);
    with_results(&project, r#"<testcase name="greets"><failure message="rude"/></testcase>"#);
    finds(&project, "tests", "fault", &["it fails already", "greets"]);
}

#[test]
fn it_says_what_is_wrong_with_an_agent() {
    let cases = [
        ("reviewer", "preset = \"codex\"", "fault", "Install Codex"),
        ("executor", "run = [\"no-such-agent\"]", "fault", "Install the program"),
        ("executor", "run = \"echo Invalid API key >&2; exit 1\"", "fault", "Invalid API key"),
        ("executor", "run = \"echo Try again in 2h >&2; exit 1\"", "fault", "met a limit"),
        ("executor", "run = \"sh ../agent.sh\"", "fault", "leads out of the folder"),
        ("executor", "run = \"sh agent.sh; sh -c 'git clean -fq'\"", "warning", "did not write"),
        ("reviewer", "run = \"echo Looks good\"", "fault", "did not reply in form"),
        ("reviewer", r#"run = ["sh", "-c", "echo '{\"verdict\": \"fine\"}'"]"#, "fault", "verdict"),
        ("reviewer", "run = \"echo x > notes.txt; sh agent.sh\"", "fault", "not kept from writing"),
    ];
    for (role, agent, health, words) in cases {
        let project = project_with(&format!("[agents.{role}]\n{agent}\n"));
        finds(&project, role, health, &[words]);
        assert_eq!(project.sh("git status --porcelain"), "");
    }
    finds(&project_with(TESTS), "reviewer", "warning", &["none is set"]);
}

#[test]
fn a_reviewer_that_has_a_preset_is_pointed_to_it_and_a_key_is_never_shown() {
    let project = project_with("[agents.reviewer]\nrun = \"gemini --approval-mode plan\"\n");
    project.write("../bin/gemini", format!("#!/bin/sh\n{AGENT}"));
    project.sh("chmod +x ../bin/gemini");
    finds(&project, "reviewer", "warning", &[r#"preset = \"gemini\""#]);

    project.write(".env", "API_KEY=k7Qw29xLm4\n");
    project.write("../bin/gemini", "#!/bin/sh\necho \"Invalid API key $(cat .env)\" >&2; exit 1");
    finds(&project, "reviewer", "fault", &["Invalid API key API_KEY=[masked"]);
}

#[test]
fn it_says_what_is_wrong_with_the_configuration_git_and_the_store() {
    let project = project_with("[checks.tests]\nrun = \"cat\"\ntimeot = \"1m\"\n");
    finds(&project, "configuration", "fault", &["line 3", "timeot"]);
    project.sh("rm countersign.toml");
    has(&doctor(&project, "").exits(1).out, "`countersign init` writes");

    let project = project_with(TESTS);
    has(&doctor(&project, "--store agent.sh/runs").exits(1).out, "FAULT    store: ");
    has(&doctor(&project, "--store ftp://x").exits(1).out, "it passes, with 1 test");
    project.sh("rm ../bin/git");
    finds(&project, "git", "fault", &["PATH"]);
    project.sh("rm -rf .git");
    finds(&project, "git", "warning", &["outside git"]);
}

#[test]
fn an_agent_cannot_have_agents_tried_and_an_interrupt_ends_the_trial() {
    let run = "countersign doctor > $NOTES/inner; echo $$ > $NOTES/pid; exec sleep 100";
    let project = project_with(&format!("[agents.executor]\nrun = \"{run}\"\n"));
    let running = spawn(&project, "--json");
    let agent = project.process_in("../pid");
    has(&project.read("../inner"), "executor: not tried");
    running.signal(Signal::INT);
    assert_eq!(running.wait().exits(130).json()["passed"], false);
    assert!(is_gone(&agent));
}
