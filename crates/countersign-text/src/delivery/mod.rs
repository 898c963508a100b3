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
    state.ending().map_or_else(|| state.unresolved(&[]), |ending| ending.unresolved.clone())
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
            let reason = ending
                .reason
                .as_deref()
                .map_or(String::new(), |reason| format!(": {}", reason.trim_end_matches('.')));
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
    let (verdict, tally) = headline(state, &criteria);
    page.lead(verdict, &tally);
    page.start_list();
    state
        .ledger()
        .contract()
        .iter()
        .for_each(|contract| page.item(0, &format!("Goal: {}", contract.goal())));
    let mode = state.mode().map_or(String::new(), |mode| format!(", {mode}"));
    page.item(0, &format!("Run: `{}`, with the flow `{}`{mode}", state.id(), state.flow().name()));
    page.item(0, &format!("Status: `{}`", state.ledger().status()));
    page.item(0, &format!("Independence: {}", independence(state)));

    page.section(2, "Unresolved", unresolved(state).iter().map(phrase::unresolved));
    if !criteria.is_empty() {
        page.heading(2, "Criteria");
        page.start_list();
    }
    for one in &criteria {
        page.item(0, &format!("`{}` is {}: {}", one.id, one.state, one.text));
        if let Some(evidence) = &one.evidence {
            let executor = one.executor.as_ref().map_or("the record", |name| name.as_str());
            page.item(1, &format!("Evidence, as {executor} claims: {evidence}"));
            let checks = one.checks_in_words(state);
            page.item(
                1,
                &format!("Checks: {}", if checks.is_empty() { "none ran" } else { &checks }),
            );
        }
        one.reviewer
            .iter()
            .for_each(|by| page.item(1, &format!("Reviewer: {}", phrase::reviewer(Some(by)))));
    }
    page.section(
        2,
        "Checks that the engine ran",
        CheckProgress::all(state).iter().map(|check| format!("`{}` {}", check.name, check.summary)),
    );
    if let Some(review) = state.ledger().last_review() {
        page.heading(2, "Review of the whole result");
        page.paragraph(&format!("Passed by {}:", phrase::reviewer(review.by.as_ref())));
        page.quote(&review.verdict.summary);
        page.section(3, "Notes, which block nothing", &review.verdict.notes);
    }
    for disclosure in disclosures(state) {
        page.section(2, disclosure.title, disclosure.items);
    }
    let steps = StepProgress::all(state).into_iter().map(|step| {
        let attempts =
            if step.attempts > 1 { format!(", {} attempts", step.attempts) } else { String::new() };
        format!("`{}` ({}{attempts}): {}", step.id, step.standing(), step.action)
    });
    page.section(2, "Steps", steps);
    page.section(
        2,
        "Files changed",
        disclosures::changed_files(state)
            .iter()
            .map(|file| format!("`{}`: {}", file.path, phrase::change(file))),
    );
    summary(&mut page, state);
    page
}
