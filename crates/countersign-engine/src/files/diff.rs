//! A run's changes, and how its work folder compares with its record.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::{ErrorCode, StepId, choose_from};
use countersign_machine::{ChangedFile, FileChange, FilesSeen, RunState, StaleEvidence};
use countersign_text::Diff;

use super::{Attribution, Contents, Need, Neighbours, Scanned};
use crate::commit::Loaded;
use crate::host::work::{CacheUse, Content};
use crate::{Error, Result, Run};

/// Changes. Neither of these writes anything.
impl Run {
    /// What the run has changed since its start. For a live run, that includes what is not handed in yet.
    pub fn diff(&self) -> Result<Diff> {
        self.diff_of(|state, seen| Ok(state.ledger().changes_of_run(seen)))
    }

    /// The changes that were accepted with the step or, if it is the open one, made for it so far.
    pub fn diff_of_step(&self, step: &str) -> Result<Diff> {
        self.diff_of(|state, seen| {
            let ledger = state.ledger();
            ledger.changes_of_step(&StepId::from(step), seen).ok_or_else(|| {
                let known = ledger.steps().iter().map(|record| record.step.id.as_str());
                let message = format!("the run's plan has no step `{step}`");
                Error::new(ErrorCode::NotFound, message, choose_from(step, known))
            })
        })
    }

    fn diff_of(
        &self,
        changes: impl FnOnce(&RunState, &FilesSeen) -> Result<Vec<ChangedFile>>,
    ) -> Result<Diff> {
        let neighbours = Neighbours::of(self)?;
        self.with_loaded(|loaded| {
            let mut seen = FilesSeen::default();
            if loaded.state.ending().is_none()
                && let Some(scanned) =
                    self.scan(loaded, &BTreeSet::new(), Need::IfPresent, CacheUse::Read)?
            {
                seen = scanned.classify(
                    &loaded.state,
                    &Attribution::by_onlooker(&loaded.state, &neighbours),
                )?;
            }
            let state = &loaded.state;
            let files = changes(state, &seen)?;
            if state.pins().work_folder.is_none() {
                return Ok(Diff::new(files, Arc::new(state.ledger().inline_artifacts().clone())));
            }
            let pulled = seen.pulled.and_then(|adoption| adoption.upstream);
            Ok(Diff::new(files, Arc::new(Contents::of(&self.engine, state).with_commit(pulled))))
        })
    }

    /// The evidence that the files as they are have outdated, and the by-products among them.
    pub(crate) fn compare_with_folder(
        &self,
        loaded: &mut Loaded,
        need: Need,
        is_checkout: bool,
    ) -> Result<(StaleEvidence, Vec<String>)> {
        let scanned = self.scan(loaded, &BTreeSet::new(), need, CacheUse::Read)?;
        let state = &loaded.state;
        let Some(scanned) = scanned else {
            let recorded = state.ledger().by_products().keys().cloned().collect();
            return Ok((StaleEvidence::of(state, &[], |_| false), recorded));
        };
        // Which run changed a file makes no difference to what is stale.
        let neighbours = Neighbours::default();
        let attribution =
            Attribution { is_checkout, ..Attribution::by_onlooker(state, &neighbours) };
        let seen = scanned.classify(state, &attribution)?;
        let stale = StaleEvidence::of(state, &seen.changes, |change| {
            differs_only_in_line_endings(&scanned, change)
        });
        Ok((stale, scanned.by_products(state, &seen)))
    }
}

fn differs_only_in_line_endings(scanned: &Scanned, change: &FileChange) -> bool {
    const MOST_BYTES: usize = 16 << 20;
    let Some(verified) = change.before else { return false };
    let Ok(Some(Content { kind, bytes })) = scanned.folder.content(&change.path, MOST_BYTES) else {
        return false;
    };
    let mut lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
    // The last piece is not followed by a line ending.
    let ended_lines = lines.len() - 1;
    for line in &mut lines[..ended_lines] {
        *line = line.strip_suffix(b"\r").unwrap_or(line);
    }
    let gives_verified =
        |ending: &[u8]| Content { kind, bytes: lines.join(ending) }.digest() == verified;
    gives_verified(b"\n") || gives_verified(b"\r\n")
}
