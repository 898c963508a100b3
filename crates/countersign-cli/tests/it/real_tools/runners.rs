//! `countersign check --base` with no configuration, on projects that use real test runners.

use serde_json::json;

use crate::check::branch::Branch;
use crate::project::{Ran, has};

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
fn a_pytest_test_that_raises_is_counted_as_failed() {
    let text = python(LOWER)
        .write(&[("slug.py", "def slug(text):\n    raise ValueError(text)\n")])
        .text(1);
    has(&text, " 1 failed ");
    has(&text, "test_lower ends in an error");
    has(&text, "ValueError: Hi");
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
fn pytest_also_runs_an_extended_test_on_the_old_code() {
    let branch = python(LOWER);
    let more = "    assert __import__('slug').EXTRA\n\ndef test_idle():\n    pass\n";
    branch
        .write(&[("slug.py", &format!("{BUG}\nEXTRA = 1\n")), (TESTS, &format!("{LOWER}{more}"))]);
    has(&branch.text(0), "With the changes to its existing tests, it fails on main's code.");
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

/// Runs the tests, and writes JUnit XML with one case for them all.
const REPORTER: &str = "import unittest
passed = unittest.main('tests.test_slug', exit=False).result.wasSuccessful()
case = '<testcase classname=\"all\" name=\"all\">%s</testcase>' % ('' if passed else '<failure/>')
open('report.xml', 'w').write('<testsuite>%s</testsuite>' % case)
";

/// A project whose package is installed as `pip install --editable` does it, in an ignored `.venv`.
/// `installs` is the line of its `.pth` file. A scripted executor then breaks the package, in a worktree,
/// and notes in `../seen` what its own Python imports. With `own_report`, the check sets `results`.
fn break_in_a_worktree(installs: &str, own_report: bool) -> (Ran, String) {
    let test = "import unittest, slug\nclass Slug(unittest.TestCase):\n    def test_lower(self):\n        self.assertEqual(slug.slug('Hi'), 'hi')\n";
    let branch = Branch::of(&[
        ("src/slug.py", BUG),
        ("tests/__init__.py", ""),
        (TESTS, test),
        ("pyproject.toml", "[project]\nname = 'slug'\n"),
        (".gitignore", ".venv/\n__pycache__/\nreport.xml\n"),
        (
            "../changes.sh",
            "on_execute() { echo 'slug = None' > src/slug.py; ../work/.venv/bin/python -B -c 'import slug; print(slug.slug)' > ../seen; say_done; }\n\
             on_repair() { exit 1; }",
        ),
        ("report.py", REPORTER),
    ]);
    let agent =
        format!("run = ['sh', '{}']\nretry_for = '0s'", branch.0.path("../agent.sh").display());
    branch.sh(&format!(
        "python3 -m venv --without-pip .venv; echo \"{installs}\" > \"$(echo .venv/lib/*/site-packages)/slug.pth\"; countersign init"
    ));
    let scripts = branch.0.path("..").canonicalize().unwrap();
    let script = branch.0.read("../agent.sh").replace("../", &format!("{}/", scripts.display()));
    let changes = branch.0.read("../changes.sh").replace("../", &format!("{}/", scripts.display()));
    let mut configuration = branch.0.read("countersign.toml");
    if own_report {
        let python = scripts.join("work/.venv/bin/python");
        let check = format!("run = '{} report.py'\nresults = 'report.xml'", python.display());
        configuration = format!("[checks.tests]\n{check}");
    }
    branch.write(&[
        ("../changes.sh", &changes),
        ("../agent.sh", &script),
        (
            "countersign.toml",
            &format!("{configuration}\n[agents.executor]\n{agent}\n[agents.reviewer]\n{agent}\n"),
        ),
    ]);
    branch.sh("git add -A; git commit -qm Configure");
    let ran =
        branch.try_sh("XDG_DATA_HOME=$PWD/../data countersign run fix --worktree --goal Break");
    (ran, branch.sh("cat ../seen || true"))
}

#[test]
fn a_worktrees_tests_run_its_own_code_though_the_install_is_of_the_users_checkout() {
    let by_a_hook = "import sys, importlib.util as u; s = u.spec_from_file_location('slug', '$PWD/src/slug.py'); m = sys.modules['slug'] = u.module_from_spec(s); s.loader.exec_module(m)";
    for own_report in [false, true] {
        let (ran, seen_by_the_agent) = break_in_a_worktree("$PWD/src", own_report);
        has(&ran.exits(4).err, "1 failed");
        assert_eq!(seen_by_the_agent, "None\n");
        let (ran, _) = break_in_a_worktree(by_a_hook, own_report);
        has(&ran.exits(3).err, "`src/slug.py` of another checkout");
    }
}
