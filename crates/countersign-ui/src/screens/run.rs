//! One run: where it stands, its evidence, its diff, and the moves that are open.

use std::collections::HashMap;
use std::sync::Arc;

use countersign::agents::spent_in_words;
use countersign::parallel::{ItemProgress, ItemStage};
use countersign::work::{Attempt, Diff};
use countersign::{Actor, Error, ErrorCode, LogLine, Result, Revision, Run, RunId, View, html};
use minijinja::{Value, context};

use super::{Frame, decision};
use crate::moves::files_digest;
use crate::pace::Pace;
use crate::server::Visit;
use crate::summary::{Row, Standing, Summary};
use crate::templates::{explain, render};

const MOST_LOG_LINES: usize = 300;
const MOST_ATTEMPTS: usize = 60;
const MOST_ITEMS: usize = 500;
const MOST_STALE_FILES: usize = 5;

pub struct RunScreen {
    id: String,
    attempt: Option<Revision>,
    skip: usize,
    /// The handles keep these runs in memory, so that a frame reads only what is new in their journals.
    run: Option<Run>,
    children: HashMap<RunId, Run>,
    record: Option<Record>,
    files: Files,
    pace: Pace,
}

/// What changes only with the run's revision.
struct Record {
    revision: Revision,
    attempts: Vec<Attempt>,
    context: Value,
}

/// What changes with the work folder too.
#[derive(Default)]
struct Files {
    /// The digest of the diff that `html` shows.
    drawn: String,
    html: Arc<str>,
    next_skip: Option<usize>,
    context: Value,
}

impl RunScreen {
    pub fn new(id: String, attempt: Option<Revision>, skip: usize) -> Self {
        Self {
            id,
            attempt,
            skip,
            run: None,
            children: HashMap::new(),
            record: None,
            files: Files::default(),
            pace: Pace::default(),
        }
    }

    pub fn draw(&mut self, visit: &Visit) -> Result<Frame> {
        let run = visit.engine.run(&self.id)?;
        self.run = Some(run.clone());
        // The view is read first. If the run moves while the rest is read, the frame carries the older
        // revision, and so no move can be made from it.
        let view = run.view()?;
        let (record, is_new) = match self.record.take() {
            Some(record) if record.revision == view.revision => (record, false),
            _ => (Record::read(&run, &view, visit)?, true),
        };
        if is_new || self.pace.is_due() {
            let shown = self.attempt_in(&record)?;
            self.pace.read(|| self.files.read(&run, &view, shown, self.skip))?;
        }
        let summary = Arc::new(Summary::of(&run, &view));
        let row = summary.now(visit).with_items(self.items(&summary, visit));
        let driving = &visit.site.driving;
        let failure = driving.failure(run.id().as_str(), view.revision);
        let now = context! {
            row => row.to_value(MOST_ITEMS),
            spent => spent_in_words(&row.spent),
            is_user => visit.visitor.actor.is_user(),
            is_unconfirmed => visit.visitor.actor.is_unconfirmed_user(),
            can_drive => driving.is_offered(),
            failure => failure.map(|error| Value::from_safe_string(explain(&error))),
            shown_attempt => self.attempt.map(|revision| revision.0),
            skip => self.skip,
            next_skip => self.files.next_skip,
        };
        let context = context! { ..now, ..record.context.clone(), ..self.files.context.clone() };
        self.record = Some(record);
        let goal = countersign::plain(&row.summary.goal).replace('`', "");
        let waiting = if row.standing == Standing::YourMove { "(1) " } else { "" };
        Ok(Frame {
            title: format!("{waiting}{}: {goal:.80}", row.word()),
            html: render("run.html", context),
            diff: self.files.html.clone(),
            is_unfinished: false,
        })
    }

    fn attempt_in<'a>(&self, record: &'a Record) -> Result<Option<&'a Attempt>> {
        let Some(wanted) = self.attempt else { return Ok(None) };
        match record.attempts.iter().find(|attempt| attempt.revision == wanted) {
            Some(attempt) => Ok(Some(attempt)),
            None => Err(Error::new(
                ErrorCode::NotFound,
                "the run has no such attempt",
                "Open the run, and choose one there.",
            )),
        }
    }

    fn items(&mut self, parent: &Summary, visit: &Visit) -> Vec<Row> {
        let mut items = Vec::new();
        for id in &parent.children {
            let read = visit.engine.run(id).and_then(|child| {
                let summary = Summary::of(&child, &child.view()?);
                self.children.insert(id.clone(), child);
                Ok(summary)
            });
            let summary = read.unwrap_or_else(|error| Summary::of_damaged(id, &error));
            items.push(Arc::new(summary).now(visit));
        }
        items
    }
}

impl Record {
    fn read(run: &Run, view: &View, visit: &Visit) -> Result<Self> {
        let (parts, attempts, mut log) = (run.html_parts()?, run.attempts()?, run.log()?);
        log.retain(|line| !is_routine(line));
        let numbered =
            attempts.iter().zip(1_usize..).skip(attempts.len().saturating_sub(MOST_ATTEMPTS));
        let decision = match &view.directive {
            Some(directive) if visit.visitor.actor.is_user() => decision::describe(directive),
            _ => None,
        };
        let goal = view.goal().unwrap_or("No goal yet");
        let context = context! {
            revision => view.revision.0,
            whole_goal => goal,
            flow => view.flow().name(),
            mode => view.mode().map(|mode| mode.as_str()),
            branch => view.worktree().map(|worktree| worktree.branch.as_str()),
            parent => view.parent().map(RunId::as_str),
            role => view.directive.as_ref().map(|directive| directive.role.as_str()),
            is_complete => view.is_complete(),
            has_landed => view.landing().is_some(),
            has_folder => view.work_folder().is_some(),
            has_accepted_steps => view.progress().accepted > 0,
            has_undone => log.iter().any(|line| line.kind == "undo"),
            proposal => view.proposal().map(|(_, reason)| reason),
            decision,
            other_items => run.items()?.iter().filter_map(item_with_no_row).collect::<Value>(),
            attempts => numbered.map(|(one, number)| attempt(one, number)).collect::<Value>(),
            log => log.iter().rev().take(MOST_LOG_LINES).map(log_line).collect::<Value>(),
            log_length => log.len(),
            parts => context! {
                headline => Value::from_safe_string(parts.headline),
                stages => Value::from_safe_string(parts.stages),
                criteria => Value::from_safe_string(parts.criteria),
                checks => Value::from_safe_string(parts.checks),
                history => Value::from_safe_string(parts.history),
            },
        };
        Ok(Self { revision: view.revision, attempts, context })
    }
}

fn attempt(attempt: &Attempt, number: usize) -> Value {
    context! {
        number,
        revision => attempt.revision.0,
        step => attempt.step.as_ref().map(|step| step.as_str()),
        by => name_of(attempt.by.as_ref()),
        at => attempt.at.unix_millis(),
        summary => &attempt.summary,
    }
}

/// An item of a parallel plan that its run's row does not account for: it has no run, or did not land.
fn item_with_no_row(item: &ItemProgress) -> Option<Value> {
    let (tone, word) = match item.stage {
        ItemStage::Failed => ("bad", "Failed"),
        ItemStage::HeldBack => ("bad", "Held back"),
        ItemStage::Ticked => ("idle", "Ticked in the plan"),
        ItemStage::Waiting if item.run.is_none() => ("idle", "Not started"),
        _ => return None,
    };
    let run = item.run.as_ref().map(RunId::as_str);
    Some(
        context! { run, tone, word, id => item.id.as_str(), action => &item.action, detail => item.detail.as_deref() },
    )
}

/// Whether the line only tells how the engine goes about its work, or what the screen has elsewhere. A call
/// that failed is worth knowing of.
fn is_routine(line: &LogLine) -> bool {
    match line.kind {
        "claimed" | "linked" | "notice" | "tests" | "accepted" => true,
        "call" => line.text.contains(" answered after "),
        _ => line.text.starts_with("found nothing against"),
    }
}

fn log_line(line: &LogLine) -> Value {
    context! { at => line.at.unix_millis(), by => name_of(line.by.as_ref()), text => &line.text }
}

fn name_of(actor: Option<&Actor>) -> &str {
    match actor {
        Some(actor) if actor.is_user() && actor.name().is_anonymous() => "user",
        Some(actor) => actor.name().as_str(),
        None => "engine",
    }
}

impl Files {
    fn read(
        &mut self,
        run: &Run,
        view: &View,
        attempt: Option<&Attempt>,
        skip: usize,
    ) -> Result<()> {
        let (whole, progress) = (run.diff()?, run.progress()?);
        let shown = attempt.map_or(&whole, |attempt| &attempt.diff);
        self.draw(shown, skip);
        let can_land = view.is_complete()
            && view.directive.is_none()
            && view.landing().is_none()
            && view.parent().is_none()
            && !whole.files().is_empty();
        // Once the work has landed, the folder is free to move on.
        let stale = if view.is_complete() && view.landing().is_none() {
            &progress.stale.files[..]
        } else {
            &[]
        };
        self.context = context! {
            files_digest => files_digest(&whole),
            changed_files => whole.files().len(),
            shown_files => shown.files().len(),
            lands_on => if can_land { run.landing_branch().ok() } else { None },
            stale_count => stale.len(),
            stale_files => stale.iter().take(MOST_STALE_FILES).collect::<Value>(),
            checks => progress.checks.iter().map(|check| check.name.as_str()).collect::<Value>(),
        };
        Ok(())
    }

    fn draw(&mut self, diff: &Diff, skip: usize) {
        let digest = files_digest(diff);
        if digest != self.drawn {
            let part = html::diff(diff, skip);
            (self.drawn, self.html, self.next_skip) = (digest, part.html.into(), part.next);
        }
    }
}
