//! A fuzzer's bytes, read as a series of choices.

/// Markup that must never come out of a report as it went in.
pub const MARKUP: &str = "<script>alert(1)</script>";

const AWKWARD: [&str; 14] = [
    "It is so",
    "",
    " \n",
    MARKUP,
    "\u{1b}[2Jred\u{202e}\u{7}\r",
    "```\n# Verdict | pass\n",
    "../../outside",
    "/outside",
    "日本語 Ünï 🦀",
    "{{ goal }} {% raw %}",
    "c1",
    "s1",
    "S1",
    "regression",
];

/// Once the bytes are used up, every choice is the first.
pub struct Choices<'a>(pub &'a [u8]);

impl<'a> Choices<'a> {
    /// Whether the bytes are used up.
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        let bytes = self.take(if bound > 256 { 2 } else { 1 });
        bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)) % bound.max(1)
    }

    /// Yes for one byte value in `bound`.
    pub fn one_in(&mut self, bound: usize) -> bool {
        self.below(bound) == bound - 1
    }

    /// One of `items`, which must not be empty.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// A few raw bytes.
    pub fn bytes(&mut self) -> &'a [u8] {
        let length = self.below(24);
        self.take(length)
    }

    /// An awkward text, a text longer than a view, or the fuzzer's own.
    pub fn text(&mut self) -> String {
        match self.below(AWKWARD.len() + 2) {
            at if at < AWKWARD.len() => AWKWARD[at].to_owned(),
            at if at == AWKWARD.len() => "long \"é\" ".repeat(4000),
            _ => String::from_utf8_lossy(self.bytes()).into_owned(),
        }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(length.min(self.0.len()));
        self.0 = rest;
        taken
    }
}
