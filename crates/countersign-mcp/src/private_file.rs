//! Saving the small files that the server keeps beside the store: start attempts and tokens.

use std::fs::File;
use std::io::{self, Write};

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
