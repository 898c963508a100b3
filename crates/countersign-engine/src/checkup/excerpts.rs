//! Finding the changed lines that explain why a test no longer passes as it was.

use std::collections::HashSet;

use countersign_diff::{FileDiff, FileState, Hunk, LineKind, Status};
use countersign_suite::{Files, Subject};

use super::Excerpt;
use crate::judging::{ChangedPaths, Versions, name_in_source, words_of};

const MOST_LINES: usize = 24;
/// How many files are offered where none names the test.
const MOST_SUSPECTS: usize = 3;

/// Says whether a hunk of a file is one that is looked for.
type Search<'a> = dyn Fn(&ChangedFile, &Hunk) -> bool + 'a;

/// The diffs of the tests and their set-up.
pub(super) struct ChangedTests {
    files: Vec<ChangedFile>,
    /// Each hunk that has been given out, by its file's position and its own.
    shown: HashSet<(usize, usize)>,
}

struct ChangedFile {
    path: String,
    status: Status,
    is_set_up: bool,
    is_ignored: bool,
    hunks: Vec<Hunk>,
}

impl ChangedTests {
    pub fn new(paths: &ChangedPaths, versions: &Versions<'_>) -> Self {
        let set_up = paths.set_up.iter().map(|path| ChangedFile::new(path, true, versions));
        let tests = paths.tests.iter().map(|path| ChangedFile::new(path, false, versions));
        Self { files: set_up.chain(tests).collect(), shown: HashSet::new() }
    }

    /// The changes that bear most on `subject`, unless they have been given for another.
    pub fn explain(&mut self, subject: &Subject) -> Vec<Excerpt> {
        let (suite, name): (&str, Vec<&str>) = match subject {
            Subject::Check => ("", Vec::new()),
            Subject::Suite(suite) => (suite, Vec::new()),
            Subject::Test(id) => (&id.suite, name_in_source(&id.name).collect()),
        };
        let names_it = |hunk: &Hunk| {
            let words: HashSet<&str> = words_in(hunk).collect();
            !name.is_empty() && name.iter().all(|word| words.contains(word))
        };
        let was_there = |file: &ChangedFile| !file.is_set_up && file.status != Status::Added;
        // From the most to the least likely cause.
        let searches: [&Search<'_>; 6] = [
            &|file, hunk| file.path == suite && names_it(hunk) && removes_lines(hunk),
            &|file, hunk| file.path == suite && (names_it(hunk) || removes_lines(hunk)),
            &|file, hunk| was_there(file) && names_it(hunk),
            &|file, _| file.path == suite || file.is_set_up,
            &|file, hunk| was_there(file) && removes_lines(hunk),
            &|file, _| was_there(file),
        ];
        for is_wanted in searches {
            let mut found = Vec::new();
            for (position, file) in self.files.iter().enumerate() {
                let numbers = (0..file.hunks.len()).filter(|it| is_wanted(file, &file.hunks[*it]));
                let numbers: Vec<usize> = numbers.collect();
                if !numbers.is_empty() && found.len() < MOST_SUSPECTS {
                    found.push((position, numbers));
                }
            }
            if !found.is_empty() {
                return found.into_iter().filter_map(|it| self.give_out(it)).collect();
            }
        }
        Vec::new()
    }

    fn give_out(&mut self, (position, mut numbers): (usize, Vec<usize>)) -> Option<Excerpt> {
        numbers.retain(|number| self.shown.insert((position, *number)));
        let file = &self.files[position];
        if numbers.is_empty() {
            return None;
        }
        Some(file.excerpt(numbers.into_iter().map(|number| &file.hunks[number])))
    }
}

/// The start of a file's diff.
pub(super) fn excerpt_of_file(path: &str, versions: &Versions<'_>) -> Excerpt {
    let file = ChangedFile::new(path, false, versions);
    file.excerpt(&file.hunks)
}

impl ChangedFile {
    fn new(path: &str, is_set_up: bool, versions: &Versions<'_>) -> Self {
        let state = |files: &dyn Files| files.read(path).map_or(FileState::Absent, FileState::file);
        let diff = FileDiff::new(path, state(&versions.starting()), state(&versions.current()));
        let (status, hunks) = (diff.status(), diff.readable().hunks);
        Self {
            path: path.to_owned(),
            status,
            is_set_up,
            is_ignored: versions.is_ignored(path),
            hunks,
        }
    }

    fn excerpt<'a>(&self, hunks: impl IntoIterator<Item = &'a Hunk>) -> Excerpt {
        let mut lines = Vec::new();
        // An ignored file may hold secrets.
        if !self.is_ignored && self.status != Status::Deleted {
            for hunk in hunks {
                lines.push(hunk.header.clone());
                lines.extend(hunk.lines.iter().map(|line| match line.kind {
                    LineKind::Context { .. } => format!(" {}", line.text),
                    LineKind::Removed(_) => format!("-{}", line.text),
                    LineKind::Added(_) => format!("+{}", line.text),
                }));
            }
        }
        let more_lines = lines.len().saturating_sub(MOST_LINES);
        lines.truncate(MOST_LINES);
        Excerpt { path: self.path.clone(), status: self.status.to_string(), lines, more_lines }
    }
}

fn removes_lines(hunk: &Hunk) -> bool {
    hunk.lines.iter().any(|line| matches!(line.kind, LineKind::Removed(_)))
}

fn words_in(hunk: &Hunk) -> impl Iterator<Item = &str> {
    words_of(&hunk.header).chain(hunk.lines.iter().flat_map(|line| words_of(&line.text)))
}
