//! Puts a content at a path, or removes what is there, without losing anybody's work.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use countersign_contract::{Digest, folders_above};
use countersign_engine::host::work::{Content, ContentKind};

use super::LocalFolder;
use crate::files::{self, At, sync_folder};
use crate::names;

impl LocalFolder {
    pub(super) fn replace_if_expected(
        &self,
        path: &str,
        expected: Option<Digest>,
        content: Option<&Content>,
    ) -> io::Result<bool> {
        let Some(place) = self.place_of(path) else {
            let fault = format!("{path:?} is no path of the work, so it is not written to");
            return Err(io::Error::new(ErrorKind::InvalidInput, fault));
        };
        let wanted = content.map(Content::digest);
        for folder in folders_above(path) {
            match self.root.join(names::original(folder)).symlink_metadata() {
                // With a file or a link on the way, nothing is at the path, and nothing can be.
                Ok(found) if !found.is_dir() => {
                    let is_behind = expected.is_some() && self.digest_at(&place)?.is_some();
                    return Ok(wanted.is_none() && !is_behind);
                }
                _ => {}
            }
        }
        let present = self.digest_at(&place)?;
        let is_folder = place.symlink_metadata().is_ok_and(|found| found.is_dir());
        if present == wanted {
            // An earlier call may have been killed before it got this far.
            if content.is_none() && expected.is_some() {
                self.remove_empty_folders_above(&place)?;
            }
            return Ok(true);
        }
        // A submodule is moved by git, and holds more than its commit.
        let is_submodule = (is_folder && present.is_some())
            || content.is_some_and(|content| content.kind == ContentKind::Submodule);
        if present != expected || is_submodule {
            return Ok(false);
        }
        let Some(content) = content else {
            fs::remove_file(&place).at(&place)?;
            self.remove_empty_folders_above(&place)?;
            return Ok(true);
        };
        if is_folder && !remove_if_only_folders(&place).at(&place)? {
            return Ok(false);
        }
        self.write(&place, expected, content).at(&place)
    }

    fn write(&self, place: &Path, expected: Option<Digest>, content: &Content) -> io::Result<bool> {
        let folder = place.parent().unwrap_or(&self.root);
        create_folders(folder)?;
        // The name is always the same, so that repeating a killed call clears its draft away.
        let name = Digest::of(place.file_name().unwrap_or_default().as_encoded_bytes());
        let draft = folder.join(format!(".countersign-{name:.16}~"));
        files::remove_file(&draft)?;
        let put_in_place = || {
            write_draft(&draft, content, place)?;
            // Writing took time, in which somebody may have saved the file.
            if self.digest_at(place)? != expected {
                return Ok(false);
            }
            fs::rename(&draft, place)?;
            sync_folder(folder)?;
            Ok(true)
        };
        let outcome = put_in_place();
        if !matches!(outcome, Ok(true)) {
            let _ = fs::remove_file(&draft);
        }
        outcome
    }

    fn remove_empty_folders_above(&self, place: &Path) -> io::Result<()> {
        for folder in place.ancestors().skip(1) {
            if folder == self.root {
                return sync_folder(folder).at(folder);
            }
            match fs::remove_dir(folder) {
                Err(error) if !files::is_absent(&error) => return sync_folder(folder).at(folder),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Keeps the permissions of the file that it is to replace, but for who may execute it.
#[cfg(unix)]
fn write_draft(draft: &Path, content: &Content, replaced: &Path) -> io::Result<()> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
    if content.kind == ContentKind::Link {
        return symlink(names::from_bytes(&content.bytes), draft);
    }
    let is_executable = content.kind == ContentKind::Executable;
    let mode = if is_executable { 0o777 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(draft)?;
    if let Ok(old) = replaced.symlink_metadata()
        && old.is_file()
    {
        let mut mode = old.permissions().mode() & 0o777;
        if !is_executable {
            mode &= !0o111;
        } else if mode & 0o100 == 0 {
            mode |= 0o100 | (mode & 0o044) >> 2;
        }
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    file.write_all(&content.bytes)?;
    file.sync_all()
}

#[cfg(not(unix))]
fn write_draft(draft: &Path, content: &Content, _replaced: &Path) -> io::Result<()> {
    if content.kind != ContentKind::File {
        return Err(io::Error::new(ErrorKind::Unsupported, "links and modes need a Unix system"));
    }
    let mut file = File::create_new(draft)?;
    file.write_all(&content.bytes)?;
    file.sync_all()
}

fn create_folders(folder: &Path) -> io::Result<()> {
    if let (false, Some(parent)) = (folder.is_dir(), folder.parent()) {
        create_folders(parent)?;
        fs::create_dir(folder)?;
        sync_folder(parent)?;
    }
    Ok(())
}

/// Removes a folder unless there is a file somewhere in it, and says whether it did.
fn remove_if_only_folders(folder: &Path) -> io::Result<bool> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() || !remove_if_only_folders(&entry.path())? {
            return Ok(false);
        }
    }
    fs::remove_dir(folder).map(|()| true)
}
