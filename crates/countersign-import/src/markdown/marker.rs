//! The bullet and the box that a line starts with.

use super::lines::{Block, Line};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tick {
    Open,
    Done,
    /// A mark such as `-` or `~`, whose meaning differs from one author to the next.
    Other(char),
}

pub(crate) struct Marker<'a> {
    /// In columns.
    pub(crate) indent: usize,
    pub(crate) has_bullet: bool,
    /// A number such as `1.2` that stands in the place of a bullet.
    pub(crate) outline: Option<&'a str>,
    pub(crate) tick: Option<Tick>,
    /// A star follows the box, which is how Kiro marks an optional task.
    pub(crate) is_optional: bool,
    /// The rest of the line.
    pub(crate) text: &'a str,
}

impl<'a> Marker<'a> {
    /// The marker that counts where the line stands: code has no box, and a heading no bullet.
    pub(crate) fn of_line(line: &'a Line<'_>) -> Self {
        let marker = Self::of(&line.visible);
        match line.block {
            Block::Text => marker,
            Block::Heading(_) => Self { has_bullet: false, ..Self::of(line.heading_text()) },
            Block::Fenced | Block::FrontMatter | Block::Divider => {
                Self { has_bullet: false, tick: None, ..marker }
            }
        }
    }

    pub(crate) fn of(line: &'a str) -> Self {
        let is_margin = |c: char| c.is_whitespace() || matches!(c, '>' | '\u{200b}' | '\u{feff}');
        let mut text = line.trim_start_matches(is_margin);
        let margin = line[..line.len() - text.len()].chars();
        let indent = margin.fold(0, |at, c| if c == '\t' { at / 4 * 4 + 4 } else { at + 1 });
        let mut marker =
            Self { indent, has_bullet: false, outline: None, tick: None, is_optional: false, text };
        while let Some((bullet, rest)) = split_bullet(text) {
            let number = bullet.trim_end_matches(['.', ')']);
            let outline = if number.contains('.') { Some(number) } else { None };
            text = rest.trim_start();
            if let Some((tick, rest)) = split_box(text, true) {
                return Self { has_bullet: true, outline, ..marker }.with_box(tick, rest);
            } else if !rest.is_empty() && rest.len() == text.len() {
                // With no space after it, this opens a word, as in `*very*` or `-1`.
                break;
            } else if !marker.has_bullet {
                marker.has_bullet = true;
                marker.text = if outline.is_some() { marker.text } else { text };
            }
        }
        match split_box(marker.text, false) {
            Some((tick, rest)) => marker.with_box(tick, rest),
            None => Self { text: marker.text.trim_end(), ..marker },
        }
    }

    fn with_box(self, tick: Tick, rest: &'a str) -> Self {
        let after_star = rest.strip_prefix("* ").or_else(|| rest.strip_prefix("\\* "));
        let text = after_star.unwrap_or(rest).trim();
        Self { tick: Some(tick), is_optional: after_star.is_some(), text, ..self }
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
    Some((tick, rest))
}
