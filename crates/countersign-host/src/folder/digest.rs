//! The digest of one entry. Journals hold these, so the bytes that are hashed must never change.

use std::fs::Metadata;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_contract::Digest;
use countersign_engine::Bundle;
use sha2::{Digest as _, Sha256};

use super::cache::Key;
use crate::files;

/// What the file system says of an entry. A program can set the modification time, but any write
/// moves the change time, and a replacement has another inode.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    mode: u32,
    /// Seconds and nanoseconds.
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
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

    /// With no change time to go by, a stamp never settles, and files are always read.
    #[cfg(not(unix))]
    pub(super) fn of(found: &Metadata) -> Self {
        let time = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = time.map_or((0, 0), |t| (t.as_secs() as i64, t.subsec_nanos().into()));
        Self { inode: 0, size: found.len(), mode: 0, modified, changed: (i64::MAX, 0) }
    }

    /// Whether any write after `now` must give another stamp. Within one tick of the file system's
    /// clock it need not, and a time in whole seconds is the sign of a clock that ticks slowly.
    fn is_settled(&self, now: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 3000 } else { 50 });
        let changed = Duration::new(seconds.unsigned_abs(), nanoseconds as u32);
        now.duration_since(UNIX_EPOCH).is_ok_and(|now| now.saturating_sub(changed) > tick)
    }

    fn file_label(&self) -> &'static str {
        if self.mode & 0o100 != 0 { "executable\0" } else { "file\0" }
    }

    fn hash(&self, label: &str) -> [u8; 32] {
        let times = [self.modified.0, self.modified.1, self.changed.0, self.changed.1];
        Sha256::new()
            .chain_update([self.inode, self.size].map(u64::to_le_bytes).as_flattened())
            .chain_update(times.map(i64::to_le_bytes).as_flattened())
            .chain_update(self.mode.to_le_bytes())
            .chain_update(label)
            .finalize()
            .into()
    }

    /// What the cache knows the file at `path` by, for as long as it has this stamp.
    pub(super) fn key(&self, path: &str) -> Key {
        let hash = self.hash(path);
        std::array::from_fn(|index| hash[index])
    }
}

/// Stands for a bundle, which is left out: a run's record is no part of the work that it speaks of.
pub(super) const BUNDLE: Digest = Digest::from_bytes([0; 32]);

pub(super) struct FileDigest {
    pub(super) digest: Digest,
    /// The stamp under which the digest may be remembered.
    pub(super) settled: Option<Stamp>,
}

/// Digests a regular file, unless it has gone.
pub(super) fn read_file(place: &Path) -> io::Result<Option<FileDigest>> {
    let now = SystemTime::now();
    let (file, found) = match files::open_regular(place) {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ok(None),
        Err(error) if files::is_denied(&error) => {
            return Ok(unreadable(place)?.map(|digest| FileDigest { digest, settled: None }));
        }
        Err(error) => return Err(error),
    };
    let stamp = Stamp::of(&found);
    let mut hasher = Sha256::new_with_prefix(stamp.file_label());
    // A file that keeps growing is read only as far as its stamp says.
    let file = io::Read::take(file, stamp.size);
    let mut reader = BufReader::with_capacity(stamp.size.min(128 << 10) as usize, file);
    let settled = stamp.is_settled(now).then_some(stamp);
    if reader.fill_buf()?.starts_with(Bundle::OPENING.as_bytes())
        && stamp.size <= Bundle::MOST_BYTES as u64
    {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut reader, &mut bytes)?;
        // Only a whole bundle with a sound chain is left out, so nothing else can hide behind its opening.
        let digest =
            if Bundle::parse(&bytes).is_ok() { BUNDLE } else { with_content(&found, &bytes) };
        return Ok(Some(FileDigest { digest, settled }));
    }
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let length = bytes.len();
        hasher.update(bytes);
        reader.consume(length);
    }
    let digest = Digest::from_bytes(hasher.finalize().into());
    Ok(Some(FileDigest { digest, settled }))
}

pub(super) fn with_content(found: &Metadata, content: &[u8]) -> Digest {
    Digest::of([Stamp::of(found).file_label().as_bytes(), content].concat())
}

/// Stands for a file or folder that we may not read. It differs once that is written to.
pub(super) fn unreadable(place: &Path) -> io::Result<Option<Digest>> {
    match place.symlink_metadata() {
        Ok(found) => Ok(Some(labelled("unreadable", &Stamp::of(&found).hash("")))),
        Err(error) if files::is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) fn link(target: &Path) -> Digest {
    labelled("link", target.as_os_str().as_encoded_bytes())
}

/// A FIFO, socket or device, which is known by its type alone.
pub(super) fn special(found: &Metadata) -> Digest {
    labelled("special", &(Stamp::of(found).mode & 0o170_000).to_le_bytes())
}

fn labelled(kind: &str, content: &[u8]) -> Digest {
    Digest::of([kind.as_bytes(), b"\0", content].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_settles_only_after_a_tick_of_its_clock() {
        let settled = |changed, now_ms| {
            let stamp = Stamp { inode: 1, size: 1, mode: 0, modified: (0, 0), changed };
            stamp.is_settled(UNIX_EPOCH + Duration::from_millis(now_ms))
        };
        assert!(!settled((100, 1), 100_010));
        assert!(settled((100, 1), 100_100));
        assert!(!settled((100, 0), 102_000), "whole seconds");
        assert!(settled((100, 0), 104_000));
        assert!(!settled((200, 1), 104_000), "from the future");
    }
}
