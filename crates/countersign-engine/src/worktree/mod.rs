//! The worktrees that runs have to themselves: making them, bringing them back, and removing them.

mod imports;
mod numbers;
mod packages;
mod remove;
mod restore;
mod start;
mod steering;
mod trees;

use std::io;

use camino::Utf8Path;
use countersign_contract::ErrorCode;
use countersign_machine::WorktreeSpec;

pub(crate) use self::numbers::with_worktree_numbers;
pub use self::remove::{WorktreeState, WorktreeStatus};
pub(crate) use self::remove::{awaits_landing, is_made_by_a_check};
pub use self::start::WorktreeOptions;
pub(crate) use self::start::WorktreeRequest;
pub(crate) use self::trees::RunTrees;
use crate::checks::head_and_tail;
use crate::host::checkouts::{Checkout, OwnWorktree, WorktreeStage};
use crate::host::{Launch, LaunchEnd, Purpose};
use crate::{Engine, Error, Result, StopSignal};

/// What the names of the branches that we make start with.
pub(crate) const BRANCH_PREFIX: &str = "countersign/";

/// Turns the failure of a call to git into an error. `doing` completes "cannot …".
pub(crate) fn cannot(doing: &str) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::InvalidInput => {
            Error::new(ErrorCode::InvalidInput, error.to_string(), "Nothing has changed.")
        }
        _ => Error::io(doing, &error),
    }
}

/// `base.join(path)`, which an empty `path` does not end with a slash.
pub(crate) fn below(base: &Utf8Path, path: &str) -> camino::Utf8PathBuf {
    if path.is_empty() { base.to_owned() } else { base.join(path) }
}

impl Engine {
    pub(crate) fn checkout_around(&self, folder: &Utf8Path) -> Option<Box<dyn Checkout>> {
        self.host().checkouts.as_ref()?.open(folder)
    }

    pub(crate) fn require_checkout(&self, folder: &Utf8Path) -> Result<Box<dyn Checkout>> {
        self.checkout_around(folder).ok_or_else(|| {
            let message = format!("`{folder}` is in no git repository");
            let hint = "Worktrees and landing need one. Go to a checkout of the project.";
            Error::new(ErrorCode::Unavailable, message, hint)
        })
    }

    pub(crate) fn worktree_around(&self, folder: &Utf8Path) -> Option<OwnWorktree> {
        self.host().checkouts.as_ref()?.worktree_around(folder)
    }

    /// The checkout that the user is in or, failing that, the project's own.
    pub(crate) fn home_checkout(&self) -> Option<Box<dyn Checkout>> {
        let folders = [self.work_folder(), self.project().and_then(|project| project.folder())];
        folders.into_iter().flatten().find_map(|folder| self.checkout_around(folder))
    }

    /// Runs the setup in the work folder of a worktree that has its files, which makes it ready.
    fn set_up(&self, folder: &Utf8Path, spec: &WorktreeSpec, stop: &StopSignal) -> Result<()> {
        let checkout = self.require_checkout(folder)?;
        if let Some(command) = &spec.setup {
            let project = self.project().and_then(|project| project.folder());
            let origin = project.or(self.work_folder()).unwrap_or(folder);
            let launch = Launch {
                folder: Some(folder),
                environment: &[("COUNTERSIGN_ORIGIN", origin.as_str())],
                ..Launch::new(Purpose::WorktreeSetup, command, spec.time_allowed().0, stop)
            };
            let printed = |output: &str| head_and_tail(output.trim(), 2000);
            let fault = match self.host().launcher.launch(&launch) {
                LaunchEnd::Exited { status: 0, .. } => None,
                LaunchEnd::Exited { status, output, .. } => {
                    Some(format!("exited with status {status}: {:?}", printed(&output)))
                }
                LaunchEnd::TimedOut(output) => {
                    Some(format!("took more than {}: {:?}", spec.time_allowed(), printed(&output)))
                }
                LaunchEnd::CannotStart(why) => Some(format!("could not start: {why:?}")),
                LaunchEnd::Stopped => Some("was interrupted".to_owned()),
            };
            if let Some(fault) = fault {
                let command = crate::secrets::mask_command(command);
                let message = format!("the worktree's setup, `{command}`, {fault}");
                let hint = "Mend the cause, or `setup` under `[worktree]`, and repeat the call.";
                return Err(Error::new(ErrorCode::Unavailable, message, hint));
            }
        }
        checkout.set_stage(WorktreeStage::Ready).map_err(cannot("make the worktree ready"))
    }
}
