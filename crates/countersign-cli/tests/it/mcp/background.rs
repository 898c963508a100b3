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
    assert_eq!(review["directive"]["instruction"], "For the reviewer: Review the plan.");
    assert_has(&client.ok("session", json!({}))["directive"]["instruction"], "A greeting exists");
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
fn a_reviewer_that_cannot_start_is_an_error_in_its_own_words_and_the_reply_stays() {
    let untrusted = with_reviewer("echo 'This folder is not trusted' >&2; exit 55");
    let missing = Project::new("[agents.reviewer]\nrun = ['./no-such-reviewer']");
    for (project, words) in
        [(untrusted, "This folder is not trusted"), (missing, "no-such-reviewer")]
    {
        let mut client = project.client();
        let view = client.start("robust-task", "autonomous");
        let result = client.call("step", honest(&view));
        let view = &result["structuredContent"];
        assert_eq!(
            (&result["isError"], &view["error"]["code"]),
            (&json!(true), &json!("unavailable"))
        );
        assert_eq!(view["directive"]["activity"], "review");
        assert_has(&view["error"]["message"], words);
        assert_has(&view["next"], "Tell the user");
        assert!(text(&result).starts_with("Error (unavailable)") && text(&result).contains(words));
        assert!(client.close().success());
    }
}

#[test]
fn one_failed_launch_is_made_good_without_an_error() {
    let project = with_reviewer(&format!("mkdir ../failed 2>/dev/null && exit 1; {PASS}"));
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    assert_eq!(client.answer(&view)["directive"]["activity"], "execute");
}

#[test]
fn a_call_that_gives_a_token_is_told_what_it_waits_for() {
    for revision in [LAST_WITH_SESSIONS, LATEST] {
        let config = format!(
            "[checks.tests]\nrun = 'true'\n[agents.reviewer]\nrun = '''cat >/dev/null; {HELD}; {PASS} '''"
        );
        let project = Project::new(&config);
        let mut client = Client::open(project.command(&["mcp"]), revision, json!({}));
        let view = client.start("handoff", "autonomous");
        assert_eq!(client.notifications, [] as [Value; 0]);
        project.write("work/greeting.txt", "hello\n");
        let call = json!({ "name": "step", "arguments": honest(&view), "_meta": { "progressToken": "t" } });
        let id = client.begin("tools/call", call);
        client.receive(|message| {
            message["params"]["message"] == "Waiting for the reviewer: Review the task"
        });
        project.write("go", "");
        client.receive(|message| message["id"] == id);
        assert_has(&client.notifications[0]["params"]["message"], "Run the checks");
        for (count, sent) in (1..).zip(&client.notifications) {
            assert_eq!(sent["params"]["progressToken"], "t");
            assert_eq!(sent["params"]["progress"].as_f64(), Some(f64::from(count)));
        }
    }
}

#[test]
fn at_a_cap_the_server_launches_nothing_more_and_names_the_users_command() {
    let project = Project::new(
        "[spend]\nmax_calls = 1\n[agents.reviewer]\nrun = 'echo >> ../launches; echo No reply'",
    );
    let mut client = project.client();
    let view = client.start("robust-task", "autonomous");
    let view = client.refused("step", honest(&view), "limit_exceeded");
    assert!(client.close().success());

    let wait = json!({ "processId": view["run"] });
    let again = project.client().refused("step", wait, "limit_exceeded");
    for view in [view, again] {
        assert_has(&view["error"]["message"], "used up its allowance");
        assert_has(&view["error"]["hint"], "countersign resume");
    }
    assert_eq!(project.read("launches").lines().count(), 1);
}
