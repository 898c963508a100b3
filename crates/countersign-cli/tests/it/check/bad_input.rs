use rustix::process::Signal;

use super::*;
use crate::project::{Project, Running, has, is_gone};

#[test]
fn a_runner_that_leaves_no_believable_report_never_passes() {
    for (runner, why) in [
        ("kill -9 $$", "it wrote no report that matches report.xml"),
        ("true", "it wrote no report that matches report.xml"),
        ("echo 'ok 1 - dash'", "it wrote no report"),
        ("echo '<testsuite><testcase name=\"a\">' > report.xml", "results: report.xml "),
        (": > report.xml", "results: report.xml "),
        ("rm report.xml; mkfifo report.xml", "it wrote no report"),
    ] {
        let branch = green(&[]);
        // This leaves a good report behind, which is stale from now on.
        branch.sh("countersign check");
        branch.write(&[("run-tests.sh", runner)]);
        let text = branch.text(1);
        has(&text, why);
        has(last_line(&text), "Not passed: 1 check fails");
    }
}

#[test]
fn a_check_that_cannot_start_or_does_not_end_says_so() {
    let config = "[checks.a]\nrun = \"no-such-runner\"\n\
                  [checks.b]\nrun = \"echo begun; sleep 100\"\ntimeout = \"1s\"\n";
    let text = green(&[("countersign.toml", config)]).try_sh("countersign check").exits(1).out;
    for part in ["it could not start", "no-such-runner", "its time ran out", "│ begun"] {
        has(&text, part);
    }
    assert_eq!(last_line(&text), "Not passed: 2 checks did not run to their end.");
}

#[test]
fn a_base_that_cannot_be_used_is_refused_before_anything_runs() {
    let branch = green(&[]);
    for base in ["mian", "--output=x"] {
        let error = branch.try_sh(&format!("countersign check --json --base={base}"));
        has(error.refused("invalid_input")["message"].as_str().unwrap(), "names no commit");
    }
    branch.sh("git update-ref refs/remotes/origin/develop main");
    for (base, meant) in [("master", "name `main`"), ("develop", "name `origin/develop`")] {
        has(&branch.try_sh(&format!("countersign check --base {base}")).exits(1).err, meant);
    }
    let without_git = format!("PATH=/nowhere {} check --base main", crate::project::BINARY);
    has(&branch.try_sh(&without_git).exits(1).err, "`git` is not on the PATH");
    assert!(!branch.0.path("report.xml").exists());

    let outside = Project::configured("[checks.tests]\nrun = \"true\"\n");
    has(&outside.run("check --base main").exits(1).err, "in no git repository");
    has(&outside.text("check"), "Passed");
}

#[test]
fn a_hundred_thousand_changed_tests_make_a_short_page() {
    let runner = r#"awk -v n="$(cat tests/count)" 'BEGIN { print "<testsuite>"
        for (i = 0; i < n; i++) printf "<testcase classname=\"c\" name=\"t%d\"/>\n", i
        print "</testsuite>" }' > report.xml"#;
    let branch = green(&[
        ("run-tests.sh", "cat tests/count; sh generate"),
        ("generate", runner),
        ("tests/count", "100000"),
    ]);
    branch.write(&[("generate", &runner.replace("i < n", "i < 1"))]);
    let text = branch.text(1);
    assert_eq!(last_line(&text), "Not passed: 99999 changed tests would need an exception.");
    assert!(text.len() < 3000, "{text}");
}

#[test]
fn what_the_project_says_stays_text() {
    let branch = red();
    let forged = "\u{1b}[2J\u{202e}\nPassed: all is well.";
    branch.write(&[("tests/dash.sh", &format!("true '{forged}'"))]);
    branch.write(&[(&format!(".github/workflows/{forged}"), forged)]);
    let mut text = branch.text(1);
    branch.write(&[("run-tests.sh", &format!("echo '{forged}'"))]);
    text += &branch.text(1);
    assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text:?}");
    assert!(!text.lines().any(|line| line.starts_with("Passed")), "{text}");
}

#[test]
fn an_interrupt_ends_the_check_and_judges_nothing() {
    let branch = green(&[("run-tests.sh", "echo $$ > ../pid; exec sleep 100")]);
    let running = Running(Some(branch.shell("exec countersign check").spawn().unwrap()));
    let check = branch.0.process_in("../pid");
    running.signal(Signal::INT);
    has(&running.wait().exits(130).out, "Interrupted");
    assert!(is_gone(&check));
}
