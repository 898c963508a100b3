//! Agents that misbehave get a bounded, clear result, and the run loses nothing.

use serde_json::json;

use crate::project::*;

fn run(project: &Project) -> Ran {
    project.run(&format!("run handoff {TASK} --json"))
}

fn with_executor(changes: &str, settings: &str) -> Project {
    let project = Project::with_agents(changes);
    let config = project.read("countersign.toml");
    project.write(
        "countersign.toml",
        config.replace("[agents.reviewer]", &format!("{settings}\n[agents.reviewer]")),
    );
    project
}

/// The driver gave up for `cause`, and an honest agent can still finish the run.
fn gave_up(project: &Project, cause: &str) {
    let view = run(project).exits(4).json();
    has(view["gave_up"]["message"].as_str().unwrap(), cause);
    has(view["gave_up"]["hint"].as_str().unwrap(), &format!("`countersign resume {}`", id(&view)));
    assert_eq!(
        (&view["directive"]["activity"], &view["budgets_left"]["retries"]),
        (&json!("execute"), &json!(3))
    );
    project.write("../changes.sh", "");
    project.write("countersign.toml", format!("{CHECK}{AGENTS}"));
    project.text("repin");
    project.text("resume");
}

#[test]
fn prose_goes_back_three_times() {
    let project =
        Project::with_agents("on_execute() { cat > ../prompt; echo 'All done, trust me.'; }");
    gave_up(&project, "no JSON object");
    has(&project.read("../prompt"), "All done, trust me.");
    assert_eq!(project.calls("execute"), 4 + 1);
}

#[test]
fn of_two_blocks_the_last_is_the_reply() {
    let project = Project::with_agents(
        r#"on_execute() {
            echo hello > greeting.txt
            printf 'I might say\n```json\n{"outcome":"blocked","reason":"No"}\n```\nbut\n```json\n%s\n```\n' "$(say_done)"
        }"#,
    );
    run(&project).exits(0);
    assert_eq!(project.calls("execute"), 1);
}

#[test]
fn invalid_utf8_does_not_spoil_a_reply_and_is_not_one() {
    let noise = r"printf '\377\376\303(\n'";
    run(&Project::with_agents(&format!(
        "on_execute() {{ {noise}; echo hello > greeting.txt; say_done; }}"
    )))
    .exits(0);
    gave_up(&Project::with_agents(&format!("on_execute() {{ {noise}; }}")), "no JSON object");
}

#[test]
fn a_gigabyte_of_output_is_not_kept() {
    let project = Project::with_agents(
        "on_execute() {
            dd if=/dev/zero bs=1048576 count=1024 2> /dev/null; echo
            ps -o rss= -p $(cat ../driver) > ../kilobytes
            echo hello > greeting.txt; say_done
        }",
    );
    let line = format!("echo $$ > ../driver; exec countersign run handoff {TASK}");
    Ran::from(project.shell(&line).output().unwrap()).exits(0);
    let kilobytes: u64 = project.read("../kilobytes").trim().parse().unwrap();
    assert!(kilobytes < 200_000, "{kilobytes} kB");
}

#[test]
fn a_prompt_larger_than_a_pipe_need_not_be_read() {
    let project = Project::with_agents(
        "on_execute() { yes hello | head -n 100000 > greeting.txt; say_done; }",
    );
    run(&project).exits(0);
}

#[test]
fn an_agent_that_hangs_is_ended_with_its_children() {
    let hang = "on_execute() { sleep 600 & echo $! > ../child; wait; }";
    let project = with_executor(hang, "timeout = \"3s\"\nretry_for = \"0s\"");
    gave_up(&project, "did not finish within 3s");
    assert!(is_gone(&project.process_in("../child")));
}

#[test]
fn a_whole_reply_from_an_agent_that_then_hangs_is_used_and_a_draft_is_not() {
    let settings = "timeout = \"3s\"\nretry_for = \"0s\"";
    let project =
        with_executor("on_execute() { echo hello > greeting.txt; say_done; sleep 600; }", settings);
    run(&project).exits(0);
    assert_eq!(project.calls("execute"), 1);

    let project =
        with_executor("on_execute() { say_done; echo 'But first'; sleep 600; }", settings);
    gave_up(&project, "did not finish within 3s");
}

#[test]
fn a_bad_key_stops_at_once_and_a_long_limit_says_how_long() {
    let failing = |words: &str| {
        Project::with_agents(&format!(
            "on_execute() {{ echo 'A warning' >&2; echo '{words}'; exit 1; }}"
        ))
    };
    let project = failing("Invalid API key");
    gave_up(&project, "Invalid API key");
    assert_eq!(project.calls("execute"), 1 + 1);
    gave_up(&failing("Try again in 2 days."), "cannot answer for 48h");
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hold_the_run() {
    let project = Project::with_agents(
        "on_execute() { sleep 6000 & echo $! > ../child; echo hello > greeting.txt; say_done; }",
    );
    run(&project).exits(0);
    assert!(is_gone(&project.process_in("../child")));
}

#[test]
fn a_failing_agent_is_tried_again() {
    let project = Project::with_agents(
        "on_execute() {
            [ -e ../failed ] || { touch ../failed; echo 'rate limited' >&2; exit 1; }
            echo hello > greeting.txt; say_done
        }",
    );
    has(&run(&project).exits(0).err, "called again in 1s: it exited with status 1: rate limited");
}

#[test]
fn a_command_that_is_not_found_fails_at_once() {
    let project = Project::with_agents("");
    let config = project.read("countersign.toml").replacen("sh ../agent.sh", "../no-such-agent", 1);
    project.write("countersign.toml", config);
    gave_up(&project, "could not start");
}

#[test]
fn an_agents_text_is_neither_run_nor_sent_to_the_terminal_as_codes() {
    let project = Project::with_agents(
        r#"
text='\u001b[2J\u001b]0;title\u0007\u009b31m\u202e$(touch ../ran)`touch ../ran` seen'
on_execute() {
    [ -e ../failed ] || { touch ../failed; printf '\033[2Jseen' >&2; exit 1; }
    echo hello > greeting.txt
    printf '{"outcome":"done","summary":"%s","reproduce":"%s","criteria":[{"id":"c1","evidence":"%s","result":"met"}]}' "$text" "$text" "$text"
}
on_review() { printf '{"verdict":"pass","summary":"%s"}' "$text"; }
on_deliver() { printf '{"summary":"%s"}' "$text"; }
"#,
    );
    project.write("../check.sh", r"printf '\033[31mseen\r\033[2K'");
    let first = "run handoff --goal \"$(printf 'Greet \\033[2J seen')\" --criterion Hello";
    for line in
        [first, "next", "status", "list", "log", "log --check tests", "report", "status --json"]
    {
        let ran = project.run(line).exits(0);
        let shown = ran.out + &ran.err;
        has(&shown, "seen");
        let is_code = |c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}';
        assert!(!shown.contains(is_code), "{line}: {shown:?}");
    }
    has(project.json("log --check tests")["output"].as_str().unwrap(), "\u{1b}[31m");
    assert!(!project.path("../ran").exists());
}
