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
pub(super) enum Block {
    Text,
    /// With its level.
    Heading(usize),
    Fenced,
    /// A rule, or the underline of a heading.
    Divider,
}

pub(super) struct Line<'a> {
    pub(super) number: usize,
    pub(super) block: Block,
    pub(super) written: &'a str,
    /// Without its comments.
    pub(super) visible: String,
}

/// A file whose lines end in `\n`.
pub(super) struct MarkdownFile<'a> {
    written: &'a str,
    visible: String,
    /// In order. What is in none of them is text.
    blocks: Vec<(Range<usize>, Block)>,
}

impl<'a> MarkdownFile<'a> {
    pub(super) fn new(written: &'a str) -> Self {
        let mut file = Self { written, visible: String::new(), blocks: Vec::new() };
        let body = front_matter_length(written);
        file.erase(0..body);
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

    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'a>> {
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

/// The length of the `key: value` lines between two `---` that some tools put first.
fn front_matter_length(text: &str) -> usize {
    let Some((inside, _)) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---"))
    else {
        return 0;
    };
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_lowercase() || matches!(c, '_' | '-'));
    let has_key = inside.split_once(':').is_some_and(|(key, _)| is_key(key));
    if has_key { "---\n".len() + inside.len() + "\n---".len() } else { 0 }
}
