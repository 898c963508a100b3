//! Finds what has happened among the ignored files. It goes by the file system's times, since digests
//! of every installed dependency would be far larger than the work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_contract::{Globs, file_name, folders_above};
use countersign_engine::host::is_env_file;
use countersign_engine::host::work::{
    CacheUse, Coverage, IgnoredChange, IgnoredPaths, StartingFiles,
};
use rayon::prelude::*;

use super::LocalFolder;
use super::conventions;
use super::listing::Listing;
use super::stat::{self, FileStat};
use super::walk::has_at_or_below;
use super::watch::Watch;
use crate::names;
use crate::repository::Repository;

/// How many ignored paths a start lists.
const MOST_LISTED: usize = 300;
/// More changes than this in one folder are reported as the folder.
const MOST_IN_A_FOLDER: usize = 8;
/// The file system's clock lags behind the system's by up to one of its ticks.
const CLOCK_TICK: Duration = Duration::from_millis(11);

/// The ignored paths that a scan came by. They hold until one of its folders changes.
pub(super) struct LastIgnored {
    paths: Vec<String>,
    folders: Vec<(PathBuf, FileStat)>,
    listed_at: SystemTime,
    leave_out: Globs,
    rules: Option<BTreeMap<String, String>>,
}

impl LastIgnored {
    fn holds_for(&self, start: &StartingFiles, coverage: &Coverage<'_>) -> bool {
        let is_unchanged = |(place, stat): &(PathBuf, FileStat)| {
            stat.is_settled(self.listed_at)
                && place.metadata().is_ok_and(|now| FileStat::of(&now) == *stat)
        };
        self.leave_out == *coverage.leave_out
            && self.rules.as_ref() == starting_rules(start)
            && self.folders.par_iter().all(is_unchanged)
    }
}

fn starting_rules(start: &StartingFiles) -> Option<&BTreeMap<String, String>> {
    if start.git.is_some() { None } else { Some(&start.rules) }
}

impl LocalFolder {
    pub(super) fn ignored_at_start(&self, ignored: &[String], began: SystemTime) -> IgnoredPaths {
        let mut paths: Vec<&String> = ignored.iter().filter(|path| !self.is_noise(path)).collect();
        if paths.is_empty() {
            return IgnoredPaths::default();
        }
        // After this, no write can be given a time before `began`.
        std::thread::sleep(CLOCK_TICK.saturating_sub(began.elapsed().unwrap_or_default()));
        paths.sort_by_key(|path| !is_sensitive(path));
        IgnoredPaths {
            partial: paths.len() > MOST_LISTED,
            paths: paths.into_iter().take(MOST_LISTED).cloned().collect(),
            listed_at: Some(
                began.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64 + 1,
            ),
        }
    }

    pub(super) fn remember_ignored(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        listing: &mut Listing,
        listed_at: SystemTime,
    ) {
        *self.last_ignored.lock().unwrap_or_else(PoisonError::into_inner) = Some(LastIgnored {
            paths: std::mem::take(&mut listing.ignored),
            folders: std::mem::take(&mut listing.folders),
            listed_at,
            leave_out: coverage.leave_out.clone(),
            rules: starting_rules(start).cloned(),
        });
    }

    pub(super) fn find_ignored_changes(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
    ) -> io::Result<Vec<IgnoredChange>> {
        let Some(before) = &start.ignored_paths else { return Ok(Vec::new()) };
        let last = self.last_ignored.lock().unwrap_or_else(PoisonError::into_inner).take();
        let paths = match last {
            Some(last) if last.holds_for(start, coverage) => last.paths,
            _ => self.list_since(start, coverage, CacheUse::Read)?.ignored,
        };
        if paths.is_empty() && before.paths.is_empty() {
            return Ok(Vec::new());
        }
        let since = UNIX_EPOCH + Duration::from_micros(before.listed_at.unwrap_or(0));
        let search =
            Search { folder: self, coverage, watch: Watch::new(&self.root, coverage), since };
        let mut changes: Vec<Change> =
            paths.par_iter().flat_map_iter(|path| search.outermost(path, before)).collect();
        for path in &before.paths {
            if is_sensitive(path) && search.metadata(path).is_none() && !search.passes_over(path) {
                changes.push(Change::edited(path));
            }
        }
        Ok(shorten(changes))
    }

    /// Whether this is a cache or a log. A folder ends with `/`.
    fn is_noise(&self, path: &str) -> bool {
        folders_above(path).any(|folder| conventions::is_cache_folder(&self.root, folder))
            || conventions::is_cache_file(file_name(path))
            || conventions::is_log(path)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    path: String,
    is_edit: bool,
}

impl Change {
    fn appeared(path: &str) -> Self {
        Self { path: path.to_owned(), is_edit: false }
    }

    fn edited(path: &str) -> Self {
        Self { path: path.to_owned(), is_edit: true }
    }
}

/// In all of its paths, a folder ends with `/`.
struct Search<'a> {
    folder: &'a LocalFolder,
    coverage: &'a Coverage<'a>,
    watch: Watch<'a>,
    since: SystemTime,
}

impl Search<'_> {
    fn place(&self, path: &str) -> PathBuf {
        self.folder.root.join(names::original(path.trim_end_matches('/')))
    }

    fn metadata(&self, path: &str) -> Option<Metadata> {
        self.place(path).symlink_metadata().ok()
    }

    fn passes_over(&self, path: &str) -> bool {
        let (bare, is_folder) = (path.trim_end_matches('/'), path.ends_with('/'));
        let left_out =
            if is_sensitive(path) { self.coverage.outputs } else { self.coverage.leave_out };
        let is_covered = if is_folder {
            left_out.matches(bare)
                || left_out.matches(path)
                || Repository::at(&self.place(path)).is_some_and(|inner| inner.is_linked_worktree())
        } else {
            left_out.matches(path) || self.watch.covers(path) || self.folder.is_own_output(path)
        };
        is_covered
            || self.coverage.named.contains(bare)
            || self.folder.is_private_entry(bare, is_folder)
            || self.folder.is_noise(path)
    }

    fn is_new(&self, metadata: &Metadata) -> bool {
        metadata.created().unwrap_or_else(|_| stat::last_written(metadata)) >= self.since
    }

    fn is_written(&self, metadata: &Metadata) -> bool {
        stat::last_written(metadata) >= self.since
    }

    fn outermost(&self, path: &str, before: &IgnoredPaths) -> Vec<Change> {
        let Some(metadata) = self.metadata(path) else { return Vec::new() };
        if self.passes_over(path) {
            return Vec::new();
        }
        let was_listed = has_at_or_below(&before.paths, path.trim_end_matches('/'));
        let may_be_unlisted = before.partial
            || folders_above(path).any(|folder| before.paths.contains(&format!("{folder}/")));
        // What has not been written to was there already, and has only come to be ignored.
        let is_new =
            if may_be_unlisted { self.is_new(&metadata) } else { self.is_written(&metadata) };
        if is_new && !was_listed { self.new_entry(path) } else { self.old_entry(path, &metadata) }
    }

    fn new_entry(&self, path: &str) -> Vec<Change> {
        if !path.ends_with('/') || self.holds_something(path) {
            vec![Change::appeared(path)]
        } else {
            Vec::new()
        }
    }

    /// Whether the folder has a file that is not passed over.
    fn holds_something(&self, folder: &str) -> bool {
        self.entries(folder).iter().any(|(path, _)| {
            !self.passes_over(path) && (!path.ends_with('/') || self.holds_something(path))
        })
    }

    fn entries(&self, folder: &str) -> Vec<(String, Metadata)> {
        let mut entries = Vec::new();
        for entry in self.place(folder).read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let mut path = names::join(folder.trim_end_matches('/'), &entry.file_name());
            if metadata.is_dir() {
                path.push('/');
            }
            entries.push((path, metadata));
        }
        entries
    }

    /// The changes to, or in, something that was there at the start.
    fn old_entry(&self, path: &str, metadata: &Metadata) -> Vec<Change> {
        if !metadata.is_dir() {
            let is_edited = self.is_written(metadata) && is_sensitive(path);
            return if is_edited { vec![Change::edited(path)] } else { Vec::new() };
        }
        let entries = self.entries(path);
        let changes_at = |(path, metadata): &(String, Metadata)| {
            if (!metadata.is_dir() && !self.is_written(metadata)) || self.passes_over(path) {
                Vec::new()
            } else if self.is_new(metadata) && !is_sensitive(path) {
                self.new_entry(path)
            } else {
                self.old_entry(path, metadata)
            }
        };
        let mut changes: Vec<Change> = entries.par_iter().flat_map_iter(changes_at).collect();
        // A folder is written to when an entry comes or goes. If none has come, one was deleted.
        if is_sensitive(path)
            && self.is_written(metadata)
            && !self.is_new(metadata)
            && !entries.iter().any(|(_, metadata)| self.is_new(metadata))
        {
            changes.push(Change::edited(path));
        }
        changes
    }
}

/// Whether this is a `.env` file, or is or lies in a folder of installed dependencies.
fn is_sensitive(path: &str) -> bool {
    is_env_file(file_name(path))
        || folders_above(path).any(|folder| conventions::is_dependency_folder(file_name(folder)))
}

/// The folder of the installed package that `path` is in.
fn package_of(path: &str) -> Option<&str> {
    let folders: Vec<&str> = folders_above(path).collect();
    let home =
        folders.iter().rposition(|folder| conventions::is_dependency_folder(file_name(folder)))?;
    let package = folders[home + 1..].iter().find(|folder| !file_name(folder).starts_with('@'))?;
    Some(&path[..=package.len()])
}

/// Makes one entry of the changes in a package, and of many in one folder.
fn shorten(changes: Vec<Change>) -> Vec<IgnoredChange> {
    let mut changes = merge(BTreeSet::from_iter(changes), 1, package_of);
    let deepest = changes.iter().map(|change| change.path.matches('/').count()).max().unwrap_or(0);
    for depth in (0..deepest).rev() {
        changes = merge(changes, MOST_IN_A_FOLDER, |path| {
            folders_above(path).nth(depth).map(|folder| &path[..=folder.len()])
        });
    }
    let public = |Change { path, is_edit }| match is_edit {
        true => IgnoredChange::Edited(path),
        false => IgnoredChange::Appeared(path),
    };
    changes.into_iter().map(public).collect()
}

/// Puts a folder in place of the changes of one kind that belong to it, if they are more than `most`.
fn merge(
    changes: BTreeSet<Change>,
    most: usize,
    folder_of: impl Fn(&str) -> Option<&str>,
) -> BTreeSet<Change> {
    let mut groups: BTreeMap<Change, Vec<Change>> = BTreeMap::new();
    for change in changes {
        let path = folder_of(&change.path).unwrap_or(&change.path).to_owned();
        groups.entry(Change { path, is_edit: change.is_edit }).or_default().push(change);
    }
    let mut merged = BTreeSet::new();
    for (folder, members) in groups {
        if members.len() > most {
            merged.insert(folder);
        } else {
            merged.extend(members);
        }
    }
    merged
}
