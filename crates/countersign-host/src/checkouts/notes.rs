//! Notes that belong to one checkout. They are in its own git folder, where no clone and no
//! `git clean` reaches.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use countersign_contract::Digest;

use super::LocalCheckout;
use crate::files::{self, At, write_whole};

const FOLDER: &str = "countersign-notes";

impl LocalCheckout {
    fn place_of_note(&self, name: &str) -> PathBuf {
        self.own.join(FOLDER).join(format!("{:.24}", Digest::of(name)))
    }

    pub(super) fn read_own_note(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.place_of_note(name)).ok()?;
        let (owner, note) = text.split_once('\n')?;
        if owner == identity_of(&self.own).ok()? { Some(note.to_owned()) } else { None }
    }

    pub(super) fn write_own_note(&self, name: &str, text: Option<&str>) -> io::Result<()> {
        let place = self.place_of_note(name);
        let Some(text) = text else { return files::remove_file(&place) };
        fs::create_dir_all(self.own.join(FOLDER)).at(&place)?;
        write_whole(&place, &format!("{}\n{text}", identity_of(&self.own)?))
    }
}

/// A folder keeps its inode when it is renamed, and on each machine that mounts it. A copy gets another.
#[cfg(unix)]
fn identity_of(folder: &Path) -> io::Result<String> {
    use std::os::unix::fs::MetadataExt;
    Ok(folder.metadata().at(folder)?.ino().to_string())
}

#[cfg(not(unix))]
fn identity_of(_: &Path) -> io::Result<String> {
    Ok(String::new())
}
