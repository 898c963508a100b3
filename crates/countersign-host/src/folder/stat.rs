//! What the file system says of a file, which tells whether it must be read again.

use std::fs::Metadata;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_engine::host::work::ContentKind;
use sha2::{Digest as _, Sha256};

use super::cache::Key;
use crate::repository::ObjectFormat;

/// What the file system says of an entry. A program can set the modification time, but any write
/// moves the change time, and a replacement has another inode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct FileStat {
    inode: u64,
    pub(super) size: u64,
    pub(super) mode: u32,
    /// Seconds and nanoseconds.
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileStat {
    #[cfg(unix)]
    pub(super) fn of(found: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            inode: found.ino(),
            size: found.len(),
            mode: found.mode(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    /// With no change time to go by, a stat never settles, and files are always read.
    #[cfg(not(unix))]
    pub(super) fn of(found: &Metadata) -> Self {
        let time = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = time.map_or((0, 0), |t| (t.as_secs() as i64, t.subsec_nanos().into()));
        Self { inode: 0, size: found.len(), mode: 0, modified, changed: (i64::MAX, 0) }
    }

    /// Whether any write after `now` must give another stat. Within one tick of the file system's
    /// clock it need not, and a time in whole seconds is the sign of a clock that ticks slowly.
    pub(super) fn is_settled(&self, now: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 3000 } else { 50 });
        let changed = Duration::new(seconds.unsigned_abs(), nanoseconds as u32);
        now.duration_since(UNIX_EPOCH).is_ok_and(|now| now.saturating_sub(changed) > tick)
    }

    /// The kind of a regular file.
    pub(super) fn kind(&self) -> ContentKind {
        if self.mode & 0o100 != 0 { ContentKind::Executable } else { ContentKind::File }
    }

    pub(super) fn hash(&self, label: &str) -> [u8; 32] {
        let times = [self.modified.0, self.modified.1, self.changed.0, self.changed.1];
        Sha256::new()
            .chain_update([self.inode, self.size].map(u64::to_le_bytes).as_flattened())
            .chain_update(times.map(i64::to_le_bytes).as_flattened())
            .chain_update(self.mode.to_le_bytes())
            .chain_update(label)
            .finalize()
            .into()
    }

    /// What the cache knows the file at `path` by, for as long as it has this stat.
    pub(super) fn key(&self, path: &str, format: Option<ObjectFormat>) -> Key {
        let mut hash = self.hash(path);
        // An entry holds the blob ids of one format, so each format has its own keys.
        hash[0] ^= format.map_or(0, |format| format as u8 + 1);
        std::array::from_fn(|index| hash[index])
    }
}

/// When an entry was last written to, by a time that a program cannot set where there is one.
pub(super) fn last_written(found: &Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // Package managers share files by hard links, and each new link moves the change time.
        if found.is_dir() || found.nlink() == 1 {
            return UNIX_EPOCH
                + Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
        }
    }
    found.modified().unwrap_or(UNIX_EPOCH)
}

/// What this process's standard output and standard error go to.
#[cfg(unix)]
fn outputs() -> impl Iterator<Item = Metadata> {
    use std::os::fd::{AsFd, BorrowedFd};
    let target = |stream: BorrowedFd<'_>| {
        stream.try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata())
    };
    [target(std::io::stdout().as_fd()), target(std::io::stderr().as_fd())].into_iter().flatten()
}

#[cfg(not(unix))]
fn outputs() -> impl Iterator<Item = Metadata> {
    std::iter::empty()
}

/// Whether this process's standard output or standard error goes to any regular file.
pub(super) fn has_output_to_a_file() -> bool {
    outputs().any(|output| output.is_file())
}

/// Whether this process's standard output or standard error goes to the file.
#[cfg(unix)]
pub(super) fn is_own_output(found: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    outputs().any(|output| (output.dev(), output.ino()) == (found.dev(), found.ino()))
}

#[cfg(not(unix))]
pub(super) fn is_own_output(_: &Metadata) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stat_settles_only_after_a_tick_of_its_clock() {
        let settled = |changed, now_ms| {
            let stat = FileStat { inode: 1, size: 1, mode: 0, modified: (0, 0), changed };
            stat.is_settled(UNIX_EPOCH + Duration::from_millis(now_ms))
        };
        assert!(!settled((100, 1), 100_010));
        assert!(settled((100, 1), 100_100));
        assert!(!settled((100, 0), 102_000), "whole seconds");
        assert!(settled((100, 0), 104_000));
        assert!(!settled((200, 1), 104_000), "from the future");
    }
}
