//! Markdown checklists, and plain lists where there is no box at all.

mod label;
mod lines;
mod marker;

use std::rc::Rc;

use countersign_contract::{Refusal, Step};

use self::label::Dependencies;
use self::lines::{Block, Line, MarkdownFile};
use self::marker::{Marker, Tick};
use super::notes::{Notes, clip, quote};
use super::{Draft, Item, Origin, Source, paragraphs};

/// Every step repeats its headings, its parent and its section's prose, so those are kept short.
const MOST_TITLE_CHARS: usize = 200;
const MOST_PROSE_CHARS: usize = 1000;

/// A file that has too many boxes in this much of it is refused before the rest is parsed.
const OPENING_BYTES: usize = 1 << 20;

pub(super) fn read(text: &str, source: &Source<'_>) -> Result<Draft, Refusal> {
    source.refuse_any_tag()?;
    let text = without_colours(text).replace("\r\n", "\n").replace('\r', "\n");
    if text.len() > OPENING_BYTES {
        let opening = MarkdownFile::new(&text[..text.floor_char_boundary(OPENING_BYTES)]);
        source.admit_items(opening.lines().filter(|line| marker(line).tick.is_some()).count())?;
    }
    let file = MarkdownFile::new(&text);
    let has_boxes = file.lines().any(|line| marker(&line).tick.is_some());
    let mut reader = Reader { has_boxes, ..Reader::default() };
    for line in file.lines() {
        reader.read_line(&line);
        source.admit_items(reader.entries.len())?;
    }
    Ok(reader.finish())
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

fn marker<'a>(line: &'a Line<'_>) -> Marker<'a> {
    let marker = Marker::of(&line.visible);
    match line.block {
        Block::Text => marker,
        Block::Heading(_) => Marker { has_bullet: false, ..Marker::of(heading_text(line)) },
        Block::Fenced | Block::Divider => Marker { has_bullet: false, tick: None, ..marker },
    }
}

fn heading_text<'a>(line: &'a Line<'_>) -> &'a str {
    let text = line.visible.trim().trim_start_matches('#');
    text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text).trim()
}

/// An item of the list.
struct Entry {
    line: usize,
    indent: usize,
    /// Its first paragraph.
    text: String,
    /// The rest of what is indented below it.
    details: String,
    ticked: bool,
    parent: Option<usize>,
    section: Rc<str>,
}

#[derive(Default)]
struct Reader {
    has_boxes: bool,
    title: Option<String>,
    headings: Vec<(usize, String)>,
    /// The text between the last heading and its first item.
    prose: String,
    /// The headings and the prose, once an item has asked for them.
    section: Option<Rc<str>>,
    entries: Vec<Entry>,
    /// The entries that more can still be nested in, outermost first.
    open: Vec<usize>,
    /// Whether the last line was part of an entry's first paragraph.
    in_paragraph: bool,
    notes: Notes,
    /// The lines with a box in a code block or a comment.
    hidden_boxes: Vec<usize>,
    /// The lines with a box in the middle of their text.
    stray_boxes: Vec<usize>,
    /// The lines with a bullet and no box.
    bare_bullets: Vec<usize>,
}

impl Reader {
    fn read_line(&mut self, line: &Line<'_>) {
        let marker = marker(line);
        let is_tag = marker.text.starts_with('<') && marker.text.ends_with('>');
        let continues = std::mem::take(&mut self.in_paragraph) && !is_tag;
        if marker.tick.is_none() {
            self.note_box(line);
        }
        match line.block {
            Block::Heading(level) if marker.tick.is_none() => {
                self.heading(level, heading_text(line))
            }
            Block::Divider => self.open.clear(),
            // A line that held only a comment leaves no trace.
            _ if marker.text.is_empty() && marker.tick.is_none() && !marker.has_bullet => {
                if line.visible == line.written
                    && let Some(entry) = self.open.last()
                {
                    self.entries[*entry].details.push('\n');
                }
            }
            Block::Text if continues && !marker.has_bullet && marker.tick.is_none() => {
                if let Some(entry) = self.entries.last_mut() {
                    entry.text.extend([" ", marker.text]);
                }
                self.in_paragraph = true;
            }
            _ => {
                // Nothing more can be nested in an entry that is indented as far as this line.
                while self.open.pop_if(|at| self.entries[*at].indent >= marker.indent).is_some() {}
                let is_plain_item = !self.has_boxes && marker.has_bullet && self.open.is_empty();
                if marker.tick.is_some() || is_plain_item {
                    self.entry(line.number, &marker);
                    self.in_paragraph = line.block == Block::Text;
                } else {
                    self.other_text(line, &marker);
                }
            }
        }
    }

    /// Remembers a box on a line that is no item.
    fn note_box(&mut self, line: &Line<'_>) {
        let has_box = |text: &str| ["[ ]", "[x]", "[X]"].iter().any(|form| text.contains(form));
        let is_hidden = line.block == Block::Fenced || !has_box(&line.visible);
        if is_hidden && (has_box(line.written) || Marker::of(line.written).tick.is_some()) {
            self.hidden_boxes.push(line.number);
        } else if !is_hidden {
            self.stray_boxes.push(line.number);
        }
    }

    fn heading(&mut self, level: usize, text: &str) {
        let text = clip(text, MOST_TITLE_CHARS);
        if level == 1 && self.title.is_none() {
            self.title = paragraphs([&text]);
        }
        // The prose of a section still holds in its subsections, but that of the title is about the file.
        let is_subsection =
            self.headings.last().is_some_and(|(last, _)| 1 < *last && *last < level);
        if !is_subsection {
            self.prose.clear();
        }
        self.headings.retain(|(outer, _)| *outer < level);
        self.headings.push((level, text));
        self.section = None;
        self.open.clear();
    }

    fn entry(&mut self, line: usize, marker: &Marker<'_>) {
        if let Some(Tick::Other(mark)) = marker.tick {
            let mark = quote(format!("[{mark}]"));
            self.notes.add(format_args!("The box {mark} (line {line}) was read as not ticked."));
        }
        let section = self.section.get_or_insert_with(|| {
            let names: Vec<&str> = self.headings.iter().map(|(_, name)| name.as_str()).collect();
            let path = if names.is_empty() {
                String::new()
            } else {
                format!("Section: {}", names.join(" > "))
            };
            let parts = [path, clip(self.prose.trim(), MOST_PROSE_CHARS)];
            paragraphs(parts).unwrap_or_default().into()
        });
        self.entries.push(Entry {
            line,
            indent: marker.indent,
            text: marker.outline.map_or(marker.text.into(), |id| format!("{id}: {}", marker.text)),
            details: String::new(),
            ticked: marker.tick == Some(Tick::Done),
            parent: self.open.last().copied(),
            section: section.clone(),
        });
        self.open.push(self.entries.len() - 1);
    }

    fn other_text(&mut self, line: &Line<'_>, marker: &Marker<'_>) {
        if let Some(entry) = self.open.last() {
            self.entries[*entry].details.extend([line.visible.trim_end(), "\n"]);
            return;
        }
        if marker.has_bullet {
            self.bare_bullets.push(line.number);
        }
        if self.section.is_none() && line.block == Block::Text {
            self.prose.extend([line.visible.trim(), " "]);
            self.prose.truncate(self.prose.floor_char_boundary(5 * MOST_PROSE_CHARS));
        }
    }

    fn finish(mut self) -> Draft {
        let texts: Vec<&str> = self.entries.iter().map(|entry| entry.text.trim()).collect();
        let split = label::split_ids(&texts);
        let ids: Vec<&str> = split.iter().map(|(id, _)| id.as_str()).collect();
        let mut dependencies = Dependencies::among(&ids);
        let (mut items, mut empty, mut in_words) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, (id, text)) in self.entries.iter().zip(&split) {
            let (labels, action) = label::split_labels(text);
            let details = dedent(&entry.details);
            let (action, details) =
                if action.is_empty() { (&*details, "") } else { (action, &*details) };
            if action.is_empty() {
                empty.push(entry.line);
                continue;
            }
            let (needed, is_whole) = dependencies.read(action);
            if !is_whole {
                in_words.push(entry.line);
            }
            let parent =
                entry.parent.map(|at| format!("Part of: {}", clip(texts[at], MOST_TITLE_CHARS)));
            let mut step = Step::new(id.as_str(), action, action).depends_on(needed);
            let (parent, labels) = (parent.unwrap_or_default(), labels.join(" "));
            step.context = paragraphs([&*entry.section, &parent, &labels, details]);
            let origin = Origin { line: Some(entry.line), ..Origin::default() };
            items.push(Item { step, ticked: entry.ticked, shelved: None, origin });
        }
        if !self.has_boxes {
            self.notes.add("The file has no boxes, so each outermost list item is a step.");
        }
        for (what, lines) in [
            ("Bullets with no box are not steps", &self.bare_bullets),
            ("Boxes in code blocks and comments are not steps", &self.hidden_boxes),
            ("Boxes that do not start a line or a list item are not steps", &self.stray_boxes),
            ("Items with no text are not steps", &empty),
            ("Dependencies that could not be read as ids are only kept as text", &in_words),
        ] {
            self.notes.add_lines(what, lines);
        }
        Draft { title: self.title, items, notes: self.notes }
    }
}

/// Without the margin that all of its lines share.
fn dedent(text: &str) -> String {
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = text.lines().filter(|line| !line.is_empty()).map(margin).min().unwrap_or(0);
    let lines: Vec<&str> = text.lines().map(|line| line.get(shared..).unwrap_or("")).collect();
    lines.join("\n").trim().to_owned()
}
