//! The labels on each record, by which runs are listed without being opened.

use camino::Utf8Path;
use countersign_contract::{Digest, Role, Timestamp};
use countersign_machine::{RunState, Worktree};
use countersign_store::LIVE;

const STARTED: &str = "at:";
/// The label of a run that is no child, and has a worktree of its own. A user steers it from their checkout.
const STEERED_FROM_PROJECT: &str = "from:project";
const FOLDER: &str = "folder:";
const FOLDER_ID: &str = "via:";
const WORKTREE: &str = "worktree:";

/// What a run's work folder is to the project that its store belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// The project's own folder.
    Project,
    /// The project's folder in a linked worktree.
    Worktree,
    /// A folder that merely uses the project's store.
    Other,
}

impl Place {
    fn label(self) -> &'static str {
        match self {
            Self::Project => "in:project",
            Self::Worktree => "in:worktree",
            Self::Other => "in:other",
        }
    }

    pub fn among(labels: &[String]) -> Option<Self> {
        let is_named = |place: &Self| labels.iter().any(|label| label == place.label());
        [Self::Project, Self::Worktree, Self::Other].into_iter().find(is_named)
    }
}

pub(crate) fn has_folder(labels: &[String]) -> bool {
    labels.iter().any(|label| label.starts_with(FOLDER))
}

pub(crate) fn owner(owner: &str) -> String {
    format!("owner:{:.16}", Digest::of(owner))
}

pub(crate) fn folder(folder: &Utf8Path) -> String {
    format!("{FOLDER}{:.12}", Digest::of(folder.as_str()))
}

/// The label of a record that was made from the folder with this id, which no other machine's has.
pub(crate) fn folder_id(id: &str) -> String {
    format!("{FOLDER_ID}{id}")
}

pub(crate) fn folder_id_among(labels: &[String]) -> Option<String> {
    labels.iter().find_map(|label| label.strip_prefix(FOLDER_ID)).map(str::to_owned)
}

/// The label of the runs that work in the worktree which was made with `branch`.
pub(crate) fn worktree(branch: &str) -> String {
    format!("{WORKTREE}{:.12}", Digest::of(branch))
}

/// The [`worktree`] label among `labels`, unless they are a child's.
pub(crate) fn steered_worktree(labels: &[String]) -> Option<&str> {
    if !labels.iter().any(|label| label == STEERED_FROM_PROJECT) {
        return None;
    }
    labels.iter().map(String::as_str).find(|label| label.starts_with(WORKTREE))
}

pub(crate) fn awaits(role: Role) -> &'static str {
    match role {
        Role::Planner => "for:planner",
        Role::Executor => "for:executor",
        Role::Reviewer => "for:reviewer",
        Role::Coordinator => "for:coordinator",
        Role::Examiner => "for:examiner",
        Role::User => "for:user",
        Role::Engine => "for:engine",
    }
}

pub(crate) fn started_at(labels: &[String]) -> Option<Timestamp> {
    labels
        .iter()
        .find_map(|label| label.strip_prefix(STARTED)?.parse().ok())
        .map(Timestamp::from_unix_millis)
}

/// The labels that stay the same for as long as a run is in one folder.
pub(crate) fn fixed(state: &RunState, place: Option<Place>) -> Vec<String> {
    fixed_in(state, place, state.worktree())
}

/// The same, for a run that has this worktree of its own, or is about to.
pub(crate) fn fixed_in(
    state: &RunState,
    place: Option<Place>,
    own: Option<&Worktree>,
) -> Vec<String> {
    let pins = state.pins();
    let mut labels = vec![format!("{STARTED}{}", state.started_at().unix_millis())];
    labels.extend(pins.owner.as_deref().map(owner));
    labels.extend(pins.work_folder.as_deref().map(folder));
    if let Some(own) = own {
        labels.push(worktree(&own.branch));
        if pins.parent.is_none() {
            labels.push(STEERED_FROM_PROJECT.to_owned());
        }
    }
    labels.extend(place.map(|place| place.label().to_owned()));
    labels
}

/// All of a run's labels as it is now. An ended run is live again while a recheck awaits someone.
pub(crate) fn current<'a>(state: &RunState, fixed: &'a [String]) -> Vec<&'a str> {
    let mut labels = Vec::with_capacity(fixed.len() + 2);
    if let Some(awaited) = state.awaited() {
        labels.extend([LIVE, awaits(awaited.role)]);
    }
    labels.extend(fixed.iter().map(String::as_str));
    labels
}
