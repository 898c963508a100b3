//! Which runs in worktrees a user means when they name none.
//!
//! A project's own store holds only that project's runs. Any other store, such as a server, may be
//! shared by many projects and people. So a checkout notes each worktree that is made from it.

use std::collections::HashSet;

use countersign_contract::RunId;
use countersign_store::Listing;

use crate::commit::labels;
use crate::host::checkouts::Checkout;
use crate::{Engine, Result};

/// The checkout that the user is in.
struct Home {
    checkout: Box<dyn Checkout>,
    /// The work folder's path from its top.
    folder: String,
}

/// One checkout may hold several projects, so the name has the work folder too.
fn name_of_note(worktree_label: &str, folder: &str) -> String {
    format!("{worktree_label} from {folder}")
}

impl Engine {
    /// Notes that the worktree on `branch` is made from the work `folder` of `checkout`.
    pub(super) fn note_origin(
        &self,
        checkout: &dyn Checkout,
        folder: &str,
        branch: &str,
    ) -> Result<()> {
        if self.project().is_some() {
            return Ok(());
        }
        let name = name_of_note(&labels::worktree(branch), folder);
        checkout.set_note(&name, Some("")).map_err(super::cannot("make a worktree"))
    }

    /// Tells whether a listed run has a worktree of its own, and is steered from the checkout that the user is in.
    pub(crate) fn steered_from_here(&self) -> impl Fn(&Listing) -> bool + use<> {
        let home = self.home_of_user();
        let is_projects = match (self.project(), self.work_folder()) {
            (Some(project), Some(here)) => Some(project.includes(here)),
            _ => None,
        };
        move |listing| {
            let (Some(home), Some(label)) = (&home, labels::steered_worktree(&listing.labels))
            else {
                return false;
            };
            is_projects
                .unwrap_or_else(|| home.checkout.note(&name_of_note(label, &home.folder)).is_some())
        }
    }

    /// Removes the notes of the worktrees that only the `pruned` ones among `runs` worked in.
    pub(crate) fn forget_origins(&self, runs: &[(RunId, Listing)], pruned: &[RunId]) {
        let (None, Some(home)) = (self.project(), self.home_of_user()) else { return };
        let pruned: HashSet<&RunId> = pruned.iter().collect();
        let (mut unused, mut used) = (HashSet::new(), HashSet::new());
        for (id, listing) in runs {
            let set = if pruned.contains(id) { &mut unused } else { &mut used };
            set.extend(labels::steered_worktree(&listing.labels));
        }
        for label in unused.difference(&used) {
            // One that stays does no harm.
            _ = home.checkout.set_note(&name_of_note(label, &home.folder), None);
        }
    }

    /// `None` in a run's own worktree, from which no other run is steered.
    fn home_of_user(&self) -> Option<Home> {
        let here = self.work_folder()?;
        if self.worktree_around(here).is_some() {
            return None;
        }
        let checkout = self.checkout_around(here)?;
        let folder = here.strip_prefix(checkout.top()).ok()?.to_string();
        Some(Home { checkout, folder })
    }
}
