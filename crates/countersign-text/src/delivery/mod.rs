//! The delivery: what was verified and what was not, from the record alone.

mod disclosures;

use countersign_machine::{RunState, Unresolved};

pub use disclosures::{Disclosure, disclosures, independence};

use crate::markdown::Markdown;
use crate::progress::{CheckProgress, CriterionProgress, CriterionState, StepProgress};
use crate::{Storage, phrase};

/// The delivery as Markdown. For a run that has not ended, it says so and gives the account so far.
pub fn delivery(state: &RunState, storage: &Storage) -> String {
    let mut page = page(state);
    if *storage == Storage::Memory {
        page.heading(2, "Storage");
        page.paragraph("This run was kept in-memory. Its record is in no file, and cannot be recovered once its process ends.");
    }
    page.finish()
}

/// What is still owed: as it was fixed at the end, or else as it is now.
fn unresolved(state: &RunState) -> Vec<Unresolved> {
    match state.ending() {
        Some(ending) => ending.unresolved.clone(),
        None => state.unresolved(&[]),
    }
}

/// The outcome in a word or two, and then in a sentence.
pub fn headline(state: &RunState, criteria: &[CriterionProgress]) -> (&'static str, String) {
    let verified = criteria.iter().filter(|one| one.state == CriterionState::Verified).count();
    let counts = state.counts();
    let tally = format!(
        "Criteria verified: {verified} of {}. Steps accepted: {} of {}.",
        criteria.len(),
        counts.accepted,
        counts.steps
    );
    match state.ending() {
        None => ("Not finished.", tally),
        Some(ending) if ending.is_complete() => ("Complete.", tally),
        Some(ending) => {
            let reason = ending.reason.as_deref().map(|reason| reason.trim_end_matches('.'));
            let reason = phrase::after_colon(reason);
            ("Not complete.", format!("{tally} The run ended `{}`{reason}.", ending.outcome))
        }
    }
}

/// The agent's summary, under a heading that says whose words they are.
pub fn summary(page: &mut Markdown, state: &RunState) {
    if let Some(summary) = state.summary() {
        page.heading(2, "An agent's own summary");
        if !state.ending().is_some_and(|ending| ending.is_complete()) {
            page.paragraph("Whatever this says, the run is not complete.");
        }
        page.quote(summary);
    }
}

pub(crate) fn page(state: &RunState) -> Markdown {
    let criteria = CriterionProgress::all(state, &[]);
    let outcome = state.ending().map_or("not ended", |ending| &ending.outcome);
    let mut page = Markdown::titled(state, &format!("Delivery: {outcome}"));
    let (lead, tally) = headline(state, &criteria);
    page.lead(lead, &tally);
    write_overview(&mut page, state);
    page.section(2, "Unresolved", unresolved(state).iter().map(phrase::unresolved));
    write_criteria(&mut page, state, &criteria);
    write_checks(&mut page, state);
    write_final_review(&mut page, state);
    for disclosure in disclosures(state) {
        page.section(2, disclosure.title, disclosure.items);
    }
    page.section(2, "Steps", StepProgress::all(state).iter().map(step_line));
    write_files(&mut page, state);
    summary(&mut page, state);
    page
}

fn write_overview(page: &mut Markdown, state: &RunState) {
    page.start_list();
    if let Some(contract) = state.ledger().contract() {
        page.item(0, &format!("Goal: {}", contract.goal()));
    }
    let mode = state.mode().map_or(String::new(), |mode| format!(", {mode}"));
    page.item(0, &format!("Run: `{}`, with the flow `{}`{mode}", state.id(), state.flow().name()));
    page.item(0, &format!("Status: `{}`", state.ledger().status()));
    page.item(0, &format!("Independence: {}", independence(state)));
}

fn write_criteria(page: &mut Markdown, state: &RunState, criteria: &[CriterionProgress]) {
    if criteria.is_empty() {
        return;
    }
    page.heading(2, "Criteria");
    page.start_list();
    for criterion in criteria {
        page.item(0, &format!("`{}` is {}: {}", criterion.id, criterion.state, criterion.text));
        if let Some(evidence) = &criterion.evidence {
            let executor = criterion.executor.as_ref().map_or("the record", |name| name.as_str());
            page.item(1, &format!("Evidence, as {executor} claims: {evidence}"));
            let checks = criterion.checks_in_words(state);
            let checks = if checks.is_empty() { "none ran" } else { &checks };
            page.item(1, &format!("Checks: {checks}"));
        }
        if let Some(reviewer) = &criterion.reviewer {
            page.item(1, &format!("Reviewer: {}", phrase::reviewer(Some(reviewer))));
        }
    }
}

fn write_checks(page: &mut Markdown, state: &RunState) {
    let checks = CheckProgress::all(state);
    let lines = checks.iter().map(|check| format!("`{}` {}", check.name, check.summary));
    page.section(2, "Checks that the engine ran", lines);
}

fn write_final_review(page: &mut Markdown, state: &RunState) {
    let Some(review) = state.ledger().last_review() else { return };
    page.heading(2, "Review of the whole result");
    page.paragraph(&format!("Passed by {}:", phrase::reviewer(review.by.as_ref())));
    page.quote(&review.verdict.summary);
    page.section(3, "Notes, which block nothing", &review.verdict.notes);
}

fn step_line(step: &StepProgress) -> String {
    let attempts =
        if step.attempts > 1 { format!(", {} attempts", step.attempts) } else { String::new() };
    format!("`{}` ({}{attempts}): {}", step.id, step.standing(), step.action)
}

fn write_files(page: &mut Markdown, state: &RunState) {
    let files = disclosures::changed_files(state);
    let lines = files.iter().map(|file| format!("`{}`: {}", file.path, phrase::change(file)));
    page.section(2, "Files changed", lines);
}
