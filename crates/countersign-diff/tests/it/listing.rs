//! Bounded listings of paths.

use countersign_diff::{Listed, list_paths};
use proptest::collection::btree_set;
use proptest::prelude::*;

use crate::runner;

fn lines(paths: &[String], max_bytes: usize) -> Vec<String> {
    let listed = list_paths(paths.iter().map(String::as_str), max_bytes, 0);
    listed.iter().map(Listed::to_string).collect()
}

#[test]
fn a_huge_folder_is_counted_and_its_neighbours_keep_their_names() {
    let mut paths: Vec<String> =
        (0..5000).map(|n| format!("web/node_modules/p{}/{n}.js", n % 500)).collect();
    paths.extend((0..300).map(|n| format!("{n}.log")));
    paths.extend(["web/src/b.ts", "web/src/a.ts", "web/package.json"].map(String::from));
    let expected = [
        "./ (300 files)",
        "web/package.json",
        "web/node_modules/ (5000 files)",
        "web/src/a.ts",
        "web/src/b.ts",
    ];
    assert_eq!(lines(&paths, 500), expected);
}

#[test]
fn folders_that_do_not_fit_are_counted_together() {
    let paths: Vec<String> = (100..200).map(|n| format!("{n}/a")).collect();
    assert_eq!(lines(&paths, 40), ["100/a", "101/a", "… 98 files not named"]);
    assert_eq!(lines(&paths, 0), ["… 100 files not named"]);
    assert_eq!(lines(&[], 0), [""; 0]);
}

#[test]
fn every_path_is_named_or_counted_once_within_the_limit() {
    let paths = btree_set("((a|a-|ab|é|è)/){0,4}[a-e]{1,2}\\.txt", 1..120);
    let result = runner(500).run(&(paths, 30..3000_usize), |(paths, max_bytes)| {
        let listed = list_paths(paths.iter().map(String::as_str), max_bytes, 2);
        let size: usize = listed.iter().map(|line| line.to_string().len() + 3).sum();
        prop_assert!(size <= max_bytes);

        let mut left = paths.clone();
        for line in &listed {
            if let Listed::File(path) = line {
                prop_assert!(left.remove(*path));
            }
        }
        // A folder comes before those inside it, which take their files first.
        for line in listed.iter().rev() {
            if let Listed::Folder { path, files } = line {
                let inside = left.extract_if(.., |file| file.starts_with(path));
                let inside: Vec<String> = inside.collect();
                let is_top = path.is_empty();
                let (own, others): (Vec<_>, _) =
                    inside.into_iter().partition(|file| !is_top || !file.contains('/'));
                prop_assert_eq!(own.len(), *files);
                left.extend::<Vec<_>>(others);
            }
        }
        match listed.last() {
            Some(Listed::Others(files)) => prop_assert_eq!(left.len(), *files),
            _ => prop_assert!(left.is_empty()),
        }
        if paths.iter().map(|path| path.len() + 3).sum::<usize>() <= max_bytes {
            prop_assert_eq!(listed.len(), paths.len(), "all of them fit by name");
        }
        Ok(())
    });
    result.unwrap();
}
