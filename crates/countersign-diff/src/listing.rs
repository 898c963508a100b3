//! Names many paths in few bytes, by counting some of them by folder.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use crate::escape;
use crate::stat::count_files;

/// A line of a listing. It displays as one line that is safe for a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listed<'a> {
    /// One file, by its path.
    File(&'a str),
    /// Files that are counted by their folder.
    Folder {
        /// The folder, with a `/` at its end. It is empty for the top folder.
        path: &'a str,
        /// The files at any depth in it that no other line names or counts.
        files: usize,
    },
    /// This many other files, whose folders did not fit either.
    Others(usize),
}

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::File(path) => f.write_str(&escape::path(path)),
            Self::Folder { path: "", files } => write!(f, "./ ({})", count_files(files)),
            Self::Folder { path, files } => {
                write!(f, "{} ({})", escape::path(path), count_files(files))
            }
            Self::Others(files) => write!(f, "… {} not named", count_files(files)),
        }
    }
}

/// Lists `paths` in lines that take at most `max_bytes`. A line takes its displayed text, a newline,
/// and `markup_bytes` for whatever the caller puts around it, such as a bullet.
///
/// Every path is named or counted exactly once. The folders with the fewest files are spelled out
/// first, so one change beside a huge folder keeps its name. Under a limit too small for any line,
/// there is still one that counts them all.
pub fn list_paths<'a>(
    paths: impl IntoIterator<Item = &'a str>,
    max_bytes: usize,
    markup_bytes: usize,
) -> Vec<Listed<'a>> {
    let budget = Budget { max_bytes, markup_bytes };
    // In this order, a folder's own files come first, and all that is below a folder is together.
    let mut paths: Vec<&str> = paths.into_iter().collect();
    paths.sort_by_cached_key(|path| (folder_of(path), *path));
    if paths.is_empty() {
        return Vec::new();
    }
    let (top, left_out) = top_level(&paths, budget);
    let others = if left_out > 0 { Some(Listed::Others(left_out)) } else { None };
    let mut used = budget.size_of_groups(&top) + others.map_or(0, |line| budget.size_of(line));

    let mut smallest_first: BinaryHeap<_> = top.into_iter().map(Reverse).collect();
    let mut settled = Vec::new();
    while let Some(Reverse(group)) = smallest_first.pop() {
        if group.count > 1 {
            let parts = group.parts();
            let used_if_split = used - budget.size_of(group.line()) + budget.size_of_groups(&parts);
            if used_if_split <= max_bytes {
                used = used_if_split;
                smallest_first.extend(parts.into_iter().map(Reverse));
                continue;
            }
        }
        settled.push(group);
    }
    settled.sort_by_key(|group| (folder_of(group.paths[0]), group.paths[0]));
    settled.iter().map(Group::line).chain(others).collect()
}

/// The groups that a listing starts from, and how many files did not fit even there.
fn top_level<'s, 'a>(paths: &'s [&'a str], budget: Budget) -> (Vec<Group<'s, 'a>>, usize) {
    let all = Group::of(paths);
    // A line that only counts the top folder says nothing, so that folder is always split.
    let mut groups =
        if all.folder().is_empty() && !all.is_flat() { all.parts() } else { vec![all] };
    if budget.size_of_groups(&groups) <= budget.max_bytes {
        return (groups, 0);
    }
    groups.sort();
    let mut used = budget.size_of(Listed::Others(paths.len()));
    let (mut fitting, mut left_out) = (Vec::new(), 0);
    for group in groups {
        let line = budget.size_of(group.line());
        if used + line <= budget.max_bytes {
            used += line;
            fitting.push(group);
        } else {
            left_out += group.count;
        }
    }
    (fitting, left_out)
}

/// Neighbours among the sorted paths that take one line together. Groups compare by size first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group<'s, 'a> {
    count: usize,
    paths: &'s [&'a str],
}

impl<'s, 'a> Group<'s, 'a> {
    fn of(paths: &'s [&'a str]) -> Self {
        Self { count: paths.len(), paths }
    }

    /// The deepest folder that holds all of its paths.
    fn folder(&self) -> &'a str {
        let (first, last) = (self.paths[0], self.paths[self.count - 1]);
        let same = first.bytes().zip(last.bytes()).take_while(|(one, other)| one == other).count();
        folder_of(&first[..first.floor_char_boundary(same)])
    }

    /// Whether none of its paths is in a subfolder. Those would come last.
    fn is_flat(&self) -> bool {
        folder_of(self.paths[self.count - 1]) == self.folder()
    }

    fn line(&self) -> Listed<'a> {
        match self.paths {
            [only] => Listed::File(only),
            _ => Listed::Folder { path: self.folder(), files: self.count },
        }
    }

    /// The group one level down: the folder's own files and each subfolder, or else each file.
    fn parts(&self) -> Vec<Self> {
        if self.is_flat() {
            return self.paths.chunks(1).map(Self::of).collect();
        }
        let depth = self.folder().len();
        let subfolder = |path: &'a str| path[depth..].split_once('/').map(|(name, _)| name);
        self.paths.chunk_by(|one, next| subfolder(one) == subfolder(next)).map(Self::of).collect()
    }
}

#[derive(Clone, Copy)]
struct Budget {
    max_bytes: usize,
    markup_bytes: usize,
}

impl Budget {
    fn size_of(self, line: Listed<'_>) -> usize {
        line.to_string().len() + "\n".len() + self.markup_bytes
    }

    fn size_of_groups(self, groups: &[Group<'_, '_>]) -> usize {
        groups.iter().map(|group| self.size_of(group.line())).sum()
    }
}

/// `path` up to and including its last `/`.
pub(crate) fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |at| at + 1)]
}
