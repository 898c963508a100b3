//! The attempts over time.

use std::collections::{HashMap, HashSet};

use countersign_contract::{Route, StepId};
use countersign_graph::{PlanSource, Subject};
use countersign_machine::{Entry, Event, RunState};
use countersign_text::phrase;
use countersign_text::safe::line;
use minijinja::{Value, context};

use super::{chip, list};
use crate::Progress;
use crate::tone::Tone;
use crate::wrap::clip;

/// Something that happened, as a dot on the timeline.
struct Dot {
    /// How far along the run it happened, from 0 to 1000.
    permille: u128,
    tone: Tone,
    label: String,
}

/// How long the run has taken. The wait for a landing or a recheck is no part of that.
pub(super) fn millis_taken(state: &RunState) -> u128 {
    state.ended_at().unwrap_or(state.updated_at()).since(state.started_at()).as_millis()
}

/// The timeline: a lane for the plan, each step and the final gate, with a dot for each thing that happened there.
pub(super) fn lanes(state: &RunState, progress: &Progress) -> Vec<Value> {
    let span = millis_taken(state).max(1);
    let planned: HashSet<&StepId> = progress.steps.iter().map(|step| &step.id).collect();
    let mut dots: HashMap<_, Vec<Dot>> = HashMap::new();
    for entry in state.history() {
        let Some((tone, what)) = describe(entry) else { continue };
        let permille = (entry.at.since(state.started_at()).as_millis() * 1000 / span).min(1000);
        let label =
            format!("{what} by {}, {}", phrase::who(entry.by.as_ref()), entry.at.in_words());
        // The steps that are no longer in the plan share one lane.
        let step = entry.place.step.as_ref().filter(|step| planned.contains(step));
        dots.entry((entry.place.subject, step)).or_default().push(Dot { permille, tone, label });
    }

    if state.flow().spec().plan == PlanSource::None {
        // The engine made the one step, so there was no planning to show.
        dots.remove(&(Some(Subject::Plan), None));
    }

    let mut lanes = Vec::new();
    for (subject, title) in
        [(Subject::Plan, "The plan"), (Subject::Step, "Steps that were replaced")]
    {
        if let Some(dots) = dots.get(&(Some(subject), None)) {
            lanes.push(lane(state, "", title, None, dots));
        }
    }
    for step in &progress.steps {
        let mut title = clip(&step.action, 160);
        if step.attempts > 1 {
            title.push_str(&format!(" ({} attempts)", step.attempts));
        }
        let chip = chip(progress.step_tone(step), step.standing());
        let dots = dots.remove(&(Some(Subject::Step), Some(&step.id))).unwrap_or_default();
        lanes.push(lane(state, step.id.as_str(), &title, Some(chip), &dots));
    }
    if let Some(dots) = dots.get(&(Some(Subject::Final), None)) {
        lanes.push(lane(state, "", "The whole result", None, dots));
    }
    lanes
}

fn lane(state: &RunState, id: &str, title: &str, chip: Option<Value>, dots: &[Dot]) -> Value {
    let percent = |permille: u128| format!("{}.{}", permille / 10, permille % 10);
    let from = dots.first().map_or(0, |dot| dot.permille);
    let to = dots.last().map_or(0, |dot| dot.permille);
    let dots = list(dots, |dot| {
        context! { at => percent(dot.permille), class => dot.tone.class(), label => line(&dot.label) }
    });
    context! {
        id,
        chip,
        title => clip(&phrase::relative(title, state.pins_at_start()), 200),
        from => percent(from),
        to => percent(to),
        dots,
    }
}

/// How an entry is shown on the timeline, if it is.
fn describe(entry: &Entry) -> Option<(Tone, String)> {
    Some(match &entry.event {
        Event::Planned(_) => (Tone::Now, format!("Plan {}", entry.place.plan)),
        Event::Evidence(_) => (Tone::Now, format!("Attempt {}", entry.place.attempt)),
        Event::Verdict(record) => (
            if record.route == Route::Pass { Tone::Good } else { Tone::Bad },
            phrase::capital(phrase::verdict(record)),
        ),
        Event::Setback(setback) => (Tone::Partial, phrase::capital(phrase::setback(setback.kind))),
        Event::Decision(decision) => {
            (Tone::Partial, format!("Decision: {}", clip(&decision.choice, 40)))
        }
        _ => return None,
    })
}
