//! Which runs to list.

use camino::Utf8PathBuf;
use countersign_contract::{Role, RunId};

/// Which runs to list. The default is all of them.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Filter {
    pub(super) live: bool,
    pub(super) ready: bool,
    pub(super) role: Option<Role>,
    pub(super) work_folder: Option<Utf8PathBuf>,
    pub(super) after: Option<RunId>,
    pub(super) skip: usize,
    pub(super) limit: Option<usize>,
}

impl Filter {
    /// Every run.
    pub fn all() -> Self {
        Self::default()
    }

    /// The runs that await someone or something. This does not slow down as ended runs pile up.
    pub fn live() -> Self {
        Self { live: true, ..Self::default() }
    }

    /// The runs with a directive that someone could take up now: nobody holds it, and no other run is awaited.
    pub fn ready() -> Self {
        Self { ready: true, ..Self::live() }
    }

    /// Only the runs whose directive is for `role`. With [`Role::User`], these wait for a person.
    pub fn awaiting(self, role: Role) -> Self {
        Self { role: Some(role), live: true, ..self }
    }

    /// Only the runs in this absolute work folder.
    pub fn work_folder(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self { work_folder: Some(folder.into()), ..self }
    }

    /// Only the runs that come after `run` in a list, which are older. Given the last run of a page,
    /// this is the next page, whatever runs have started or ended meanwhile.
    pub fn after(self, run: RunId) -> Self {
        Self { after: Some(run), ..self }
    }

    /// Leaves out the latest `count` runs.
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Only the latest `most` runs.
    pub fn limit(self, most: usize) -> Self {
        Self { limit: Some(most), ..self }
    }
}
