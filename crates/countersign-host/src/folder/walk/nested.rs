//! Submodules, and other repositories inside the work folder.

use std::io;
use std::sync::Arc;

use countersign_engine::host::work::ContentKind;

use super::{Cover, Found, IgnoreRules, Visit, Walk};
use crate::folder::checkout::WalkedCheckout;
use crate::folder::digest::{self, Hashes};
use crate::folder::listing::{ListedFile, Reason};
use crate::repository::Repository;

impl Walk<'_> {
    pub(super) fn is_tracked_folder(&self, visit: &Visit) -> bool {
        let IgnoreRules::Git(checkout) = &visit.rules else { return false };
        checkout.index.get(&visit.path).is_some()
            || !checkout.index.starting_with(&format!("{}/", visit.path)).is_empty()
    }

    /// If the folder is a submodule or another repository, lists its commit and goes on by its rules.
    pub(super) fn enter_repository(
        &self,
        visit: &mut Visit,
        repository: Option<Repository>,
        found: &mut Found,
    ) -> io::Result<()> {
        let (IgnoreRules::Git(outer), None) = (&visit.rules, visit.reason) else { return Ok(()) };
        let link =
            outer.index.get(&visit.path).filter(|entry| entry.kind == ContentKind::Submodule);
        let reason = if link.is_some() { Reason::Tracked } else { Reason::Untracked };
        let commit = match (repository, link) {
            // To git, a folder that it tracks files in stays an ordinary one.
            (Some(repository), _) if link.is_some() || !self.is_tracked_folder(visit) => {
                let head = repository.commit("HEAD")?;
                let checkout =
                    Arc::new(WalkedCheckout::nested(repository, &visit.path, head.as_deref())?);
                found.listing.checkouts.push(checkout.clone());
                visit.rules = IgnoreRules::Git(checkout);
                head
            }
            (_, Some(link)) => {
                found.listing.empty_submodules.push(visit.path.clone());
                Some(link.id.to_string())
            }
            _ => None,
        };
        if let Some(commit) = commit
            && (visit.cover != Cover::OnlyAskedFor || self.is_asked_for(&visit.path))
        {
            found.listing.files.push(ListedFile {
                path: visit.path.clone(),
                hashes: Hashes::without_blob(digest::submodule(&commit)),
                kind: Some(ContentKind::Submodule),
                reason,
                fault: None,
                key: None,
            });
        }
        Ok(())
    }
}
