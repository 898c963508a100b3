//! What `session` reads with its `record` argument. Each text is derived from the run's journal, so a
//! name is never a path on disk.

use std::fmt::Write;

use countersign::error::choose_from;
use countersign::{Error, ErrorCode, LogLine, Result, Run};
use serde_json::json;

use crate::caller::Caller;
use crate::standing::Standing;
use crate::tool_result::{ToolResult, clip, start_within};

const NAMED: [(&str, &str); 6] = [
    ("directive", "the open directive in full, with the text of the files under review"),
    ("contract", "the contract"),
    ("log", "what has happened, in order"),
    ("delivery", "each criterion with its evidence, checks and reviewer"),
    ("status", "the view with nothing cut, and every step and stage"),
    ("state", "what a managed run's controller has saved"),
];

/// The most that the record `directive` holds.
const PROMPT_BYTES: usize = 1 << 20;

/// One part of a result that is too long for one call.
pub struct Page<'a, T> {
    pub items: &'a [T],
    number: usize,
    pub count: usize,
}

impl<'a, T> Page<'a, T> {
    /// Page `number` of `all`, counted from 1.
    pub fn of(all: &'a [T], size: usize, number: usize) -> Result<Self> {
        let size = size.max(1);
        let count = all.len().div_ceil(size).max(1);
        if !(1..=count).contains(&number) {
            return Err(no_such_page(number));
        }
        Ok(Self { items: all.chunks(size).nth(number - 1).unwrap_or_default(), number, count })
    }

    /// The number of the page after this one, if there is one.
    pub fn next_number(&self) -> Option<usize> {
        if self.number < self.count { Some(self.number + 1) } else { None }
    }
}

pub fn no_such_page(number: usize) -> Error {
    let hint = "Start at page 1, and go on while the result names a next one.";
    Error::new(ErrorCode::InvalidInput, format!("there is no page {number}"), hint)
}

pub fn read(run: &Run, record: Option<&str>, number: usize, caller: &Caller) -> Result<ToolResult> {
    let whole = match record {
        Some(record) => text_of(run, record, caller)?,
        None => index(run)?,
    };
    let pieces = pieces(&whole, run.config()?.limits.view_bytes);
    let page = Page::of(&pieces, 1, number)?;
    let text = page.items.concat();
    let next = match (page.next_number(), record) {
        (Some(next_page), _) => format!("Repeat the call with page {next_page} for more."),
        (None, None) => "Repeat the call with one of these as `record`.".to_owned(),
        (None, Some(_)) => "`session` with the action `current_step` has the directive.".to_owned(),
    };
    let name = record.map(|record| clip(record, 300));
    let heading =
        format!("{}, page {number} of {}.", name.as_deref().unwrap_or("Records"), page.count);
    Ok(ToolResult::new(
        format!("{heading}\nNext: {next}\n\n{text}"),
        json!({
            "run": run.id(),
            "record": name,
            "page": number,
            "pages": page.count,
            "nextPage": page.next_number(),
            "text": text,
            "next": next,
        }),
    ))
}

/// `text` in pieces, each of which fits in a result of `limit` bytes.
pub fn pieces(text: &str, limit: usize) -> Vec<&str> {
    // A piece is sent twice, as text and as data.
    let room = limit.saturating_sub(3072).max(1024) / 2;
    let mut rest = text;
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let piece = start_within(rest, room);
        rest = &rest[piece.len()..];
        pieces.push(piece);
    }
    pieces
}

/// The names of the run's records, one on each line.
fn index(run: &Run) -> Result<String> {
    let mut text = String::new();
    for (name, meaning) in NAMED {
        _ = writeln!(text, "{name}: {meaning}");
    }
    for check in run.progress()?.checks {
        _ = writeln!(text, "checks/{}", check.name);
    }
    for (path, _) in run.pages()? {
        _ = writeln!(text, "{path}");
    }
    Ok(text)
}

fn text_of(run: &Run, record: &str, caller: &Caller) -> Result<String> {
    if let Some(check) = record.strip_prefix("checks/") {
        return run.check_output(check);
    }
    Ok(match record {
        "directive" => match Standing::of(run)?.view_for(caller).directive {
            Some(directive) => directive.prompt(PROMPT_BYTES),
            None => "The run has ended, and has no directive.".to_owned(),
        },
        "contract" => json!(run.view()?.contract()).to_string(),
        "log" => run.log()?.iter().map(|line| log_line(line) + "\n").collect(),
        "delivery" => run.delivery()?,
        "status" => {
            let (mut standing, mut progress) = (Standing::of(run)?, run.progress()?);
            standing.view = progress.view;
            progress.view = standing.view_for(caller);
            json!(progress).to_string()
        }
        "state" => json!(run.view()?.managed()).to_string(),
        _ => {
            let mut pages = run.pages()?;
            let Some(at) = pages.iter().rposition(|(path, _)| path == record) else {
                let paths = pages.iter().map(|(path, _)| path.as_str());
                return Err(Error::new(
                    ErrorCode::NotFound,
                    format!("the run has no record `{record:.200}`"),
                    choose_from(record, NAMED.iter().map(|(name, _)| *name).chain(paths)),
                ));
            };
            pages.swap_remove(at).1
        }
    })
}

pub fn log_line(line: &LogLine) -> String {
    let by = line.by.as_ref().map_or("engine", |by| by.name().as_str());
    format!("{} {} {by}: {}", line.revision, line.at, line.text)
}
