//! Finding the runs in the store that a worker could take up.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use countersign_contract::{Role, RunId};
use countersign_graph::Activity;
use countersign_text::View;

use super::rests::Rests;
use crate::{BackOff, Engine, Filter, Listed, Result, Run};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// The longest that a ready directive goes unnoticed.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How often every live run is listed, to find the waits that may have timed out. That costs more than a
/// search, since a wait cannot be told from anything else that awaits a person without opening its run.
pub(super) const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

pub(super) struct Search {
    engine: Engine,
    /// The worker's roles, and the engine's own.
    roles: Vec<Role>,
    /// What the last search found, less what was taken since.
    found: Vec<RunId>,
    pause: BackOff,
    next_at: Instant,
    swept_at: Option<Instant>,
}

impl Search {
    pub fn new(engine: Engine, roles: &[Role]) -> Self {
        Self {
            engine,
            roles: [roles, &[Role::Engine]].concat(),
            found: Vec::new(),
            pause: BackOff::new(SHORTEST_PAUSE, LONGEST_PAUSE),
            next_at: Instant::now(),
            swept_at: None,
        }
    }

    /// The next of the runs that the last search found.
    pub fn take(&mut self) -> Option<Run> {
        Some(self.engine.handle(&self.found.pop()?))
    }

    pub fn is_due(&self) -> bool {
        self.next_at <= Instant::now()
    }

    /// Cuts the pause before the next search short.
    pub fn make_due(&mut self) {
        self.next_at = Instant::now();
    }

    /// Searches the store, and says whether it found a run. The pause grows while it finds none.
    pub fn run(&mut self, rests: &mut Rests, is_taken: impl Fn(&RunId) -> bool) -> Result<bool> {
        let searched = self.find(rests, is_taken);
        let has_found = !self.found.is_empty();
        if has_found {
            self.pause.reset();
        }
        self.next_at = Instant::now() + self.pause.next_wait();
        searched?;
        Ok(has_found)
    }

    fn find(&mut self, rests: &mut Rests, is_taken: impl Fn(&RunId) -> bool) -> Result<()> {
        let mut candidates = self.list_for_roles(&Filter::ready())?;
        if self.swept_at.is_none_or(|at| at.elapsed() >= SWEEP_INTERVAL) {
            let live = self.engine.list(&Filter::live())?;
            let live_ids: HashSet<&RunId> = live.iter().map(|listed| &listed.run).collect();
            rests.retain(|run| live_ids.contains(run) || is_taken(run));
            let waits =
                live.into_iter().filter(|listed| listed.view.as_ref().is_ok_and(is_at_a_wait));
            candidates.extend(waits);
            self.swept_at = Some(Instant::now());
        }
        // Each hash set has an order of its own, so two workers seldom reach for the same run.
        let mut due = HashSet::new();
        for Listed { run, .. } in candidates {
            // A run that cannot be read is tried too, so that its job reports why.
            if is_taken(&run) {
                continue;
            }
            let handle = self.engine.handle(&run);
            if can_be_here(&handle) && rests.still_valid(&handle).is_none_or(|rest| rest.is_over())
            {
                due.insert(run);
            }
        }
        self.found = due.into_iter().collect();
        Ok(())
    }

    /// Whether a later try, or the death of another worker, could still bring this one work.
    pub fn expects_work(&self, rests: &Rests) -> Result<bool> {
        for Listed { run, view } in self.list_for_roles(&Filter::live())? {
            let Ok(view) = view else { continue };
            let Some(directive) = &view.directive else { continue };
            if !can_be_here(&self.engine.handle(&run)) {
                continue;
            }
            // Only a driver's claim names a process. A claim made by hand is not waited for.
            let is_being_driven = directive.claim().is_some_and(|claim| claim.holder.is_some());
            let is_expected = match rests.still_valid(&self.engine.handle(&run)) {
                Some(rest) => rest.is_pending || (is_being_driven && rest.error.is_none()),
                None => {
                    let is_free = directive.claim().is_none() && directive.waiting().is_none();
                    is_being_driven || is_free
                }
            };
            if is_expected {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list_for_roles(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for role in &self.roles {
            listed.extend(self.engine.list(&filter.clone().awaiting(*role))?);
        }
        Ok(listed)
    }
}

/// Whether the run has a work folder on this machine, can be given one, or needs none.
fn can_be_here(run: &Run) -> bool {
    !run.is_out_of_reach() && !run.has_lost_its_folder()
}

fn is_at_a_wait(view: &View) -> bool {
    let Some(directive) = &view.directive else { return false };
    directive.role == Role::User && directive.activity == Activity::Wait
}
