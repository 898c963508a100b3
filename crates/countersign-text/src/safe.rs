//! Keeps what users and agents wrote from being taken for anything but text.

use std::borrow::Cow;
use std::ops::Range;

const ESCAPE: char = '\u{1b}';

/// Makes `text` safe for a terminal: it has no escape sequence, no character that reorders text, and
/// no control character but newline and tab.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let text = without_escapes(text).replace("\r\n", "\n");
    let kept = text.chars().filter_map(|c| match c {
        '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        c if is_unsafe(c) => None,
        c => Some(c),
    });
    Cow::Owned(kept.collect())
}

pub(crate) fn is_unsafe(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        // XML cannot hold these two.
        '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    }
}

/// Drops terminal escape sequences. None reaches past the end of its line, so a broken one hides little.
pub(crate) fn without_escapes(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once(ESCAPE) else { return text.into() };
    let mut kept = first.to_owned();
    for piece in rest.split(ESCAPE) {
        kept.push_str(&piece[escape_length(piece)..]);
    }
    kept.into()
}

/// How much of `text`, which follows an escape character, belongs to the escape sequence.
fn escape_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    // Most sequences are some bytes of one range, and then one visible character that ends them.
    let through_final = |from: usize, inner: Range<u8>| {
        let end = from + bytes[from..].iter().take_while(|byte| inner.contains(byte)).count();
        if bytes.get(end).is_some_and(u8::is_ascii_graphic) { end + 1 } else { end }
    };
    match bytes.first() {
        // A control sequence, such as a colour.
        Some(b'[') => through_final(1, 0x20..0x40),
        // A string, such as a window's title, which a bell ends.
        Some(b']' | b'P' | b'X' | b'^' | b'_') => match text.find(['\u{7}', '\n']) {
            Some(at) if bytes[at] == b'\n' => at,
            Some(bell) => bell + 1,
            None => text.len(),
        },
        _ => through_final(0, 0x20..0x30),
    }
}

/// Plain text on one line.
pub fn line(text: &str) -> Cow<'_, str> {
    let text = plain(text);
    if text.contains(['\n', '\t']) || text.trim().len() != text.len() {
        return text.split_whitespace().collect::<Vec<_>>().join(" ").into();
    }
    text
}

/// Text in a fenced block that nothing in it can close. Unsafe characters are spelled out and not
/// dropped, so that nothing in a file can be hidden from its reviewer.
pub(crate) fn fenced(text: &str) -> String {
    fenced_as("text", text)
}

/// Like [`fenced`], for a text in the `language`.
pub(crate) fn fenced_as(language: &str, text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) { shown.extend(c.escape_unicode()) } else { shown.push(c) }
    }
    let text = shown;
    let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
