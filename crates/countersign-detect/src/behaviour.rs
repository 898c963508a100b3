//! What a command line would do, judged by the commands behind it.

use countersign_contract::file_name;
use countersign_suite::commands_behind;

use crate::project::{Project, line_in};

const LINTERS: &str = "eslint biome oxlint standard xo jshint tslint stylelint prettier tsc vue-tsc tsgo \
                       svelte-check markdownlint";
/// Runners whose results are read test by test.
const REPORTING_RUNNERS: &str = "jest vitest mocha _mocha react-scripts --test pytest unittest tox ctest mvn \
                                 mvnw gradle gradlew nextest";
/// Programs that only start other scripts.
const SCRIPT_STARTERS: &str = "npm pnpm yarn bun run-s run-p npm-run-all";

/// Why a command cannot be a check as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    Placeholder,
    Watches,
    Rewrites,
    NeedsBrowser,
}

impl Flaw {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Placeholder => "it is a placeholder, and checks nothing",
            Self::Watches => "it watches for changes, and would never end",
            Self::Rewrites => "it rewrites files",
            Self::NeedsBrowser => "it needs a browser, and often a running server",
        }
    }
}

/// The commands behind one line, each as its program and arguments.
pub(crate) struct Behaviour {
    commands: Vec<Vec<String>>,
}

impl Behaviour {
    pub fn of(project: &Project, folder: &str, line: &str) -> Self {
        let mut commands = commands_behind(&line_in(folder, line), project);
        commands.retain(|words| words[0] != "cd");
        Self { commands }
    }

    /// Whether the line leads to any command besides its own.
    pub fn leads_further(&self) -> bool {
        self.commands.len() > 1
    }

    /// Whether any command names one of `programs`, which are separated by spaces.
    pub fn names(&self, programs: &str) -> bool {
        self.commands.iter().any(|words| names(words, programs))
    }

    /// Whether any command starts `program`.
    pub fn starts(&self, program: &str) -> bool {
        self.commands.iter().any(|words| words[0] == program)
    }

    pub fn flaw(&self) -> Option<Flaw> {
        let only_talks = |words: &Vec<String>| ["echo", "exit", "printf"].contains(&&*words[0]);
        let mut working = self
            .commands
            .iter()
            .filter(|words| !starts_scripts(words) && words[0] != "make")
            .peekable();
        let is_npms_placeholder =
            self.commands.iter().flatten().any(|word| word.contains("no test specified"));
        if is_npms_placeholder
            || (working.peek().is_some() && working.all(only_talks) && !self.reports_tests())
        {
            return Some(Flaw::Placeholder);
        }
        self.commands
            .iter()
            .filter(|words| !only_talks(words))
            .find_map(|words| flaw_of_command(words))
    }

    pub fn reports_tests(&self) -> bool {
        let is_go_or_cargo = |words: &Vec<String>| names(words, "go cargo") && names(words, "test");
        self.names(REPORTING_RUNNERS) || self.commands.iter().any(is_go_or_cargo)
    }

    /// Whether it runs linters, and nothing else.
    pub fn only_lints(&self) -> bool {
        self.names(LINTERS)
            && self.commands.iter().all(|words| is_linter(words) || starts_scripts(words))
    }

    /// Whether it watches for changes unless the variable `CI` is set.
    pub fn watches_outside_ci(&self) -> bool {
        self.commands.iter().any(|words| {
            let is_bare_vitest =
                names(words, "vitest") && !names(words, "run --run --watch=false --no-watch");
            let is_react =
                names(words, "react-scripts craco react-app-rewired") && names(words, "test");
            is_bare_vitest || (is_react && !names(words, "--watchAll=false"))
        })
    }
}

/// Whether a command is that of a runner or a linter, which is an installed package's program.
pub(crate) fn is_known_tool(words: &[&str]) -> bool {
    let mut tools =
        LINTERS.split(' ').chain(REPORTING_RUNNERS.split(' ')).chain(["ava", "tap", "uvu"]);
    tools.any(|tool| words.contains(&tool))
}

/// Whether `word` is an option that makes the command `words` watch or rewrite files.
pub(crate) fn flaw_of_option(words: &[String], word: &str) -> Option<Flaw> {
    match word.strip_suffix("=true").unwrap_or(word) {
        "--watch" | "--watchAll" | "--looponfail" => Some(Flaw::Watches),
        "--ui" if names(words, "vitest playwright") => Some(Flaw::Watches),
        "-w" if names(words, "tsc vue-tsc mocha vitest ava") => Some(Flaw::Watches),
        "watch" | "dev" if names(words, "vitest cargo") && !names(words, "run test") => {
            Some(Flaw::Watches)
        }
        "--fix"
        | "--write"
        | "--apply"
        | "--apply-unsafe"
        | "--updateSnapshot"
        | "--update-snapshots"
        | "--test-update-snapshots"
        | "--snapshot-update" => Some(Flaw::Rewrites),
        "--unsafe" if names(words, "biome") => Some(Flaw::Rewrites),
        "-w" if names(words, "prettier gofmt goimports gofumpt shfmt") => Some(Flaw::Rewrites),
        "-u" | "--update" if names(words, "jest vitest") => Some(Flaw::Rewrites),
        "-i" if names(words, "clang-format") => Some(Flaw::Rewrites),
        _ => None,
    }
}

fn flaw_of_command(words: &[String]) -> Option<Flaw> {
    let formats = names(words, "black isort oxfmt rustfmt")
        || (names(words, "ruff") && names(words, "format"))
        || (names(words, "cargo go dprint deno") && names(words, "fmt"))
        || (names(words, "vue-cli-service") && names(words, "lint"))
        || (names(words, "pre-commit") && names(words, "run"));
    let drives_browser = names(words, "cypress karma wdio nightwatch testcafe")
        || (names(words, "playwright ng") && names(words, "test e2e"));
    if drives_browser {
        Some(Flaw::NeedsBrowser)
    } else if names(words, "nodemon watchexec entr ptw pytest-watch chokidar onchange") {
        Some(Flaw::Watches)
    } else if formats && !names(words, "--check --check-only --diff --no-fix install") {
        Some(Flaw::Rewrites)
    } else {
        words.iter().find_map(|word| flaw_of_option(words, word))
    }
}

/// `tsc` is also a compiler, whose output the tests may need.
fn is_linter(words: &[String]) -> bool {
    names(words, LINTERS) && (!names(words, "tsc") || names(words, "--noEmit"))
}

fn starts_scripts(words: &[String]) -> bool {
    names(&words[..1], SCRIPT_STARTERS) && !names(words, "exec dlx x")
}

fn names(words: &[String], programs: &str) -> bool {
    words.iter().any(|word| {
        let name = file_name(word).trim_end_matches(".js").trim_end_matches(".mjs");
        programs.split(' ').any(|program| program == name)
    })
}
