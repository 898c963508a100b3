//! What other runs have to do with a reply.

use countersign_contract::{Problems, Revision, RunId};
use countersign_machine::{ChildReport, Reply, RunState};

use super::{Damaged, children_of};
use crate::{Result, Run};

/// The other runs that a reply depends on. They are named under the run's lock, and read without it.
#[derive(Default)]
pub(crate) struct Relatives {
    named: Named,
    /// What they said, once they have been read. Most replies name none, and need no reading.
    news: News,
    /// Whether `named` has changed since `news` was read.
    needs_reading: bool,
}

#[derive(Default, PartialEq)]
struct Named {
    /// The run's children, as of this revision.
    children: Option<(Revision, Vec<RunId>)>,
    /// The runs that a new contract depends on.
    dependencies: Vec<RunId>,
}

#[derive(Default)]
pub(crate) struct News {
    pub live_children: Option<Vec<RunId>>,
    pub children: Vec<ChildReport>,
    pub dependency_problems: Problems,
}

impl Relatives {
    /// What the runs that `reply` depends on said. `None` means that [`read`](Self::read) must come first.
    pub fn news_for(&mut self, state: &RunState, reply: &Reply) -> Option<&News> {
        let mut named = Named::default();
        if !state.ledger().children().is_empty() {
            named.children = Some((state.revision(), children_of(state)));
        }
        if let Reply::Intake { contract: Some(contract), .. } = reply {
            named.dependencies = contract.depends_on.clone().unwrap_or_default();
        }
        if named != self.named {
            self.named = named;
            self.needs_reading = true;
        }
        if self.needs_reading { None } else { Some(&self.news) }
    }

    /// Reads the runs that were last asked about.
    pub fn read(&mut self, run: &Run) -> Result<()> {
        let Named { children, dependencies } = &self.named;
        if let Some((_, children)) = children {
            let read = run.engine.read_children(children.clone(), Damaged::MayBeLive)?;
            self.news.live_children = Some(read.live);
            self.news.children = read.reports;
        }
        self.news.dependency_problems =
            run.engine.check_dependencies(Some(run.id()), dependencies, "contract.depends_on")?;
        self.needs_reading = false;
        Ok(())
    }
}
