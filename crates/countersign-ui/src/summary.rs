//! A run in a line, and how it stands for someone who comes back to it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use countersign::agents::{Cost, LiveCall, Spent};
use countersign::{
    Engine, Error, Revision, Role, Run, RunId, Timestamp, Utf8PathBuf, View, Waiting,
};
use minijinja::{Value, context};

use crate::lock;
use crate::server::Visit;

/// A driver holds no claim for a moment between two directives, which must not read as a standstill.
const BETWEEN_CLAIMS: Duration = Duration::from_secs(2);
const LONGEST_GOAL: usize = 300;

/// What a list needs of one revision of a run. It is small, so one can be kept for every run.
#[derive(Default)]
pub struct Summary {
    pub id: String,
    pub revision: u64,
    pub goal: String,
    pub parent: Option<RunId>,
    pub children: Vec<RunId>,
    /// How many items it has: its children or, in a parallel plan, its steps, of which some have no run yet.
    item_count: usize,
    spent: Spent,
    /// The worktree that holds its work, until that has landed.
    pub unlanded_in: Option<Utf8PathBuf>,
    /// The words that a search finds it by, in lower case.
    pub words: String,
    recorded: Recorded,
    stage: String,
    /// What is to be done next, or how it ended.
    detail: String,
    caveats: Vec<&'static str>,
    started_at: Timestamp,
    updated_at: Timestamp,
    ended_at: Option<Timestamp>,
}

/// How a run stands, as far as its record tells.
#[derive(Default)]
enum Recorded {
    AwaitsUser,
    Capped,
    AwaitsRuns,
    Claimed,
    Unclaimed,
    Complete,
    Landed,
    EndedShort(String),
    #[default]
    Damaged,
}

/// How a run stands now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    YourMove,
    Capped,
    ReadyToLand,
    Running,
    AwaitsRuns,
    Undriven,
    Complete,
    Landed,
    EndedShort,
    Damaged,
}

impl Summary {
    /// `view` is one of `run`.
    pub fn of(run: &Run, view: &View) -> Self {
        let (recorded, detail) = recorded(view);
        let goal = view.goal().unwrap_or("No goal yet");
        let headline = view.result.as_ref().map(|result| result.headline()).unwrap_or_default();
        let caveats: Vec<_> = headline.iter().map(|kind| kind.title()).collect();
        let outcome = view.result.as_ref().map_or("", |result| &result.outcome);
        let flow = view.flow();
        let stage = flow.spec().stages.iter().find(|stage| stage.id == view.stage());
        let words =
            format!("{} {goal:.2000} {} {outcome} {}", view.run, flow.name(), caveats.join(" "));
        Self {
            id: view.run.to_string(),
            revision: view.revision.0,
            goal: shortened(goal),
            parent: view.parent().cloned(),
            children: children_in_order(run, view),
            item_count: match view.jobs() {
                Some(_) => view.progress().steps,
                None => view.children().len(),
            },
            spent: view.spent(),
            unlanded_in: match (view.worktree(), view.landing()) {
                (Some(worktree), None) => Some(worktree.folder.clone()),
                _ => None,
            },
            words: words.to_lowercase(),
            recorded,
            stage: stage.map(|stage| stage.title.clone()).unwrap_or_default(),
            detail,
            caveats,
            started_at: view.started_at(),
            updated_at: view.updated_at(),
            ended_at: view.ended_at(),
        }
    }

    pub fn of_damaged(id: &RunId, error: &Error) -> Self {
        let (id, detail) = (id.to_string(), shortened(error.message()));
        Self { goal: id.clone(), words: id.to_lowercase(), id, detail, ..Self::default() }
    }

    /// The run as it is at this moment. Most runs need not be opened for that.
    pub fn now(self: &Arc<Self>, visit: &Visit) -> Row {
        let mut call = None;
        let standing = match &self.recorded {
            Recorded::AwaitsUser => Standing::YourMove,
            Recorded::Capped => Standing::Capped,
            Recorded::AwaitsRuns => match visit.engine.run(&self.id).and_then(|run| run.is_ready())
            {
                Ok(true) => self.unheld(visit),
                _ => Standing::AwaitsRuns,
            },
            Recorded::Claimed => match visit.engine.run(&self.id) {
                Ok(run) if self.is_still_driven(&run) => {
                    call = run.live_call().unwrap_or_default();
                    Standing::Running
                }
                _ => self.unheld(visit),
            },
            Recorded::Unclaimed => self.unheld(visit),
            // Its merge was repaired, and is being landed.
            Recorded::Complete if visit.site.driving.is_under_way(&self.id) => Standing::Running,
            // A worktree that the user has removed holds nothing to wait for.
            Recorded::Complete => match (&self.unlanded_in, &self.parent) {
                (Some(folder), None) if folder.is_dir() => Standing::ReadyToLand,
                _ => Standing::Complete,
            },
            Recorded::Landed => Standing::Landed,
            Recorded::EndedShort(_) => Standing::EndedShort,
            Recorded::Damaged => Standing::Damaged,
        };
        let mut row =
            Row { summary: self.clone(), standing, call, spent: self.spent, items: Vec::new() };
        // A live parent records what its children have spent only from time to time.
        if !self.children.is_empty()
            && !row.has_ended()
            && let Ok(spent) = visit.engine.run(&self.id).and_then(|run| run.spent())
        {
            row.spent = spent;
        }
        row
    }

    /// Whether the claim in this summary is still held, or has been answered since the summary was made.
    fn is_still_driven(&self, run: &Run) -> bool {
        run.is_ready().is_ok_and(|is_free| !is_free)
            || run.view().is_ok_and(|now| now.revision.0 != self.revision)
    }

    /// How a live run stands that nobody holds.
    fn unheld(&self, visit: &Visit) -> Standing {
        let is_handed_over = visit.site.driving.is_under_way(&self.id);
        if is_handed_over || self.has_just_moved() { Standing::Running } else { Standing::Undriven }
    }

    fn has_just_moved(&self) -> bool {
        Timestamp::from(SystemTime::now()).since(self.updated_at) < BETWEEN_CLAIMS
    }
}

/// The items of a parallel plan start in any order, and are shown in the plan's.
fn children_in_order(run: &Run, view: &View) -> Vec<RunId> {
    let mut children = view.children().to_vec();
    if view.jobs().is_some() {
        let items = run.items().unwrap_or_default().into_iter();
        let places: HashMap<_, _> = items.filter_map(|item| item.run).zip(0..).collect();
        children.sort_by_key(|child| places.get(child).copied().unwrap_or(usize::MAX));
    }
    children
}

fn recorded(view: &View) -> (Recorded, String) {
    if let Some(directive) = &view.directive {
        let recorded = match directive.waiting() {
            _ if directive.role == Role::User => Recorded::AwaitsUser,
            _ if view.is_capped() => Recorded::Capped,
            Some(Waiting::Dependencies | Waiting::End) => Recorded::AwaitsRuns,
            _ if directive.claim().is_some() => Recorded::Claimed,
            _ => Recorded::Unclaimed,
        };
        return (recorded, directive.summary());
    }
    match (&view.result, view.landing()) {
        (Some(result), _) if !result.is_complete() => {
            let reason = shortened(result.reason.as_deref().unwrap_or_default());
            (Recorded::EndedShort(result.outcome.replace('_', " ")), reason)
        }
        // The name of its parent's branch would tell a reader nothing.
        (_, Some(landing)) if landing.stopped_at.is_none() && view.parent().is_some() => {
            (Recorded::Landed, format!("As commit {:.10}", landing.commit))
        }
        (_, Some(landing)) if landing.stopped_at.is_none() => {
            (Recorded::Landed, format!("On `{}` at {:.10}", landing.into, landing.commit))
        }
        (_, Some(landing)) => (Recorded::Complete, format!("Committed on `{}`", landing.branch())),
        _ => (Recorded::Complete, "Verified by an independent review".to_owned()),
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_GOAL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A run at this moment, with its children.
pub struct Row {
    pub summary: Arc<Summary>,
    pub standing: Standing,
    pub call: Option<LiveCall>,
    /// What the calls that are over have taken, with those of its children.
    pub spent: Spent,
    items: Vec<Row>,
}

impl Row {
    /// Adds the run's children. While one is at work or waits for the user, their parent needs no driver.
    pub fn with_items(mut self, items: Vec<Row>) -> Self {
        let has_one = |standing| items.iter().any(|item| item.standing == standing);
        if matches!(self.standing, Standing::Undriven | Standing::AwaitsRuns) {
            if has_one(Standing::Running) || items.iter().any(|item| item.summary.has_just_moved())
            {
                self.standing = Standing::Running;
            } else if has_one(Standing::YourMove) && !has_one(Standing::Undriven) {
                self.standing = Standing::AwaitsRuns;
            }
        }
        Self { items, ..self }
    }

    pub fn has_ended(&self) -> bool {
        use Standing::{Complete, Damaged, EndedShort, Landed, ReadyToLand};
        matches!(self.standing, ReadyToLand | Complete | Landed | EndedShort | Damaged)
    }

    /// What its agents and its children's have reported, with the calls that are under way.
    pub fn cost(&self) -> Option<Cost> {
        let calls = [self].into_iter().chain(&self.items).filter_map(|row| row.call.as_ref());
        let under_way = calls.filter_map(|call| call.usage.cost);
        self.spent.cost.into_iter().chain(under_way).reduce(|sum, cost| sum + cost)
    }

    /// The name by which the templates know its standing, its tone, and its words for a reader.
    fn label(&self) -> (&'static str, &'static str, &str) {
        let passed = if self.summary.caveats.is_empty() { "good" } else { "partial" };
        match (self.standing, &self.summary.recorded) {
            (Standing::YourMove, _) => ("your_move", "yours", "Your move"),
            (Standing::Capped, _) => ("capped", "yours", "At its cap"),
            (Standing::ReadyToLand, _) => ("ready_to_land", passed, "Ready to land"),
            (Standing::Running, _) => ("running", "now", "Running"),
            (Standing::AwaitsRuns, _) => ("awaits_runs", "idle", "Waits for other runs"),
            (Standing::Undriven, _) => ("undriven", "paused", "No driver"),
            (Standing::Complete, _) => ("complete", passed, "Complete"),
            (Standing::Landed, _) => ("landed", passed, "Landed"),
            (_, Recorded::EndedShort(outcome)) => ("ended_short", "bad", outcome),
            _ => ("damaged", "bad", "Cannot be read"),
        }
    }

    pub fn word(&self) -> &str {
        self.label().2
    }

    /// The row for a template, with at most `most_items` of its items: the live ones, if not all fit.
    pub fn to_value(&self, most_items: usize) -> Value {
        let (summary, (standing, tone, word)) = (&self.summary, self.label());
        let mut shown: Vec<&Row> = self.items.iter().collect();
        if shown.len() > most_items {
            shown.sort_by_key(|item| item.has_ended());
            shown.truncate(most_items);
        }
        let is_done = |item: &&Row| matches!(item.standing, Standing::Complete | Standing::Landed);
        let call = self.call.as_ref().map(|call| {
            context! {
                agent => call.agent.as_str(),
                doing => &call.doing,
                since => call.started_at.unix_millis(),
            }
        });
        context! {
            id => &summary.id,
            goal => &summary.goal,
            standing,
            tone,
            word,
            has_ended => self.has_ended(),
            stage => &summary.stage,
            detail => &summary.detail,
            caveats => summary.caveats.clone(),
            call,
            cost => self.cost().map(|cost| cost.to_string()),
            started_at => summary.started_at.unix_millis(),
            updated_at => summary.updated_at.unix_millis(),
            ended_at => summary.ended_at.unwrap_or(summary.updated_at).unix_millis(),
            item_count => summary.item_count,
            items_done => self.items.iter().filter(is_done).count(),
            children => shown.iter().map(|item| item.to_value(0)).collect::<Value>(),
        }
    }
}

/// The latest summary of each run that any visitor has listed. It is kept in memory only.
#[derive(Default)]
pub struct Summaries(Mutex<HashMap<RunId, Arc<Summary>>>);

impl Summaries {
    /// The summary of the run at `revision` or later, if that has been read.
    pub fn known(&self, id: &RunId, revision: Revision) -> Option<Arc<Summary>> {
        match lock(&self.0).get(id) {
            Some(summary) if summary.revision >= revision.0 => Some(summary.clone()),
            _ => None,
        }
    }

    /// A run that cannot be read has revision 0, and so is read again whenever the store lists a later one.
    pub fn read(&self, engine: &Engine, id: &RunId) -> Arc<Summary> {
        let summary = engine.run(id).and_then(|run| Ok(Summary::of(&run, &run.view()?)));
        let summary = Arc::new(summary.unwrap_or_else(|error| Summary::of_damaged(id, &error)));
        lock(&self.0).insert(id.clone(), summary.clone());
        summary
    }
}

#[cfg(test)]
mod tests {
    use countersign::{Actor, ContractDraft, Evidence, Flow, Reply, StartOptions};

    use super::*;

    #[test]
    fn a_claim_that_is_answered_while_a_screen_is_drawn_is_no_standstill() {
        let (engine, contract) = (Engine::in_memory(), ContractDraft::new("Greet"));
        let run = engine.start(Flow::fix(), contract, StartOptions::autonomous()).unwrap();
        let (coder, ticket) =
            (Actor::agent("coder"), run.view().unwrap().directive.unwrap().ticket);
        let summary =
            Summary::of(&run, &run.claim(&coder, &ticket, Duration::from_secs(3600)).unwrap());
        assert!(summary.is_still_driven(&run));

        let done = Reply::Done(Evidence::new("Wrote it").met("c1", "It reads: hello"));
        let unclaimed = Summary::of(&run, &run.submit(&coder, &ticket, done).unwrap());
        assert!(summary.is_still_driven(&run));
        assert!(!unclaimed.is_still_driven(&run));
    }
}
