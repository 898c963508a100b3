//! Finding runs, and removing old ones.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use camino::Utf8PathBuf;
use countersign_contract::{ErrorCode, NextAction, Role, RunId};
use countersign_machine::{Event, RunState};
use countersign_store::{LIVE, Listing, Query};
use countersign_text::View;

use crate::family::children_of;
use crate::{Engine, Error, Result, Run, labels};

/// Which runs to list. The default is all of them.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Filter {
    live: bool,
    ready: bool,
    role: Option<Role>,
    work_folder: Option<Utf8PathBuf>,
    limit: Option<usize>,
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

    /// Only the latest `most` runs.
    pub fn limit(self, most: usize) -> Self {
        Self { limit: Some(most), ..self }
    }
}

/// A run in a list.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Listed {
    /// Its id.
    pub run: RunId,
    /// Its view, or why it cannot be read. One damaged run does not spoil the list.
    pub view: Result<View>,
}

impl Engine {
    /// The runs that the labels alone admit, the latest first.
    fn listings(&self, filter: &Filter, prefix: Option<&str>) -> Result<Vec<(RunId, Listing)>> {
        let wanted = [
            filter.live.then(|| LIVE.to_owned()),
            filter.role.map(|role| labels::awaits(role).to_owned()),
            filter.work_folder.as_deref().map(labels::folder),
            self.owner.as_deref().map(labels::owner),
        ];
        let query = Query {
            labels: wanted.into_iter().flatten().collect(),
            prefix: prefix.map(str::to_owned),
            ..Query::default()
        };
        let mut listings = self.parts().store.list(&query)?;
        listings.sort_by_cached_key(|listing| Reverse(labels::started_at(&listing.labels)));
        Ok(listings
            .into_iter()
            .filter_map(|listing| Some((listing.run.parse().ok()?, listing)))
            .collect())
    }

    /// Reopens the run with this id, or with the only id that starts this way.
    pub fn run(&self, id: &str) -> Result<Run> {
        let id = id.trim();
        if let Ok(whole) = id.parse() {
            let run = self.handle(&whole);
            match run.peek(|_| ()) {
                Err(error) if error.code() == ErrorCode::NotFound => {}
                other => return other.map(|()| run),
            }
        }
        let matches =
            if id.is_empty() { Vec::new() } else { self.listings(&Filter::all(), Some(id))? };
        self.only_one(&matches, &format!("that starts with `{id:.200}`"))
    }

    /// The one live run of this engine's work folder and owner, or else their latest.
    pub fn current_run(&self) -> Result<Run> {
        let here = Filter { work_folder: self.parts().work_folder.clone(), ..Filter::all() };
        let place = here
            .work_folder
            .as_ref()
            .map_or("in this store".to_owned(), |folder| format!("in `{folder}`"));
        let live = self.listings(&Filter { live: true, ..here.clone() }, None)?;
        if !live.is_empty() {
            return self.only_one(&live, &format!("live {place}"));
        }
        // A damaged run has no labels. If it may be the latest, its error is better than an older run's view.
        let folder = here.work_folder.as_deref().map(labels::folder);
        let all = self.listings(&Filter::all(), None)?;
        let latest = all.iter().find(|(_, listing)| {
            listing.revision > 0
                && folder.as_ref().is_none_or(|folder| listing.labels.contains(folder))
        });
        let is_no_older =
            |id: &RunId| latest.is_none_or(|(latest, _)| minute_of(id) >= minute_of(latest));
        let damaged = all.iter().find(|(id, listing)| listing.revision == 0 && is_no_older(id));
        self.only_one(damaged.or(latest).map_or(&[], std::slice::from_ref), &place)
    }

    fn only_one(&self, matches: &[(RunId, Listing)], described: &str) -> Result<Run> {
        match matches {
            [] => Err(Error::new(
                ErrorCode::NotFound,
                format!("there is no run {described}"),
                "Name a run that exists, or start one.",
            )
            .with_next_action(NextAction::StartRun)),
            [(id, _)] => {
                let run = self.handle(id);
                run.peek(|_| ()).map(|()| run)
            }
            several => {
                let ids: Vec<&str> = several.iter().take(10).map(|(id, _)| id.as_str()).collect();
                Err(Error::new(
                    ErrorCode::Ambiguous,
                    format!("there is more than one run {described}"),
                    format!("Name one: {}.", ids.join(", ")),
                ))
            }
        }
    }

    /// The runs that `filter` admits, the latest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for (id, _) in self.listings(filter, None)? {
            if filter.limit.is_some_and(|limit| listed.len() >= limit) {
                break;
            }
            let run = self.handle(&id);
            match if filter.ready { run.is_ready() } else { Ok(true) }
                .and_then(|wanted| wanted.then(|| run.view()).transpose())
            {
                Err(error) if error.code() == ErrorCode::NotFound => {}
                view => listed.extend(view.transpose().map(|view| Listed { run: id, view })),
            }
        }
        Ok(listed)
    }

    /// The ended runs that have not changed for `age`, less those that a live run names as its parent,
    /// child, dependency or predecessor.
    pub fn prunable(&self, age: Duration) -> Result<Vec<RunId>> {
        // Runs of every owner count as naming. A damaged run cannot say whom it names.
        let everyone = Self { owner: None, ..self.clone() };
        let mut named = HashSet::new();
        for (id, listing) in everyone.listings(&Filter::all(), None)? {
            if listing.revision == 0 || listing.labels.iter().any(|label| label == LIVE) {
                let names = everyone.handle(&id).peek(runs_named_by);
                named.extend(names.or_else(|error| {
                    if error.code() == ErrorCode::Io { Err(error) } else { Ok(Vec::new()) }
                })?);
                named.insert(id);
            }
        }
        let now = self.parts().clock.now();
        let is_old =
            |state: &RunState| state.awaited().is_none() && now.since(state.updated_at()) >= age;
        let candidates = self
            .listings(&Filter::all(), None)?
            .into_iter()
            .map(|(id, _)| id)
            .filter(|id| !named.contains(id));
        Ok(candidates.filter(|id| self.handle(id).peek(is_old).unwrap_or(false)).collect())
    }

    /// Removes the runs that [`prunable`](Self::prunable) lists, with their workspaces, and returns their ids.
    pub fn prune(&self, age: Duration) -> Result<Vec<RunId>> {
        let runs = self.prunable(age)?;
        for id in &runs {
            self.parts().store.remove(id.as_str())?;
            self.handle(id).open.forget();
        }
        Ok(runs)
    }
}

impl Run {
    /// Whether someone could take up the open directive now.
    fn is_ready(&self) -> Result<bool> {
        use countersign_machine::Waiting;
        let (is_free, waiting, children, dependencies) = self.peek(|state| {
            let observed = self.observe(state);
            let is_free = state.awaited().is_some() && state.live_claim(&observed).is_none();
            let failed: HashSet<&RunId> = state.failed_dependencies().map(|(run, _)| run).collect();
            let undecided = state
                .ledger()
                .pending_dependencies()
                .filter(|run| !failed.contains(run))
                .cloned()
                .collect();
            (
                is_free,
                state.awaited().and_then(|awaited| awaited.waiting),
                children_of(state),
                undecided,
            )
        })?;
        Ok(match waiting {
            Some(Waiting::Dependencies) => !self.engine.see_dependencies(dependencies)?.is_empty(),
            Some(Waiting::End) => self.engine.live_among(children, false)?.is_empty(),
            _ => is_free,
        })
    }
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

fn runs_named_by(state: &RunState) -> Vec<RunId> {
    let lineage =
        state.pins().parent.iter().flat_map(|parent| [parent.run.clone(), parent.root.clone()]);
    let dependencies =
        state.ledger().contract().into_iter().flat_map(|contract| contract.depends_on().to_vec());
    let predecessors = state.history().iter().filter_map(|entry| {
        if let Event::Inherited(from) = &entry.event { Some(from.from.clone()) } else { None }
    });
    children_of(state).into_iter().chain(lineage).chain(dependencies).chain(predecessors).collect()
}
