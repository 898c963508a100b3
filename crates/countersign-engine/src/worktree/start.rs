//! Starting a run in a worktree that is made for it.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{ContractDraft, Digest, ErrorCode};
use countersign_graph::Flow;
use countersign_machine::{Config, Worktree};

use super::{BRANCH_PREFIX, below, cannot};
use crate::host::checkouts::{Checkout, WorktreeStage};
use crate::host::real_folder;
use crate::start::random_suffix;
use crate::{Engine, Error, Result, Run, StartOptions, StopSignal};

/// How a run's own worktree is made. The configuration's `[worktree]` says the rest.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct WorktreeOptions {
    branch: Option<String>,
    stop: StopSignal,
}

impl WorktreeOptions {
    /// A worktree of the commit that the work folder is at. For a child, that is its parent's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the files from this branch or commit instead, which itself stays as it is.
    pub fn from_branch(self, revision: impl Into<String>) -> Self {
        Self { branch: Some(revision.into()), ..self }
    }

    /// Ends the setup when `stop` is given. The start then fails, and leaves no worktree.
    pub fn stopping_on(self, stop: &StopSignal) -> Self {
        Self { stop: stop.clone(), ..self }
    }
}

/// What a start has to do with a worktree.
#[derive(Debug, Clone)]
pub(crate) enum WorktreeRequest {
    Wanted(WorktreeOptions),
    Made(Worktree),
}

/// Where a new worktree comes from.
struct Origin {
    checkout: Box<dyn Checkout>,
    /// The work folder's path from the top of the checkout.
    folder: String,
    config: Arc<Config>,
    commit: String,
    target: Option<String>,
}

fn invalid(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, message, hint)
}

impl Engine {
    /// Makes a worktree, and starts the run in it. If the start fails, the worktree is removed again.
    pub(crate) fn start_in_worktree(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
        wanted: &WorktreeOptions,
    ) -> Result<Run> {
        let origin = self.origin_for(&options, wanted)?;
        let failed = cannot("make a worktree");
        let mut name = name_for(&contract, &options);
        // A start that is repeated with its key waits for the first, and takes up the same worktree.
        let turn = origin.checkout.take_turn(&format!("worktree {name}"), &wanted.stop);
        let Some(_turn) = turn.map_err(&failed)? else {
            return Err(Error::new(
                ErrorCode::Unavailable,
                "the start was interrupted",
                "Repeat it.",
            ));
        };
        let place = |name: &str| {
            origin.checkout.place_for_worktree(origin.config.worktree.folder.as_deref(), name)
        };
        let first_choice = place(&name).map_err(&failed)?;
        let stage = self.worktree_around(&first_choice).map(|it| it.stage);
        // A start that was killed just after git had added the worktree left it for this one.
        let is_half_made = stage.is_none()
            && self.checkout_around(&first_choice).is_some_and(|it| it.top() == first_choice);
        let has_branch = origin.checkout.branch_tip(&format!("{BRANCH_PREFIX}{name}"));
        if matches!(stage, None | Some(WorktreeStage::Removing))
            && !is_half_made
            && has_branch.map_err(&failed)?.is_some()
        {
            name = format!("{name}-{:.4}", random_suffix());
        }
        let top = place(&name).map_err(&failed)?;
        let branch = format!("{BRANCH_PREFIX}{name}");
        let worktree =
            Worktree { folder: below(&top, &origin.folder), branch, target: origin.target.clone() };
        let options = StartOptions {
            work_folder: Some(worktree.folder.clone().into()),
            worktree: Some(WorktreeRequest::Made(worktree.clone())),
            ..options
        };
        if stage == Some(WorktreeStage::Ready) {
            return self.start_deferring_checks(flow, contract, options);
        }

        let start = || {
            self.make_worktree(&origin, &top, &worktree)?;
            let folder_of_origin = below(origin.checkout.top(), &origin.folder);
            self.require_packages(&origin.config, &folder_of_origin, &worktree.folder)?;
            if origin.config.worktree.setup.is_some() {
                // The setup may take minutes, and a mistake in the contract should not wait for it.
                self.check_start(flow.clone(), contract.clone(), options.clone())?;
            }
            if options.parent.is_none() {
                self.note_origin(&*origin.checkout, &origin.folder, &worktree.branch)?;
            }
            self.set_up(&worktree.folder, &origin.config.worktree, &wanted.stop)?;
            self.start_deferring_checks(flow, contract, options)
        };
        let started = start();
        let is_unused = match &started {
            Ok(run) => run.was_started_before(),
            // After such an error the run may have been stored all the same.
            Err(error) if error.code() == ErrorCode::Io => {
                self.worktree_around(&top).is_some_and(|it| it.stage != WorktreeStage::Ready)
            }
            Err(_) => true,
        };
        if is_unused
            && let Some(unused) = self.worktree_around(&top)
            && let Err(error) = origin.checkout.remove_worktree(&unused)
        {
            tracing::warn!(%top, %error, "a worktree that no run uses is still there");
        }
        if let Ok(run) = &started
            && run.was_started_before()
        {
            // It may have been bound to the worktree that has just been removed.
            run.open.forget();
        }
        started
    }

    fn make_worktree(&self, origin: &Origin, top: &Utf8Path, worktree: &Worktree) -> Result<()> {
        let failed = cannot("make a worktree");
        origin.checkout.add_worktree(top, &worktree.branch, &origin.commit).map_err(&failed)?;
        let checkout = self.require_checkout(top)?;
        // The user's checkout has the files to include, also when a parent's worktree is the origin.
        let is_from_a_worktree = self.worktree_around(origin.checkout.top()).is_some();
        let home = if is_from_a_worktree { self.home_checkout() } else { None };
        let includes_from = home.as_ref().unwrap_or(&origin.checkout).top();
        checkout.fill("HEAD", includes_from).map_err(&failed)?;
        if self.checkout_around(&worktree.folder).is_none() {
            let message = format!("the folder `{}` is not committed", origin.folder);
            return Err(invalid(message, "A worktree has only committed files. Commit it first."));
        }
        if origin.config.worktree.setup.is_some() {
            checkout.set_stage(WorktreeStage::Filled).map_err(&failed)?;
        }
        Ok(())
    }

    fn origin_for(&self, options: &StartOptions, wanted: &WorktreeOptions) -> Result<Origin> {
        if options.from.is_some() {
            let message = "a continued run works where the earlier one did";
            return Err(invalid(message, "Leave the worktree out."));
        }
        let (folder, config) = match &options.parent {
            Some(parent) => self
                .handle(parent)
                .with_state(|state| (state.pins().work_folder.clone(), state.config().clone()))?,
            None => (None, self.config()?),
        };
        let asked = options.work_folder.as_deref().map(real_folder).transpose()?;
        let Some(folder) = asked.or(folder).or(self.work_folder().map(Utf8PathBuf::from)) else {
            return Err(invalid("a worktree needs a work folder", "Name one in a git repository."));
        };
        let checkout = self.require_checkout(&folder)?;
        let failed = cannot("read the repository");
        let revision = wanted.branch.as_deref().unwrap_or("HEAD");
        let Some(commit) = checkout.commit_of(revision).map_err(&failed)? else {
            return Err(match &wanted.branch {
                Some(_) => invalid(
                    format!("{revision:?} names no commit"),
                    "Check its spelling, or fetch it.",
                ),
                None => invalid("the repository has no commit yet", "Commit the project first."),
            });
        };
        if let Some(base) = &options.base
            && let Some(base_commit) = checkout.commit_of(base).map_err(&failed)?
            && base_commit != commit
            && checkout.merge_base(&base_commit, &commit).map_err(&failed)?.as_ref()
                == Some(&commit)
        {
            return Err(invalid(
                format!(
                    "{revision:?} has no commit that the base {base:?} lacks, so there is nothing to verify"
                ),
                "The base is the branch that the work is for. Name the branch that has the work as well.",
            ));
        }
        let target = match options.base.as_deref().or(wanted.branch.as_deref()) {
            Some(named) => local_branch(&*checkout, named).map_err(&failed)?,
            None => checkout.current_branch().map_err(&failed)?,
        };
        let folder = folder.strip_prefix(checkout.top()).map(Utf8Path::as_str).unwrap_or_default();
        let folder = folder.to_owned();
        Ok(Origin { checkout, folder, config, commit, target })
    }
}

/// The local branch that `revision` is or, as with `origin/main`, stands for.
fn local_branch(checkout: &dyn Checkout, revision: &str) -> std::io::Result<Option<String>> {
    let without_remote = revision.split_once('/').map(|(_, name)| name);
    for name in [revision].into_iter().chain(without_remote) {
        if checkout.branch_tip(name)?.is_some() {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

/// The first words of the goal, as far as any branch and any folder can have them in its name, and a suffix.
fn name_for(contract: &ContractDraft, options: &StartOptions) -> String {
    const MOST_BYTES: usize = 32;
    let plan_title = options.plan.as_ref().and_then(|plan| plan.title.as_deref());
    let title = contract.goal.as_deref().or(plan_title).unwrap_or_default();
    let mut name = String::new();
    for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()) {
        if name.len() + word.len() > MOST_BYTES {
            break;
        }
        name.extend([&word.to_ascii_lowercase(), "-"]);
    }
    let suffix = match &options.key {
        Some(key) => {
            let parent = options.parent.as_ref().map_or("", |parent| parent.as_str());
            format!("{:.8}", Digest::of_parts([parent, key]))
        }
        None => random_suffix(),
    };
    if name.is_empty() { format!("run-{suffix}") } else { name + &suffix }
}
