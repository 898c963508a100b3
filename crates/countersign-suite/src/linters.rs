//! Telling a linter, formatter or type checker from a check that may run tests.
//!
//! A linter is spared the replay, so a test that was taken for one could be loosened unseen. A
//! command is therefore taken to run tests unless all of it is understood.

use std::collections::BTreeMap;

use countersign_contract::file_name;

use crate::Layout;
use crate::command::{Trail, line_for_shell, starts_runner, without_version};
use crate::files::{has_word, is_listed, words_of};
use crate::shell::{Command, is_wrapper};

/// Programs that only read source, whatever they are given. So does any whose name is one word that
/// ends in `lint`.
const LINTERS: &str = "basedpyright biome black cargo-clippy checkstyle clippy codespell detekt flake8 \
                       gofmt gofumpt goimports golangci-lint isort jshint knip mypy oxfmt prettier \
                       pyflakes pyright rubocop ruff rustfmt shellcheck shfmt standard staticcheck \
                       svelte-check tsc tsgo ty vue-tsc xo";
/// What else the name of a script or a task may call linting.
const LINTING_WORDS: &str = "fmt format lint typecheck types vet";
/// Words that may stand beside those, as in `run-lint.sh` or `format:check`.
const NEUTRAL_WORDS: &str = "bash check cjs css js md mjs py run sh ts";
/// Programs that start the program or the script that follows.
const LAUNCHERS: &str = "bash bun bundle bunx dash dlx node npm pipx pnpm python sh tool yarn zsh";
/// Their options that are followed by a value, which must not be taken for that program.
const OPTIONS_WITH_A_VALUE: &str = "--cwd --dir --directory --extra --filter --from --group --no-group \
                                    --only-group --package --prefix --project --python --with \
                                    --workspace -C -p";
/// Programs that take any number of tasks, as in `make lint unit`.
const TASK_RUNNERS: &str = "gmake gradle gradlew inv invoke just lein mage make mvn mvnw nox \
                            npm-run-all poe rake run-p run-s sbt task tox turbo";
/// Their options that are known to leave no task out, as `--skip lint` would.
const SELECTING_OPTIONS: &str = "--parallel --quiet --silent -e -k -p -q -s run";
/// What a script does around its real work.
const PLUMBING: &str = ". : [ [[ } cat cd dirname done echo exit export false fi for grep popd printf \
                        pushd pwd set source test true";

impl Layout {
    /// Whether the check runs nothing but linters, formatters and type checkers, also in the scripts
    /// and makefiles behind its command.
    pub fn only_lints(&self) -> bool {
        only_lints(&self.trail)
    }
}

/// Whether nobody expects tests of the check called `name`, which runs `command`. The name counts
/// too, since a command such as `npm run check` does not say what it is.
pub fn is_linter(name: &str, command: &[String]) -> bool {
    let no_files = BTreeMap::<String, Vec<u8>>::new();
    let trail = Trail::follow(&[command], &no_files, &[]);
    let is_named_so = !name.contains("test") && name.split(['-', '_']).any(is_named_for_linting);
    only_lints(&trail) || (is_named_so && !trail.commands.iter().any(starts_runner))
}

fn only_lints(trail: &Trail) -> bool {
    !trail.has_unread_script
        && !trail.words().any(hides_a_command)
        && trail.commands.iter().any(lints)
        && trail.commands.iter().all(|command| lints(command) || is_plumbing(command))
}

/// Whether a word holds a substitution that may do real work. One in quotes is not in the trail.
fn hides_a_command(word: &str) -> bool {
    let is_plumbing = |substitution: &str| {
        let program = substitution.split([' ', ')']).next().unwrap_or_default();
        program == "git" || is_listed(PLUMBING, program)
    };
    word.contains('`') || !word.split("$(").skip(1).all(is_plumbing)
}

fn is_plumbing(command: &Command) -> bool {
    let Some((program, arguments)) = command.program().split_first() else { return true };
    // The line's own commands follow in the trail.
    if line_for_shell(file_name(program), arguments).is_some() {
        return true;
    }
    is_listed(PLUMBING, program) && !arguments.iter().any(|word| names_tests(word))
}

fn lints(command: &Command) -> bool {
    let words = command.words.iter().map(String::as_str);
    let words: Vec<&str> = words.filter(|word| !word.contains('>')).collect();
    let Some((program, arguments)) = without_launchers(&words).split_first() else { return false };
    match (program_name(program), arguments) {
        ("cargo", [toolchain, subcommand, ..]) if toolchain.starts_with('+') => {
            is_listed("check clippy fmt", subcommand)
        }
        ("cargo" | "deno" | "dotnet" | "go", [subcommand, rest @ ..]) => {
            match (*subcommand, rest) {
                ("run" | "tool", [tool, ..]) => is_linting_program(program_name(tool)),
                _ => is_listed("check clippy fmt format lint vet", subcommand),
            }
        }
        (name, _) if is_listed(TASK_RUNNERS, name) => {
            let tasks = arguments.iter().filter(|word| !is_listed(SELECTING_OPTIONS, word));
            let tasks: Vec<&str> = tasks.flat_map(|word| word.split(',')).collect();
            !tasks.is_empty() && tasks.into_iter().all(is_named_for_linting)
        }
        (name, _) if is_linting_program(name) => true,
        // To a script, any other operand may be a further task.
        (name, _) => {
            let is_harmless = |word: &&str| {
                is_named_for_linting(word)
                    || (word.starts_with('-') && !names_tests(word))
                    || !word.contains(char::is_alphabetic)
            };
            is_named_for_linting(name) && arguments.iter().all(is_harmless)
        }
    }
}

/// The program that really runs, with its arguments.
fn without_launchers<'a>(mut words: &'a [&'a str]) -> &'a [&'a str] {
    while let Some((word, rest)) = words.split_first() {
        if is_listed(OPTIONS_WITH_A_VALUE, word) {
            words = rest.get(1..).unwrap_or_default();
        } else if *word == "--test" {
            break;
        } else if is_wrapper(word) || is_listed(LAUNCHERS, without_version(file_name(word))) {
            words = rest;
        } else {
            break;
        }
    }
    words
}

/// A program's name without its folder, or a version such as `@latest`.
fn program_name(word: &str) -> &str {
    let name = file_name(word);
    name.split_once('@').map_or(name, |(name, _)| name)
}

fn is_linting_program(name: &str) -> bool {
    let is_one_word = name.chars().all(char::is_alphabetic);
    is_listed(LINTERS, name) || (is_one_word && name != "lint" && name.ends_with("lint"))
}

/// Whether the name of a script or a task speaks of linting, and of nothing else.
fn is_named_for_linting(name: &str) -> bool {
    let mut words = words_of(name);
    words.retain(|word| !is_listed(NEUTRAL_WORDS, word));
    let is_about_linting =
        |word: &String| is_listed(LINTING_WORDS, word) || is_linting_program(word);
    is_listed(LINTERS, name) || (!words.is_empty() && words.iter().all(is_about_linting))
}

fn names_tests(word: &str) -> bool {
    has_word(word, &["test", "tests", "spec", "specs", "unit"])
}
