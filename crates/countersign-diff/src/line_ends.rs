//! The line ends that git may give a file when it checks that out.

/// Puts a CR ahead of each LF that has none, in a text that may come in parts.
///
/// ```
/// let mut to_crlf = countersign_diff::ToCrlf::default();
/// assert_eq!(to_crlf.convert(b"one\ntwo\r\nthree\r"), b"one\r\ntwo\r\nthree\r");
/// assert_eq!(to_crlf.convert(b"\n\n"), b"\n\r\n");
/// ```
#[derive(Debug, Default)]
pub struct ToCrlf {
    follows_cr: bool,
}

impl ToCrlf {
    /// Converts the next part of the text.
    pub fn convert(&mut self, part: &[u8]) -> Vec<u8> {
        let mut converted = Vec::with_capacity(part.len());
        for &byte in part {
            if byte == b'\n' && !self.follows_cr {
                converted.push(b'\r');
            }
            converted.push(byte);
            self.follows_cr = byte == b'\r';
        }
        converted
    }
}
