//! All runs, in groups, with those that wait for the user first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign::{Result, Revision, RunId};
use minijinja::{Value, context};

use super::{Frame, Pace};
use crate::server::Visit;
use crate::summary::{Row, Standing, Summary};
use crate::templates::render;

const ROWS: usize = 50;
const MOST_ROWS: usize = 2000;
const ITEMS_UNDER_A_ROW: usize = 8;
/// How long one frame may spend on opening runs. What it has by then is shown, and the next goes on.
const READING_TIME: Duration = Duration::from_millis(250);

pub struct ListScreen {
    /// The words of the search, in lower case.
    words: Vec<String>,
    search: String,
    rows: usize,
    live: Vec<(RunId, Revision)>,
    /// Listing the ended runs is the one read that grows with the store, so it is not done for each frame.
    all: Vec<(RunId, Revision)>,
    revisions: HashMap<RunId, Revision>,
    pace: Pace,
}

#[derive(Default)]
struct Groups {
    yours: Vec<Row>,
    running: Vec<Row>,
    undriven: Vec<Row>,
    ended: Vec<Row>,
}

impl Groups {
    fn add(&mut self, row: Row) {
        match row.standing {
            Standing::YourMove | Standing::Capped | Standing::ReadyToLand => self.yours.push(row),
            Standing::Running | Standing::AwaitsRuns => self.running.push(row),
            Standing::Undriven => self.undriven.push(row),
            _ => self.ended.push(row),
        }
    }
}

impl ListScreen {
    pub fn new(search: &str, rows: Option<usize>) -> Self {
        Self {
            words: search.split_whitespace().map(str::to_lowercase).collect(),
            search: search.trim().to_owned(),
            rows: rows.unwrap_or(ROWS).clamp(1, MOST_ROWS),
            live: Vec::new(),
            all: Vec::new(),
            revisions: HashMap::new(),
            pace: Pace::default(),
        }
    }

    pub fn draw(&mut self, visit: &Visit) -> Result<Frame> {
        self.list(visit)?;
        let mut reader = Reader {
            visit,
            revisions: &self.revisions,
            until: Instant::now() + READING_TIME,
            unread: 0,
        };
        let groups = self.groups(&mut reader);
        let live = [&groups.yours, &groups.running, &groups.undriven].into_iter().flatten();
        let costs = live.filter(|row| row.summary.parent.is_none()).filter_map(Row::cost);
        let group = |rows: &[Row]| {
            let shown = rows
                .iter()
                .take(self.rows)
                .map(|row| row.to_value(if row.has_ended() { 0 } else { ITEMS_UNDER_A_ROW }));
            context! { count => rows.len(), rows => shown.collect::<Value>() }
        };
        let has_more = [&groups.yours, &groups.running, &groups.undriven, &groups.ended]
            .iter()
            .any(|rows| rows.len() > self.rows);
        let context = context! {
            project => visit.engine.work_folder().and_then(|folder| folder.file_name()),
            search => &self.search,
            total => self.all.len(),
            unread => reader.unread,
            cost => costs.reduce(|sum, cost| sum + cost).map(|cost| cost.to_string()),
            yours => group(&groups.yours),
            running => group(&groups.running),
            undriven => group(&groups.undriven),
            ended => group(&groups.ended),
            has_more,
            more_rows => if self.rows < MOST_ROWS { Some(self.rows * 2) } else { None },
        };
        let title = match groups.yours.len() {
            0 => "Runs".to_owned(),
            waiting => format!("({waiting}) Runs"),
        };
        let html = render("list.html", context);
        Ok(Frame { title, html, is_unfinished: reader.unread > 0, ..Frame::default() })
    }

    fn list(&mut self, visit: &Visit) -> Result<()> {
        let live = visit.engine.live_revisions()?;
        let are_the_same = live.iter().map(|(id, _)| id).eq(self.live.iter().map(|(id, _)| id));
        if !are_the_same || self.pace.is_due() {
            self.all = self.pace.read(|| visit.engine.revisions())?;
            self.revisions = self.all.iter().cloned().collect();
        }
        self.revisions.extend(live.iter().cloned());
        self.live = live;
        Ok(())
    }

    /// Every live run, and the latest ended ones: one more than are shown, which tells that there are more.
    fn groups(&self, reader: &mut Reader<'_>) -> Groups {
        let live: HashSet<&RunId> = self.live.iter().map(|(id, _)| id).collect();
        let ended = self.all.iter().filter(|(id, _)| !live.contains(id));
        let mut groups = Groups::default();
        let mut worktrees_seen = HashSet::new();
        for (id, _) in self.live.iter().chain(ended) {
            if groups.ended.len() > self.rows {
                break;
            }
            let Some(summary) = reader.summary(id) else { continue };
            // A run that was continued has left its worktree to the later one, which comes first here.
            let is_continued =
                summary.unlanded_in.clone().is_some_and(|folder| !worktrees_seen.insert(folder));
            if !self.words.iter().all(|word| summary.words.contains(word)) {
                continue;
            }
            let mut row = summary.now(reader.visit);
            if is_continued && row.standing == Standing::ReadyToLand {
                row.standing = Standing::Complete;
            }
            if self.has_a_row_of_its_own(&row, &live) {
                groups.add(row.with_items(reader.items_of(&summary)));
            }
        }
        groups
    }

    /// A child is shown as an item of its parent, unless it needs the user or could be missed there.
    fn has_a_row_of_its_own(&self, row: &Row, live: &HashSet<&RunId>) -> bool {
        let Some(parent) = &row.summary.parent else { return true };
        let is_under_its_parent = if row.has_ended() {
            self.revisions.contains_key(parent)
        } else {
            live.contains(parent)
        };
        !is_under_its_parent
            || !self.words.is_empty()
            || matches!(row.standing, Standing::YourMove | Standing::Capped)
    }
}

/// Gives summaries, and opens runs for them only until its time is up.
struct Reader<'a> {
    visit: &'a Visit,
    revisions: &'a HashMap<RunId, Revision>,
    until: Instant,
    /// How many runs it had no time for.
    unread: usize,
}

impl Reader<'_> {
    fn summary(&mut self, id: &RunId) -> Option<Arc<Summary>> {
        let summaries = &self.visit.site.summaries;
        if let Some(summary) = summaries.known(id, *self.revisions.get(id)?) {
            return Some(summary);
        }
        if Instant::now() > self.until {
            self.unread += 1;
            return None;
        }
        Some(summaries.read(&self.visit.engine, id))
    }

    fn items_of(&mut self, parent: &Summary) -> Vec<Row> {
        let mut items = Vec::new();
        for child in &parent.children {
            if let Some(summary) = self.summary(child) {
                items.push(summary.now(self.visit));
            }
        }
        items
    }
}
