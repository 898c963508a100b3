//! Telling, before any agent is called, that a new worktree lacks the packages that its checks need.

use camino::Utf8Path;
use countersign_contract::ErrorCode;
use countersign_machine::Config;

use crate::host::work::PathState;
use crate::{Engine, Error, Result};

/// Each folder of installed packages, with the words by which a command shows that it needs it.
const NEEDED_BY: [(&str, &[&str]); 3] = [
    ("node_modules", &["node_modules", "npm", "npx", "pnpm", "yarn"]),
    (".venv", &[".venv"]),
    ("venv", &["venv"]),
];

/// The words of a command, and the parts of its paths. The folders of an absolute path are no worktree's.
fn words_of(command: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in command.split([' ', '\'', '"']) {
        if word.starts_with(['/', '~']) {
            words.extend(word.rsplit('/').next());
        } else {
            words.extend(word.split('/'));
        }
    }
    words
}

impl Engine {
    /// Refuses a worktree with no setup, if a check needs packages that only the `origin` has.
    pub(super) fn require_packages(
        &self,
        config: &Config,
        origin: &Utf8Path,
        worktree: &Utf8Path,
    ) -> Result<()> {
        if config.worktree.setup.is_some() {
            return Ok(());
        }
        let (origin, worktree) = (self.open_work_folder(origin)?, self.open_work_folder(worktree)?);
        for (name, check) in &config.checks {
            let command = check.run.as_ref().map(ToString::to_string).unwrap_or_default();
            let words: Vec<&str> = words_of(&command);
            for (packages, signs) in NEEDED_BY {
                if signs.iter().any(|sign| words.contains(sign))
                    && origin.inspect(packages).is_ok_and(|it| it == PathState::Folder)
                    && worktree.inspect(packages).is_ok_and(|it| it == PathState::Absent)
                {
                    let message = format!(
                        "the check `{name}` needs `{packages}`, which a new worktree lacks"
                    );
                    let hint = "Give the command that installs it as `setup` under `[worktree]`, or list it in `.worktreeinclude` to have it copied.";
                    return Err(Error::new(ErrorCode::InvalidInput, message, hint));
                }
            }
        }
        Ok(())
    }
}
