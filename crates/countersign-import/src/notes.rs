//! What the caller is told, at a length that someone will read.

use std::fmt::Display;

const MOST_NOTES: usize = 100;
const MOST_NAMED: usize = 20;

#[derive(Default)]
pub(super) struct Notes {
    kept: Vec<String>,
    omitted: usize,
}

impl Notes {
    pub(super) fn add(&mut self, note: impl Display) {
        if self.kept.len() < MOST_NOTES {
            self.kept.push(note.to_string());
        } else {
            self.omitted += 1;
        }
    }

    /// Adds one note for all of `lines`, if there are any.
    pub(super) fn add_lines(&mut self, what: &str, lines: &[usize]) {
        if !lines.is_empty() {
            let plural = if lines.len() == 1 { "" } else { "s" };
            self.add(format_args!("{what}: line{plural} {}.", list(lines.iter())));
        }
    }

    pub(super) fn finish(mut self) -> Vec<String> {
        if self.omitted > 0 {
            self.kept.push(format!("There are {} more notes.", self.omitted));
        }
        self.kept
    }
}

/// The first few of `all`, and how many more there are.
pub(super) fn list(all: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = all.len().saturating_sub(MOST_NAMED);
    let named = all.take(MOST_NAMED).map(|one| one.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// The start of `text`, on one line and with no control character.
pub(super) fn clip(text: &str, most_chars: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut clipped: String = chars.by_ref().take(most_chars).collect();
    if chars.next().is_some() {
        clipped.push('…');
    }
    clipped
}

/// A name from the file, fit for a message.
pub(super) fn quote(name: impl AsRef<str>) -> String {
    format!("`{}`", clip(name.as_ref(), 100))
}
