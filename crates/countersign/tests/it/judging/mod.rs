//! Work is judged by the tests as they were: baselines, exceptions, rulings and exams.
//!
//! The project's tests are shell scripts, and its runner writes JUnit XML.

mod baselines;
mod ci_gate;
mod exams;
mod exceptions;
mod rulings;

use countersign::CheckSpec;

use crate::harness::*;

const RUNNER: &str = r#"
echo "$PWD" >> "$1"
status=0
{
    echo '<testsuite name="project">'
    for test in tests/*.sh; do
        echo "<testcase file='$test' name='$(basename "$test" .sh)'>"
        sh "$test" || { status=1; echo '<failure message="it does not hold"/>'; }
        echo '</testcase>'
    done
    echo '</testsuite>'
} > report.xml
exit $status
"#;

/// A repository whose one test wants `old` in `lib.txt`, and passes.
fn project(scene: &Scene) {
    scene.write("lib.txt", "old\n");
    scene.write("run-tests.sh", RUNNER);
    scene.write("tests/test_old.sh", "grep -q old lib.txt\n");
    let command = ["sh", "run-tests.sh", scene.root.join("runs").as_str()].map(str::to_owned);
    scene.check("tests", CheckSpec::command(command).results("report.xml"));
    scene.shell("git init -q -b main; git add -A; git commit -qm Start");
}

/// The same, with a test that fails until `lib.txt` has `new`.
fn project_with_a_failing_test(scene: &Scene) {
    scene.write("tests/test_new.sh", "grep -q new lib.txt\n");
    project(scene);
}

/// Changes what the starting test expects, and the code with it.
fn change_the_expectation(scene: &Scene) {
    scene.shell("echo new > lib.txt; echo 'grep -q new lib.txt' > tests/test_old.sh");
}

/// Where the runner has run so far: `folder` for the work folder, and `copy` for any other place.
fn runs(scene: &Scene) -> Vec<&'static str> {
    let lines = std::fs::read_to_string(scene.root.join("runs")).unwrap_or_default();
    lines.lines().map(|place| if scene.work == place { "folder" } else { "copy" }).collect()
}

/// The id, kind and state of each exception that the work has.
fn exceptions(task: &Task) -> Vec<String> {
    let view = task.now();
    view.exceptions().iter().map(|one| format!("{} {} {}", one.id, one.kind, one.state)).collect()
}

/// Hands the work in as it is, and asks for an exception.
#[track_caller]
fn ask<'a>(task: &'a Task, about: &str) -> &'a Task {
    let request = json!({ "exceptions": [{ "about": about, "reason": "The task needs it." }] });
    task.reply(with(claim_of_success(&task.now()), request))
}

fn ruling(about: &str, granted: bool) -> Value {
    let ruling = json!({ "about": about, "granted": granted, "reason": "The contract decides." });
    with(pass(), json!({ "rulings": [ruling] }))
}
