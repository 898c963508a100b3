//! Noticing that the engine keeps finding the same, so that nobody is asked again for nothing.

use countersign_contract::{Actor, Digest};
use countersign_graph::Subject;

use super::Ledger;
use crate::{CheckOutcome, Entry, Event, Recorded, VerdictRecord, VerdictSource};

/// Why a stalled run stops.
pub(crate) const STALLED: &str =
    "the engine found the same three times running, with no progress in the tests";

/// How the engine begins a finding that goes on in the executor's own words.
pub(crate) const REPORTED_UNMET: &str = "The criterion was reported unmet";

const TIMES_THAT_STALL: u32 = 3;

/// The engine's latest verdict against the work, and how many times running it has given it.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Repetition {
    subject: Subject,
    gist: Digest,
    times: u32,
}

impl Ledger {
    /// Whether the engine has found the same three times running, with no progress in the tests.
    /// Only a user can then have the run try again.
    pub fn is_stalled(&self) -> bool {
        self.times_found_the_same() >= TIMES_THAT_STALL
    }

    /// How many times running the engine has given its latest verdict. It is 0 once the gate is cleared.
    pub fn times_found_the_same(&self) -> u32 {
        self.repetition.as_ref().map_or(0, |repetition| repetition.times)
    }

    /// Counts the engine's verdicts. A new plan does not start the count again, but a user's word does.
    pub(super) fn count_repetitions(&mut self, entry: &Entry) {
        let Some(subject) = self.subject_of_repetition(entry) else { return };
        let is_by_a_user = entry.by.as_ref().is_some_and(Actor::is_user);
        match &entry.event {
            Event::Verdict(record) if record.source == VerdictSource::Engine => {
                let gist = self.gist_of(&entry.recorded(record));
                let times = match &self.repetition {
                    Some(earlier) if earlier.gist == gist => earlier.times + 1,
                    _ => 1,
                };
                self.repetition = Some(Repetition { subject, gist, times });
            }
            // A reopened step may clear its own gate on the way to the same finding at the final one.
            Event::Cleared(Subject::Step) if subject == Subject::Final => {}
            Event::Cleared(_) => self.repetition = None,
            Event::Decision(_)
            | Event::Contract { .. }
            | Event::Repinned { .. }
            | Event::Setback(_)
            | Event::Clarified(_)
            | Event::Ruled(_)
            | Event::Adopted(_)
                if is_by_a_user =>
            {
                self.repetition = None;
            }
            _ => {}
        }
    }

    /// The gate whose verdicts are being counted, once `entry` is taken into account.
    fn subject_of_repetition(&self, entry: &Entry) -> Option<Subject> {
        match &entry.event {
            Event::Verdict(record) => Some(record.subject),
            _ => self.repetition.as_ref().map(|repetition| repetition.subject),
        }
    }

    /// What a verdict found, less all that an agent can vary with no progress: its own words, the
    /// names of its steps, and tests that it adds and that pass.
    fn gist_of(&self, record: &Recorded<VerdictRecord>) -> Digest {
        let mut parts = vec![record.verdict.summary.clone()];
        for finding in &record.verdict.findings {
            let is_in_own_words = finding.detail.starts_with(REPORTED_UNMET);
            parts.push(if is_in_own_words { &finding.about } else { &finding.detail }.clone());
        }
        for check in self.checks.values().map(|check| &check.latest) {
            if check.revision != record.revision || check.outcome == CheckOutcome::Passed {
                continue;
            }
            parts.push(match check.counts {
                Some(counts) if counts.failed > 0 && counts.broken == 0 => {
                    counts.failed.to_string()
                }
                // With no tests to count, as for a linter or a failed build, other output is taken
                // for progress. Digits are left out, since times differ from run to run.
                _ => check.excerpt.replace(|c: char| c.is_ascii_digit(), ""),
            });
        }
        Digest::of_parts(parts.iter().map(String::as_str))
    }
}
