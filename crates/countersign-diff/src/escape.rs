//! Turns bytes into one line that is safe to show.
//!
//! What could steer a terminal, end the line or reorder text is spelled out rather than dropped, so
//! that nothing in a file is hidden from its reviewer.

/// The most bytes that are shown of a path.
const MAX_PATH_BYTES: usize = 300;

pub(crate) fn path(path: &str) -> String {
    line(path.as_bytes(), MAX_PATH_BYTES)
}

/// The start of `bytes` as text of at most `max_bytes`, and then a note if the rest was cut.
pub(crate) fn line(bytes: &[u8], max_bytes: usize) -> String {
    let mut text = String::new();
    let mut bytes_shown = 0;
    // No character is shorter when shown, so nothing beyond this can fit. The four bytes more keep
    // a character that straddles the limit whole.
    let start = &bytes[..bytes.len().min(max_bytes + 4)];
    for unit in units(start) {
        let length_before = text.len();
        match unit {
            Ok(c) if is_unsafe(c) => text.extend(c.escape_default()),
            Ok(c) => text.push(c),
            Err(byte) => text.push_str(&format!("\\x{byte:02x}")),
        }
        if text.len() > max_bytes {
            text.truncate(length_before);
            text.push_str(&format!("… [cut: {} more bytes]", bytes.len() - bytes_shown));
            break;
        }
        bytes_shown += unit.map_or(1, char::len_utf8);
    }
    text
}

/// Each character of `bytes`, and as an error each byte that is not UTF-8.
fn units(bytes: &[u8]) -> impl Iterator<Item = Result<char, u8>> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = chunk.invalid().iter().copied().map(Err);
        chunk.valid().chars().map(Ok).chain(invalid)
    })
}

fn is_unsafe(c: char) -> bool {
    match c {
        '\t' => false,
        // These end a line, or change the direction of text.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        // These have no width, so a line that gained one would seem not to have changed.
        '\u{200b}' | '\u{feff}' => true,
        // XML cannot hold these.
        '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    }
}
