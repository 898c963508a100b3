//! Adding to a settings file of another program's, and leaving the rest of it as its user wrote it.

mod json;
mod toml;

use std::fs::{self, File};
use std::io::{self, Write};

use countersign::files::read_input;
use countersign::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde_json::Value;
use tempfile::NamedTempFile;

const MOST_BYTES: usize = 1 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Something that a settings file should hold. Nothing that it holds already is changed.
#[derive(Debug, Clone)]
pub struct Addition {
    /// The keys of the tables that lead to it.
    pub tables: &'static [&'static str],
    /// Its key in the last of those.
    pub key: &'static str,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// The key's value, unless it has one.
    Value(Value),
    /// An item of the key's list, unless the list has it.
    Item(Value),
}

/// What became of a settings file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Merged {
    Created,
    Updated,
    Unchanged,
    /// It could not be merged, and is as it was.
    Left {
        reason: String,
    },
}

/// Says what a file needs, given the settings that it has.
pub type Needs<'a> = &'a dyn Fn(&Value) -> Vec<Addition>;

impl Addition {
    /// Its keys, with dots between them.
    pub fn place(&self) -> String {
        [self.tables, &[self.key]].concat().join(".")
    }
}

/// Adds what it `needs` to the JSON or TOML file at `path` in the canonical `folder`.
pub fn merge(folder: &Utf8Path, path: &str, needs: Needs<'_>) -> Merged {
    try_merge(folder, path, needs).unwrap_or_else(|reason| Merged::Left { reason })
}

fn try_merge(folder: &Utf8Path, path: &str, needs: Needs<'_>) -> Result<Merged, String> {
    let file = real_path(folder, path)?;
    let exists = file.exists();
    let saved = if exists { read(&file)? } else { String::new() };
    let (mark, old) = match saved.strip_prefix(BYTE_ORDER_MARK) {
        Some(rest) => (BYTE_ORDER_MARK, rest),
        None => ("", saved.as_str()),
    };
    let new =
        if path.ends_with(".toml") { toml::merge(old, needs)? } else { json::merge(old, needs)? };
    let Some(new) = new else { return Ok(Merged::Unchanged) };
    let text = format!("{mark}{new}");
    let written = if exists { replace(&file, &text) } else { create(&file, &text) };
    written.map_err(|error| format!("it cannot be written: {error}"))?;
    Ok(if exists { Merged::Updated } else { Merged::Created })
}

/// The file with links resolved. A link in a cloned project could lead to any file of the user's.
fn real_path(folder: &Utf8Path, path: &str) -> Result<Utf8PathBuf, String> {
    let file = folder.join(path);
    let existing = file.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(folder);
    let real = existing
        .canonicalize_utf8()
        .map_err(|error| format!("`{existing}` cannot be followed: {error}"))?;
    if !real.starts_with(folder) {
        return Err(format!("a link leads out of the project, to `{real}`"));
    }
    Ok(if existing == file { real } else { file })
}

fn read(file: &Utf8Path) -> Result<String, String> {
    if file.metadata().is_ok_and(|metadata| metadata.len() > MOST_BYTES as u64) {
        return Err("it is larger than 1 MB".to_owned());
    }
    let bytes = read_input(file, "the file", MOST_BYTES, "").map_err(|refusal| refusal.message)?;
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text".to_owned())
}

fn create(file: &Utf8Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    File::create_new(file)?.write_all(text.as_bytes())
}

/// Replaces the file in one step, so that a full disk cannot leave half of the user's settings.
fn replace(file: &Utf8Path, text: &str) -> io::Result<()> {
    let permissions = file.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut new = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    Ok(())
}

fn not_a(kind: &str, key: &str) -> String {
    format!("its `{key}` is not {kind}")
}
