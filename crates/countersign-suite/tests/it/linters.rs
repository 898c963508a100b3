use countersign_suite::is_linter;

use crate::support::{layout, shell, tree};

#[test]
fn a_linter_is_told_by_its_command() {
    for line in [
        "go vet ./...",
        "go run honnef.co/go/tools/cmd/staticcheck@latest ./...",
        "cd web && npm run lint 2>&1",
        "npm run lint -- --max-warnings 0",
        "pnpm --filter web run format:check",
        "uv run --group dev mypy src tests",
        "uv run --with flake8 flake8 --extend-exclude .venv,venv",
        ".venv/bin/python -m ruff check --no-fix .",
        "cargo clippy --tests -- -D warnings",
        "cargo +nightly fmt --check",
        "cargo check",
        "npx tsc --noEmit",
        "npx markdownlint docs",
        "golangci-lint run",
        "./scripts/lint.sh",
        "make fmt lint",
        "uv run tox -e lint,mypy",
    ] {
        assert!(layout(line, &tree(&[])).only_lints(), "{line}");
    }
}

#[test]
fn a_word_about_linting_does_not_make_a_command_a_linter() {
    for line in [
        "go test ./lint",
        "uv run --with mypy pytest",
        "uv run --with mypy ./suite.sh",
        "ruff check . && ./suite.sh",
        "ruff check . && grep -f tests/expected output",
        "./suite.sh --format json",
        "./suite.sh --skip lint",
        "./suite.sh format",
        "./lint-and-unit.sh",
        "./lint.sh unit",
        "./lint.sh --with-tests",
        "python run_cases.py src/black",
        "cargo run -- format",
        "node --test format.js",
        "npm test",
        "npm run lint-then-suite",
        "make check",
        "make",
        "make lint test",
        "make mypy unit",
        "make format-suite",
        "nox -s lint tests",
        "nox -k 'not lint'",
        "tox -e lint,py312",
        "tox --skip-env lint",
        "./gradlew ktlint build",
        "./gradlew -x lint",
        "./tasks.sh lint test",
        "./tasks.sh lint tests",
        "./tasks.sh lint unit",
        "./tasks.sh fmt unit-tests",
        "true",
    ] {
        assert!(!layout(line, &tree(&[])).only_lints(), "{line}");
    }
}

#[test]
fn what_is_behind_a_command_counts_for_more_than_its_name() {
    for (behind, only_lints) in
        [("eslint . && prettier --check .", true), ("eslint . && node suite.js", false)]
    {
        let files = tree(&[
            ("package.json", &format!(r#"{{"scripts": {{"lint": "{behind}"}}}}"#)),
            ("Makefile", &format!("lint:\n\t@{behind}\n")),
            ("lint.sh", &format!("#!/bin/sh\nset -e\ncd \"$(dirname \"$0\")\"\n{behind}\n")),
        ]);
        for line in ["npm run lint", "make lint", "./lint.sh", "sh lint.sh"] {
            assert_eq!(layout(line, &files).only_lints(), only_lints, "{line}: {behind}");
        }
    }
    let with_a_prerequisite = tree(&[("Makefile", "lint: unit\n\truff .\nunit:\n\t./suite\n")]);
    assert!(!layout("make lint", &with_a_prerequisite).only_lints());
}

#[test]
fn a_script_is_no_linter_if_any_of_what_it_runs_is_out_of_sight() {
    for script in ["out=\"$(node all.js)\"", "out=`./suite`", ". ./common.sh", "python3 format.py"]
    {
        let files = tree(&[
            ("lint.sh", &format!("ruff check .\n{script}\n")),
            ("common.sh", "node all.js"),
            ("format.py", "import suite"),
        ]);
        assert!(!layout("sh lint.sh", &files).only_lints(), "{script}");
    }
    assert!(!layout("node format.js", &tree(&[("format.js", "require('./suite')")])).only_lints());
}

#[test]
fn no_tests_are_expected_of_a_check_that_its_owner_named_for_linting() {
    assert!(is_linter("types", &shell("npm run check")));
    assert!(is_linter("web-lint", &shell("npm run check")));
    assert!(is_linter("static", &shell("go vet ./...")));
    assert!(!is_linter("lint", &shell("pytest")));
    assert!(!is_linter("lint-and-test", &shell("npm run check")));
    assert!(!is_linter("static", &shell("npm run check")));
}
