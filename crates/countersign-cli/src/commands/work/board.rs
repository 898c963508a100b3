//! Which run a worker takes next, and which it leaves for a while.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use countersign::{Activity, Engine, Error, Filter, Listed, Result, Role, RunId, StopSignal, View};

use super::job::{Job, Mark, Turnout};
use crate::next_action::with_command;
use crate::output::{line, note};

const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// How often waits are looked at for a time-out. They are listed with all that waits for a person.
const SWEEP: Duration = Duration::from_secs(15);
/// After this many failures of input or output in a row, `--until-idle` stops waiting for a run.
const MOST_MISHAPS: u32 = 6;

pub struct Board {
    engine: Engine,
    roles: Vec<Role>,
    queue: Vec<RunId>,
    resting: HashMap<RunId, Rest>,
    swept: Option<Instant>,
    ended: usize,
}

/// A run that was tried, and is left alone until it changes or its time is up.
struct Rest {
    /// `None` if the run could not be read.
    mark: Option<Mark>,
    until: Option<Instant>,
    /// How often it was tried at this mark.
    tries: u32,
    give_up_at: Option<Instant>,
    /// Whether there is still work to do that a later try may get done.
    is_pending: bool,
    error: Option<Error>,
}

impl Board {
    pub fn new(engine: Engine, roles: &[Role]) -> Self {
        let (queue, resting) = Default::default();
        Self { engine, roles: roles.to_vec(), queue, resting, swept: None, ended: 0 }
    }

    /// How many runs this worker has driven to their end.
    pub fn ended(&self) -> usize {
        self.ended
    }

    /// The runs that it could not drive, and why.
    pub fn set_aside(&self) -> Vec<(&RunId, &Error)> {
        let aside = self.resting.iter().filter_map(|(id, rest)| Some((id, rest.error.as_ref()?)));
        let mut aside: Vec<_> = aside.collect();
        aside.sort_by_key(|(id, _)| id.as_str());
        aside
    }

    /// The next of the runs that the last look found.
    pub fn take(&mut self) -> Option<Job> {
        let id = self.queue.pop()?;
        let give_up_at = self.resting.get(&id).and_then(|rest| rest.give_up_at);
        let (engine, roles) = (self.engine.clone(), self.roles.clone());
        Some(Job { id, engine, roles, give_up_at, stop: StopSignal::new() })
    }

    fn list(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let roles = self.roles.iter().chain(&[Role::Engine]);
        let lists = roles.map(|role| self.engine.list(&filter.clone().awaiting(*role)));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Looks for runs that are ready, and says whether it found any.
    pub fn look(&mut self, is_running: impl Fn(&RunId) -> bool) -> Result<bool> {
        let mut ready = self.list(&Filter::ready())?;
        if self.swept.is_none_or(|at| at.elapsed() >= SWEEP) {
            let live = self.engine.list(&Filter::live())?;
            let ids: HashSet<&RunId> = live.iter().map(|listed| &listed.run).collect();
            self.resting.retain(|id, _| ids.contains(id));
            ready.extend(live.into_iter().filter(|listed| listed.view.as_ref().is_ok_and(waits)));
            self.swept = Some(Instant::now());
        }
        ready.retain(|listed| {
            !is_running(&listed.run) && listed.view.as_ref().ok().is_none_or(is_here)
        });
        let due: HashSet<RunId> =
            ready.into_iter().filter(|listed| self.is_due(listed)).map(|it| it.run).collect();
        // Each worker goes in an order of its own, so that they seldom reach for the same run.
        let order = RandomState::new();
        self.queue = due.into_iter().collect();
        self.queue.sort_by_cached_key(|id| order.hash_one(id));
        Ok(!self.queue.is_empty())
    }

    fn mark(&self, id: &RunId) -> Option<Mark> {
        let run = self.engine.run(id.as_str()).ok()?;
        Mark::of(&run, &run.view().ok()?).ok()
    }

    fn is_due(&mut self, Listed { run, .. }: &Listed) -> bool {
        let Some(rest) = self.resting.get(run) else { return true };
        if self.mark(run) != rest.mark {
            self.resting.remove(run);
            return true;
        }
        rest.until.is_some_and(|until| until <= Instant::now())
    }

    /// Whether nothing is left that a later try, or the death of another worker, could bring here.
    pub fn is_idle(&self) -> Result<bool> {
        let is_open = |listed: &Listed| {
            let Some(view) = listed.view.as_ref().ok().filter(|view| is_here(view)) else {
                return false;
            };
            let Some(open) = &view.directive else { return false };
            let is_held = open.claim().is_some_and(|claim| claim.holder.is_some());
            match self.resting.get(&listed.run).filter(|rest| rest.mark == self.mark(&listed.run)) {
                Some(rest) => rest.is_pending || (is_held && rest.error.is_none()),
                None => is_held || (open.claim().is_none() && open.waiting().is_none()),
            }
        };
        Ok(!self.list(&Filter::live())?.iter().any(is_open))
    }

    /// Notes how a job ended.
    pub fn record(&mut self, Job { id, .. }: Job, turnout: Turnout) {
        let mark = self.mark(&id);
        let earlier = self.resting.remove(&id).filter(|rest| rest.mark == mark);
        let tries = earlier.as_ref().map_or(0, |rest| rest.tries) + 1;
        let pause = LONGEST_REST.min(FIRST_REST * 2u32.pow(tries.min(16) - 1));
        let (now, give_up_at) = (Instant::now(), earlier.and_then(|rest| rest.give_up_at));
        let mut rest = Rest {
            mark,
            until: Some(now + pause),
            tries,
            give_up_at,
            is_pending: false,
            error: None,
        };
        match turnout {
            Turnout::Ended => return self.ended += 1,
            // A claim that expires, or a wait that times out, changes no mark.
            Turnout::Passed => {
                (rest.until, rest.is_pending) =
                    (Some(now + pause.min(SWEEP)), give_up_at.is_some());
            }
            Turnout::AgentFailed(patience) => {
                rest.give_up_at = give_up_at.or(now.checked_add(patience));
                rest.until = rest.until.into_iter().chain(rest.give_up_at).min();
                rest.is_pending = true;
            }
            Turnout::Unlucky(error) => {
                note(format_args!("{id}: ! {}", line(error.message(), 700)));
                (rest.is_pending, rest.error) = (tries < MOST_MISHAPS, Some(error));
            }
            Turnout::Stuck(error) => {
                note(format_args!(
                    "{id}: ! set aside: {}",
                    line(&with_command(&error).to_string(), 1000)
                ));
                (rest.until, rest.error) = (None, Some(error));
            }
        }
        self.resting.insert(id, rest);
    }
}

/// Whether this machine has the run's work folder.
fn is_here(view: &View) -> bool {
    view.work_folder().is_none_or(|folder| folder.is_dir())
}

fn waits(view: &View) -> bool {
    view.directive
        .as_ref()
        .is_some_and(|open| open.role == Role::User && open.activity == Activity::Wait)
}
