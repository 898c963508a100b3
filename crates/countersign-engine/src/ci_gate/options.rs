use std::fmt;

use countersign_contract::CheckName;

use crate::judging::StageListener;
use crate::{Stage, StopSignal};

/// Who may sign a bundle, in the format of OpenSSH's allowed signers file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signers {
    /// That file's text.
    Text(String),
    /// Its path from the work folder. It is read from the base, so that a branch cannot add its own key.
    InBase(String),
}

/// What the CI gate is given, and what it asks for.
#[derive(Default)]
#[must_use]
pub struct GateOptions<'a> {
    pub(super) bundles: Vec<(String, Vec<u8>)>,
    pub(super) base: Option<String>,
    pub(super) requires_complete: bool,
    pub(super) runs_checks: bool,
    pub(super) forbids_exceptions: bool,
    pub(super) signers: Option<Signers>,
    pub(super) on_stage: Option<Box<StageListener<'a>>>,
    pub(super) stop: StopSignal,
}

impl<'a> GateOptions<'a> {
    /// No bundle yet, and no demand beyond a sound record on the owner's terms.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a bundle, by its path from the work folder and its bytes.
    pub fn bundle(mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.bundles.push((path.into(), bytes.into()));
        self
    }

    /// Takes the terms from `revision`, and asks that complete runs account for every file that
    /// differs from its merge base with `HEAD`. The bundles that it has already are passed over.
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Asks for a run that ended `complete`.
    pub fn require_complete(self) -> Self {
        Self { requires_complete: true, ..self }
    }

    /// Runs the base's checks on the checkout, so that it need not be exactly what a run checked. It needs a base.
    pub fn run_checks(self) -> Self {
        Self { runs_checks: true, ..self }
    }

    /// Fails if a run was granted any exception.
    pub fn no_exceptions(self) -> Self {
        Self { forbids_exceptions: true, ..self }
    }

    /// Asks that one of `signers` has signed each bundle.
    pub fn signers(self, signers: Signers) -> Self {
        Self { signers: Some(signers), ..self }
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

impl fmt::Debug for GateOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateOptions").field("base", &self.base).finish_non_exhaustive()
    }
}
