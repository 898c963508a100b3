//! The `.head` file: what the last writer knew once its record was synced.
//!
//! The file itself is never synced, so it may be stale, torn or missing. A valid one proves that
//! the journal was durable up to its head. If the journal still has its stat, nothing has touched
//! the journal since, and it need not be checked again.

use std::io;

use super::files::Optional;
use super::{HEAD_FILE, StoreFolder};
use crate::blob::sha256_hex;
use crate::disk::{DiskFile, FileStat};
use crate::{Head, Record};

const CHECKSUM_LEN: usize = 16;

/// What a run's `.head` file holds.
pub(super) enum HeadFile {
    /// The store always makes the file, so the journal was put here by hand.
    Missing,
    /// A crash has left it empty or torn.
    Unreadable,
    Known(SyncedEnd),
}

/// The last record that a writer synced, and the journal's stat just afterwards.
#[derive(Clone)]
pub(super) struct SyncedEnd {
    pub(super) head: Head,
    pub(super) labels: Vec<String>,
    pub(super) stat: FileStat,
}

impl HeadFile {
    pub(super) fn head(&self) -> Head {
        match self {
            Self::Known(end) => end.head,
            Self::Missing | Self::Unreadable => Head::EMPTY,
        }
    }

    /// The end, if the journal is exactly as its last writer left it.
    pub(super) fn end_if_unchanged(&self, stat: FileStat) -> Option<&SyncedEnd> {
        match self {
            Self::Known(end) if end.stat == stat => Some(end),
            _ => None,
        }
    }
}

impl StoreFolder {
    pub(super) fn head_file(&self, run: &str) -> io::Result<HeadFile> {
        Ok(match self.read_file(&self.file_of(run, HEAD_FILE)).optional()? {
            Some(bytes) => parse(&bytes).map_or(HeadFile::Unreadable, HeadFile::Known),
            None => HeadFile::Missing,
        })
    }
}

/// Overwrites the head file in place. What a longer one leaves after the newline is ignored.
pub(super) fn write(file: &dyn DiskFile, latest: &Record, stat: FileStat) -> io::Result<()> {
    let FileStat { identity, len, changed } = stat;
    let revision = latest.revision();
    let hash = latest.head().hash_hex();
    let facts = format!("{revision} {hash} {identity} {len} {changed} {}", latest.labels_json());
    let checksum = sha256_hex(facts.as_bytes());
    file.write_at(0, [&checksum[..CHECKSUM_LEN], " ", &facts, "\n"].concat().as_bytes())
}

fn parse(bytes: &[u8]) -> Option<SyncedEnd> {
    let line = str::from_utf8(&bytes[..memchr::memchr2(b'\r', b'\n', bytes)?]).ok()?;
    let (checksum, facts) = line.split_once(' ')?;
    if checksum != &sha256_hex(facts.as_bytes())[..CHECKSUM_LEN] {
        return None;
    }
    let mut fields = facts.splitn(6, ' ');
    let head = Head::from_hex(fields.next()?.parse().ok()?, fields.next()?)?;
    let mut number = || fields.next()?.parse().ok();
    let stat = FileStat { identity: number()?, len: number()?, changed: number()? };
    Some(SyncedEnd { head, stat, labels: serde_json::from_str(fields.next()?).ok()? })
}
