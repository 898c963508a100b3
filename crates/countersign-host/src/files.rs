//! Reading and writing files that someone else may change, or replace with something else, at any moment.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, BufRead, ErrorKind, Read};
use std::path::{Path, PathBuf};

/// Puts the path into an error's message.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> io::Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> io::Result<T> {
        self.map_err(|error| io::Error::new(error.kind(), format!("{:?}: {error}", path.as_ref())))
    }
}

/// Whether the error says that nothing is at the path, or nothing but a link that was not followed.
pub(crate) fn is_absent(error: &io::Error) -> bool {
    #[cfg(unix)]
    if rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::LOOP) {
        return true;
    }
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(crate) fn is_denied(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied
}

/// Opens what was just seen to be a regular file. It is `None` if it no longer is one.
pub(crate) fn open_regular(path: &Path) -> io::Result<Option<(File, Metadata)>> {
    let mut options = File::options();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags);
    }
    match options.read(true).open(path) {
        Ok(file) => {
            let found = file.metadata()?;
            Ok(if found.is_file() { Some((file, found)) } else { None })
        }
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The first `most_bytes` of the file at `path`, if that is a regular file that we may read.
pub(crate) fn read_regular(path: &Path, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let opened = path
        .symlink_metadata()
        .and_then(|found| if found.is_file() { open_regular(path) } else { Ok(None) });
    match opened {
        Ok(Some((file, found))) => {
            let most_bytes = most_bytes as u64;
            let mut bytes = Vec::with_capacity(found.len().min(most_bytes) as usize);
            file.take(most_bytes).read_to_end(&mut bytes).at(path)?;
            Ok(Some(bytes))
        }
        Err(error) if !is_absent(&error) && !is_denied(&error) => Err(error).at(path),
        _ => Ok(None),
    }
}

/// The canonical form of a path whose last parts may not exist yet.
pub(crate) fn real_place(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_place(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Shows `each` all the bytes, without holding more than a buffer of them.
pub(crate) fn for_each_part(
    bytes: &mut dyn BufRead,
    mut each: impl FnMut(&[u8]),
) -> io::Result<()> {
    while let part @ [_, ..] = bytes.fill_buf()? {
        let length = part.len();
        each(part);
        bytes.consume(length);
    }
    Ok(())
}

/// Why a file that is there cannot be read, if that is a fault of this one file.
pub(crate) fn fault(error: &io::Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::PermissionDenied => Some("there is no permission to read it"),
        ErrorKind::InvalidFilename => Some("its path is too long"),
        _ => None,
    }
}

/// Puts `text` at `path` in one durable step, so that no crash leaves a part of it.
pub(crate) fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, text).at(&draft)?;
    File::open(&draft).and_then(|file| file.sync_all()).at(&draft)?;
    fs::rename(&draft, path).at(path)?;
    let folder = path.parent().unwrap_or(path);
    sync_folder(folder).at(folder)
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Removes the file at `path`, if there is one.
pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if is_absent(&error) => Ok(()),
        removed => removed.at(path),
    }
}

/// Removes the folder at `path` with all that is in it, if there is one.
pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if is_absent(&error) => Ok(()),
        removed => removed.at(path),
    }
}

/// Makes folders, and those on the way to them, that only this user can open.
pub(crate) fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true);
    builder
}

/// The folder that an environment variable names, if it is an absolute one.
pub(crate) fn folder_in_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute())
}
