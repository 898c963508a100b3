//! The texts of an outline: what each item says, what it shares with others, and the background.

use std::collections::HashMap;
use std::rc::Rc;

use super::lines::{Line, excerpt};
use super::outline::{Entry, Outline, ROOT};
use crate::draft::paragraphs;
use crate::notes::clip;

/// Every step repeats its headings, so one that is longer is given whole only with its prose.
const MOST_HEADING_CHARS: usize = 200;

pub(super) struct Prose<'a> {
    lines: &'a [Line<'a>],
    outline: &'a Outline,
    /// The text of each section. That of the root is the background.
    sections: Vec<Rc<str>>,
    /// The headings above each section's items.
    headings: HashMap<usize, Option<Rc<str>>>,
    /// The texts of parents and lead-ins, by their line, so that each is made once.
    by_line: HashMap<usize, Rc<str>>,
}

impl<'a> Prose<'a> {
    pub fn of(lines: &'a [Line<'a>], outline: &'a Outline) -> Self {
        let sections = &outline.sections;
        let with_items = |at: &usize| sections[*at].has_items && sections[*at].parent == ROOT;
        let outermost: Vec<usize> = (1..sections.len()).filter(with_items).collect();
        // A section that has no item speaks of the nearest one around it that has. The title's
        // section, which has them all, speaks of the whole plan.
        let mut owners = vec![ROOT; sections.len()];
        let mut parts: Vec<Vec<String>> = vec![Vec::new(); sections.len()];
        for (at, section) in sections.iter().enumerate() {
            let is_title = section.level == 1 && outermost == [at];
            owners[at] = if section.has_items && !is_title { at } else { owners[section.parent] };
            if let Some(heading) = section.heading.map(|at| lines[at].heading_text())
                && (!section.has_items || heading.chars().count() > MOST_HEADING_CHARS)
            {
                parts[owners[at]].push(format!("{} {heading}", "#".repeat(section.level)));
            }
            parts[owners[at]].push(excerpt(section.prose.iter().map(|at| &lines[*at])));
        }
        let sections = parts.iter().map(|parts| paragraphs(parts).unwrap_or_default().into());
        Self {
            lines,
            outline,
            sections: sections.collect(),
            headings: HashMap::new(),
            by_line: HashMap::new(),
        }
    }

    /// The first heading of the first level.
    pub fn title(&self) -> Option<String> {
        let first = self.outline.sections.iter().position(|section| section.level == 1)?;
        paragraphs([self.heading(first)])
    }

    pub fn background(&self) -> Option<String> {
        paragraphs([&self.sections[ROOT]])
    }

    fn heading(&self, section: usize) -> String {
        let line = self.outline.sections[section].heading;
        clip(line.map_or("", |at| self.lines[at].heading_text()), MOST_HEADING_CHARS)
    }

    /// The headings that `entry` stands under, as one line.
    pub fn headings(&mut self, entry: &Entry) -> Option<Rc<str>> {
        if let Some(known) = self.headings.get(&entry.section) {
            return known.clone();
        }
        let mut names: Vec<String> =
            self.outline.around(entry.section).map(|at| self.heading(at)).collect();
        names.reverse();
        let path = if names.is_empty() {
            None
        } else {
            Some(format!("Section: {}", names.join(" > ")).into())
        };
        self.headings.insert(entry.section, path.clone());
        path
    }

    /// What stands below the first paragraph of `entry`.
    pub fn body(&self, entry: &Entry) -> String {
        let parts = [&entry.indented, &entry.following];
        paragraphs(parts.map(|part| excerpt(part.iter().map(|at| &self.lines[*at]))))
            .unwrap_or_default()
    }

    /// What the sections, the lead-in and the items around `entry` say, outermost first.
    pub fn shared(&mut self, entry: &Entry) -> Vec<Rc<str>> {
        let entries = &self.outline.entries;
        let mut texts = Vec::new();
        for parent in std::iter::successors(entry.parent, |at| entries[*at].parent) {
            let parent = &entries[parent];
            if !self.by_line.contains_key(&parent.line) {
                let parts = [format!("Part of: {}", parent.text), self.body(parent)];
                self.by_line.insert(parent.line, paragraphs(parts).unwrap_or_default().into());
            }
            texts.push(self.by_line[&parent.line].clone());
        }
        if let Some(at) = entry.lead_in {
            let text =
                self.by_line.entry(at).or_insert_with(|| self.lines[at].visible.trim().into());
            texts.push(text.clone());
        }
        texts.extend(self.outline.around(entry.section).map(|at| self.sections[at].clone()));
        texts.retain(|text| !text.is_empty());
        texts.reverse();
        texts
    }
}
