//! The bullet and the box that a line starts with.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tick {
    Open,
    Done,
    /// A mark such as `-` or `~`, whose meaning differs from one author to the next.
    Other(char),
}

pub(super) struct Marker<'a> {
    /// In columns.
    pub(super) indent: usize,
    pub(super) has_bullet: bool,
    /// A number such as `1.2` that stands in the place of a bullet.
    pub(super) outline: Option<&'a str>,
    pub(super) tick: Option<Tick>,
    /// The rest of the line.
    pub(super) text: &'a str,
}

impl<'a> Marker<'a> {
    pub(super) fn of(line: &'a str) -> Self {
        let is_margin = |c: char| c.is_whitespace() || matches!(c, '>' | '\u{200b}' | '\u{feff}');
        let mut text = line.trim_start_matches(is_margin);
        let margin = line[..line.len() - text.len()].chars();
        let indent = margin.fold(0, |at, c| if c == '\t' { at / 4 * 4 + 4 } else { at + 1 });
        let mut marker = Self { indent, has_bullet: false, outline: None, tick: None, text };
        while let Some((bullet, rest)) = split_bullet(text) {
            let number = bullet.trim_end_matches(['.', ')']);
            let outline = if number.contains('.') { Some(number) } else { None };
            text = rest.trim_start();
            if let Some((tick, text)) = split_box(text, true) {
                return Self { has_bullet: true, outline, tick: Some(tick), text, indent };
            } else if !rest.is_empty() && rest.len() == text.len() {
                // With no space after it, this opens a word, as in `*very*` or `-1`.
                break;
            } else if !marker.has_bullet {
                marker.has_bullet = true;
                marker.text = if outline.is_some() { marker.text } else { text };
            }
        }
        if let Some((tick, text)) = split_box(marker.text, false) {
            (marker.tick, marker.text) = (Some(tick), text);
        }
        marker.text = marker.text.trim_end();
        marker
    }
}

/// Splits off a bullet, or a number such as `1.`, `1)` or `1.2`.
fn split_bullet(text: &str) -> Option<(&str, &str)> {
    let split_before = |rest: &str| text.split_at(text.len() - rest.len());
    if let Some(rest) = text.strip_prefix(['-', '*', '+', '•', '◦', '▪', '·', '–', '—', '−'])
    {
        return Some(split_before(rest));
    }
    let rest = text.strip_prefix(|c: char| c.is_ascii_digit())?;
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some(rest) = rest.strip_prefix(')') {
        return Some(split_before(rest));
    }
    let (number, rest) = split_before(rest);
    if number.contains('.') { Some((number, rest)) } else { None }
}

/// Splits off a box such as `[ ]`, `[x]` or `☐`.
fn split_box(text: &str, after_bullet: bool) -> Option<(Tick, &str)> {
    if let Some(rest) = text.strip_prefix(['☐', '☑', '☒']) {
        let tick = if text.starts_with('☐') { Tick::Open } else { Tick::Done };
        return Some((tick, rest.trim_start_matches('\u{fe0f}').trim()));
    }
    // Converters to Markdown escape the brackets.
    let inside = text.strip_prefix('\\').unwrap_or(text).strip_prefix('[')?;
    let (end, _) = inside.char_indices().take(6).find(|(_, c)| *c == ']')?;
    let (inside, rest) = (inside[..end].trim_end_matches('\\'), &inside[end + 1..]);
    let mut marks = inside.chars().filter(|c| !c.is_whitespace() && *c != '\u{fe0f}');
    let tick = match (marks.next(), marks.next()) {
        (None, _) => Tick::Open,
        (Some('x' | 'X' | 'х' | 'Х' | '×' | '✓' | '✔' | '✅'), None) => Tick::Done,
        // A letter or digit is a label or a citation, as in `[P]` and `[1]`.
        (Some(mark), None) if after_bullet && !mark.is_alphanumeric() => Tick::Other(mark),
        _ => return None,
    };
    let is_link =
        (rest.starts_with('(') && inside != " ") || (!after_bullet && rest.starts_with(':'));
    if is_link {
        return None;
    }
    // Kiro marks an optional task as `[ ]*`.
    Some((tick, rest.strip_prefix("* ").unwrap_or(rest).trim()))
}
