//! Baselines, exceptions, rulings and exams, from the command line.

use serde_json::{Value, json};

use crate::project::*;
use crate::terminal::Terminal;

/// Runs each script in `tests` as a test, and reports them as JUnit XML.
pub const RUNNER: &str = r#"
status=0
echo '<testsuite name="tests">' > report.xml
for file in tests/*.sh; do
    failure=
    sh "$file" || { failure='<failure message="it is not so"/>'; status=1; }
    echo "<testcase classname='$file' file='$file' name='$(basename "$file" .sh)'>$failure</testcase>" >> report.xml
done
echo '</testsuite>' >> report.xml
echo "Ran them all."
exit $status
"#;
pub const SUITE: &str =
    "[checks.tests]\nrun = \"sh run.sh\"\nresults = \"report.xml\"\noutputs = [\"report.xml\"]\n";

fn with_a_suite(config: &str) -> Project {
    let project = Project::configured(&format!("mode = \"autonomous\"\n{config}\n{SUITE}"));
    project.write("run.sh", RUNNER);
    project.write("greeting.txt", "hi\n");
    project.write("tests/test_greeting.sh", "test -f greeting.txt");
    project
}

/// A scripted executor changes two protected files, and asks for that.
fn needing_a_user() -> Project {
    let project = with_a_suite(&format!("protected = [\"*.lock\"]\n{AGENTS}"));
    project.write("a.lock", "old\n");
    project.write("b.lock", "old\n");
    project.write(
        "../changes.sh",
        r#"on_execute() {
            echo hello > greeting.txt; echo new > a.lock; echo new > b.lock
            asked='{"about":"a.lock","reason":"It pins the greeting"},{"about":"b.lock","reason":"So does this"}'
            echo "{\"outcome\":\"done\",$evidence,\"exceptions\":[$asked]}"
        }"#,
    );
    project
}

fn ruling(granted: bool, reason: &str) -> Value {
    json!({ "verdict": "pass", "summary": "Read it", "rulings": [{ "about": "x1", "granted": granted, "reason": reason }] })
}

#[test]
fn a_changed_test_is_shown_asked_for_and_ruled_on_by_hand() {
    let project = with_a_suite("");
    project.write("tests/test_greeting.sh", "grep -q hi greeting.txt");
    let view = project.start("handoff", "autonomous");
    project.write("greeting.txt", "hello\n");
    project.write("tests/test_greeting.sh", "grep -q hello greeting.txt");
    let submit = format!("submit {} --as maker --reply -", at(&view));
    let shown = project.feed(&submit, done().to_string()).exits(0).out;
    has(&shown, "was replayed with the tests as they were: not all of them pass");
    has(&shown, "engine: found 1 exception: `x1` (test_changed)");
    has(&project.text("status"), "x1  test_changed");

    let view = project.json("next");
    let mut repair = done();
    (repair["outcome"], repair["reproduced"]) = (json!("changed"), json!("Ran it"));
    repair["exceptions"] = json!([{ "about": "x1", "reason": "The contract says hello" }]);
    let view = project.submit(&view, "maker", &repair);
    has(&project.text("next"), r#""rulings": [{"about": "x1", "granted": false"#);
    project.try_submit(&view, "critic", &pass()).refused("invalid_input");
    let view = project.submit(&view, "critic", &ruling(true, "It does"));
    let shown = project.text(&format!("accept {} --as lead", at(&view)));
    has(&shown, "! Exception granted: `x1` (test_changed)");
    has(&shown, "critic granted it: It does.");
    let status = project.json("status");
    assert_eq!(status["checks"][0]["counts"], json!({ "passed": 1 }));
    assert_eq!(status["baselines"][0]["outcome"], "passed");
    has(&project.text("report"), "Ran them all.");
}

#[test]
fn an_autonomous_run_stops_for_a_users_ruling_and_says_how_to_give_it() {
    let project = needing_a_user();
    let ran = project.run(&format!("run handoff {TASK}")).exits(4);
    has(&ran.err, "on the starting files, the check `tests` passed (1 test passed)");
    for part in
        ["# Grant or deny 2 exceptions", "It pins the greeting", "+new", "countersign decide grant"]
    {
        has(&ran.out, part);
    }
    let view = project.json("next");
    project.refused(&format!("decide grant {}", at(&view)), "invalid_input");
    project
        .refused(&format!("decide grant {} --about x7 --reason Fine", at(&view)), "invalid_input");
    let view = project.json(&format!("decide grant {} --about x1 --reason Fine", at(&view)));
    assert_eq!(view["directive"]["exceptions"].as_array().unwrap().len(), 1);
    let view = project.json(&format!("decide deny {} --reason 'Not that one'", at(&view)));
    assert_eq!(view["directive"]["activity"], "repair");
    has(view["directive"]["instruction"].as_str().unwrap(), "Not that one");
}

#[test]
fn a_terminal_asks_for_each_ruling() {
    let project = needing_a_user();
    let mut terminal = Terminal::open(&project, &format!("run handoff {TASK}"));
    has(&terminal.answer("Your choice", "x2"), "Which do you rule on now?");
    terminal.answer("Your choice", "grant");
    terminal.answer("Why?", "The second is fine");
    terminal.answer("Your choice", "grant");
    terminal.answer("Why?", "So is the first");
    terminal.ends(0);
    let status = project.json("status");
    assert_eq!(status["exceptions"][0]["ruling"]["reason"], "So is the first");
    assert_eq!(status["exceptions"][1]["ruling"]["reason"], "The second is fine");
}

#[test]
fn an_exam_is_kept_from_the_executor_and_copied_at_the_end() {
    let project = with_a_suite("");
    project.write("../exam/tests/test_hello.sh", "grep -q hello greeting.txt");
    project.write("../exam/tests/test_secret.sh", "grep -q unasked greeting.txt");
    let view = project.json(&format!("start handoff {TASK} --exam ../exam"));
    project.refused("exam", "wrong_role");
    let launched = "COUNTERSIGN_DIRECTIVE=x countersign --json exam --user";
    Ran::from(project.shell(launched).output().unwrap()).refused("wrong_role");
    has(&project.text("exam --user"), "==> tests/test_secret.sh <==\ngrep -q unasked");
    project.refused("exam --user --copy", "out_of_turn");

    project.write("greeting.txt", "hello\n");
    let view = project.submit(&view, "maker", &done());
    assert_eq!(view["directive"]["exceptions"][0]["kind"], "exam_failed");
    for shown in
        [view.to_string(), project.text("log"), project.text("status"), project.text("report")]
    {
        assert!(!shown.contains("secret") && !shown.contains("unasked"), "{shown}");
    }
    for shown in [project.text("next"), project.json("next").to_string()] {
        assert!(!shown.contains("secret") && !shown.contains("unasked"), "{shown}");
    }
    has(&project.text("next"), "To read the exam's test, claim this directive");
    project.refused(&format!("claim {} --as maker", at(&view)), "self_review");
    has(&project.text(&format!("claim {} --as critic", at(&view))), "grep -q unasked");
    assert!(!project.text("next").contains("unasked"));
    let view = project.submit(&view, "critic", &ruling(true, "Nobody asked for that"));
    project.json(&format!("accept {} --as lead", at(&view)));

    let shown = project.text("exam --copy");
    for part in ["Copied 2 files", "test_secret: Nobody asked for that", "countersign recheck"] {
        has(&shown, part);
    }
    assert_eq!(project.read("tests/test_hello.sh"), "grep -q hello greeting.txt");
}

#[test]
fn the_hook_leaves_the_exam_to_the_examiner_and_then_holds_the_session() {
    let exam = r#"{"files":[{"path":"tests/test_hello.sh","text":"true"}]}"#;
    let project = with_a_suite("[agents.examiner]\nrun = \"cat $EXAM\"");
    project.write("../exam.json", exam);
    assert_eq!(project.start("handoff", "autonomous")["directive"]["role"], "examiner");
    assert_eq!(project.feed("hook", "{}").exits(0).out, "");
    let mut resume = project.command("resume --role examiner");
    Ran::from(resume.env("EXAM", project.path("../exam.json")).output().unwrap()).exits(4);
    assert_eq!(project.feed("hook", "{}").exits(0).json()["decision"], "block");
}

#[test]
fn a_ruling_does_not_hold_the_session() {
    let project = needing_a_user();
    let view = project.start("handoff", "autonomous");
    project.write("a.lock", "new\n");
    let mut evidence = done();
    evidence["exceptions"] = json!([{ "about": "a.lock", "reason": "It pins the greeting" }]);
    assert_eq!(project.submit(&view, "maker", &evidence)["directive"]["waiting"], "ruling");
    assert_eq!(project.feed("hook", "{}").exits(0).out, "");
}
