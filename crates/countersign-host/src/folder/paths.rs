//! Single paths: where they lead, and what is there.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use countersign_contract::{Digest, file_name, folders_above};
use countersign_engine::host::work::{Content, ContentKind, PathState};

use super::LocalFolder;
use super::digest::{self, Hashes};
use super::stat::{self, FileStat};
use crate::files::{self, At};
use crate::repository::Repository;
use crate::{STORE_NAME, names};

enum Resolved {
    /// The path from the root, with no link in it.
    Inside(PathBuf),
    Absent,
    Outside,
}

impl LocalFolder {
    /// Whether this entry of a folder is git's or a store.
    pub(super) fn is_private_entry(&self, path: &str, is_folder: bool) -> bool {
        let name = file_name(path);
        let is_store = || {
            let store = self.store.as_deref().and_then(|store| store.strip_prefix(&self.root).ok());
            name == STORE_NAME || store.is_some_and(|store| names::written(store) == path)
        };
        name == ".git" || (is_folder && is_store())
    }

    /// Whether the file at `path` is git's or a store's.
    pub(super) fn is_private_path(&self, path: &str) -> bool {
        self.is_private_entry(path, false)
            || folders_above(path).any(|folder| self.is_private_entry(folder, true))
    }

    /// Whether the canonical `place` is, or is in, git's folder or a store.
    pub(super) fn is_within_private(&self, place: &Path) -> bool {
        place.ancestors().take_while(|place| !self.root.starts_with(place)).any(|place| {
            let is_store = place.ends_with(STORE_NAME) || self.store.as_deref() == Some(place);
            place.ends_with(".git") || (is_store && place.is_dir())
        })
    }

    /// Where `path` is, if by its text alone it could be a file of the work.
    pub(super) fn place_of(&self, path: &str) -> Option<PathBuf> {
        if self.is_private_path(path) { None } else { names::place_below(&self.root, path) }
    }

    pub(super) fn is_own_output(&self, path: &str) -> bool {
        let found = self.root.join(names::original(path)).symlink_metadata();
        found.is_ok_and(|found| stat::is_own_output(&found))
    }

    pub(super) fn holds_bundle(&self, path: &str) -> bool {
        matches!(self.digest_at(&self.root.join(names::original(path))), Ok(Some(digest::BUNDLE)))
    }

    /// The digest that a scan would give what is at `place`. An ordinary folder has none.
    pub(super) fn digest_at(&self, place: &Path) -> io::Result<Option<Digest>> {
        let found = match place.symlink_metadata() {
            Err(error) if files::is_absent(&error) => return Ok(None),
            found => found.at(place)?,
        };
        let stat = FileStat::of(&found);
        if found.is_dir() {
            return Ok(commit_at(place)?.as_deref().map(digest::submodule));
        } else if found.is_symlink() {
            return Ok(Some(Hashes::of_link(&fs::read_link(place).at(place)?, None).digest));
        } else if !found.is_file() {
            return Ok(Some(digest::special(&stat)));
        }
        match digest::read_file(place, None) {
            Err(error) if files::is_denied(&error) => Ok(Some(digest::unreadable(&stat))),
            read => Ok(read.at(place)?.map(|file| file.hashes.digest)),
        }
    }

    pub(super) fn state_of(&self, path: &str) -> io::Result<PathState> {
        let path = PathBuf::from(names::original(path));
        let real = match self.resolve(&path)? {
            Resolved::Inside(inside) => self.root.join(inside),
            Resolved::Absent => return Ok(PathState::Absent),
            Resolved::Outside => return Ok(PathState::Outside),
        };
        if real.is_dir() {
            return Ok(PathState::Folder);
        }
        Ok(match self.digest_at(&self.root.join(path))? {
            Some(digest) if real.is_file() => PathState::File(digest),
            _ => PathState::Absent,
        })
    }

    pub(super) fn read_start(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let path = PathBuf::from(names::original(path));
        match self.resolve(&path)? {
            // Not the resolved path: a link is no regular file, and may lead to an ignored secret.
            Resolved::Inside(_) => files::read_regular(&self.root.join(path), most_bytes),
            Resolved::Absent | Resolved::Outside => Ok(None),
        }
    }

    pub(super) fn content_at(&self, path: &str, most_bytes: usize) -> io::Result<Option<Content>> {
        let Some(place) = self.place_of(path) else { return Ok(None) };
        let folder = place.parent().and_then(|folder| folder.strip_prefix(&self.root).ok());
        let (Resolved::Inside(_), Ok(found)) =
            (self.resolve(folder.unwrap_or(Path::new("")))?, place.symlink_metadata())
        else {
            return Ok(None);
        };
        let (kind, bytes) = if found.is_symlink() {
            let target = fs::read_link(&place).at(&place)?;
            (ContentKind::Link, Some(target.into_os_string().into_encoded_bytes()))
        } else if found.is_dir() {
            (ContentKind::Submodule, self.submodule_commit(path, &place)?.map(String::into_bytes))
        } else if found.len() <= most_bytes as u64 {
            (
                FileStat::of(&found).kind(),
                files::read_regular(&place, most_bytes.saturating_add(1))?,
            )
        } else {
            return Ok(None);
        };
        Ok(match bytes {
            Some(bytes) if bytes.len() <= most_bytes => Some(Content { kind, bytes }),
            _ => None,
        })
    }

    /// The commit of the submodule at `path`, which need not be checked out.
    fn submodule_commit(&self, path: &str, place: &Path) -> io::Result<Option<String>> {
        if let Some(commit) = commit_at(place)? {
            return Ok(Some(commit));
        }
        let Some(repository) = Repository::around(&self.root) else { return Ok(None) };
        Ok(match repository.index()?.get(path) {
            Some(entry) if entry.kind == ContentKind::Submodule => Some(entry.id.to_string()),
            _ => None,
        })
    }

    fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Ok(Resolved::Outside);
        }
        let real = match self.root.join(path).canonicalize() {
            Ok(real) => real,
            Err(error)
                if files::is_absent(&error)
                    || files::is_denied(&error)
                    || matches!(
                        error.kind(),
                        ErrorKind::InvalidFilename | ErrorKind::InvalidInput
                    ) =>
            {
                return Ok(Resolved::Absent);
            }
            Err(error) => return Err(error).at(path),
        };
        Ok(match real.strip_prefix(&self.root) {
            Ok(inside) if !self.is_within_private(&real) => Resolved::Inside(inside.to_owned()),
            _ => Resolved::Outside,
        })
    }

    /// The named paths and where they lead, since a link's own digest says nothing of the content.
    pub(super) fn with_targets(&self, named: &BTreeSet<String>) -> io::Result<BTreeSet<String>> {
        let mut all = named.clone();
        for path in named {
            if let Resolved::Inside(target) = self.resolve(names::original(path).as_ref())? {
                all.insert(names::written(&target));
            }
        }
        Ok(all)
    }
}

/// The commit of the repository whose top is `place`.
fn commit_at(place: &Path) -> io::Result<Option<String>> {
    Repository::at(place).map_or(Ok(None), |repository| repository.commit("HEAD"))
}
