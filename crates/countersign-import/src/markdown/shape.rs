//! Which lines of a file are its items: its boxes, its task headings, or its list items.

use super::label::family;
use super::lines::{Block, Line};
use super::marker::Marker;

/// Headings whose lists describe the work, and are not things to do.
const ABOUT_THE_WORK: &[&str] = &[
    "assumptions",
    "background",
    "constraints",
    "context",
    "files",
    "non-goals",
    "notes",
    "open questions",
    "out of scope",
    "overview",
    "references",
    "risks",
    "summary",
];

/// How a heading is numbered, from the surest sign of a task to the least sure.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    /// `Task 1`.
    Task,
    /// `T001`, or `Step 1`.
    Step,
    /// `1.`, `1.2` or `Phase 1`.
    Plain,
}

struct Heading {
    /// The index of its line.
    at: usize,
    level: usize,
    numbering: Option<Numbering>,
    /// Whether its section, with its subsections, holds a box.
    has_box: bool,
    has_list: bool,
    /// The headings above it, as indices.
    outer: Vec<usize>,
}

pub(super) struct Shape {
    pub has_boxes: bool,
    /// The indices of the lines whose headings are items, in order.
    task_headings: Vec<usize>,
    /// Whether some list is not under a heading that only describes the work.
    has_list_of_work: bool,
}

impl Shape {
    pub fn of(lines: &[Line<'_>]) -> Self {
        let mut headings: Vec<Heading> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        let (mut has_boxes, mut has_list_of_work, mut is_about) = (false, false, false);
        for (at, line) in lines.iter().enumerate() {
            let marker = Marker::of_line(line);
            if let Block::Heading(level) = line.block {
                open.retain(|outer| headings[*outer].level < level);
                is_about = is_about_the_work(line.heading_text());
                let numbering = if is_about { None } else { numbering(line.heading_text()) };
                let outer = open.clone();
                open.push(headings.len());
                headings.push(Heading {
                    at,
                    level,
                    numbering,
                    has_box: false,
                    has_list: false,
                    outer,
                });
            }
            has_boxes |= marker.tick.is_some();
            has_list_of_work |= marker.has_bullet && !is_about;
            for heading in &open {
                headings[*heading].has_box |= marker.tick.is_some();
                headings[*heading].has_list |= marker.has_bullet;
            }
        }

        let mut tasks = innermost(&headings, Numbering::Task);
        if tasks.is_empty() && !has_boxes {
            tasks = innermost(&headings, Numbering::Step);
        }
        if tasks.is_empty() && !has_boxes {
            tasks = innermost(&headings, Numbering::Plain);
            // Numbered headings that each have a list are the sections of that list.
            if tasks.len() < 2 || tasks.iter().all(|heading| heading.has_list) {
                tasks.clear();
            }
        }
        // A file whose title is `Task 7` is about that task, and its list has the steps.
        if matches!(tasks[..], [only] if only.level == 1 && only.has_list) {
            tasks.clear();
        }
        let task_headings = tasks.iter().map(|heading| heading.at).collect();
        Self { has_boxes, task_headings, has_list_of_work }
    }

    pub fn has_task_headings(&self) -> bool {
        !self.task_headings.is_empty()
    }

    pub fn is_task_heading(&self, line_index: usize) -> bool {
        self.task_headings.binary_search(&line_index).is_ok()
    }

    /// Whether the outermost list items under `heading` are items of the plan.
    pub fn takes_list_under(&self, heading: &str) -> bool {
        let is_plain_list = !self.has_boxes && !self.has_task_headings();
        is_plain_list && !(self.has_list_of_work && is_about_the_work(heading))
    }
}

/// The headings that are numbered in this way, and hold neither another such heading nor a box.
fn innermost(headings: &[Heading], numbering: Numbering) -> Vec<&Heading> {
    let mut is_item: Vec<bool> =
        headings.iter().map(|one| one.numbering == Some(numbering) && !one.has_box).collect();
    for heading in headings.iter().filter(|one| one.numbering == Some(numbering)) {
        for outer in &heading.outer {
            is_item[*outer] = false;
        }
    }
    headings.iter().zip(is_item).filter(|(_, is_item)| *is_item).map(|(one, _)| one).collect()
}

fn numbering(heading: &str) -> Option<Numbering> {
    if task_number(heading).is_some() {
        return Some(Numbering::Task);
    }
    let mut words = words(heading);
    let first = words.next()?;
    let is_numbered = words.next().and_then(family).is_some();
    match (first.to_lowercase().as_str(), family(first).as_deref()) {
        ("step", _) if is_numbered => Some(Numbering::Step),
        ("phase", _) if is_numbered => Some(Numbering::Plain),
        (_, Some("t" | "t-" | "task" | "task-")) => Some(Numbering::Step),
        (_, Some("" | ".")) => Some(Numbering::Plain),
        _ => None,
    }
}

/// The `3` of `Task 3: Add the cache`.
pub(super) fn task_number(heading: &str) -> Option<&str> {
    let mut words = words(heading);
    let (first, number) = (words.next()?, words.next()?);
    if first.eq_ignore_ascii_case("task") && family(number).is_some() { Some(number) } else { None }
}

/// The words of a heading, without the signs around them.
fn words(heading: &str) -> impl Iterator<Item = &str> {
    let words = heading.split_whitespace();
    words
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
}

/// Whether the heading is one such as `Risks`, `4. Notes` or `Risks and mitigations`.
fn is_about_the_work(heading: &str) -> bool {
    let name = heading.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let first_topic = name.split(" and ").next().and_then(|name| name.split(" & ").next());
    first_topic.is_some_and(|topic| ABOUT_THE_WORK.contains(&topic))
}
