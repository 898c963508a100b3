//! The spaces that web pages, word processors and some keyboards put where a plain one is meant.
//!
//! They look the same to the author. To Markdown, `##` with a no-break space after it is no heading.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// What stands in the place of `character`, if it is such a space.
fn replacement(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => Some(" "),
        // These have no width.
        '\u{200b}' | '\u{2060}' | '\u{feff}' => Some(""),
        _ => None,
    }
}

/// `text` with plain spaces only, except in code, where each character may be meant.
pub(super) fn made_plain(text: String) -> String {
    if text.chars().all(|character| replacement(character).is_none()) {
        return text;
    }
    // Only with plain spaces does the parser see where the code is.
    let all_plain = replace_outside(&text, &[]);
    replace_outside(&text, &code_in(&all_plain))
}

/// Replaces the spaces outside `kept`, whose ranges are in order, and count the bytes of the text
/// with all of them replaced.
fn replace_outside(text: &str, kept: &[Range<usize>]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut kept = kept.iter().peekable();
    let mut offset = 0;
    for character in text.chars() {
        while kept.next_if(|range| range.end <= offset).is_some() {}
        let is_kept = kept.peek().is_some_and(|range| range.contains(&offset));
        let plain = replacement(character);
        match plain {
            Some(plain) if !is_kept => result.push_str(plain),
            _ => result.push(character),
        }
        offset += plain.map_or(character.len_utf8(), str::len);
    }
    result
}

/// What stands between fences or backticks, without the indent of a list around it.
fn code_in(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut is_fenced = false;
    for (event, range) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => is_fenced = true,
            Event::End(TagEnd::CodeBlock) => is_fenced = false,
            Event::Text(_) if is_fenced => ranges.push(range),
            Event::Code(_) => ranges.push(range.start + 1..range.end),
            _ => {}
        }
    }
    ranges
}
