//! The layout of five fixed pages that show the current state.

use std::collections::HashMap;

use countersign_contract::Status;
use countersign_graph::Subject;
use countersign_machine::{Event, RunState};

use super::records;
use crate::markdown::Markdown;
use crate::phrase;

/// A page, the events that can alter it, and how it is written.
type Page = (&'static str, fn(&Event) -> bool, fn(&RunState) -> Markdown);

const PAGES: [Page; 4] = [
    ("task.md", |event| matches!(event, Event::Started(_) | Event::Contract { .. }), task),
    ("plan.md", |event| is_new_plan(event) || moves_the_cursor(event), plan),
    ("evidence.md", |event| is_new_plan(event) || matches!(event, Event::Evidence(_)), evidence),
    (
        "reviews.md",
        |event| {
            is_new_plan(event)
                || matches!(event, Event::Verdict(_) | Event::Decision(_) | Event::Setback(_))
        },
        reviews,
    ),
];

fn is_new_plan(event: &Event) -> bool {
    matches!(event, Event::Planned(_) | Event::Inherited(_))
}

fn moves_the_cursor(event: &Event) -> bool {
    matches!(event, Event::StepAccepted(_) | Event::StepSkipped { .. } | Event::StepReopened(_))
}

pub(super) fn pages(state: &RunState, from: usize) -> Vec<(String, String)> {
    let new = &state.history()[from..];
    let altered =
        PAGES.iter().filter(|(_, alters, _)| new.iter().any(|entry| alters(&entry.event)));
    altered.map(|(path, _, write)| ((*path).to_owned(), write(state).finish())).collect()
}

fn task(state: &RunState) -> Markdown {
    let mut page = Markdown::titled(state, "Task");
    page.paragraph(&format!(
        "Run `{0}`. `countersign next {0}` says what is to be done now.",
        state.id()
    ));
    match state.ledger().contract() {
        Some(contract) => records::contract(&mut page, contract),
        None => page.paragraph("The contract is not settled yet."),
    }
    let amendments = state.history().iter().filter_map(|entry| match &entry.event {
        Event::Contract { reason: Some(reason), .. } => {
            Some(format!("By {}: {reason}", phrase::who(entry.by.as_ref())))
        }
        _ => None,
    });
    page.section(2, "Amendments", amendments);
    page
}

fn plan(state: &RunState) -> Markdown {
    let mut page =
        Markdown::titled(state, &format!("Plan, version {}", state.ledger().plan_version()));
    for record in state.ledger().steps() {
        let standing = match &record.skipped {
            Some(_) => " (skipped)",
            None if record.status == Status::AcceptedForHandoff => " (accepted)",
            None => "",
        };
        records::step(&mut page, &record.step, standing);
        record
            .skipped
            .iter()
            .for_each(|reason| page.item(0, &format!("Skipped because: {reason}")));
    }
    page
}

fn evidence(state: &RunState) -> Markdown {
    let mut page = Markdown::titled(state, "Evidence");
    page.paragraph("The latest evidence for each step. The journal has the earlier attempts.");
    let of_steps = state.ledger().steps().iter().filter_map(|record| record.evidence.as_ref());
    for hand_in in of_steps.chain(state.ledger().final_evidence()) {
        page.heading(2, &phrase::capital(&records::attempt(&hand_in.place)));
        records::provenance(&mut page, hand_in.by.as_ref(), hand_in.at, hand_in.revision);
        records::evidence(&mut page, 3, hand_in);
        hand_in.repair.iter().for_each(|note| records::repair_note(&mut page, 3, note));
    }
    page
}

fn reviews(state: &RunState) -> Markdown {
    let (history, ledger) = (state.history(), state.ledger());
    let mut page = Markdown::titled(state, "Reviews");
    page.paragraph(
        "The latest verdict at each gate of the current plan. The journal has the earlier ones.",
    );
    let verdicts =
        history.iter().enumerate().filter(|(_, entry)| matches!(entry.event, Event::Verdict(_)));
    let latest: HashMap<_, _> = verdicts
        .map(|(at, entry)| ((entry.place.subject, entry.place.step.as_ref()), at))
        .collect();
    let of_steps =
        ledger.steps().iter().map(|record| (Subject::Step, Some(&record.step.id), record.plan));
    let whole = |subject| (subject, None, ledger.plan_version());
    for (subject, step, since) in
        [whole(Subject::Plan)].into_iter().chain(of_steps).chain([whole(Subject::Final)])
    {
        let Some(&at) =
            latest.get(&(Some(subject), step)).filter(|at| history[**at].place.plan >= since)
        else {
            continue;
        };
        let entry = &history[at];
        if let Event::Verdict(ruling) = &entry.event {
            page.heading(2, &phrase::capital(&records::attempt(&entry.place)));
            records::provenance(&mut page, entry.by.as_ref(), entry.at, entry.revision);
            records::verdict(&mut page, 3, entry.by.as_ref(), ruling);
            records::checks(&mut page, 3, state, at);
        }
    }
    let turns = history.iter().filter_map(|entry| {
        let what = match &entry.event {
            Event::Decision(decision) => phrase::decision(decision),
            Event::Setback(setback) => {
                format!("{}: {}", phrase::setback(setback.kind), setback.reason)
            }
            _ => return None,
        };
        Some(format!(
            "On {}, {} {what}",
            phrase::subject(&entry.place),
            phrase::who(entry.by.as_ref())
        ))
    });
    page.section(2, "Decisions and setbacks", turns);
    page
}
