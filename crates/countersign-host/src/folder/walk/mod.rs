//! Finds the files that a scan covers, and those hashes that need no file to be read.

mod ignore_rules;
mod links;
mod nested;

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use countersign_contract::file_name;
use countersign_engine::host::work::{ContentKind, Coverage};
use rayon::prelude::*;

use super::LocalFolder;
use super::cache::Table;
use super::checkout::WalkedCheckout;
use super::digest::{self, Hashes};
use super::listing::{Basis, ListedFile, Listing, Reason, UnreadFile};
use super::rules::Rules;
use super::stat::FileStat;
use super::watch::Watch;
use crate::files::{self, At};
use crate::names;
use crate::repository::Repository;

/// A link may lead to the whole disk.
const MOST_ENTRIES_BEHIND_LINKS: usize = 100_000;

pub(super) struct Walk<'a> {
    folder: &'a LocalFolder,
    basis: Basis<'a>,
    coverage: &'a Coverage<'a>,
    watch: &'a Watch<'a>,
    known: &'a Table,
    entries_behind_links: AtomicUsize,
}

/// What was found in one folder.
#[derive(Default)]
struct Found {
    listing: Listing,
    unread: Vec<UnreadFile>,
    subfolders: Vec<Visit>,
}

/// A folder to go through.
#[derive(Clone)]
struct Visit {
    path: String,
    place: PathBuf,
    stat: FileStat,
    cover: Cover,
    /// Why the files in it are listed, if the folder settles that: it is ignored, or behind a link.
    reason: Option<Reason>,
    rules: IgnoreRules,
    /// The folders that hold the links which were followed to get here.
    links_from: Vec<PathBuf>,
}

/// Which entries of a folder are covered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    /// Those that are neither left out nor ignored.
    Usual,
    /// The folder is left out or ignored, and is entered only for named and watched files.
    OnlyAskedFor,
    /// The folder would be left out, but is named.
    Everything,
}

#[derive(Clone)]
enum IgnoreRules {
    Git(Arc<WalkedCheckout>),
    /// A path is ignored only if both sets of rules say so.
    Files {
        current: Rules,
        starting: Rules,
    },
}

struct Entry {
    path: String,
    inner: DirEntry,
    is_folder: bool,
    reason: Reason,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        folder: &'a LocalFolder,
        basis: Basis<'a>,
        coverage: &'a Coverage<'a>,
        watch: &'a Watch<'a>,
        known: &'a Table,
    ) -> Self {
        Self { folder, basis, coverage, watch, known, entries_behind_links: AtomicUsize::new(0) }
    }

    pub(super) fn run(
        &self,
        checkout: Option<WalkedCheckout>,
    ) -> io::Result<(Listing, Vec<UnreadFile>)> {
        let (mut all, mut unread) = (Listing::default(), Vec::new());
        let rules = match checkout.map(Arc::new) {
            Some(checkout) => {
                all.files.reserve(checkout.index.entries().len() + 64);
                all.checkouts.push(checkout.clone());
                IgnoreRules::Git(checkout)
            }
            None => IgnoreRules::Files { current: Rules::default(), starting: Rules::default() },
        };
        let root = &self.folder.root;
        let mut level = vec![Visit {
            path: String::new(),
            place: root.clone(),
            stat: FileStat::of(&root.metadata().at(root)?),
            cover: Cover::Usual,
            reason: None,
            rules,
            links_from: Vec::new(),
        }];
        while !level.is_empty() {
            let visits = std::mem::take(&mut level).into_par_iter();
            for found in visits.map(|visit| self.visit(visit)).collect::<io::Result<Vec<_>>>()? {
                all.files.extend(found.listing.files);
                all.checkouts.extend(found.listing.checkouts);
                all.empty_submodules.extend(found.listing.empty_submodules);
                all.rules.extend(found.listing.rules);
                all.ignored.extend(found.listing.ignored);
                all.folders.extend(found.listing.folders);
                unread.extend(found.unread);
                level.extend(found.subfolders);
            }
        }
        Ok((all, unread))
    }

    fn visit(&self, mut visit: Visit) -> io::Result<Found> {
        let mut found = Found::default();
        let Err(error) = self.go_through(&mut visit, &mut found) else { return Ok(found) };
        let mut found = Found::default();
        match files::fault(&error) {
            _ if visit.path.is_empty() => return Err(error).at(&visit.place),
            // Such a folder was only searched, and nothing says that it holds any of the work.
            Some(_) if visit.cover == Cover::OnlyAskedFor && !self.is_asked_for(&visit.path) => {}
            Some(fault) => {
                let reason = visit.reason.unwrap_or(Reason::Untracked);
                let stand_in = ListedFile::unreadable(visit.path, &visit.stat, reason, fault);
                found.listing.files.push(stand_in);
            }
            None if files::is_absent(&error) => {}
            None => return Err(error).at(&visit.place),
        }
        Ok(found)
    }

    fn go_through(&self, visit: &mut Visit, found: &mut Found) -> io::Result<()> {
        let mut entries = self.entries(visit)?;
        let has_git = entries.iter().any(|entry| file_name(&entry.path) == ".git");
        entries.retain(|entry| !self.folder.is_private_entry(&entry.path, entry.is_folder));
        if !visit.path.is_empty() && !self.is_format_1() {
            let repository = if has_git { Repository::at(&visit.place) } else { None };
            let is_worktree = repository.as_ref().is_some_and(Repository::is_linked_worktree);
            if is_worktree && !self.is_tracked_folder(visit) {
                return Ok(());
            }
            self.enter_repository(visit, repository, found)?;
        }
        self.add_ignore_file(visit, &entries, found)?;
        self.find_reasons(visit, &mut entries)?;
        if visit.cover == Cover::Usual {
            ignore_rules::note_ignored(visit, &entries, self.coverage, &mut found.listing);
        }
        if self.coverage.named.contains(&visit.path) && self.hides_everything(visit)? {
            visit.cover = Cover::Everything;
        }
        if visit.cover == Cover::Usual {
            found.listing.files.reserve(entries.len());
        }
        for entry in entries {
            let taken = match entry.is_folder {
                true => self.take_folder(visit, entry, found),
                false => self.take_file(visit, entry, found),
            };
            match taken {
                Err(error) if files::is_absent(&error) => {}
                taken => taken?,
            }
        }
        Ok(())
    }

    /// The entries of a folder, in the order of their paths.
    fn entries(&self, visit: &Visit) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for inner in visit.place.read_dir()? {
            let inner = inner?;
            let path = names::join(&visit.path, &inner.file_name());
            let is_folder = inner.file_type().is_ok_and(|kind| kind.is_dir());
            let reason = visit.reason.unwrap_or(Reason::Untracked);
            entries.push(Entry { path, inner, is_folder, reason });
        }
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        if visit.reason == Some(Reason::BehindLink)
            && self.entries_behind_links.fetch_add(entries.len(), Ordering::Relaxed)
                > MOST_ENTRIES_BEHIND_LINKS
        {
            return Err(io::Error::other(format!(
                "more than {MOST_ENTRIES_BEHIND_LINKS} files lie behind watched links, such as the \
                 one on the way to {:?}. Remove the link, or narrow the pattern that leads to it",
                visit.path
            )));
        }
        Ok(entries)
    }

    fn is_format_1(&self) -> bool {
        matches!(self.basis, Basis::Format1 { .. })
    }

    fn is_watched(&self, path: &str) -> bool {
        !self.is_format_1() && self.watch.covers(path)
    }

    fn is_asked_for(&self, folder: &str) -> bool {
        has_at_or_below(self.coverage.named, folder) || self.is_watched(folder)
    }

    fn take_folder(&self, visit: &Visit, entry: Entry, found: &mut Found) -> io::Result<()> {
        let Entry { path, inner, reason, .. } = entry;
        let is_hidden = matches!(reason, Reason::Ignored | Reason::BehindLink);
        let mut cover = visit.cover;
        if cover == Cover::Usual && (is_hidden || leaves_out_folder(self.coverage, &path)) {
            cover = Cover::OnlyAskedFor;
        }
        if cover == Cover::OnlyAskedFor
            && !has_at_or_below(self.coverage.named, &path)
            && (self.is_format_1() || !self.watch.enters(&path))
        {
            return Ok(());
        }
        let rules = match &visit.rules {
            IgnoreRules::Git(checkout) => IgnoreRules::Git(checkout.clone()),
            IgnoreRules::Files { current, starting } => IgnoreRules::Files {
                current: current.inside(&path),
                starting: starting.inside(&path),
            },
        };
        found.subfolders.push(Visit {
            path,
            place: inner.path(),
            stat: FileStat::of(&inner.metadata()?),
            cover,
            reason: if is_hidden { Some(reason) } else { None },
            rules,
            links_from: visit.links_from.clone(),
        });
        Ok(())
    }

    fn take_file(&self, visit: &Visit, entry: Entry, found: &mut Found) -> io::Result<()> {
        let Entry { path, inner, reason, .. } = entry;
        if !self.is_format_1() && inner.file_type()?.is_symlink() {
            self.follow_link(visit, &path, &inner.path(), found)?;
        }
        let is_covered = match visit.cover {
            Cover::Usual => reason != Reason::Ignored && !self.coverage.leave_out.matches(&path),
            Cover::OnlyAskedFor => false,
            Cover::Everything => true,
        };
        if is_covered || self.coverage.named.contains(&path) || self.is_watched(&path) {
            self.add_file(visit, path, || inner.path(), &inner.metadata()?, reason, found)?;
        }
        Ok(())
    }

    fn add_file(
        &self,
        visit: &Visit,
        path: String,
        place: impl FnOnce() -> PathBuf,
        metadata: &Metadata,
        reason: Reason,
        found: &mut Found,
    ) -> io::Result<()> {
        let stat = FileStat::of(metadata);
        let format = match &visit.rules {
            IgnoreRules::Git(checkout) => Some(checkout.format),
            IgnoreRules::Files { .. } => None,
        };
        let (hashes, kind, key) = if metadata.is_file() {
            let key = stat.key(&path, format);
            match self.known.get(key) {
                // A write through a memory map can leave the stat as it was.
                Some(hashes) if !self.coverage.protected.matches(&path) => {
                    (hashes, Some(stat.kind()), Some(key))
                }
                _ => {
                    found.unread.push(UnreadFile { path, place: place(), stat, reason, format });
                    return Ok(());
                }
            }
        } else if metadata.is_symlink() {
            (Hashes::of_link(&fs::read_link(place())?, format), Some(ContentKind::Link), None)
        } else {
            (Hashes::without_blob(digest::special(&stat)), None, None)
        };
        found.listing.files.push(ListedFile { path, hashes, kind, reason, fault: None, key });
        Ok(())
    }
}

pub(super) fn leaves_out_folder(coverage: &Coverage<'_>, path: &str) -> bool {
    // With the `/`, the pattern `dist/**` matches its folder too.
    coverage.leave_out.matches(path) || coverage.leave_out.matches(&format!("{path}/"))
}

pub(super) fn has_at_or_below(paths: &BTreeSet<String>, path: &str) -> bool {
    let prefix = format!("{path}/");
    let mut later = paths.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
    paths.contains(path) || later.next().is_some_and(|other| other.starts_with(&prefix))
}
