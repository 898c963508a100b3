//! Starting, linking and cancelling child runs.

use std::collections::{BTreeSet, HashSet};

use countersign_contract::{Actor, Authority, ErrorCode, Limits, RunId};
use countersign_machine::{ChildLink, ChildReport, Command, RunState};
use countersign_text::View;

use crate::commit::Intent;
use crate::start::{NewRun, random_suffix};
use crate::{Engine, Error, Result, Run};

/// What to make of a child whose journal is damaged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Damaged {
    /// It keeps its parent from ending `complete`.
    MayBeLive,
    /// It cannot be cancelled, so it must not hold up its parent's cancel.
    IsOver,
}

/// What the engine has read of a run's children.
#[derive(Default)]
pub(crate) struct ChildrenRead {
    /// Those that have not ended.
    pub live: Vec<RunId>,
    pub reports: Vec<ChildReport>,
}

pub(crate) fn parent_of(state: &RunState) -> Option<RunId> {
    Some(state.pins().parent.as_ref()?.run.clone())
}

pub(crate) fn children_of(state: &RunState) -> Vec<RunId> {
    state.ledger().children().iter().map(|link| link.run.clone()).collect()
}

impl Engine {
    /// Links the child to its parent first, and only then creates it.
    pub(crate) fn start_child(&self, parent: &Run, new: &NewRun) -> Result<Run> {
        let request = Some(new.request());
        // A crash may have left the link of this same request, with no run behind it.
        let mut linked_only = None;
        for link in parent.with_state(|state| state.ledger().children().to_vec())? {
            if link.request != request {
                continue;
            }
            if !self.exists(&link.run)? {
                linked_only = Some(link.run);
            } else if new.options.key.is_some() {
                return cancel_if_orphaned(parent, self.started_before(&link.run, new)?);
            }
        }
        let id = match linked_only {
            Some(id) => id,
            None => {
                self.check_tree_limits(new)?;
                format!("{}-{}", new.name(), random_suffix()).parse()?
            }
        };
        // A child that would be refused must leave no link behind.
        new.begin(&id)?;
        let item = new.options.item.as_ref().map(|item| item.step.clone());
        let link = ChildLink { run: id.clone(), request, item };
        parent.command(Command::Link { actor: new.options.by.clone(), child: link })?;
        let child = match self.create(&id, new)? {
            Some(child) => child,
            None => Run { was_started_before: true, ..self.handle(&id) },
        };
        cancel_if_orphaned(parent, child)
    }

    /// Limits how deep and how large a tree of runs an agent can make. A user or a program has no limit.
    fn check_tree_limits(&self, new: &NewRun) -> Result<()> {
        let Some(parent) = new.parent() else { return Ok(()) };
        if new.options.by.as_ref().is_none_or(Actor::is_user) {
            return Ok(());
        }
        let limits = new.limits();
        Limits::enforce(
            "the depth of this child",
            parent.depth,
            limits.child_depth,
            "child_depth",
        )?;
        let (mut started, mut unvisited) = (1, vec![parent.root.clone()]);
        while started <= limits.children
            && let Some(run) = unvisited.pop()
        {
            let links = self.with_state_of(&run, |state| state.ledger().children().to_vec())?;
            for link in links.into_iter().flatten() {
                if link.request.is_some() {
                    started += 1;
                    unvisited.push(link.run);
                }
            }
        }
        let what = "the number of children in this tree of runs";
        Ok(Limits::enforce(what, started, limits.children, "children")?)
    }

    /// Those of `children` that have not ended.
    pub(crate) fn live_among(&self, children: Vec<RunId>, damaged: Damaged) -> Result<Vec<RunId>> {
        Ok(self.read_children(children, damaged)?.live)
    }

    pub(crate) fn read_children(
        &self,
        children: Vec<RunId>,
        damaged: Damaged,
    ) -> Result<ChildrenRead> {
        let mut read = ChildrenRead::default();
        for child in children {
            let is_live = match self.with_state_of(&child, RunState::report_to_parent) {
                Ok(Some(report)) => {
                    let is_live = report.outcome.is_none();
                    read.reports.push(report);
                    is_live
                }
                Ok(None) => false,
                Err(error) if error.code() == ErrorCode::Corrupt => damaged == Damaged::MayBeLive,
                Err(error) => return Err(error),
            };
            if is_live {
                read.live.push(child);
            }
        }
        Ok(read)
    }
}

/// A parent that was cancelled between the link and the child's creation could not cancel it.
fn cancel_if_orphaned(parent: &Run, child: Run) -> Result<Run> {
    let is_over = |state: &RunState| {
        state.cancelling().is_some() || state.ending().is_some_and(|ending| ending.is_complete())
    };
    if parent.with_state(is_over)? && child.with_state(|state| state.ending().is_none())? {
        child.cancel(&Actor::agent("engine"), &format!("its parent `{}` is over", parent.id()))?;
    }
    Ok(child)
}

fn owner_and_authority(state: &RunState) -> (Option<String>, BTreeSet<Authority>) {
    let authority = state.ledger().contract().map(|contract| contract.authority().clone());
    (state.pins().owner.clone(), authority.unwrap_or_default())
}

/// Children.
impl Run {
    /// Records an existing run of the same owner as a child. It starts nothing.
    ///
    /// The run cannot end `complete` while a child is live, and cancelling it cancels the child.
    pub fn link(&self, actor: &Actor, child: &RunId) -> Result<View> {
        self.check_may_link(child)?;
        self.commit(|loaded| {
            if loaded.state.ledger().children().iter().any(|link| link.run == *child) {
                return Ok(Intent::AlreadyDone);
            }
            let child = ChildLink { run: child.clone(), request: None, item: None };
            let command = Command::Link { actor: Some(actor.clone()), child };
            Ok(Intent::apply(command, self.observe(&loaded.state)))
        })
    }

    fn check_may_link(&self, child: &RunId) -> Result<()> {
        let (owner, authority) = self.with_state(owner_and_authority)?;
        let childs_authority = match self.engine.with_state_of(child, owner_and_authority)? {
            Some((childs_owner, authority)) if childs_owner == owner => authority,
            _ => {
                let message = format!("this run's owner has no run `{child}`");
                let hint = "Start the run first. Linking starts nothing.";
                return Err(Error::new(ErrorCode::NotFound, message, hint));
            }
        };
        if let Some(excess) = childs_authority.difference(&authority).next() {
            let message =
                format!("`{child}` holds the authority for `{excess}`, which this run does not");
            let hint = "A child can hold only what its parent holds.";
            return Err(Error::new(ErrorCode::AuthorityExceeded, message, hint));
        }
        if self.engine.waits_for(child, &HashSet::from([self.id().clone()]))? {
            let message = format!("`{child}` is this run or waits for it, so this is a cycle");
            return Err(Error::new(ErrorCode::InvalidInput, message, "Link another run."));
        }
        Ok(())
    }

    /// Cancels every live descendant of a run whose own cancel is saved: each intent from the top
    /// down, and then each end from the bottom up.
    pub(crate) fn cancel_descendants(&self) -> Result<()> {
        let mut visited = HashSet::from([self.id().clone()]);
        let mut family = vec![self.clone()];
        let mut next = 0;
        while let Some(parent) = family.get(next).cloned() {
            next += 1;
            let mut children = parent.with_state(children_of)?;
            children.retain(|child| visited.insert(child.clone()));
            for child in self.engine.live_among(children, Damaged::IsOver)? {
                let child = self.engine.handle(&child);
                let reason = format!("its parent `{}` was cancelled", parent.id());
                match child.command(Command::Cancel { actor: Actor::agent("engine"), reason }) {
                    Err(error) if error.code() != ErrorCode::Ended => return Err(error),
                    _ => family.push(child),
                }
            }
        }
        for descendant in family[1..].iter().rev() {
            descendant.advance_once()?;
        }
        Ok(())
    }
}
