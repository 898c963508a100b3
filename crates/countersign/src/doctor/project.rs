//! The configuration, git and the store.

use std::io;

use super::{Diagnosis, Part};
use crate::store::Location;
use crate::{Config, Engine, Filter, Project, Result, Utf8Path};

/// How many of the latest runs are opened.
const RUNS_READ: usize = 20;

pub(super) fn configuration(project: &Project, config: &Result<Config>) -> Diagnosis {
    let part = Part::Configuration;
    match (&project.config_file, config) {
        (_, Err(error)) => Diagnosis::of_error(part, error),
        (Some(file), Ok(_)) => Diagnosis::ok(part, file.as_str()),
        (None, Ok(_)) => Diagnosis::fault(
            part,
            format!("there is no countersign.toml in or above `{}`", project.work_folder),
            "Write one at the top of the project.",
        ),
    }
}

pub(super) fn git(engine: &Engine) -> Diagnosis {
    match engine.0.works_in_git() {
        Ok(true) => Diagnosis::ok(Part::Git, "the work is what git would commit"),
        Ok(false) => Diagnosis::warning(
            Part::Git,
            "the work folder is outside git, so each run keeps its own copy of the files, and has no base to compare with",
            "Make it a repository with `git init`, and commit the files.",
        ),
        Err(error) => Diagnosis::of_error(Part::Git, &error),
    }
}

/// How the store is, and an engine on it if it opens.
pub(super) fn store(project: &Project, address: Option<&str>) -> (Diagnosis, Option<Engine>) {
    let mut builder = Engine::builder().project(project);
    if let Some(address) = address {
        builder = builder.store_at(address);
    }
    match builder.build() {
        Ok(engine) => (open_store(&engine), Some(engine)),
        Err(error) => (Diagnosis::of_error(Part::Store, &error), None),
    }
}

fn open_store(engine: &Engine) -> Diagnosis {
    let location = engine.location();
    if let Location::Folder(folder) = location
        && let Err(error) = try_writing(folder)
    {
        return Diagnosis::fault(
            Part::Store,
            format!("nothing can be written in `{folder}`: {error}"),
            "Let your user write there, or name another store.",
        );
    }
    let latest = match engine.list(&Filter::all().limit(RUNS_READ)) {
        Ok(latest) => latest,
        Err(error) => return Diagnosis::of_error(Part::Store, &error),
    };
    for listed in latest {
        if let Err(error) = listed.view {
            let found = format!("the run {} cannot be read: {}", listed.run, error.message());
            return Diagnosis::warning(Part::Store, found, error.hint());
        }
    }
    Diagnosis::ok(Part::Store, location.to_string())
}

/// Makes a file with no name in `folder` or, before the first run, in the nearest folder above it.
fn try_writing(folder: &Utf8Path) -> io::Result<()> {
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    tempfile::tempfile_in(existing).map(drop)
}
