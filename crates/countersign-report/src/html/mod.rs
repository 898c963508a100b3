//! The HTML report. This file takes control characters out of each text, and the template escapes it.

mod changes;

use std::collections::{HashMap, HashSet};

use countersign_contract::{Route, StepId};
use countersign_graph::Subject;
use countersign_machine::{Entry, Event, RunState};
use countersign_text::safe::{line, plain};
use countersign_text::{CriterionState, delivery, judging, phrase};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value, context};

use crate::Progress;
use crate::tone::Tone;
use crate::wrap::clip;

/// The most rows that a list shows without scrolling.
const LONG: usize = 20;

fn chip(tone: Tone, word: &str) -> Value {
    context! { class => tone.class(), sign => tone.sign(), word => line(word) }
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(show).collect()
}

/// A user's or an agent's text, made plain and without the path of the work folder.
fn clean(state: &RunState, text: &str) -> Value {
    Value::from(phrase::relative(&plain(text), state.pins_at_start()).trim())
}

pub(super) fn report(state: &RunState, progress: &Progress) -> String {
    let view = &progress.view;
    let text = |text: &str| clean(state, text);
    let (tone, badge) = progress.badge();
    let (outcome, _) = delivery::headline(state, &progress.criteria);
    let elapsed = state.updated_at().since(state.started_at()).as_millis();
    let context = context! {
        title => text(&clip(progress.title(), 300)),
        byline => line(&progress.byline()),
        badge => chip(tone, &progress.with_headline(badge)),
        outcome,
        ended => view.result.is_some(),
        complete => view.is_complete(),
        status => view.status.as_str(),
        reason => view.result.as_ref().and_then(|result| result.reason.as_ref()).map(|reason| text(reason)),
        next => view.directive.as_ref().map(|directive| format!("{} ({})", directive.summary(), directive.role)),
        spent => countersign_text::spending::totals(&state.spent()),
        independence => delivery::independence(state),
        verified => progress.verified(),
        accepted => view.progress().accepted,
        step_count => progress.steps.len(),
        elapsed => phrase::duration(u64::try_from(elapsed).unwrap_or(u64::MAX)),
        started_at => state.started_at().to_string(),
        updated_at => state.updated_at().to_string(),
        revision => view.revision.0,
        problems => problems(state, progress),
        stages => stages(state, progress),
        returns => returns(state, progress),
        long => LONG,
        criteria => criteria(state, progress),
        lanes => lanes(state, progress),
        checks => checks(state, progress),
        tests => list(&progress.account_of_tests, |fact| text(fact)),
        exceptions => exceptions(state, progress),
        budgets => budgets(progress),
        disclosures => disclosures(state, progress),
        changes => changes::changes(state, &view.recorded_diff(state)),
        summary => state.summary().map(text),
        weight_of_summary => delivery::weight_of_summary(state),
    };
    // No data can make the template fail, so a failure is our fault and says so.
    let page = render(context);
    debug_assert!(page.is_ok(), "{:#}", page.unwrap_err());
    page.unwrap_or_else(|error| {
        format!("Countersign could not write this page, which is a bug: {error:#}")
    })
}

fn render(context: Value) -> Result<String, Error> {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    let mut environment = Environment::new();
    environment.set_syntax(syntax.build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_template("report.css", include_str!("../../templates/report.css"))?;
    // The name's extension is what turns HTML escaping on.
    environment.add_template("report.html", include_str!("../../templates/report.html"))?;
    environment.get_template("report.html")?.render(context)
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

fn checks(state: &RunState, progress: &Progress) -> Value {
    list(&progress.checks, |check| {
        let output = check.output.as_ref().or(check.tail.as_ref());
        context! {
            chip => chip(Tone::of_check(check), check.name.as_str()),
            summary => &check.summary,
            output => output.map(|output| clean(state, output)),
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
            percent => (u64::from(budget.left) * 100 / u64::from(budget.limit.max(1))).min(100),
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

/// Something that happened, as a dot on the timeline.
struct Dot {
    /// How far along the run it happened, from 0 to 1000.
    permille: u128,
    tone: Tone,
    label: String,
}

/// The timeline: a lane for the plan, each step and the final gate, with a dot for each thing that happened there.
fn lanes(state: &RunState, progress: &Progress) -> Vec<Value> {
    let span = state.updated_at().since(state.started_at()).as_millis().max(1);
    let planned: HashSet<&StepId> = progress.steps.iter().map(|step| &step.id).collect();
    let mut dots: HashMap<_, Vec<Dot>> = HashMap::new();
    for entry in state.history() {
        let Some((tone, what)) = describe(entry) else { continue };
        let permille = (entry.at.since(state.started_at()).as_millis() * 1000 / span).min(1000);
        let label = format!("{what} by {}, {}", phrase::who(entry.by.as_ref()), entry.at);
        // The steps that are no longer in the plan share one lane.
        let step = entry.place.step.as_ref().filter(|step| planned.contains(step));
        dots.entry((entry.place.subject, step)).or_default().push(Dot { permille, tone, label });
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
        length => percent(to.saturating_sub(from)),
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
