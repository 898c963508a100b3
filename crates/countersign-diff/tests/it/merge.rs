//! Three-way merges, as undo uses them.

use countersign_diff::{Conflict, merge3};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::runner;

#[test]
fn one_partys_change_is_taken_back_and_the_others_stays() {
    // Each place is changed by at most one party, and an unchanged line keeps the places apart.
    let places = vec((0..3, 0..3_usize, 0..3_usize), 1..30);
    let result = runner(300).run(&(places, any::<bool>()), |(places, is_crlf)| {
        let text = |changed_by: &[i32]| {
            let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
            let mut text = Vec::new();
            for (at, (party, old_lines, new_lines)) in places.iter().enumerate() {
                let (word, lines) = if changed_by.contains(party) {
                    ("new", new_lines)
                } else {
                    ("old", old_lines)
                };
                for line in 0..*lines {
                    text.extend([format!("{word} {at}.{line}").as_bytes(), ending].concat());
                }
                text.extend([format!("kept {at}").as_bytes(), b"\xe9", ending].concat());
            }
            text.extend(b"no final newline");
            text
        };
        let (before, after, now) = (text(&[]), text(&[1]), text(&[1, 2]));
        let undone = merge3(&after, &now, &before).unwrap();
        prop_assert_eq!(&undone, &text(&[2]));
        prop_assert_eq!(merge3(&before, &undone, &after), Ok(now));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn changes_to_the_same_or_neighbouring_lines_conflict() {
    let (base, ours) = (b"a\nb\nc\n", b"first\na\nB\nc\n");
    assert_eq!(merge3(base, ours, b"a\nx\nc\n"), Err(Conflict::Lines { line: 3 }));
    assert_eq!(merge3(base, ours, b"a\nb\nx\n"), Err(Conflict::Lines { line: 3 }));
    assert_eq!(merge3(base, ours, b"a\nB\nc\n"), Ok(ours.to_vec()));
}

#[test]
fn a_binary_file_merges_only_if_one_side_is_unchanged() {
    let (base, ours, theirs) = (b"a\n\0\nb\n", b"A\n\0\nb\n", b"a\n\0\nB\n");
    assert_eq!(merge3(base, ours, theirs), Err(Conflict::Binary));
    assert_eq!(merge3(base, base, theirs), Ok(theirs.to_vec()));
    assert_eq!(merge3(base, ours, base), Ok(ours.to_vec()));
}
