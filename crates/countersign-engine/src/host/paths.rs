//! Paths as callers give them. Records and JSON hold paths as text, so they must be UTF-8.

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{ErrorCode, file_name};

use crate::{Error, Result};

/// `path` as text.
pub fn utf8(path: &Path) -> Result<&Utf8Path> {
    Utf8Path::from_path(path).ok_or_else(|| {
        Error::new(
            ErrorCode::InvalidInput,
            format!("the path {path:?} is not UTF-8"),
            "Rename the folder, or use another.",
        )
    })
}

/// The canonical path of a work folder.
pub fn real_folder(folder: &Path) -> Result<Utf8PathBuf> {
    real_path_of("the work folder", folder)
}

/// The canonical path of a folder, which a refusal calls `what`.
pub(crate) fn real_path_of(what: &str, folder: &Path) -> Result<Utf8PathBuf> {
    let cannot = |why: String| {
        Error::new(
            ErrorCode::InvalidInput,
            format!("{what} {folder:?} {why}"),
            "Name a folder that exists.",
        )
    };
    match folder.canonicalize() {
        Ok(real) if real.is_dir() => Ok(utf8(&real)?.to_owned()),
        Ok(_) => Err(cannot("is not a folder".to_owned())),
        Err(error) => Err(cannot(format!("cannot be opened: {error}")).with_source(error)),
    }
}

/// Whether the file at `path` is named like one that holds an environment's variables, and so its secrets.
pub fn is_env_file(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with(".env") || name.ends_with(".env") || name == ".flaskenv"
}
