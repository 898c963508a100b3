//! `countersign check`, on a project whose test runner is a shell script that writes JUnit XML.

mod bad_input;
pub mod branch;
mod cargo;
mod copies;
mod judging;

use self::branch::Branch;

const CONFIG: &str = "[checks.tests]\nrun = \"sh run-tests.sh\"\nresults = \"report.xml\"\n";
/// Each file in `tests` is a test. Each run is noted in the file that `$RUNS` names.
const RUNNER: &str = r#"
echo "$PWD" >> "${RUNS:-/dev/null}"
status=0
{
  echo '<testsuite>'
  for file in tests/*.sh; do
    name=$(basename "$file" .sh)
    if said=$(sh "$file" 2>&1); then result=; else result="<failure message=\"$said\"/>" status=1; fi
    echo "<testcase classname=\"slug\" name=\"$name\">$result</testcase>"
  done
  echo '</testsuite>'
} > report.xml
exit $status
"#;
const BUG: &str = "echo \"$1\" | tr A-Z a-z\n";
const FIX: &str = "echo \"$1\" | tr A-Z a-z | tr ' ' -\n";
const LOWER: &str = "[ \"$(sh slug.sh Hi)\" = hi ]\n";
const DASH: &str =
    "got=$(sh slug.sh 'a b')\n[ \"$got\" = a-b ] || { echo \"got $got\"; exit 1; }\n";

/// A project with a bug that no test shows, and `more` files.
fn green(more: &[(&str, &str)]) -> Branch {
    let files = [
        ("countersign.toml", CONFIG),
        (".gitignore", "report.xml\n"),
        ("run-tests.sh", RUNNER),
        ("slug.sh", BUG),
        ("tests/lower.sh", LOWER),
    ];
    Branch::of(&[&files, more].concat())
}

/// The same with a test that shows the bug.
fn red() -> Branch {
    green(&[("tests/dash.sh", DASH)])
}

#[track_caller]
fn last_line(text: &str) -> &str {
    text.lines().next_back().unwrap()
}
