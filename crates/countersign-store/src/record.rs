//! The journal line: `{"v":2,"rev":7,"labels":[…],"body":…,"hash":"…"}`.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::blob::{hex_digits, to_hex};
use crate::{Damage, LIVE, StoreError};

/// The format that this release writes, and the newest that it reads. A line's version covers its
/// body too, so a release never reads a body that may hold something that it does not know.
pub const FORMAT_VERSION: u32 = 2;

const VERSION: &str = r#"{"v":"#;
const REVISION: &str = r#","rev":"#;
const LABELS: &str = r#","labels":"#;
const BODY: &str = r#","body":"#;
const HASH: &str = r#","hash":""#;
const END: &str = r#""}"#;
const SUFFIX_LEN: usize = HASH.len() + 64 + END.len();

/// Room for most lines. From a kilobyte on, the system's allocator takes a far slower path.
const USUAL_LINE_BYTES: usize = 896;

/// A place in a journal: a revision, and the hash that stands for everything up to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Head {
    /// The number of records up to here.
    pub revision: u64,
    hash: [u8; 32],
}

impl Head {
    /// The place before the first record.
    pub const EMPTY: Self = Self { revision: 0, hash: [0; 32] };

    /// The head with this revision and [`hash_hex`](Self::hash_hex), if that is 64 hex digits.
    pub fn from_hex(revision: u64, hash_hex: &str) -> Option<Self> {
        let mut hash = [0; 32];
        hex::decode_to_slice(hash_hex, &mut hash).ok()?;
        Some(Self { revision, hash })
    }

    /// The hash, as 64 lowercase hex digits.
    pub fn hash_hex(&self) -> String {
        to_hex(&self.hash)
    }

    fn next_revision(&self) -> u64 {
        self.revision.saturating_add(1)
    }

    fn followed_by(&self, content: &[u8]) -> Self {
        let hash = Sha256::new().chain_update(hex_digits(&self.hash)).chain_update(content);
        Self { revision: self.next_revision(), hash: hash.finalize().into() }
    }

    /// The bytes that end the line of this head's record.
    pub(crate) fn line_suffix(&self) -> [u8; SUFFIX_LEN] {
        let mut suffix = [0; SUFFIX_LEN];
        suffix[..HASH.len()].copy_from_slice(HASH.as_bytes());
        suffix[HASH.len()..][..64].copy_from_slice(&hex_digits(&self.hash));
        suffix[HASH.len() + 64..].copy_from_slice(END.as_bytes());
        suffix
    }
}

impl fmt::Debug for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Head({}, {})", self.revision, self.hash_hex())
    }
}

/// One sealed journal line. Cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Record(Arc<Line>);

#[derive(PartialEq, Eq)]
struct Line {
    /// The line and its newline, so that appending it is one write with no copy.
    text: String,
    labels: Range<usize>,
    is_live: bool,
    previous: Head,
    head: Head,
}

impl Record {
    /// Makes the record that follows `after`.
    pub fn seal(
        after: &Head,
        labels: &[impl AsRef<str>],
        body: &impl Serialize,
    ) -> Result<Self, StoreError> {
        Self::write(after, labels, body)
            .map_err(|error| StoreError::Unserializable { detail: error.to_string() })
    }

    fn write(
        after: &Head,
        labels: &[impl AsRef<str>],
        body: &impl Serialize,
    ) -> serde_json::Result<Self> {
        let is_live = labels.iter().any(|label| label.as_ref() == LIVE);
        let mut line = Vec::with_capacity(USUAL_LINE_BYTES);
        line.extend_from_slice(VERSION.as_bytes());
        serde_json::to_writer(&mut line, &FORMAT_VERSION)?;
        line.extend_from_slice(REVISION.as_bytes());
        serde_json::to_writer(&mut line, &after.next_revision())?;
        line.extend_from_slice(LABELS.as_bytes());
        let labels_start = line.len();
        serde_json::Serializer::new(&mut line).collect_seq(labels.iter().map(AsRef::as_ref))?;
        let labels = labels_start..line.len();
        line.extend_from_slice(BODY.as_bytes());
        serde_json::to_writer(&mut line, body)?;
        // Raw JSON in a body is copied with its line breaks, which can only be white space.
        if memchr::memchr2(b'\n', b'\r', &line).is_some() {
            for byte in &mut line {
                if matches!(byte, b'\n' | b'\r') {
                    *byte = b' ';
                }
            }
        }
        let head = after.followed_by(&line);
        line.extend_from_slice(&head.line_suffix());
        line.push(b'\n');
        let text = String::from_utf8(line).map_err(serde::ser::Error::custom)?;
        Ok(Self(Arc::new(Line { text, labels, is_live, previous: *after, head })))
    }

    /// Reads the line (without its newline) that should follow `after`, and checks its version,
    /// revision and hash. The body is not parsed. A carriage return at the end is ignored.
    pub fn parse(line: impl AsRef<[u8]>, after: &Head) -> Result<Self, Damage> {
        let line = line.as_ref();
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let line = str::from_utf8(line).map_err(|_| Damage::Malformed)?;
        let envelope = Envelope::of(line)?;
        if envelope.revision != after.next_revision() {
            let (expected, found) = (after.next_revision(), envelope.revision);
            return Err(Damage::OutOfOrder { expected, found });
        }
        let (content, suffix) = line.as_bytes().split_at(line.len() - SUFFIX_LEN);
        let head = after.followed_by(content);
        if suffix != head.line_suffix() {
            return Err(Damage::WrongHash);
        }
        let text = [line, "\n"].concat();
        let Envelope { labels, is_live, .. } = envelope;
        Ok(Self(Arc::new(Line { text, labels, is_live, previous: *after, head })))
    }

    /// The journal's head once this record is in it.
    pub fn head(&self) -> Head {
        self.0.head
    }

    /// The head that this record follows, which a backend compares with the stored one.
    pub fn previous(&self) -> Head {
        self.0.previous
    }

    /// The record's number in its journal, from 1.
    pub fn revision(&self) -> u64 {
        self.0.head.revision
    }

    /// The stored bytes, without a newline.
    pub fn line(&self) -> &str {
        &self.0.text[..self.0.text.len() - 1]
    }

    /// The body, as JSON.
    pub fn body(&self) -> &str {
        &self.0.text[self.0.labels.end + BODY.len()..self.line().len() - SUFFIX_LEN]
    }

    /// The labels that the run has while this is its latest record.
    pub fn labels(&self) -> Vec<String> {
        // Both constructors have made sure that this is an array of strings.
        serde_json::from_str(self.labels_json()).unwrap_or_default()
    }

    pub(crate) fn labels_json(&self) -> &str {
        &self.0.text[self.0.labels.clone()]
    }

    pub(crate) fn is_live(&self) -> bool {
        self.0.is_live
    }

    pub(crate) fn line_with_newline(&self) -> &[u8] {
        self.0.text.as_bytes()
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record({})", self.line())
    }
}

/// Whether `line` was once written whole, whatever its hash says. A torn write was not.
pub(crate) fn is_whole_record(line: &[u8]) -> bool {
    let line = str::from_utf8(line.trim_ascii()).unwrap_or_default();
    !line.contains('\0') && !matches!(Envelope::of(line), Err(Damage::Malformed))
}

/// What a line declares around its body.
struct Envelope {
    revision: u64,
    labels: Range<usize>,
    is_live: bool,
}

impl Envelope {
    fn of(line: &str) -> Result<Self, Damage> {
        let (version, rest) = number_after(VERSION, line).ok_or(Damage::Malformed)?;
        match version {
            0 => Err(Damage::Malformed),
            // The fields around the body are the same in every format so far.
            1..=FORMAT_VERSION => Self::after_version(line, rest).ok_or(Damage::Malformed),
            _ => Err(Damage::NewerFormat { version }),
        }
    }

    fn after_version(line: &str, rest: &str) -> Option<Self> {
        let (revision, rest) = number_after(REVISION, rest)?;
        let rest = rest.strip_prefix(LABELS)?;
        let mut arrays = serde_json::Deserializer::from_str(rest).into_iter::<Vec<String>>();
        let is_live = arrays.next()?.ok()?.iter().any(|label| label == LIVE);
        let start = line.len() - rest.len();
        let labels = start..start + arrays.byte_offset();
        let rest = line.get(labels.end..)?.strip_prefix(BODY)?;
        let suffix = rest.get(rest.len().checked_sub(SUFFIX_LEN)?..)?;
        let is_one_line = memchr::memchr(b'\n', line.as_bytes()).is_none();
        if !is_one_line || !suffix.starts_with(HASH) || !suffix.ends_with(END) {
            return None;
        }
        Some(Self { revision, labels, is_live })
    }
}

/// The number that follows `field` at the start of `text`, and the rest from the next comma.
fn number_after<'a, N: std::str::FromStr>(field: &str, text: &'a str) -> Option<(N, &'a str)> {
    let text = text.strip_prefix(field)?;
    let (digits, rest) = text.split_at(text.find(',')?);
    Some((digits.parse().ok()?, rest))
}
