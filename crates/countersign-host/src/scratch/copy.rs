//! Makes a scratch copy of a work folder.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::folders_above;
use countersign_engine::host::scratch::{CopyPlan, ScratchCopy};
use countersign_engine::host::work::{Content, ContentKind};
use countersign_suite::{Provision, Scratch};

use super::places::{CACHE, Place, create_file, remove, size_within};
use crate::files::{self, At};
use crate::names;
use crate::repository::Repository;

/// How large one ignored file or folder may be, and still be copied.
const MOST_IGNORED_BYTES: u64 = 256 << 20;
const MOST_IGNORED_ENTRIES: usize = 20_000;
/// How much of what is ignored one copy gets in all.
const MOST_IGNORED_BYTES_IN_ALL: u64 = 1 << 30;

pub(super) struct LocalCopy {
    path: Utf8PathBuf,
    cache: Utf8PathBuf,
    place: Place,
}

impl LocalCopy {
    pub(super) fn make(
        place: Place,
        plan: &CopyPlan<'_>,
        store: Option<&Utf8Path>,
    ) -> io::Result<Self> {
        // A project in a folder of a larger repository may need what lies around it.
        let original: &Path = plan.original.as_ref();
        let repository = Repository::around(original).filter(|repository| {
            // One that ignores the project, such as a home folder's, has nothing to do with it.
            !repository.ignores_whole_folder().unwrap_or(true)
        });
        let top = repository.as_ref().map_or(original, Repository::top);
        let top_of_copy =
            place.path.as_std_path().join("work").join(top.file_name().unwrap_or_default());
        let inside = original.strip_prefix(top).map_err(io::Error::other)?;
        let path: PathBuf = top_of_copy.components().chain(inside.components()).collect();
        let cache = place.path.join(CACHE);
        fs::create_dir_all(&path).at(&path)?;
        fs::create_dir_all(&cache).at(&cache)?;

        let paths = || plan.work.iter().chain(plan.edits.keys());
        let mut copier = Copier {
            plan,
            top,
            top_of_copy: &top_of_copy,
            left_out: [
                store.map(|it| files::real_place(it.as_ref())),
                place.path.parent().map(Into::into),
            ],
            work: plan.work.iter().map(String::as_str).collect(),
            folders: paths().flat_map(|path| folders_above(path)).collect(),
            now: SystemTime::now(),
            room: MOST_IGNORED_BYTES_IN_ALL,
        };
        copier.copy_work(&path)?;
        copier.surround(inside)?;
        // Removals come first, since a file may take the place of a folder.
        for (edited, _) in plan.edits.iter().filter(|(_, content)| content.is_none()) {
            remove_with_empty_folders(&path, edited)?;
        }
        for (edited, content) in plan.edits {
            if let Some(content) = content {
                copier.write(&path, edited, content)?;
            }
        }
        if let Some(repository) = &repository {
            repository.lend_history(&top_of_copy, plan.commit)?;
        }
        Ok(Self { path: path.try_into().map_err(io::Error::other)?, cache, place })
    }
}

impl ScratchCopy for LocalCopy {
    fn path(&self) -> &Utf8Path {
        &self.path
    }

    fn cache(&self) -> &Utf8Path {
        &self.cache
    }

    fn home(&self) -> &Utf8Path {
        &self.place.path
    }
}

struct Copier<'a> {
    plan: &'a CopyPlan<'a>,
    /// The top of the checkout or, outside git, the work folder.
    top: &'a Path,
    top_of_copy: &'a Path,
    /// The store and the scratch space.
    left_out: [Option<PathBuf>; 2],
    work: HashSet<&'a str>,
    /// The folders that hold files of the work, or edits.
    folders: HashSet<&'a str>,
    /// The modification time of every file of the work, so that build tools trust no earlier result.
    now: SystemTime,
    /// How many more bytes of ignored files may be copied.
    room: u64,
}

impl Copier<'_> {
    fn copy_work(&mut self, copy: &Path) -> io::Result<()> {
        let mut waiting = vec![String::new()];
        while let Some(folder) = waiting.pop() {
            let relative = names::original(&folder);
            for entry in self.entries(&self.plan.original.as_std_path().join(&relative))? {
                let path = names::join(&folder, &entry.file_name());
                let to = copy.join(&relative).join(entry.file_name());
                let is_folder = entry.file_type()?.is_dir();
                if is_folder && self.folders.contains(&*path) {
                    fs::create_dir(&to).at(&to)?;
                    waiting.push(path);
                } else if !is_folder && self.work.contains(&*path) {
                    self.copy_file(&entry.path(), &to, Some(self.now))?;
                } else {
                    self.provide(&entry, &to, Scratch::provision(&path, entry.path().is_dir()))?;
                }
            }
        }
        Ok(())
    }

    /// Fills the folders between the top and the work folder, which lies at `inside`. Their files
    /// are copied, and their other folders are linked.
    fn surround(&mut self, inside: &Path) -> io::Result<()> {
        let (mut from, mut to) = (self.top.to_owned(), self.top_of_copy.to_owned());
        for next in inside {
            for entry in self.entries(&from)?.iter().filter(|entry| entry.file_name() != next) {
                let is_folder = entry.file_type()?.is_dir();
                let provision =
                    match Scratch::provision(&entry.file_name().to_string_lossy(), is_folder) {
                        Provision::Copy if is_folder => Provision::Link,
                        provision => provision,
                    };
                self.provide(entry, &to.join(entry.file_name()), provision)?;
            }
            from.push(next);
            to.push(next);
        }
        Ok(())
    }

    /// Gives the copy something that is no part of the work.
    fn provide(&mut self, entry: &DirEntry, to: &Path, provision: Provision) -> io::Result<()> {
        let from = entry.path();
        match provision {
            Provision::Omit => Ok(()),
            Provision::Link => link(&from, to),
            Provision::LinkEntries => self.link_entries(&from, to),
            // A Python environment, whatever its name.
            Provision::Copy if from.join("pyvenv.cfg").exists() => link(&from, to),
            // A cache or another checkout, whatever its name.
            Provision::Copy if ["CACHEDIR.TAG", ".git"].iter().any(|it| from.join(it).exists()) => {
                Ok(())
            }
            Provision::Copy => {
                let most_bytes = self.room.min(MOST_IGNORED_BYTES);
                let Some(size) = size_within(&from, most_bytes, MOST_IGNORED_ENTRIES) else {
                    tracing::info!(path = ?from, "it is ignored, and too large for a scratch copy");
                    return Ok(());
                };
                self.room -= size;
                self.copy_ignored(from, to.to_owned())
            }
        }
    }

    /// These keep their times, so that what was built from the work counts as out of date.
    fn copy_ignored(&self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        let mut waiting = vec![(from, to)];
        while let Some((from, to)) = waiting.pop() {
            if from.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                fs::create_dir(&to).at(&to)?;
                let entries = self.entries(&from)?;
                waiting.extend(entries.iter().map(|it| (it.path(), to.join(it.file_name()))));
            } else {
                self.copy_file(&from, &to, None)?;
            }
        }
        Ok(())
    }

    fn link_entries(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir(to).at(to)?;
        for entry in self.entries(from)? {
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            if Scratch::CACHES.iter().any(|cache| name == *cache) {
                continue;
            } else if !kind.is_dir() {
                self.copy_file(&entry.path(), &to.join(name), None)?;
            } else if name.as_encoded_bytes().starts_with(b"@") {
                self.link_entries(&entry.path(), &to.join(name))?;
            } else {
                link(&entry.path(), &to.join(name))?;
            }
        }
        Ok(())
    }

    /// What `folder` holds. One that has gone or may not be read holds nothing, as for a check.
    fn entries(&self, folder: &Path) -> io::Result<Vec<DirEntry>> {
        if self.plan.stop.is_stopped() {
            return Err(ErrorKind::Interrupted.into());
        }
        let mut entries = match fs::read_dir(folder) {
            Err(error) if files::is_absent(&error) || files::is_denied(&error) => Vec::new(),
            listed => listed.and_then(Iterator::collect).at(folder)?,
        };
        entries.retain(|entry: &DirEntry| !self.left_out.contains(&Some(entry.path())));
        Ok(entries)
    }

    /// Copies a regular file or a link. It leaves out anything else, and what may not be read.
    fn copy_file(&self, from: &Path, to: &Path, modified: Option<SystemTime>) -> io::Result<()> {
        let opened = match from.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                return link(&self.target_in_copy(from, fs::read_link(from).at(from)?), to);
            }
            Ok(found) if found.is_file() => files::open_regular(from),
            Ok(_) => Ok(None),
            Err(error) => Err(error),
        };
        match opened {
            Ok(Some((mut source, found))) => create_file(to, is_program(&found), |file| {
                io::copy(&mut source, file)?;
                file.set_permissions(found.permissions())?;
                file.set_modified(modified.map_or_else(|| found.modified(), Ok)?)
            }),
            Err(error) if !files::is_absent(&error) && !files::is_denied(&error) => {
                Err(error).at(from)
            }
            _ => Ok(()),
        }
    }

    /// Where the copy of the link at `place` must lead: within the copy if the link stays within the
    /// original, and otherwise to the same thing.
    fn target_in_copy(&self, place: &Path, target: PathBuf) -> PathBuf {
        let mut end = place.parent().unwrap_or(place).to_owned();
        let mut stays_inside = true;
        for part in target.components() {
            match part {
                Component::ParentDir => _ = end.pop(),
                part => end.push(part),
            }
            stays_inside &= end.starts_with(self.top);
        }
        match end.strip_prefix(self.top) {
            Ok(_) if stays_inside && target.is_relative() => target,
            Ok(inside) => self.top_of_copy.join(inside),
            Err(_) => end,
        }
    }

    fn write(&self, copy: &Path, path: &str, content: &Content) -> io::Result<()> {
        if content.kind == ContentKind::Submodule {
            return Ok(());
        }
        let to = place_in(copy, path)?;
        for folder in folders_above(path) {
            let folder = copy.join(names::original(folder));
            if !is_real_folder(&folder) {
                remove(&folder)?;
                fs::create_dir(&folder).at(&folder)?;
            }
        }
        remove(&to)?;
        if content.kind == ContentKind::Link {
            let place = self.plan.original.as_std_path().join(names::original(path));
            return link(
                &self.target_in_copy(&place, names::from_bytes(&content.bytes).into()),
                &to,
            );
        }
        create_file(&to, content.kind == ContentKind::Executable, |file| {
            file.write_all(&content.bytes)?;
            file.set_modified(self.now)
        })
    }
}

fn remove_with_empty_folders(copy: &Path, path: &str) -> io::Result<()> {
    let place = place_in(copy, path)?;
    let folders: Vec<_> = folders_above(path).map(|it| copy.join(names::original(it))).collect();
    // What lies behind a link is not the copy's.
    if folders.iter().all(|folder| is_real_folder(folder)) {
        remove(&place)?;
        for folder in folders.iter().rev() {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
    Ok(())
}

fn place_in(copy: &Path, path: &str) -> io::Result<PathBuf> {
    names::place_below(copy, path).ok_or_else(|| {
        io::Error::new(ErrorKind::InvalidInput, format!("{path:?} is no path in the work folder"))
    })
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn is_program(found: &fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(found) & 0o111 != 0;
    #[cfg(not(unix))]
    return false;
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place).at(place);
    #[cfg(not(unix))]
    return Err(io::Error::other(format!("linking {place:?} to {target:?} needs a Unix system")));
}
