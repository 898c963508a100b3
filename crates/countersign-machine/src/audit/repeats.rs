//! Once the engine has found the same three times running, only a user has the run try again.

use std::collections::BTreeMap;

use countersign_contract::{Actor, CheckName, CriterionId, RowResult};
use countersign_graph::Subject;

use super::Auditor;
use crate::{CheckOutcome, CheckRecord, Event, VerdictRecord, VerdictSource};

/// The auditor's own account of what the engine keeps finding.
#[derive(Default)]
pub(super) struct Repeats<'a> {
    /// How each check has failed, in the change in hand.
    pub failures_now: BTreeMap<&'a CheckName, Failure>,
    /// The engine's latest verdicts, for as long as each has found what the one before it did.
    streak: Vec<Fault<'a>>,
    /// The latest of those was at the final gate.
    is_at_final_gate: bool,
}

/// What would differ if the work had come any further with a failing check.
#[derive(Clone, PartialEq)]
pub(super) enum Failure {
    Tests {
        failed: usize,
    },
    /// Its output without the digits, since those tell times as well.
    Output(String),
}

impl Failure {
    fn of(check: &CheckRecord) -> Self {
        match check.counts {
            Some(counts) if counts.broken == 0 && counts.failed != 0 => {
                Self::Tests { failed: counts.failed }
            }
            _ => Self::Output(check.excerpt.chars().filter(|c| !c.is_ascii_digit()).collect()),
        }
    }
}

/// What one of the engine's verdicts found, without the executor's own words.
#[derive(PartialEq)]
struct Fault<'a> {
    summary: &'a str,
    findings: Vec<&'a str>,
    failures: Vec<Failure>,
}

impl<'a> Auditor<'a> {
    /// Notes what any event means for the count, before the event is read.
    pub(super) fn watch_repeats(&mut self, event: &'a Event) {
        let repeats = &mut self.repeats;
        match event {
            Event::Check(check) if check.outcome == CheckOutcome::Passed => {
                repeats.failures_now.remove(&check.name);
            }
            Event::Check(check) => _ = repeats.failures_now.insert(&check.name, Failure::of(check)),
            Event::Verdict(record) if record.source == VerdictSource::Engine => {
                self.count_verdict(record);
            }
            // A step's gate says nothing of what the final one keeps finding.
            Event::Cleared(gate) if *gate != Subject::Step || !repeats.is_at_final_gate => {
                repeats.streak.clear();
            }
            _ if is_a_new_instruction(event) && self.by.is_some_and(Actor::is_user) => {
                repeats.streak.clear();
            }
            _ => {}
        }
    }

    fn count_verdict(&mut self, record: &'a VerdictRecord) {
        let mut findings = Vec::new();
        for finding in &record.verdict.findings {
            let row = self.work.rows.get(&CriterionId::from(&*finding.about));
            let quotes_the_executor = row == Some(&RowResult::Unmet);
            findings.push(if quotes_the_executor { &*finding.about } else { &*finding.detail });
        }
        let repeats = &mut self.repeats;
        let failures = repeats.failures_now.values().cloned().collect();
        let fault = Fault { summary: &record.verdict.summary, findings, failures };
        if repeats.streak.last() != Some(&fault) {
            repeats.streak.clear();
        }
        repeats.streak.push(fault);
        repeats.is_at_final_gate = record.subject == Subject::Final;
    }

    /// Format 1 had no such stop, and its records must still verify.
    pub(super) fn must_stop_repeating(&self) -> bool {
        self.repeats.streak.len() >= 3 && !self.pins.format.is_first()
    }
}

/// Whether a user who records this has told the agents something, so that another try may differ.
fn is_a_new_instruction(event: &Event) -> bool {
    match event {
        Event::Adopted(adoption) => adoption.upstream.is_none(),
        Event::Clarified(_)
        | Event::Contract { .. }
        | Event::Decision(_)
        | Event::Repinned { .. }
        | Event::Ruled(_)
        | Event::Setback(_) => true,
        _ => false,
    }
}
