//! Fits text into columns, where a Japanese letter takes two.

use countersign_text::safe::line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Marks that no line of Japanese or Chinese starts with.
const CLOSING: &str = "、。，．）」』】！？ー";

/// `text` made plain, in at most `most` lines of at most `columns`. What does not fit gives way to "…".
pub(super) fn wrap(text: &str, columns: usize, most: usize) -> Vec<String> {
    let (text, columns) = (line(text), columns.max(2));
    let (mut rest, mut lines) = (&*text, Vec::new());
    while !rest.is_empty() && lines.len() < most {
        let mut end = fitting(rest, columns);
        if end < rest.len() && lines.len() + 1 == most {
            lines.push(format!("{}…", rest[..fitting(rest, columns - 1)].trim_end()));
            break;
        }
        if end < rest.len() {
            end = last_break(rest, end).unwrap_or(end);
        }
        lines.push(rest[..end].trim_end().to_owned());
        rest = rest[end..].trim_start();
    }
    lines
}

/// `text` on one line of at most `columns`.
pub(super) fn clip(text: &str, columns: usize) -> String {
    wrap(text, columns, 1).concat()
}

/// `text` in exactly `columns`.
pub(super) fn pad(text: &str, columns: usize) -> String {
    let text = clip(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

/// The length of the longest start of `text` that fits. A run of marks with no width is bounded too.
fn fitting(text: &str, columns: usize) -> usize {
    let (mut end, mut used) = (0, 0);
    for (at, c) in text.char_indices().take(columns.saturating_mul(8)) {
        used += c.width().unwrap_or(0);
        if used > columns {
            break;
        }
        end = at + c.len_utf8();
    }
    // Some sequences, such as a sign that a selector turns into an emoji, are wider than their parts.
    while text[..end].width() > columns {
        end = text.floor_char_boundary(end - 1);
    }
    end
}

/// The last place up to `end` where a line may break: at a space, or before a wide letter.
fn last_break(text: &str, end: usize) -> Option<usize> {
    let starts = text.char_indices().skip(1).take_while(|(at, _)| *at <= end);
    let breaks =
        starts.filter(|(_, c)| *c == ' ' || (c.width() == Some(2) && !CLOSING.contains(*c)));
    breaks.last().map(|(at, _)| at)
}
