//! The form of a diff for readers: in a prompt, a terminal or a report.

use std::fmt;

use similar::{DiffOp, DiffTag};

use crate::enclosing::Definitions;
use crate::file::is_binary;
use crate::lines::{HunkHeader, LineDiff, NO_NEWLINE};
use crate::{FileDiff, FileKind, FileState, Stat, Status, Unavailable, escape};

/// The most bytes that are shown of one line.
const MAX_LINE_BYTES: usize = 1000;
/// The most bytes that are shown of the line that starts a function.
const MAX_FUNCTION_BYTES: usize = 100;
/// In a long line that changed, this many bytes are shown before the first difference.
const BYTES_BEFORE_DIFFERENCE: usize = 80;

/// A file's diff for a reader. It displays as a heading and unified hunks.
///
/// Each text in it is one line that is safe for a terminal: control characters and bytes that are not
/// UTF-8 are spelled out. It still needs escaping for HTML, and a fence in Markdown.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadableDiff {
    /// The file's path.
    pub path: String,
    /// What became of it.
    pub status: Status,
    /// How many lines changed.
    pub stat: Stat,
    /// What the hunks do not show, such as a new mode or why there are none.
    pub notes: Vec<String>,
    /// The changed lines, with three lines of context.
    pub hunks: Vec<Hunk>,
}

/// Changed lines that are close together, with their context.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hunk {
    /// Where it is, and in which function: `@@ -3,7 +3,8 @@ fn main() {`.
    pub header: String,
    /// Its lines, in order.
    pub lines: Vec<Line>,
}

/// A line of a hunk.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Which side it is on, with its number there.
    pub kind: LineKind,
    /// Its text, without the line ending. A text of more than 1,000 bytes is cut, and says so.
    pub text: String,
    /// Whether it is the last line of a file that has no final newline.
    pub lacks_newline: bool,
}

/// Which side a line is on. Lines are numbered from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// It did not change.
    Context {
        /// Its number in the old file.
        old: usize,
        /// Its number in the new file.
        new: usize,
    },
    /// It is only in the old file, at this number.
    Removed(usize),
    /// It is only in the new file, at this number.
    Added(usize),
}

impl FileDiff {
    /// The diff for a reader. A binary file gets a note in place of hunks.
    ///
    /// If only the old content is missing, the new one is shown whole, so that it can still be judged.
    pub fn readable(&self) -> ReadableDiff {
        let mut readable = ReadableDiff {
            path: escape::path(&self.path),
            status: self.status(),
            stat: Stat::of_file(None),
            notes: Vec::from_iter(kind_note(self.old.kind(), self.new.kind())),
            hunks: Vec::new(),
        };
        let (old, new) = match (self.old.bytes(), self.new.bytes()) {
            (Ok(old), Ok(new)) => (old, new),
            (Err(reason), Ok(new)) if reason != Unavailable::Withheld && !new.is_empty() => {
                readable.notes.push(format!("shown whole, without its old content: {reason}"));
                (&[][..], new)
            }
            (_, Err(reason)) | (Err(reason), _) => {
                readable.notes.push(format!("not shown: {reason}"));
                return readable;
            }
        };
        if is_binary(old) || is_binary(new) {
            readable.notes.push(self.binary_note());
            return readable;
        }
        let diff = LineDiff::of(old, new);
        if self.old.bytes().is_ok() {
            readable.stat = Stat::of_file(Some(&diff));
        }
        readable.hunks = HunkWriter::new(self, &diff).hunks();
        if readable.hunks.is_empty() && readable.notes.is_empty() {
            let note = if self.old == self.new { "no difference" } else { "empty" };
            readable.notes.push(note.to_owned());
        }
        readable
    }

    fn binary_note(&self) -> String {
        match (&self.old, &self.new) {
            (FileState::Present(_, old), FileState::Present(_, new)) => {
                format!("binary, from {} to {} bytes", old.len(), new.len())
            }
            (FileState::Present(_, bytes), _) | (_, FileState::Present(_, bytes)) => {
                format!("binary, {} bytes", bytes.len())
            }
            _ => "binary".to_owned(),
        }
    }
}

/// Says what kind of thing the file is, unless it is an ordinary file throughout.
fn kind_note(old: Option<FileKind>, new: Option<FileKind>) -> Option<String> {
    let name = |kind| match kind {
        FileKind::File => "an ordinary file",
        FileKind::Executable => "an executable file",
        FileKind::Link => "a symbolic link",
        FileKind::Submodule => "a submodule",
    };
    if let (Some(old), Some(new)) = (old, new)
        && old != new
    {
        return Some(format!("was {}, is now {}", name(old), name(new)));
    }
    match old.or(new)? {
        FileKind::File => None,
        kind => Some(name(kind).to_owned()),
    }
}

struct HunkWriter<'a> {
    diff: &'a LineDiff<'a>,
    /// Where every line of both sides ends in CRLF, the carriage returns tell the reader nothing.
    /// Otherwise they are shown, so that a change of line endings can be seen.
    is_all_crlf: bool,
    /// A link's target and a submodule's commit never end in a newline, so that is not worth a note.
    expects_newline: bool,
}

impl<'a> HunkWriter<'a> {
    fn new(file: &FileDiff, diff: &'a LineDiff<'a>) -> Self {
        let mut lines = diff.old.iter().chain(&diff.new);
        let is_all_crlf = lines.all(|line| line.ends_with(b"\r\n") || !line.ends_with(b"\n"));
        let mut kinds = file.old.kind().into_iter().chain(file.new.kind());
        Self { diff, is_all_crlf, expects_newline: kinds.any(FileKind::is_regular) }
    }

    fn hunks(&self) -> Vec<Hunk> {
        let mut definitions = Definitions::new(&self.diff.old);
        let mut hunks = Vec::new();
        for ops in self.diff.hunks() {
            let mut header = HunkHeader::of(&ops).to_string();
            if let Some(first_change) = ops.iter().find(|op| op.tag() != DiffTag::Equal) {
                let changed = match first_change.tag() {
                    DiffTag::Insert => &self.diff.new[first_change.new_range()],
                    _ => &self.diff.old[first_change.old_range()],
                };
                if let Some(function) = definitions.around(first_change.old_range().start, changed)
                {
                    header.push(' ');
                    header.push_str(&escape::line(function, MAX_FUNCTION_BYTES));
                }
            }
            let lines = ops.iter().flat_map(|op| self.lines(op)).collect();
            hunks.push(Hunk { header, lines });
        }
        hunks
    }

    fn lines(&self, op: &DiffOp) -> Vec<Line> {
        let (old, new) = (&self.diff.old[op.old_range()], &self.diff.new[op.new_range()]);
        let (first_old, first_new) = (op.old_range().start + 1, op.new_range().start + 1);
        let mut lines = Vec::new();
        if op.tag() == DiffTag::Equal {
            for (at, line) in old.iter().enumerate() {
                let kind = LineKind::Context { old: first_old + at, new: first_new + at };
                lines.push(self.line(kind, line, None));
            }
            return lines;
        }
        for (at, line) in old.iter().enumerate() {
            lines.push(self.line(LineKind::Removed(first_old + at), line, new.get(at).copied()));
        }
        for (at, line) in new.iter().enumerate() {
            lines.push(self.line(LineKind::Added(first_new + at), line, old.get(at).copied()));
        }
        lines
    }

    /// `counterpart` is the line that replaces this one, or that this one replaces.
    fn line(&self, kind: LineKind, line: &[u8], counterpart: Option<&[u8]>) -> Line {
        let ending: &[u8] = if self.is_all_crlf { b"\r\n" } else { b"\n" };
        let content = line.strip_suffix(ending).unwrap_or(line);
        let skipped = counterpart.map_or(0, |counterpart| bytes_to_skip(line, counterpart));
        let mut text = escape::line(&content[skipped..], MAX_LINE_BYTES);
        if skipped > 0 {
            text = format!("[cut: {skipped} unchanged bytes] …{text}");
        }
        Line { kind, text, lacks_newline: self.expects_newline && !line.ends_with(b"\n") }
    }
}

/// How much to leave off the start of a long line, so that the part that is shown has its first
/// difference from `counterpart`.
fn bytes_to_skip(line: &[u8], counterpart: &[u8]) -> usize {
    if line.len().max(counterpart.len()) <= MAX_LINE_BYTES {
        return 0;
    }
    let same = line.iter().zip(counterpart).take_while(|(one, other)| one == other).count();
    let mut skipped = same.saturating_sub(BYTES_BEFORE_DIFFERENCE);
    let is_inside_a_character = |byte: u8| (0x80..0xc0).contains(&byte);
    while skipped > 0 && is_inside_a_character(line[skipped]) {
        skipped -= 1;
    }
    skipped
}

impl ReadableDiff {
    /// Its first line: `=== src/main.rs (modified, +3 -1)`.
    pub(crate) fn heading(&self) -> String {
        let mut heading = format!("=== {} ({}", self.path, self.status);
        if self.stat.added + self.stat.removed > 0 {
            heading.push_str(&format!(", +{} -{}", self.stat.added, self.stat.removed));
        }
        for note in &self.notes {
            heading.push_str("; ");
            heading.push_str(note);
        }
        heading.push_str(")\n");
        heading
    }

    /// The lines after the heading. Each starts with a sign, so no content can pass for a heading.
    pub(crate) fn body(&self) -> String {
        let mut body = String::new();
        for hunk in &self.hunks {
            body.extend([&hunk.header, "\n"]);
            for line in &hunk.lines {
                let sign = match line.kind {
                    LineKind::Context { .. } => " ",
                    LineKind::Removed(_) => "-",
                    LineKind::Added(_) => "+",
                };
                body.extend([sign, &line.text, "\n"]);
                if line.lacks_newline {
                    body.extend([NO_NEWLINE, "\n"]);
                }
            }
        }
        body
    }
}

impl fmt::Display for ReadableDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.heading(), self.body())
    }
}
