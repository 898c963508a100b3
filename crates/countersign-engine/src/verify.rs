//! Checking a run's record against itself and against the files, and rebuilding its pages.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{CheckName, ErrorCode, Revision, RunId, Status, StepId, words};
use countersign_machine::{Breach, CheckOutcome, FileChange, RunState, audit};
use countersign_store::Head;
use countersign_text::Storage;
use serde::Serialize;

use crate::commit::read_change;
use crate::look::{input_filter, open_folder};
use crate::{Error, Result, Run, WorkFolder};

/// What [`Run::verify`] found. A broken hash chain is an error instead, since nothing after it can be read.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The run.
    pub run: RunId,
    /// Whether nothing was found. This speaks of the record: an `incomplete` run can be in order too.
    pub ok: bool,
    /// How many records were checked.
    pub revision: Revision,
    /// The run's place in the lattice.
    pub status: Status,
    /// Its outcome, if it has ended.
    pub outcome: Option<String>,
    /// The promises that its record breaks.
    pub breaches: Vec<Breach>,
    /// The evidence that no longer speaks of the work folder.
    pub stale: StaleEvidence,
    /// The workspace pages that are not what the record gives.
    pub pages: Vec<PageFault>,
}

/// The evidence that later changes to the files have outdated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StaleEvidence {
    /// The files that differ from the verified ones.
    pub files: Vec<String>,
    /// Those of them that differ only in their line endings, as when git converts them on checkout.
    pub line_endings_only: Vec<String>,
    /// The accepted steps that changed or named any of them, each with those files.
    pub steps: BTreeMap<StepId, Vec<String>>,
    /// The passed checks that read any of them, each with those files.
    pub checks: BTreeMap<CheckName, Vec<String>>,
}

/// A workspace page that is not what the record gives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PageFault {
    /// Its path in the workspace.
    pub path: String,
    /// What is wrong with it.
    pub state: PageState,
}

words! {
    /// What is wrong with a workspace page.
    #[non_exhaustive]
    pub enum PageState {
        /// Its text differs.
        Edited = "edited",
        /// It is not there.
        Missing = "missing",
        /// The record has no such page.
        Unrecorded = "unrecorded",
    }
}

impl StaleEvidence {
    /// What `unrecorded` and earlier changes have outdated. Before the last review only the accepted
    /// steps' own files count, since the rest is work in progress.
    fn of(state: &RunState, unrecorded: &[FileChange], folder: Option<&dyn WorkFolder>) -> Self {
        let ledger = state.ledger();
        let differing = ledger.files().since(ledger.verified_at(), unrecorded);
        let touched = ledger.steps_touching(&differing);
        let files: BTreeSet<&String> = match ledger.last_review() {
            Some(_) => differing.iter().map(|change| &change.path).collect(),
            None => touched.iter().flat_map(|(_, files)| files.iter().copied()).collect(),
        };
        let passed = ledger.checks().iter().filter(|(_, check)| {
            check.latest.outcome == CheckOutcome::Passed || ledger.last_review().is_some()
        });
        let checks = passed.map(|(name, _)| {
            let is_input = input_filter(state.config(), name);
            (
                name.clone(),
                files.iter().copied().filter(|path| is_input(path)).cloned().collect::<Vec<_>>(),
            )
        });
        Self {
            checks: checks.filter(|(_, files)| !files.is_empty()).collect(),
            steps: touched
                .iter()
                .map(|(step, files)| ((*step).clone(), files.iter().copied().cloned().collect()))
                .collect(),
            line_endings_only: differing
                .iter()
                .filter(|change| {
                    files.contains(&change.path)
                        && folder.is_some_and(|folder| differs_in_line_endings(folder, change))
                })
                .map(|change| change.path.clone())
                .collect(),
            files: files.into_iter().cloned().collect(),
        }
    }
}

fn differs_in_line_endings(folder: &dyn WorkFolder, change: &FileChange) -> bool {
    const MOST_BYTES: usize = 16 << 20;
    let Some(bytes) = change.before.and_then(|_| folder.read(&change.path, MOST_BYTES).ok()?)
    else {
        return false;
    };
    let mut lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
    lines
        .iter_mut()
        .rev()
        .skip(1)
        .for_each(|line| *line = line.strip_suffix(b"\r").unwrap_or(line));
    [&b"\n"[..], b"\r\n"]
        .into_iter()
        .any(|ending| folder.digest_with(&change.path, &lines.join(ending)).ok() == change.before)
}

impl Verification {
    /// Whether nothing was found and the outcome is `complete`, which is what a CI gate asks.
    pub fn is_complete(&self) -> bool {
        self.ok && self.outcome.as_deref() == Some(countersign_graph::Flow::COMPLETE)
    }
}

/// The record.
impl Run {
    /// Reads the whole journal again, rechecks its hash chain and, with a checker of its own, the
    /// promises. It then compares the evidence with the work folder, and the workspace with the record.
    pub fn verify(&self) -> Result<Verification> {
        self.open.forget();
        self.read(|loaded| {
            let mut records = self.engine.parts().store.read(self.id().as_str(), &Head::EMPTY)?;
            records.retain(|record| record.revision() <= loaded.state.revision().0);
            let changes = records
                .iter()
                .map(|record| read_change(self.id(), record))
                .collect::<Result<Vec<_>>>()?;
            let breaches = audit(&changes);
            let unrecorded = self.glance(loaded, BTreeSet::new())?.unwrap_or_default().changes;
            let state = &loaded.state;
            let folder = state
                .pins()
                .work_folder
                .as_ref()
                .map(|path| open_folder(&*self.engine.parts().reading_host, path))
                .transpose()?;
            let (stale, pages) = (
                StaleEvidence::of(state, &unrecorded, folder.as_deref()),
                self.page_faults(state)?,
            );
            Ok(Verification {
                run: self.id().clone(),
                ok: breaches.is_empty() && stale.files.is_empty() && pages.is_empty(),
                revision: state.revision(),
                status: state.ledger().status(),
                outcome: state.ending().map(|ending| ending.outcome.clone()),
                breaches,
                stale,
                pages,
            })
        })
    }

    fn page_faults(&self, state: &RunState) -> Result<Vec<PageFault>> {
        let Storage::Folder { workspace, pages: true } = &*self.open.storage else {
            return Ok(Vec::new());
        };
        let found = self
            .engine
            .parts()
            .reading_host
            .read_pages(workspace)
            .map_err(|error| Error::io(format_args!("read `{workspace}`"), &error))?;
        let mut found: BTreeMap<String, Vec<u8>> = found.into_iter().collect();
        // A run that was made with pages turned off has none to compare.
        if found.is_empty() {
            return Ok(Vec::new());
        }
        // The last change's pages are written after it is stored, so they may be on their way or lost to a kill.
        let last_change =
            state.history().partition_point(|entry| entry.revision < state.revision());
        let unsure = if state.ending().is_none() {
            countersign_text::pages(state, last_change)
        } else {
            Vec::new()
        };
        let mut faults = Vec::new();
        for (path, text) in countersign_text::pages(state, 0) {
            match found.remove(&path) {
                Some(bytes) if bytes == text.as_bytes() => {}
                Some(_) => faults.push(PageFault { path, state: PageState::Edited }),
                None if unsure.iter().any(|(recent, _)| *recent == path) => {}
                None => faults.push(PageFault { path, state: PageState::Missing }),
            }
        }
        faults
            .extend(found.into_keys().map(|path| PageFault { path, state: PageState::Unrecorded }));
        Ok(faults)
    }

    /// Writes the run's pages into `folder` from the record, and returns how many. Given the run's own
    /// workspace, this rebuilds it. It overwrites nothing but an earlier export of the same run.
    pub fn export(&self, folder: impl AsRef<std::path::Path>) -> Result<usize> {
        let (folder, host, pages) =
            (crate::utf8(folder.as_ref())?, &self.engine.parts().host, self.pages()?);
        let cannot = |error: std::io::Error| Error::io(format_args!("write to `{folder}`"), &error);
        let absolute = camino::absolute_utf8(folder).map_err(cannot)?;
        let is_own = matches!(&*self.open.storage, Storage::Folder { workspace, .. } if absolute.canonicalize_utf8().is_ok_and(|real| real == *workspace));
        if let (false, Ok(existing)) =
            (is_own, self.engine.parts().reading_host.work_folder(&absolute))
        {
            let differs = |(path, text): &&(String, String)| {
                existing
                    .read(path, text.len() + 1)
                    .ok()
                    .flatten()
                    .map(|bytes| bytes != text.as_bytes())
            };
            // Each layout has a page that begins by naming its run, and that much of it never changes.
            let names_this_run = |(path, text): &(String, String)| {
                let named = text.find(self.id().as_str())?;
                let opening = &text.as_bytes()[..=named + text[named..].find('\n')?];
                Some(existing.read(path, opening.len()).ok()?? == opening)
            };
            let is_earlier_export = pages.first().and_then(names_this_run) == Some(true);
            if let Some((path, _)) =
                pages.iter().find(|page| !is_earlier_export && differs(page) == Some(true))
            {
                let message = format!("`{folder}` already holds a `{path}` that is not this run's");
                return Err(Error::new(
                    ErrorCode::InvalidInput,
                    message,
                    "Export to a new or empty folder.",
                ));
            }
        }
        host.write_pages(&absolute, &pages).map_err(cannot).map(|()| pages.len())
    }
}
