//! `diff`: what a run has changed, a page at a time.

use std::fmt::Write;

use countersign::work::{ChangeSource, Diff, Stat};
use countersign::{Result, Run};
use serde_json::{Value, json};

use super::records::{Page, pieces};
use super::{Outcome, refused};
use crate::arguments::Arguments;
use crate::caller::Caller;
use crate::tool_result::ToolResult;

pub fn call(mut arguments: Arguments, caller: &Caller) -> Result<Outcome> {
    let run = match arguments.text("executionId") {
        Some(id) => caller.engine.run(id)?,
        None => caller.engine.current_run()?,
    };
    match read(&run, arguments) {
        Ok(result) => Ok(Outcome::Done(result)),
        Err(error) => refused(&error, &run, caller),
    }
}

fn read(run: &Run, mut arguments: Arguments) -> Result<ToolResult> {
    let diff = match arguments.text("step") {
        Some(step) => run.diff_of_step(&step)?,
        None => run.diff()?,
    };
    let number = arguments.position("page");
    let (whole, is_last) = if arguments.flag("stat") {
        stat_page(&diff, number)?
    } else {
        let page = diff.page(number)?;
        (page.text, page.is_last)
    };
    // Directives refer to pages by number, so one that is too long for a result is split, not resized.
    let pieces = pieces(&whole, run.config()?.limits.view_bytes);
    let part = Page::of(&pieces, 1, arguments.position("part"))?;
    let (more, next) = match part.next_number() {
        Some(next_part) => (
            json!({ "page": number, "part": next_part }),
            format!("Repeat the call with page {number} and part {next_part} for more."),
        ),
        None if is_last => (Value::Null, "That is all. `session` has the directive.".to_owned()),
        None => (
            json!({ "page": number + 1 }),
            format!("Repeat the call with page {} and no part for more.", number + 1),
        ),
    };
    let text = part.items.concat();
    Ok(ToolResult::new(
        format!("The diff of run {}, page {number}.\nNext: {next}\n\n{text}", run.id()),
        json!({ "run": run.id(), "page": number, "text": text, "more": more, "next": next }),
    ))
}

/// A line for each of some of the files, and whether they are the last.
fn stat_page(diff: &Diff, number: usize) -> Result<(String, bool)> {
    const FILES_ON_A_PAGE: usize = 200;
    let files: Vec<_> = diff.file_diffs().map(|(file, diff)| (file, diff.stat())).collect();
    let page = Page::of(&files, FILES_ON_A_PAGE, number)?;
    let mut text = format!("{}\n", files.iter().map(|(_, stat)| *stat).sum::<Stat>());
    for (file, Stat { added, removed, .. }) in page.items {
        _ = write!(text, "{} +{added} -{removed} {}", file.status, json!(file.path));
        if file.source != ChangeSource::Executor {
            _ = write!(text, " (changed {})", file.source.phrase());
        }
        text.push('\n');
    }
    Ok((text, page.next_number().is_none()))
}
