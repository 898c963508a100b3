use crate::support::*;

const FUNCTION: &str = "def test_a(): pass\n";
const CASE: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";
const TEST: (&str, &str) = ("tests/test_a.py", FUNCTION);

#[test]
fn unittest_is_written_only_where_it_finds_every_test() {
    let unittest = |arguments: &str| format!("tests: python3 -m unittest discover {arguments}");
    checks(&[("tests/test_a.py", CASE)], &[&unittest("-s tests")]);
    checks(&[("tests/unit/a_test.py", CASE)], &[&unittest("-s tests/unit -p '*test*.py'")]);
    checks(
        &[("a/__init__.py", ""), ("a/t/__init__.py", ""), ("a/t/test_a.py", CASE)],
        &[&unittest("-s a/t -t .")],
    );

    let pytest = ["tests: python3 -m pytest"];
    checks(&[("test_a.py", "from unittest import mock\ndef test_a(): pass\n")], &pytest);
    checks(
        &[("test_a.py", CASE), ("test_b.py", "class TestB:\n    def test_b(self): pass\n")],
        &pytest,
    );
    checks(&[("tests/a/test_a.py", CASE), ("tests/b/test_b.py", CASE)], &pytest);
    checks(&[("tests.py", FUNCTION)], &["tests: python3 -m pytest tests.py"]);
}

#[test]
fn no_test_means_no_check() {
    let node = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    says(
        &checks(&[node, ("tests/a.js", ""), ("requirements.txt", "mkdocs")], &["tests: npm test"]),
        "no test was found",
    );
    checks(
        &[node, ("tests/a.js", ""), ("scripts/test_release.py", FUNCTION)],
        &["tests: npm test"],
    );
    checks(&[("pytest.ini", "[pytest]"), ("test_data.py", "ROWS = []\n")], &[]);
}

#[test]
fn the_environment_decides_how_pytest_starts() {
    for (file, text, python) in [
        ("poetry.lock", "", "poetry run python"),
        ("pdm.lock", "", "pdm run python"),
        (".venv/bin/python", "", ".venv/bin/python"),
        ("../.venv/bin/python", "", "../.venv/bin/python"),
        ("src/a/__init__.py", "", "PYTHONPATH=src python3"),
        ("uv.lock", "", "uv run --with pytest python"),
        ("pyproject.toml", "[tool.uv]\n[dependency-groups]\ndev = ['pytest>=8']", "uv run python"),
        (
            "pyproject.toml",
            "[tool.uv]\n[dependency-groups]\nqa = ['pytest']",
            "uv run --group qa python",
        ),
        (
            "pyproject.toml",
            "[tool.uv]\n[project.optional-dependencies]\nt = ['pytest-cov']",
            "uv run --extra t python",
        ),
    ] {
        checks(&[TEST, (file, text)], &[&format!("tests: {python} -m pytest")]);
    }
}

#[test]
fn tests_that_cannot_run_yet_stay_with_a_warning() {
    says(&without(&["pytest"], &[TEST]), "`pytest` is not on the PATH");
    says(&without(&["uv"], &[TEST, ("uv.lock", "")]), "`uv` is not on the PATH");
    says(&detected(&[TEST, (".venv/bin/python", "")]), "pytest is not installed in .venv");
}

#[test]
fn a_uv_workspace_is_read_from_its_root_and_from_a_member() {
    let root = "[tool.uv.workspace]\nmembers = ['a']\n[dependency-groups]\ndev = ['pytest']\n";
    let member = [("a/pyproject.toml", ""), ("a/tests/test_a.py", FUNCTION)];
    let run = "uv run --all-packages python -m pytest";
    checks(
        &[("pyproject.toml", root), member[0], member[1]],
        &[&format!("a-tests: cd a && {run}")],
    );
    checks(
        &[("pyproject.toml", root), TEST, member[0], member[1]],
        &[&format!("tests: {run} --ignore a"), &format!("a-tests: cd a && {run}")],
    );
    let covering = format!("{root}[tool.pytest.ini_options]\ntestpaths = ['*/tests']\n");
    checks(&[("pyproject.toml", &covering), member[0], member[1]], &[&format!("tests: {run}")]);
    checks(
        &[("../pyproject.toml", root), ("pyproject.toml", ""), TEST],
        &[&format!("tests: {run}")],
    );
}

#[test]
fn django_runs_its_own_tests_unless_it_has_pytest() {
    let files = [("manage.py", "import django"), ("shop/tests.py", CASE)];
    checks(&files, &["tests: python3 manage.py test --noinput"]);
    checks(&[files[0], ("shop/tests.py", "from django.test import TestCase\n")], &[]);
    checks(
        &[files[0], ("shop/test_a.py", CASE), ("requirements.txt", "pytest-django")],
        &["tests: python3 -m pytest"],
    );
}

#[test]
fn tox_is_used_where_the_project_has_no_environment() {
    let tox = ("tox.ini", "[testenv]\ncommands = pytest\n");
    checks(&[tox, TEST], &["tests: tox -e py"]);
    checks(&[tox, TEST, ("poetry.lock", "")], &["tests: poetry run python -m pytest"]);
    assert_eq!(without(&["tox"], &[tox, TEST]).checks[0].run, "python3 -m pytest");
}

#[test]
fn configured_linters_are_found_and_never_fix() {
    let settings = "[tool.ruff]\nfix = true\n[tool.mypy]\nstrict = true\n[tool.pyright]\n";
    let files = [("pyproject.toml", settings), ("shop/__init__.py", "")];
    checks(&files, &["ruff: ruff check --no-fix .", "mypy: mypy shop", "pyright: pyright"]);
    checks(&[("mypy.ini", "[mypy]\nfiles = a\n"), ("setup.py", "")], &["mypy: mypy"]);
    let unconfigured = "[tool.uv]\ndev-dependencies = ['pyright>=1']\n";
    checks(&[("pyproject.toml", unconfigured)], &["pyright: uv run pyright"]);
    assert_eq!(without(&["mypy", "pyright"], &files).checks.len(), 1);
}
