use std::fmt;
use std::sync::Arc;

use countersign_contract::CheckName;
use countersign_machine::{CommandLine, Config};
use countersign_suite::Files;

use crate::judging::StageListener;
use crate::{Stage, StopSignal};

type Guess<'a> = dyn Fn(&dyn Files) -> Config + 'a;

/// What to check, and how. By default, the engine's checks are run once on the files as they are.
#[derive(Default)]
#[must_use]
pub struct CheckOptions<'a> {
    pub(super) base: Option<String>,
    pub(super) command: Option<CommandLine>,
    pub(super) terms: Option<Arc<Config>>,
    pub(super) guess: Option<Box<Guess<'a>>>,
    pub(super) on_stage: Option<Box<StageListener<'a>>>,
    pub(super) stop: StopSignal,
}

impl<'a> CheckOptions<'a> {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Judges the files as they are against the merge base of `revision` and `HEAD`. If the branch has
    /// changed `countersign.toml`, the base's counts in place of the engine's configuration.
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Runs `command`, as the check `tests`, in place of the configured checks.
    pub fn command(self, command: impl Into<CommandLine>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// Takes `terms` for the base's configuration, whatever any file says.
    pub(crate) fn on_terms(self, terms: Arc<Config>) -> Self {
        Self { terms: Some(terms), ..self }
    }

    /// Has `guess` make a configuration from the files where there is no `countersign.toml`. With a
    /// base, it is given the base's files first.
    pub fn guess_with(self, guess: impl Fn(&dyn Files) -> Config + 'a) -> Self {
        Self { guess: Some(Box::new(guess)), ..self }
    }

    /// Tells `listener` each time that a check is about to run.
    pub fn on_stage(self, listener: impl Fn(&CheckName, Stage) + 'a) -> Self {
        Self { on_stage: Some(Box::new(listener)), ..self }
    }

    /// Ends the checks when `stop` is given.
    pub fn stopping_on(self, stop: &StopSignal) -> Self {
        Self { stop: stop.clone(), ..self }
    }
}

impl fmt::Debug for CheckOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckOptions")
            .field("base", &self.base)
            .field("command", &self.command)
            .finish_non_exhaustive()
    }
}
