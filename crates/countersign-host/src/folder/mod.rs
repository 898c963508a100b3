//! A work folder on this machine's disk.

mod cache;
mod digest;
mod open;
mod parallel;
mod rules;
mod walk;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use countersign_contract::Digest;
use countersign_engine::host::{CacheUse, PathState, Scan, Snapshot, WorkFolder};

use self::cache::DigestCache;
pub use self::open::LocalFolders;
use self::walk::Walk;
use crate::files::{self, At};
use crate::{STORE_NAME, names};

/// Both paths are canonical.
pub(crate) struct LocalFolder {
    pub(crate) root: PathBuf,
    pub(crate) store: Option<PathBuf>,
    pub(crate) cache: Arc<DigestCache>,
}

enum Resolved {
    /// The path from the root, with no link in it.
    Inside(PathBuf),
    Absent,
    Outside,
}

impl LocalFolder {
    /// Whether this entry of a folder in the work folder is git's or a store.
    fn is_private(&self, place: &Path, is_folder: bool) -> bool {
        let is_store = || place.ends_with(STORE_NAME) || self.store.as_deref() == Some(place);
        place.ends_with(".git") || (is_folder && is_store())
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
        let mut upward = real.ancestors().take_while(|place| *place != self.root);
        Ok(match real.strip_prefix(&self.root) {
            Ok(inside) if !upward.any(|place| self.is_private(place, place.is_dir())) => {
                Resolved::Inside(inside.to_owned())
            }
            _ => Resolved::Outside,
        })
    }

    /// The named paths and where they lead, since a link's own digest says nothing of the content.
    fn with_targets(&self, named: &BTreeSet<String>) -> io::Result<BTreeSet<String>> {
        let mut all = named.clone();
        for path in named {
            if let Resolved::Inside(target) = self.resolve(names::original(path).as_ref())? {
                all.insert(names::written(&target));
            }
        }
        Ok(all)
    }
}

impl WorkFolder for LocalFolder {
    fn scan(&self, scan: &Scan<'_>) -> io::Result<Snapshot> {
        let _span = tracing::debug_span!("scan", folder = ?self.root).entered();
        let always = self.with_targets(scan.always)?;
        let known = self.cache.table();
        let walk = Walk { folder: self, scan: Scan { always: &always, ..*scan }, known: &known };
        let mut found = walk.run()?;

        let mut learnt = false;
        let read = parallel::map(&found.unknown, |(_, place)| digest::read_file(place).at(place));
        for ((path, _), file) in found.unknown.into_iter().zip(read) {
            let Some(file) = file? else { continue };
            if let Some(stamp) = file.settled {
                found.confirmed.push(cache::entry(stamp.key(&path), file.digest));
                learnt = true;
            }
            found.files.push((path, file.digest));
        }
        if learnt {
            self.cache.replace(found.confirmed);
        }
        if scan.cache == CacheUse::Update {
            self.cache.save();
        }
        Ok(Snapshot {
            files: found
                .files
                .into_iter()
                .filter(|(_, digest)| *digest != digest::BUNDLE)
                .collect(),
            rules: found.rules.into_iter().collect(),
        })
    }

    fn digest_with(&self, path: &str, content: &[u8]) -> io::Result<Digest> {
        let place = self.root.join(names::original(path));
        Ok(digest::with_content(&place.symlink_metadata().at(&place)?, content))
    }

    fn inspect(&self, path: &str) -> io::Result<PathState> {
        let is_ordinary = |place: PathBuf| place.is_file() || place.is_dir();
        Ok(match self.resolve(names::original(path).as_ref())? {
            Resolved::Inside(inside) if is_ordinary(self.root.join(&inside)) => PathState::Present,
            Resolved::Inside(_) | Resolved::Absent => PathState::Absent,
            Resolved::Outside => PathState::Outside,
        })
    }

    fn read(&self, path: &str, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let path = PathBuf::from(names::original(path));
        match self.resolve(&path)? {
            // Not the resolved path: a link is no regular file, and may lead to an ignored secret.
            Resolved::Inside(_) => files::read_regular(&self.root.join(path), most_bytes),
            Resolved::Absent | Resolved::Outside => Ok(None),
        }
    }
}
