//! All that the file store asks of a disk, so that the same code runs on a simulated one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};

use camino::Utf8Path;

/// A file system. A write or a change to a folder is visible at once, and durable once synced.
pub trait Disk: Send + Sync + 'static {
    /// Opens a file, and never truncates it.
    fn open(&self, path: &Utf8Path, access: Access) -> io::Result<Box<dyn DiskFile>>;
    /// The state of the file or folder at `path`.
    fn stat(&self, path: &Utf8Path) -> io::Result<FileStat>;
    /// The names in a folder, in any order.
    fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>>;
    /// Makes one folder, whose parent exists.
    fn create_folder(&self, path: &Utf8Path) -> io::Result<()>;
    /// Makes one folder that only its user can open, or makes it so if it exists. The default suits a
    /// disk that has no users.
    fn make_private_folder(&self, path: &Utf8Path) -> io::Result<()> {
        match self.create_folder(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            other => other,
        }
    }
    /// Renames a file or folder within its folder, in one step.
    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> io::Result<()>;
    /// Deletes a file.
    fn remove_file(&self, path: &Utf8Path) -> io::Result<()>;
    /// Deletes a folder and all that it holds.
    fn remove_folder(&self, path: &Utf8Path) -> io::Result<()>;
    /// Makes a folder's entries durable.
    fn sync_folder(&self, path: &Utf8Path) -> io::Result<()>;
}

/// An open file. Closing it releases its lock.
pub trait DiskFile: Send {
    /// The bytes from `offset` to the end.
    fn read_from(&self, offset: u64) -> io::Result<Vec<u8>>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Cuts the file to `len` bytes.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes the content and length durable.
    fn sync(&self) -> io::Result<()>;
    /// The file's state.
    fn stat(&self) -> io::Result<FileStat>;
    /// Waits for a lock against every other opening of the file, in any process.
    fn lock(&self, lock: Lock) -> io::Result<()>;
    /// Releases the lock.
    fn unlock(&self) -> io::Result<()>;
}

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// To read a file that exists.
    Read,
    /// To read and write a file that exists.
    Write,
    /// To read and write a file, which is made if it is missing.
    Create,
}

/// A kind of file lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Held by any number of readers.
    Shared,
    /// Held by one writer.
    Exclusive,
}

/// A file's metadata. While it stays the same, the store trusts that the content has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStat {
    /// Differs when another file takes the name.
    pub identity: u64,
    /// The length in bytes.
    pub len: u64,
    /// Differs after any change.
    pub changed: u64,
}

/// The operating system's disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Utf8Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut options = File::options();
        options.read(true).write(access != Access::Read).create(access == Access::Create);
        Ok(Box::new(OsFile(options.open(path)?)))
    }

    fn stat(&self, path: &Utf8Path) -> io::Result<FileStat> {
        fs::metadata(path).map(|metadata| stat_of(&metadata))
    }

    fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn create_folder(&self, path: &Utf8Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    #[cfg(unix)]
    fn make_private_folder(&self, path: &Utf8Path) -> io::Result<()> {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        match fs::DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                // Some file systems have no permissions to set, and a store works there all the same.
                let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
                Ok(())
            }
            other => other,
        }
    }

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Utf8Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_folder(&self, path: &Utf8Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_folder(&self, path: &Utf8Path) -> io::Result<()> {
        // Only Unix lets a folder be opened as a file.
        if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
    }
}

struct OsFile(File);

impl DiskFile for OsFile {
    fn read_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&self.0).seek(SeekFrom::Start(offset))?;
        (&self.0).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    #[cfg(unix)]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.0, bytes, offset)
    }

    #[cfg(not(unix))]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        (&self.0).seek(SeekFrom::Start(offset))?;
        io::Write::write_all(&mut &self.0, bytes)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn stat(&self) -> io::Result<FileStat> {
        self.0.metadata().map(|metadata| stat_of(&metadata))
    }

    fn lock(&self, lock: Lock) -> io::Result<()> {
        loop {
            let locked = match lock {
                Lock::Shared => self.0.lock_shared(),
                Lock::Exclusive => self.0.lock(),
            };
            if !locked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
                return locked;
            }
        }
    }

    fn unlock(&self) -> io::Result<()> {
        self.0.unlock()
    }
}

#[cfg(unix)]
fn stat_of(metadata: &fs::Metadata) -> FileStat {
    use std::os::unix::fs::MetadataExt;
    // The time of the last status change, which, unlike that of modification, cannot be set back.
    let changed = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
    FileStat { identity: metadata.ino(), len: metadata.len(), changed: changed.cast_unsigned() }
}

#[cfg(not(unix))]
fn stat_of(metadata: &fs::Metadata) -> FileStat {
    let nanos = |time: io::Result<std::time::SystemTime>| {
        let since = time.ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        since.unwrap_or_default().as_nanos() as u64
    };
    let identity = nanos(metadata.created());
    let changed = nanos(metadata.modified());
    FileStat { identity, len: metadata.len(), changed }
}
