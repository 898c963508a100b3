//! The delivery: what was verified and what was not, from the record alone.

use countersign_contract::{Actor, Independence, Route};
use countersign_graph::Subject;
use countersign_machine::{
    ChangedFile, Event, ExceptionState, FilesVersion, RunState, SetbackKind, Unresolved,
};

use crate::markdown::Markdown;
use crate::pages::Edition;
use crate::progress::{CheckProgress, CriterionProgress, CriterionState, StepProgress};
use crate::{Disclosure, Storage, disclosures, judging, paths, phrase, spending};

/// The delivery as Markdown. For a run that has not ended, it says so and gives the account so far.
pub fn delivery(state: &RunState, storage: &Storage) -> String {
    let mut page = page(state, Edition::Current);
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
        None => {
            let readable = judging::exceptions(state);
            state.unresolved(&[]).iter().map(|one| judging::as_readable(one, &readable)).collect()
        }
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

/// The files that the run itself changed. What a recheck found later is not its work.
pub(crate) fn changed_files(state: &RunState) -> Vec<ChangedFile> {
    let ledger = state.ledger();
    let end = state.history().iter().rfind(|entry| matches!(entry.event, Event::Ended(_)));
    let until = end.map_or(ledger.files().version(), |end| end.files.1);
    ledger
        .contract()
        .map(|contract| ledger.changed_files((FilesVersion::default(), until), contract))
        .unwrap_or_default()
}

/// The weakest grade among the passes that the run rests on, with what it means.
pub fn independence(state: &RunState) -> &'static str {
    let ledger = state.ledger();
    let of_work = ledger
        .steps()
        .iter()
        .filter_map(|record| record.review.as_ref())
        .chain(ledger.last_review());
    let since_plan = state.history().iter().filter(|entry| {
        entry.place.plan == ledger.plan_version() && entry.place.subject != Some(Subject::Step)
    });
    let others = since_plan.filter(
        |entry| matches!(&entry.event, Event::Verdict(record) if record.route == Route::Pass),
    );
    let reviewers = of_work
        .filter_map(|review| review.by.as_ref())
        .chain(others.filter_map(|entry| entry.by.as_ref()));
    match reviewers.map(|by| by.independence()).min() {
        None => "no review has passed",
        Some(Independence::Declared) => "declared (at its weakest, a reviewer only named itself)",
        Some(Independence::Launched) => {
            "launched (the engine called each reviewer itself, or had its credential)"
        }
        Some(Independence::Authenticated) => "authenticated (a credential named each reviewer)",
    }
}

/// The outcome, with the disclosures that stand beside it.
pub fn write_outcome(
    page: &mut Markdown,
    state: &RunState,
    criteria: &[CriterionProgress],
    disclosures: &[Disclosure],
) {
    let (outcome, tally) = headline(state, criteria);
    page.lead(outcome, &tally);
    for one in disclosures.iter().filter(|one| one.kind.is_headline()) {
        page.lead(format_args!("{}.", one.kind.title()), &one.detail);
    }
}

/// The other disclosures, in a section for each kind.
pub fn write_disclosures(page: &mut Markdown, disclosures: &[Disclosure]) {
    for alike in disclosures.chunk_by(|one, next| one.kind == next.kind) {
        let kind = alike[0].kind;
        if !kind.is_headline() {
            page.section(2, kind.title(), alike.iter().map(|one| &one.detail));
        }
    }
}

/// The agent's summary, under a heading that says whose words they are.
pub fn summary(page: &mut Markdown, state: &RunState) {
    write_summary(page, state, Edition::Current);
}

fn write_summary(page: &mut Markdown, state: &RunState, edition: Edition) {
    if let Some(summary) = state.summary() {
        page.heading(2, "An agent's own summary");
        if edition == Edition::Current || !state.ending().is_some_and(|ending| ending.is_complete())
        {
            page.paragraph(weight_of_summary(state));
        }
        page.quote(summary);
    }
}

/// How far a reader may trust the agent's summary.
pub fn weight_of_summary(state: &RunState) -> &'static str {
    if !state.ending().is_some_and(|ending| ending.is_complete()) {
        "Whatever this says, the run is not complete."
    } else if state.is_summary_reviewed() {
        "The reviewer who passed the result was shown this with it."
    } else {
        "No reviewer has judged this, so nothing in it is verified."
    }
}

/// The notes of the reviews before the last, and what a user said that no disclosure repeats.
fn write_remarks(page: &mut Markdown, state: &RunState) {
    let last_review = state.ledger().last_review().map(|review| review.revision);
    let (mut notes, mut said) = (Vec::new(), Vec::new());
    let mut question = "";
    for entry in state.history() {
        let by = entry.by.as_ref();
        match &entry.event {
            Event::Verdict(record) if by.is_some() && Some(entry.revision) != last_review => {
                for note in &record.verdict.notes {
                    notes.push(format!(
                        "On {}, from {}: {note}",
                        phrase::subject(&entry.place),
                        phrase::who(by)
                    ));
                }
            }
            Event::Question(asked) => question = asked,
            Event::Clarified(answer) => {
                said.push(format!("Asked \"{question}\", {} answered: {answer}", phrase::who(by)));
            }
            Event::Setback(jump)
                if jump.kind == SetbackKind::Jump && by.is_some_and(Actor::is_user) =>
            {
                said.push(format!("{} jumped to replanning: {}", phrase::who(by), jump.reason));
            }
            _ => {}
        }
    }
    page.section(2, "Notes from other reviews, which block nothing", notes);
    page.section(2, "What the user said", said);
}

pub(crate) fn page(state: &RunState, edition: Edition) -> Markdown {
    let files = changed_files(state);
    let disclosures = disclosures::in_edition(state, &files, edition);
    let criteria = CriterionProgress::all(state, &[]);
    let outcome = state.ending().map_or("not ended", |ending| &ending.outcome);
    let mut page = Markdown::titled(state, &format!("Delivery: {outcome}"));
    write_outcome(&mut page, state, &criteria, &disclosures);
    write_overview(&mut page, state);
    page.section(2, "Unresolved", unresolved(state).iter().map(phrase::unresolved));
    crate::items::write_items(&mut page, state);
    write_criteria(&mut page, state, &criteria);
    write_checks(&mut page, state);
    if edition == Edition::Current {
        write_tests(&mut page, state);
    }
    write_final_review(&mut page, state);
    if edition == Edition::Current {
        write_remarks(&mut page, state);
    }
    write_disclosures(&mut page, &disclosures);
    page.section(2, "Steps", StepProgress::all(state).iter().map(step_line));
    write_files(&mut page, &files, edition);
    write_summary(&mut page, state, edition);
    page
}

fn write_overview(page: &mut Markdown, state: &RunState) {
    page.start_list();
    if let Some(landing) = state.landing() {
        page.item(0, &format!("Work: {landing}"));
    }
    if let Some(contract) = state.ledger().contract() {
        page.item(0, &format!("Goal: {}", contract.goal()));
    }
    let mode = state.mode().map_or(String::new(), |mode| format!(", {mode}"));
    page.item(0, &format!("Run: `{}`, with the flow `{}`{mode}", state.id(), state.flow().name()));
    page.item(0, &format!("Status: `{}`", state.status()));
    page.item(0, &format!("Independence: {}", independence(state)));
    if let Some(totals) = spending::totals(&spending::until_the_end(state)) {
        page.item(0, &format!("Spent: {totals}"));
    }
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

/// The latest result of each check.
pub fn write_checks(page: &mut Markdown, state: &RunState) {
    let checks = CheckProgress::all(state);
    let lines = checks.iter().map(|check| format!("`{}` {}", check.name, check.summary));
    page.section(2, "Checks that the engine ran", lines);
}

/// The end of each passing check's output, what is known of the tests, and the exceptions that are
/// not granted. Those that are stand beside the outcome.
pub fn write_tests(page: &mut Markdown, state: &RunState) {
    for check in CheckProgress::all(state) {
        if let Some(tail) = check.tail.filter(|tail| !tail.is_empty()) {
            page.paragraph(&format!("The end of the output of `{}`:", check.name));
            page.block(&tail);
        }
    }
    page.section(2, "The tests, against the start", judging::account(state));
    let mut exceptions = judging::exceptions(state);
    exceptions.retain(|status| status.state != ExceptionState::Granted);
    let lines = exceptions
        .iter()
        .map(|status| format!("`{}` ({}): {}", status.id, status.kind, judging::exception(status)));
    page.section(2, "Exceptions that are not granted", lines);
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

/// A line for each of `files` or, where they are many, for each folder.
pub fn write_changed_files(page: &mut Markdown, files: &[ChangedFile]) {
    write_files(page, files, Edition::Current);
}

fn write_files(page: &mut Markdown, files: &[ChangedFile], edition: Edition) {
    let files = files.iter().map(|file| (file.path.as_str(), file));
    let lines = paths::lines(files, edition.bytes_for_files(), |file| phrase::change(file));
    page.section(2, "Files changed", lines);
}
