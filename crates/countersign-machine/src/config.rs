//! What the owner configures. A run pins all of it at its start.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use countersign_budget::Budgets;
use countersign_contract::{
    Authority, CheckName, ContractDraft, Defaults, ExceptionRuler, Globs, Limits, Mode, Period,
    Problems, Writer, folder_name_fault,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentSpecs, SpendCaps};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The owner's configuration: the content of `countersign.toml`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The mode of a run whose start names none. No agent can override it.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// Patterns for files that no run may change.
    #[serde(skip_serializing_if = "is_default")]
    pub protected: Vec<String>,
    /// The authority of a contract that names none, and the most that an agent's contract may hold.
    #[serde(skip_serializing_if = "is_default")]
    pub authority: BTreeSet<Authority>,
    /// Patterns for files that digests leave out, besides what git ignores.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: Vec<String>,
    /// Patterns for files that are tests or their set-up, besides those that conventions name.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Vec<String>,
    /// Who rules on exceptions.
    #[serde(skip_serializing_if = "is_default")]
    pub exceptions: ExceptionRuler,
    /// The checks, by name. Agents can name them but never define them.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: BTreeMap<CheckName, CheckSpec>,
    /// The agents that a driver launches.
    #[serde(skip_serializing_if = "is_default")]
    pub agents: AgentSpecs,
    /// The caps on what agents may spend before a user is asked.
    #[serde(skip_serializing_if = "is_default")]
    pub spend: SpendCaps,
    /// How a run's own worktree is made.
    #[serde(skip_serializing_if = "is_default")]
    pub worktree: crate::WorktreeSpec,
    /// Budgets, in place of the flow's.
    #[serde(skip_serializing_if = "is_default")]
    pub budgets: Budgets,
    /// The sizes past which input is refused.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// The command that gets each notification as JSON on its standard input.
    #[serde(skip_serializing_if = "is_default")]
    pub notify: Option<NotifySpec>,
}

/// A command of the owner's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum CommandLine {
    /// A line for the shell.
    Shell(String),
    /// A program and its arguments, with no shell.
    Arguments(Vec<String>),
}

/// A check that the engine runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CheckSpec {
    /// The command, which passes if it exits with 0. Only a check that a program supplies as code has none.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<CommandLine>,
    /// Patterns for the files that it reads. A pass is reused while they are the same. Default: the whole work folder.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// Patterns for the files that it writes, which digests leave out.
    #[serde(skip_serializing_if = "is_default")]
    pub outputs: Vec<String>,
    /// How long it may run. Default: 10 minutes.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
    /// A pattern for the JUnit XML that it writes in the work folder. The common test runners need none.
    #[serde(skip_serializing_if = "is_default")]
    pub results: Option<String>,
    /// Whether it is also run on the starting files, to compare with. Default: a command is, and code is not.
    #[serde(skip_serializing_if = "is_default")]
    pub baseline: Option<bool>,
}

/// Where notifications go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NotifySpec {
    /// The command.
    pub run: CommandLine,
    /// How long it may run. Default: 10 seconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
}

impl CommandLine {
    /// The program that is started for it, and that program's arguments.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Shell(line) => vec!["/bin/sh".to_owned(), "-c".to_owned(), line.clone()],
            Self::Arguments(arguments) => arguments.clone(),
        }
    }
}

impl From<&str> for CommandLine {
    fn from(line: &str) -> Self {
        Self::Shell(line.to_owned())
    }
}

impl From<String> for CommandLine {
    fn from(line: String) -> Self {
        Self::Shell(line)
    }
}

impl<S: Into<String>, const N: usize> From<[S; N]> for CommandLine {
    fn from(arguments: [S; N]) -> Self {
        Self::Arguments(arguments.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(line) => f.write_str(line),
            Self::Arguments(arguments) => {
                let words: Vec<String> =
                    arguments.iter().map(|word| quote_for_shell(word)).collect();
                f.write_str(&words.join(" "))
            }
        }
    }
}

fn quote_for_shell(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub(crate) fn check_timeout(timeout: Option<Period>, place: &str, problems: &mut Problems) {
    if timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        problems.add(
            format!("{place}.timeout"),
            "nothing can finish in no time",
            "Give a time such as \"10m\".",
        );
    }
}

impl CommandLine {
    pub(crate) fn check(&self, place: &str, problems: &mut Problems) {
        let program = match self {
            Self::Shell(line) => line,
            Self::Arguments(arguments) => arguments.first().map_or("", String::as_str),
        };
        problems.require_text(
            program,
            place,
            "Give a command line, or a list of a program and its arguments.",
        );
    }
}

impl CheckSpec {
    /// A check that runs `command` in the work folder.
    pub fn command(command: impl Into<CommandLine>) -> Self {
        Self { run: Some(command.into()), ..Self::default() }
    }

    /// Sets the files that it reads.
    pub fn inputs(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: patterns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the files that it writes.
    pub fn outputs(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outputs: patterns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets how long it may run.
    pub fn timeout(self, timeout: impl Into<Period>) -> Self {
        Self { timeout: Some(timeout.into()), ..self }
    }

    /// Sets the pattern for the JUnit XML that it writes.
    pub fn results(self, pattern: impl Into<String>) -> Self {
        Self { results: Some(pattern.into()), ..self }
    }

    /// Sets whether it is also run on the starting files.
    pub fn baseline(self, baseline: bool) -> Self {
        Self { baseline: Some(baseline), ..self }
    }

    /// Whether it is also run on the starting files.
    pub fn has_baseline(&self) -> bool {
        self.baseline.unwrap_or(self.run.is_some())
    }

    /// How long it may run.
    pub fn time_allowed(&self) -> Period {
        self.timeout.unwrap_or(Period::seconds(600))
    }
}

impl NotifySpec {
    /// Notifications that run `command` in the work folder.
    pub fn command(command: impl Into<CommandLine>) -> Self {
        Self { run: command.into(), timeout: None }
    }

    /// How long it may run.
    pub fn time_allowed(&self) -> Period {
        self.timeout.unwrap_or(Period::seconds(10))
    }
}

impl Config {
    /// The name of the file that a project keeps it in.
    pub const FILE_NAME: &'static str = "countersign.toml";

    /// The program and arguments of `check`, if it is a command.
    pub fn command_of(&self, check: &CheckName) -> Option<Vec<String>> {
        Some(self.checks.get(check)?.run.as_ref()?.arguments())
    }

    /// What a contract starts from under this configuration.
    pub(crate) fn defaults(&self) -> Defaults {
        Defaults {
            known_checks: self.checks.keys().cloned().collect(),
            checks: self.checks.keys().cloned().collect(),
            protected: self.protected.clone(),
            authority: self.authority.clone(),
            risk: Default::default(),
            most_criteria: self.limits.criteria,
        }
    }

    /// Reports what is wrong with the fields that `draft` gives, whatever run it is meant for.
    #[doc(hidden)]
    pub fn check_draft(&self, draft: &ContractDraft, problems: &mut Problems) {
        let whole = draft.clone().or(ContractDraft::new("stand-in").criterion("stand-in"));
        if let Err(found) = whole.settle(&self.defaults(), Writer::Owner, None) {
            problems.nest("", found);
        }
    }

    /// Reports what is wrong with the configuration. `has_code` says which checks a program supplies as code.
    #[doc(hidden)]
    pub fn check(&self, has_code: impl Fn(&CheckName) -> bool, problems: &mut Problems) {
        Globs::compile(&self.protected, "protected", problems);
        Globs::compile(&self.ignore, "ignore", problems);
        Globs::compile(&self.tests, "tests", problems);

        for (name, check) in &self.checks {
            let place = format!("checks.{name}");
            if let Some(fault) = folder_name_fault(name.as_str()) {
                problems.add(
                    &place,
                    format!("the name {fault}"),
                    "Use a short name such as `tests`.",
                );
            }
            match &check.run {
                Some(command) => command.check(&format!("{place}.run"), problems),
                None if has_code(name) => {}
                None => problems.add(
                    format!("{place}.run"),
                    "this is missing",
                    "Give the command, such as run = \"cargo test\".",
                ),
            }
            Globs::compile(&check.inputs, &format!("{place}.inputs"), problems);
            Globs::compile(&check.outputs, &format!("{place}.outputs"), problems);
            Globs::compile(check.results.as_slice(), &format!("{place}.results"), problems);
            check_timeout(check.timeout, &place, problems);
        }
        for (role, agent) in self.agents.iter() {
            agent.check(&format!("agents.{role}"), problems);
        }
        self.spend.check(problems);
        if let Some(setup) = &self.worktree.setup {
            setup.check("worktree.setup", problems);
        }
        check_timeout(self.worktree.timeout, "worktree", problems);
        if let Some(notify) = &self.notify {
            notify.run.check("notify.run", problems);
            check_timeout(notify.timeout, "notify", problems);
        }
        if self.budgets.max_review_rounds == Some(0) {
            problems.add(
                "budgets.max_review_rounds",
                "a gate needs at least one round",
                "Give 1 or more.",
            );
        }
        self.limits.check(problems);
    }
}
