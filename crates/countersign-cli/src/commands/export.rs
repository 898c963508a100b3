//! `export`.

use std::fs::{self, File};
use std::io::Read;

use clap::Args;
use countersign::bundle::{self, CommitPreview};
use countersign::{Bundle, BundleOptions, Error, ErrorCode, Result, Utf8Path, Utf8PathBuf};
use serde_json::json;

use crate::cli::Named;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, listed, note};
use crate::present;

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    named: Named,
    /// Write the run's pages into this folder [default: its folder in the store]
    #[arg(long, value_name = "DIR")]
    to: Option<Utf8PathBuf>,
    /// Write the record as one file to commit, here or in this folder [default: .countersign-runs/]
    #[arg(long, value_name = "PATH", conflicts_with = "to", num_args = 0..=1)]
    bundle: Option<Option<Utf8PathBuf>>,
    /// Put the head and tail of each check's output into the bundle
    #[arg(long, requires = "bundle")]
    with_output: bool,
    /// Sign the bundle with this SSH key: a private one, or the public half of one in ssh-agent
    #[arg(long, value_name = "KEY", requires = "bundle")]
    sign: Option<Utf8PathBuf>,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        // The record can be exported even where the work folder cannot be read.
        let preview = run.commit_preview().unwrap_or_else(|error| {
            note(format_args!("note: what git would commit is not known: {}", error.message()));
            CommitPreview::default()
        });
        let (warning, mut value) = (warning(&preview), json!(preview));
        value["run"] = json!(run.id());
        if let Some(place) = &self.bundle {
            let options = BundleOptions::new().with_output(self.with_output);
            let text = match &self.sign {
                Some(key) => run.signed_bundle(options, key)?,
                None => run.bundle(options)?,
            };
            let file = file_for(context, place.as_deref(), &text)?;
            write_bundle(&file, &text)?;
            value["bundle"] = json!(file);
            let advice = match run.view()?.result {
                Some(result) if result.is_complete() => "Commit it with the work.".to_owned(),
                Some(result) => format!("The run ended {}, not complete.", result.outcome),
                None => "The run has not ended, so export it again when it has.".to_owned(),
            };
            context.out.show(&value, || format!("Wrote {file}. {advice}\n{warning}"))?;
            return Ok(Exit::Done);
        }
        let view = run.view()?;
        let folder = self.to.as_deref().or(view.workspace()).ok_or_else(|| {
            let message = "this store keeps no pages to rebuild";
            Error::new(ErrorCode::InvalidInput, message, "Name a folder with `--to DIR`.")
        })?;
        let pages = run.export(folder)?;
        (value["folder"], value["pages"]) = (json!(folder), json!(pages));
        context
            .out
            .show(&value, || format!("Wrote {} to {folder}.\n{warning}", count(pages, "page")))?;
        Ok(Exit::Done)
    }
}

/// Paragraphs that say how a commit of everything would differ from the verified work.
fn warning(preview: &CommitPreview) -> String {
    let mut text = present::by_products(&preview.by_products);
    let lists = [
        (
            "Changed since they were verified, which needs `countersign recheck`:",
            &preview.changed_since,
        ),
        ("Changed before the start or adopted, so no review covers them:", &preview.not_reviewed),
        ("Part of the verified work, but ignored, so git would leave them out:", &preview.left_out),
    ];
    for (title, paths) in lists {
        if !paths.is_empty() {
            text += &format!("\n{title}\n{}\n", listed(paths));
        }
    }
    text
}

/// The file that is named or, in a folder, the one with the bundle's own name.
fn file_for(context: &Context, named: Option<&Utf8Path>, text: &str) -> Result<Utf8PathBuf> {
    let folder = match named {
        None => context.project()?.work_folder.join(bundle::FOLDER),
        Some(path) if is_folder(path) => path.to_owned(),
        Some(file) => return Ok(file.to_owned()),
    };
    Ok(folder.join(Bundle::parse(text)?.file_name()))
}

fn is_folder(path: &Utf8Path) -> bool {
    path.is_dir() || path.as_str().ends_with('/') || path.file_name() == Some(bundle::FOLDER)
}

/// Writes the bundle, unless that would overwrite a file which is not one.
fn write_bundle(file: &Utf8Path, bundle: &str) -> Result<()> {
    let cannot = |error| Error::io(format_args!("write `{file}`"), &error);
    let mut opening = Vec::new();
    if file.is_file() {
        let existing = File::open(file).map_err(cannot)?;
        existing.take(Bundle::OPENING.len() as u64).read_to_end(&mut opening).map_err(cannot)?;
    }
    if !opening.is_empty() && opening != Bundle::OPENING.as_bytes() {
        let message =
            format!("`{file}` already exists and is not a bundle, so it was left as it is");
        return Err(Error::new(ErrorCode::InvalidInput, message, "Name another file."));
    }
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).map_err(cannot)?;
    }
    fs::write(file, bundle).map_err(cannot)
}
