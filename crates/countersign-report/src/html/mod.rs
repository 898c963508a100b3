//! The HTML report, and its parts for a page of your own.
//!
//! This module takes control characters out of each text, and the templates escape it. No part has a
//! script or an inline style, so each fits a strict Content-Security-Policy.

mod changes;
mod checks;
mod templates;
mod timeline;

use countersign_machine::RunState;
use countersign_text::safe::{line, plain};
use countersign_text::{CriterionState, delivery, judging, phrase};
use minijinja::{Value, context};

pub use self::changes::{DiffPart, diff};
use self::templates::render;
pub use self::templates::{STYLE, prose, time};
use crate::Progress;
use crate::tone::Tone;
use crate::wrap::clip;

/// The most rows that a list shows without scrolling.
const LONG: usize = 20;

fn chip(tone: Tone, word: &str) -> Value {
    context! { class => tone.class(), word => line(word) }
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(show).collect()
}

/// A user's or an agent's text, made plain and without the path of the work folder.
fn clean(state: &RunState, text: &str) -> Value {
    Value::from(phrase::relative(&plain(text), state.pins_at_start()).trim())
}

/// The parts of a run's report, each as HTML that [`STYLE`] lays out. One with nothing to say is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parts {
    /// The disclosures that stand beside the outcome.
    pub headline: String,
    /// The flow's stages, and the run's place among them.
    pub stages: String,
    /// What is unresolved, and each criterion against its evidence.
    pub criteria: String,
    /// The checks on the starting files and on the work, with the end of their output.
    pub checks: String,
    /// The attempts over time, the other disclosures, an agent's summary and the budgets.
    pub history: String,
}

impl Parts {
    #[doc(hidden)]
    pub fn new(state: &RunState, progress: &Progress) -> Self {
        let context = describe(state, progress);
        let part = |name| render(name, context.clone());
        Self {
            headline: part("headline.html"),
            stages: part("stages.html"),
            criteria: part("criteria.html"),
            checks: part("checks.html"),
            history: part("history.html"),
        }
    }
}

pub(super) fn report(state: &RunState, progress: &Progress) -> String {
    let changes = changes::for_the_report(state, &progress.view.recorded_diff(state));
    render("report.html", context! { ..changes, ..describe(state, progress) })
}

fn describe(state: &RunState, progress: &Progress) -> Value {
    let view = &progress.view;
    let text = |text: &str| clean(state, text);
    let (tone, badge) = progress.badge();
    let (outcome, _) = delivery::headline(state, &progress.criteria);
    let elapsed = timeline::millis_taken(state);
    context! {
        title => text(&clip(progress.title(), 300)),
        byline => line(&progress.byline()),
        badge => chip(tone, &progress.with_headline(badge)),
        outcome,
        ended => view.result.is_some(),
        complete => view.is_complete(),
        status => view.status.as_str(),
        reason => view.result.as_ref().and_then(|result| result.reason.as_ref()).map(|reason| text(reason)),
        next => view.directive.as_ref().map(|directive| format!("{} ({})", directive.summary(), directive.role)),
        spent => countersign_text::spending::totals(&view.spent()),
        independence => delivery::independence(state),
        verified => progress.verified(),
        accepted => view.progress().accepted,
        step_count => progress.steps.len(),
        elapsed => phrase::duration(u64::try_from(elapsed).unwrap_or(u64::MAX)),
        started_at => Value::from_safe_string(time(state.started_at())),
        updated_at => Value::from_safe_string(time(state.updated_at())),
        revision => view.revision.0,
        problems => problems(state, progress),
        stages => stages(state, progress),
        returns => returns(state, progress),
        long => LONG,
        criteria => criteria(state, progress),
        lanes => timeline::lanes(state, progress),
        checks => checks::before_and_after(state, progress),
        tests => list(checks::other_facts(progress), |fact| text(fact)),
        exceptions => exceptions(state, progress),
        budgets => budgets(progress),
        disclosures => disclosures(state, progress),
        summary => state.summary().map(text),
        weight_of_summary => delivery::weight_of_summary(state),
    }
}

/// What an ended run still owes, or else the open findings.
fn problems(state: &RunState, progress: &Progress) -> Value {
    let problem = |name: &str, detail: &str| context! { name => clean(state, name), detail => clean(state, detail) };
    match &progress.view.result {
        Some(result) => list(&result.unresolved, |one| {
            problem(&format!("{} {}", one.kind, one.id), &one.detail)
        }),
        None => list(progress.view.findings(), |one| problem(&one.about, &one.detail)),
    }
}

fn stages(state: &RunState, progress: &Progress) -> Value {
    let text = |text: &str| clean(state, text);
    list(&progress.stages, |stage| {
        let (tone, word) = progress.stage_tone(stage);
        context! {
            chip => chip(tone, word),
            title => text(&stage.title),
            purpose => text(&stage.purpose),
            result => stage.result.as_deref().map(text),
            responsibility => stage.responsibility.as_deref().map(text),
            next => stage.next.as_deref().map(text),
        }
    })
}

/// The ways back from one stage to an earlier one.
fn returns(state: &RunState, progress: &Progress) -> Vec<Value> {
    let mut returns = Vec::new();
    for stage in &progress.stages {
        for (to, link) in progress.returns_from(stage) {
            returns.push(context! {
                from => clean(state, &stage.title),
                to => clean(state, &progress.stages[to].title),
                when => clean(state, &link.labels.join("; ")),
                until => clean(state, &link.until.join(", or ")),
            });
        }
    }
    returns
}

fn criteria(state: &RunState, progress: &Progress) -> Value {
    let text = |text: &str| clean(state, text);
    let mut criteria: Vec<_> = progress.criteria.iter().collect();
    // In a list that scrolls, what is not verified comes first.
    if criteria.len() > LONG {
        criteria.sort_by_key(|one| one.state == CriterionState::Verified);
    }
    list(criteria, |one| {
        context! {
            chip => chip(Tone::of_criterion(one.state), one.state.as_str()),
            id => one.id.as_str(),
            text => text(&one.text),
            evidence => one.evidence.as_deref().map(text),
            checks => one.checks_in_words(state),
            reviewer => one.reviewer.as_ref().map(|by| text(&phrase::reviewer(Some(by)))),
        }
    })
}

/// The exceptions that are not granted. Those that are stand beside the outcome.
fn exceptions(state: &RunState, progress: &Progress) -> Value {
    list(progress.unsettled_exceptions(), |status| {
        context! {
            chip => chip(Tone::of_exception(status.state), &format!("{} {}", status.id, status.kind)),
            text => clean(state, &judging::exception(status)),
        }
    })
}

fn budgets(progress: &Progress) -> Value {
    list(&progress.budgets, |budget| {
        let (_, name) = phrase::budget(budget.counter);
        context! {
            name => phrase::capital(name),
            left => budget.left,
            limit => budget.limit,
        }
    })
}

/// The disclosures by kind.
fn disclosures(state: &RunState, progress: &Progress) -> Value {
    list(progress.disclosures.chunk_by(|one, next| one.kind == next.kind), |alike| {
        let kind = alike[0].kind;
        let items = list(alike, |one| clean(state, &one.detail));
        context! { title => kind.title(), is_headline => kind.is_headline(), items }
    })
}
