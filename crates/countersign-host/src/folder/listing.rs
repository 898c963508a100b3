//! The files that are in a work folder now, each with its hashes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use countersign_engine::host::work::{CacheUse, ContentKind, Coverage};
use rayon::prelude::*;

use super::LocalFolder;
use super::cache::{self, Key};
use super::checkout::WalkedCheckout;
use super::digest::{self, Hashes};
use super::stat::FileStat;
use super::walk::Walk;
use super::watch::Watch;
use crate::files::{self, At};
use crate::repository::{ObjectFormat, Repository};

/// Opening a file takes about as long as reading this many bytes of it.
const COST_OF_OPENING: u64 = 16 << 10;

/// What decides which files are the work.
#[derive(Clone, Copy)]
pub(super) enum Basis<'a> {
    /// What this repository would commit.
    Git(&'a Repository),
    /// The `.gitignore` files as they are now and, if given, as they were at the start.
    IgnoreFiles { starting_rules: Option<&'a BTreeMap<String, String>> },
    /// The same, for a run in journal format 1: nothing is watched, and worktrees are not left out.
    Format1 { starting_rules: Option<&'a BTreeMap<String, String>> },
    /// A copy of a repository's files without the repository: the `.gitignore` files, but for the
    /// paths that were tracked.
    Archive { tracked: &'a BTreeSet<String> },
}

/// Why a file is listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Tracked,
    Untracked,
    /// It is ignored, but is named or watched.
    Ignored,
    /// It is watched, and lies behind a link.
    BehindLink,
}

pub(super) struct ListedFile {
    pub(super) path: String,
    pub(super) hashes: Hashes,
    /// `None` for a special file, and one that cannot be read.
    pub(super) kind: Option<ContentKind>,
    pub(super) reason: Reason,
    pub(super) fault: Option<&'static str>,
    /// What the cache may know it by.
    pub(super) key: Option<Key>,
}

/// A regular file whose hashes the cache does not have.
pub(super) struct UnreadFile {
    pub(super) path: String,
    pub(super) place: PathBuf,
    pub(super) stat: FileStat,
    pub(super) reason: Reason,
    pub(super) format: Option<ObjectFormat>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// In the order of their paths.
    pub(super) files: Vec<ListedFile>,
    /// The work folder's own repository, and then those inside it.
    pub(super) checkouts: Vec<Arc<WalkedCheckout>>,
    /// The submodules that are not checked out.
    pub(super) empty_submodules: Vec<String>,
    /// Outside git: the text of each `.gitignore` file.
    pub(super) rules: Vec<(String, String)>,
    /// The outermost ignored files and folders. A folder ends with `/`.
    pub(super) ignored: Vec<String>,
    /// The folders that were searched for them, as they were just before.
    pub(super) folders: Vec<(PathBuf, FileStat)>,
    pub(super) unmatched: BTreeSet<String>,
}

impl Listing {
    pub(super) fn get(&self, path: &str) -> Option<&ListedFile> {
        let index = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        Some(&self.files[index])
    }

    /// The repositories inside the work folder.
    pub(super) fn nested(&self) -> &[Arc<WalkedCheckout>] {
        self.checkouts.get(1..).unwrap_or_default()
    }
}

impl ListedFile {
    pub(super) fn unreadable(
        path: String,
        stat: &FileStat,
        reason: Reason,
        fault: &'static str,
    ) -> Self {
        let hashes = Hashes::without_blob(digest::unreadable(stat));
        Self { path, hashes, kind: None, reason, fault: Some(fault), key: None }
    }
}

impl UnreadFile {
    fn read(self) -> io::Result<Option<ListedFile>> {
        let Self { path, place, stat, reason, format } = self;
        match digest::read_file(&place, format) {
            Ok(None) => Ok(None),
            Ok(Some(file)) => {
                let key = if file.is_settled { Some(file.stat.key(&path, format)) } else { None };
                let kind = Some(file.stat.kind());
                Ok(Some(ListedFile { path, hashes: file.hashes, kind, reason, fault: None, key }))
            }
            Err(error) => match files::fault(&error) {
                Some(fault) => Ok(Some(ListedFile::unreadable(path, &stat, reason, fault))),
                None => Err(error).at(place),
            },
        }
    }
}

impl LocalFolder {
    pub(super) fn list(
        &self,
        basis: Basis<'_>,
        coverage: &Coverage<'_>,
        cache_use: CacheUse,
    ) -> io::Result<Listing> {
        let _span = tracing::debug_span!("scan", folder = ?self.root).entered();
        let named = self.with_targets(coverage.named)?;
        let coverage = &Coverage { named: &named, ..*coverage };
        let open_checkout = || match basis {
            Basis::Git(repository) => WalkedCheckout::of_work_folder(repository.clone()).map(Some),
            _ => Ok(None),
        };
        let (checkout, (known, watch)) =
            rayon::join(open_checkout, || (self.cache.table(), Watch::new(&self.root, coverage)));
        let walk = Walk::new(self, basis, coverage, &watch, &known);
        let (mut listing, unread) = walk.run(checkout?)?;

        let read = |file: UnreadFile| Ok((file.stat.size, file.read()?));
        let read: io::Result<Vec<_>> = unread.into_par_iter().map(read).collect();
        let (mut cost_of_rereading, mut was_wrong) = (0, false);
        for (size, file) in read? {
            let Some(file) = file else { continue };
            match file.key.map(|key| known.get(key)) {
                Some(Some(old)) => was_wrong |= old.digest != file.hashes.digest,
                Some(None) => cost_of_rereading += size + COST_OF_OPENING,
                None => {}
            }
            listing.files.push(file);
        }
        // A few small files are read again sooner than a large cache is written.
        if was_wrong || cost_of_rereading > (known.len() * size_of::<cache::Entry>()) as u64 {
            let entry = |file: &ListedFile| Some(cache::entry(file.key?, &file.hashes));
            self.cache.replace(listing.files.iter().filter_map(entry).collect());
        }
        if cache_use == CacheUse::Update {
            self.cache.save();
        }
        listing.files.retain(|file| file.hashes.digest != digest::BUNDLE);
        listing.files.sort_by(|a, b| a.path.cmp(&b.path));
        listing.ignored.sort_unstable();
        listing.unmatched = watch.unmatched(listing.files.iter().map(|file| file.path.as_str()));
        Ok(listing)
    }
}
