//! Sets other people's text into an instruction: cut to its room, and unable to pass for our own.

use std::cell::Cell;
use std::fmt::Display;

use crate::room::{Part, Room};
use crate::safe::{fenced, line, plain};

/// Quotes texts and lists, each in at most `room` bytes.
#[derive(Clone, Copy)]
pub(super) struct Quoter<'a> {
    pub room: Room,
    /// Set once anything has been cut.
    pub was_cut: &'a Cell<bool>,
}

impl Quoter<'_> {
    /// For something that matters `share` times less.
    pub fn part(self, share: usize) -> Self {
        Self { room: self.room.part(share), ..self }
    }

    /// For background, which stays short however much room there is.
    pub fn aside(self) -> Self {
        Self { room: self.room.part(8).min(Room(2000)), ..self }
    }

    fn note_cut(self, is_cut: bool) {
        if is_cut {
            self.was_cut.set(true);
        }
    }

    /// The items that fit and then, if some did not, one that counts them. Also gives that count.
    fn fitting<I>(
        self,
        items: impl IntoIterator<Item = I>,
        show: impl FnMut(I) -> String,
    ) -> (Vec<String>, usize) {
        let Part { mut items, more } = self.room.list(items, show);
        if more > 0 {
            self.was_cut.set(true);
            items.push(format!("… and {more} more"));
        }
        (items, more)
    }

    /// The owner's own words, whose lines stay as they are.
    pub fn verbatim(self, text: &str) -> String {
        self.note_cut(text.len() > self.room.0);
        plain(&self.room.text(text)).trim().to_owned()
    }

    /// Text whose later lines are marked as quoted, so that none can pose as a heading or a rule.
    pub fn text(self, text: &str) -> String {
        self.verbatim(text).replace('\n', "\n  │ ")
    }

    /// Like [`text`](Self::text), and empty if there is none.
    pub fn optional(self, text: Option<&str>) -> String {
        text.map(|text| self.text(text)).unwrap_or_default()
    }

    /// A text that may hold code, to follow a label. One of several lines is fenced, so that every
    /// line stays as it was written.
    pub fn passage(self, text: &str) -> String {
        if !text.contains('\n') {
            return self.text(text);
        }
        format!("\n{}", self.block(text))
    }

    /// The start of `text`, in a fenced block.
    pub fn block(self, text: &str) -> String {
        self.note_cut(text.len() > self.room.0);
        fenced(&self.room.text(text))
    }

    /// A name, path or pattern.
    pub fn name(self, name: impl Display) -> String {
        format!("`{}`", line(&self.verbatim(&name.to_string())))
    }

    /// A command's output.
    pub fn output(self, text: &str) -> String {
        self.note_cut(text.len() > self.room.0);
        fenced(&plain(&self.room.output(text)))
    }

    /// One bullet for each item that fits, and how many did not.
    pub fn counted_list<I>(
        self,
        items: impl IntoIterator<Item = I>,
        show: impl FnMut(I) -> String,
    ) -> (String, usize) {
        let (items, left_out) = self.fitting(items, show);
        let bullets: Vec<String> = items.iter().map(|item| format!("- {item}")).collect();
        (bullets.join("\n"), left_out)
    }

    /// One bullet for each item that fits.
    pub fn list<I>(
        self,
        items: impl IntoIterator<Item = I>,
        show: impl FnMut(I) -> String,
    ) -> String {
        self.counted_list(items, show).0
    }

    /// A list of bare texts. The number in front keeps a text's first word from being read as markup.
    pub fn numbered<I>(
        self,
        items: impl IntoIterator<Item = I>,
        mut show: impl FnMut(I) -> String,
    ) -> String {
        self.list(items.into_iter().zip(1..), |(item, number)| format!("({number}) {}", show(item)))
    }

    /// The items that fit, within a sentence.
    pub fn series<I>(
        self,
        items: impl IntoIterator<Item = I>,
        between: &str,
        show: impl FnMut(I) -> String,
    ) -> String {
        self.fitting(items, show).0.join(between)
    }

    /// The names that fit, separated by commas.
    pub fn names(self, names: impl IntoIterator<Item = impl Display>) -> String {
        self.series(names, ", ", |name| self.name(name))
    }
}
