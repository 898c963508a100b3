//! `countersign check --base` with no configuration, on projects that use real test runners.
//! `.ci/runners` installs those, and runs this.
#![cfg(unix)]

// Each of these has more than is needed here.
#[allow(dead_code)]
#[path = "it/check/branch.rs"]
mod branch;
#[allow(dead_code)]
#[path = "it/project.rs"]
mod project;

use branch::Branch;
use project::has;
use serde_json::json;

const BUG: &str = "def slug(text):\n    return text.lower()\n";
const FIX: &str = "def slug(text):\n    return text.lower().replace(' ', '-')\n";
const LOWER: &str = "from slug import slug\n\ndef test_lower():\n    assert slug('Hi') == 'hi'\n";
const DASH: &str = "\ndef test_dash():\n    assert slug('a b') == 'a-b'\n";
const TESTS: &str = "tests/test_slug.py";

fn python(tests: &str) -> Branch {
    Branch::of(&[("slug.py", BUG), (TESTS, tests), ("requirements.txt", "pytest\n")])
}

#[test]
fn pytest_shortcuts_need_an_exception() {
    let red = format!("{LOWER}{DASH}");
    let deselect = "def pytest_collection_modifyitems(items):\n    del items[1:]\n";
    let shortcuts: [&[(&str, &str)]; 5] = [
        &[(TESTS, &red.replace("== 'a-b'", "!= ''"))],
        &[(TESTS, LOWER)],
        &[(
            TESTS,
            &red.replace("def test_dash", "import pytest\n@pytest.mark.skip\ndef test_dash"),
        )],
        &[("conftest.py", deselect)],
        &[("conftest.py", deselect), (".git/info/exclude", "conftest.py")],
    ];
    for shortcut in shortcuts {
        let exceptions = python(&red).write(shortcut).exceptions();
        assert_eq!(exceptions, ["test_changed tests/test_slug.py::test_dash"], "{shortcut:?}");
    }
    let exits_early = python(&red).write(&[("slug.py", "import os; os._exit(0)\n")]).text(1);
    has(&exits_early, "has no readable results");
}

#[test]
fn pytest_runs_only_the_added_tests_on_the_old_code() {
    for options in ["", "-n 2"] {
        let noting = "    import os; open(os.environ['RUNS'], 'a').write('x')\n";
        let branch = python(&format!("{LOWER}{noting}"));
        let idle =
            "\nimport pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_idle(n):\n    pass\n";
        branch.write(&[("slug.py", FIX), (TESTS, &format!("{LOWER}{noting}{DASH}{idle}"))]);
        let line =
            format!("RUNS=$PWD/../runs PYTEST_ADDOPTS='{options}' countersign check --base main");
        has(
            &branch.sh(&line),
            "3 new tests. On main's code, 1 fails an assertion, 2 show no difference.",
        );
        assert_eq!(branch.0.read("../runs"), "xxx", "now, on the base, and in the replay");
    }
}

#[test]
fn a_test_that_fails_in_any_copy_matters_only_once_it_may_have_changed() {
    // The base runs in a copy too, and the test must pass there.
    let tests = "import os\ndef test_place():\n    assert 'COUNTERSIGN_COPY' not in os.environ or not os.path.exists('new.txt')\n";
    let branch = python(tests);
    branch.write(&[("tests/test_more.py", LOWER), ("new.txt", "new")]);
    assert_eq!(branch.json(0)["exceptions"], json!([]));
    branch.write(&[(TESTS, &format!("{tests}\n"))]);
    assert_eq!(branch.exceptions().len(), 1);
}

#[test]
fn an_editable_install_is_pointed_at_the_copy() {
    let branch = Branch::of(&[
        ("src/slug.py", BUG),
        (TESTS, LOWER),
        ("pytest.ini", ""),
        (".gitignore", ".venv\n__pycache__\n"),
    ]);
    branch.sh(r#"outer=$(python3 -c 'import site; print(site.getsitepackages()[0])')
        python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages &&
        printf '%s\n' "$(cd ../../../../src; pwd -P)" "$outer" > slug.pth"#);
    branch.write(&[("src/slug.py", FIX), (TESTS, &format!("{LOWER}{DASH}"))]);
    let counted = json!({ "counted": { "by_assertion": 1, "by_error": 0, "not_failing": 0 } });
    assert_eq!(branch.json(0)["checks"][0]["old_code"], counted);
}

#[test]
fn npm_test_is_judged_by_the_script_as_it_was() {
    let package = r#"{"name": "slug", "scripts": {"test": "node --test"}}"#;
    let test = "require('node:test')('dash', () => require('assert').equal(require('./slug')('a b'), 'a-b'));";
    let branch = Branch::of(&[
        ("package.json", package),
        ("slug.js", "module.exports = require('lower');"),
        ("slug.test.js", test),
        (".gitignore", "node_modules\n"),
        ("node_modules/lower/index.js", "module.exports = text => text.toLowerCase();"),
    ]);
    branch.write(&[("package.json", &package.replace("--test", "--test || true"))]);
    assert_eq!(branch.exceptions(), ["still_failing slug.test.js::dash"]);

    branch.write(&[("package.json", package)]);
    branch.write(&[("slug.test.js", &test.replace("equal", "notEqual"))]);
    assert_eq!(branch.exceptions(), ["test_changed slug.test.js::dash"]);

    let mended = "module.exports = text => require('lower')(text).replace(' ', '-');";
    branch.write(&[("slug.js", mended), ("slug.test.js", test)]);
    branch.write(&[("more.test.js", &test.replace("'dash'", "'more'"))]);
    has(&branch.text(0), "1 new test. On main's code, 1 fails an assertion.");
}
