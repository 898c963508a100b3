//! The folders of the scratch space: where they are, who holds them, and when they go.
//!
//! Each is a *place* directly below one private root. Its user holds a lock on it, which the system
//! releases if the process dies, so a place that can be locked is nobody's.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::Digest;

use crate::files::{self, At, folder_in_variable};
use crate::locks::Locked;

const REPORTS_PREFIX: &str = "reports-";
const COPY_PREFIX: &str = "copy-";
/// In a copy's place: the build cache, which outlasts the copy.
pub(super) const CACHE: &str = "cache";
/// In a copy's place: the path of the work folder. It is written at each use, and so tells its time.
const ORIGIN: &str = "origin";

const MOST_CACHE_BYTES: u64 = 10 << 30;
const MOST_CACHE_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Root(Utf8PathBuf);

/// A folder that this process holds. Dropping it removes all but a build cache.
pub(super) struct Place {
    pub(super) path: Utf8PathBuf,
    _lock: Locked,
}

impl Root {
    /// The first root that can be used and is not in `work_folder`. It is made if need be.
    pub(super) fn outside(work_folder: &Utf8Path) -> io::Result<Self> {
        Self::outside_any(Some(work_folder))
    }

    /// Like [`outside`](Self::outside), for a run that may have no work folder.
    pub(crate) fn outside_any(work_folder: Option<&Utf8Path>) -> io::Result<Self> {
        let mut faults = Vec::new();
        for candidate in candidates() {
            if work_folder.is_some_and(|it| files::real_place(&candidate).starts_with(it)) {
                faults.push(format!("{candidate:?} is in the work folder"));
                continue;
            }
            match Self::make(&candidate).at(&candidate) {
                Ok(root) => return Ok(root),
                Err(error) => faults.push(error.to_string()),
            }
        }
        Err(io::Error::other(format!(
            "there is no folder for scratch files ({}). Name one in COUNTERSIGN_SCRATCH",
            faults.join("; ")
        )))
    }

    /// The roots that are there already.
    pub(crate) fn existing() -> Vec<Self> {
        candidates().iter().filter_map(|path| Self::open(path).ok()).collect()
    }

    pub(crate) fn path(&self) -> &Utf8Path {
        &self.0
    }

    fn make(path: &Path) -> io::Result<Self> {
        files::private_folders().create(path)?;
        let root = Self::open(path)?;
        // A sandbox may let a folder be seen, but not written to.
        tempfile::tempfile_in(path)?;
        Ok(root)
    }

    fn open(path: &Path) -> io::Result<Self> {
        if !is_private_folder(&path.symlink_metadata()?) {
            return Err(io::Error::other("it is not a folder that only this user can open"));
        }
        match Utf8PathBuf::try_from(path.canonicalize()?) {
            // The path goes into lists such as PATH.
            Ok(real) if !real.as_str().contains(':') => Ok(Self(real)),
            _ => Err(io::Error::other("its path is not UTF-8, or has a `:` in it")),
        }
    }

    /// A place with a name of its own, so that what outlived an earlier check cannot write to it.
    pub(super) fn place_for_reports(&self) -> io::Result<Place> {
        self.remove_leftovers()?;
        let _turn = self.take_turn()?;
        let folder = tempfile::Builder::new().prefix(REPORTS_PREFIX).tempdir_in(&self.0)?.keep();
        let path = Utf8PathBuf::try_from(folder).map_err(io::Error::other)?;
        Place::take(path)?.ok_or_else(|| io::Error::other("a new folder could not be locked"))
    }

    /// A place that is the same each time for `original`, unless it is in use. Build tools find their
    /// caches by path.
    pub(super) fn place_for_copy(&self, original: &Utf8Path) -> io::Result<Place> {
        self.trim_caches(MOST_CACHE_AGE)?;
        let _turn = self.take_turn()?;
        let mut number = 0;
        loop {
            let name = format!("{COPY_PREFIX}{:.12}-{number}", Digest::of(original.as_str()));
            let path = self.0.join(name);
            files::private_folders().create(&path).at(&path)?;
            if let Some(place) = Place::take(path)? {
                // What cannot be removed, such as a container's files, must not get into this copy.
                if place.clear().is_ok() {
                    fs::write(place.path.join(ORIGIN), original.as_str()).at(&place.path)?;
                    return Ok(place);
                }
            }
            number += 1;
        }
    }

    /// Removes the build caches that are older than `age`, whose work folder has gone, or that the
    /// more recent ones leave no room for.
    pub(super) fn trim_caches(&self, age: Duration) -> io::Result<()> {
        let mut places = self.free_places()?;
        let last_used = |place: &Place| place.path.join(ORIGIN).metadata()?.modified();
        places.sort_by_cached_key(|place| Reverse(last_used(place).ok()));
        let mut room = MOST_CACHE_BYTES;
        for place in places {
            let cache = place.path.join(CACHE);
            let origin = fs::read_to_string(place.path.join(ORIGIN)).unwrap_or_default();
            let is_recent =
                last_used(&place).is_ok_and(|time| time.elapsed().unwrap_or_default() < age);
            if is_recent
                && Path::new(&origin).is_dir()
                && let Some(size) = size_within(cache.as_ref(), room, usize::MAX)
            {
                room -= size;
            } else if let Err(error) = remove(cache.as_ref()) {
                tracing::warn!(%error, "a build cache cannot be removed");
            }
        }
        Ok(())
    }

    fn remove_leftovers(&self) -> io::Result<()> {
        self.free_places().map(drop)
    }

    /// Takes each place that nobody holds.
    fn free_places(&self) -> io::Result<Vec<Place>> {
        let _turn = self.take_turn()?;
        let mut places = Vec::new();
        for entry in self.0.read_dir_utf8().at(&self.0)?.flatten() {
            if [REPORTS_PREFIX, COPY_PREFIX].iter().any(|it| entry.file_name().starts_with(it))
                && let Ok(Some(place)) = Place::take(entry.into_path())
            {
                places.push(place);
            }
        }
        Ok(places)
    }

    /// Places are made and taken by one process at a time, so that a new one is never taken for a leftover.
    fn take_turn(&self) -> io::Result<Locked> {
        let root = File::open(&self.0).at(&self.0)?;
        root.lock().at(&self.0)?;
        Ok(Locked(root))
    }
}

impl Place {
    /// Takes the place, unless someone holds it or has just removed it.
    fn take(path: Utf8PathBuf) -> io::Result<Option<Self>> {
        let lock = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.at(&path)?,
        };
        match lock.try_lock() {
            Ok(()) if path.is_dir() => Ok(Some(Self { path, _lock: Locked(lock) })),
            Ok(()) | Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error).at(&path),
        }
    }

    /// Removes all but the build cache.
    fn clear(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name() != CACHE && entry.file_name() != ORIGIN {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let has_cache = fs::read_dir(self.path.join(CACHE)).is_ok_and(|mut it| it.next().is_some());
        let removed = if has_cache { self.clear() } else { remove(self.path.as_ref()) };
        if let Err(error) = removed {
            tracing::warn!(%error, "scratch files cannot be removed");
        }
    }
}

/// The temporary folder comes last: it is often small, and runners look for their configuration in
/// the folders above a copy, where anyone may write.
fn candidates() -> Vec<PathBuf> {
    #[cfg(unix)]
    let shared_name = format!("countersign-{}", rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    let shared_name = "countersign";
    if let Some(chosen) = folder_in_variable("COUNTERSIGN_SCRATCH") {
        return vec![chosen.join(shared_name)];
    }
    let cache = folder_in_variable("XDG_CACHE_HOME")
        .or_else(|| Some(folder_in_variable("HOME")?.join(".cache")));
    let mut candidates = Vec::from_iter(cache.map(|cache| cache.join("countersign/scratch")));
    candidates.push(std::env::temp_dir().join(shared_name));
    candidates
}

fn is_private_folder(found: &fs::Metadata) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return false;
        }
    }
    found.is_dir()
}

/// Removes whatever is at `path`, and follows no link.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if files::is_absent(&error) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Tests leave folders that may not be written to.
            make_writable(path);
            fs::remove_dir_all(path).at(path)
        }),
        _ => fs::remove_file(path).at(path),
    }
}

fn make_writable(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        #[cfg(unix)]
        let _ = fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
}

/// The bytes of all the files at or below `top`, unless there are more bytes or entries than given.
pub(super) fn size_within(top: &Path, most_bytes: u64, most_entries: usize) -> Option<u64> {
    let (mut bytes, mut entries) = (0, 0);
    let mut waiting = vec![top.to_owned()];
    while let Some(path) = waiting.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.is_dir() {
            waiting.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()));
        } else {
            bytes += found.len();
        }
        entries += 1;
        if bytes > most_bytes || entries > most_entries {
            return None;
        }
    }
    Some(bytes)
}

/// Lets `fill` write a new file. Once this returns, the file can be run at once if it is a program.
pub(super) fn create_file(
    path: &Path,
    is_program: bool,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_program { 0o777 } else { 0o666 });
    let mut file = options.write(true).create_new(true).open(path).at(path)?;
    fill(&mut file).at(path)?;
    if is_program {
        // A child that another thread is starting may have inherited the open file, and a file that
        // is open for writing cannot be run. The second lock waits until no such child has it.
        file.lock().at(path)?;
        drop(file);
        File::open(path).and_then(|file| file.lock_shared()).at(path)?;
    }
    Ok(())
}
