//! The layout of five fixed pages that show the current state.

use std::collections::HashMap;

use countersign_contract::Status;
use countersign_graph::Subject;
use countersign_machine::{Event, RunState};

use super::{Edition, records};
use crate::markdown::Markdown;
use crate::phrase;

struct Page {
    path: &'static str,
    /// Whether an event can change the page's text.
    is_altered_by: fn(&Event) -> bool,
    write: fn(&RunState, Edition) -> Markdown,
}

/// The fifth page is the delivery, which both layouts have.
const PAGES: [Page; 4] = [
    Page {
        path: "task.md",
        is_altered_by: |event| matches!(event, Event::Started(_) | Event::Contract { .. }),
        write: |state, _| task(state),
    },
    Page {
        path: "plan.md",
        is_altered_by: |event| is_new_plan(event) || moves_the_cursor(event),
        write: plan,
    },
    Page {
        path: "evidence.md",
        is_altered_by: |event| is_new_plan(event) || matches!(event, Event::Evidence(_)),
        write: |state, _| evidence(state),
    },
    Page {
        path: "reviews.md",
        is_altered_by: |event| {
            is_new_plan(event)
                || matches!(event, Event::Verdict(_) | Event::Decision(_) | Event::Setback(_))
        },
        write: reviews,
    },
];

fn is_new_plan(event: &Event) -> bool {
    matches!(event, Event::Planned(_) | Event::Inherited(_))
}

fn moves_the_cursor(event: &Event) -> bool {
    matches!(event, Event::StepAccepted(_) | Event::StepSkipped { .. } | Event::StepReopened(_))
}

pub(super) fn pages(state: &RunState, from: usize, edition: Edition) -> Vec<(String, String)> {
    let new_entries = &state.history()[from..];
    let mut pages = Vec::new();
    for page in &PAGES {
        if new_entries.iter().any(|entry| (page.is_altered_by)(&entry.event)) {
            pages.push((page.path.to_owned(), (page.write)(state, edition).finish()));
        }
    }
    pages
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

fn plan(state: &RunState, edition: Edition) -> Markdown {
    let mut page =
        Markdown::titled(state, &format!("Plan, version {}", state.ledger().plan_version()));
    records::plan_background(&mut page, state);
    for record in state.ledger().steps() {
        let standing = match &record.skipped {
            Some(_) => " (skipped)",
            None if record.status == Status::AcceptedForHandoff => " (accepted)",
            None => "",
        };
        records::step(&mut page, &record.step, standing, edition);
        if let Some(reason) = &record.skipped {
            page.item(0, &format!("Skipped because: {reason}"));
        }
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
        if let Some(note) = &hand_in.repair {
            records::repair_note(&mut page, 3, note);
        }
    }
    page
}

/// The position in the history of the latest verdict at each gate, in the order of the gates.
fn latest_verdicts(state: &RunState) -> Vec<usize> {
    let (history, ledger) = (state.history(), state.ledger());
    let mut latest = HashMap::new();
    for (at, entry) in history.iter().enumerate() {
        if matches!(entry.event, Event::Verdict(_)) {
            latest.insert((entry.place.subject, entry.place.step.as_ref()), at);
        }
    }
    // Each gate, with the version of the plan that brought it. Older verdicts were about something else.
    let mut gates = vec![(Subject::Plan, None, ledger.plan_version())];
    for record in ledger.steps() {
        gates.push((Subject::Step, Some(&record.step.id), record.plan));
    }
    gates.push((Subject::Final, None, ledger.plan_version()));

    let mut positions = Vec::new();
    for (subject, step, since) in gates {
        if let Some(&at) = latest.get(&(Some(subject), step))
            && history[at].place.plan >= since
        {
            positions.push(at);
        }
    }
    positions
}

fn reviews(state: &RunState, edition: Edition) -> Markdown {
    let history = state.history();
    let mut page = Markdown::titled(state, "Reviews");
    page.paragraph(
        "The latest verdict at each gate of the current plan. The journal has the earlier ones.",
    );
    for at in latest_verdicts(state) {
        let entry = &history[at];
        if let Event::Verdict(record) = &entry.event {
            page.heading(2, &phrase::capital(&records::attempt(&entry.place)));
            records::provenance(&mut page, entry.by.as_ref(), entry.at, entry.revision);
            records::verdict(&mut page, 3, entry.by.as_ref(), record);
            records::gate(&mut page, 3, state, at, edition);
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
