//! Markdown plans: checklists, task headings, and plain lists where there is neither.

mod label;
pub(crate) mod lines;
pub(crate) mod marker;
mod outline;
mod prose;
mod shape;
mod spaces;

use std::collections::HashSet;

use countersign_contract::{Refusal, Step};

use self::label::Dependencies;
use self::lines::{Block, Line, MarkdownFile};
use self::marker::{Marker, Tick};
use self::outline::{Entry, Outline};
use self::prose::Prose;
use self::shape::Shape;
use crate::Source;
use crate::draft::{Draft, Item, Origin, paragraphs};
use crate::notes::{Notes, quote};

/// A file that has too many boxes in this much of it is refused before the rest is parsed.
const OPENING_BYTES: usize = 1 << 20;

/// Reads a text that has been through [`normalise`].
pub(crate) fn read(text: &str, source: &Source<'_>) -> Result<Draft, Refusal> {
    source.refuse_any_tag()?;
    if text.len() > OPENING_BYTES {
        let opening = MarkdownFile::new(&text[..text.floor_char_boundary(OPENING_BYTES)]);
        let boxes = opening.lines().filter(|line| Marker::of_line(line).tick.is_some());
        source.admit_items(boxes.count())?;
    }
    let lines: Vec<Line<'_>> = MarkdownFile::new(text).lines().collect();
    let shape = Shape::of(&lines);
    let outline = Outline::of(&lines, &shape);
    source.admit_items(outline.entries.len())?;

    let mut notes = Notes::default();
    if shape.has_task_headings() {
        notes.add("Each heading of a task that holds no box is a step.");
    } else if !shape.has_boxes {
        notes.add("The file has no boxes, so each outermost list item is a step.");
    }
    let mut prose = Prose::of(&lines, &outline);
    let items = items(&lines, &outline, &mut prose, &mut notes);
    notes.add_lines("These bullets are not steps, and are kept as text", &outline.bare_bullets);
    note_what_is_hidden(&lines, &mut notes);
    Ok(Draft {
        title: prose.title(),
        background: prose.background(),
        items,
        is_from_tracker: false,
        notes,
    })
}

/// `text` with one kind of line ending, one kind of space, and no colour codes.
pub(crate) fn normalise(text: &str) -> String {
    spaces::made_plain(without_colours(text).replace("\r\n", "\n").replace('\r', "\n"))
}

/// A list that was captured from a terminal has colour codes around its items.
fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| {
        let after_numbers = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        after_numbers.strip_prefix('m').unwrap_or(part)
    });
    std::iter::once(first).chain(rest).collect()
}

fn items(
    lines: &[Line<'_>],
    outline: &Outline,
    prose: &mut Prose<'_>,
    notes: &mut Notes,
) -> Vec<Item> {
    let texts: Vec<&str> = outline.entries.iter().map(|entry| entry.text.trim()).collect();
    let mut split = label::split_ids(&texts);
    number_within_tasks(lines, outline, &mut split);
    let ids: Vec<&str> = split.iter().map(|(id, _)| id.as_str()).collect();
    let mut dependencies = Dependencies::among(&ids);
    let (mut items, mut empty, mut in_words, mut optional) = (vec![], vec![], vec![], vec![]);
    for (entry, (id, text)) in outline.entries.iter().zip(&split) {
        let line = lines[entry.line].number;
        if let Some(Tick::Other(sign)) = entry.tick {
            let sign = quote(format!("[{sign}]"));
            notes.add(format_args!("The box {sign} (line {line}) was read as not ticked."));
        }
        let (mut labels, action) = label::split_labels(text);
        let body = prose.body(entry);
        let (action, body) = if action.is_empty() { (body.trim(), "") } else { (action, &*body) };
        if action.is_empty() {
            empty.push(line);
            continue;
        }
        if entry.is_optional {
            optional.push(line);
            labels.meanings.push("The plan marks it as optional.".to_owned());
        }
        let (mut needed, mut is_whole) = dependencies.read(action);
        for text in prose_lines(lines, entry) {
            let (more, was_read) = dependencies.read_line(text, id);
            needed.extend(more);
            is_whole &= was_read;
        }
        if !is_whole {
            in_words.push(line);
        }
        let mut step = Step::new(id.as_str(), action, action).depends_on(needed);
        step.context = paragraphs([&labels.meanings.join(" "), body]);
        items.push(Item {
            ticked: entry.tick == Some(Tick::Done),
            is_parallel: labels.is_parallel,
            is_optional: entry.is_optional,
            section: prose.headings(entry),
            shared: prose.shared(entry),
            ..Item::new(step, Origin::line(line))
        });
    }
    notes.add_lines(
        "Optional items are steps like any other, unless you select only the rest",
        &optional,
    );
    notes.add_lines("Items with no text are not steps", &empty);
    notes.add_lines("Dependencies that could not be read as ids are only kept as text", &in_words);
    items
}

/// The text of each line below `entry` that is not code, without its bullet.
fn prose_lines<'a>(lines: &'a [Line<'_>], entry: &'a Entry) -> impl Iterator<Item = &'a str> {
    let below = entry.indented.iter().chain(&entry.following).map(|at| &lines[*at]);
    below.filter(|line| line.block == Block::Text).map(|line| Marker::of(&line.visible).text)
}

/// Where every task counts its steps from 1, `Step 2` under `Task 3` gets the id `3.2`.
fn number_within_tasks(lines: &[Line<'_>], outline: &Outline, split: &mut [(String, String)]) {
    let is_number = |id: &str| label::family(id).as_deref() == Some("");
    let mut seen = HashSet::new();
    if split.iter().all(|(id, _)| !is_number(id) || seen.insert(id)) {
        return;
    }
    let tasks: Vec<Option<&str>> = outline
        .sections
        .iter()
        .map(|section| shape::task_number(lines[section.heading?].heading_text()))
        .collect();
    for (entry, (id, _)) in outline.entries.iter().zip(split) {
        if is_number(id)
            && let Some(task) = outline.around(entry.section).find_map(|section| tasks[section])
        {
            *id = format!("{task}.{id}");
        }
    }
}

/// Names the comments, which reach nobody, and the boxes that are not items.
fn note_what_is_hidden(lines: &[Line<'_>], notes: &mut Notes) {
    let has_box = |text: &str| ["[ ]", "[x]", "[X]"].iter().any(|form| text.contains(form));
    let (mut comments, mut hidden, mut stray) = (Vec::new(), Vec::new(), Vec::new());
    for line in lines {
        if line.has_comment() {
            comments.push(line.number);
        }
        if Marker::of_line(line).tick.is_some() {
            continue;
        }
        if line.block != Block::Fenced && has_box(&line.visible) {
            stray.push(line.number);
        } else if has_box(line.written) || Marker::of(line.written).tick.is_some() {
            hidden.push(line.number);
        }
    }
    notes.add_lines("Boxes in code blocks and comments are not steps", &hidden);
    notes.add_lines("Boxes that do not start a line or a list item are not steps", &stray);
    notes.add_lines("HTML comments were left out", &comments);
}
