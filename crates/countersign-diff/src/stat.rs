//! How many files and lines changed.

use std::fmt;
use std::iter::Sum;

use crate::FileDiff;
use crate::file::is_binary;
use crate::lines::LineDiff;

/// The size of a change. Sum the stats of its files for the total.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stat {
    /// The files that it counts.
    pub files: usize,
    /// The lines that were added.
    pub added: usize,
    /// The lines that were removed.
    pub removed: usize,
}

impl Stat {
    /// The stat of one file, whose lines may not have been compared.
    pub(crate) fn of_file(lines: Option<&LineDiff<'_>>) -> Self {
        let (added, removed) = lines.map_or((0, 0), LineDiff::counts);
        Self { files: 1, added, removed }
    }
}

impl FileDiff {
    /// How many lines changed. A file that is binary or unavailable counts as a file with no lines.
    pub fn stat(&self) -> Stat {
        match (self.old.bytes(), self.new.bytes()) {
            (Ok(old), Ok(new)) if !is_binary(old) && !is_binary(new) => {
                Stat::of_file(Some(&LineDiff::of(old, new)))
            }
            _ => Stat::of_file(None),
        }
    }
}

impl Sum for Stat {
    fn sum<I: Iterator<Item = Self>>(stats: I) -> Self {
        let mut total = Self::default();
        for stat in stats {
            total.files += stat.files;
            total.added += stat.added;
            total.removed += stat.removed;
        }
        total
    }
}

/// `2 files changed, +5 -1`.
impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed, +{} -{}", count_files(self.files), self.added, self.removed)
    }
}

/// "1 file", "3 files".
pub(crate) fn count_files(count: usize) -> String {
    if count == 1 { "1 file".to_owned() } else { format!("{count} files") }
}
