//! What each line of a Markdown file is.
//!
//! The Markdown parser says where code, comments and headings are. Items are then found line by
//! line, since a box that is typed or indented a little wrongly is no list item to that parser, and
//! would be lost.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// Stands in for each byte of a comment. Decoded text never holds it.
const ERASED: char = '\0';

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Block {
    Text,
    /// With its level.
    Heading(usize),
    Fenced,
    FrontMatter,
    /// A rule, or the underline of a heading.
    Divider,
}

pub(crate) struct Line<'a> {
    pub(crate) number: usize,
    pub(crate) block: Block,
    pub(crate) written: &'a str,
    /// Without its comments.
    pub(crate) visible: String,
}

impl Line<'_> {
    pub(crate) fn has_comment(&self) -> bool {
        self.visible != self.written
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.visible.trim().is_empty()
    }

    /// The words of a heading.
    pub(crate) fn heading_text(&self) -> &str {
        let text = self.visible.trim().trim_start_matches('#');
        text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text).trim()
    }
}

/// The text of `lines`, without the margin that they all share and the blank lines around them.
/// Code keeps every other byte. Prose loses the spaces at the ends of its lines.
pub(crate) fn excerpt<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> String {
    let mut rows: Vec<&str> = Vec::new();
    for line in lines {
        if line.block == Block::Fenced {
            rows.push(&line.visible);
        } else if !line.is_blank() || !line.has_comment() {
            rows.push(line.visible.trim_end());
        }
    }
    let margin = |row: &str| row.len() - row.trim_start_matches([' ', '\t']).len();
    let filled = rows.iter().filter(|row| !row.trim().is_empty());
    let shared = filled.map(|row| margin(row)).min().unwrap_or(0);
    let rows: Vec<&str> = rows.iter().map(|row| &row[shared.min(margin(row))..]).collect();
    rows.join("\n").trim_start_matches('\n').trim_end().to_owned()
}

/// A file whose lines end in `\n`.
pub(crate) struct MarkdownFile<'a> {
    written: &'a str,
    visible: String,
    /// In order. What is in none of them is text.
    blocks: Vec<(Range<usize>, Block)>,
}

impl<'a> MarkdownFile<'a> {
    pub(crate) fn new(written: &'a str) -> Self {
        let mut file = Self { written, visible: String::new(), blocks: Vec::new() };
        let body = split_front_matter(written).map_or(0, |(_, rest)| written.len() - rest.len());
        file.blocks.push((0..body, Block::FrontMatter));
        for (event, range) in Parser::new_ext(&written[body..], Options::empty()).into_offset_iter()
        {
            let range = body + range.start..body + range.end;
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    file.blocks.push((range, Block::Fenced));
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    // What stands above `---` or `===` is a heading, however many lines it has.
                    let last_line = written[range.clone()].trim_end().rfind('\n');
                    let end = last_line.map_or(range.end, |at| range.start + at + 1);
                    file.blocks.push((range.start..end, Block::Heading(level as usize)));
                    file.blocks.push((end..range.end, Block::Divider));
                }
                Event::Rule => file.blocks.push((range, Block::Divider)),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => file.erase_comments(range),
                _ => {}
            }
        }
        // Erasing nothing at the end copies the rest of the text.
        file.erase(written.len()..written.len());
        file
    }

    fn erase_comments(&mut self, mut html: Range<usize>) {
        while let Some(at) = self.written[html.clone()].find("<!--") {
            let start = html.start + at;
            let length = self.written[start..html.end].find("-->");
            html.start = length.map_or(html.end, |length| start + length + "-->".len());
            self.erase(start..html.start);
        }
    }

    /// Copies the text before `range` to `visible`, and then blanks for `range` itself. Offsets and
    /// line numbers stay the same in both texts.
    fn erase(&mut self, range: Range<usize>) {
        if let Some(before) = self.written.get(self.visible.len()..range.start) {
            self.visible.push_str(before);
            let erased =
                self.written[range].bytes().map(|b| if b == b'\n' { '\n' } else { ERASED });
            self.visible.extend(erased);
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        let mut blocks = self.blocks.iter().filter(|(range, _)| !range.is_empty()).peekable();
        let mut start = 0;
        self.written.split('\n').zip(1..).map(move |(written, number)| {
            let line = start..start + written.len();
            start = line.end + 1;
            while blocks.next_if(|(range, _)| range.end <= line.start).is_some() {}
            let block = blocks.peek().filter(|(range, _)| range.start <= line.end);
            let block = block.map_or(Block::Text, |(_, block)| *block);
            Line { number, block, written, visible: self.visible[line].replace(ERASED, "") }
        })
    }
}

/// Splits off the `key: value` lines between two `---` that some tools put first.
pub(crate) fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let after_rule = text.trim_start().strip_prefix("---")?.trim_start_matches([' ', '\t']);
    let (inside, rest) = after_rule.strip_prefix('\n')?.split_once("\n---")?;
    let (key, _) = inside.split_once(':')?;
    let is_key = key.chars().all(|c| c.is_ascii_lowercase() || matches!(c, '_' | '-'));
    if is_key { Some((inside, rest)) } else { None }
}
