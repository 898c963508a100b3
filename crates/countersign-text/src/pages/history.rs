//! The layout that keeps a page for every plan, attempt, verdict and decision.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use countersign_contract::{Contract, Step};
use countersign_machine::{Entry, Event, RunState};

use super::slot::Slot;
use super::{Edition, records};
use crate::markdown::Markdown;
use crate::phrase;

const GUIDE: &str = include_str!("../../templates/workflow-guide.md");

const PASSED_UNREVIEWED: &str =
    "by the engine, which found nothing against it. No reviewer judged this step on its own.";

pub(super) fn pages(state: &RunState, from: usize, edition: Edition) -> Vec<(String, String)> {
    let history = state.history();
    let mut contract = contract_before(state, from);
    let (mut pages, mut uses) = (Vec::new(), HashMap::new());
    for (at, entry) in history.iter().enumerate().skip(from) {
        match &entry.event {
            Event::Started(pins) => {
                pages.push(("process-id.txt".to_owned(), format!("{}\n", pins.run)));
                pages.push((
                    "workflow-guide.md".to_owned(),
                    GUIDE.replace("RUN", pins.run.as_str()),
                ));
            }
            Event::Contract { contract: new, .. } => contract = Some(new),
            _ => {}
        }
        let note = Slot::of_repair_note(entry).map(|slot| (slot, repair_page(state, entry)));
        let own = Slot::of(history, at).map(|slot| (slot, page(state, at, contract, edition)));
        for (slot, page) in note.into_iter().chain(own) {
            let used = uses.entry(slot).or_insert_with(|| slot.uses_before(history, from));
            *used += 1;
            pages.push((slot.path(*used), page.finish()));
        }
    }
    pages
}

/// The contract that was in force before the entry at `from`.
fn contract_before(state: &RunState, from: usize) -> Option<&Contract> {
    fn contract_of(entry: &Entry) -> Option<&Contract> {
        match &entry.event {
            Event::Contract { contract, .. } => Some(contract),
            _ => None,
        }
    }
    let (earlier, later) = state.history().split_at(from);
    match later.iter().find_map(contract_of) {
        Some(_) => earlier.iter().rev().find_map(contract_of),
        None => state.ledger().contract().map(|contract| &**contract),
    }
}

fn titled(state: &RunState, title: &str, entry: &Entry) -> Markdown {
    let mut page = Markdown::titled(state, title);
    records::provenance(&mut page, entry.by.as_ref(), entry.at, entry.revision);
    page
}

fn repair_page(state: &RunState, entry: &Entry) -> Markdown {
    let mut page = titled(state, &format!("Repair of {}", phrase::subject(&entry.place)), entry);
    if let Event::Evidence(hand_in) = &entry.event {
        page.paragraph("The new evidence is in the next folder.");
        if let Some(note) = &hand_in.repair {
            records::repair_note(&mut page, 2, note);
        }
    }
    page
}

fn title(entry: &Entry) -> String {
    let attempt = || records::attempt(&entry.place);
    match &entry.event {
        Event::Contract { reason: None, .. } => "Contract".to_owned(),
        Event::Contract { .. } => "Amended contract".to_owned(),
        Event::Planned(_) => format!("Plan, version {}", entry.place.plan),
        Event::Evidence(_) => format!("Evidence for {}", attempt()),
        Event::Verdict(_) | Event::StepAccepted(_) => format!("Verdict on {}", attempt()),
        Event::Setback(_) => format!("Setback at {}", attempt()),
        Event::Decision(_) => format!("Decision on {}", attempt()),
        _ => "Recheck".to_owned(),
    }
}

/// The page of the entry at `at`, which must have a [`Slot`].
fn page(state: &RunState, at: usize, contract: Option<&Contract>, edition: Edition) -> Markdown {
    let entry = &state.history()[at];
    let who = phrase::who(entry.by.as_ref());
    let mut page = titled(state, &title(entry), entry);
    match &entry.event {
        Event::Contract { contract, reason } => {
            if let Some(reason) = reason {
                page.lead("Why it was amended:", reason);
            }
            records::contract(&mut page, contract);
        }
        Event::Planned(version) => {
            if let Some(note) = &version.repair {
                records::repair_note(&mut page, 2, note);
            }
            records::plan_background(&mut page, state);
            for step in finished_steps(&state.history()[..at]) {
                records::step(&mut page, step, " (finished earlier)", edition);
            }
            for step in version.steps.steps() {
                let is_ticked = version.ticked.contains(&step.id);
                let standing = if is_ticked { " (ticked, which is only a claim)" } else { "" };
                records::step(&mut page, step, standing, edition);
            }
        }
        Event::Evidence(hand_in) => {
            records::evidence(&mut page, 2, hand_in);
            let changes = state.ledger().files().between(entry.files.0, entry.files.1);
            records::changes(&mut page, &changes, contract, edition);
        }
        Event::Verdict(record) => records::verdict(&mut page, 2, entry.by.as_ref(), record),
        Event::StepAccepted(_) => page.lead("Passed", PASSED_UNREVIEWED),
        Event::Setback(setback) => {
            page.paragraph(&format!("{who} {}:", phrase::setback(setback.kind)));
            page.quote(&setback.reason);
        }
        Event::Decision(decision) => {
            page.paragraph(&format!("{who} {}", phrase::decision(decision)))
        }
        Event::Rechecked { renewed: true } => {
            page.lead("Renewed.", "The evidence holds for the files as they were then.")
        }
        _ => page.lead("Not renewed.", "The evidence is still stale."),
    }
    if matches!(entry.event, Event::Verdict(_) | Event::StepAccepted(_) | Event::Rechecked { .. }) {
        records::gate(&mut page, 2, state, at, edition);
    }
    page
}

/// The steps that were finished at the end of `history`. The ledger knows only the present, so this
/// follows the cursor through the history again.
fn finished_steps(history: &[Entry]) -> Vec<&Step> {
    let (mut steps, mut cursor, mut skipped) = (Vec::<&Arc<Step>>::new(), 0, HashSet::new());
    for entry in history {
        match &entry.event {
            Event::Inherited(inheritance) => {
                steps.extend(inheritance.steps.iter().map(|inherited| &inherited.step));
                cursor = steps.len();
            }
            Event::Planned(version) => {
                for replaced in steps.drain(cursor..) {
                    skipped.remove(&replaced.id);
                }
                steps.extend(version.steps.steps());
            }
            Event::StepAccepted(_) | Event::StepSkipped { .. } => {
                if let Event::StepSkipped { step, .. } = &entry.event {
                    skipped.insert(step);
                }
                cursor = steps.len().min(cursor + 1);
                cursor +=
                    steps[cursor..].iter().take_while(|step| skipped.contains(&step.id)).count();
            }
            Event::StepReopened(id) => {
                cursor = steps[..cursor].iter().position(|step| step.id == *id).unwrap_or(cursor);
                skipped.remove(id);
            }
            _ => {}
        }
    }
    steps[..cursor].iter().map(|step| &***step).collect()
}
