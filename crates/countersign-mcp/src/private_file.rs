//! Saving the small files that the server keeps beside the store: start attempts, request states and tokens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use countersign::Utf8Path;
use serde::Serialize;

/// Writes `value` as JSON, whole or not at all, in a synced file that only its owner can read.
pub fn replace(path: &Utf8Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(value)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Makes `folder` and those above it, for its owner alone. One of them may be the store's own.
pub fn create_folder(folder: &Utf8Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Whether the file was written more than `lifetime` ago.
pub fn has_expired(path: &Utf8Path, lifetime: Duration) -> bool {
    let saved = path.metadata().and_then(|metadata| metadata.modified());
    saved.is_ok_and(|saved| saved + lifetime < SystemTime::now())
}

/// Removes the files of `folder` that were written more than `lifetime` ago.
pub fn remove_expired(folder: &Utf8Path, lifetime: Duration) -> io::Result<()> {
    for entry in folder.read_dir_utf8()?.flatten() {
        if has_expired(entry.path(), lifetime) {
            // Another server may have removed it first.
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
