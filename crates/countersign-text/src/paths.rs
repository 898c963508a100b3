//! Any number of files in a few words: each is named, or else counted by its folder.

use std::collections::BTreeMap;

use countersign_diff::{Listed, list_paths};
use countersign_machine::{ChangeSource, ChangedFile};

use crate::phrase::{self, count};
use crate::safe::line;

/// About as much of a sentence as its paths may take.
const SENTENCE_BYTES: usize = 400;
/// About as much as is said of one file in a list, besides its path.
const DESCRIPTION_BYTES: usize = 24;

/// "`a.txt`, `vendor/` (300 files)", on one line.
pub fn in_a_sentence<'a, Path: AsRef<str> + ?Sized + 'a>(
    paths: impl IntoIterator<Item = &'a Path>,
) -> String {
    let listed = list_paths(paths.into_iter().map(AsRef::as_ref), SENTENCE_BYTES, "``,".len());
    phrase::joined(listed.into_iter().map(|one| line(&in_words(one)).into_owned()), ", ")
}

/// A line for each file, with what `describe` says of it, in about `max_bytes`. If they do not all
/// fit, the fullest folders get one line each.
pub(crate) fn lines<'a, File>(
    files: impl IntoIterator<Item = (&'a str, File)>,
    max_bytes: usize,
    describe: impl Fn(&File) -> String,
) -> Vec<String> {
    let files: BTreeMap<&str, File> = files.into_iter().collect();
    let mut listed = list_paths(files.keys().copied(), max_bytes, DESCRIPTION_BYTES);
    listed.sort_by_key(|one| match *one {
        Listed::File(path) | Listed::Folder { path, .. } => (false, path),
        Listed::Others(_) => (true, ""),
    });
    let line_for = |one| match one {
        Listed::File(path) => format!("`{path}`: {}", describe(&files[path])),
        _ => in_words(one),
    };
    listed.into_iter().map(line_for).collect()
}

fn in_words(listed: Listed<'_>) -> String {
    match listed {
        Listed::File(path) => format!("`{path}`"),
        Listed::Folder { path, files } => {
            let path = if path.is_empty() { "./" } else { path };
            format!("`{path}` ({})", count(files, "file", "files"))
        }
        Listed::Others(files) => count(files, "other file", "other files"),
    }
}

/// The paths of `files`, by who or what changed them.
pub(crate) fn by_source(files: &[ChangedFile]) -> BTreeMap<ChangeSource, Vec<&str>> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for file in files {
        groups.entry(file.source).or_default().push(&file.path);
    }
    groups
}
