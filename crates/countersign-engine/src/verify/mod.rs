//! Checking a run's record against itself, against the files and against its pages.

use camino::Utf8PathBuf;
use countersign_contract::{Revision, RunId, Status};
use countersign_graph::Flow;
use countersign_machine::{Breach, RunState, StaleEvidence, audit};
use countersign_store::Head;
use countersign_text::{Disclosure, disclosures};
use serde::Serialize;

use crate::commit::read_change;
use crate::files::Need;
use crate::pages::Pages;
use crate::{PageFault, Result, Run};

/// What [`Run::verify`] found. A broken hash chain is an error instead, since nothing after it can be read.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The run.
    pub run: RunId,
    /// Whether nothing was found. This speaks of the record: an `incomplete` run can be in order too.
    pub ok: bool,
    /// The folder whose files were compared with the evidence.
    pub work_folder: Option<Utf8PathBuf>,
    /// How many records were checked.
    pub revision: Revision,
    /// The run's place in the lattice.
    pub status: Status,
    /// Its outcome, if it has ended.
    pub outcome: Option<String>,
    /// What a reader must know before trusting the outcome. None of it makes `ok` false.
    pub disclosures: Vec<Disclosure>,
    /// The promises that its record breaks.
    pub breaches: Vec<Breach>,
    /// The evidence that no longer speaks of the work folder.
    pub stale: StaleEvidence,
    /// Files that the run never changed differ from its starting commit, which a bundle's checkout
    /// lacks, so they cannot be named.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unnamed_files_differ: bool,
    /// The untracked files that are no part of the work, and so were not verified.
    pub by_products: Vec<String>,
    /// The pages that are not what the record gives.
    pub pages: Vec<PageFault>,
}

impl Verification {
    /// Whether nothing was found and the outcome is `complete`, which is what a CI gate asks.
    pub fn is_complete(&self) -> bool {
        self.ok && self.outcome.as_deref() == Some(Flow::COMPLETE)
    }
}

/// The record.
impl Run {
    /// Reads the whole journal again, rechecks its hash chain and, with a checker of its own, the
    /// promises. It then compares the evidence with the work folder, and the pages with the record.
    pub fn verify(&self) -> Result<Verification> {
        self.verify_folder(false)
    }

    /// Verifies the run against its own work folder, or against a checkout that stands in for that.
    pub(crate) fn verify_folder(&self, is_checkout: bool) -> Result<Verification> {
        self.open.forget();
        self.with_loaded(|loaded| {
            let breaches = self.audit(&loaded.state)?;
            let (stale, by_products) =
                self.compare_with_folder(loaded, Need::Required, is_checkout)?;
            let state = &loaded.state;
            let pages = Pages::of(self).faults(state)?;
            Ok(Verification {
                run: self.id().clone(),
                ok: breaches.is_empty() && stale.files.is_empty() && pages.is_empty(),
                work_folder: state.pins().work_folder.clone(),
                revision: state.revision(),
                status: state.status(),
                outcome: state.ending().map(|ending| ending.outcome.clone()),
                disclosures: disclosures(state),
                breaches,
                stale,
                unnamed_files_differ: false,
                by_products,
                pages,
            })
        })
    }

    /// The promises that the records up to `state` break.
    fn audit(&self, state: &RunState) -> Result<Vec<Breach>> {
        let mut changes = Vec::new();
        for record in self.engine.store().read(self.id().as_str(), &Head::EMPTY)? {
            if record.revision() <= state.revision().0 {
                changes.push(read_change(self.id(), &record)?);
            }
        }
        Ok(audit(&changes))
    }
}
