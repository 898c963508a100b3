//! Writes Markdown in which other people's text cannot become a heading, table, link, image or HTML.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::sync::Arc;

use countersign_machine::{Pins, RunState};

use crate::phrase::relative;
use crate::safe::{fenced, fenced_as, line, plain};

/// A page being written. Every method escapes its text, takes the work folder's path out of it, and ends its block.
pub struct Markdown {
    text: String,
    pins: Option<Arc<Pins>>,
}

impl Markdown {
    /// Starts a page about the run, with its title.
    pub fn titled(state: &RunState, title: &str) -> Self {
        Self::new(Some(state.pins_at_start().clone()), title)
    }

    /// Starts a page that is about no single run, with its title.
    pub fn of_no_run(title: &str) -> Self {
        Self::new(None, title)
    }

    fn new(pins: Option<Arc<Pins>>, title: &str) -> Self {
        let mut page = Self { text: String::with_capacity(1024), pins };
        page.text.push_str("# ");
        page.push_escaped(&line(title));
        page.text.push('\n');
        page
    }

    fn relative<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.pins {
            Some(pins) => relative(text, pins),
            None => text.into(),
        }
    }

    /// A heading. The title has level 1.
    pub fn heading(&mut self, level: usize, title: &str) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n('#', level));
        self.text.push(' ');
        self.push_escaped(&line(title));
        self.text.push('\n');
    }

    /// A paragraph on one line.
    pub fn paragraph(&mut self, text: &str) {
        self.text.push('\n');
        self.push_escaped(&line(text));
        self.text.push('\n');
    }

    /// A paragraph that opens with our own words in bold.
    pub fn lead(&mut self, bold: impl Display, text: &str) {
        _ = write!(self.text, "\n**{bold}** ");
        self.push_escaped(&line(text));
        self.text.push('\n');
    }

    /// Someone's words, with their lines kept.
    pub fn quote(&mut self, text: &str) {
        self.text.push('\n');
        for row in plain(text).trim().lines().map(str::trim) {
            self.text.push_str(if row.is_empty() { ">" } else { "> " });
            self.push_escaped(row);
            self.text.push('\n');
        }
    }

    /// A fenced block that shows `text` as it is.
    pub fn block(&mut self, text: &str) {
        let block = fenced(&self.relative(text));
        _ = write!(self.text, "\n{block}\n");
    }

    /// A fenced block that shows a page of a diff.
    pub fn diff(&mut self, text: &str) {
        let block = fenced_as("diff", &self.relative(text));
        _ = write!(self.text, "\n{block}\n");
    }

    /// Starts a list, to be filled with [`item`](Self::item).
    pub fn start_list(&mut self) {
        self.text.push('\n');
    }

    /// An item of a list. The outermost items have depth 0.
    pub fn item(&mut self, depth: usize, text: &str) {
        self.text.extend(std::iter::repeat_n("  ", depth));
        self.text.push_str("- ");
        self.push_escaped(&line(text));
        self.text.push('\n');
    }

    /// A list under a heading, or nothing if there are no items.
    pub fn section(
        &mut self,
        level: usize,
        title: &str,
        items: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.heading(level, title);
                self.start_list();
            }
            self.item(0, item.as_ref());
        }
    }

    /// A table. The header is our own words, and is not escaped.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        _ = write!(self.text, "\n| {} |\n|{}\n", header.join(" | "), "---|".repeat(N));
        for row in rows {
            for cell in row {
                self.text.push_str("| ");
                self.push_escaped(&line(&cell));
                self.text.push(' ');
            }
            self.text.push_str("|\n");
        }
    }

    /// The text of the page.
    pub fn finish(self) -> String {
        self.text
    }

    /// Adds one line. It escapes only what Markdown would act on, because people also read pages as plain text.
    fn push_escaped(&mut self, text: &str) {
        let text = self.relative(text);
        let bytes = text.as_bytes();
        let leading_digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (mut copied, mut at) = (0, 0);
        while at < bytes.len() {
            let starts_word = at == 0 || bytes[at - 1] == b' ';
            if bytes[at] == b'`'
                && starts_word
                && let Some(length) = code_span(&bytes[at..])
            {
                at += length;
                continue;
            }
            if is_markup(bytes, at, leading_digits) {
                self.text.push_str(&text[copied..at]);
                self.text.push('\\');
                copied = at;
            }
            at += 1;
        }
        self.text.push_str(&text[copied..]);
    }
}

/// Whether Markdown could give a meaning to the byte at `at` of a line.
fn is_markup(line: &[u8], at: usize, leading_digits: usize) -> bool {
    let before = line[..at].last().copied();
    let after = line.get(at + 1).copied();
    let is_word = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric());
    match line[at] {
        b'\\' | b'`' | b'*' | b'[' | b']' | b'<' | b'|' | b'~' | b'$' => true,
        // Within a word, as in `snake_case`, it is no emphasis.
        b'_' => !(is_word(before) && is_word(after)),
        // An entity, such as `&amp;` or `&#35;`.
        b'&' => is_word(after) || after == Some(b'#'),
        // The start or the end of a heading.
        b'#' => at == 0 || matches!(after, None | Some(b'#')),
        b'>' | b'-' | b'+' | b'=' | b':' => at == 0,
        // The end of a list item's number, such as `1.`.
        b'.' | b')' => at > 0 && at == leading_digits && matches!(after, None | Some(b' ' | b'\t')),
        _ => false,
    }
}

/// The length of the simple code span that `bytes` start with. Its content is text as it stands, so it can be kept.
fn code_span(bytes: &[u8]) -> Option<usize> {
    let inner = bytes[1..].iter().position(|byte| matches!(byte, b'`' | b'|'))?;
    let is_closed = inner > 0 && bytes[inner + 1] == b'`' && bytes.get(inner + 2) != Some(&b'`');
    if is_closed { Some(inner + 2) } else { None }
}
