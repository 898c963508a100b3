//! The run's diff for the HTML report, as much of it as keeps the page small.

use countersign_diff::{Line, LineKind, ReadableDiff};
use countersign_machine::RunState;
use countersign_text::safe::plain;
use countersign_text::{Diff, paths, phrase};
use minijinja::{Value, context};

const MOST_FILES: usize = 100;
/// About how much of the page all files' lines may take, and one file's.
const MOST_BYTES: usize = 300_000;
const MOST_BYTES_OF_A_FILE: usize = 60_000;
/// About what the tags around one line take.
const MARKUP_BYTES: usize = 70;

pub(super) fn changes(state: &RunState, diff: &Diff) -> Value {
    let (mut files, mut used) = (Vec::new(), 0);
    for readable in diff.readable().take(MOST_FILES) {
        let (file, bytes) = file(state, &readable);
        files.push(file);
        used += bytes;
        if used >= MOST_BYTES {
            break;
        }
    }
    let all = diff.files();
    context! {
        count => phrase::count(all.len(), "file", "files"),
        names => paths::in_a_sentence(all.iter().map(|file| &file.path)),
        files_left_out => all.len() - files.len(),
        files,
        command => format!("countersign diff {}", state.id()),
    }
}

/// One file's rows, and about how many bytes they take.
fn file(state: &RunState, diff: &ReadableDiff) -> (Value, usize) {
    let (mut rows, mut used, mut lines_left_out) = (Vec::new(), 0, 0);
    for hunk in &diff.hunks {
        if used < MOST_BYTES_OF_A_FILE {
            rows.push(context! { class => "hunk", old => "", new => "", text => text(state, &hunk.header) });
            used += hunk.header.len() + MARKUP_BYTES;
        }
        for line in &hunk.lines {
            if used < MOST_BYTES_OF_A_FILE {
                rows.push(row(state, line));
                used += line.text.len() + MARKUP_BYTES;
            } else {
                lines_left_out += 1;
            }
        }
    }
    let mut facts = vec![diff.status.to_string()];
    if diff.stat.added + diff.stat.removed > 0 {
        facts.push(format!("+{} -{}", diff.stat.added, diff.stat.removed));
    }
    facts.extend_from_slice(&diff.notes);
    let path = text(state, &diff.path);
    (context! { path, facts => facts.join(", "), rows, lines_left_out }, used)
}

fn row(state: &RunState, line: &Line) -> Value {
    let (class, sign, old, new) = match line.kind {
        LineKind::Context { old, new } => ("same", ' ', old.to_string(), new.to_string()),
        LineKind::Removed(old) => ("bad", '-', old.to_string(), String::new()),
        LineKind::Added(new) => ("good", '+', String::new(), new.to_string()),
    };
    let ending = if line.lacks_newline { " [no newline at the end]" } else { "" };
    context! { class, old, new, text => text(state, &format!("{sign}{}{ending}", line.text)) }
}

/// A file's text keeps its indentation.
fn text(state: &RunState, text: &str) -> String {
    phrase::relative(&plain(text), state.pins()).into_owned()
}
