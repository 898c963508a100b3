//! A run of a check as the record keeps it: a few lines in the journal, and each test's result in a blob.

use countersign_contract::{CheckName, Digest, Limits};
use countersign_machine::{Baseline, CheckOutcome, CheckRecord, Sample, TestCounts};
use countersign_store::Blob;
use countersign_suite::{CheckRun, Reading};

use super::head_and_tail;
use crate::commit::damaged;
use crate::judging::Tested;
use crate::{Result, Run};

/// The output kept in the journal itself. A longer one goes to a blob.
const EXCERPT_BYTES: usize = 4000;
/// What a baseline keeps of its output, where no test's result says why it fails.
const BASELINE_EXCERPT_BYTES: usize = 1000;
/// Names of tests repeat so much that a quick level of deflate gets nearly all there is to get.
const COMPRESSION_LEVEL: u8 = 3;
/// No suite's results come near this, so a blob that unpacks to more is damaged.
const MOST_RESULTS_BYTES: usize = 1 << 30;

impl Tested {
    /// Its record, with no inputs yet. What the journal has no room for is added to `blobs`.
    pub(super) fn record(
        &self,
        name: CheckName,
        limits: &Limits,
        blobs: &mut Vec<Blob>,
    ) -> CheckRecord {
        let mut record = CheckRecord {
            exit_status: self.exit_status,
            millis: self.millis(),
            excerpt: head_and_tail(&self.output, EXCERPT_BYTES.min(limits.output_bytes)),
            counts: counts_of(&self.run),
            results: keep(&self.run, blobs),
            ..CheckRecord::new(name, self.outcome)
        };
        if self.output.len() > EXCERPT_BYTES {
            record.output = Some(Digest::of(&self.output));
            blobs.push(Blob::new(self.output.clone().into_bytes()));
        }
        record
    }

    /// Its record as the baseline of `check`.
    pub(super) fn baseline(&self, check: CheckName, blobs: &mut Vec<Blob>) -> Baseline {
        let counts = counts_of(&self.run);
        let mut baseline = Baseline {
            check,
            outcome: self.outcome,
            millis: self.millis(),
            counts,
            results: keep(&self.run, blobs),
            failing: Sample::default(),
            excerpt: String::new(),
            setting: None,
            reused_from: None,
        };
        if counts.is_some_and(|counts| counts.failed + counts.broken > 0) {
            baseline.failing = self.failures().iter().collect();
        } else if self.outcome != CheckOutcome::Passed {
            baseline.excerpt = head_and_tail(self.output.trim(), BASELINE_EXCERPT_BYTES);
        }
        baseline
    }

    pub(crate) fn millis(&self) -> u64 {
        u64::try_from(self.time.as_millis()).unwrap_or(u64::MAX)
    }
}

/// Compared with this, every failure is a new one.
pub(crate) const NOTHING_WRONG: CheckRun = CheckRun { exited_ok: true, reading: Reading::Absent };

fn counts_of(run: &CheckRun) -> Option<TestCounts> {
    Some(for_the_record(run.reading.results()?.counts()))
}

/// A runner's counts, as the record has them.
pub(crate) fn for_the_record(counts: countersign_suite::Counts) -> TestCounts {
    TestCounts {
        passed: counts.passed,
        failed: counts.failed + counts.errors,
        skipped: counts.skipped,
        broken: counts.broken,
    }
}

/// Adds the blob for `run`, unless its outcome says all that there is to say.
fn keep(run: &CheckRun, blobs: &mut Vec<Blob>) -> Option<Digest> {
    if run.reading == Reading::Absent {
        return None;
    }
    let json = serde_json::to_vec(run).ok()?;
    let packed = miniz_oxide::deflate::compress_to_vec(&json, COMPRESSION_LEVEL);
    let id = Digest::of(&packed);
    blobs.push(Blob::new(packed));
    Some(id)
}

impl Run {
    /// The run of a check that ended with `outcome`, and whose results are in the blob `results`.
    pub(super) fn stored_results(
        &self,
        outcome: CheckOutcome,
        results: Option<Digest>,
    ) -> Result<CheckRun> {
        let Some(blob) = results else {
            let exited_ok = outcome == CheckOutcome::Passed;
            return Ok(CheckRun { exited_ok, reading: Reading::Absent });
        };
        let fault = |why: String| damaged(self.id(), 1, format!("the results of its tests: {why}"));
        let packed = self.blob(blob)?;
        let json = miniz_oxide::inflate::decompress_to_vec_with_limit(&packed, MOST_RESULTS_BYTES)
            .map_err(|error| fault(error.to_string()))?;
        serde_json::from_slice(&json).map_err(|error| fault(error.to_string()))
    }
}
