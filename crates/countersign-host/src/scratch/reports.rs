//! The folder in which one run of a check leaves its reports.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use camino::Utf8Path;
use countersign_contract::{Globs, parent};
use countersign_engine::host::scratch::ReportFolder;
use countersign_suite::{Report, Request};

use super::places::{Place, create_file};
use crate::files::{self, At};
use crate::names;

/// How much the reports of one run may hold.
const MOST_BYTES: usize = 256 << 20;
/// A file that is written twice within this time may get the same modification time.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub(super) struct LocalReports {
    place: Place,
    /// Where the check runs.
    folder: PathBuf,
    /// The patterns for reports there.
    patterns: Vec<String>,
    /// Those that were there before it ran.
    stale: BTreeMap<String, SystemTime>,
}

impl LocalReports {
    pub(super) fn new(place: Place) -> Self {
        Self { place, folder: PathBuf::new(), patterns: Vec::new(), stale: BTreeMap::new() }
    }
}

impl ReportFolder for LocalReports {
    fn path(&self) -> &Utf8Path {
        &self.place.path
    }

    fn add(&self, name: &str, text: &str) -> io::Result<()> {
        create_file(self.path().join(name).as_ref(), false, |file| file.write_all(text.as_bytes()))
    }

    fn prepare(&mut self, request: &Request, folder: &Utf8Path) -> io::Result<()> {
        fs::create_dir(self.path().join(Request::RESULTS)).at(self.path())?;
        for helper in &request.helpers {
            let path = self.path().join(&helper.path);
            fs::create_dir_all(path.parent().unwrap_or(self.path())).at(&path)?;
            create_file(path.as_ref(), helper.is_program, |file| {
                file.write_all(helper.text.as_bytes())
            })?;
        }
        self.folder = folder.into();
        for path in matching(&self.folder, &request.remove_first).into_keys() {
            fs::remove_file(self.folder.join(names::original(&path))).at(path)?;
        }
        self.patterns = request.reports.clone();
        self.stale = matching(&self.folder, &self.patterns);
        if self.stale.values().any(|time| time.elapsed().is_ok_and(|age| age < CLOCK_TICK)) {
            std::thread::sleep(CLOCK_TICK);
        }
        Ok(())
    }

    fn collect(&self) -> io::Result<Vec<Report>> {
        let mut room = MOST_BYTES;
        let mut read = |folder: &Path, path: &str| {
            let bytes = files::read_regular(&folder.join(names::original(path)), room + 1)?;
            let bytes = bytes.ok_or_else(|| io::Error::other(format!("{path} cannot be read")))?;
            room = room.checked_sub(bytes.len()).ok_or_else(|| {
                io::Error::other(format!("its reports hold more than {} MB", MOST_BYTES >> 20))
            })?;
            io::Result::Ok(bytes)
        };
        let mut reports = Vec::new();
        let requested = self.path().join(Request::RESULTS);
        for name in matching(requested.as_ref(), &["*".to_owned()]).into_keys() {
            reports.push(Report::Requested { bytes: read(requested.as_ref(), &name)?, name });
        }
        for (path, modified) in matching(&self.folder, &self.patterns) {
            if self.stale.get(&path) != Some(&modified) {
                reports.push(Report::Matched { bytes: read(&self.folder, &path)?, path });
            }
        }
        Ok(reports)
    }
}

/// The regular files below `top` that match, each with its modification time.
fn matching(top: &Path, patterns: &[String]) -> BTreeMap<String, SystemTime> {
    let globs = Globs::of(patterns);
    let mut found = BTreeMap::new();
    let mut folders: Vec<String> = globs.patterns().iter().map(|it| fixed_folder(it)).collect();
    folders.sort_unstable();
    folders.dedup();
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(top.join(names::original(&folder))).into_iter().flatten().flatten()
        {
            let Ok(kind) = entry.file_type() else { continue };
            let path = names::join(&folder, &entry.file_name());
            if kind.is_dir() {
                let is_foreign = [".git", "node_modules"].iter().any(|it| entry.file_name() == *it);
                if !is_foreign && globs.patterns().iter().any(|it| may_match_below(it, &path)) {
                    folders.push(path);
                }
            } else if kind.is_file()
                && globs.matches(&path)
                && let Ok(modified) = entry.metadata().and_then(|found| found.modified())
            {
                found.insert(path, modified);
            }
        }
    }
    found
}

/// The start of a pattern, up to its first wildcard.
fn fixed_start(pattern: &str) -> &str {
    pattern.split(['*', '?', '[', '{']).next().unwrap_or_default()
}

/// The folder in which all that a pattern matches lies.
fn fixed_folder(pattern: &str) -> String {
    parent(fixed_start(pattern)).to_owned()
}

fn may_match_below(pattern: &str, folder: &str) -> bool {
    folder.starts_with(fixed_start(pattern))
}
