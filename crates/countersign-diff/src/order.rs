//! The order in which changed files are shown.

use std::collections::HashMap;

use crate::ChangedPath;
use crate::listing::folder_of;

/// A folder is crowded if more than this many files of one class and status changed in it.
const CROWD: usize = 50;

/// Sorts by class and then by path, except that the files in crowded folders come last in their
/// class. A tool's output in a folder that no convention names then follows the work of a person.
pub fn sort(files: &mut [ChangedPath<'_>]) {
    let mut counts = HashMap::new();
    for file in files.iter() {
        for place in places(file.path) {
            *counts.entry((file.class, file.status, place)).or_insert(0) += 1;
        }
    }
    files.sort_by_cached_key(|file| {
        // The size of each crowd that the file is in, outermost first. Comparing these lists decides
        // between two files at the folder where their paths part, in favour of the smaller crowd.
        let sizes = places(file.path).map(|place| counts[&(file.class, file.status, place)]);
        let crowds: Vec<usize> = sizes.take_while(|size| *size > CROWD).collect();
        (file.class, crowds, file.path)
    });
}

#[derive(PartialEq, Eq, Hash)]
enum Place<'a> {
    AnywhereBelow(&'a str),
    DirectlyIn(&'a str),
}

/// The places that hold `path`, each within the one before.
fn places(path: &str) -> impl Iterator<Item = Place<'_>> {
    let folders = path.match_indices('/').map(|(at, _)| Place::AnywhereBelow(&path[..at]));
    folders.chain([Place::DirectlyIn(folder_of(path))])
}
