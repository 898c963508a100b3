//! `diff`: what a run has changed, as a patch, in pages for a reader, or as a count of lines.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;

use clap::Args;
use countersign::work::{self, ChangeSource, Stat};
use countersign::{ChangedFile, Error, ErrorCode, Result, Run};
use serde::Serialize;
use serde_json::json;

use crate::cli::Named;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{self, line, listed, note, table};

/// A terminal scrolls, so its pages are as large as is safe to hold in memory.
const TERMINAL_PAGE_BYTES: usize = 16 << 20;

#[derive(Debug, Args)]
pub struct Diff {
    #[command(flatten)]
    named: Named,
    /// Only the changes of this step
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Only name the files, and count their changed lines
    #[arg(long)]
    stat: bool,
    /// One of the pages that a reviewer reads. The first is 1
    #[arg(long, value_name = "N", conflicts_with = "stat")]
    page: Option<NonZeroUsize>,
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        let diff = match &self.step {
            Some(step) => run.diff_of_step(step)?,
            None => run.diff()?,
        };
        if let Some(number) = self.page {
            show_page(context, &run, &diff, number.get())?;
        } else if self.stat {
            show_stat(context, &run, &diff)?;
        } else if context.out.json {
            show_patch_as_json(&run, &diff)?;
        } else if io::stdout().is_terminal() {
            for page in diff.pages(TERMINAL_PAGE_BYTES) {
                output::diff(&page.text)?;
            }
        } else {
            output::exact_bytes(&patch(&diff)?)?;
        }
        Ok(Exit::Done)
    }
}

/// The exact patch. The files that it leaves out are named on standard error.
fn patch(diff: &work::Diff) -> Result<Vec<u8>> {
    let patch = diff.patch().map_err(|refusal| {
        let hint = "`--page 1` and `--stat` name such a file, and show the rest.";
        Error::from(refusal).with_hint(hint)
    })?;
    let ignored = diff.files().iter().filter(|file| file.ignored);
    let ignored: Vec<&str> = ignored.map(|file| file.path.as_str()).collect();
    if !ignored.is_empty() {
        note(format_args!("note: the patch leaves out what git ignores:\n{}", listed(&ignored)));
    }
    Ok(patch)
}

fn show_patch_as_json(run: &Run, diff: &work::Diff) -> Result<()> {
    let Ok(patch) = String::from_utf8(patch(diff)?) else {
        return Err(Error::new(
            ErrorCode::Unavailable,
            "a changed file is text that is not UTF-8, so JSON cannot hold the patch",
            "Leave out `--json` for its exact bytes, or add `--page 1` or `--stat`.",
        ));
    };
    output::json(&json!({ "run": run.id(), "files": diff.files(), "patch": patch }))
}

fn show_page(context: &Context, run: &Run, diff: &work::Diff, number: usize) -> Result<()> {
    let page = diff.page(number)?;
    let next_page = if page.is_last { None } else { Some(number + 1) };
    if context.out.json {
        let value =
            json!({ "run": run.id(), "page": number, "next_page": next_page, "text": page.text });
        return output::json(&value);
    }
    output::diff(&page.text)?;
    if let Some(next_page) = next_page {
        note(format_args!("`--page {next_page}` has more."));
    }
    Ok(())
}

#[derive(Serialize)]
struct CountedFile<'a> {
    #[serde(flatten)]
    file: &'a ChangedFile,
    added: usize,
    removed: usize,
}

fn show_stat(context: &Context, run: &Run, diff: &work::Diff) -> Result<()> {
    let mut files = Vec::new();
    let mut stats = Vec::new();
    for (file, file_diff) in diff.file_diffs() {
        let stat = file_diff.stat();
        files.push(CountedFile { file, added: stat.added, removed: stat.removed });
        stats.push(stat);
    }
    let total: Stat = stats.into_iter().sum();
    let value =
        json!({ "run": run.id(), "files": files, "added": total.added, "removed": total.removed });
    context.out.show(&value, || {
        let rows: Vec<_> = files.iter().map(CountedFile::cells).collect();
        format!("{}{total}", table(&rows))
    })
}

impl CountedFile<'_> {
    fn cells(&self) -> [String; 4] {
        let Self { file, added, removed } = self;
        let mut path = line(&file.path, 1000);
        if file.source != ChangeSource::Executor {
            _ = write!(path, " (changed {})", file.source.phrase());
        }
        [file.status.to_string(), format!("+{added}"), format!("-{removed}"), path]
    }
}
