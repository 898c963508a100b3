//! The only way out to the standard streams, so that no escape code of an agent's reaches a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, ErrorKind, IsTerminal, Write};

use console::Style;
use countersign::{Error, Result, plain};
use serde::Serialize;

use crate::next_action::with_command;

/// Standard output, in the form that the caller chose.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    /// Whether it is one JSON value.
    pub json: bool,
}

impl Output {
    /// Prints a command's result: `value` with `--json`, and otherwise what `text` gives.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json { json(value) } else { write(&plain(&text())) }
    }

    /// Like [`show`](Self::show), with colours where standard output takes them.
    pub fn show_styled(self, value: &impl Serialize, text: impl FnOnce() -> Styled) -> Result<()> {
        if self.json { json(value) } else { write(&text().0) }
    }

    /// Prints a failure.
    pub fn error(self, error: &Error) {
        #[derive(Serialize)]
        struct Failure<'a> {
            error: &'a Error,
        }
        let error = &with_command(error);
        if !self.json || json(&Failure { error }).is_err() {
            note(format_args!("error ({}): {error}", error.code()));
        }
    }
}

/// Text whose only escape codes are those of its styles.
#[derive(Debug, Default)]
pub struct Styled(String);

impl Styled {
    /// Adds to the line.
    pub fn add(&mut self, style: console::Style, text: impl Display) {
        _ = write!(self.0, "{}", style.apply_to(plain(&text.to_string())));
    }

    /// Adds to the line, and ends it.
    pub fn line(&mut self, style: console::Style, text: impl Display) {
        self.add(style, text);
        self.0.push('\n');
    }

    /// Leaves one line empty, unless this is the start.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }
}

/// Prints `value` as the one JSON value on standard output.
pub fn json(value: &impl Serialize) -> Result<()> {
    let text = if io::stdout().is_terminal() {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    let text = text.map_err(|error| Error::io("write the result", &error.into()))?;
    write(&escape_unsafe(&text))
}

/// Escapes the characters that JSON allows but a terminal would act on: some control characters, and
/// those that reorder text. The JSON keeps its value.
fn escape_unsafe(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        let mut bytes = [0; 4];
        let text: &str = c.encode_utf8(&mut bytes);
        if c < '\u{7f}' || plain(text) == text {
            safe.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                _ = write!(safe, "\\u{unit:04x}");
            }
        }
    }
    safe
}

/// Prints a page of a diff, in colour if standard output is a terminal that wants it.
pub fn diff(page: &str) -> Result<()> {
    let mut text = String::new();
    for line in plain(page).lines() {
        let style = match line.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            Some('=') => Style::new().bold(),
            _ => Style::new(),
        };
        _ = writeln!(text, "{}", style.apply_to(line));
    }
    write(&text)
}

fn write(text: &str) -> Result<()> {
    exact_bytes(text.as_bytes())?;
    if text.is_empty() || text.ends_with('\n') { Ok(()) } else { exact_bytes(b"\n") }
}

/// Prints bytes as they are, escape codes included. What an agent wrote may go here only if standard
/// output is no terminal.
pub fn exact_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io("write to standard output", &error))
        }
        _ => Ok(()),
    }
}

/// Prints a line on standard error.
pub fn note(text: impl Display) {
    aside(&format!("{}\n", plain(&text.to_string())));
}

/// Prints on standard error, with no end of line.
pub fn aside(text: &str) {
    _ = io::stderr().write_all(plain(text).as_bytes());
}

/// `text` on one line, cut to `most` characters.
pub fn line(text: &str, most: usize) -> String {
    let line = plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// Rows with their columns aligned. Only the last column may hold text of any width.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    for row in rows {
        for column in 0..N - 1 {
            widths[column] = widths[column].max(row[column].chars().count());
        }
    }
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            _ = write!(line, "{cell:width$}  ");
        }
        _ = writeln!(text, "{}", line.trim_end());
    }
    text
}

/// The first of `items`, each on an indented line, and how many more there are.
pub fn listed(items: &[impl AsRef<str>]) -> String {
    const MOST: usize = 50;
    let mut lines: Vec<String> =
        items.iter().take(MOST).map(|item| format!("  {}", line(item.as_ref(), 400))).collect();
    if items.len() > MOST {
        lines.push(format!("  and {} more, which `--json` lists", items.len() - MOST));
    }
    lines.join("\n")
}

/// "1 run", "2 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
