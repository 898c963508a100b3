//! Gives every line of a file an owner: an item, or a section.

use std::mem::take;

use super::lines::{Block, Line};
use super::marker::{Marker, Tick};
use super::shape::Shape;

/// The index of the section that stands for the whole file.
pub(super) const ROOT: usize = 0;

/// An item of the plan. Its lines are known by their index.
pub(super) struct Entry {
    pub line: usize,
    indent: usize,
    /// Its first paragraph.
    pub text: String,
    /// What is indented below it.
    pub indented: Vec<usize>,
    /// What follows it without an indent, up to the next item, rule or heading.
    pub following: Vec<usize>,
    pub tick: Option<Tick>,
    pub is_optional: bool,
    /// The entry that it is nested in.
    pub parent: Option<usize>,
    pub section: usize,
    /// The line that introduces it and its neighbours, such as `**In the parser:**`.
    pub lead_in: Option<usize>,
}

/// A heading and what stands under it.
#[derive(Default)]
pub(super) struct Section {
    /// The index of the heading's line. The root has none.
    pub heading: Option<usize>,
    pub level: usize,
    pub parent: usize,
    /// Its lines that belong to no item.
    pub prose: Vec<usize>,
    /// Whether it, or a section within it, has an item.
    pub has_items: bool,
}

/// Who gets the lines that are not indented below an item.
#[derive(Clone, Copy, Default)]
enum Owner {
    #[default]
    Section,
    /// An item of a list.
    ListItem(usize),
    /// An item that is a heading of this level. It also gets the rules and subheadings below it.
    Heading(usize, usize),
}

#[derive(Default)]
pub(super) struct Outline {
    pub entries: Vec<Entry>,
    /// In the file's order, so each comes after its parent.
    pub sections: Vec<Section>,
    /// The numbers of the lines with a bullet that is neither an item nor nested in one.
    pub bare_bullets: Vec<usize>,
}

impl Outline {
    pub fn of(lines: &[Line<'_>], shape: &Shape) -> Self {
        let mut reader = Reader { lines, shape, outline: Self::default(), place: Place::default() };
        reader.outline.sections.push(Section::default());
        for at in 0..lines.len() {
            reader.read_line(at);
        }
        reader.end_list();
        reader.outline
    }

    /// The sections from `section` outwards, without the root.
    pub fn around(&self, section: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(section), |at| Some(self.sections[*at].parent))
            .take_while(|at| *at != ROOT)
    }
}

/// Where the reader is.
#[derive(Default)]
struct Place {
    section: usize,
    /// Whether list items with no box are items here, once that has been asked.
    takes_list: Option<bool>,
    owner: Owner,
    /// The item whose heading this is under.
    heading_entry: Option<usize>,
    /// The entries that more can still be nested in, outermost first.
    open: Vec<usize>,
    /// The outermost entries since the last heading or rule.
    list: Vec<usize>,
    lead_in: Option<usize>,
    /// Whether the last line was part of an entry's first paragraph.
    in_paragraph: bool,
}

struct Reader<'a> {
    lines: &'a [Line<'a>],
    shape: &'a Shape,
    outline: Outline,
    place: Place,
}

impl Reader<'_> {
    fn read_line(&mut self, at: usize) {
        let line = &self.lines[at];
        let marker = Marker::of_line(line);
        let in_paragraph = take(&mut self.place.in_paragraph);
        match (line.block, self.place.owner) {
            (Block::Heading(level), _) => self.heading(at, level, &marker),
            (Block::FrontMatter, _) | (Block::Divider, Owner::Heading(..)) => self.keep(at),
            (Block::Divider, _) => self.end_list(),
            // The first line of a block of code decides for all of it.
            (Block::Fenced, _) if at > 0 && self.lines[at - 1].block == Block::Fenced => {
                self.keep(at)
            }
            _ if line.is_blank() => self.keep(at),
            (Block::Text, _) if in_paragraph && continues_paragraph(&marker) => {
                if let Some(entry) = self.outline.entries.last_mut() {
                    entry.text.extend([" ", marker.text]);
                }
                self.place.in_paragraph = true;
            }
            _ => self.block(at, &marker),
        }
    }

    /// A line that starts an item, or any other text.
    fn block(&mut self, at: usize, marker: &Marker<'_>) {
        // Nothing more can be nested in an entry that is indented as far as this line.
        let entries = &self.outline.entries;
        while self.place.open.pop_if(|open| entries[*open].indent >= marker.indent).is_some() {}
        let is_outer_bullet = marker.has_bullet && self.place.open.is_empty();
        if marker.tick.is_some() || (is_outer_bullet && self.takes_list()) {
            self.list_item(at, marker);
            return;
        }
        if is_outer_bullet {
            // A bullet in the same list as the boxes is their sibling, and not a part of the last one.
            if let Owner::ListItem(entry) = self.place.owner
                && self.outline.entries[entry].following.is_empty()
                && !self.lines[at - 1].is_blank()
            {
                self.place.owner = Owner::Section;
            }
            if !matches!(self.place.owner, Owner::Heading(..)) {
                self.outline.bare_bullets.push(self.lines[at].number);
            }
        }
        self.keep(at);
    }

    fn takes_list(&mut self) -> bool {
        let heading = self.outline.sections[self.place.section].heading;
        *self.place.takes_list.get_or_insert_with(|| {
            self.shape.takes_list_under(heading.map_or("", |at| self.lines[at].heading_text()))
        })
    }

    /// Gives the line to whoever owns the text here.
    fn keep(&mut self, at: usize) {
        let Outline { entries, sections, .. } = &mut self.outline;
        match (self.place.open.last(), self.place.owner) {
            (Some(entry), _) => entries[*entry].indented.push(at),
            (None, Owner::ListItem(entry) | Owner::Heading(entry, _)) => {
                entries[entry].following.push(at)
            }
            (None, Owner::Section) => sections[self.place.section].prose.push(at),
        }
    }

    fn heading(&mut self, at: usize, level: usize, marker: &Marker<'_>) {
        let is_item = marker.tick.is_some() || self.shape.is_task_heading(at);
        let indent = Marker::of(&self.lines[at].visible).indent;
        let entries = &self.outline.entries;
        while self.place.open.pop_if(|open| entries[*open].indent >= indent).is_some() {}
        let is_subheading = matches!(self.place.owner, Owner::Heading(_, outer) if outer < level);
        if !is_item && (is_subheading || !self.place.open.is_empty()) {
            self.keep(at);
            return;
        }
        self.end_list();
        let parent = self
            .outline
            .around(self.place.section)
            .find(|outer| self.outline.sections[*outer].level < level)
            .unwrap_or(ROOT);
        self.place = Place { section: parent, ..Place::default() };
        if is_item {
            // A heading's number is its id, which that of a bullet is not.
            let text = if marker.tick.is_some() {
                item_text(marker)
            } else {
                self.lines[at].heading_text().to_owned()
            };
            let entry = self.add_entry(at, text, marker);
            self.place.owner = Owner::Heading(entry, level);
            self.place.heading_entry = Some(entry);
        } else {
            self.place.section = self.outline.sections.len();
            self.outline.sections.push(Section {
                heading: Some(at),
                level,
                parent,
                ..Section::default()
            });
        }
    }

    fn list_item(&mut self, at: usize, marker: &Marker<'_>) {
        let is_outermost = self.place.open.is_empty();
        if is_outermost
            && !marker.text.is_empty()
            && let Some(lead_in) = self.take_lead_in()
        {
            self.place.lead_in = Some(lead_in);
        }
        let entry = self.add_entry(at, item_text(marker), marker);
        if is_outermost {
            // A box with no text is no step, so what follows it would reach nobody.
            self.place.owner =
                if marker.text.is_empty() { Owner::Section } else { Owner::ListItem(entry) };
            self.place.list.push(entry);
        }
        self.place.open.push(entry);
        self.place.in_paragraph = true;
    }

    /// Takes back the last paragraph, if it is one line that introduces what follows.
    fn take_lead_in(&mut self) -> Option<usize> {
        let Outline { entries, sections, .. } = &mut self.outline;
        let before = match self.place.owner {
            Owner::ListItem(entry) => &mut entries[entry].following,
            Owner::Section if self.place.list.is_empty() => &mut sections[self.place.section].prose,
            _ => return None,
        };
        let position = before.iter().rposition(|at| !self.lines[*at].is_blank())?;
        let at = before[position];
        let stands_alone =
            self.lines[..at].last().is_none_or(|line| line.is_blank() || line.block != Block::Text);
        if !stands_alone || !is_label(&self.lines[at]) {
            return None;
        }
        before.truncate(position);
        Some(at)
    }

    fn add_entry(&mut self, line: usize, text: String, marker: &Marker<'_>) -> usize {
        let section = self.place.section;
        for outer in self.outline.around(section).collect::<Vec<_>>() {
            // An entry with no text may turn out to be no step.
            self.outline.sections[outer].has_items |= !text.is_empty();
        }
        self.outline.entries.push(Entry {
            line,
            indent: marker.indent,
            text,
            indented: Vec::new(),
            following: Vec::new(),
            tick: marker.tick,
            is_optional: marker.is_optional,
            parent: self.place.open.last().copied().or(self.place.heading_entry),
            section,
            lead_in: self.place.lead_in,
        });
        self.outline.entries.len() - 1
    }

    /// Where text follows only the last of several items, it is about them all, as a checkpoint is.
    fn end_list(&mut self) {
        let Outline { entries, sections, .. } = &mut self.outline;
        if let [earlier @ .., last] = &self.place.list[..]
            && !earlier.is_empty()
            && earlier.iter().all(|entry| entries[*entry].following.is_empty())
        {
            let prose = &mut sections[self.place.section].prose;
            prose.append(&mut entries[*last].following);
        }
        self.place = Place { section: self.place.section, ..Place::default() };
    }
}

fn item_text(marker: &Marker<'_>) -> String {
    match marker.outline {
        Some(id) => format!("{id}: {}", marker.text),
        None => marker.text.to_owned(),
    }
}

/// Whether a line right below an item's text goes on with it. A tag or a table's row does not.
fn continues_paragraph(marker: &Marker<'_>) -> bool {
    let is_tag = marker.text.starts_with('<') && marker.text.ends_with('>');
    let is_row = marker.text.starts_with('|');
    !marker.has_bullet && marker.tick.is_none() && !marker.text.is_empty() && !is_tag && !is_row
}

/// Whether the line is such as `In the parser:` or `**Parser**`, as against `**Expected: it passes.**`.
fn is_label(line: &Line<'_>) -> bool {
    let text = line.visible.trim();
    let words = text.trim_matches('*');
    let is_bold = text.starts_with("**") && text.ends_with("**");
    line.block == Block::Text
        && (words.ends_with(':') || (is_bold && !words.contains([':', '.', '!'])))
}
