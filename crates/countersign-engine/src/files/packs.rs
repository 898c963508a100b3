//! Keeps the contents of files in blobs. Many go into one, since each blob costs a sync.
//!
//! A pack is a sequence of entries: a content's digest, its length as 8 bytes with the least
//! significant first, and the bytes that the digest is of.

use std::collections::HashSet;

use countersign_contract::{Digest, Limits};
use countersign_diff::{ChangedPath, Status};
use countersign_machine::{ChangeSource, FileChange, FilesVersion, RunState};
use countersign_store::Blob;

use crate::host::is_env_file;
use crate::host::work::{Content, WorkFolder};
use crate::{Error, Result};

/// A pack is read whole, so it is closed at this size.
const PACK_BYTES: usize = 4 << 20;

pub(super) fn id_of(blob: &Blob) -> Digest {
    Digest::of(blob.bytes())
}

/// Packs contents, each once.
#[derive(Default)]
pub(super) struct Packer {
    closed: Vec<Blob>,
    open: Vec<u8>,
    packed: HashSet<Digest>,
    bytes: usize,
}

impl Packer {
    pub fn add(&mut self, content: &Content) {
        let labelled = content.labelled();
        let digest = Digest::of(&labelled);
        if !self.packed.insert(digest) {
            return;
        }
        self.bytes += content.bytes.len();
        self.open.extend(digest.as_bytes());
        self.open.extend((labelled.len() as u64).to_le_bytes());
        self.open.extend(labelled);
        if self.open.len() >= PACK_BYTES {
            self.closed.push(Blob::new(std::mem::take(&mut self.open)));
        }
    }

    /// Adds the files at `paths`, as far as the limits allow.
    pub fn add_files<'a>(
        &mut self,
        folder: &dyn WorkFolder,
        paths: impl IntoIterator<Item = &'a str>,
        limits: &Limits,
    ) -> Result<()> {
        let mut paths: Vec<&str> = paths.into_iter().collect();
        paths.sort_by_cached_key(|path| ChangedPath::new(path, Status::Added, false).class);
        for path in paths {
            let room = limits.kept_bytes.saturating_sub(self.bytes).min(limits.kept_file_bytes);
            let content = folder.content(path, room);
            if let Some(content) =
                content.map_err(|error| Error::io(format_args!("read `{path}`"), &error))?
            {
                self.add(&content);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Blob> {
        if !self.open.is_empty() {
            self.closed.push(Blob::new(self.open));
        }
        self.closed
    }
}

/// Whether the file may hold the secrets of its environment, which have no place in a store.
pub(super) fn is_ignored_secret(path: &str, is_ignored: bool) -> bool {
    is_ignored && is_env_file(path)
}

/// Packs the new contents of `changes`, but for those that the run has already, or that git has.
pub(super) fn of_changes(
    state: &RunState,
    folder: &dyn WorkFolder,
    changes: &[FileChange],
) -> Result<Vec<Blob>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let earlier = state.ledger().files().after(FilesVersion::default());
    let mut at_hand: HashSet<Digest> = HashSet::new();
    if state.starting_format() > countersign_machine::RecordFormat::FIRST {
        at_hand.extend(earlier.iter().flat_map(|change| [change.before, change.after]).flatten());
    }
    let is_new = |change: &&FileChange| {
        change.after.is_some_and(|digest| !at_hand.contains(&digest))
            && change.source != ChangeSource::Upstream
            && !is_ignored_secret(&change.path, change.ignored)
    };
    let mut packer = Packer::default();
    let paths = changes.iter().filter(is_new).map(|change| change.path.as_str());
    packer.add_files(folder, paths, &state.config().limits)?;
    Ok(packer.finish())
}

/// The contents in a pack, each with its digest.
pub(super) fn unpack(mut pack: &[u8]) -> Vec<(Digest, Content)> {
    let mut contents = Vec::new();
    while let Some((digest, rest)) = pack.split_first_chunk()
        && let Some((length, rest)) = rest.split_first_chunk()
        && let Ok(length) = usize::try_from(u64::from_le_bytes(*length))
        && let Some((labelled, rest)) = rest.split_at_checked(length)
    {
        contents.extend(
            Content::from_labelled(labelled).map(|content| (Digest::from_bytes(*digest), content)),
        );
        pack = rest;
    }
    contents
}
