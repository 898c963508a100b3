//! Combines two changes to one file.

use similar::TextMerge;

use crate::file::is_binary;

/// Two changes cannot be combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    /// They change the same lines, or lines next to each other.
    #[error("both changes touch line {line}")]
    Lines {
        /// The first such line of `ours`, counted from 1.
        line: usize,
    },
    /// The file is binary, so it has no lines by which to tell them apart.
    #[error("both changes are to a binary file")]
    Binary,
}

/// Applies both the change from `base` to `ours` and the change from `base` to `theirs`.
///
/// To take back a change from `before` to `after` in a file that has since become `now`, and keep
/// what was done since, call `merge3(after, now, before)`.
///
/// # Errors
///
/// Changes that differ and have no unchanged line between them are a [`Conflict`], as in git.
pub fn merge3(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Conflict> {
    if theirs == base || theirs == ours {
        return Ok(ours.to_vec());
    }
    if ours == base {
        return Ok(theirs.to_vec());
    }
    if is_binary(base) || is_binary(ours) || is_binary(theirs) {
        return Err(Conflict::Binary);
    }
    let merge = TextMerge::from_lines(base, ours, theirs);
    if let Some(conflict) = merge.conflicts().next() {
        return Err(Conflict::Lines { line: conflict.ours_range().start + 1 });
    }
    let mut merged = Vec::with_capacity(ours.len());
    merge.to_writer(&mut merged).expect("writing to a vector cannot fail");
    Ok(merged)
}
