//! Finding runs.

mod filter;
mod follow;
mod prune;

use std::cmp::Reverse;
use std::collections::HashSet;

use countersign_contract::{ErrorCode, NextAction, Revision, RunId, Timestamp};
use countersign_machine::{RunState, Waiting};
use countersign_store::{LIVE, Listing, Query};
use countersign_text::View;

pub use self::filter::Filter;
pub(crate) use self::follow::Binding;
pub use self::follow::FolderNotice;
use crate::commit::labels;
use crate::family::{Damaged, children_of};
use crate::{Engine, Error, Result, Run};

/// A run in a list.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Listed {
    /// Its id.
    pub run: RunId,
    /// Its view, or why it cannot be read. One damaged run does not spoil the list.
    pub view: Result<View>,
}

/// What is known of a run that has not been opened.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOverview {
    /// Its id.
    pub run: RunId,
    /// How many changes it has had. A damaged run has revision 0.
    pub revision: Revision,
    /// Whether it is no child, and has a worktree of its own that is not known to be gone. A landing
    /// removes the worktree, so the few runs whose work waits in one are among these.
    pub may_have_worktree: bool,
}

impl Engine {
    /// Reopens the run with this id, or with the only id that starts this way.
    pub fn run(&self, id: &str) -> Result<Run> {
        let id = id.trim();
        if let Ok(whole) = id.parse() {
            match self.open_run(&whole) {
                Err(error) if error.code() == ErrorCode::NotFound => {}
                found => return found,
            }
        }
        let matches =
            if id.is_empty() { Vec::new() } else { self.listings(&Filter::all(), Some(id))? };
        self.only_one(&matches, &format!("that starts with `{id:.200}`"))
    }

    /// The one live run of this engine's work folder and owner, or else their latest.
    pub fn current_run(&self) -> Result<Run> {
        let (live_here, place) = match self.work_folder() {
            Some(folder) => (Filter::live().work_folder(folder), format!("in `{folder}`")),
            None => (Filter::live(), "in this store".to_owned()),
        };
        let mut live = self.listings(&live_here, None)?;
        if live.is_empty() {
            live = self.listings(&Filter::live(), None)?;
            let is_steered_from_here = self.steered_from_here();
            live.retain(|(_, listing)| is_steered_from_here(listing));
        }
        if !live.is_empty() {
            return self.only_one(&live, &format!("live {place}"));
        }
        self.only_one(self.latest_here()?.as_slice(), &place)
    }

    /// The runs that `filter` admits, the latest first. Each view holds its run's whole state, so for
    /// many runs set a limit, or use [`list_each`](Self::list_each).
    pub fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        Ok(self.list_each(filter)?.collect())
    }

    /// Like [`list`](Self::list), but a run is read only when the iterator gets to it.
    pub fn list_each(&self, filter: &Filter) -> Result<impl Iterator<Item = Listed> + use<>> {
        let mut runs = self.listings(filter, None)?;
        if let Some(after) = &filter.after {
            let last_seen = self.listing_of(after)?;
            runs.retain(|(_, listing)| place_in_list(listing) > place_in_list(&last_seen));
        }
        // Only an opened run says whether it is ready. Any other can be skipped unread.
        let (skip_unread, skip_read) =
            if filter.ready { (0, filter.skip) } else { (filter.skip, 0) };
        let (engine, only_ready) = (self.clone(), filter.ready);
        let listed = runs.into_iter().skip(skip_unread);
        let listed = listed.filter_map(move |(id, _)| engine.listed(id, only_ready));
        Ok(listed.skip(skip_read).take(filter.limit.unwrap_or(usize::MAX)))
    }

    /// The id and revision of each run whose labels `filter` admits, the latest first. It opens no run.
    pub fn revisions(&self, filter: &Filter) -> Result<Vec<(RunId, Revision)>> {
        let runs = self.listings(filter, None)?.into_iter();
        Ok(runs.map(|(id, listing)| (id, Revision(listing.revision))).collect())
    }

    /// What the labels of every run tell, the latest first. It opens no run, and starts no process.
    pub fn overview(&self) -> Result<Vec<RunOverview>> {
        let existing: Option<HashSet<String>> = self.home_checkout().map(|home| {
            home.worktrees().iter().map(|worktree| labels::worktree(&worktree.branch)).collect()
        });
        let mut all = Vec::new();
        for (run, listing) in self.listings(&Filter::all(), None)? {
            let may_have_worktree = match (labels::steered_worktree(&listing.labels), &existing) {
                (Some(own), Some(existing)) => existing.contains(own),
                (own, _) => own.is_some(),
            };
            all.push(RunOverview { run, revision: Revision(listing.revision), may_have_worktree });
        }
        Ok(all)
    }

    /// The run as an entry of a list, unless it is not wanted or was just removed.
    fn listed(&self, id: RunId, only_ready: bool) -> Option<Listed> {
        let run = self.handle(&id);
        let is_wanted = if only_ready { run.is_ready() } else { Ok(true) };
        let view = match is_wanted {
            Ok(true) => run.view(),
            Ok(false) => return None,
            Err(error) => Err(error),
        };
        match view {
            Err(error) if error.code() == ErrorCode::NotFound => None,
            view => Some(Listed { run: id, view }),
        }
    }

    fn listing_of(&self, run: &RunId) -> Result<Listing> {
        let alike = self.listings(&Filter::all(), Some(run.as_str()))?;
        match alike.into_iter().find(|(id, _)| id == run) {
            Some((_, listing)) => Ok(listing),
            None => Err(Error::new(
                ErrorCode::NotFound,
                format!("there is no run `{run}` to go on after"),
                "Give a run's whole id, or list from the start.",
            )),
        }
    }

    /// The runs that the labels admit, the latest first.
    pub(crate) fn listings(
        &self,
        filter: &Filter,
        prefix: Option<&str>,
    ) -> Result<Vec<(RunId, Listing)>> {
        let mut wanted = Vec::new();
        if filter.live {
            wanted.push(LIVE.to_owned());
        }
        wanted.extend(filter.role.map(|role| labels::awaits(role).to_owned()));
        if self.project().is_none() {
            wanted.extend(filter.work_folder.as_deref().map(labels::folder));
        }
        let mut runs = self.listings_with(wanted, prefix)?;
        if let Some(folder) = &filter.work_folder {
            runs.retain(|run| self.works_in(folder, run));
        }
        Ok(runs)
    }

    /// The owner's runs that have all the `wanted` labels, the latest first.
    pub(crate) fn listings_with(
        &self,
        wanted: Vec<String>,
        prefix: Option<&str>,
    ) -> Result<Vec<(RunId, Listing)>> {
        let prefix = prefix.map(str::to_owned);
        let mut query = Query { labels: wanted, prefix, ..Query::default() };
        query.labels.extend(self.owner.as_deref().map(labels::owner));
        let mut listings = self.store().list(&query)?;
        listings.sort_by_cached_key(place_in_list);
        let with_id = |listing: Listing| Some((listing.run.parse().ok()?, listing));
        Ok(listings.into_iter().filter_map(with_id).collect())
    }

    /// The latest run of this engine's work folder. A damaged run has no labels to say where it
    /// worked. If it may be the latest, its error is better than an older run's view.
    fn latest_here(&self) -> Result<Option<(RunId, Listing)>> {
        let all = self.listings(&Filter::all(), None)?;
        let is_steered_from_here = self.steered_from_here();
        let is_here = |run: &&(RunId, Listing)| {
            let is_bound = |here| self.binding_to(here, run).is_some();
            !is_damaged(&run.1)
                && (is_steered_from_here(&run.1) || self.work_folder().is_none_or(is_bound))
        };
        let mut latest = all.iter().find(is_here);
        // A project of the first release that was renamed has only runs whose folder is gone.
        if let Some(here) = self.work_folder()
            && !all.iter().any(|run| self.works_in(here, run))
        {
            let mut live = all.iter().filter(|(_, listing)| is_live(listing));
            latest = live.find(is_here).or(latest);
        }
        let damaged = all.iter().find(|(id, listing)| {
            is_damaged(listing)
                && latest.is_none_or(|(latest, _)| minute_of(id) >= minute_of(latest))
        });
        Ok(damaged.or(latest).cloned())
    }

    /// A handle on a run that exists and can be read.
    fn open_run(&self, id: &RunId) -> Result<Run> {
        let run = self.handle(id);
        run.unbind_if_folder_is_gone()?;
        Ok(run)
    }

    fn only_one(&self, matches: &[(RunId, Listing)], described: &str) -> Result<Run> {
        match matches {
            [(id, _)] => self.open_run(id),
            [] => {
                let message = format!("there is no run {described}");
                let hint = "Name a run that exists, or start one.";
                Err(Error::new(ErrorCode::NotFound, message, hint)
                    .with_next_action(NextAction::StartRun))
            }
            several => {
                let ids: Vec<&str> = several.iter().take(10).map(|(id, _)| id.as_str()).collect();
                let message = format!("there is more than one run {described}");
                let hint = format!("Name one: {}.", ids.join(", "));
                Err(Error::new(ErrorCode::Ambiguous, message, hint))
            }
        }
    }
}

/// The latest run comes first. The id settles a tie, so that the pages of a list never overlap.
fn place_in_list(listing: &Listing) -> (Reverse<Option<Timestamp>>, String) {
    (Reverse(labels::started_at(&listing.labels)), listing.run.clone())
}

pub(crate) fn is_live(listing: &Listing) -> bool {
    listing.labels.iter().any(|label| label == LIVE)
}

fn is_damaged(listing: &Listing) -> bool {
    listing.revision == 0
}

/// Readiness.
impl Run {
    /// Whether someone could take up the open directive now: nobody holds it, and no other run is awaited.
    pub fn is_ready(&self) -> Result<bool> {
        let (waiting, is_unclaimed) = self.with_state(|state| match state.awaited() {
            Some(awaited) => (awaited.waiting, state.live_claim(&self.observe(state)).is_none()),
            None => (None, false),
        })?;
        match waiting {
            Some(Waiting::Dependencies) => {
                let undecided = self.with_state(undecided_dependencies)?;
                Ok(!self.engine.see_dependencies(undecided)?.is_empty())
            }
            Some(Waiting::End) => {
                let children = self.with_state(children_of)?;
                Ok(self.engine.live_among(children, Damaged::MayBeLive)?.is_empty())
            }
            Some(Waiting::Items) => Ok(false),
            _ => Ok(is_unclaimed),
        }
    }
}

/// The dependencies that the run has seen neither accepted nor fail.
fn undecided_dependencies(state: &RunState) -> Vec<RunId> {
    let failed: HashSet<&RunId> = state.failed_dependencies().map(|(run, _)| run).collect();
    state.ledger().pending_dependencies().filter(|run| !failed.contains(run)).cloned().collect()
}

/// The `YYYYMMDD-HHMM` in a run's id.
fn minute_of(id: &RunId) -> Option<(&str, &str)> {
    let parts: Vec<&str> = id.as_str().split('-').collect();
    let is_digits =
        |part: &str, count| part.len() == count && part.bytes().all(|byte| byte.is_ascii_digit());
    parts
        .windows(2)
        .rev()
        .find(|pair| is_digits(pair[0], 8) && is_digits(pair[1], 4))
        .map(|pair| (pair[0], pair[1]))
}
