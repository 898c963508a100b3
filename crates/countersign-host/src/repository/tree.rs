//! The files of a commit or of the index.

use std::ffi::OsString;
use std::fmt;
use std::io;

use countersign_contract::Digest;
use countersign_engine::host::work::ContentKind;
use sha2::{Digest as _, Sha256};

use super::Repository;
use crate::names;

/// More paths than this are not put on a command line.
const MOST_PATH_ARGUMENTS: usize = 30;

/// The hash that a repository names its objects by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectFormat {
    Sha1,
    Sha256,
}

/// The first bytes of a blob's id: all of a SHA-1, and enough of a SHA-256.
pub(crate) type BlobPrefix = [u8; 20];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ObjectId {
    bytes: [u8; 32],
    length: u8,
}

impl ObjectId {
    fn parse(digits: &[u8]) -> Option<Self> {
        if !matches!(digits.len(), 40 | 64) {
            return None;
        }
        // With no branch for each digit, this is several times as fast as the `hex` crate.
        let value = |digit: u8| (digit & 0xf) + if digit > b'9' { 9 } else { 0 };
        let mut bytes = [0; 32];
        for (byte, [high, low]) in bytes.iter_mut().zip(digits.as_chunks().0) {
            *byte = value(*high) << 4 | value(*low);
        }
        Some(Self { bytes, length: (digits.len() / 2) as u8 })
    }

    pub(crate) fn starts_with(&self, prefix: &BlobPrefix) -> bool {
        self.bytes.starts_with(prefix)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.bytes[..self.length.into()]))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct TreeEntry {
    pub(crate) path: String,
    pub(crate) kind: ContentKind,
    pub(crate) id: ObjectId,
    /// The index says that the file need not be on the disk.
    pub(crate) skips_worktree: bool,
}

/// Files in the order of their paths.
#[derive(Debug, Default)]
pub(crate) struct Tree(Vec<TreeEntry>);

impl Tree {
    fn new(mut entries: Vec<TreeEntry>) -> Self {
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        // During a merge, the index has a path once for each side.
        entries.dedup_by(|a, b| a.path == b.path);
        Self(entries)
    }

    pub(crate) fn entries(&self) -> &[TreeEntry] {
        &self.0
    }

    /// The format of its ids, unless it has none.
    pub(crate) fn format(&self) -> Option<ObjectFormat> {
        let is_short = self.0.first()?.id.length == 20;
        Some(if is_short { ObjectFormat::Sha1 } else { ObjectFormat::Sha256 })
    }

    /// A digest of each file's path, kind and id.
    pub(crate) fn digest(&self) -> Digest {
        let mut hasher = Sha256::new();
        for TreeEntry { path, kind, id, .. } in &self.0 {
            for part in [kind.label(), &id.bytes, path.as_bytes(), b"\0"] {
                hasher.update(part);
            }
        }
        Digest::from_bytes(hasher.finalize().into())
    }

    pub(crate) fn get(&self, path: &str) -> Option<&TreeEntry> {
        let index = self.0.binary_search_by(|entry| entry.path.as_str().cmp(path)).ok()?;
        Some(&self.0[index])
    }

    /// The entries whose paths start with `prefix`.
    pub(crate) fn starting_with(&self, prefix: &str) -> &[TreeEntry] {
        let rest = &self.0[self.0.partition_point(|entry| entry.path.as_str() < prefix)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(prefix))]
    }

    /// The same files, as seen from above the folder `folder`.
    pub(crate) fn below(mut self, folder: &str) -> Self {
        for entry in &mut self.0 {
            entry.path = format!("{folder}/{}", entry.path);
        }
        self
    }
}

impl Repository {
    /// The files that git tracks in the folder.
    pub(crate) fn index(&self) -> io::Result<Tree> {
        let output = self.run(&["ls-files", "--stage", "-t", "-z"])?;
        parse(&output, "", |[tag, mode, id]| (mode, id, tag == b"S"))
    }

    /// The files that `commit` has in `folder`, whose path starts at the top of the checkout.
    pub(crate) fn tree(&self, commit: &str, folder: &str) -> io::Result<Tree> {
        self.part_of_tree(commit, folder, &[])
    }

    /// Like [`tree`](Self::tree), but it may leave out files other than `paths`, if there are any.
    pub(crate) fn part_of_tree(
        &self,
        commit: &str,
        folder: &str,
        paths: &[&str],
    ) -> io::Result<Tree> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let options = ["--literal-pathspecs", "ls-tree", "-r", "-z", "--full-tree", "--", commit];
        let mut arguments = Vec::from(options.map(OsString::from));
        if (1..=MOST_PATH_ARGUMENTS).contains(&paths.len()) {
            arguments.extend(paths.iter().map(|path| names::original(&format!("{prefix}{path}"))));
        } else if !prefix.is_empty() {
            arguments.push(names::original(&prefix));
        }
        match self.run(&arguments) {
            Ok(output) => parse(&output, &prefix, |[mode, _type, id]| (mode, id, false)),
            Err(_) if self.commit(commit)?.is_none() => Err(io::Error::other(format!(
                "the repository {:?} lacks the commit {commit}, which holds the run's files. Fetch \
                 it (in a shallow clone, with `git fetch --unshallow`)",
                self.top
            ))),
            Err(error) => Err(error),
        }
    }

    /// The ids that git would give these files, after its filters, if they were added now.
    pub(crate) fn ids_when_added(&self, paths: &[&str]) -> io::Result<Vec<Option<ObjectId>>> {
        let mut ids = Vec::new();
        for paths in paths.chunks(MOST_PATH_ARGUMENTS) {
            let mut arguments = vec![OsString::from("hash-object"), "--".into()];
            arguments.extend(paths.iter().map(|path| names::original(path)));
            let output = self.run(&arguments)?;
            ids.extend(output.split(|byte| *byte == b'\n').take(paths.len()).map(ObjectId::parse));
        }
        Ok(ids)
    }

    /// Those of `paths` whose attributes have git convert more than their line ends.
    pub(crate) fn filtered(&self, paths: &[&str]) -> io::Result<Vec<String>> {
        let mut input = Vec::new();
        for path in paths {
            input.extend([names::original(path).as_encoded_bytes(), b"\0"].concat());
        }
        let arguments = ["check-attr", "--stdin", "-z", "filter", "ident", "working-tree-encoding"];
        let output = self.run_with_input(&arguments, &input)?;
        let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
        let mut filtered = Vec::new();
        for [path, _attribute, value] in fields.as_chunks().0 {
            if !matches!(*value, b"unspecified" | b"unset") {
                filtered.push(names::written_bytes(path));
            }
        }
        filtered.dedup();
        Ok(filtered)
    }
}

/// Reads records of fields, a tab and a path. `pick` finds the mode, the id and the skip-worktree bit
/// among the first three fields.
fn parse<'a>(
    output: &'a [u8],
    prefix: &str,
    pick: impl Fn([&'a [u8]; 3]) -> (&'a [u8], &'a [u8], bool),
) -> io::Result<Tree> {
    let entry = |record: &'a [u8]| {
        let (fields, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
        let mut fields = fields.splitn(4, |byte| *byte == b' ');
        let (mode, id, skips_worktree) = pick([fields.next()?, fields.next()?, fields.next()?]);
        let kind = match mode {
            b"100755" => ContentKind::Executable,
            b"120000" => ContentKind::Link,
            b"160000" => ContentKind::Submodule,
            _ => ContentKind::File,
        };
        let mut path = names::written_bytes(&path[1..]);
        path.drain(..path.len().min(prefix.len()));
        Some(TreeEntry { path, kind, id: ObjectId::parse(id)?, skips_worktree })
    };
    let records = output.split(|byte| *byte == 0).filter(|record| !record.is_empty());
    match records.map(entry).collect() {
        Some(entries) => Ok(Tree::new(entries)),
        None => Err(io::Error::other("git listed files in a form that is not known")),
    }
}
