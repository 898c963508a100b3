use std::collections::VecDeque;

use countersign_engine::host::CUT_NOTE_START;

/// The head and the tail of a stream, in bounded memory.
pub(super) struct Output {
    most_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Output {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { most_bytes, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    fn shares(&self) -> (usize, usize) {
        (self.most_bytes / 2, self.most_bytes.div_ceil(2))
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (head_bytes, tail_bytes) = self.shares();
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(head_bytes - self.head.len()));
        self.head.extend(first);
        let rest = &rest[rest.len().saturating_sub(tail_bytes)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(tail_bytes));
        self.tail.extend(rest);
    }

    /// At most `most_bytes` of text, and a note if there was more.
    pub(super) fn into_text(self) -> String {
        let (head_bytes, tail_bytes) = self.shares();
        let mut bytes = self.head;
        bytes.extend(self.tail);
        if self.total == bytes.len() as u64 {
            let text = String::from_utf8_lossy(&bytes);
            if text.len() <= self.most_bytes {
                return text.into_owned();
            }
        }
        // Replacing what is not UTF-8 makes text longer, so each part is cut once more.
        let (head, tail) = bytes.split_at(head_bytes.min(bytes.len() / 2));
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        format!(
            "{}{CUT_NOTE_START} {} bytes were printed in all …]\n{}",
            &head[..head.floor_char_boundary(head_bytes)],
            self.total,
            &tail[tail.ceil_char_boundary(tail.len().saturating_sub(tail_bytes))..],
        )
    }
}
