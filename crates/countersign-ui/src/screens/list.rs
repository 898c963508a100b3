//! All runs, in groups, with those that wait for the user first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign::{Result, Revision, RunId};
use minijinja::{Value, context};

use super::Frame;
use crate::listing::Listing;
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
    /// Whether a frame has had every run that it needed.
    was_whole: bool,
    /// Whether the runs that there were have all been read, for a search.
    has_read_ahead: bool,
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
            was_whole: false,
            has_read_ahead: false,
        }
    }

    pub fn draw(&mut self, visit: &Visit) -> Result<Frame> {
        let live = visit.engine.live_revisions()?;
        let listing = visit.site.listings.of(visit, &live)?;
        let mut reader = Reader {
            visit,
            live: live.iter().map(|(id, revision)| (id, *revision)).collect(),
            listing: &listing,
            until: Instant::now() + READING_TIME,
            unread: 0,
        };
        let groups = self.groups(&live, &mut reader);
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
            total => listing.in_order.len(),
            unread => reader.unread,
            cost => costs.reduce(|sum, cost| sum + cost).map(|cost| cost.to_string()),
            yours => group(&groups.yours),
            at_work => groups.running.iter().filter(|row| row.standing == Standing::Running).count(),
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
        // Once the user has their list, the time in which they read it makes their first search quick.
        if self.was_whole && self.words.is_empty() && !self.has_read_ahead {
            reader.read_ahead();
            self.has_read_ahead = reader.unread == 0;
        }
        self.was_whole |= reader.unread == 0;
        Ok(Frame { title, html, is_unfinished: reader.unread > 0, ..Frame::default() })
    }

    /// Every live run, every run that is ready to land, and the latest ended ones: one more than are shown,
    /// which tells that there are more.
    fn groups(&self, live: &[(RunId, Revision)], reader: &mut Reader<'_>) -> Groups {
        let all = reader.listing.in_order.iter();
        let ended: Vec<&RunId> = all.filter(|id| !reader.live.contains_key(id)).collect();
        let mut groups = Groups::default();
        let mut worktrees_seen = HashSet::new();
        for id in live.iter().map(|(id, _)| id).chain(ended) {
            let has_enough_ended = groups.ended.len() > self.rows;
            if has_enough_ended && !reader.listing.with_worktree.contains(id) {
                continue;
            }
            // An id begins with its goal's first words, so most of what a search seeks is found at once.
            let is_urgent = !self.words.is_empty() && self.finds(id.as_str());
            let Some(summary) = reader.summary(id, is_urgent) else { continue };
            // A run that was continued has left its worktree to the later one, which comes first here.
            let is_continued =
                summary.unlanded_in.clone().is_some_and(|folder| !worktrees_seen.insert(folder));
            if !self.finds(&summary.words) {
                continue;
            }
            let mut row = summary.now(reader.visit);
            if is_continued && row.standing == Standing::ReadyToLand {
                row.standing = Standing::Complete;
            }
            if self.has_a_row_of_its_own(&row, reader) {
                groups.add(row.with_items(reader.items_of(&summary)));
            }
        }
        groups
    }

    fn finds(&self, text: &str) -> bool {
        self.words.iter().all(|word| text.contains(word))
    }

    /// A child is shown as an item of its parent, unless it needs the user or could be missed there.
    fn has_a_row_of_its_own(&self, row: &Row, reader: &Reader<'_>) -> bool {
        let Some(parent) = &row.summary.parent else { return true };
        let is_under_its_parent = if row.has_ended() {
            reader.listing.revisions.contains_key(parent)
        } else {
            reader.live.contains_key(parent)
        };
        !is_under_its_parent
            || !self.words.is_empty()
            || matches!(row.standing, Standing::YourMove | Standing::Capped)
    }
}

/// Gives summaries, and opens runs for them only until its time is up.
struct Reader<'a> {
    visit: &'a Visit,
    live: HashMap<&'a RunId, Revision>,
    listing: &'a Listing,
    until: Instant,
    /// How many runs it had no time for.
    unread: usize,
}

impl Reader<'_> {
    fn summary(&mut self, id: &RunId, is_urgent: bool) -> Option<Arc<Summary>> {
        let revision = *self.live.get(id).or(self.listing.revisions.get(id))?;
        let summaries = &self.visit.site.summaries;
        if let Some(summary) = summaries.known(id, revision) {
            return Some(summary);
        }
        if !is_urgent && Instant::now() > self.until {
            self.unread += 1;
            return None;
        }
        Some(summaries.read(&self.visit.engine, id))
    }

    /// Spends the rest of its time on runs that no screen has needed yet.
    fn read_ahead(&mut self) {
        for id in &self.listing.in_order {
            self.summary(id, false);
            if self.unread > 0 {
                break;
            }
        }
    }

    fn items_of(&mut self, parent: &Summary) -> Vec<Row> {
        let mut items = Vec::new();
        for child in &parent.children {
            if let Some(summary) = self.summary(child, false) {
                items.push(summary.now(self.visit));
            }
        }
        items
    }
}
