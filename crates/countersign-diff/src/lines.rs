//! Compares two texts line by line. The patch, the readable form and the stat all start from here.

use std::fmt;
use std::ops::Range;

use similar::{DiffOp, DiffTag, TextDiff};

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 3;

pub(crate) const NO_NEWLINE: &str = "\\ No newline at end of file";

/// Two texts as lines, each with its line ending, and the steps that turn one into the other.
pub(crate) struct LineDiff<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
    ops: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    /// The default algorithm of `similar` limits its search by the size of the input, as git does,
    /// so it needs no deadline.
    pub fn of(old_text: &'a [u8], new_text: &'a [u8]) -> Self {
        let (old, new) = (split_lines(old_text), split_lines(new_text));
        // `diff_lines` places a change where a reader expects it, but unlike git it also ends a
        // line at a lone carriage return.
        let diff = if has_lone_carriage_return(old_text) || has_lone_carriage_return(new_text) {
            TextDiff::configure().diff_slices(&old, &new)
        } else {
            TextDiff::configure().indent_heuristic(true).diff_lines(old_text, new_text)
        };
        Self { ops: diff.ops().to_vec(), old, new }
    }

    /// The steps of each hunk: changes that are close together, with their context.
    pub fn hunks(&self) -> Vec<Vec<DiffOp>> {
        similar::group_diff_ops(self.ops.clone(), CONTEXT)
    }

    /// How many lines were added, and how many removed.
    pub fn counts(&self) -> (usize, usize) {
        let (mut added, mut removed) = (0, 0);
        for op in &self.ops {
            if op.tag() != DiffTag::Equal {
                added += op.new_range().len();
                removed += op.old_range().len();
            }
        }
        (added, removed)
    }
}

fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn has_lone_carriage_return(text: &[u8]) -> bool {
    text.windows(2).any(|pair| pair[0] == b'\r' && pair[1] != b'\n')
}

/// The lines that a hunk covers, counted from 0. It displays as `@@ -3,7 +3,8 @@`.
pub(crate) struct HunkHeader {
    old: Range<usize>,
    new: Range<usize>,
}

impl HunkHeader {
    /// The header of a hunk that [`LineDiff::hunks`] gave.
    pub fn of(hunk: &[DiffOp]) -> Self {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        Self {
            old: first.old_range().start..last.old_range().end,
            new: first.new_range().start..last.new_range().end,
        }
    }
}

impl fmt::Display for HunkHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = |lines: &Range<usize>| match lines.len() {
            // An empty range is named by the line before it.
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            count => format!("{},{count}", lines.start + 1),
        };
        write!(f, "@@ -{} +{} @@", position(&self.old), position(&self.new))
    }
}
