//! The form for readers, and the stat.

use countersign_diff::{FileDiff, FileKind, FileState, LineKind, Stat, Unavailable};
use proptest::prelude::*;

use crate::{numbered, related_texts, runner};

fn between(old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> FileDiff {
    FileDiff::new("a", FileState::file(old), FileState::file(new))
}

fn shown(old: FileState, new: FileState) -> String {
    FileDiff::new("a", old, new).readable().to_string()
}

#[test]
fn a_hunk_has_three_lines_of_context_and_names_its_function() {
    let old = format!(
        "impl A {{\n    pub(crate) fn long(\n        &self,\n    ) {{\n{}    }}\n}}\n",
        numbered("        x", 9)
    );
    let expected = "=== a (modified, +1 -1)\n@@ -6,7 +6,7 @@ pub(crate) fn long(\n         x 1\n         x 2\n         x 3\n\
                    -        x 4\n+        y\n         x 5\n         x 6\n         x 7\n";
    assert_eq!(between(&*old, old.replace("x 4", "y")).readable().to_string(), expected);
}

#[test]
fn a_function_that_has_ended_is_not_named() {
    let old = "class A:\n    def f(self):\n        pass\n\n    size = 1\n\nlast = 1\n";
    let header = |from, to| between(old, old.replace(from, to)).readable().hunks.remove(0).header;
    assert_eq!(header("pass", "return"), "@@ -1,6 +1,6 @@ def f(self):");
    assert_eq!(header("size", "length"), "@@ -2,6 +2,6 @@ class A:");
    assert_eq!(header("last", "end"), "@@ -4,4 +4,4 @@");
}

#[test]
fn line_endings_are_shown_only_where_they_differ() {
    let body = |old, new| {
        between(old, new).readable().to_string().split_once("@@\n").unwrap().1.to_owned()
    };
    assert_eq!(body("a\r\nb\r\n", "a\r\nc\r\n"), " a\n-b\n+c\n");
    assert_eq!(body("a\n", "a\r\n"), "-a\n+a\\r\n");
    assert_eq!(body("a\n", "a"), "-a\n+a\n\\ No newline at end of file\n");
}

#[test]
fn what_a_terminal_would_act_on_is_spelled_out() {
    let new = FileState::file(b"\x1b[2J caf\xe9 \xe2\x80\xae\r=== b\n");
    let text = FileDiff::new("a\n=== c", FileState::Absent, new).readable().to_string();
    assert_eq!(
        text,
        "=== a\\n=== c (added, +1 -0)\n@@ -0,0 +1 @@\n+\\u{1b}[2J caf\\xe9 \\u{202e}\\r=== b\n"
    );
}

#[test]
fn a_long_line_is_cut_around_its_first_difference() {
    let line = |word| format!("{}{word}{}\n", "é".repeat(5000), "z".repeat(5000));
    let lines = between(line("old"), line("new")).readable().hunks.remove(0).lines;
    let expected = |word| {
        format!(
            "[cut: 9920 unchanged bytes] …{}{word}{}… [cut: 4083 more bytes]",
            "é".repeat(40),
            "z".repeat(917)
        )
    };
    assert_eq!([&lines[0].text, &lines[1].text], [&expected("old"), &expected("new")]);
}

#[test]
fn what_has_no_lines_to_show_takes_one_line() {
    use FileState::{Absent, Present};
    let missing = |reason| FileState::Unavailable(FileKind::File, reason);
    let text = || FileState::file("secret\n");
    let withheld = "modified; not shown: the file is ignored, so its content is withheld";
    for (old, new, expected) in [
        (text(), FileState::file("\0"), "modified; binary, from 7 to 1 bytes"),
        (Absent, FileState::file("\0\0"), "added; binary, 2 bytes"),
        (Absent, FileState::file(""), "added; empty"),
        (text(), text(), "modified; no difference"),
        (
            text(),
            Present(FileKind::Executable, b"secret\n".into()),
            "modified; was an ordinary file, is now an executable file",
        ),
        (missing(Unavailable::Withheld), text(), withheld),
        (text(), missing(Unavailable::Withheld), withheld),
        (Absent, missing(Unavailable::TooLarge), "added; not shown: it is too large to keep"),
        (
            missing(Unavailable::Lost),
            Absent,
            "deleted; not shown: it was not kept, or can no longer be read",
        ),
    ] {
        assert_eq!(shown(old, new), format!("=== a ({expected})\n"));
    }
}

#[test]
fn a_file_whose_old_content_is_lost_is_shown_whole() {
    let text =
        shown(FileState::Unavailable(FileKind::File, Unavailable::Lost), FileState::file("now\n"));
    let note = "shown whole, without its old content: it was not kept, or can no longer be read";
    assert_eq!(text, format!("=== a (modified; {note})\n@@ -0,0 +1 @@\n+now\n"));
}

#[test]
fn a_link_shows_its_target() {
    let link = |target: &str| FileState::Present(FileKind::Link, target.into());
    assert_eq!(
        shown(link("x"), link("y")),
        "=== a (modified, +1 -1; a symbolic link)\n@@ -1 +1 @@\n-x\n+y\n"
    );
}

#[test]
fn stats_add_up() {
    let diffs = [between("a\nb\n", "a\nc\nd\n"), between("\0", "x\n"), between("gone\n", "")];
    let total: Stat = diffs.iter().map(FileDiff::stat).sum();
    assert_eq!(total.to_string(), "3 files changed, +2 -2");
}

#[test]
fn the_lines_that_are_not_marked_as_changed_are_the_same_on_both_sides() {
    let result = runner(1000).run(&related_texts(), |(old, new)| {
        let diff = between(&*old, &*new);
        let readable = diff.readable();
        let split = |text: &[u8]| -> Vec<_> {
            text.split_inclusive(|byte| *byte == b'\n').map(|line| Some(line.to_vec())).collect()
        };
        let (mut old, mut new) = (split(&old), split(&new));
        let mut counted = Stat { files: 1, added: 0, removed: 0 };
        for line in readable.hunks.iter().flat_map(|hunk| &hunk.lines) {
            prop_assert!(!line.text.contains(|c: char| c.is_control() && c != '\t'));
            match line.kind {
                LineKind::Context { old: before, new: after } => {
                    prop_assert_eq!(&old[before - 1], &new[after - 1])
                }
                LineKind::Removed(number) => {
                    old[number - 1] = None;
                    counted.removed += 1;
                }
                LineKind::Added(number) => {
                    new[number - 1] = None;
                    counted.added += 1;
                }
            }
        }
        prop_assert!(old.iter().flatten().eq(new.iter().flatten()));
        prop_assert_eq!([readable.stat, diff.stat()], [counted; 2]);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn a_shuffled_file_always_gives_the_same_diff() {
    let lines =
        |step: usize| -> String { (0..3000).map(|at| format!("{}\n", at * step % 1009)).collect() };
    let diff = between(lines(1), lines(389));
    assert_eq!(diff.readable(), diff.readable());
}
