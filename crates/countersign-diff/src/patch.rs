//! The exact form of a diff, in git's patch format.

use std::borrow::Cow;

use sha1::Sha1;
use sha2::{Digest, Sha256};
use similar::DiffTag;

use crate::file::is_binary;
use crate::lines::{HunkHeader, LineDiff, NO_NEWLINE};
use crate::{FileDiff, FileKind, FileState, Unavailable};

/// The hash by which a repository names contents. Git takes a binary patch only if it uses the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ObjectFormat {
    /// Git's default, which it also uses outside a repository.
    #[default]
    Sha1,
    /// For a repository that was made with `--object-format=sha256`.
    Sha256,
}

impl FileDiff {
    /// A patch with which `git apply` turns the old file into exactly the new one, and `git apply -R`
    /// turns it back. It is empty if nothing changed. The patches of several files can be joined.
    ///
    /// It is not safe to show, since it holds the file's bytes as they are.
    ///
    /// # Errors
    ///
    /// There is no patch if the content of either side is unavailable.
    pub fn patch(&self, format: ObjectFormat) -> Result<Vec<u8>, Unavailable> {
        let (old, new) = (Side::of(&self.old)?, Side::of(&self.new)?);
        let mut patch = Patch { bytes: Vec::new(), path: &self.path, format };
        match (old, new) {
            _ if old == new => {}
            // Git writes a change of type, such as a file that became a link, as a deletion and an addition.
            (Some(before), Some(after)) if !is_same_type(before.kind, after.kind) => {
                patch.write_file(old, None);
                patch.write_file(None, new);
            }
            _ => patch.write_file(old, new),
        }
        Ok(patch.bytes)
    }
}

fn is_same_type(one: FileKind, other: FileKind) -> bool {
    one == other || (one.is_regular() && other.is_regular())
}

/// A file that exists, before or after the change.
#[derive(Clone, Copy, PartialEq)]
struct Side<'a> {
    kind: FileKind,
    bytes: &'a [u8],
}

impl<'a> Side<'a> {
    fn of(state: &'a FileState) -> Result<Option<Self>, Unavailable> {
        let bytes = state.bytes()?;
        Ok(state.kind().map(|kind| Self { kind, bytes }))
    }

    fn mode(self) -> &'static str {
        match self.kind {
            FileKind::File => "100644",
            FileKind::Executable => "100755",
            FileKind::Link => "120000",
            FileKind::Submodule => "160000",
        }
    }
}

/// What git compares for one side.
fn content(side: Option<Side<'_>>) -> Cow<'_, [u8]> {
    match side {
        None => Cow::Borrowed(&[]),
        Some(Side { kind: FileKind::Submodule, bytes }) => {
            [b"Subproject commit ", bytes, b"\n"].concat().into()
        }
        Some(side) => side.bytes.into(),
    }
}

/// Git's name for the content of one side. An absent file's is all zeros.
fn object_id(side: Option<Side<'_>>, format: ObjectFormat) -> String {
    fn blob_id<Hash: Digest>(bytes: &[u8]) -> String {
        let header = format!("blob {}\0", bytes.len());
        hex::encode(Hash::new().chain_update(header).chain_update(bytes).finalize())
    }
    match (side, format) {
        (None, ObjectFormat::Sha1) => "0".repeat(40),
        (None, ObjectFormat::Sha256) => "0".repeat(64),
        (Some(Side { kind: FileKind::Submodule, bytes }), _) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        (Some(side), ObjectFormat::Sha1) => blob_id::<Sha1>(side.bytes),
        (Some(side), ObjectFormat::Sha256) => blob_id::<Sha256>(side.bytes),
    }
}

struct Patch<'a> {
    bytes: Vec<u8>,
    path: &'a str,
    format: ObjectFormat,
}

impl Patch<'_> {
    fn line(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(b'\n');
    }

    fn write_file(&mut self, old: Option<Side<'_>>, new: Option<Side<'_>>) {
        let (old_name, new_name) = (quoted("a/", self.path), quoted("b/", self.path));
        self.line(&format!("diff --git {old_name} {new_name}"));
        self.write_modes_and_ids(old, new);

        let (old_content, new_content) = (content(old), content(new));
        if old_content == new_content {
            // The header says it all: a new mode, or an empty file that was added or deleted.
            return;
        }
        if is_binary(&old_content) || is_binary(&new_content) {
            self.line("GIT binary patch");
            self.write_literal(&new_content);
            // The second literal is for applying the patch in reverse.
            self.write_literal(&old_content);
        } else {
            self.line(&format!("--- {}", if old.is_some() { &old_name } else { "/dev/null" }));
            self.line(&format!("+++ {}", if new.is_some() { &new_name } else { "/dev/null" }));
            self.write_hunks(&LineDiff::of(&old_content, &new_content));
        }
    }

    fn write_modes_and_ids(&mut self, old: Option<Side<'_>>, new: Option<Side<'_>>) {
        let (old_id, new_id) = (object_id(old, self.format), object_id(new, self.format));
        let mut index = format!("index {old_id}..{new_id}");
        match (old, new) {
            (None, None) => {}
            (None, Some(new)) => self.line(&format!("new file mode {}", new.mode())),
            (Some(old), None) => self.line(&format!("deleted file mode {}", old.mode())),
            (Some(old), Some(new)) if old.kind == new.kind => {
                index = format!("{index} {}", new.mode())
            }
            (Some(old), Some(new)) => {
                self.line(&format!("old mode {}", old.mode()));
                self.line(&format!("new mode {}", new.mode()));
            }
        }
        if old_id != new_id {
            self.line(&index);
        }
    }

    fn write_hunks(&mut self, diff: &LineDiff<'_>) {
        for hunk in diff.hunks() {
            self.line(&HunkHeader::of(&hunk).to_string());
            for op in hunk {
                if op.tag() == DiffTag::Equal {
                    self.write_lines(b' ', &diff.old[op.old_range()]);
                } else {
                    self.write_lines(b'-', &diff.old[op.old_range()]);
                    self.write_lines(b'+', &diff.new[op.new_range()]);
                }
            }
        }
    }

    fn write_lines(&mut self, sign: u8, lines: &[&[u8]]) {
        for line in lines {
            self.bytes.push(sign);
            self.bytes.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.bytes.push(b'\n');
                self.line(NO_NEWLINE);
            }
        }
    }

    /// Writes a whole content: compressed with zlib, in lines of base 85.
    fn write_literal(&mut self, content: &[u8]) {
        const COMPRESSION_LEVEL: u8 = 6;
        /// The first character of a line says how many bytes it holds, from 1 to 52.
        const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

        self.line(&format!("literal {}", content.len()));
        let compressed = miniz_oxide::deflate::compress_to_vec_zlib(content, COMPRESSION_LEVEL);
        for line in compressed.chunks(LENGTHS.len()) {
            self.bytes.push(LENGTHS[line.len() - 1]);
            for group in line.chunks(4) {
                self.bytes.extend(base85(group));
            }
            self.bytes.push(b'\n');
        }
        self.bytes.push(b'\n');
    }
}

/// Up to four bytes as five of git's digits. A short group is filled up with zeros.
fn base85(group: &[u8]) -> [u8; 5] {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    let mut filled = [0; 4];
    filled[..group.len()].copy_from_slice(group);
    let mut value = u32::from_be_bytes(filled);
    let mut digits = [0; 5];
    for digit in digits.iter_mut().rev() {
        *digit = DIGITS[(value % 85) as usize];
        value /= 85;
    }
    digits
}

/// A path as a header names it. Any but the plainest is written as a string of C, in quotes.
fn quoted(prefix: &str, path: &str) -> String {
    if path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\') {
        return format!("{prefix}{path}");
    }
    let mut name = format!("\"{prefix}");
    for byte in path.bytes() {
        match byte {
            b'"' => name.push_str("\\\""),
            b'\\' => name.push_str("\\\\"),
            b' '..=b'~' => name.push(char::from(byte)),
            _ => name.push_str(&format!("\\{byte:03o}")),
        }
    }
    name.push('"');
    name
}
