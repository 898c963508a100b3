//! Masking output on its way to whoever follows a command while it runs.

use std::sync::{Arc, Mutex};

use super::Masker;
use super::launcher::mask_answer;
use crate::host::{CUT_NOTE_START, OutputStream, OutputWatcher, Purpose};
use crate::lock;

/// A longer line keeps only its last quarter, which bounds the memory and the time spent masking.
const MOST_LINE_BYTES: usize = 16 << 20;

/// Passes on whole lines, since a read may end in the middle of a secret.
pub(super) struct MaskingWatcher<'a> {
    inner: &'a dyn OutputWatcher,
    masker: Arc<Masker>,
    purpose: Purpose<'a>,
    held_output: Mutex<Vec<u8>>,
    held_errors: Mutex<Vec<u8>>,
}

impl<'a> MaskingWatcher<'a> {
    pub fn new(inner: &'a dyn OutputWatcher, masker: Arc<Masker>, purpose: Purpose<'a>) -> Self {
        Self {
            inner,
            masker,
            purpose,
            held_output: Mutex::default(),
            held_errors: Mutex::default(),
        }
    }

    /// Passes on what is left once the command has ended.
    pub fn finish(self) {
        self.pass_on(OutputStream::Output, &lock(&self.held_output));
        self.pass_on(OutputStream::Errors, &lock(&self.held_errors));
    }

    fn pass_on(&self, stream: OutputStream, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let text = String::from_utf8_lossy(bytes);
        let masked = match (self.purpose, stream) {
            (Purpose::Agent(role), OutputStream::Output) => mask_answer(&self.masker, role, &text),
            _ => self.masker.mask(&self.masker.trim_at_cuts(&text)).into_owned(),
        };
        self.inner.printed(stream, masked.as_bytes());
    }
}

impl OutputWatcher for MaskingWatcher<'_> {
    fn printed(&self, stream: OutputStream, bytes: &[u8]) {
        let mut held = lock(match stream {
            OutputStream::Output => &self.held_output,
            OutputStream::Errors => &self.held_errors,
        });
        held.extend_from_slice(bytes);
        // An agent may print its reply with no newline after it, and then hang.
        let may_end_reply = stream == OutputStream::Output && bytes.ends_with(b"}");
        if !may_end_reply && !bytes.contains(&b'\n') {
            if held.len() > MOST_LINE_BYTES {
                let note = format!("{CUT_NOTE_START} a line was too long …]\n");
                *held = [note.as_bytes(), &held[held.len() - MOST_LINE_BYTES / 4..]].concat();
            }
            return;
        }
        let after_last_newline = bytes.iter().rev().take_while(|byte| **byte != b'\n');
        let unfinished = if may_end_reply { 0 } else { after_last_newline.count() };
        let ready = held.len() - unfinished;
        self.pass_on(stream, &held[..ready]);
        held.drain(..ready);
    }
}

impl std::fmt::Debug for MaskingWatcher<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("MaskingWatcher").field(&self.inner).finish()
    }
}
