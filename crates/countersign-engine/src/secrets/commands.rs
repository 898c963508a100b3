//! Masking the commands that a run pins, and finding the real ones again.

use std::collections::BTreeMap;

use countersign_machine::{CommandLine, Config};
use serde::{Deserialize, Serialize};

use super::{MARKER, Masker, has_marker, shapes};
use crate::host::Purpose;

/// No argument can hold this, so it can stand between them.
const BETWEEN_ARGUMENTS: &str = "\0";
/// What a shell gives a meaning to. It is never masked, so that a marker cannot hide another command.
const SHELL_SYNTAX: &str = ";&|<>()$`\\'\" \t\n\0";

/// `command` as a run pins it: with `[masked]` for each password or token in a URL, and for each value
/// of a variable, option or header with a secret name. References such as `$TOKEN` stay.
///
/// It depends on nothing but `command`, and masking twice changes nothing. So a pinned command is
/// compared with a configured one by masking both.
pub fn mask_command(command: &CommandLine) -> CommandLine {
    let text = as_one_text(command);
    let mut is_secret = vec![false; text.len()];
    for place in shapes::in_command(&text) {
        is_secret[place].fill(true);
    }
    let mut masked = String::new();
    for (at, letter) in text.char_indices() {
        if !is_secret[at] || SHELL_SYNTAX.contains(letter) {
            masked.push(letter);
        } else if !masked.ends_with(MARKER) {
            masked.push_str(MARKER);
        }
    }
    in_form_of(command, &masked)
}

/// `config` with each of its commands as [`mask_command`] gives it.
pub fn mask_config(config: &Config) -> Config {
    let mut masked = config.clone();
    change_commands(&mut masked, |_, command| *command = mask_command(command));
    masked
}

pub(super) fn as_one_text(command: &CommandLine) -> String {
    match command {
        CommandLine::Shell(line) => line.clone(),
        CommandLine::Arguments(arguments) => arguments.join(BETWEEN_ARGUMENTS),
    }
}

fn in_form_of(command: &CommandLine, text: &str) -> CommandLine {
    match command {
        CommandLine::Shell(_) => CommandLine::Shell(text.to_owned()),
        CommandLine::Arguments(arguments) if arguments.is_empty() => command.clone(),
        CommandLine::Arguments(_) => {
            CommandLine::Arguments(text.split(BETWEEN_ARGUMENTS).map(str::to_owned).collect())
        }
    }
}

pub(super) fn is_masked(command: &CommandLine) -> bool {
    has_marker(&as_one_text(command))
}

/// Shows `change` each command of `config`, with its key there. A preset's `args` count as its command.
fn change_commands(config: &mut Config, mut change: impl FnMut(String, &mut CommandLine)) {
    for (name, check) in &mut config.checks {
        if let Some(command) = &mut check.run {
            change(format!("checks.{name}"), command);
        }
    }
    let agents = &mut config.agents;
    for (role, agent) in [
        ("executor", &mut agents.executor),
        ("reviewer", &mut agents.reviewer),
        ("planner", &mut agents.planner),
        ("coordinator", &mut agents.coordinator),
        ("examiner", &mut agents.examiner),
    ] {
        let Some(agent) = agent else { continue };
        let mut arguments = CommandLine::Arguments(std::mem::take(&mut agent.args));
        change(format!("agents.{role}"), agent.run.as_mut().unwrap_or(&mut arguments));
        if let CommandLine::Arguments(arguments) = arguments {
            agent.args = arguments;
        }
    }
    if let Some(setup) = &mut config.worktree.setup {
        change("worktree".to_owned(), setup);
    }
    if let Some(notify) = &mut config.notify {
        change("notify".to_owned(), &mut notify.run);
    }
}

/// The commands that hold secrets, by their keys in the configuration.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RealCommands(BTreeMap<String, RealCommand>);

#[derive(Clone, Serialize, Deserialize)]
struct RealCommand {
    pinned: CommandLine,
    real: CommandLine,
}

impl RealCommands {
    /// The commands of `config` that [`mask_command`] changes.
    pub(super) fn of(config: &Config) -> Self {
        Self::take_from(&mut config.clone(), |_, command| mask_command(command))
    }

    /// Replaces each command of `config` with what `mask` makes of it and its key.
    pub(super) fn take_from(
        config: &mut Config,
        mask: impl Fn(&str, &CommandLine) -> CommandLine,
    ) -> Self {
        let mut taken = BTreeMap::new();
        change_commands(config, |key, command| {
            let pinned = mask(&key, command);
            if is_masked(&pinned) {
                let real = std::mem::replace(command, pinned.clone());
                taken.insert(key, RealCommand { pinned, real });
            }
        });
        Self(taken)
    }

    /// Drops the commands that were masked already when they were taken, as a parent's are.
    pub(super) fn or_else_from(mut self, earlier: &Self) -> Self {
        self.0.retain(|_, command| command.pinned != command.real);
        for (key, command) in &earlier.0 {
            self.0.entry(key.clone()).or_insert_with(|| command.clone());
        }
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &CommandLine> {
        self.0.values().map(|command| &command.real)
    }

    /// `masked` with its secrets, if it was pinned for this purpose.
    pub(super) fn find(&self, purpose: Purpose<'_>, masked: &CommandLine) -> Option<CommandLine> {
        // A role that has no agent of its own borrows the executor's or the reviewer's.
        let keys = match purpose {
            Purpose::Check(name) => vec![format!("checks.{name}")],
            Purpose::Agent(role) => {
                [role.as_str(), "executor", "reviewer"].map(|it| format!("agents.{it}")).into()
            }
            Purpose::WorktreeSetup => vec!["worktree".to_owned()],
            Purpose::Notification => vec!["notify".to_owned()],
        };
        for command in keys.iter().filter_map(|key| self.0.get(key)) {
            if command.pinned == *masked {
                return Some(command.real.clone());
            }
            // A preset puts arguments of its own around those that were pinned.
            let (whole, pinned) = (as_one_text(masked), as_one_text(&command.pinned));
            if matches!(purpose, Purpose::Agent(_)) && whole.contains(&pinned) {
                let real = whole.replacen(&pinned, &as_one_text(&command.real), 1);
                return Some(in_form_of(masked, &real));
            }
        }
        None
    }
}

impl Masker {
    /// Like [`mask_command`], and also without the values that this masker knows.
    pub(crate) fn mask_command(&self, command: &CommandLine) -> CommandLine {
        in_form_of(command, &self.mask_known_values(&as_one_text(&mask_command(command))))
    }
}
