//! Work across runs: children, dependencies and cancelling. No transaction spans runs, so each
//! sequence is ordered such that repeating the call finishes what a crash left.
//!
//! Another run is only ever read while this one's lock is free.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, Limits, Problems, RunId};
use countersign_machine::{ChildLink, Command, DependencySeen, FilesVersion, Handover, RunState};
use countersign_text::View;

use crate::commit::Prepared;
use crate::look::Manifest;
use crate::naming::random_suffix;
use crate::start::Launchpad;
use crate::{Engine, Error, Result, Run};

impl Engine {
    /// Reads another run. One that does not exist, or is another owner's, is `None`.
    fn peek_at<T>(&self, id: &RunId, peek: impl FnOnce(&RunState) -> T) -> Result<Option<T>> {
        match self.handle(id).peek(peek) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Links the child to its parent first, and only then creates it.
    pub(crate) fn start_child(&self, parent: &Run, pad: &Launchpad) -> Result<Run> {
        let request = pad.request();
        let mut unborn = None;
        for link in parent
            .peek(|state| state.ledger().children().to_vec())?
            .into_iter()
            .filter(|link| link.request == Some(request))
        {
            match self.peek_at(&link.run, |_| ())? {
                Some(()) if pad.options.key.is_some() => {
                    return self.orphan_check(parent, self.started_before(&link.run, pad)?);
                }
                Some(()) => {}
                None => unborn = Some(link.run),
            }
        }
        let id = match unborn {
            Some(id) => id,
            None => {
                self.check_tree_limits(pad)?;
                format!("{}-{}", pad.stem(), random_suffix()).parse()?
            }
        };
        // A child that would be refused must leave no link behind.
        pad.begin(&id)?;
        let link = ChildLink { run: id.clone(), request: Some(request) };
        parent.command(|| Command::Link { actor: pad.options.by.clone(), child: link.clone() })?;
        let child =
            self.create(&id, pad)?.unwrap_or_else(|| Run { replayed: true, ..self.handle(&id) });
        self.orphan_check(parent, child)
    }

    /// A parent that was cancelled between the link and the child's creation could not cancel it.
    fn orphan_check(&self, parent: &Run, child: Run) -> Result<Run> {
        let is_abandoned = |state: &RunState| {
            state.cancelling().is_some()
                || state.ending().is_some_and(|ending| ending.is_complete())
        };
        if parent.peek(is_abandoned)? && child.peek(|state| state.ending().is_none())? {
            child.cancel(
                &Actor::agent("engine"),
                &format!("its parent `{}` is over", parent.id()),
            )?;
        }
        Ok(child)
    }

    fn check_tree_limits(&self, pad: &Launchpad) -> Result<()> {
        let (Some(lineage), true) =
            (pad.lineage(), pad.options.by.as_ref().is_some_and(|by| !by.is_user()))
        else {
            return Ok(());
        };
        Limits::enforce(
            "the depth of this child",
            lineage.depth,
            pad.limits().child_depth,
            "child_depth",
        )?;
        let (mut started, mut unvisited) = (1, vec![lineage.root.clone()]);
        while let Some(run) = unvisited.pop().filter(|_| started <= pad.limits().children) {
            let links =
                self.peek_at(&run, |state| state.ledger().children().to_vec())?.unwrap_or_default();
            for link in links.into_iter().filter(|link| link.request.is_some()) {
                started += 1;
                unvisited.push(link.run);
            }
        }
        Ok(Limits::enforce(
            "the number of children in this tree of runs",
            started,
            pad.limits().children,
            "children",
        )?)
    }

    /// Whether `from` is, or cannot end before, one of `targets`.
    fn waits_for(&self, from: &RunId, targets: &HashSet<RunId>) -> Result<bool> {
        let (mut visited, mut unvisited) = (HashSet::new(), vec![from.clone()]);
        while let Some(run) = unvisited.pop() {
            if targets.contains(&run) {
                return Ok(true);
            }
            let awaited = |state: &RunState| {
                let ledger = state.ledger();
                let all = ledger
                    .pending_dependencies()
                    .chain(ledger.children().iter().map(|link| &link.run));
                all.filter(|_| state.ending().is_none()).cloned().collect::<Vec<_>>()
            };
            if visited.insert(run.clone()) {
                unvisited.extend(self.peek_at(&run, awaited)?.into_iter().flatten());
            }
        }
        Ok(false)
    }

    /// Reports the dependencies that do not exist, or that would wait for `waiter`: the run itself, or a new run's parent.
    pub(crate) fn check_dependencies(
        &self,
        waiter: Option<&RunId>,
        dependencies: &[RunId],
        place: &str,
        problems: &mut Problems,
    ) -> Result<()> {
        let mut lineage = HashSet::new();
        let mut next = waiter.filter(|_| !dependencies.is_empty()).cloned();
        while let Some(run) = next.take().filter(|run| lineage.insert(run.clone())) {
            next = self
                .peek_at(&run, |state| {
                    state.pins().parent.as_ref().map(|parent| parent.run.clone())
                })?
                .flatten();
        }
        for (index, run) in dependencies.iter().enumerate() {
            let place = format!("{place}[{index}]");
            if self.peek_at(run, |_| ())?.is_none() {
                problems.add(
                    place,
                    format!("there is no run `{run}`"),
                    "Give the whole id of a run that exists.",
                );
            } else if self.waits_for(run, &lineage)? {
                let message = format!(
                    "`{run}` is this run or an ancestor, or waits for one, so this is a cycle"
                );
                problems.add(place, message, "Depend only on runs that can end without this one.");
            }
        }
        Ok(())
    }

    /// Those of `children` that have not ended. A damaged child might be live, but cannot hold up a cancel.
    pub(crate) fn live_among(&self, children: Vec<RunId>, cancelling: bool) -> Result<Vec<RunId>> {
        let mut live = Vec::new();
        for child in children {
            let is_live = match self.peek_at(&child, |state| state.ending().is_none()) {
                Err(error) if error.code() == ErrorCode::Corrupt => !cancelling,
                other => other?.unwrap_or(false),
            };
            live.extend(is_live.then_some(child));
        }
        Ok(live)
    }

    /// What has become of each dependency that has come to something.
    pub(crate) fn see_dependencies(&self, dependencies: Vec<RunId>) -> Result<Vec<DependencySeen>> {
        let mut seen = Vec::new();
        for run in dependencies {
            let removed = || Some(DependencySeen::Failed(run.clone(), "removed".to_owned()));
            seen.extend(self.peek_at(&run, dependency_seen)?.unwrap_or_else(removed));
        }
        Ok(seen)
    }
}

/// Refuses a contract for the `problems` of its dependencies, and for whatever else is wrong with it.
pub(crate) fn with_the_rest(mut problems: Problems, rest: Option<Error>, what: &str) -> Error {
    rest.iter().flat_map(Error::problems).for_each(|problem| problems.push(problem.clone()));
    problems.refuse(what).into()
}

fn dependency_seen(state: &RunState) -> Option<DependencySeen> {
    let (ending, ledger) = (state.ending()?, state.ledger());
    if !ending.is_complete() {
        return Some(DependencySeen::Failed(state.id().clone(), ending.outcome.clone()));
    }
    ledger.acceptance()?;
    let changes = ledger.files().between(FilesVersion::default(), ledger.verified_at());
    let evidence = ledger
        .steps()
        .iter()
        .filter_map(|record| record.evidence.as_ref())
        .chain(ledger.final_evidence());
    Some(DependencySeen::Accepted(Arc::new(Handover {
        run: state.id().clone(),
        goal: ledger.contract()?.goal().to_owned(),
        summary: state.summary().unwrap_or_default().to_owned(),
        limitations: evidence.flat_map(|hand_in| hand_in.evidence.limitations.clone()).collect(),
        work_folder: state.pins().work_folder.clone(),
        files: changes.into_iter().map(|change| (change.path, change.after)).collect(),
        lacking: BTreeSet::new(),
    })))
}

/// Notes which of each handover's files the dependant does not have in the form that they were handed over in.
pub(crate) fn note_lacking(seen: &mut [DependencySeen], own_files: &Manifest) {
    for one in seen {
        if let DependencySeen::Accepted(handover) = one {
            let handover = Arc::make_mut(handover);
            let lacking = handover
                .files
                .iter()
                .filter(|(path, digest)| own_files.get(*path) != digest.as_ref());
            handover.lacking = lacking.map(|(path, _)| path.clone()).collect();
        }
    }
}

impl Run {
    /// Records an existing run of the same owner as a child. It starts nothing.
    ///
    /// The run cannot end `complete` while a child is live, and cancelling it cancels the child.
    pub fn link(&self, actor: &Actor, child: &RunId) -> Result<View> {
        let standing = |state: &RunState| {
            (
                state.pins().owner.clone(),
                state
                    .ledger()
                    .contract()
                    .map(|contract| contract.authority().clone())
                    .unwrap_or_default(),
            )
        };
        let (owner, authority) = self.peek(standing)?;
        let Some((_, asked)) =
            self.engine.peek_at(child, standing)?.filter(|(theirs, _)| *theirs == owner)
        else {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("this run's owner has no run `{child}`"),
                "Start the run first. Linking starts nothing.",
            ));
        };
        if let Some(excess) = asked.difference(&authority).next() {
            let message =
                format!("`{child}` holds the authority for `{excess}`, which this run does not");
            return Err(Error::new(
                ErrorCode::AuthorityExceeded,
                message,
                "A child can hold only what its parent holds.",
            ));
        }
        if self.engine.waits_for(child, &HashSet::from([self.id().clone()]))? {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("`{child}` is this run or waits for it, so this is a cycle"),
                "Link another run.",
            ));
        }
        self.change(|loaded| {
            let command = Command::Link {
                actor: Some(actor.clone()),
                child: ChildLink { run: child.clone(), request: None },
            };
            let is_linked = loaded.state.ledger().children().iter().any(|link| link.run == *child);
            Ok(Prepared::new(command, self.observe(&loaded.state)).filter(|_| !is_linked))
        })
    }

    /// Cancels every live descendant of a run whose own cancel is saved: each intent from the top
    /// down, and then each end from the bottom up.
    pub(crate) fn cancel_descendants(&self) -> Result<()> {
        let mut visited = HashSet::from([self.id().clone()]);
        let mut family = vec![self.clone()];
        let mut next = 0;
        while let Some(parent) = family.get(next).cloned() {
            next += 1;
            let children = parent
                .peek(children_of)?
                .into_iter()
                .filter(|child| visited.insert(child.clone()))
                .collect();
            for child in self.engine.live_among(children, true)? {
                let child = self.engine.handle(&child);
                let reason = format!("its parent `{}` was cancelled", parent.id());
                match child.command(|| Command::Cancel {
                    actor: Actor::agent("engine"),
                    reason: reason.clone(),
                }) {
                    Err(error) if error.code() != ErrorCode::Ended => return Err(error),
                    _ => family.push(child),
                }
            }
        }
        family[1..].iter().rev().try_for_each(|run| run.advance_once().map(drop))
    }
}

pub(crate) fn children_of(state: &RunState) -> Vec<RunId> {
    state.ledger().children().iter().map(|link| link.run.clone()).collect()
}
