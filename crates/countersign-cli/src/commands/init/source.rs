//! The files from which checks are guessed.

use std::fs;
use std::path::Path;

use countersign::checks::Files;
use countersign::{Limits, files};

/// A project's files, by their paths in it.
pub enum Source<'a> {
    /// Those in the current folder.
    Disk,
    /// Those of one version of the work, such as a branch's base.
    Version(&'a dyn Files),
}

impl Source<'_> {
    pub fn exists(&self, path: &str) -> bool {
        match self {
            Self::Disk => Path::new(path).exists(),
            // An installed environment is no part of any version.
            Self::Version(_) if path.starts_with(".venv/") => Self::Disk.exists(path),
            Self::Version(files) => files.read(path).is_some() || !self.names_in(path).is_empty(),
        }
    }

    pub fn read(&self, path: &str) -> Option<String> {
        let bytes = match self {
            Self::Disk if !Path::new(path).is_file() => return None,
            Self::Disk => {
                files::read_input(path.into(), path, Limits::default().input_bytes, "").ok()?
            }
            Self::Version(files) => files.read(path.trim_start_matches("./"))?,
        };
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// The names of what is directly in `folder`.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let Self::Version(files) = self else {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            return entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        };
        let prefix = if folder == "." { String::new() } else { format!("{folder}/") };
        let name = |path: &String| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned());
        files.paths().iter().filter_map(name).collect()
    }
}
