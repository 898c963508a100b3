//! Which folder a run works in, once its project has been renamed or copied, or its worktree removed.
//!
//! A run pins the path that it started in. The labels of its latest record add the folder that it last
//! worked in, and what that was to the store's project. The run is bound to a folder whenever it is loaded.
//! One that can pass between machines is bound in `travel/` instead.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::RunId;
use countersign_machine::RunState;
use countersign_store::{Head, Listing};
use serde::Serialize;

use crate::commit::Loaded;
use crate::commit::labels::{self, Place};
use crate::host::StoreProject;
use crate::{Engine, Result, Run};

/// What a user should be told of a run's work folder before they act on the run. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FolderNotice {
    /// The run works in another folder than the engine's, such as another worktree.
    Elsewhere {
        /// Its work folder.
        folder: Utf8PathBuf,
    },
    /// The run's own worktree was deleted before its work landed.
    WorktreeDeleted {
        /// Its work folder there.
        folder: Utf8PathBuf,
    },
    /// No folder on this machine has the run's files as they were last recorded.
    Away,
    /// The run has worked on several machines, and here it has a worktree.
    InWorktree {
        /// Its work folder there.
        folder: Utf8PathBuf,
        /// The folders that hold changes which the record lacked when the worktree was brought up to date.
        set_aside: Vec<Utf8PathBuf>,
    },
    /// The run has followed its project here, and has stored nothing since.
    Followed {
        /// The folder that it started in.
        from: Utf8PathBuf,
        /// Its work folder now.
        folder: Utf8PathBuf,
    },
}

impl fmt::Display for FolderNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elsewhere { folder } => write!(
                f,
                "This run belongs to {folder:?}, not to this folder. Its work is done and verified there."
            ),
            Self::WorktreeDeleted { folder } => write!(
                f,
                "This run's worktree, {folder:?}, is gone. Going on with the run, or landing it, makes it again with the files as they were last recorded."
            ),
            Self::Away => f.write_str(
                "No folder on this machine has this run's latest files. Going on with the run, or landing it, puts them in a worktree, and leaves your checkout as it is.",
            ),
            Self::InWorktree { folder, set_aside } => {
                write!(
                    f,
                    "On this machine the run works in {folder:?}. Landing it brings its work to your checkout."
                )?;
                for aside in set_aside {
                    write!(f, " Changes there that were never handed in were moved to {aside:?}.")?;
                }
                Ok(())
            }
            Self::Followed { from, folder } => {
                write!(f, "This run started in {from:?}. Its work folder is now {folder:?}.")
            }
        }
    }
}

/// How a run came by the folder that it is bound to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    /// Its latest record was made there.
    Same,
    /// It is the project's own, and the project was renamed or copied.
    Moved,
    /// Its folder is gone, and this one of the same project stands in. The work may have been abandoned
    /// rather than merged, so nothing takes the run up unasked.
    StandIn,
    /// Its own worktree is gone, and its work has not landed. Nothing may stand in for that, and it is
    /// made again only when someone names the run.
    Deleted,
    /// It is the run's worktree here, and the files have since been changed in another folder.
    Behind,
    /// The run has no folder on this machine. Whatever is at its path here is something else.
    Absent,
}

impl Binding {
    /// Whether the folder's files say nothing of the run.
    pub fn is_away(self) -> bool {
        matches!(self, Self::Behind | Self::Absent)
    }
}

impl Engine {
    pub(crate) fn project(&self) -> Option<&dyn StoreProject> {
        self.parts().project.as_deref()
    }

    /// What the run's work folder is to the store's project, if there are both.
    pub(crate) fn place_of(&self, state: &RunState) -> Option<Place> {
        let (project, folder) = (self.project()?, state.pins().work_folder.as_deref()?);
        Some(if project.folder() == Some(folder) {
            Place::Project
        } else if project.includes(folder) {
            Place::Worktree
        } else {
            Place::Other
        })
    }

    /// Binds a run that has just been read to its folder. `labels` are those of its latest record.
    pub(crate) fn bind_to_folder(&self, loaded: &mut Loaded, labels: &[String]) {
        let as_pinned =
            loaded.state.pins_at_start().work_folder.clone().map(|it| (it, Binding::Same));
        if let Some((folder, binding)) = self.folder_for(&loaded.state, labels).or(as_pinned) {
            loaded.state.bind_to_work_folder(folder);
            loaded.binding = binding;
        }
        loaded.fixed_labels = labels::fixed(&loaded.state, self.place_of(&loaded.state));
    }

    /// `None` leaves the run in the folder that it started in.
    fn folder_for(&self, state: &RunState, labels: &[String]) -> Option<(Utf8PathBuf, Binding)> {
        // A bundle has no path for it, and is bound to the checkout that it is verified in.
        if let Some(own) = state.worktree().filter(|own| own.folder.is_absolute()) {
            return Some(self.folder_for_worktree(state, &own.folder));
        }
        let project = self.project()?;
        let started_in = state.pins_at_start().work_folder.as_deref()?;
        let worked_last_in = |folder: &Utf8Path| labels.contains(&labels::folder(folder));
        for folder in [self.work_folder(), project.folder()].into_iter().flatten() {
            if worked_last_in(folder) {
                return Some((folder.to_owned(), Binding::Same));
            }
        }
        let is_the_projects = match Place::among(labels) {
            Some(Place::Other) => return None,
            Some(place) => place == Place::Project,
            // The first release did not record it.
            None => project.has_copy_in(started_in, state.id()),
        };
        if is_the_projects && let Some(folder) = project.folder() {
            return Some((folder.to_owned(), Binding::Moved));
        }
        if let Some(folder) = project.worktrees().into_iter().find(|it| worked_last_in(it)) {
            return Some((folder, Binding::Same));
        }
        if !project.is_gone(started_in) {
            return None;
        }
        let stand_in = match self.work_folder() {
            Some(here) if project.includes(here) => here,
            _ => project.folder()?,
        };
        Some((stand_in.to_owned(), Binding::StandIn))
    }

    /// A run that has a worktree of its own is in the user's checkout only once its work is there too.
    fn folder_for_worktree(&self, state: &RunState, own: &Utf8Path) -> (Utf8PathBuf, Binding) {
        if self.checkout_around(own).is_some() {
            return (own.to_owned(), Binding::Same);
        }
        if let Some(parents) = self.worktree_landed_in(state) {
            return (parents, Binding::StandIn);
        }
        let here =
            self.work_folder().filter(|here| self.project().is_none_or(|it| it.includes(here)));
        match here.or_else(|| self.project()?.folder()) {
            Some(stand_in) if state.landing().is_some() => (stand_in.to_owned(), Binding::StandIn),
            _ => (own.to_owned(), Binding::Deleted),
        }
    }

    /// The project's folder in the worktree whose branch the run has landed on, as a child does.
    pub(crate) fn worktree_landed_in(&self, state: &RunState) -> Option<Utf8PathBuf> {
        let (landing, home) = (state.landing()?, self.home_checkout()?);
        let worktree = home.worktrees().into_iter().find(|it| it.branch == landing.into)?;
        let path = self.work_folder()?.strip_prefix(home.top()).ok()?;
        Some(crate::worktree::below(&worktree.top, path.as_str()))
    }

    /// Whether `folder` is the listed run's own, as against one that stands in for it.
    pub(super) fn works_in(&self, folder: &Utf8Path, run: &(RunId, Listing)) -> bool {
        let labels = &run.1.labels;
        match Place::among(labels) {
            Some(Place::Project) | None
                if self.project().and_then(|it| it.folder()) == Some(folder) =>
            {
                matches!(self.binding_to(folder, run), Some(Binding::Same | Binding::Moved))
            }
            // Only the project's own runs move with it, so no other run need be opened.
            _ => labels.contains(&labels::folder(folder)),
        }
    }

    /// How the listed run is bound to `folder`, or `None` if it works elsewhere or cannot be read.
    pub(super) fn binding_to(
        &self,
        folder: &Utf8Path,
        (id, listing): &(RunId, Listing),
    ) -> Option<Binding> {
        if listing.labels.contains(&labels::folder(folder)) {
            return Some(Binding::Same);
        }
        let project = self.project()?;
        match Place::among(&listing.labels) {
            Some(Place::Other) => return None,
            Some(Place::Project) if project.folder() == Some(folder) => {
                return Some(Binding::Moved);
            }
            Some(Place::Project) if project.folder().is_some() => return None,
            _ if !labels::has_folder(&listing.labels) => return None,
            _ => {}
        }
        // Only the first record names the folder, and replaying the rest would add nothing.
        let first = self.store().read(id.as_str(), &Head::EMPTY).ok()?.into_iter().next()?;
        let state = RunState::from_first(&crate::commit::read_change(id, &first).ok()?).ok()?;
        match self.folder_for(&state, &listing.labels) {
            Some((bound, binding)) if bound == folder => Some(binding),
            _ => None,
        }
    }
}

impl Run {
    /// What to tell a user who acts on this run from the engine's work folder, if anything.
    pub fn folder_notice(&self) -> Result<Option<FolderNotice>> {
        self.with_loaded(|loaded| {
            let state = &loaded.state;
            let (Some(from), Some(folder)) =
                (state.pins_at_start().work_folder.clone(), state.pins().work_folder.clone())
            else {
                return Ok(None);
            };
            Ok(if loaded.binding == Binding::Deleted {
                Some(FolderNotice::WorktreeDeleted { folder })
            } else if loaded.binding.is_away() {
                Some(FolderNotice::Away)
            } else if let Some(note) = &loaded.note
                && (!loaded.itinerary.is_first_folder(note) || !note.set_aside.is_empty())
            {
                Some(FolderNotice::InWorktree { folder, set_aside: note.set_aside.clone() })
            } else if state.landing().is_some() && loaded.binding == Binding::StandIn {
                None
            } else if state.worktree().is_some_and(|own| own.folder == folder) {
                // Whoever asked for a worktree expects the run to be there.
                None
            } else if self.engine.work_folder().is_some_and(|here| here != folder) {
                Some(FolderNotice::Elsewhere { folder })
            } else if loaded.binding == Binding::Same {
                None
            } else {
                Some(FolderNotice::Followed { from, folder })
            })
        })
    }

    /// Whether the run's own folder is gone, so that it is worked on only when someone names it.
    pub(crate) fn has_lost_its_folder(&self) -> bool {
        self.with_loaded(|loaded| Ok(matches!(loaded.binding, Binding::StandIn | Binding::Deleted)))
            .unwrap_or(false)
    }

    /// Has the run bound anew if its folder has been removed since this process loaded it.
    pub(crate) fn unbind_if_folder_is_gone(&self) -> Result<()> {
        let folder = self.with_state(|state| state.pins().work_folder.clone())?;
        if let (Some(project), Some(folder)) = (self.engine.project(), folder)
            && project.is_gone(&folder)
        {
            self.open.forget();
        }
        Ok(())
    }
}
