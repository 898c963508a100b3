//! Committed files, in the form that they have on the disk.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use countersign_contract::{Digest, folders_above};
use countersign_diff::ToCrlf;
use countersign_engine::host::work::{Content, ContentKind, GitStart};

use super::LocalFolder;
use super::digest::{self, Hashes};
use super::listing::ListedFile;
use crate::repository::{Blobs, Repository, Tree, TreeEntry};
use crate::{files, names};

/// How a checked-out file differs from its blob.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Form {
    pub(super) crlf: bool,
    pub(super) other_mode: bool,
}

impl Form {
    /// The form in which `file` holds the content of `entry`, if it does.
    pub(super) fn of(file: &ListedFile, entry: &TreeEntry) -> Option<Self> {
        Self::of_hashes(file.kind?, &file.hashes, entry)
    }

    pub(super) fn of_hashes(kind: ContentKind, hashes: &Hashes, entry: &TreeEntry) -> Option<Self> {
        let other_mode = kind != entry.kind;
        if other_mode && kind != with_other_mode(entry.kind) {
            None
        } else if kind == ContentKind::Submodule {
            let is_same = hashes.digest == digest::submodule(&entry.id.to_string());
            if is_same { Some(Self::default()) } else { None }
        } else if entry.id.starts_with(&hashes.blob) {
            Some(Self { crlf: false, other_mode })
        } else if entry.id.starts_with(&hashes.blob_with_lf) {
            Some(Self { crlf: true, other_mode })
        } else {
            None
        }
    }

    /// The form of each of the `count` files of the starting commit.
    pub(super) fn at_start(start: &GitStart, count: usize) -> Vec<Self> {
        let flags = start.crlf.to_flags(count).into_iter().zip(start.other_mode.to_flags(count));
        flags.map(|(crlf, other_mode)| Self { crlf, other_mode }).collect()
    }
}

fn with_other_mode(kind: ContentKind) -> ContentKind {
    match kind {
        ContentKind::File => ContentKind::Executable,
        ContentKind::Executable => ContentKind::File,
        other => other,
    }
}

/// The digest of `entry` in `form`. It is `None` for a bundle.
pub(super) fn digest_of(
    blobs: &mut Blobs<'_>,
    entry: &TreeEntry,
    form: Form,
) -> io::Result<Option<Digest>> {
    let kind = if form.other_mode { with_other_mode(entry.kind) } else { entry.kind };
    if kind == ContentKind::Submodule {
        return Ok(Some(digest::submodule(&entry.id.to_string())));
    }
    let digest = blobs.read(entry, |size, bytes| {
        if form.crlf && kind != ContentKind::Link {
            digest::with_crlf(kind, bytes)
        } else {
            digest::of_stream(kind, size, bytes, |_| {})
        }
    })?;
    match digest {
        Some(digest::BUNDLE) => Ok(None),
        Some(digest) => Ok(Some(digest)),
        None => Err(io::Error::other(format!(
            "the repository lacks the committed content of {:?}. Fetch it, as `git show {}` does in \
             a partial clone",
            entry.path, entry.id
        ))),
    }
}

/// The digest, as a file of `kind`, of the object of Git LFS at `place`, if it is there.
pub(super) fn digest_of_lfs_object(place: &Path, kind: ContentKind) -> io::Result<Option<Digest>> {
    let Some((file, found)) = files::open_regular(place)? else { return Ok(None) };
    let mut bytes = io::BufReader::with_capacity(128 << 10, file);
    digest::of_stream(kind, found.len(), &mut bytes, |_| {}).map(Some)
}

impl LocalFolder {
    pub(super) fn read_committed(
        &self,
        repository: &Repository,
        commit: &str,
        wanted: &[(&str, Digest)],
        most_bytes: usize,
    ) -> io::Result<BTreeMap<Digest, Content>> {
        let mut contents = BTreeMap::new();
        let paths: Vec<&str> = wanted.iter().map(|(path, _)| *path).collect();
        let tree = repository.part_of_tree(commit, &repository.folder(), &paths)?;
        read_from(repository, &tree, wanted, most_bytes, &mut contents)?;

        // A file in a submodule is in that one's own repository.
        let mut nested = BTreeMap::new();
        for &(path, digest) in wanted.iter().filter(|(_, digest)| !contents.contains_key(digest)) {
            let open =
                |folder| Some((folder, Repository::at(&self.root.join(names::original(folder)))?));
            if let Some((folder, inner)) = folders_above(path).filter_map(open).last() {
                nested.entry(folder).or_insert((inner, Vec::new())).1.push((path, digest));
            }
        }
        for (folder, (inner, wanted)) in nested {
            if let Some(head) = inner.commit("HEAD")? {
                let tree = inner.tree(&head, "")?.below(folder);
                read_from(&inner, &tree, &wanted, most_bytes, &mut contents)?;
            }
        }
        Ok(contents)
    }
}

fn read_from(
    repository: &Repository,
    tree: &Tree,
    wanted: &[(&str, Digest)],
    most_bytes: usize,
    contents: &mut BTreeMap<Digest, Content>,
) -> io::Result<()> {
    let mut blobs = Blobs::new(repository);
    for &(path, digest) in wanted {
        if let Some(entry) = tree.get(path)
            && !contents.contains_key(&digest)
            && let Some(content) = find_content(&mut blobs, entry, digest, most_bytes)?
            && content.bytes.len() <= most_bytes
        {
            contents.insert(digest, content);
        }
    }
    Ok(())
}

/// Tries each form that `entry` can be checked out in, until one has `digest`.
fn find_content(
    blobs: &mut Blobs<'_>,
    entry: &TreeEntry,
    digest: Digest,
    most_bytes: usize,
) -> io::Result<Option<Content>> {
    let with_digest = |bytes: Vec<u8>| {
        let mut content = Content { kind: entry.kind, bytes };
        if content.digest() == digest {
            return Some(content);
        }
        content.kind = with_other_mode(entry.kind);
        if content.digest() == digest { Some(content) } else { None }
    };
    if entry.kind == ContentKind::Submodule {
        return Ok(with_digest(entry.id.to_string().into_bytes()));
    }
    let mut bytes = Vec::new();
    blobs.read(entry, |_, blob| blob.take(most_bytes as u64).read_to_end(&mut bytes))?;
    if let Some(content) = with_digest(bytes.clone()) {
        return Ok(Some(content));
    }
    if let Some(content) = with_digest(ToCrlf::default().convert(&bytes)) {
        return Ok(Some(content));
    }
    let Some(object) = blobs.lfs_object(entry)? else { return Ok(None) };
    Ok(files::read_regular(&object, most_bytes)?.and_then(with_digest))
}
