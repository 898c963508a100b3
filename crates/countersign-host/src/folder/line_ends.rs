//! Converts between LF, which git commits, and CRLF, which it may check out.

use std::io::{self, BufRead};

use crate::files;

/// Finds out whether a file is what [`ToCrlf`](countersign_diff::ToCrlf) makes of one with LF.
#[derive(Default)]
pub(super) struct LineEnds {
    crlf: u64,
    has_other: bool,
    last_two: [u8; 2],
}

impl LineEnds {
    pub(super) fn count(&mut self, part: &[u8]) {
        for &byte in part {
            if self.has_other {
                return;
            }
            let [before_last, last] = self.last_two;
            if byte == b'\n' {
                self.crlf += 1;
                self.has_other = last != b'\r' || before_last == b'\r';
            }
            self.last_two = [last, byte];
        }
    }

    /// The number of line ends, if there are any and each is one CR and one LF.
    pub(super) fn if_all_crlf(&self) -> Option<u64> {
        if self.has_other || self.crlf == 0 { None } else { Some(self.crlf) }
    }
}

/// Drops each CR that is ahead of an LF.
pub(super) fn to_lf(bytes: &mut dyn BufRead, mut write: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut converted, mut holds_cr) = (Vec::new(), false);
    files::for_each_part(bytes, |part| {
        converted.clear();
        for &byte in part {
            if holds_cr && byte != b'\n' {
                converted.push(b'\r');
            }
            holds_cr = byte == b'\r';
            if !holds_cr {
                converted.push(byte);
            }
        }
        write(&converted);
    })?;
    if holds_cr {
        write(b"\r");
    }
    Ok(())
}
