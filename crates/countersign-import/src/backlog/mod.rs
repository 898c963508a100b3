//! Backlog.md's task files: front matter, and then sections of Markdown. Each file is one step.

mod front_matter;

use std::collections::{HashMap, HashSet};

use countersign_contract::input::decode;
use countersign_contract::{Problem, Refusal, Step};

use crate::draft::{Draft, Item, Origin, labelled, paragraphs};
use crate::fields::Fields;
use crate::markdown::lines::{Block, Line, MarkdownFile, excerpt, split_front_matter};
use crate::markdown::marker::{Marker, Tick};
use crate::notes::{clip, list, quote};
use crate::{Source, family, markdown};

/// The fields that have a place of their own in a step.
const USED: [&str; 6] = ["id", "title", "status", "dependencies", "parent_task_id", "ordinal"];

const CRITERIA_HEADING: &str = "acceptance criteria";

/// Whether `text` is a task file. Checklists have front matter too, so more than a title is asked for.
pub(crate) fn recognises(text: &str) -> bool {
    let Some((yaml, body)) = split_front_matter(text) else { return false };
    let has = |name: &str| {
        yaml.lines().any(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(':')))
    };
    let has_criteria = || {
        body.lines()
            .any(|line| line.trim_matches(['#', ' ']).eq_ignore_ascii_case(CRITERIA_HEADING))
    };
    has("id") && has("title") && has("status") && (has("created_date") || has_criteria())
}

/// A task that the caller named by its file. If it is done, it is a claim to be checked.
pub(crate) fn read_file(text: &str, source: &Source<'_>) -> Result<Draft, Refusal> {
    let mut reader = Reader::default();
    reader.read_task(text, "");
    let mut draft = reader.finish(source)?;
    for item in &mut draft.items {
        item.shelved = None;
        draft.title = Some(item.step.action.clone());
    }
    Ok(draft)
}

pub(crate) fn read_folder(
    files: &[(String, Vec<u8>)],
    source: &Source<'_>,
) -> Result<Draft, Refusal> {
    source.admit_tasks(files.len())?;
    let (mut reader, mut others) = (Reader::default(), Vec::new());
    for (name, content) in files {
        let text = decode(content, &format!("{} in {}", quote(name), source.what))?;
        source.admit_parts(&crate::Format::Markdown, &text)?;
        let text = markdown::normalise(&text);
        if recognises(&text) {
            reader.read_task(&text, &clip(name, 200));
        } else {
            others.push(quote(name));
        }
    }
    if others.len() == files.len() {
        let hint = "Give a plan's file, or the folder that holds Backlog.md's tasks, such as `backlog/tasks`.";
        return Err(source.refuse("is a folder with no task file in it", hint));
    }
    if !others.is_empty() {
        let names = list(others.iter());
        reader.fields.notes.add(format_args!("Files that are not tasks were left out: {names}."));
    }
    reader.finish(source)
}

struct Task {
    item: Item,
    /// From 0 for the most urgent.
    priority: usize,
    /// Its place on the board.
    ordinal: f64,
}

#[derive(Default)]
struct Reader {
    fields: Fields,
    tasks: Vec<Task>,
    /// The tasks that have comments other than Backlog.md's own markers.
    commented: Vec<String>,
}

impl Reader {
    fn read_task(&mut self, text: &str, file_name: &str) {
        let (yaml, body) = split_front_matter(text).unwrap_or_default();
        let fields = &mut self.fields;
        let task = match front_matter::parse(yaml) {
            Ok(task) => task,
            Err(error) => {
                let message = format!("the front matter is not valid YAML: {}", error.info());
                let hint = "Put quotes around a text that holds `:` or starts with a sign.";
                // The front matter starts on the second line.
                let line = error.marker().line() + 1;
                fields.problems.push(Problem::new(file_name, message, hint).on_line(line));
                return;
            }
        };
        let title = fields.title(&task, file_name);
        let [id, status, priority, parent] = ["id", "status", "priority", "parent_task_id"]
            .map(|name| fields.text(&task, file_name, name));
        let body = Body::of(body);
        if body.has_comments {
            self.commented.push(quote(&id));
        }

        let mut step = Step::new(id, title, body.criteria).depends_on(fields.texts(
            &task,
            file_name,
            "dependencies",
        ));
        let claims =
            labelled("Criteria that are ticked, which is only a claim", &body.ticked.join(", "));
        step.context = paragraphs([body.rest, claims, fields.rest(&task, &USED)]);
        let mut item = Item::new(step, Origin::place(file_name));
        item.parent = paragraphs([parent]);
        let status = status.to_lowercase();
        match status.as_str() {
            "done" | "complete" | "completed" | "closed" => {
                (item.ticked, item.shelved) = (true, Some("done".to_owned()));
            }
            "draft" => item.shelved = Some("in draft".to_owned()),
            "cancelled" | "canceled" | "deferred" => item.shelved = Some(status),
            "" | "to do" | "todo" | "in progress" => {}
            other => {
                let (other, id) = (quote(other), quote(&item.step.id));
                fields.notes.add(format_args!("The status {other} of {id} was read as open."));
            }
        }
        let ranks = ["high", "medium", "low"];
        let priority = ranks.iter().position(|rank| rank.eq_ignore_ascii_case(&priority));
        let ordinal = fields.number(&task, file_name, "ordinal").unwrap_or(f64::INFINITY);
        self.tasks.push(Task { item, priority: priority.unwrap_or(ranks.len()), ordinal });
    }

    fn finish(mut self, source: &Source<'_>) -> Result<Draft, Refusal> {
        source.refuse_any_tag()?;
        let mut notes = self.fields.finish(source)?;
        if !self.commented.is_empty() {
            notes.add(format_args!(
                "HTML comments were left out of {}.",
                list(self.commented.iter())
            ));
        }
        self.tasks.sort_by_cached_key(|task| numbers(task.item.step.id.as_str()));
        self.tasks.sort_by(|one, other| {
            one.priority.cmp(&other.priority).then(one.ordinal.total_cmp(&other.ordinal))
        });
        let mut items: Vec<Item> = self.tasks.into_iter().map(|task| task.item).collect();
        resolve_by_number(&mut items);
        family::link(&mut items, source, &mut notes)?;
        Ok(Draft { items, is_from_tracker: true, notes, ..Draft::default() })
    }
}

/// The numbers of an id: 24 and 2 for `BACK-24.02`.
fn numbers(id: &str) -> Vec<u64> {
    let digits = id.rsplit('-').next().unwrap_or_default();
    digits.split('.').map(|part| part.parse().ok()).collect::<Option<_>>().unwrap_or_default()
}

/// A project can change the prefix and the padding of its ids, and older files still say `task-7`
/// for what is now `APP-007`. So a name that is no task's id stands for the task with its numbers.
fn resolve_by_number(items: &mut [Item]) {
    let ids: HashSet<String> = items.iter().map(|item| item.step.id.to_string()).collect();
    let by_numbers: HashMap<Vec<u64>, String> = items
        .iter()
        .map(|item| (numbers(item.step.id.as_str()), item.step.id.to_string()))
        .collect();
    let resolve = |name: &str| {
        let numbers = numbers(name);
        match by_numbers.get(&numbers) {
            Some(id) if !numbers.is_empty() && !ids.contains(name) => id.clone(),
            _ => name.to_owned(),
        }
    };
    for item in items {
        item.parent = item.parent.as_deref().map(resolve);
        for needed in &mut item.step.depends_on {
            *needed = resolve(needed.as_str()).into();
        }
    }
}

/// What follows the front matter.
struct Body {
    /// The section of acceptance criteria, without its boxes.
    criteria: String,
    /// The numbers of the criteria that are ticked.
    ticked: Vec<String>,
    rest: String,
    has_comments: bool,
}

impl Body {
    fn of(text: &str) -> Self {
        let (mut criteria, mut rest, mut ticked) = (Vec::new(), Vec::new(), Vec::new());
        let (mut criteria_level, mut box_count, mut has_comments) = (None, 0, false);
        for mut line in MarkdownFile::new(text).lines() {
            has_comments |= line.has_comment() && !is_section_marker(&line);
            if let Block::Heading(level) = line.block
                && criteria_level.is_none_or(|outer| level <= outer)
            {
                let is_of_criteria = line.heading_text().eq_ignore_ascii_case(CRITERIA_HEADING);
                criteria_level = if is_of_criteria { Some(level) } else { None };
                if is_of_criteria {
                    continue;
                }
            }
            if criteria_level.is_none() {
                rest.push(line);
                continue;
            }
            let marker = Marker::of(&line.visible);
            if line.block == Block::Text && marker.tick.is_some() {
                box_count += 1;
                if marker.tick == Some(Tick::Done) {
                    ticked.push(format!("#{box_count}"));
                }
                line.visible = format!("{}- {}", " ".repeat(marker.indent), marker.text);
            }
            criteria.push(line);
        }
        Self { criteria: excerpt(&criteria), ticked, rest: excerpt(&rest), has_comments }
    }
}

/// Whether the line is one of the comments that Backlog.md puts around a section.
fn is_section_marker(line: &Line<'_>) -> bool {
    [":BEGIN -->", ":END -->"].iter().any(|end| line.written.trim_end().ends_with(end))
}
