//! Each check on the starting files, beside its latest run on the work.

use std::collections::BTreeSet;

use countersign_machine::{CheckOutcome, RunState, TestCounts};
use countersign_text::judging;
use minijinja::{Value, context};

use super::{chip, clean, list};
use crate::Progress;
use crate::tone::Tone;

pub(super) fn before_and_after(state: &RunState, progress: &Progress) -> Value {
    let mut names = BTreeSet::new();
    names.extend(progress.baselines.iter().map(|baseline| &baseline.check));
    names.extend(progress.checks.iter().map(|check| &check.name));
    list(names, |name| {
        let baseline = progress.baselines.iter().find(|baseline| baseline.check == *name);
        let before = baseline.map(|baseline| {
            let has_passed =
                baseline.outcome == CheckOutcome::Passed && baseline.failing.is_empty();
            let tone = if has_passed { Tone::Good } else { Tone::Bad };
            chip(tone, &result(has_passed, baseline.outcome, baseline.counts))
        });
        let latest = progress.checks.iter().find(|check| check.name == *name);
        let after = latest.map(|check| {
            let has_passed = check.outcome == CheckOutcome::Passed;
            chip(Tone::of_check(check), &result(has_passed, check.outcome, check.counts))
        });
        let output = latest.and_then(|check| check.output.as_ref().or(check.tail.as_ref()));
        context! {
            name => name.as_str(),
            before,
            after,
            summary => latest.map(|check| check.summary.as_str()),
            output => output.map(|output| clean(state, output)),
        }
    })
}

/// The counts of its tests, and also how it ended where they do not tell that.
fn result(has_passed: bool, outcome: CheckOutcome, counts: Option<TestCounts>) -> String {
    let ending = outcome.as_str().replace('_', " ");
    match counts {
        None => ending,
        Some(counts) if has_passed || counts.failed + counts.broken > 0 => judging::counts(counts),
        Some(counts) => format!("{ending} ({})", judging::counts(counts)),
    }
}

/// The account of the tests, less what the table says. It opens with a line for each baseline, which adds
/// something only if it names tests that failed.
pub(super) fn other_facts(progress: &Progress) -> Vec<&String> {
    let mut facts = Vec::new();
    for (at, fact) in progress.account_of_tests.iter().enumerate() {
        if progress.baselines.get(at).is_none_or(|baseline| !baseline.failing.is_empty()) {
            facts.push(fact);
        }
    }
    facts
}
