use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::client::*;

/// Notes its process, and lasts until the test lets it go or removes its folder.
const HELD: &str =
    "echo $$ >> ../launches; while [ -e ../launches ] && [ ! -e ../go ]; do sleep 0.05; done";
const PASS: &str = r#"echo '{"verdict": "pass", "summary": "It holds."}'"#;

fn with_reviewer(script: &str) -> Project {
    Project::new(&format!("[agents.reviewer]\nrun = '''cat >/dev/null; {script} '''"))
}

/// Holds the check on the starting files, lets it go, and then holds it on the work.
fn at_a_held_check(project: &Project, client: &mut Client) -> Value {
    let view = client.start("handoff", "autonomous");
    assert_eq!(view["directive"]["waiting"], "baseline");
    assert_has(&view["next"], "running on the starting files");
    until(|| project.read("launches").ends_with('\n').then_some(()));
    assert_eq!(client.wait(&view)["directive"]["waiting"], "baseline");
    project.write("go", "");
    let view = client.answer_until(view, "execute");
    assert_eq!(project.read("launches").lines().count(), 1);
    for note in ["go", "launches"] {
        std::fs::remove_file(project.path(note)).unwrap();
    }
    project.write("work/greeting.txt", "hello\n");
    let view = client.answer(&view);
    assert_eq!(view["directive"]["activity"], "check");
    assert_has(&view["next"], "call `step` with only");
    until(|| project.read("launches").ends_with('\n').then_some(()));
    view
}

#[test]
fn a_long_check_outlasts_calls_and_runs_once() {
    let project = Project::new(&format!("[checks.tests]\nrun = '{HELD}'"));
    let mut client = project.hasty_client();
    let view = at_a_held_check(&project, &mut client);
    for _ in 0..3 {
        assert_eq!(client.wait(&view)["directive"]["activity"], "check");
    }
    project.write("go", "");
    assert_eq!(client.answer_until(view, "accept")["status"], "VERIFIED");
    assert_eq!(project.read("launches").lines().count(), 1);
}

#[test]
fn closing_the_input_ends_a_check_and_the_next_server_takes_it_up() {
    let project = Project::new(&format!("[checks.tests]\nrun = '{HELD}'"));
    let mut client = project.hasty_client();
    let view = at_a_held_check(&project, &mut client);
    assert!(client.close().success());
    let probe = format!("kill -0 {}", project.read("launches").trim());
    let probed = Command::new("sh").args(["-c", &probe]).stderr(Stdio::null()).status().unwrap();
    assert!(!probed.success(), "the check's process is gone");

    project.write("go", "");
    let mut client = project.client();
    let read = client.ok("session", json!({}));
    assert_eq!(
        (&read["directive"]["activity"], &read["directive"]["claim"]),
        (&json!("check"), &Value::Null)
    );
    assert_eq!(project.read("launches").lines().count(), 1, "reading starts nothing");
    assert_eq!(client.wait(&view)["directive"]["activity"], "review");
}

#[test]
fn the_configured_reviewer_is_launched_once_and_again_after_a_kill() {
    let project = with_reviewer(&format!("{HELD}; {PASS}"));
    let mut client = project.hasty_client();
    let view = client.start("robust-task", "autonomous");
    let review = client.answer(&view);
    assert_has(&review["next"], "The server launches the reviewer");
    until(|| project.read("launches").ends_with('\n').then_some(()));
    let review = client.wait(&review);
    client.refused("step", honest(&review), "wrong_role");
    assert_eq!(project.read("launches").lines().count(), 1);
    drop(client);

    project.write("go", "");
    let mut client = project.client();
    let mut view = client.wait(&review);
    for activity in ["execute", "deliver"] {
        assert_eq!(view["directive"]["activity"], activity);
        view = client.answer(&view);
    }
    assert_eq!(view["result"]["outcome"], "complete");
    assert!(client.record(&view["run"], "delivery").contains("launched"));
}

#[test]
fn a_reviewer_that_fails_is_reported_and_the_reply_stays() {
    let project = with_reviewer("echo 'rate limit' >&2; exit 1");
    let mut client = project.hasty_client();
    let view = client.start("robust-task", "autonomous");
    let view = client.answer(&view);
    until(|| client.wait(&view)["notes"].to_string().contains("rate limit").then_some(()));
    assert!(client.close().success());

    let project = Project::new("[agents.reviewer]\nrun = ['./no-such-reviewer']");
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    let view = client.answer(&view);
    assert_eq!(view["directive"]["activity"], "review");
    assert_has(&view["notes"], "could not start");
    assert_has(&view["notes"], "Call `step` with only");
}

#[test]
fn at_a_cap_the_server_launches_nothing_more_and_names_the_users_command() {
    let project = Project::new(
        "[spend]\nmax_calls = 1\n[agents.reviewer]\nrun = 'echo >> ../launches; echo No reply'",
    );
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    let view = client.answer(&view);
    assert!(client.close().success());

    let again = project.client().wait(&view);
    for view in [view, again] {
        assert_has(&view["notes"], "used up its allowance");
        assert_has(&view["notes"], "countersign resume");
    }
    assert_eq!(project.read("launches").lines().count(), 1);
}
