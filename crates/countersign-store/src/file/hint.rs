//! The `.head` file: what the last writer knew once its record was synced.
//!
//! The file itself is never synced, so it may be stale, torn or missing. A valid one proves that
//! the journal was durable up to its head. If the journal still has its stamp, nothing has touched
//! the journal since, and it need not be checked again.

use std::io;

use super::files::Optional;
use super::{HINT, Root};
use crate::blob::sha256_hex;
use crate::disk::{DiskFile, Stamp};
use crate::{Head, Record};

const CHECKSUM_LEN: usize = 16;

pub(super) enum Hint {
    /// The store always makes the file, so the journal was put here by hand.
    Missing,
    /// A crash has left it empty or torn.
    Unreadable,
    Known(Tip),
}

/// The end of a journal.
#[derive(Clone)]
pub(super) struct Tip {
    pub(super) head: Head,
    pub(super) labels: Vec<String>,
    pub(super) stamp: Stamp,
}

impl Hint {
    pub(super) fn head(&self) -> Head {
        match self {
            Self::Known(tip) => tip.head,
            Self::Missing | Self::Unreadable => Head::EMPTY,
        }
    }

    /// The tip, if the journal is exactly as its last writer left it.
    pub(super) fn vouching_for(&self, stamp: Stamp) -> Option<&Tip> {
        match self {
            Self::Known(tip) if tip.stamp == stamp => Some(tip),
            _ => None,
        }
    }
}

impl Root {
    pub(super) fn hint(&self, run: &str) -> io::Result<Hint> {
        Ok(match self.read_file(&self.file_of(run, HINT)).optional()? {
            Some(bytes) => parse(&bytes).map_or(Hint::Unreadable, Hint::Known),
            None => Hint::Missing,
        })
    }
}

/// Overwrites the hint in place. What a longer one leaves after the newline is ignored.
pub(super) fn write(file: &dyn DiskFile, latest: &Record, stamp: Stamp) -> io::Result<()> {
    let Stamp { identity, len, changed } = stamp;
    let (revision, hash) = (latest.revision(), latest.head().hash_hex());
    let facts = format!("{revision} {hash} {identity} {len} {changed} {}", latest.labels_json());
    let checksum = sha256_hex(facts.as_bytes());
    file.write_at(0, [&checksum[..CHECKSUM_LEN], " ", &facts, "\n"].concat().as_bytes())
}

fn parse(bytes: &[u8]) -> Option<Tip> {
    let line = str::from_utf8(&bytes[..memchr::memchr2(b'\r', b'\n', bytes)?]).ok()?;
    let (checksum, facts) = line.split_once(' ')?;
    if checksum != &sha256_hex(facts.as_bytes())[..CHECKSUM_LEN] {
        return None;
    }
    let mut fields = facts.splitn(6, ' ');
    let head = Head::from_hex(fields.next()?.parse().ok()?, fields.next()?)?;
    let mut number = || fields.next()?.parse().ok();
    let stamp = Stamp { identity: number()?, len: number()?, changed: number()? };
    Some(Tip { head, stamp, labels: serde_json::from_str(fields.next()?).ok()? })
}
