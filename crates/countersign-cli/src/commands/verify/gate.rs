//! `verify --bundle`: the CI gate.

use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::Write as _;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use countersign::ci_gate::{GateFailureKind, GateOptions, GateReport, Signers};
use countersign::store::MemoryStore;
use countersign::{
    Bundle, Engine, Error, ErrorCode, Limits, Result, Utf8Path, Utf8PathBuf, bundle, files,
};
use serde_json::{Value, json};

use super::section;
use crate::commands::check::doing;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{line, listed, note};
use crate::present;

#[derive(Debug, Args)]
#[command(next_help_heading = "The CI gate")]
pub struct Gate {
    /// Judge the files here by this bundle, or folder of bundles, with no store [default: .countersign-runs]
    #[arg(long, value_name = "PATH", conflicts_with = "run", num_args = 0..=1)]
    pub bundle: Option<Option<Utf8PathBuf>>,
    /// Take the terms from this branch, and fail unless runs account for every change since it was left
    #[arg(long, value_name = "REF", requires = "bundle", value_parser = NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// Run the base's checks here, so that a rebase or a merge needs no new export
    #[arg(long, requires = "base")]
    run_checks: bool,
    /// Fail if a run was granted any exception
    #[arg(long, requires = "bundle")]
    no_exceptions: bool,
    /// Fail unless a key in this allowed signers file signed each bundle. With --base, the base's file counts
    #[arg(long, value_name = "FILE", requires = "bundle")]
    signers: Option<Utf8PathBuf>,
    /// Also add the report, as Markdown, to the end of this file
    #[arg(long, value_name = "FILE", requires = "bundle")]
    summary: Option<Utf8PathBuf>,
}

impl Gate {
    pub fn run(
        &self,
        context: &Context,
        bundles: Option<&Utf8Path>,
        required: Option<&str>,
    ) -> Result<Exit> {
        let builder = Engine::builder().project(&context.project()?);
        let engine = builder.store(MemoryStore::new()).build()?;
        let top = engine.work_folder().unwrap_or(Utf8Path::new("."));
        let options = self.options(top, bundles, required)?;
        let options = options.stopping_on(context.stop()).on_stage(|check, stage| {
            let base = line(self.base.as_deref().unwrap_or_default(), 40);
            note(format_args!("> {check}: {}", doing(stage, &base)));
        });
        let Some(report) = engine.ci_gate(&options)? else {
            let interrupted = json!({ "ok": false, "interrupted": true });
            context.out.show(&interrupted, || "Interrupted, so nothing was judged.".to_owned())?;
            return Ok(Exit::Interrupted);
        };
        if let Some(file) = &self.summary {
            let summary = OpenOptions::new().create(true).append(true).open(file);
            summary
                .and_then(|mut summary| summary.write_all(report.markdown().as_bytes()))
                .map_err(|error| Error::io(format_args!("write `{file}`"), &error))?;
        }
        context.out.show(&as_json(&report, required), || self.text(&report))?;
        Ok(if report.passed() { Exit::Done } else { Exit::Refused })
    }

    fn options<'a>(
        &self,
        top: &Utf8Path,
        bundles: Option<&Utf8Path>,
        required: Option<&str>,
    ) -> Result<GateOptions<'a>> {
        let mut options = GateOptions::new();
        for file in bundle_files(top, bundles)? {
            let bytes = files::read_input(&file, "the bundle", Bundle::MOST_BYTES, "bundle_bytes")?;
            options = options.bundle(path_from(top, &file)?, bytes);
        }
        if let Some(base) = &self.base {
            options = options.base(base);
        }
        if required.is_some() {
            options = options.require_complete();
        }
        if self.run_checks {
            options = options.run_checks();
        }
        if self.no_exceptions {
            options = options.no_exceptions();
        }
        Ok(match &self.signers {
            None => options,
            Some(file) if self.base.is_some() => {
                options.signers(Signers::InBase(path_from(top, file)?))
            }
            Some(file) => {
                let (what, most) = ("the signers file", Limits::default().input_bytes);
                let bytes = files::read_input(file, what, most, "input_bytes")?;
                options.signers(Signers::Text(files::decode(&bytes, what)?.into_owned()))
            }
        })
    }

    fn text(&self, report: &GateReport) -> String {
        let mut text = format!("{}\n", report.headline());
        text += &present::headline(&report.headline_disclosures());
        for failure in &report.failures {
            _ = writeln!(text, "\n{}", line(&failure.detail, 600));
            if !failure.items.is_empty() {
                _ = writeln!(text, "{}", listed(&failure.items));
            }
            _ = writeln!(text, "{}", self.way_on(failure.kind));
        }
        for run in &report.runs {
            let goal = line(run.goal.as_deref().unwrap_or("no goal yet"), 300);
            let facts = run.facts().into_iter().map(|(label, fact)| format!("{label}: {fact}"));
            section(&mut text, &format!("Run {}: {goal}", run.run), facts);
        }
        section(&mut text, "Checks that the gate ran:", report.checks_in_words().into_iter());
        section(&mut text, "Files changed:", report.changed_files.iter().map(|file| file.line()));
        section(&mut text, "Changed, and outside this gate:", report.not_judged.iter().cloned());
        text
    }

    fn way_on(&self, failure: GateFailureKind) -> String {
        let base = line(self.base.as_deref().unwrap_or("BASE"), 80);
        match failure {
            GateFailureKind::NoCompleteRun => {
                "Finish a run, and commit what `countersign export --bundle` writes.".to_owned()
            }
            GateFailureKind::BrokenPromise => {
                "It was not written by the engine as it is. Export it again, or remove it.".to_owned()
            }
            GateFailureKind::Unsigned => {
                "Have a signer run `countersign export --bundle --sign KEY`.".to_owned()
            }
            GateFailureKind::WeakerTerms => {
                "Do the run on the owner's terms. A change to the terms themselves must be merged first.".to_owned()
            }
            GateFailureKind::Exception => "Do the work without them.".to_owned(),
            GateFailureKind::NotReviewed => format!(
                "Have them reviewed, by `countersign recheck` or `countersign run --base {base}`, and export again."
            ),
            GateFailureKind::Stale => format!(
                "After a rebase or a merge, add `--base {base} --run-checks`. Otherwise run `countersign recheck`, and export again."
            ),
            _ => format!("`countersign check --base {base}` shows more."),
        }
    }
}

/// The bundle that is named, or those in the folder. The usual folder need not exist.
fn bundle_files(top: &Utf8Path, named: Option<&Utf8Path>) -> Result<Vec<Utf8PathBuf>> {
    let path = named.map_or_else(|| top.join(bundle::FOLDER), Utf8Path::to_owned);
    if !path.is_dir() {
        let is_usual = path.file_name() == Some(bundle::FOLDER) && !path.exists();
        return Ok(if is_usual { Vec::new() } else { vec![path] });
    }
    let cannot = |error| Error::io(format_args!("list `{path}`"), &error);
    let mut files = Vec::new();
    for entry in path.read_dir_utf8().map_err(cannot)? {
        let file = entry.map_err(cannot)?.into_path();
        if file.extension() == Some("json") {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

/// The path from the work folder `top` to `file`, which need not exist.
fn path_from(top: &Utf8Path, file: &Utf8Path) -> Result<String> {
    let absolute = camino::absolute_utf8(file)
        .map_err(|error| Error::io(format_args!("find `{file}`"), &error))?;
    match pathdiff::diff_utf8_paths(&absolute, top) {
        Some(path) => Ok(path.into_string()),
        None => {
            let message = format!("`{file}` cannot be reached from `{top}`");
            Err(Error::new(ErrorCode::InvalidInput, message, "Name a file in this checkout."))
        }
    }
}

/// The report, over the fields that `verify` gives for a run.
fn as_json(report: &GateReport, required: Option<&str>) -> Value {
    let mut fields = serde_json::Map::new();
    let own = json!({ "ok": report.passed(), "headline": report.headline(), "required": required });
    for part in [json!(report.verification), json!(report), own] {
        if let Value::Object(part) = part {
            fields.extend(part);
        }
    }
    Value::Object(fields)
}
