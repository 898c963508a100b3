//! Cutting texts and lists to a size, always saying that they were cut.

use std::borrow::Cow;

use serde::Serialize;

use crate::safe::is_unsafe;

/// The bytes that one text, or one list, may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Room(pub usize);

/// The first items of a list, and how many were left out.
#[derive(Debug, Serialize)]
pub(crate) struct Part<T> {
    pub items: Vec<T>,
    pub more: usize,
}

impl Room {
    /// Enough for the first words of a text.
    pub const LEAST: Self = Self(48);

    /// Writes something with less and less room until it takes at most `limit` bytes, and gives `None`
    /// if it never does. `write` gives the result for a room, and its size.
    pub fn fit<T>(limit: usize, mut write: impl FnMut(Self) -> (T, usize)) -> Option<T> {
        let mut room = Self::ample(limit);
        loop {
            let (form, size) = write(room);
            if size <= limit {
                return Some(form);
            }
            if room == Self::LEAST {
                return None;
            }
            // A form grows no faster than its room, so any room above this one is still too large.
            let in_proportion = (room.0 as u128 * limit as u128 / size as u128) as usize;
            room = Self(in_proportion.min(room.0 / 3 * 2)).max(Self::LEAST);
        }
    }

    /// A room so large that nothing which fits in `limit` is cut, even where it gets only a part.
    pub fn ample(limit: usize) -> Self {
        Self(limit.saturating_mul(8)).max(Self::LEAST)
    }

    /// The room for something that matters `share` times less.
    pub fn part(self, share: usize) -> Self {
        Self(self.0 / share).max(Self::LEAST)
    }

    /// The start of `text`.
    pub fn text(self, text: &str) -> Cow<'_, str> {
        if text.len() <= self.0 {
            return text.into();
        }
        let kept = text.floor_char_boundary(self.0);
        format!("{}… [cut: {} more bytes]", &text[..kept], text.len() - kept).into()
    }

    /// The start and, since that is where a command says what went wrong, more of the end.
    pub fn output(self, text: &str) -> Cow<'_, str> {
        if text.len() <= self.0 {
            return text.into();
        }
        let head = text.floor_char_boundary(self.0 / 3);
        let tail = text.ceil_char_boundary(text.len() - self.0 / 3 * 2);
        format!("{}\n[cut: {} bytes]\n{}", &text[..head], tail - head, &text[tail..]).into()
    }

    /// As many of the first `items` as fit as JSON. Only those are passed to `show`.
    pub fn list<I, T: Serialize>(
        self,
        items: impl IntoIterator<Item = I>,
        mut show: impl FnMut(I) -> T,
    ) -> Part<T> {
        let (mut items, mut shown, mut used) = (items.into_iter(), Vec::new(), 0);
        while used < self.0
            && let Some(item) = items.next().map(&mut show)
        {
            used += json_size(&item) + 1;
            shown.push(item);
        }
        Part { items: shown, more: items.count() }
    }
}

/// The length of `value` as compact JSON that is safe for a terminal, where a character that could
/// steer one is written as an escape.
pub(crate) fn json_size(value: &impl Serialize) -> usize {
    struct Count(usize);
    impl std::io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            if bytes.iter().any(|byte| *byte >= 0x7f) {
                let text = String::from_utf8_lossy(bytes);
                let escaped = text.chars().filter(|c| is_unsafe(*c));
                self.0 += escaped.map(|c| r"\u0000".len() - c.len_utf8()).sum::<usize>();
            }
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).map_or(0, |()| count.0)
}
