//! The page. The template escapes everything, and this file makes it plain first.

use std::collections::{HashMap, HashSet};

use countersign_contract::{Route, StepId};
use countersign_graph::Subject;
use countersign_machine::{CheckOutcome, Entry, Event, RunState};
use countersign_text::safe::{line, plain};
use countersign_text::{CriterionState, delivery, phrase};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value, context};

use crate::Progress;
use crate::look::Look;
use crate::wrap::clip;

/// The most rows that a list shows without scrolling.
const LONG: usize = 20;

fn chip(look: Look, word: &str) -> Value {
    context! { class => look.class(), sign => look.sign(), word => line(word) }
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(show).collect()
}

pub(super) fn report(state: &RunState, progress: &Progress) -> String {
    let view = &progress.view;
    let text = |text: &str| Value::from(phrase::relative(&plain(text), state.pins()).trim());
    // In a list that scrolls, what is not verified comes first.
    let mut criteria: Vec<_> = progress.criteria.iter().collect();
    let is_long = criteria.len() > LONG;
    criteria.sort_by_key(|one| is_long && one.state == CriterionState::Verified);
    let (look, badge) = progress.badge();
    let (verdict, _) = delivery::headline(state, &progress.criteria);
    let elapsed = state.updated_at().since(state.started_at()).as_millis();
    let problems = match &view.result {
        Some(result) => list(
            &result.unresolved,
            |one| context! { name => text(&format!("{} {}", one.kind, one.id)), detail => text(&one.detail) },
        ),
        None => list(
            view.findings(),
            |one| context! { name => text(&one.about), detail => text(&one.detail) },
        ),
    };
    let context = context! {
        title => text(&clip(progress.title(), 300)),
        byline => line(&progress.byline()),
        badge => chip(look, badge),
        verdict,
        ended => view.result.is_some(),
        complete => view.is_complete(),
        status => view.status.as_str(),
        reason => view.result.as_ref().and_then(|result| result.reason.as_ref()).map(|reason| text(reason)),
        next => view.directive.as_ref().map(|directive| format!("{} ({})", directive.summary(), directive.role)),
        independence => delivery::independence(state),
        verified => progress.verified(),
        accepted => view.progress().accepted,
        step_count => progress.steps.len(),
        elapsed => phrase::duration(u64::try_from(elapsed).unwrap_or(u64::MAX)),
        started_at => state.started_at().to_string(),
        updated_at => state.updated_at().to_string(),
        revision => view.revision.0,
        problems,
        stages => list(&progress.stages, |stage| {
            let (look, word) = progress.stage_look(stage);
            context! {
                chip => chip(look, word),
                title => text(&stage.title),
                purpose => text(&stage.purpose),
                result => stage.result.as_deref().map(text),
                responsibility => stage.responsibility.as_deref().map(text),
                next => stage.next.as_deref().map(text),
            }
        }),
        returns => list(progress.stages.iter().flat_map(|stage| progress.returns_from(stage).map(move |back| (stage, back))), |(from, (to, link))| context! {
            from => text(&from.title),
            to => text(&progress.stages[to].title),
            when => text(&link.labels.join("; ")),
            until => text(&link.until.join(", or ")),
        }),
        long => LONG,
        criteria => list(criteria, |one| context! {
            chip => chip(Look::of_criterion(one.state), one.state.as_str()),
            id => one.id.as_str(),
            text => text(&one.text),
            evidence => one.evidence.as_deref().map(text),
            checks => one.checks_in_words(state),
            reviewer => one.reviewer.as_ref().map(|by| text(&phrase::reviewer(Some(by)))),
        }),
        lanes => lanes(state, progress),
        checks => list(&progress.checks, |check| context! {
            chip => chip(if check.outcome == CheckOutcome::Passed { Look::Good } else { Look::Bad }, check.name.as_str()),
            summary => &check.summary,
            output => check.output.as_deref().map(text),
        }),
        budgets => list(&progress.budgets, |budget| context! {
            name => phrase::capital(phrase::budget(budget.counter).1),
            left => budget.left,
            limit => budget.limit,
            percent => (u64::from(budget.left) * 100 / u64::from(budget.limit.max(1))).min(100),
        }),
        disclosures => list(delivery::disclosures(state), |one| context! { title => one.title, items => list(&one.items, |item| text(item)) }),
        summary => state.summary().map(text),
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
    environment.add_template("report.css", include_str!("../templates/report.css"))?;
    // The name's extension is what turns HTML escaping on.
    environment.add_template("report.html", include_str!("../templates/report.html"))?;
    environment.get_template("report.html")?.render(context)
}

/// A row for the plan, each step and the final gate, with a mark for each thing that happened there.
fn lanes(state: &RunState, progress: &Progress) -> Value {
    let span = state.updated_at().since(state.started_at()).as_millis().max(1);
    let planned: HashSet<&StepId> = progress.steps.iter().map(|step| &step.id).collect();
    let mut marks: HashMap<_, Vec<_>> = HashMap::new();
    for entry in state.history() {
        if let Some((look, what)) = mark(entry) {
            let place = (entry.at.since(state.started_at()).as_millis() * 1000 / span).min(1000);
            let label = format!("{what} by {}, {}", phrase::who(entry.by.as_ref()), entry.at);
            let step = entry.place.step.as_ref().filter(|step| planned.contains(step));
            marks.entry((entry.place.subject, step)).or_default().push((place, look, label));
        }
    }
    let percent = |permille: u128| format!("{}.{}", permille / 10, permille % 10);
    let mut lane = |key, id: &str, title: &str, chip: Option<Value>| {
        let marks = marks.remove(&key).unwrap_or_default();
        let (from, to) =
            (marks.first().map_or(0, |mark| mark.0), marks.last().map_or(0, |mark| mark.0));
        (chip.is_some() || !marks.is_empty()).then(|| context! {
            id, chip,
            title => clip(&phrase::relative(title, state.pins()), 200),
            from => percent(from),
            length => percent(to.saturating_sub(from)),
            marks => list(marks, |(place, look, label)| context! { at => percent(place), class => look.class(), label => line(&label) }),
        })
    };
    let mut lanes = vec![
        lane((Some(Subject::Plan), None), "", "The plan", None),
        lane((Some(Subject::Step), None), "", "Steps that were replaced", None),
    ];
    for step in &progress.steps {
        let attempts = if step.attempts > 1 {
            format!(" ({} attempts)", step.attempts)
        } else {
            String::new()
        };
        let title = clip(&step.action, 160) + &attempts;
        let chip = chip(progress.step_look(step), step.standing());
        lanes.push(lane(
            (Some(Subject::Step), Some(&step.id)),
            step.id.as_str(),
            &title,
            Some(chip),
        ));
    }
    lanes.push(lane((Some(Subject::Final), None), "", "The whole result", None));
    lanes.into_iter().flatten().collect()
}

fn mark(entry: &Entry) -> Option<(Look, String)> {
    Some(match &entry.event {
        Event::Planned(_) => (Look::Now, format!("Plan {}", entry.place.plan)),
        Event::Evidence(_) => (Look::Now, format!("Attempt {}", entry.place.attempt)),
        Event::Verdict(ruling) => (
            if ruling.route == Route::Pass { Look::Good } else { Look::Bad },
            phrase::capital(phrase::ruling(ruling)),
        ),
        Event::Setback(setback) => (Look::Partial, phrase::capital(phrase::setback(setback.kind))),
        Event::Decision(decision) => {
            (Look::Partial, format!("Decision: {}", clip(&decision.choice, 40)))
        }
        _ => return None,
    })
}
