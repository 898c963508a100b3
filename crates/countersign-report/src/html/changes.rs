//! A diff as HTML, as much of it as keeps the page quick.

use countersign_diff::{Line, LineKind, ReadableDiff};
use countersign_machine::RunState;
use countersign_text::safe::plain;
use countersign_text::{Diff, paths, phrase};
use minijinja::{Value, context};

use super::templates::render;

/// About what the tags around one line take.
const MARKUP_BYTES: usize = 70;

/// How much of a diff is shown.
struct Bounds {
    files: usize,
    /// No further file is begun once the lines take this much.
    bytes: usize,
    bytes_of_a_file: usize,
}

/// A report is sent around, so it stays small.
const IN_THE_REPORT: Bounds = Bounds { files: 100, bytes: 300_000, bytes_of_a_file: 60_000 };
const IN_A_PART: Bounds = Bounds { files: 200, bytes: 1_500_000, bytes_of_a_file: 3_000_000 };

/// Some files of a diff.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffPart {
    /// Those files, as HTML.
    pub html: String,
    /// What to skip for the next part, if files remain.
    pub next: Option<usize>,
}

/// The files of `diff` after the first `skip`, in the order for reading: up to 200 of them, in a few
/// megabytes.
pub fn diff(diff: &Diff, skip: usize) -> DiffPart {
    let shown = Shown::of(diff, skip, &IN_A_PART, &|text| plain(text).into_owned());
    let next = if shown.files_left_out > 0 { Some(skip + shown.files.len()) } else { None };
    DiffPart { html: render("diff.html", context! { changes => shown.into_value() }), next }
}

pub(super) fn for_the_report(state: &RunState, diff: &Diff) -> Value {
    let clean = |text: &str| phrase::relative(&plain(text), state.pins_at_start()).into_owned();
    let all = diff.files();
    context! {
        changes => Shown::of(diff, 0, &IN_THE_REPORT, &clean).into_value(),
        changed => context! {
            count => phrase::count(all.len(), "file", "files"),
            names => paths::in_a_sentence(all.iter().map(|file| &file.path)),
            command => format!("countersign diff {}", state.id()),
        },
    }
}

/// Makes a file's text fit to be shown. It keeps its indentation.
type Clean<'a> = &'a dyn Fn(&str) -> String;

#[derive(Default)]
struct Shown {
    files: Vec<Value>,
    bytes: usize,
    files_left_out: usize,
    lines_left_out: usize,
}

impl Shown {
    fn of(diff: &Diff, skip: usize, bounds: &Bounds, clean: Clean<'_>) -> Self {
        let mut shown = Self::default();
        for file in diff.readable_after(skip).take(bounds.files) {
            shown.add(&file, bounds, clean);
            if shown.bytes >= bounds.bytes {
                break;
            }
        }
        shown.files_left_out = diff.files().len().saturating_sub(skip) - shown.files.len();
        shown
    }

    fn add(&mut self, file: &ReadableDiff, bounds: &Bounds, clean: Clean<'_>) {
        let (mut rows, mut used, mut lines_left_out) = (Vec::new(), 0, 0);
        for hunk in &file.hunks {
            if used < bounds.bytes_of_a_file {
                let text = clean(&hunk.header);
                rows.push(context! { class => "hunk", old => "", new => "", text });
                used += hunk.header.len() + MARKUP_BYTES;
            }
            for line in &hunk.lines {
                if used < bounds.bytes_of_a_file {
                    rows.push(row(line, clean));
                    used += line.text.len() + MARKUP_BYTES;
                } else {
                    lines_left_out += 1;
                }
            }
        }
        let mut facts = vec![file.status.to_string()];
        facts.extend_from_slice(&file.notes);
        self.files.push(context! {
            path => clean(&file.path),
            facts => facts.join(", "),
            added => file.stat.added,
            removed => file.stat.removed,
            rows,
            lines_left_out,
        });
        self.bytes += used;
        self.lines_left_out += lines_left_out;
    }

    fn into_value(self) -> Value {
        let Self { files, files_left_out, lines_left_out, .. } = self;
        context! { files, files_left_out, is_cut => files_left_out + lines_left_out > 0 }
    }
}

fn row(line: &Line, clean: Clean<'_>) -> Value {
    let (class, sign, old, new) = match line.kind {
        LineKind::Context { old, new } => ("same", ' ', old.to_string(), new.to_string()),
        LineKind::Removed(old) => ("bad", '-', old.to_string(), String::new()),
        LineKind::Added(new) => ("good", '+', String::new(), new.to_string()),
    };
    let ending = if line.lacks_newline { " [no newline at the end]" } else { "" };
    context! { class, old, new, text => clean(&format!("{sign}{}{ending}", line.text)) }
}
