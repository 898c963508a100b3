//! The digest of one entry. Journals hold these, so the bytes that are hashed must never change.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use countersign_contract::Digest;
use countersign_diff::ToCrlf;
use countersign_engine::Bundle;
use countersign_engine::host::work::{Content, ContentKind};
use sha1::Sha1;
use sha2::{Digest as _, Sha256};

use super::line_ends::{self, LineEnds};
use super::stat::FileStat;
use crate::files;
use crate::repository::{BlobPrefix, ObjectFormat};

/// The digest given to a bundle, which is left out: a run's record is no part of the work that it
/// speaks of.
pub(super) const BUNDLE: Digest = Digest::from_bytes([0; 32]);

/// In place of a blob id that does not apply.
pub(super) const NO_BLOB: BlobPrefix = [0; 20];

/// Our digest of a file, and the ids by which it is compared with a commit.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hashes {
    pub(super) digest: Digest,
    /// The id of a blob with the same bytes.
    pub(super) blob: BlobPrefix,
    /// If every line ends with CRLF: the id of a blob with LF in its place.
    pub(super) blob_with_lf: BlobPrefix,
}

impl Hashes {
    pub(super) fn without_blob(digest: Digest) -> Self {
        Self { digest, blob: NO_BLOB, blob_with_lf: NO_BLOB }
    }

    pub(super) fn of_link(target: &Path, format: Option<ObjectFormat>) -> Self {
        let bytes = target.as_os_str().as_encoded_bytes().to_vec();
        let mut blob = BlobHasher::new(format, bytes.len() as u64);
        blob.update(&bytes);
        let digest = Content { kind: ContentKind::Link, bytes }.digest();
        Self { digest, blob: blob.finish(), blob_with_lf: NO_BLOB }
    }
}

pub(super) struct HashedFile {
    pub(super) hashes: Hashes,
    pub(super) stat: FileStat,
    /// Whether the hashes hold for as long as the file has this stat.
    pub(super) is_settled: bool,
}

/// Hashes a regular file, unless it has gone.
pub(super) fn read_file(
    place: &Path,
    format: Option<ObjectFormat>,
) -> io::Result<Option<HashedFile>> {
    let now = SystemTime::now();
    let Some((mut file, found)) = files::open_regular(place)? else { return Ok(None) };
    let stat = FileStat::of(&found);
    let capacity = stat.size.min(128 << 10) as usize;
    // A file that keeps growing is read only as far as its stat says.
    let mut bytes = BufReader::with_capacity(capacity, (&file).take(stat.size));
    let (mut blob, mut line_ends) = (BlobHasher::new(format, stat.size), LineEnds::default());
    let digest = of_stream(stat.kind(), stat.size, &mut bytes, |part| {
        blob.update(part);
        line_ends.count(part);
    })?;
    let mut hashes = Hashes { digest, blob: blob.finish(), blob_with_lf: NO_BLOB };
    if let (Some(_), Some(lines)) = (format, line_ends.if_all_crlf()) {
        // A blob's size is hashed first, so this takes a second pass.
        file.rewind()?;
        let mut blob = BlobHasher::new(format, stat.size - lines);
        let mut bytes = BufReader::with_capacity(capacity, file.take(stat.size));
        line_ends::to_lf(&mut bytes, |part| blob.update(part))?;
        hashes.blob_with_lf = blob.finish();
    }
    Ok(Some(HashedFile { hashes, stat, is_settled: stat.is_settled(now) }))
}

/// Digests `size` bytes, and shows each part of them to `also`.
pub(super) fn of_stream(
    kind: ContentKind,
    size: u64,
    bytes: &mut dyn BufRead,
    mut also: impl FnMut(&[u8]),
) -> io::Result<Digest> {
    let mut hasher = Sha256::new_with_prefix(kind.label());
    let mut start = Vec::new();
    bytes.take(Bundle::OPENING.len() as u64).read_to_end(&mut start)?;
    if start == Bundle::OPENING.as_bytes() && size <= Bundle::MOST_BYTES as u64 {
        bytes.read_to_end(&mut start)?;
        // Only a whole bundle with a sound chain is left out, so nothing else can hide behind its opening.
        if Bundle::parse(&start).is_ok() {
            return Ok(BUNDLE);
        }
    }
    files::for_each_part(&mut start.as_slice().chain(bytes), |part| {
        hasher.update(part);
        also(part);
    })?;
    Ok(Digest::from_bytes(hasher.finalize().into()))
}

/// The digest that the bytes have with CRLF in place of LF.
pub(super) fn with_crlf(kind: ContentKind, bytes: &mut dyn BufRead) -> io::Result<Digest> {
    let mut hasher = Sha256::new_with_prefix(kind.label());
    let mut to_crlf = ToCrlf::default();
    files::for_each_part(bytes, |part| hasher.update(to_crlf.convert(part)))?;
    Ok(Digest::from_bytes(hasher.finalize().into()))
}

pub(super) fn submodule(commit: &str) -> Digest {
    Content { kind: ContentKind::Submodule, bytes: commit.into() }.digest()
}

/// The stand-in for a file or folder that cannot be read. It differs once that is written to.
pub(super) fn unreadable(stat: &FileStat) -> Digest {
    Digest::of([b"unreadable\0".as_slice(), &stat.hash("")].concat())
}

/// A FIFO, socket or device, which is known by its type alone.
pub(super) fn special(stat: &FileStat) -> Digest {
    Digest::of([b"special\0".as_slice(), &(stat.mode & 0o170_000).to_le_bytes()].concat())
}

/// Works out the id that git gives a blob.
enum BlobHasher {
    OutsideGit,
    Sha1(Sha1),
    Sha256(Sha256),
}

impl BlobHasher {
    fn new(format: Option<ObjectFormat>, size: u64) -> Self {
        let header = format!("blob {size}\0");
        match format {
            None => Self::OutsideGit,
            Some(ObjectFormat::Sha1) => Self::Sha1(Sha1::new_with_prefix(header)),
            Some(ObjectFormat::Sha256) => Self::Sha256(Sha256::new_with_prefix(header)),
        }
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::OutsideGit => {}
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    fn finish(self) -> BlobPrefix {
        match self {
            Self::OutsideGit => NO_BLOB,
            Self::Sha1(hasher) => hasher.finalize().into(),
            Self::Sha256(hasher) => {
                let id = hasher.finalize();
                std::array::from_fn(|index| id[index])
            }
        }
    }
}
