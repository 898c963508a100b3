//! `export`.

use std::fs::{self, File};
use std::io::Read;

use clap::Args;
use countersign::{Bundle, BundleOptions, Error, ErrorCode, Result, Utf8Path, Utf8PathBuf};
use serde_json::json;

use crate::cli::Named;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, note};
use crate::present;

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    named: Named,
    /// Write the run's pages into this folder [default: its folder in the store]
    #[arg(long, value_name = "DIR")]
    to: Option<Utf8PathBuf>,
    /// Write the record as one file to commit, which `verify --bundle` checks with no store
    #[arg(long, value_name = "FILE", conflicts_with = "to")]
    bundle: Option<Utf8PathBuf>,
    /// Put the head and tail of each check's output into the bundle
    #[arg(long, requires = "bundle")]
    with_output: bool,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.named.open(context)?;
        // The record can be exported even where the work folder cannot be read.
        let by_products = match run.progress() {
            Ok(progress) => progress.by_products,
            Err(error) => {
                note(format_args!("note: the by-products are not known: {}", error.message()));
                Vec::new()
            }
        };
        let warning = present::by_products(&by_products);
        if let Some(file) = &self.bundle {
            write_bundle(file, &run.bundle(BundleOptions::new().with_output(self.with_output))?)?;
            let value = json!({ "run": run.id(), "bundle": file, "by_products": by_products });
            context.out.show(&value, || format!("Wrote {file}.\n{warning}"))?;
            return Ok(Exit::Done);
        }
        let view = run.view()?;
        let folder = self.to.as_deref().or(view.workspace()).ok_or_else(|| {
            let message = "this store keeps no pages to rebuild";
            Error::new(ErrorCode::InvalidInput, message, "Name a folder with `--to DIR`.")
        })?;
        let pages = run.export(folder)?;
        let value = json!({ "run": run.id(), "folder": folder, "pages": pages, "by_products": by_products });
        context
            .out
            .show(&value, || format!("Wrote {} to {folder}.\n{warning}", count(pages, "page")))?;
        Ok(Exit::Done)
    }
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
