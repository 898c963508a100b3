//! Finds the function or class that a change is in, from indentation and a few common keywords.

/// A line that has one of these among its first three words starts a definition.
const KEYWORDS: [&str; 12] = [
    "class",
    "def",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "impl",
    "private",
    "protected",
    "public",
    "struct",
];

/// These calls are how tests are defined in JavaScript.
const TEST_CALLS: [&str; 3] = ["describe(", "it(", "test("];

/// Reads a file from the top, once for all of its hunks.
pub(crate) struct Definitions<'a> {
    lines: &'a [&'a [u8]],
    lines_read: usize,
    /// The definitions that have not ended yet, outermost first, each with its indentation.
    open: Vec<(usize, &'a [u8])>,
}

impl<'a> Definitions<'a> {
    pub fn new(lines: &'a [&'a [u8]]) -> Self {
        Self { lines, lines_read: 0, open: Vec::new() }
    }

    /// The first line of the innermost definition around the `changed` lines, which stand at the
    /// position `at` of the file. Positions must be asked for in order.
    pub fn around(&mut self, at: usize, changed: &[&[u8]]) -> Option<&'a [u8]> {
        for line in &self.lines[self.lines_read..at] {
            self.read(line);
        }
        self.lines_read = at;
        let depth = changed.iter().find_map(|line| indentation(line)).unwrap_or(usize::MAX);
        let (_, line) = self.open.iter().rfind(|(outer, _)| *outer < depth)?;
        Some(line)
    }

    fn read(&mut self, line: &'a [u8]) {
        let Some(depth) = indentation(line) else { return };
        let text = line.trim_ascii();
        let continues_a_signature = text.starts_with(b")") || text == b"{" || text == b"where";
        if continues_a_signature {
            return;
        }
        self.open.truncate(self.open.partition_point(|(outer, _)| *outer < depth));
        if starts_definition(text, depth) {
            self.open.push((depth, text));
        }
    }
}

/// How far a line is indented, unless it is blank.
fn indentation(line: &[u8]) -> Option<usize> {
    line.iter().position(|byte| !byte.is_ascii_whitespace())
}

fn starts_definition(text: &[u8], depth: usize) -> bool {
    if !(text[0].is_ascii_alphabetic() || matches!(text[0], b'_' | b'$')) {
        return false;
    }
    // As in git, any word at the margin counts. That serves the languages that have no keyword.
    if depth == 0 {
        return true;
    }
    let mut first_words = text.split(|byte| matches!(byte, b' ' | b'<')).take(3);
    first_words.any(|word| KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word))
        || TEST_CALLS.iter().any(|call| text.starts_with(call.as_bytes()))
}
