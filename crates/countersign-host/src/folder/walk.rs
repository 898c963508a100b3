//! Finds the files that a scan covers, and those digests that need no file to be read.

use std::fs::{self, DirEntry};
use std::io;
use std::ops::Bound;
use std::path::PathBuf;

use countersign_contract::Digest;
use countersign_engine::host::Scan;

use super::cache::{self, Entry, Table};
use super::digest::{self, Stamp};
use super::rules::{self, Rules};
use super::{LocalFolder, parallel};
use crate::files::{self, At};
use crate::names;

/// A larger `.gitignore` is not applied, which can only bring more files in.
const MOST_RULE_BYTES: usize = 1 << 20;

/// A name that only a pattern for everything in a folder matches.
const ANY_NAME: &str = "\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}";

pub(super) struct Walk<'a> {
    pub(super) folder: &'a LocalFolder,
    pub(super) scan: Scan<'a>,
    pub(super) known: &'a Table,
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) files: Vec<(String, Digest)>,
    /// Regular files that must be read.
    pub(super) unknown: Vec<(String, PathBuf)>,
    /// The entries of the cache that still hold.
    pub(super) confirmed: Vec<Entry>,
    pub(super) rules: Vec<(String, String)>,
    subfolders: Vec<Visit>,
}

#[derive(Clone)]
struct Visit {
    path: String,
    place: PathBuf,
    cover: Cover,
}

/// Which entries of a folder are covered.
#[derive(Clone)]
enum Cover {
    /// Those that are not left out, and not ignored by both sets of rules.
    Usual { current: Rules, starting: Rules },
    /// The folder is left out, and is entered only on the way to a named path.
    OnlyNamed,
    /// The folder would be left out, but is named.
    Everything,
}

impl Walk<'_> {
    pub(super) fn run(&self) -> io::Result<Found> {
        let cover = Cover::Usual { current: Rules::default(), starting: Rules::default() };
        let mut level = vec![Visit { path: String::new(), place: self.folder.root.clone(), cover }];
        let mut all = Found::default();
        while !level.is_empty() {
            for found in parallel::map(&std::mem::take(&mut level), |visit| self.visit(visit)) {
                let found = found?;
                all.files.extend(found.files);
                all.unknown.extend(found.unknown);
                all.confirmed.extend(found.confirmed);
                all.rules.extend(found.rules);
                level.extend(found.subfolders);
            }
        }
        Ok(all)
    }

    fn visit(&self, visit: &Visit) -> io::Result<Found> {
        let Visit { path, place, .. } = visit;
        match self.list(visit) {
            Err(error) if path.is_empty() => Err(error).at(place),
            Err(error) if files::is_absent(&error) => Ok(Found::default()),
            Err(error) if files::is_denied(&error) => {
                let stand_in = digest::unreadable(place).at(place)?;
                let files = stand_in.map(|digest| (path.clone(), digest)).into_iter().collect();
                Ok(Found { files, ..Found::default() })
            }
            listed => listed.at(place),
        }
    }

    fn list(&self, visit: &Visit) -> io::Result<Found> {
        let named = |entry: DirEntry| (names::join(&visit.path, &entry.file_name()), entry);
        let mut entries = visit
            .place
            .read_dir()?
            .map(|entry| entry.map(named))
            .collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut found = Found::default();
        let cover = self.cover_within(visit, &entries, &mut found)?;
        for (path, entry) in entries {
            match self.take(path, &entry, &cover, &mut found) {
                Err(error) if files::is_absent(&error) => {}
                taken => taken?,
            }
        }
        Ok(found)
    }

    /// The cover of a folder once its own `.gitignore` is counted.
    fn cover_within(
        &self,
        visit: &Visit,
        entries: &[(String, DirEntry)],
        found: &mut Found,
    ) -> io::Result<Cover> {
        let mut cover = visit.cover.clone();
        if let Cover::Usual { current, starting } = &mut cover {
            let file = names::join(&visit.path, ".gitignore".as_ref());
            let bytes = match entries.binary_search_by(|(path, _)| path.cmp(&file)) {
                Ok(at) => files::read_regular(&entries[at].1.path(), MOST_RULE_BYTES + 1)?,
                Err(_) => None,
            };
            let now = bytes
                .filter(|bytes| bytes.len() <= MOST_RULE_BYTES)
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let then = self.scan.starting_rules.map_or(now.as_ref(), |rules| rules.get(&file));
            let patterns = now.as_deref().map(rules::compile);
            let earlier_patterns = match then == now.as_ref() {
                true => patterns.clone(),
                false => then.map(|text| rules::compile(text)),
            };
            for (rules, patterns) in [(current, patterns), (starting, earlier_patterns)] {
                if let Some(patterns) = patterns {
                    rules.add(&visit.path, patterns);
                }
            }
            found.rules.extend(now.map(|text| (file, text)));
        }
        // `dist/*` is as good as `dist`: either would leave a named folder with nothing in it.
        let is_named = self.scan.always.contains(&visit.path);
        if is_named && !self.covers(&cover, &names::join(&visit.path, ANY_NAME.as_ref())) {
            return Ok(Cover::Everything);
        }
        Ok(cover)
    }

    /// Whether the file at `path` is covered without being named.
    fn covers(&self, cover: &Cover, path: &str) -> bool {
        match cover {
            Cover::Usual { current, starting } => {
                let is_ignored = current.ignore(path, false) && starting.ignore(path, false);
                !is_ignored && !self.scan.leave_out.matches(path)
            }
            Cover::OnlyNamed => false,
            Cover::Everything => true,
        }
    }

    /// The cover of the subfolder at `path`, or `None` if there is no need to enter it.
    fn cover_of_subfolder(&self, cover: &Cover, path: &str) -> Option<Cover> {
        // With the `/`, the pattern `dist/**` matches its folder too.
        let prefix = format!("{path}/");
        match cover {
            Cover::Usual { current, starting } => {
                let is_ignored = current.ignore(path, true) && starting.ignore(path, true);
                let leave_out = self.scan.leave_out;
                if !is_ignored && !leave_out.matches(path) && !leave_out.matches(&prefix) {
                    let (current, starting) = (current.inside(path), starting.inside(path));
                    return Some(Cover::Usual { current, starting });
                }
            }
            Cover::OnlyNamed => {}
            Cover::Everything => return Some(Cover::Everything),
        }
        let always = self.scan.always;
        let mut later = always.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        let holds_named = later.next().is_some_and(|named| named.starts_with(&prefix));
        (holds_named || always.contains(path)).then_some(Cover::OnlyNamed)
    }

    fn take(
        &self,
        path: String,
        entry: &DirEntry,
        cover: &Cover,
        found: &mut Found,
    ) -> io::Result<()> {
        if entry.file_type()?.is_dir() {
            let place = entry.path();
            if !self.folder.is_private(&place, true)
                && let Some(cover) = self.cover_of_subfolder(cover, &path)
            {
                found.subfolders.push(Visit { path, place, cover });
            }
            return Ok(());
        }
        let is_covered = self.covers(cover, &path) || self.scan.always.contains(&path);
        if !is_covered || self.folder.is_private(path.as_ref(), false) {
            return Ok(());
        }
        let metadata = entry.metadata()?;
        if metadata.is_file() {
            let key = Stamp::of(&metadata).key(&path);
            match self.known.get(key) {
                Some(digest) => {
                    found.confirmed.push(cache::entry(key, digest));
                    found.files.push((path, digest));
                }
                None => found.unknown.push((path, entry.path())),
            }
        } else if metadata.is_symlink() {
            found.files.push((path, digest::link(&fs::read_link(entry.path())?)));
        } else {
            found.files.push((path, digest::special(&metadata)));
        }
        Ok(())
    }
}
