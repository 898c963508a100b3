//! What has become of a complete run's result since its end: who has seen each later difference.

use std::collections::BTreeSet;

use countersign_contract::Route;

use super::Ledger;
use crate::{
    ChangeSource, ChangedFile, Entry, Event, FileChange, FilesSeen, FilesVersion, LandingStep,
    Recorded, VerdictRecord, VerdictSource,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Rechecks {
    /// A reviewer has passed the difference of the recheck that is under way.
    is_reviewed: bool,
    /// The verdict of the latest recheck, if it went against the files.
    refusal: Option<Recorded<VerdictRecord>>,
    /// The files that were taken as verified with no review. Only format 1 allowed that.
    unreviewed: BTreeSet<String>,
}

impl Ledger {
    /// Notes a fact of a run that has ended, before it moves the verified files on.
    pub(super) fn note_recheck(&mut self, entry: &Entry) {
        let rechecks = &mut self.result.rechecks;
        match &entry.event {
            Event::Rechecking { .. } => rechecks.is_reviewed = false,
            // A merge renews the evidence only if it is clean, and the run's review then holds for it.
            Event::Landing(step) if matches!(**step, LandingStep::Merged(_)) => {
                rechecks.is_reviewed = true
            }
            Event::Verdict(record) if record.source == VerdictSource::Void => {}
            Event::Verdict(record) if record.route == Route::Pass => rechecks.is_reviewed = true,
            Event::Verdict(record) => rechecks.refusal = Some(entry.recorded(record)),
            Event::Rechecked { renewed: true } => {
                rechecks.refusal = None;
                if !rechecks.is_reviewed {
                    let difference =
                        self.files.between(self.result.verified_at, self.gate.bound_to);
                    let unseen = difference.into_iter().filter(is_not_upstreams);
                    rechecks.unreviewed.extend(unseen.map(|change| change.path));
                }
            }
            _ => {}
        }
    }

    /// Whether a recheck needs a review. Only upstream's changes need none, unless they replace the run's own.
    pub(crate) fn difference_needs_review(&self, unrecorded: &[FileChange]) -> bool {
        let own = self.files.work_between(FilesVersion::default(), self.result.verified_at);
        let own: BTreeSet<&String> = own.iter().map(|change| &change.path).collect();
        let difference = self.files.since(self.result.verified_at, unrecorded);
        difference.iter().any(|change| is_not_upstreams(change) || own.contains(&change.path))
    }

    /// The verdict by which a reviewer or the checks turned down the latest recheck. It stands until
    /// the evidence is renewed, or the files are recorded as the verified ones again.
    pub fn refused_recheck(&self) -> Option<&Recorded<VerdictRecord>> {
        let refusal = self.result.rechecks.refusal.as_ref()?;
        if self.drift_since_verified(&[]).is_empty() { None } else { Some(refusal) }
    }

    /// The changes of a complete run that were both checked and reviewed. Any other run has none.
    pub fn reviewed_changes(&self) -> Vec<ChangedFile> {
        if self.is_complete != Some(true) {
            return Vec::new();
        }
        let mut changes = self.changes_of_run(&FilesSeen::default());
        changes.retain(|change| !self.result.rechecks.unreviewed.contains(&change.path));
        changes
    }
}

fn is_not_upstreams(change: &FileChange) -> bool {
    change.source != ChangeSource::Upstream
}
