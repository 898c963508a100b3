//! Runs that wait for other runs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use countersign_contract::{Digest, Problems, RunId};
use countersign_machine::{DependencySeen, FilesVersion, Handover, RunState};

use super::{children_of, parent_of};
use crate::files::Scanned;
use crate::{Engine, Error, Result};

impl Engine {
    /// Reports, at `place`, the dependencies that do not exist or that would wait for `waiter`: the
    /// run itself, or a new run's parent.
    pub(crate) fn check_dependencies(
        &self,
        waiter: Option<&RunId>,
        dependencies: &[RunId],
        place: &str,
    ) -> Result<Problems> {
        let mut problems = Problems::new();
        if dependencies.is_empty() {
            return Ok(problems);
        }
        let waiters = self.with_ancestors(waiter)?;
        for (index, run) in dependencies.iter().enumerate() {
            let place = format!("{place}[{index}]");
            if !self.exists(run)? {
                let message = format!("there is no run `{run}`");
                problems.add(place, message, "Give the whole id of a run that exists.");
            } else if self.waits_for(run, &waiters)? {
                let message = format!(
                    "`{run}` is this run or an ancestor, or waits for one, so this is a cycle"
                );
                problems.add(place, message, "Depend only on runs that can end without this one.");
            }
        }
        Ok(problems)
    }

    fn with_ancestors(&self, run: Option<&RunId>) -> Result<HashSet<RunId>> {
        let mut lineage = HashSet::new();
        let mut next = run.cloned();
        while let Some(run) = next
            && lineage.insert(run.clone())
        {
            next = self.with_state_of(&run, parent_of)?.flatten();
        }
        Ok(lineage)
    }

    /// Whether `from` is, or cannot end before, one of `targets`.
    pub(super) fn waits_for(&self, from: &RunId, targets: &HashSet<RunId>) -> Result<bool> {
        let (mut visited, mut unvisited) = (HashSet::new(), vec![from.clone()]);
        while let Some(run) = unvisited.pop() {
            if targets.contains(&run) {
                return Ok(true);
            }
            if visited.insert(run.clone()) {
                unvisited.extend(self.with_state_of(&run, runs_awaited_by)?.unwrap_or_default());
            }
        }
        Ok(false)
    }

    /// What has become of each dependency that has come to something.
    pub(crate) fn see_dependencies(&self, dependencies: Vec<RunId>) -> Result<Vec<DependencySeen>> {
        let mut seen = Vec::new();
        for run in dependencies {
            match self.with_state_of(&run, outcome_for_dependants)? {
                Some(outcome) => seen.extend(outcome),
                None => seen.push(DependencySeen::Failed(run, "removed".to_owned())),
            }
        }
        Ok(seen)
    }
}

fn runs_awaited_by(state: &RunState) -> Vec<RunId> {
    if state.ending().is_some() {
        return Vec::new();
    }
    state.ledger().pending_dependencies().cloned().chain(children_of(state)).collect()
}

/// Refuses a contract for the `problems` of its dependencies and for its `other_faults`, all at once.
pub(crate) fn refuse_with(
    mut problems: Problems,
    other_faults: Option<Error>,
    what: &str,
) -> Error {
    for problem in other_faults.iter().flat_map(Error::problems) {
        problems.push(problem.clone());
    }
    problems.refuse(what).into()
}

/// `None` until the run has failed or has been accepted for handoff.
fn outcome_for_dependants(state: &RunState) -> Option<DependencySeen> {
    let (ending, ledger) = (state.ending()?, state.ledger());
    if !ending.is_complete() {
        return Some(DependencySeen::Failed(state.id().clone(), ending.outcome.clone()));
    }
    ledger.acceptance()?;
    let changes = ledger.files().work_between(FilesVersion::default(), ledger.verified_at());
    let of_steps = ledger.steps().iter().filter_map(|record| record.evidence.as_ref());
    let hand_ins = of_steps.chain(ledger.final_evidence());
    Some(DependencySeen::Accepted(Arc::new(Handover {
        run: state.id().clone(),
        goal: ledger.contract()?.goal().to_owned(),
        summary: state.summary().unwrap_or_default().to_owned(),
        limitations: hand_ins.flat_map(|hand_in| hand_in.evidence.limitations.clone()).collect(),
        work_folder: state.pins().work_folder.clone(),
        files: changes.into_iter().map(|change| (change.path, change.after)).collect(),
        lacking: BTreeSet::new(),
    })))
}

/// Notes which of each handover's files the dependant does not have in the form that they were handed over in.
pub(crate) fn note_lacking(
    dependencies: &mut [DependencySeen],
    state: &RunState,
    scanned: Option<&Scanned>,
) -> Result<()> {
    let own_digest = |path: &str| -> Result<Option<Digest>> {
        let Some(scanned) = scanned else {
            return Ok(state.ledger().inline_artifacts().get(path).map(Digest::of));
        };
        scanned.digest_now(path)
    };
    for dependency in dependencies {
        let DependencySeen::Accepted(handover) = dependency else { continue };
        let handover = Arc::make_mut(handover);
        for (path, digest) in &handover.files {
            if own_digest(path)? != *digest {
                handover.lacking.insert(path.clone());
            }
        }
    }
    Ok(())
}
