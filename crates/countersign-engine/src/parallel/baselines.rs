//! Sparing an item its baselines.
//!
//! Each commit of the parent's branch has been checked already: the first by the parent's baselines,
//! and every other at the last gate of the item that landed it. An item that starts from such a
//! commit, or is merged with one, takes a pass from there. That halves its runs of the checks.

use countersign_contract::{CheckName, RunId, Timestamp};
use countersign_machine::{
    Baseline, ChangeSource, CheckOutcome, CheckSpec, Command, FilesVersion, ItemEnd, ItemStanding,
    RunState, Sample,
};
use countersign_store::Blob;

use crate::checks::BASELINE_LIFE;
use crate::commit::Intent;
use crate::{Result, Run};

/// The commit that is the run's starting point, unless anything else is a part of that.
fn starting_commit(state: &RunState) -> Option<&str> {
    let notes = &state.pins().start_notes;
    let mut commit = notes.commit.as_deref()?;
    for adoption in state.ledger().adoptions() {
        commit = adoption.upstream.as_deref()?;
    }
    if notes.uncommitted.is_empty() { Some(commit) } else { None }
}

/// Whether the run's checks saw the committed files and what the setup made, and left no file
/// behind. Only a baseline in a run's own folder shows which files are a check's.
fn has_plain_folder(state: &RunState) -> bool {
    let ledger = state.ledger();
    let mut changes = ledger.files().after(FilesVersion::default()).iter();
    starting_commit(state).is_some()
        && ledger.ignored_files().is_none()
        && ledger.by_products().is_empty()
        && changes.all(|change| !change.ignored && change.source != ChangeSource::Check)
}

/// The pass that `lender` has for the commit that it landed or, if it is the parent, started from.
fn pass_of(
    lender: &RunState,
    check: &CheckName,
    spec: &CheckSpec,
    now: Timestamp,
) -> Option<Baseline> {
    let ledger = lender.ledger();
    let (at, outcome, counts, results) = if lender.awaits_items() {
        let own = ledger.baselines().get(check)?;
        (own.at, own.outcome, own.counts, own.results)
    } else {
        let last = &ledger.checks().get(check)?.latest;
        (last.at, last.outcome, last.counts, last.results)
    };
    let holds = outcome == CheckOutcome::Passed
        && now < at.after(BASELINE_LIFE)
        && lender.config().checks.get(check) == Some(spec)
        && has_plain_folder(lender);
    if !holds {
        return None;
    }
    Some(Baseline {
        check: check.clone(),
        outcome,
        millis: 0,
        counts,
        results,
        failing: Sample::default(),
        excerpt: String::new(),
        setting: None,
        reused_from: Some(lender.id().clone()),
    })
}

impl Run {
    /// Records the baselines that an item's relatives have for it, and says whether there were any.
    pub(crate) fn take_baselines_from_relatives(&self) -> Result<bool> {
        let (revision, owed) =
            self.with_state(|state| (state.revision(), state.baselines_owed()))?;
        let (mut baselines, mut blobs) = (Vec::new(), Vec::new());
        for (baseline, results) in owed.iter().filter_map(|it| self.baseline_from_relative(it)) {
            baselines.push(baseline);
            blobs.extend(results);
        }
        if baselines.is_empty() {
            return Ok(false);
        }
        self.unconditional().commit(|loaded| {
            if loaded.state.revision() != revision {
                return Ok(Intent::AlreadyDone);
            }
            let command = Command::Baselines(baselines.clone());
            let observed = self.observe(&loaded.state);
            Ok(Intent::Apply { command, observed, blobs: blobs.clone() })
        })?;
        Ok(true)
    }

    /// A relative's pass of `check` on this item's starting point, with the blob of its results.
    /// A relative that cannot be read only costs the time of running the check.
    pub(crate) fn baseline_from_relative(
        &self,
        check: &CheckName,
    ) -> Option<(Baseline, Option<Blob>)> {
        let parent = self.pins_and_start().ok()?.0.parent.clone()?;
        let wanted = self.with_state(|state| {
            Some((starting_commit(state)?.to_owned(), state.config().checks.get(check)?.clone()))
        });
        let (commit, spec) = wanted.ok()??;
        let lender = self.engine.handle(&self.relative_that_checked(&parent.run, &commit)?);
        let now = self.engine.parts().clock.now();
        let baseline = lender.with_state(|state| pass_of(state, check, &spec, now)).ok()??;
        let mut results = None;
        if let Some(blob) = baseline.results {
            let bytes = self.engine.store().blob(lender.id().as_str(), &blob.to_string());
            results = Some(Blob::new(bytes.ok()?));
        }
        Some((baseline, results))
    }

    /// The parent or the sibling whose checks ran on the files of `commit`.
    fn relative_that_checked(&self, parent: &RunId, commit: &str) -> Option<RunId> {
        let read = self.engine.handle(parent).with_state(|state| {
            (state.items(), state.awaits_items() && starting_commit(state) == Some(commit))
        });
        let (items, is_parents_start) = read.ok()?;
        if !items.iter().any(|item| item.run.as_ref() == Some(self.id())) {
            return None;
        } else if is_parents_start {
            return Some(parent.clone());
        }
        let has_landed_it =
            |state: &RunState| state.landing().is_some_and(|it| it.commit == commit);
        let mut found = Vec::new();
        for item in items {
            let Some(run) = item.run else { continue };
            let is_its_commit = match &item.standing {
                ItemStanding::Settled(record) => {
                    matches!(&record.end, ItemEnd::Landed { commit: own, .. } if own == commit)
                }
                _ => self.engine.handle(&run).with_state(has_landed_it).unwrap_or(false),
            };
            if is_its_commit {
                found.push(run);
            }
        }
        // An item that added nothing lands at another's commit, whose files it has not checked.
        if found.len() == 1 { found.pop() } else { None }
    }
}
