//! Telling a linter, formatter or type checker from a check that may run tests.

use countersign_contract::{CheckName, file_name};

use crate::{CheckSpec, CommandLine, Config};

/// Words in the names of linting programs, scripts and subcommands.
const LINTERS: &str = "basedpyright biome black checkstyle clippy detekt eslint flake8 fmt format \
                       gofmt isort jshint ktlint lint mypy oxlint prettier pyflakes pylint pyright \
                       rubocop ruff rustfmt shellcheck staticcheck stylelint tsc tsgo tslint \
                       typecheck vet";
const TEST_RUNNERS: &str = "ava bats ctest jest mocha nextest phpunit pytest rspec unittest vitest";
/// Programs that take any number of tasks, as in `make lint unit`.
const TASK_RUNNERS: &str = "gmake gradle gradlew inv invoke just lein mage make mvn mvnw nox \
                            npm-run-all nx poe rake run-p run-s sbt task tox turbo";

impl CheckSpec {
    /// Whether every command of the check is a linter, a formatter or a type checker.
    pub fn only_reads_source(&self) -> bool {
        let line = self.line();
        let mut has_linter = false;
        for command in line.replace(">&", ">").split(['&', '|', ';', '\n']) {
            let arguments: Vec<&str> = command.split_whitespace().collect();
            match arguments.as_slice() {
                [] | ["cd" | "set" | "export" | "source" | ".", ..] => {}
                arguments if runs_a_linter(arguments) => has_linter = true,
                _ => return false,
            }
        }
        has_linter && !names_a_test_runner(&line)
    }

    fn line(&self) -> String {
        match &self.run {
            Some(CommandLine::Shell(line)) => line.clone(),
            Some(CommandLine::Arguments(arguments)) => arguments.join(" "),
            None => String::new(),
        }
    }
}

impl Config {
    /// Whether nobody expects tests of `check`, to go by its command or by the name that its owner
    /// gave it. A command such as `npm run check` does not say what it is.
    pub fn is_linter(&self, check: &CheckName) -> bool {
        let Some(spec) = self.checks.get(check) else { return false };
        let name = check.as_str();
        let is_named_so =
            !name.contains("test") && (has_word_of(name, LINTERS) || has_word_of(name, "types"));
        spec.only_reads_source() || (is_named_so && !names_a_test_runner(&spec.line()))
    }
}

/// What comes first decides, so `mypy tests` is a linter, and `go test ./lint` is not. A task runner
/// must be given nothing but linters.
fn runs_a_linter(arguments: &[&str]) -> bool {
    let words = arguments.iter().filter(|argument| !argument.starts_with('-'));
    let names: Vec<&str> = words.map(|word| file_name(word)).collect();
    // An unknown task runner may be given this too.
    if names.contains(&"test") {
        return false;
    }
    for (position, name) in names.iter().enumerate() {
        if TASK_RUNNERS.split(' ').any(|runner| runner == *name) {
            let tasks = &names[position + 1..];
            let mut each = tasks.iter().flat_map(|task| task.split(','));
            return !tasks.is_empty()
                && each.all(|task| has_word_of(task, LINTERS) && !names_tests(task));
        }
        if names_tests(name) {
            return false;
        }
        // After a program such as `mypy`, `tests` is a folder. After a task, it may be another task.
        if has_word_of(name, "fmt format lint typecheck") {
            return !names[position + 1..].iter().any(|later| names_tests(later));
        }
        if has_word_of(name, LINTERS) {
            return true;
        }
    }
    matches!(arguments, ["cargo", "check", ..])
}

fn names_tests(name: &str) -> bool {
    name.contains("test") && !name.ends_with("@latest")
}

fn names_a_test_runner(line: &str) -> bool {
    has_word_of(line, TEST_RUNNERS) || line.split_whitespace().any(|word| word == "--test")
}

fn has_word_of(text: &str, list: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| list.split(' ').any(|listed| listed == word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linter_is_told_by_its_command() {
        for line in [
            "go vet ./...",
            "cd web && npm run lint 2>&1",
            "uv run --group dev mypy src tests",
            ".venv/bin/python -m ruff check --no-fix .",
            "cargo clippy --tests -- -D warnings",
            "cargo check",
            "npx tsc --noEmit",
            "golangci-lint run",
            "./scripts/lint.sh",
            "make fmt lint",
            "uv run tox -e lint,mypy",
        ] {
            assert!(CheckSpec::command(line).only_reads_source(), "{line}");
        }
        for line in [
            "go test ./lint",
            "uv run --with mypy pytest",
            "ruff check . && ./suite.sh",
            "./suite.sh --format json",
            "node --test format.js",
            "npm test",
            "make check",
            "make",
            "make lint test",
            "make mypy unit",
            "nox -s lint tests",
            "tox -e lint,py312",
            "./gradlew ktlint build",
            "./tasks.sh lint test",
            "./tasks.sh lint tests",
            "./tasks.sh fmt unit-tests",
        ] {
            assert!(!CheckSpec::command(line).only_reads_source(), "{line}");
        }
    }
}
